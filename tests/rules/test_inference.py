"""What an inferred role rests on, when kubetag asks instead, and its own mistakes."""

import pytest

from kubetag.rules.memory import Memory
from kubetag.tags import ELB, INTERNAL_ELB, cluster_key
from tests.builders import BLUE, ODD, PRIVATE, PUBLIC, Network, bare, ccm_tags, declare, lbc_tags, tagged

WEB, APP = ["subnet-web-a", "subnet-web-b"], ["subnet-app-a", "subnet-app-b"]
OUTBOUND_ONLY = {"NetworkFirewallConnectivityType": "outbound-only"}
BLOCKED = {"BlockPublicAccessStates": {"InternetGatewayBlockMode": "block-ingress"}}


def tiers(*more, nodes=("app-a", "app-b")):
    return Network().subnets(dict.fromkeys(["app-a", "app-b", "web-a", "web-b", *more], "transit")).eks(nodes=nodes)


def with_alb(net, subnets, name="one", cluster="blue"):
    return net.balancer(name, lbc_tags(cluster), subnets, "application", "internal")


def guessed(subnets, key):
    written = {f"{each} {key}": "1" for each in subnets}
    return Memory(written=written, inferred=frozenset(written))


def test_live_load_balancers_outrank_nodes():
    assert list(tiers().writes()) == APP
    net = with_alb(tiers(), WEB)
    assert list(net.writes()) == WEB
    assert "Going by the clusters' live load balancers" in net.findings()[0].problem


def test_a_load_balancer_that_is_no_clusters_is_no_evidence():
    assert list(tiers().balancer("other", {}, WEB, "application", "internal").writes()) == APP


@pytest.mark.parametrize(
    "net",
    [
        with_alb(with_alb(tiers(), WEB), APP, "two"),
        with_alb(tiers("app-c", "web-c", nodes=["app-a", "app-b", "app-c"]), WEB),
        with_alb(tiers("app-c", nodes=["app-a", "app-b", "app-c"]), WEB),
        with_alb(Network().subnets({"app-a": "nat", "app-b": "nat", "web-a": "none", "web-b": "none"}).eks(), WEB),
    ],
    ids=["two tiers in use", "a third zone", "a third zone with the nodes' tier alone", "routes point elsewhere"],
)
def test_where_the_evidence_conflicts_kubetag_asks(net):
    (finding,) = net.findings("role-missing")
    assert "conflicting evidence" in finding.problem
    assert "declare it in the policy" in finding.fix
    assert (net.writes(), finding.command) == ({}, "")


def test_a_new_zone_follows_load_balancers_that_share_the_nodes_tier():
    net = tiers("app-c", "web-c", nodes=["app-a", "app-b", "app-c"]).tag(APP, {INTERNAL_ELB: "1"})
    assert list(with_alb(net, APP).writes()) == ["subnet-app-c"]


def test_nodes_do_not_settle_a_new_zone_where_the_role_is_on_a_tier_of_its_own():
    net = tiers("app-c", "web-c", nodes=["app-a", "app-b", "app-c"]).tag(WEB, {INTERNAL_ELB: "1"})
    assert net.writes() == {}


@pytest.mark.parametrize("closed", [OUTBOUND_ONLY, BLOCKED], ids=str)
def test_a_subnet_that_drops_inbound_connections_gets_no_public_role_even_if_declared(closed):
    net = tagged().subnet("x-c", "igw", ODD, **closed).eks()
    assert net.findings("role-missing") == []
    assert net.writes(declare("elb")) == {}
    (finding,) = net.tag("subnet-x-c", {ELB: "1"}).findings("role-route-mismatch")
    assert "closed to inbound connections" in finding.problem


def test_without_inference_a_role_is_suggested_and_a_declared_one_is_written():
    net = bare().tag(PUBLIC, ODD).eks()
    plan = net.plan(f"infer_roles: false\n{declare('elb')}")
    assert [(change.resource, change.inferred) for change in plan.changes] == [(each, False) for each in PUBLIC]
    assert " ".join(PRIVATE) in plan.findings[1].command
    assert all(change.inferred for change in net.plan().changes)


def test_without_inference_neither_a_value_nor_a_cluster_tag_is_written_on_a_guess():
    policy = "infer_roles: false\nclusters: [{name: blue, network: shared}]"
    assert bare().tag(PUBLIC, {ELB: "true"}).eks().writes(policy) == {}


def test_a_role_that_changes_nothing_for_the_clusters_controllers_is_info_and_not_written():
    net = Network().subnets({"pub-a": "igw", "pub-b": "igw"}).kops(nodes=["pub-a"])
    assert [each.severity for each in net.findings("role-missing")] == ["info"]
    assert net.writes() == {}
    assert list(net.writes("clusters: [{name: blue, controllers: [lbc@2.12.0]}]")) == PUBLIC


