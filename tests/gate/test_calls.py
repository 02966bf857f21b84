"""Which changes share a call, in what order they are tried and made, and which reason each refused one gets."""

import pytest

from kubetag.findings import Change
from kubetag.gate.order import by_resources, by_tags
from kubetag.refusal import Reason, Refusal
from kubetag.tags import CNI, ELB, INTERNAL_ELB, cluster_key
from tests.builders import BLUE, GREEN, Network, arn, bare, ccm_tags, tagged
from tests.gate.test_gate import add, gate


@pytest.mark.parametrize("grouped", [by_tags, by_resources])
@pytest.mark.parametrize(
    ("first", "second", "calls"),
    [
        ((None, "a"), ("z", "a"), 1),
        ((None, "a"), (None, "b"), 2),
        (("a", None), ("a", None), 1),
        (("a", None), ("b", None), 2),
        (("a", None), (None, "a"), 2),
    ],
)
def test_a_call_writes_or_removes_one_value_of_a_key(grouped, first, second, calls):
    assert len(grouped([Change("subnet-1", "k", *first), Change("subnet-2", "k", *second)])) == calls


def test_subnets_come_first_and_load_balancers_last():
    changes = add([arn("web"), "igw-1", "subnet-pub-a"], "team")
    assert gate(tagged().eks().balancer("web", ccm_tags()), changes).changes == changes[::-1]


def test_groups_are_tried_as_roles_then_cluster_tags_then_their_removals_then_other_keys():
    gone = cluster_key("gone")
    net = tagged().subnets({"x-a": "nat", "y-a": "nat"}).subnet("z-a", "nat", {gone: "shared"}).eks(nodes=["priv-a"])
    wanted = [
        Change("subnet-x-a", INTERNAL_ELB, None, "1"),
        Change("subnet-y-a", BLUE, None, "shared"),
        Change("subnet-z-a", gone, "shared", None),
        Change("subnet-x-a", "a", None, "1"),
    ]
    assert gate(net, [*wanted[::-1], Change("subnet-priv-a", CNI, None, "0")]).changes == wanted


def test_a_cluster_tag_is_added_before_the_stale_one_that_kept_a_subnet_hidden_goes():
    gone = cluster_key("gone")
    net = bare().subnet("edge-lz", "igw", {gone: "shared"}).eks()
    added, removal = add(["subnet-edge-lz"], GREEN, "shared"), Change("subnet-edge-lz", gone, "shared", None)
    harmful = Change("subnet-pub-a", ELB, None, "1")
    assert gate(net, [removal, *added, harmful]).changes == [*added, removal]


def test_each_refused_change_has_the_harm_that_names_its_own_subnet():
    net = tagged().subnet("edge-lz", "igw").subnet("x-a", "nat").eks(nodes=["priv-a", "x-a"])
    admission = gate(net, [*add(["subnet-edge-lz"], ELB), *add(["subnet-pub-a", "subnet-x-a"], GREEN, "shared")])
    kinds = {change.resource: [harm.kind for harm in why.harms] for change, why in admission.refusals.items()}
    assert kinds == {"subnet-edge-lz": ["fails"], "subnet-pub-a": ["fails"], "subnet-x-a": ["hides-nodes"]}


def test_a_set_that_ends_well_is_refused_if_no_order_of_calls_is_safe():
    changes = [Change("subnet-pub-a", ELB, None, "1"), Change("subnet-pub-b", ELB, None, "")]
    assert gate(bare().eks(), changes).refusals == dict.fromkeys(changes, Refusal(Reason.NO_ORDER))


def test_what_one_call_fixes_the_next_may_not_break_even_for_a_moment(monkeypatch):
    net = Network().subnet("pub-a", "igw", {ELB: "1"}).subnet("pub-b", "igw").eks()
    fix, hide, reveal = (add(["subnet-pub-b"], *tag)[0] for tag in ((ELB, "1"), (GREEN, "shared"), (BLUE, "shared")))
    monkeypatch.setattr("kubetag.gate.order.by_tags", lambda _: [(fix,), (hide,), (reveal,)])
    admission = gate(net, [fix, hide, reveal], "clusters: [{name: blue, controllers: [lbc]}]")
    assert admission.changes == [fix, reveal, hide]
