"""Fixes for less usual setups: which subnets they keep, and when they may offer to make something public."""

import pytest

from kubetag.tags import ELB, INTERNAL_ELB
from kubetag.tags import KARPENTER_DISCOVERY as DISCOVERY
from tests.builders import BLUE, GREEN, PRIVATE, PUBLIC, Network, ccm_tags, tagged
from tests.kube.manifests import FACING, S, gateway, ingress, ingress_class, lbc, made, network, node_class, service
from tests.kube.why.test_exposure import EIPS, PUBLIC_DEFAULT, without_roles
from tests.kube.why.test_pasted_fixes import edits


def with_private(**fields):
    public = Network().eks("blue").subnets({"pub-a": "igw", "pub-b": "igw"}, {ELB: "1"}, ipv6=True)
    return public.subnets({"priv-a": "nat", "priv-b": "nat"}, {INTERNAL_ELB: "1"}, **fields)


@pytest.mark.parametrize(
    ("objects", "net"),
    [
        ([service()], with_private(free=2)),
        ([service({"ip-address-type": "dualstack"})], with_private()),
        ([ingress({"subnets": PUBLIC[0]}), ingress_class()], network()),
    ],
    ids=["full", "no IPv6", "too short a list"],
)
def test_what_has_internal_subnets_is_not_offered_the_internet(answer, objects, net):
    assert [fix.exposes for fix in answer(*objects, lbc(), net=net).fixes] == [False]


@pytest.mark.parametrize(
    "objects",
    [
        [ingress({S + "internal": "true", "subnets": "subnet-gone"}), ingress_class()],
        [ingress({S + "scheme": "internal", "subnets": "subnet-gone"}), ingress_class()],
        gateway("nlb", {"loadBalancerSubnets": [{"identifier": "subnet-gone", "privateIPv4Allocation": "10.0.2.9"}]}),
    ],
)
def test_what_seems_meant_internal_is_warned_before_a_public_default_takes_it(answer, objects):
    assert [fix.exposes for fix in answer(*objects, lbc("3.5.0", PUBLIC_DEFAULT)).fixes] == [False, True]


def test_what_is_public_only_by_default_is_made_internal_where_nothing_is_public(answer):
    net = Network().eks("blue").subnet("priv-a", "nat", {INTERNAL_ELB: "1"})
    assert [edits(fix) for fix in answer(service(), lbc("3.5.0", PUBLIC_DEFAULT), net=net).fixes] == [
        {"scheme": "internal"}
    ]
    (fix,) = answer(service({"scheme": FACING}), lbc("2.7.1"), net=net).fixes
    assert not fix.edits and "no usable public subnet" in fix.summary


@pytest.mark.parametrize("nodes", [(), ("priv-a", "priv-b")])
def test_a_short_list_keeps_its_subnet_and_gains_another_zone(answer, nodes):
    net = tagged().eks("blue", nodes).subnet("own-a", "nat")
    (fix,) = answer(ingress({"subnets": "subnet-own-a"}), ingress_class(), lbc(), net=net).fixes
    assert set(edits(fix)["subnets"].split(",")) == {"subnet-own-a", PRIVATE[1]}


def test_a_private_subnet_that_wins_discovery_gives_way_to_its_rival(answer):
    net = network().subnet("first-a", "nat", {ELB: "1"})
    fix = answer(service({"scheme": FACING}), lbc(), net=net).fixes[0]
    assert set(edits(fix)["subnets"].split(",")) == set(PUBLIC)


def test_the_subnet_that_holds_an_ipv6_address_is_listed(answer):
    net = network()
    for n, name in enumerate(PRIVATE):
        block = {"Ipv6CidrBlock": f"2001:db8:0:{n}::/64", "Ipv6CidrBlockState": {"State": "associated"}}
        net[name]["Ipv6CidrBlockAssociationSet"] = [block]
    found = answer(service({"ip-address-type": "dualstack", "ipv6-addresses": "2001:db8:0:1::9"}), lbc(), net=net)
    assert edits(found.fixes[0]) == {"subnets": PRIVATE[1]}


def test_a_classic_load_balancer_keeps_the_elastic_ips_that_it_ignores(answer):
    net = without_roles().tag([*PUBLIC, *PRIVATE], {GREEN: "shared"})
    (fix,) = answer(service({"internal": "true"} | EIPS, cls=None), net=net).fixes
    assert fix.changes and not fix.edits


