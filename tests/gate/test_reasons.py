"""What each harm says, and how a refusal sums up several."""

import pytest

from kubetag.findings import Change, applied
from kubetag.refusal import Harm, HarmKind, Reason, Refusal
from kubetag.tags import CNI, ELB
from kubetag.tags import KARPENTER_DISCOVERY as DISCOVERY
from tests.builders import BLUE, GREEN, PUBLIC, bare, ccm_tags, harms_between, lbc_tags, policy_of, tagged
from tests.gate.test_gate import OUTBOUND_ONLY
from tests.gate.test_readers import gate_of, selector

ALB = "a new internet-facing ALB (lbc)"
FIXED = {"fixed_addresses": [{"name": "shop/web", "controller": "lbc", "scheme": "internet-facing"}]}


def busy():
    net = tagged().subnets({"new-a": "igw", "new-c": "igw", "edge-lz": "igw"}).subnet("shut-d", "igw", **OUTBOUND_ONLY)
    net.subnet("pods-a", "nat", {CNI: "1"}).tag("subnet-priv-a", {DISCOVERY: "blue", "pool": "a"})
    net.tag("subnet-priv-b", {"pool": "a"}).tag("subnet-pub-a", {"Name": "one"}).tag(PUBLIC, {"tier": "edge"})
    return net.eks(nodes=["priv-a"]).balancer("web", ccm_tags()).balancer("app", lbc_tags(), kind="application")


@pytest.mark.parametrize(
    ("subnet", "key", "value", "settings", "kind", "reason"),
    [
        ("pub-a", ELB, None, {}, "fails", f"{ALB} would fail (too-few-zones), as it would lose subnet-pub-a"),
        ("edge-lz", ELB, "1", {}, "fails", f"{ALB} would fail (mixed-locales), as it would add subnet-edge-lz"),
        (
            *("shut-d", ELB, "1", {}, "not-public"),
            f"{ALB} would be put in subnet-shut-d, where inbound connections are dropped",
        ),
        (
            *("shut-d", ELB, "1", {}, "not-public"),
            f"subnet-shut-d, where inbound connections are dropped, would have {ELB}",
        ),
        (
            *("new-a", ELB, "1", {}, "moves"),
            "subnet-pub-a, under the live load balancer web, would lose its place to subnet-new-a, and ccm acts on "
            "that at its next sync",
        ),
        ("priv-a", GREEN, "shared", {}, "hides-nodes", "subnet-priv-a, where it has nodes, would be hidden from it"),
        ("pods-a", CNI, None, {}, "pod-subnets", "the VPC CNI would stop taking pod addresses from subnet-pods-a"),
        (
            *("priv-a", DISCOVERY, None, {}, "deselects"),
            f"a Karpenter node class that selects by {DISCOVERY} would lose subnet-priv-a, and replace its nodes there",
        ),
        ("priv-b", "pool", None, selector({"pool": ["a"]}), "deselects", "Class/x would lose subnet-priv-b"),
        (
            *("priv-a", "pool", None, selector({"pool": ["a"]}), "deselects"),
            "Class/x would lose subnet-priv-a, and the nodes that it launched there would be replaced",
        ),
        (
            *("new-a", "tier", "edge", selector({"tier": ["edge"]}, "load-balancers"), "moves"),
            "Class/x would move the live load balancer app out of subnet-pub-a",
        ),
        (
            *("new-c", "Name", "one", selector({"Name": ["one"]}, "load-balancers"), "moves"),
            "Class/x would find a second subnet of the same name in subnet-new-c",
        ),
        (
            *("new-c", ELB, "1", FIXED, "fixed-addresses"),
            "the fixed addresses of shop/web would no longer match its subnets, as it would get subnet-new-c, "
            "subnet-pub-a and subnet-pub-b",
        ),
    ],
)
def test_a_harm_names_its_cluster_and_what_would_happen(subnet, key, value, settings, kind, reason):
    gate = gate_of(busy(), **settings)
    found = harms_between(gate.vpc, applied(gate.vpc, [Change(f"subnet-{subnet}", key, None, value)]), gate.policy)
    assert (kind, f"cluster blue: {reason}", True) in [(harm.kind, str(harm), harm.likely) for harm in found]


def test_harm_to_a_controller_that_only_might_run_is_not_likely():
    net, policy = bare().group("a", {BLUE: "owned"}).group("b").instance("priv-a", {BLUE: "owned"}, "ab"), policy_of("")
    before = net.vpc()
    found = harms_between(before, net.tag("sg-b", {BLUE: "owned"}).tag("subnet-pub-a", {ELB: "1"}).vpc(), policy)
    assert {(harm.cluster, harm.kind, "lbc" in harm.reason, harm.likely) for harm in found} == {
        ("blue", "fails", True, False),
        ("blue", "loses-zone", True, False),
        ("blue", "blocked", True, False),
        ("blue", "blocked", False, True),
    }


@pytest.mark.parametrize(("controller", "harmful"), [("lbc", True), ("lbc@2.13", False), ("ccm", False)])
def test_the_last_roles_are_kept_for_a_release_that_may_need_them(controller, harmful):
    admission = gate_of(tagged().eks(), controllers=[controller]).admit([Change(s, ELB, "1", None) for s in PUBLIC])
    reason = f"{ALB} would fail in a release before 2.13, as no subnet would have {ELB}"
    found = {(h.kind, h.reason, h.subnets, h.likely) for each in admission.refusals.values() for h in each.harms}
    assert found == ({("fails", reason, frozenset(PUBLIC), False)} if harmful else set())


def test_a_refusal_keeps_one_harm_for_each_cluster_and_kind_and_words_three():
    def harm(cluster, kind=HarmKind.FAILS, likely=True):
        return Harm(kind, cluster, "x" if likely else "y", frozenset(), likely=likely)

    refusal = Refusal.because_of([harm("a", likely=False), harm("a", HarmKind.LOSES_ZONE), *map(harm, "abcde")])
    assert (refusal.reason, refusal.harms) == (Reason.HARM, tuple(map(harm, "abcde")))
    assert str(refusal) == "for cluster a: x; for cluster b: x; for cluster c: x; and 2 more."
    assert str(Refusal.because_of([harm("a")])) == "for cluster a: x."


@pytest.mark.parametrize(
    ("subnet", "key", "value", "settings", "advised"),
    [
        ("new-a", ELB, "1", {}, True),
        ("edge-lz", ELB, "1", {}, False),
        ("new-a", "tier", "edge", selector({"tier": ["edge"]}, "load-balancers"), False),
    ],
    ids=["discovery", "another harm", "selector"],
)
def test_pinning_is_advised_only_where_it_would_let_the_write_pass(subnet, key, value, settings, advised):
    change = Change(f"subnet-{subnet}", key, None, value)
    assert ("pin its subnets" in str(gate_of(busy(), **settings).admit([change]).refusals[change])) is advised
    assert bool(gate_of(busy(), **settings, pinned=["shop/web"]).admit([change]).refusals) is not advised
