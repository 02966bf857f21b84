"""With Stubber, because moto has no shadow or organisation trails, and does not mark custom selectors."""

from contextlib import ExitStack

import boto3
import pytest
from botocore.exceptions import ClientError
from botocore.stub import Stubber

from kubetag.aws.clients import Aws
from kubetag.aws.trail import Logging, logging

HERE, THERE = "eu-west-1", "us-east-1"


@pytest.fixture(scope="module")
def regions():
    session = boto3.Session()
    return {region: Aws(session, "123456789012", region) for region in (HERE, THERE)}


@pytest.fixture
def ask(regions, monkeypatch):
    """`ask(trails, (region, operation, answer or error code)...)` expects exactly those calls, each by ARN."""
    monkeypatch.setattr(Aws, "in_region", lambda _, region: regions[region])

    def run(trails, *calls):
        with ExitStack() as undo:
            stubs = {name: undo.enter_context(Stubber(aws.client("cloudtrail"))) for name, aws in regions.items()}
            stubs[HERE].add_response("describe_trails", {"trailList": trails}, {"includeShadowTrails": True})
            for region, operation, answer in calls:
                query = {"Name" if operation == "get_trail_status" else "TrailName": trails[0]["TrailARN"]}
                if isinstance(answer, str):
                    stubs[region].add_client_error(operation, answer, expected_params=query)
                else:
                    stubs[region].add_response(operation, answer, query)
            found = logging(regions[HERE]) is not Logging.NOTHING
            for stub in stubs.values():
                stub.assert_no_pending_responses()
            return found

    return run


def trail(home=HERE, **fields):
    return {"Name": "a", "TrailARN": f"arn:aws:cloudtrail:{home}:111111111111:trail/a", "HomeRegion": home, **fields}


def status(answer):
    return HERE, "get_trail_status", answer if isinstance(answer, str) else {"IsLogging": answer}


def advanced(**fields):
    return {"FieldSelectors": [{"Field": name, "Equals": [value]} for name, value in fields.items()]}


def test_no_trail_a_stopped_one_and_another_regions_own_do_not_count(ask):
    assert not ask([])
    assert not ask([trail()], status(False))
    assert not ask([trail(THERE, IsMultiRegionTrail=False)])


def test_an_organisations_trail_from_another_region_counts(ask):
    assert ask([trail(THERE, IsMultiRegionTrail=True, IsOrganizationTrail=True)], status(True))


@pytest.mark.parametrize(
    ("kind", "selectors", "expected"),
    [
        ("", [{"ReadWriteType": "WriteOnly", "IncludeManagementEvents": True}], True),
        ("", [{"ReadWriteType": "ReadOnly", "IncludeManagementEvents": True}], False),
        ("", [{"ReadWriteType": "All", "IncludeManagementEvents": False}], False),
        ("", [{"ReadWriteType": "ReadOnly"}, {"ReadWriteType": "All"}], True),
        ("Advanced", [advanced(eventCategory="Management")], True),
        ("Advanced", [advanced(eventCategory="Management", readOnly="false")], True),
        ("Advanced", [advanced(eventCategory="Management", readOnly="true")], False),
        ("Advanced", [advanced(eventCategory="Data", readOnly="false")], False),
    ],
)
def test_only_selectors_that_take_management_writes_count(ask, kind, selectors, expected):
    answer = HERE, "get_event_selectors", {f"{kind}EventSelectors": selectors}
    assert ask([trail(HasCustomEventSelectors=True)], status(True), answer) is expected


def test_selectors_that_only_the_home_region_knows_are_read_there(ask):
    assert ask(
        [trail(THERE, IsMultiRegionTrail=True, HasCustomEventSelectors=True)],
        status(True),
        (HERE, "get_event_selectors", "TrailNotFoundException"),
        (THERE, "get_event_selectors", {"EventSelectors": [{"ReadWriteType": "WriteOnly"}]}),
    )


def test_a_trail_that_cannot_be_inspected_is_unknown_unless_another_is_logging(ask):
    assert ask([trail(), trail()], status("AccessDeniedException"), status(True))
    with pytest.raises(ClientError, match="AccessDenied"):
        ask([trail(), trail()], status("AccessDeniedException"), status(False))
