"""What `doctor` makes of CloudTrail's answers about an organization's trail. moto has no such trails."""

import pytest

from kubetag import api
from kubetag.sandbox.cloud import ACCOUNT, REGION

MANAGEMENT = "111111111111"


@pytest.fixture
def asked(cloud, answers):
    def ask(owner, error, running=True):
        trail = {"TrailARN": f"arn:aws:cloudtrail:{REGION}:{owner}:trail/all", "HomeRegion": REGION}
        trail |= dict.fromkeys(("IsMultiRegionTrail", "IsOrganizationTrail", "HasCustomEventSelectors"), True)
        answers["DescribeTrails"] = {"trailList": [trail]}
        answers.update(GetTrailStatus={"IsLogging": running}, GetEventSelectors=error)
        (found,) = (each for each in api.doctor(no_deployment=True).checks if each.check == "trail")
        return f"{found.status}: {found.message}"

    return ask


@pytest.mark.parametrize("code", ["TrailNotFoundException", "CloudTrailARNInvalidException", "AccessDeniedException"])
def test_a_running_organization_trail_counts_though_its_selectors_are_hidden(asked, code):
    assert asked(MANAGEMENT, code).startswith("ok: The organization's trail is running")


def test_a_stopped_one_does_not(asked):
    assert asked(MANAGEMENT, "AccessDeniedException", running=False).startswith("gap: No trail is logging")


def test_any_other_failure_leaves_the_answer_unknown(asked):
    assert asked(ACCOUNT, "AccessDeniedException").startswith("gap: Your credentials may not check this")
    assert asked(MANAGEMENT, "InternalFailure").startswith("unknown: InternalFailure")
