"""Which tags an update removes where the previous template does not spell out their keys."""

import pytest

from tests.builders import BLUE, GREEN
from tests.review.cloudformation.shop import IDS, NET, PUBLIC, Template, deployed, ref
from tests.review.cloudformation.test_expressions import nested
from tests.review.terraform.recorded import blocked, remedies, unjudged, worse

KEY = {"Fn::Sub": "kubernetes.io/cluster/${Name}"}
PLAIN = NET.tag(PUBLIC, GREEN, "shared").having(Parameters={"Name": {"Type": "String"}})
BY_PARAMETER = PLAIN.tag(PUBLIC, KEY, "shared")
DEFAULTED = BY_PARAMETER.having(Parameters={"Name": {"Type": "String", "Default": "other"}})
TEAM, POOL = {"Team": "web"}, {"karpenter.sh/discovery": "blue"}


def account(more=(), stack="net"):
    """Blue finds the public subnets only while they have its tag."""
    tags = {BLUE: "shared", GREEN: "shared"} | dict(more)
    return deployed(stack).eks("green").tag([IDS[name] for name in PUBLIC], tags)


def test_the_only_tag_that_the_unknown_key_can_be_goes_with_it(judge):
    assert worse(judge(PLAIN, previous=BY_PARAMETER, account=account()))["discovery-fails"] == PUBLIC


@pytest.mark.parametrize(
    ("before", "after", "more"),
    [
        (BY_PARAMETER, PLAIN.tag(PUBLIC, BLUE, "shared"), POOL),
        (PLAIN.tag(PUBLIC, "Team", "web"), PLAIN, TEAM),
        (BY_PARAMETER, BY_PARAMETER, TEAM),
    ],
    ids=["the key is now spelt out", "a known key goes", "the key stays"],
)
def test_no_other_tag_is_taken_for_it(judge, before, after, more):
    result = judge(after, previous=before, account=account(more))
    assert (worse(result), unjudged(result)) == ({}, {})


@pytest.mark.parametrize(
    ("before", "after", "words", "flag"),
    [
        (BY_PARAMETER, PLAIN, [], "--previous-parameter"),
        (DEFAULTED, DEFAULTED, ["--parameter", "Name=green"], "--previous-parameter"),
        (None, PLAIN, [], "--previous"),
    ],
    ids=["it could be either tag", "the default was not what was deployed", "no previous template"],
)
def test_a_tag_that_matters_and_may_go_is_asked_about(judge, before, after, words, flag):
    result = judge(after, *words, previous=before, account=account(TEAM))
    reason = unjudged(result)["PubA"]
    assert result.status == 2 and BLUE in reason and "Team" not in reason and flag + "." in remedies(result)["PubA"]


def test_a_subnet_that_the_previous_template_lacks_is_asked_about(judge):
    assert BLUE in unjudged(judge(PLAIN, previous=PLAIN.without("PubB", "PubBLink"), account=account()))["PubB"]


def test_an_unknown_key_that_stays_is_not_written_when_another_goes(judge):
    kept = PLAIN.tag(PUBLIC, {"Fn::Sub": "team/${Name}"}, "web")
    assert BLUE in unjudged(judge(kept, previous=kept.tag(PUBLIC, KEY, "shared"), account=account(TEAM)))["PubA"]


@pytest.mark.parametrize(
    ("passed", "harms"),
    [({"Name": "green"}, True), ({"Name": ref("AWS::NoValue")}, True), ({"Fn::ImportValue": "all"}, False)],
)
def test_a_nested_stack_has_the_parameters_that_its_parent_passes(judge, save, passed, harms):
    def outer(name, parameters):
        return Template(Resources={"Part": nested(save(name, DEFAULTED))}).set("Part", Parameters=parameters)

    before = outer("before.json", {"Name": "blue"})
    result = judge(outer("after.json", passed), previous=before, account=account(TEAM, "net-Part-ABCDEFGHIJ12"))
    assert "discovery-fails" in worse(result) if harms else "PubA" in blocked(result)
