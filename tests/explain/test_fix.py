import random

import pytest

from kubetag.controllers.discovery import discover
from kubetag.estate.model import Scheme
from kubetag.explain.explanation import Explanation
from kubetag.findings import applied
from kubetag.gate.admit import Gate
from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import (
    BLUE,
    GREEN,
    NOW,
    ODD,
    PRIVATE,
    PUBLIC,
    Network,
    bare,
    ccm_tags,
    declare,
    harms_between,
    lbc_tags,
    policy_of,
    tagged,
)


def running(*controllers):
    return f"clusters: [{{name: blue, controllers: [{', '.join(controllers)}]}}]\n"


def fixes(net, policy=""):
    vpc = net.vpc(policy)
    return Explanation(Gate(vpc, policy_of(policy), NOW), vpc.clusters[0]).fixes


def fix(net, policy="", scheme=Scheme.INTERNET_FACING):
    return fixes(net.eks("blue"), policy)[scheme]


def writes(fix):
    return {(change.resource, change.key, change.new) for change in fix.changes}


def obstacle(fix):
    assert not fix.calls
    return next(iter(fix.obstacles.values()))


def test_a_working_ipv4_vpc_needs_no_fix():
    assert fixes(tagged().eks("blue")) == {}


def test_every_zone_gets_the_role_and_the_exposure_is_named():
    found = fix(bare().subnet("pub-c", "igw").tag("subnet-pub-a", {ELB: "1"}))
    assert writes(found) == {("subnet-pub-b", ELB, "1"), ("subnet-pub-c", ELB, "1")}
    assert "pending in blue may then be created" in found.notes[0]


def test_an_internal_fix_prefers_private_subnets_and_exposes_nothing():
    found = fix(bare(), running("lbc@2.12"), Scheme.INTERNAL)
    assert writes(found) == {(subnet, INTERNAL_ELB, "1") for subnet in PRIVATE}
    assert found.notes == []


def test_public_subnets_get_the_internal_role_only_once_the_policy_says_so():
    net = Network().subnets({"pub-a": "igw", "pub-b": "igw"}, ODD).eks("blue")
    assert "roles: [internal-elb]" in obstacle(fixes(net)[Scheme.INTERNAL])
    found = fixes(net, declare("internal-elb"))[Scheme.INTERNAL]
    assert writes(found) == {(subnet, INTERNAL_ELB, "1") for subnet in PUBLIC}
    assert "in the public subnet-pub-a and subnet-pub-b" in found.notes[0]


def test_a_fix_writes_no_tag_that_the_policy_forbids():
    net = bare().subnet("pub-c", "igw").tag("subnet-pub-a", {ELB: "1"}).tag("subnet-pub-b", {"Tier": "odd"})
    found = fix(net, f"forbid: [{{match: {{tags: {{Tier: odd}}}}, keys: [{ELB}]}}]")
    assert writes(found) == {("subnet-pub-c", ELB, "1")}


def test_hidden_subnets_get_the_clusters_tag_in_one_call():
    found = fix(tagged().tag(PUBLIC, {GREEN: "owned"}))
    assert found.commands("us-east-1") == [
        f"aws ec2 create-tags --resources {' '.join(PUBLIC)} --tags Key={BLUE},Value=shared --region us-east-1"
    ]
    assert not found.obstacles


def test_every_zone_is_tagged_when_two_would_cost_a_neighbour_its_third():
    found = fix(bare().subnet("pub-c", "igw").eks("green"), running("lbc@2.12"))
    assert writes(found) == {(subnet, ELB, "1") for subnet in [*PUBLIC, "subnet-pub-c"]}


def test_mixed_locales_are_fixed_by_taking_the_role_off_the_local_zone():
    found = fix(tagged().subnet("edge-lz", "igw", {ELB: "1"}))
    assert writes(found) == {("subnet-edge-lz", ELB, None)}
    assert "delete-tags" in found.commands("us-east-1")[0]


def test_mixed_locales_from_route_tables_are_fixed_by_roles_in_ordinary_zones():
    assert writes(fix(bare().subnet("edge-lz", "igw"))) == {(subnet, ELB, "1") for subnet in PUBLIC}


