"""A read against the events in hand."""

import pytest

from kubetag.hints import Aspect, ExpectedState
from kubetag.tags import ELB
from tests.builders import tagged
from tests.state.scene import ROLE, SUBNET, Scene, tag

ANYWHERE = "0.0.0.0/0"


@pytest.mark.parametrize(
    ("shown", "not_shown"),
    [
        (tag("1"), tag("")),
        (tag(None, "a"), tag(None)),
        (tag("2", negated=True), tag("1", negated=True)),
        (tag("1", resource="subnet-of-another-vpc"), tag("1", resource="subnet-priv-a")),
        (ExpectedState("rtb-igw", Aspect.ANY_TAG, None), ExpectedState(SUBNET, Aspect.ANY_TAG, None)),
        (ExpectedState(SUBNET, Aspect.EXISTS, SUBNET), ExpectedState("subnet-new", Aspect.EXISTS, "subnet-new")),
        (ExpectedState("subnet-old", Aspect.EXISTS, None), ExpectedState(SUBNET, Aspect.EXISTS, None)),
        (ExpectedState("rtbassoc-1", Aspect.EXISTS, "rtbassoc-1"), ExpectedState("rtbassoc-1", Aspect.EXISTS, None)),
        (ExpectedState(SUBNET, Aspect.TABLE, "rtb-igw"), ExpectedState(SUBNET, Aspect.TABLE, "rtb-nat")),
        (
            ExpectedState("rtb-igw", Aspect.ROUTE, "igw-1", ANYWHERE),
            ExpectedState("rtb-nat", Aspect.ROUTE, "igw-1", ANYWHERE),
        ),
        (
            ExpectedState("rtb-main", Aspect.ROUTE, None, ANYWHERE),
            ExpectedState("rtb-igw", Aspect.ROUTE, None, ANYWHERE),
        ),
        (ExpectedState("blue", Aspect.CLUSTER, "blue"), ExpectedState("green", Aspect.CLUSTER, "green")),
        (ExpectedState("old", Aspect.CLUSTER, None), ExpectedState("blue", Aspect.CLUSTER, None)),
    ],
)
def test_a_read_lags_only_if_it_does_not_show_what_a_call_did(shown, not_shown):
    for effect, retry in ((shown, None), (not_shown, 15)):
        scene = Scene(net=tagged().eks("blue").eks("old", status="DELETING"))
        scene.net["rtb-igw"]["Associations"][0]["RouteTableAssociationId"] = "rtbassoc-1"
        scene.receive("Call", effect)
        assert scene.read().retry_at == (retry and scene.now + retry)


def test_it_is_read_again_ever_later_and_believed_after_five_minutes():
    scene, ages = Scene(), []
    scene.receive("CreateTags", tag(""))
    began, wait = scene.now, 0
    while retry_at := scene.read(wait).retry_at:
        ages.append(retry_at - began)
        wait = retry_at - scene.now
    assert ages == [15, 60, 240, 300]


@pytest.mark.parametrize(("age", "left"), [(299, 1), (300, None), (-1000, 15)])
def test_the_five_minutes_run_from_the_call(age, left):
    scene = Scene()
    scene.receive("CreateTags", tag(""), age=age)
    assert scene.read().retry_at == (left and scene.now + left)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("older", [tag(None), ExpectedState(SUBNET, Aspect.ANY_TAG, None)])
def test_the_later_of_two_calls_about_one_tag_counts_in_whichever_order_they_arrive(order, older):
    scene = Scene()
    for effect, age in [(older, 20), (tag("1"), 10)][::order]:
        scene.receive("CreateTags", effect, age=age)
    assert scene.read().retry_at is None


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("other", "age"), [(tag(None), 10), (tag("b", "a"), 20)])
def test_a_call_of_the_same_second_or_about_another_tag_is_still_expected(order, other, age):
    scene = Scene()
    for effect, effect_age in [(other, age), (tag("1"), 10)][::order]:
        scene.receive("CreateTags", effect, age=effect_age)
    assert scene.read().retry_at


def test_an_event_that_arrives_twice_is_no_change():
    scene = Scene()
    scene.read()
    began, scene.now = scene.now, scene.now + 100
    for _ in range(2):
        scene.receive("CreateTags", tag("1"))
    assert (len(scene.record.expected), scene.record.unchanged_since) == (1, began)


def test_our_own_write_is_expected_until_an_event_says_that_it_was_removed():
    scene = Scene(net=tagged().eks("blue").tag(SUBNET, {ELB: None}))
    scene.receive("DeleteTags", tag(None))
    scene.write(ROLE)
    assert scene.read().retry_at is None
    scene.net.tag(SUBNET, {ELB: None})
    assert scene.read(100).retry_at
    assert scene.memory.written
    scene.receive("DeleteTags", tag(None))
    assert (scene.read().retry_at, scene.memory.written) == (None, {})


@pytest.mark.parametrize(("number", "blind"), [(2000, False), (2001, True)])
def test_while_more_is_expected_than_is_kept_no_read_is_trusted(number, blind):
    scene = Scene()
    scene.receive("CreateTags", tag("1", resource=""), resources=tuple(f"sg-{n}" for n in range(number)))
    assert len(scene.record.expected) == 2000
    assert scene.read(299).retry_at == (scene.now + 1 if blind else None)
    assert scene.read(1).retry_at is None