def test_a_new_cluster_name_disowns_nothing_that_was_made_under_another(answer):
    net = network().tag(PRIVATE, {BLUE: "shared"}).balancer("front", ccm_tags())
    (fix,) = answer(service(), lbc("2.7.1", cluster="old"), net=net, cluster="blue").fixes
    assert fix.text == "--cluster-name=blue\n" and "disown" not in fix.summary


@pytest.mark.parametrize(
    ("value", "net", "to_tag"),
    [
        ("blue", tagged().eks("blue").tag(PUBLIC[0], {INTERNAL_ELB: "1"}).subnet("db-a", "none"), PRIVATE),
        ("blue", network().subnet("spare-a", "nat", {INTERNAL_ELB: "1"}), PRIVATE),
        ("blue", network().eks("green").tag(PRIVATE[0], {DISCOVERY: "green"}), PRIVATE[1:]),
        ("blue", tagged().eks("blue", ["pub-a", "priv-a", "priv-b"]), PRIVATE),
        ("blue*", network(), []),
    ],
    ids=["no nodes yet", "nodes", "another cluster's", "a public node", "a pattern"],
)
def test_the_discovery_tag_goes_only_on_free_private_subnets_for_nodes(answer, value, net, to_tag):
    (fix,) = answer(node_class({DISCOVERY: value}), net=net, cluster="blue").fixes
    assert [change.resource for change in fix.changes] == to_tag


@pytest.mark.parametrize(
    ("term", "first", "second", "corrected"),
    [
        ({"Tier": "app"}, {"Tier": "App"}, {"Tier": "Data"}, {"Tier": "App"}),
        ({"Tier": "a*"}, {"Tier": "App"}, {}, {"Tier": "App"}),
        ({"Tier": "app", "pool": "*"}, {"Tier": "App", "pool": "gpu"}, {"pool": "cpu"}, {"Tier": "App", "pool": "*"}),
        ({"Tier": "app", "pool": "gpu"}, {"Tier": "App"}, {"pool": "gpu"}, None),
        ({BLUE: "shared"}, {f"{BLUE}2": "shared"}, {}, None),
    ],
)
def test_a_term_is_corrected_only_to_one_that_selects_what_was_meant(answer, term, first, second, corrected):
    net = network().eks("blue2").tag(PRIVATE[0], first).tag(PRIVATE[1], second)
    (fix,) = answer(node_class(term), net=net, cluster="blue").fixes
    assert [edit.value for edit in fix.edits] == ([[{"tags": corrected}]] if corrected else [])


@pytest.mark.parametrize(("second", "value"), [({}, [[{"id": "sg-a"}]]), ({BLUE: "owned"}, [])])
def test_a_security_group_is_chosen_only_if_the_cluster_has_just_one(answer, second, value):
    net = network().group("a", {BLUE: "owned"}).group("b", second)
    (fix,) = answer(node_class(PRIVATE[0], securityGroupSelectorTerms=[{"name": "gone"}]), net=net).fixes
    assert [edit.value for edit in fix.edits] == value


def test_auto_modes_pod_subnets_in_another_vpc_block_its_node_class(answer):
    net = tagged().eks("blue", auto_mode=True).subnet("far-a", "main", VpcId="vpc-2")
    net.snapshot["Vpcs"].append({"VpcId": "vpc-2"})
    spec = {"subnetSelectorTerms": [{"id": PRIVATE[0]}], "podSubnetSelectorTerms": [{"id": "subnet-far-a"}]}
    found = answer(made("eks.amazonaws.com/v1", "NodeClass", "pods", spec=spec), net=net)
    assert (found.verdict, found.blockers[0].resources) == ("blocked", ("subnet-far-a",))


def test_a_group_that_one_member_keeps_internal_is_not_offered_the_internet(answer):
    members = [ingress({"group.name": "all"}), ingress({"group.name": "all", "scheme": "internal"}, "other")]
    net = network().tag(PRIVATE, {INTERNAL_ELB: None})
    assert [fix.exposes for fix in answer(*members, ingress_class(), lbc("2.7.1"), net=net).fixes] == [False]