def test_a_fix_keeps_a_live_load_balancer_where_it_is():
    net = (
        bare()
        .tag("subnet-pub-a", {ELB: "1"})
        .subnet("a-b", "igw", {"Name": "spare"})
        .tag("subnet-pub-b", {BLUE: "shared"})
    )
    assert writes(fix(net.balancer("web", ccm_tags()))) == {("subnet-pub-b", ELB, "1")}


def test_a_fix_that_would_hide_subnets_from_a_neighbour_is_reported_as_refused():
    why = obstacle(fix(tagged().eks("green"), running("ccm@1.20")))
    assert f"The gate refuses {BLUE}=shared" in why
    assert "cluster green" in why


def test_nothing_is_offered_when_the_gate_lacks_its_facts():
    assert "could not be read" in obstacle(fix(bare().unreadable("LoadBalancers"), running("lbc@2.12")))


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ({"free": 7}, "with fewer than 8 free IPs"),
        ({"NetworkFirewallConnectivityType": "outbound-only"}, "which connections from the internet cannot reach"),
        ({"tags": {ELB: "0"}}, "opted out"),
        ({"tags": {"Name": "shop-db-b"}}, "named for another purpose"),
        ({"tags": {"kubernetes.io/cluster/unmanaged": "true"}}, "marked kubernetes.io/cluster/unmanaged"),
        ({"tags": {"Tier": "dmz"}}, "denied the role by the policy"),
        ({"route": "firewall"}, "routed through a firewall"),
    ],
)
def test_a_subnet_that_must_not_or_cannot_serve_is_named_with_the_reason(second, reason):
    net = Network().subnet("pub-a", "igw", {ELB: "1"}).subnet("x-b", **{"route": "igw"} | second)
    why = obstacle(fix(net, "subnets: [{match: {tags: {Tier: dmz}}, roles: []}]"))
    assert "an ALB needs two zones" in why
    assert f"subnet-x-b, {reason}" in why


def test_a_private_subnet_is_never_offered_for_an_internet_facing_load_balancer():
    assert "no usable public subnet" in obstacle(fix(Network().subnets({"priv-a": "nat", "priv-b": "nat"})))


def test_in_random_vpcs_each_fix_does_what_it_says_and_harms_nobody():
    dice, offered = random.Random(3), 0
    marks = [(ELB, "1"), (ELB, "true"), (INTERNAL_ELB, "1"), (BLUE, "shared"), (GREEN, "shared")]
    for _ in range(150):
        net, policy = Network().eks("blue").eks("green"), running(dice.choice(["lbc", "lbc@2.12", "lbc@2.1.1"]), "ccm")
        for n in range(dice.randint(1, 7)):
            name, tags = f"{n}-{dice.choice([*'aabbc', 'lz'])}", dict(dice.sample(marks, dice.randint(0, 2)))
            net.subnet(name, dice.choice(["igw", "nat"]), tags, dice.choice([3, 99, 99, 99]), dice.random() < 0.3)
        vpc = net.vpc(policy)
        for found in fixes(net, policy).values():
            after = applied(vpc, found.changes)
            offered += bool(found.calls)
            assert found.fixed or found.obstacles
            assert not any(discover(after.subnets, question).error for question in found.fixed)
            assert harms_between(vpc, after, policy_of(policy)) == []
    assert offered > 50


def three_zones():
    return bare().subnet("pub-c", "igw").subnet("priv-c", "nat").tag("subnet-pub-a", {ELB: "1"})


@pytest.mark.parametrize(("nodes", "zones"), [("ab", "b"), ("abc", "bc")])
def test_a_fix_enters_another_clusters_subnet_only_for_a_zone_with_nodes(nodes, zones):
    net = three_zones().tag("subnet-pub-c", {GREEN: "shared"}).eks("blue", nodes=[f"priv-{zone}" for zone in nodes])
    assert {change.resource[-1] for change in fixes(net)[Scheme.INTERNET_FACING].changes} == set(zones)


def test_a_fix_covers_the_zones_of_a_group_that_is_scaled_to_zero():
    net = three_zones().tag("subnet-pub-c", {GREEN: "shared"}).scaling_group(["priv-b", "priv-c"], {BLUE: "owned"})
    assert ("subnet-pub-c", BLUE, "shared") in writes(fix(net))


def test_subnets_that_are_all_another_clusters_get_the_role_and_the_clusters_tag():
    found = fix(bare().tag(PUBLIC, {GREEN: "shared"}), running("auto-mode"))
    assert writes(found) == {(subnet, *tag) for subnet in PUBLIC for tag in [(ELB, "1"), (BLUE, "shared")]}


