"""What becomes of our own writes."""

import pytest

from kubetag.errors import AwsError
from kubetag.findings import Change
from kubetag.state import writes
from kubetag.state.observe import is_outdated
from kubetag.tags import ELB
from tests.builders import ACCOUNT, BLUE, GREEN, REGION, tagged
from tests.state.scene import CI, DAY, ROLE, SLOT, SUBNET, Scene, tag

OTHER = ROLE._replace(resource="subnet-pub-b")
PASSING, DENIED = AwsError("InternalError", message="Oh dear."), AwsError("AccessDenied")


@pytest.fixture
def scene():
    scene = Scene(net=tagged().eks("blue").tag([SUBNET, OTHER.resource], {ELB: None}))
    scene.read()
    return scene


def revert(scene, change, after=600):
    scene.now += after
    scene.net.tag(change.resource, {change.key: change.old})
    return scene.read().fights


def fixed(scene):
    return [(each.run, each.refusal, each.changes) for each in scene.record.fixed]


def test_after_a_crash_a_read_shows_which_writes_were_made_and_the_rest_stay_in_doubt_for_the_usual_lag(scene):
    scene.intend(ROLE, OTHER)
    assert is_outdated(scene.record, scene.now + 1)
    scene.net.write([ROLE])
    assert scene.read(29).retry_at
    assert (fixed(scene), scene.record.pending[0].changes) == ([("run", None, (ROLE,))], (OTHER,))
    assert scene.read(1).retry_at is None
    assert (scene.record.pending, scene.memory.written) == ([], {SLOT: "1"})


def test_a_write_that_is_tried_again_is_pending_once(scene):
    scene.intend(ROLE)
    scene.write(ROLE)
    assert fixed(scene) == [("run", None, (ROLE,))]


def test_a_write_that_was_refused_is_neither_expected_nor_claimed(scene):
    scene.intend(ROLE)
    writes.abandon(scene.record, [ROLE], scene.now)
    assert scene.read().retry_at is None
    scene.net.write([ROLE])
    scene.read()
    assert fixed(scene) == []


def test_a_read_is_outdated_by_a_later_read_or_write(scene):
    assert (is_outdated(scene.record, scene.now - 1), is_outdated(scene.record, scene.now)) == (True, False)
    scene.now += 10
    scene.write(ROLE)
    assert (is_outdated(scene.record, scene.now - 1), is_outdated(scene.record, scene.now)) == (True, False)


@pytest.mark.parametrize(
    ("change", "asked_for"), [(ROLE, False), (ROLE._replace(inferred=False), True), (ROLE._replace(old="true"), True)]
)
def test_only_a_key_that_was_inferred_is_our_guess(scene, change, asked_for):
    scene.write(change)
    assert (SLOT in scene.memory.inferred) != asked_for


@pytest.mark.parametrize(
    ("error", "minutes", "quick"),
    [(PASSING, [1, 2, 4, 8, 16, 32], [True, True, *[False] * 4]), (DENIED, [30, 60, 120, 240, 360, 360], [False] * 6)],
)
def test_each_failure_doubles_the_wait_up_to_six_hours(scene, error, minutes, quick):
    for wait, soon in zip(minutes, quick, strict=True):
        writes.back_off(scene.record, {ROLE: error}, scene.now)
        assert writes.quick_retries(scene.record) == ({SLOT: scene.now + 60 * wait} if soon else {})
        scene.now += 60 * wait - 1
        assert error.code in scene.memory.postponed[SLOT]
        scene.now += 1
        assert scene.memory.postponed == {}
    scene.write(ROLE)
    assert scene.record.setbacks == {}


@pytest.mark.parametrize(("apart", "fights"), [(7 * DAY - 1, 1), (7 * DAY, 0)])
def test_a_second_removal_within_a_week_is_a_fight(scene, apart, fights):
    scene.write(ROLE, OTHER)
    assert revert(scene, ROLE) == []
    scene.read()
    assert SLOT in scene.memory.removed
    scene.write(ROLE)
    assert len(revert(scene, ROLE, apart)) == fights
    assert (SLOT in scene.record.written, OTHER.slot in scene.memory.written) == (not fights, True)


def test_a_fights_hold_names_the_last_to_touch_that_tag(scene):
    for _ in range(2):
        scene.write(OTHER, ROLE)
        scene.now += 600
        scene.receive("DeleteTags", tag(None), keys=(ELB,))
        scene.net.tag([SUBNET, OTHER.resource], {ELB: None})
        unseen, seen = scene.read().fights or (None, None)
    assert seen == (ACCOUNT, REGION, SUBNET, ELB, "tag-fight", CI, scene.now)
    assert "did not reach" in unseen.actor.who


@pytest.mark.parametrize(("days", "fights"), [(20, 1), (21, 0)])
def test_a_stale_tag_that_returns_twice_is_a_fight_though_the_long_wait_lies_between(scene, days, fights):
    removal = Change(SUBNET, GREEN, "shared", None)
    scene.write(removal)
    scene.read(21 * DAY)
    revert(scene, removal, 0)
    scene.write(removal)
    assert len(revert(scene, removal, days * DAY)) == fights


def test_a_removal_is_forgotten_in_the_end_and_an_addition_is_not(scene):
    scene.write(Change(SUBNET, GREEN, "shared", None), ROLE)
    assert scene.memory.written == {SLOT: "1"}
    scene.read(21 * DAY + 1)
    assert scene.record.written.keys() == {SLOT}


def test_a_teardown_that_removes_its_clusters_tag_is_no_move_in_a_fight(scene):
    gone, kept = (Change(each, BLUE, None, "shared") for each in (SUBNET, OTHER.resource))
    scene.write(gone, kept, ROLE)
    scene.net.snapshot["Clusters"][0]["status"] = "DELETING"
    scene.net.tag(SUBNET, {ELB: None})
    revert(scene, gone)
    assert {slot: mark.stands for slot, mark in scene.record.written.items()} == {kept.slot: True, SLOT: False}


@pytest.mark.parametrize("denied", [True, False])
def test_a_write_to_a_resource_that_is_gone_is_forgotten_but_not_to_one_that_could_not_be_read(scene, denied):
    scene.write(Change("nat-1", BLUE, None, "shared"), ROLE)
    scene.net.snapshot["NatGateways"].clear()
    if denied:
        scene.net.unreadable("NatGateways")
    revert(scene, ROLE)
    assert (f"nat-1 {BLUE}" in scene.record.written, scene.record.written[SLOT].stands) == (denied, False)


def test_a_key_with_spaces_is_followed_like_any_other_and_fixes_wait_together_for_their_alert(scene):
    spaced = Change(SUBNET, "Cost Center 2", None, "7")
    scene.write(ROLE)
    scene.write(spaced)
    revert(scene, ROLE)
    assert (len(fixed(scene)), scene.memory.written) == (2, {spaced.slot: "7"})
    scene.receive("DeleteTags", tag(None, spaced.key), keys=(spaced.key,))
    revert(scene, spaced, 0)
    scene.read(DAY)
    assert (scene.record.written[spaced.slot].actor, scene.memory.removed) == (CI, {SLOT, spaced.slot})


def test_a_write_that_is_in_doubt_hides_no_removal_of_another(scene):
    scene.write(ROLE)
    scene.write(OTHER)
    scene.now += 600
    scene.receive("CreateTags", tag(""))
    revert(scene, OTHER, 0)
    assert scene.memory.written == {SLOT: "1"}