def test_older_gardeners_role_value_is_no_warning_and_its_removal_is_not_suggested():
    name = "shoot--team--prod"
    net = bare().tag([*PUBLIC, *PRIVATE], {cluster_key(name): "1"}).instance("priv-a", {cluster_key(name): "1"})
    findings = net.tag(PUBLIC, {ELB: "use"}).tag(PRIVATE, {INTERNAL_ELB: "use"}).findings("role-value")
    assert [(each.severity, "create-tags" in each.command) for each in findings] == [("info", True)] * 2


def test_a_role_that_the_routes_later_contradict_is_our_mistake_and_the_right_one_is_still_suggested():
    net, memory = bare().tag([*PUBLIC, *PRIVATE], {INTERNAL_ELB: "1"}).eks(), guessed(PUBLIC, INTERNAL_ELB)
    (finding,) = net.findings("role-route-mismatch", memory=memory)
    assert "kubetag's own mistake" in finding.problem
    assert finding.command == (
        f"aws ec2 delete-tags --resources {' '.join(PUBLIC)} --tags Key={INTERNAL_ELB},Value=1 --region us-east-1"
    )
    assert net.writes(memory=memory) == {each: {ELB: "1", INTERNAL_ELB: None} for each in PUBLIC}


def test_one_command_moves_our_wrong_role_to_the_right_subnets():
    net = bare().tag(PRIVATE, {ELB: "1"}).eks()
    (finding,) = net.findings("role-route-mismatch", memory=guessed(PRIVATE, ELB))
    assert f"create-tags --resources {' '.join(PUBLIC)}" in finding.command
    assert f"delete-tags --resources {' '.join(PRIVATE)}" in finding.command


def test_our_mistake_can_be_taken_back_where_nothing_else_could_have_the_role():
    net = Network().subnets({"pub-a": "igw", "pub-b": "igw"}, {INTERNAL_ELB: "1"}).eks()
    (finding,) = net.findings("role-route-mismatch", memory=guessed(PUBLIC, INTERNAL_ELB))
    assert "delete-tags" in finding.command
    assert net.writes(memory=guessed(PUBLIC, INTERNAL_ELB))["subnet-pub-a"][INTERNAL_ELB] is None


def test_our_mistake_stays_where_a_selector_goes_by_it():
    net = tagged().subnet("x-c", "nat", {ELB: "1"}).eks()
    policy = f"clusters: [{{name: blue, selectors: [{{name: edge, terms: [{{tags: {{{ELB}: ['1']}}}}]}}]}}]"
    assert net.writes(policy, memory=guessed(["subnet-x-c"], ELB)) == {"subnet-x-c": {INTERNAL_ELB: "1"}}


def test_our_mistake_gets_no_command_that_would_move_a_live_load_balancer():
    net = Network().subnets({"a-a": "nat", "a-b": "nat"}).subnets({"pub-a": "igw", "pub-b": "igw"}, {INTERNAL_ELB: "1"})
    net.eks().balancer("web", ccm_tags(), PUBLIC, scheme="internal")
    (finding,) = net.findings("role-route-mismatch", memory=guessed(PUBLIC, INTERNAL_ELB))
    assert "delete-tags" not in finding.command


@pytest.mark.parametrize(
    ("route", "memory", "policy"),
    [
        ("igw", Memory(), ""),
        ("igw", guessed(["subnet-x-c"], INTERNAL_ELB)._replace(inferred=frozenset()), ""),
        ("igw", guessed(["subnet-x-c"], INTERNAL_ELB), declare("internal-elb")),
        ("blackhole", guessed(["subnet-x-c"], INTERNAL_ELB), ""),
        ("nat", guessed(["subnet-x-c"], INTERNAL_ELB), ""),
    ],
    ids=["a person's tag", "it was declared", "it is declared now", "a NAT gateway is being replaced", "still right"],
)
def test_what_is_no_mistake_of_ours(route, memory, policy):
    net = tagged().subnet("x-c", route, ODD | {INTERNAL_ELB: "1", BLUE: "shared"}).eks()
    assert net.findings("role-route-mismatch", policy, memory=memory) == []


@pytest.mark.parametrize(
    ("tags", "tier"),
    [
        (lbc_tags("Blue"), WEB),
        ({"ingress.k8s.aws/stack": "shop/web"}, WEB),
        ({key.upper(): value for key, value in lbc_tags().items()}, WEB),
        (lbc_tags("gone"), APP),
        ({"Name": "another-teams"}, APP),
    ],
    ids=str,
)
def test_a_load_balancer_with_a_damaged_cluster_tag_still_shows_the_tier(tags, tier):
    assert list(tiers().balancer("one", tags, WEB, "application", "internal").writes()) == tier


def test_a_move_for_want_of_a_role_is_a_consequence_of_that():
    findings = tiers().balancer("one", ccm_tags(), WEB, scheme="internal").findings()
    by_rule = {finding.rule: finding for finding in findings}
    assert by_rule["lb-placement-drift"].cause == by_rule["role-missing"].key
