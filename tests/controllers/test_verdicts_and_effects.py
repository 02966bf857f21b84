import pytest

from kubetag.controllers.discovery import discover
from kubetag.controllers.effect import exposure
from kubetag.controllers.placement import Question
from kubetag.controllers.verdicts import judge
from kubetag.estate.model import Controller, Scheme
from kubetag.explain.what_if import WhatIf
from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import BLUE, GREEN, PRIVATE, PUBLIC, bare, policy_of, tagged


@pytest.mark.parametrize(
    ("controller", "subnet", "verdict", "reason"),
    [
        ("lbc", {"name": "x-c", "tags": {ELB: "1"}}, "won", "has role/elb"),
        ("lbc", {"name": "x-c", "tags": {ELB: "1"}, "route": "nat"}, "won", "but no route to an internet gateway"),
        ("lbc", {"name": "x-a", "tags": {ELB: "1"}}, "lost", "subnet-pub-a has the lower id"),
        ("lbc", {"name": "a-b", "tags": {ELB: "1"}}, "lost", "subnet-pub-b has the cluster's tag"),
        ("lbc", {"name": "x-c", "tags": {ELB: "true"}}, "no-role", "role/elb is 'true'"),
        ("lbc", {"name": "x-c", "tags": {ELB + " ": "1"}}, "no-role", "'kubernetes.io/role/elb ' is a near miss"),
        ("lbc", {"name": "x-c", "tags": {ELB: "1", GREEN: ""}}, "other-cluster", "hidden by cluster/green"),
        ("lbc", {"name": "x-c", "tags": {ELB: "1"}, "free": 7}, "few-addresses", "7 free IPs, and 8 are needed"),
        ("lbc@2.1.1", {"name": "x-c", "tags": {ELB: "1"}}, "no-cluster-tag", "needs cluster/blue as owned or shared"),
        ("ccm", {"name": "a-a"}, "lost", "subnet-pub-a has role/elb"),
        ("ccm", {"name": "x-c", "route": "firewall"}, "wrong-route", "firewall"),
        ("ccm", {"name": "x-lz"}, "edge-zone", "in a local-zone"),
    ],
)
def test_a_subnet_is_told_the_step_that_decided_it(controller, subnet, verdict, reason):
    subnets = tagged().tag("subnet-pub-b", {BLUE: "shared"}).subnet(**{"route": "igw"} | subnet).vpc().subnets
    placement = discover(subnets, Question("blue", Controller.parse(controller), "nlb", Scheme.INTERNET_FACING))
    judged = {each.subnet: each for each in judge(subnets, placement)}[f"subnet-{subnet['name']}"]
    assert judged.verdict == verdict
    assert reason in judged.reason


def effects(net, subnets, tags, policy=""):
    before = net.vpc(policy)
    return WhatIf(before, net.tag(subnets, tags).vpc(policy), policy_of(policy)).differences


def test_a_tag_that_no_controller_reads_makes_no_difference():
    assert effects(tagged().eks("blue"), PUBLIC, {"team": "shop"}) == []


def test_one_role_in_a_bare_vpc_breaks_albs_and_moves_nlbs_for_every_cluster():
    found = effects(bare().eks("blue").eks("green"), "subnet-pub-a", {ELB: "1"})
    assert {(each.question.cluster, each.question.kind, each.kind) for each in found} == {
        (cluster, *pair) for cluster in ("blue", "green") for pair in (("alb", "breaks"), ("nlb", "moves"))
    }


def test_a_cluster_that_only_the_new_state_names_is_compared_too():
    found = effects(tagged().subnet("x-a", "igw", {ELB: "1"}), "subnet-x-a", {GREEN: "shared"})
    assert {(each.question.cluster, each.after.subnets) for each in found if not each.question.dualstack} == {
        ("green", ("subnet-pub-b", "subnet-x-a"))
    }


def test_only_a_mended_internet_facing_discovery_is_an_exposure():
    old = "clusters: [{name: blue, controllers: [lbc@2.12]}]"
    assert "pending in blue" in exposure(effects(bare().eks("blue"), PUBLIC, {ELB: "1"}, old))
    assert exposure(effects(bare().eks("blue"), PRIVATE, {INTERNAL_ELB: "1"}, old)) is None