def test_between_two_tiers_a_person_chooses_unless_a_live_load_balancer_has():
    web, policy = ["subnet-web-a", "subnet-web-b"], running("lbc@2.8")
    net = bare().subnets({"web-a": "igw", "web-b": "igw"}).eks("blue")
    assert "any of subnet-pub-a and subnet-web-a" in obstacle(fixes(net, policy)[Scheme.INTERNET_FACING])
    net.balancer("shop", lbc_tags(), web, "application")
    assert writes(fixes(net, policy)[Scheme.INTERNET_FACING]) == {(subnet, ELB, "1") for subnet in web}


def test_a_fix_holds_the_roles_that_check_plans_only_after_its_first_change():
    net = Network().subnets({"one-a": "igw", "two-a": "igw", "pub-c": "igw"}).subnet("pub-b", "igw", {ELB: "true"})
    found = fixes(net.eks("blue", nodes=["one-a", "two-a"]), running("lbc@2.8"))[Scheme.INTERNET_FACING]
    assert writes(found) == {("subnet-pub-b", ELB, "1"), ("subnet-pub-c", ELB, "1")}


def test_a_hidden_edge_subnet_is_entered_only_if_no_ordinary_one_has_the_role():
    net = Network().subnet("edge-wl", "carrier", {ELB: "1", GREEN: "shared"}).eks("blue")
    assert writes(fixes(net, running("lbc"))[Scheme.INTERNET_FACING]) == {("subnet-edge-wl", BLUE, "shared")}
    net.subnets({"pub-a": "igw", "pub-b": "igw"}, {ELB: "1", GREEN: "shared"})
    assert writes(fixes(net, running("lbc"))[Scheme.INTERNET_FACING]) == {(s, BLUE, "shared") for s in PUBLIC}


def test_a_value_on_an_edge_subnet_is_not_repaired_if_that_mixes_locales():
    net = bare().tag("subnet-pub-a", {ELB: "1"}).subnet("edge-lz", "igw", {ELB: "true"})
    assert writes(fix(net)) == {("subnet-pub-b", ELB, "1")}


def test_a_subnet_that_the_policy_excepts_gets_no_role():
    found = fix(three_zones(), "exceptions: [{resource: '*-pub-c', rule: role-missing, reason: Reserved}]")
    assert writes(found) == {("subnet-pub-b", ELB, "1")}


def test_a_declared_role_that_the_gate_refuses_does_not_hold_up_the_others():
    net = bare().tag("subnet-pub-a", {ELB: "1"}).subnet("edge-lz", "igw", ODD)
    assert writes(fix(net, declare("elb"))) == {("subnet-pub-b", ELB, "1")}


def test_neighbours_that_share_the_network_get_their_tag_in_the_same_call():
    policy = "clusters: [{name: blue, controllers: [ccm@1.20]}, {name: green, network: shared}]"
    (call,) = fixes(tagged().eks("blue").eks("green"), policy)[Scheme.INTERNET_FACING].calls
    assert {(each.resource, each.key) for each in call} == {(s, key) for s in PUBLIC for key in (BLUE, GREEN)}


def test_a_zone_with_nodes_that_no_fix_can_cover_is_named():
    net = three_zones().tag("subnet-pub-c", {ELB: "0"}).eks("blue", nodes=["priv-c"])
    found = fixes(net)[Scheme.INTERNET_FACING]
    assert writes(found) == {("subnet-pub-b", ELB, "1")}
    assert any("us-east-1c, so the nodes there would get no traffic" in note for note in found.notes)


def test_a_zone_without_a_private_subnet_is_left_out_of_an_internal_fix_and_named():
    net = bare().subnet("pub-c", "igw").eks("blue", nodes=["priv-a", "pub-c"])
    found = fixes(net, running("lbc@2.12"))[Scheme.INTERNAL]
    assert {change.resource for change in found.changes} == set(PRIVATE)
    assert "us-east-1c" in found.notes[0]


def test_a_fix_never_leads_to_a_subnet_that_elb_refuses():
    net = Network().subnet("pub-a", "igw", free=3).subnet("pub-b", "igw")
    assert writes(fix(net, running("ccm@1.20"))) == {("subnet-pub-b", BLUE, "shared")}
