"""What a VPC's record remembers that a read no longer shows: roles, guesses, autoscalers and deleted clusters."""

import pytest

from kubetag.state import writes
from kubetag.state.memory import as_remembered
from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import BLUE, bare, tagged
from tests.state.scene import DAY, QUIET, ROLE, SLOT, SUBNET, Scene, tag

KARPENTER_NODE = {"karpenter.sh/nodepool": "default"}


def remembered(scene, policy=""):
    return as_remembered(scene.net.vpc(policy), scene.record, scene.policy)


def guessed():
    scene = Scene(net=tagged().eks("blue").tag(SUBNET, {ELB: None}))
    scene.write(ROLE)
    return scene


def test_a_role_that_a_subnet_had_is_restored_for_a_week():
    scene = Scene()
    scene.read()
    scene.net.tag(SUBNET, {ELB: None})
    scene.read(7 * DAY - 1)
    assert SLOT in scene.memory.had_role and f"{SUBNET} {INTERNAL_ELB}" not in scene.memory.had_role
    scene.now += 1
    assert SLOT not in scene.memory.had_role
    scene.read()
    assert SLOT not in scene.record.roles


@pytest.mark.parametrize(
    ("effect", "after", "still_ours"),
    [(tag("1"), 31, False), (tag("1"), 30, True), (tag(None), 31, True), (tag("2", negated=True), 31, True)],
)
def test_a_guess_becomes_theirs_when_someone_sets_it_later(effect, after, still_ours):
    scene = guessed()
    scene.now += after
    scene.receive("CreateTags", effect)
    assert (SLOT in scene.memory.inferred, SLOT in scene.memory.likely_inferred) == (still_ours, still_ours)


def test_our_own_tag_counts_as_removed_only_once_it_is():
    scene = guessed()
    scene.read(QUIET)
    assert scene.memory.removed == set()
    scene.net.tag(SUBNET, {ELB: None})
    assert not scene.read(QUIET).fights and not scene.read(QUIET).fights
    assert scene.memory.removed == {SLOT}


def test_a_tag_that_stays_beside_a_new_one_is_neither_removed_nor_set_again():
    scene = Scene(net=tagged().eks("blue").tag(SUBNET, {BLUE: "shared"}))
    scene.read()
    scene.net.snapshot["Clusters"].clear()
    scene.read(10)
    scene.net.tag(SUBNET, {"Team": "web"})
    scene.read(10)
    assert (scene.memory.removed, scene.memory.seen_deleted) == (set(), {"blue"})


def test_a_removal_is_kept_while_the_read_lags():
    scene = Scene("{mode: enforce, alerts: {settle: 0s}}")
    scene.receive("DeleteTags", tag(None))
    scene.read()
    assert scene.memory.removed == {SLOT}


def test_a_refused_write_is_not_claimed_when_someone_else_makes_it():
    scene = Scene(net=tagged().eks("blue").tag(SUBNET, {ELB: None}))
    scene.intend(ROLE)
    writes.abandon(scene.record, [ROLE], scene.now)
    scene.net.write([ROLE])
    scene.read()
    assert scene.memory.written == {}


def test_a_pending_write_to_a_subnet_that_is_gone_is_dropped():
    scene = Scene()
    scene.intend(ROLE._replace(resource="subnet-gone"))
    scene.read(60)
    assert (scene.record.pending, scene.record.fixed) == ([], [])


def test_the_wait_for_a_lagging_read_is_that_of_the_oldest_call():
    scene = Scene()
    scene.receive("CreateTags", tag("1", "a"), age=20)
    scene.receive("CreateTags", tag("1", "b"))
    assert scene.read().retry_at == scene.now + 60


def test_a_cluster_that_only_its_tags_show_is_not_remembered_as_deleted():
    scene = Scene("clusters: [{name: blue}]", tagged().tag(SUBNET, {BLUE: "shared"}))
    scene.read()
    scene.net.tag(SUBNET, {BLUE: None})
    scene.read()
    assert scene.memory.deleted == set()


@pytest.mark.parametrize(
    ("entry", "unread", "stays"), [("", None, False), ("while_live: false", None, True), ("", "Reservations", True)]
)
def test_the_policy_does_not_bring_back_a_cluster_that_was_seen_to_go(entry, unread, stays):
    policy = f"clusters: [{{name: blue, vpc: vpc-1, {entry}}}]"
    scene = Scene(policy, tagged().eks("blue").eks("green"))
    scene.read()
    del scene.net.snapshot["Clusters"][0]
    scene.read()
    scene.read(91 * DAY)
    if unread:
        scene.net.unreadable(unread)
    assert {each.name for each in remembered(scene, policy).clusters} == ({"blue", "green"} if stays else {"green"})


def test_karpenter_is_remembered_without_its_nodes_until_its_cluster_goes():
    scene = Scene(net=tagged().eks("blue").instance("priv-a", KARPENTER_NODE | {"eks:cluster-name": "blue"}))
    scene.read()
    scene.net.snapshot["Reservations"].clear()
    scene.read()
    assert remembered(scene).read.autoscalers == (("vpc-1", "blue", "karpenter"),)
    scene.net.snapshot["Clusters"].clear()
    scene.read()
    assert not remembered(scene).read.autoscalers


@pytest.mark.parametrize(
    ("net", "then", "kept"),
    [(bare, "idle", True), (tagged, "idle", False), (bare, "deleted", False), (bare, "unread", True)],
)
def test_a_neighbours_karpenter_is_remembered_while_a_first_role_may_hang_on_it(net, then, kept):
    node = KARPENTER_NODE | {"eks:cluster-name": "green"}
    scene = Scene(net=net().eks("blue").eks("green", vpc="vpc-2").instance("far", node, VpcId="vpc-2"))
    scene.read()
    scene.net.snapshot["Reservations"].clear()
    if then != "idle":
        scene.net.snapshot["Clusters"].pop()
    if then == "unread":
        scene.net.snapshot["OnlyVpc"] = ["vpc-1"]
    scene.read()
    assert [each.cluster for each in remembered(scene).read.autoscalers] == ["green"] * kept


def test_an_undone_run_leaves_nothing_to_restore_expect_or_announce():
    scene = guessed()
    scene.read()
    scene.receive("CreateTags", tag("1", "theirs"))
    scene.record.forget([SLOT], "another run")
    assert (scene.memory.written, SLOT in scene.memory.had_role, len(scene.record.fixed)) == ({}, False, 1)
    assert [each.effect.name for each in scene.record.expected] == ["theirs"]
    scene.record.forget([SLOT], "run")
    assert scene.record.fixed == []
