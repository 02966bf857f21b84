"""What the gate knows of a second controller, and of addresses that only the live load balancer shows."""

import pytest

from kubetag.refusal import HarmKind
from kubetag.tags import ELB, cluster_key
from tests.builders import PRIVATE, PUBLIC, arn, lbc_tags, tagged

SHARED = "clusters: [{{name: blue, network: shared, {}}}]"
TWO = "installs: [{{controller: lbc@2.13.3}}, {{controller: lbc@{}, flags: [{}]}}]"


def kinds(plan):
    return {harm.kind for refusal in plan.refusals.values() for harm in refusal.harms}


def test_cluster_tags_may_not_hide_subnets_from_an_install_with_another_name():
    plan = tagged().eks().plan(SHARED.format(TWO.format("2.13.3", "--cluster-name=edge")))
    assert (plan.calls, "--cluster-name=edge" in plan.findings[0].refusal) == ([], True)


@pytest.mark.parametrize("flags", ["", "--cluster-name=edge, --feature-gates=SubnetsClusterTagCheck=false"])
def test_they_are_written_if_the_second_install_keeps_its_subnets(flags):
    assert sorted(tagged().eks().writes(SHARED.format(TWO.format("2.13.3", flags)))) == PRIVATE + PUBLIC


@pytest.mark.parametrize(("version", "harms"), [("2.2.0", {HarmKind.MOVES}), ("2.13.3", set())])
def test_a_load_balancer_follows_the_install_whose_name_it_bears(version, harms):
    net = tagged().subnet("a-a", "igw", {"Tier": "odd"}).eks().balancer("web", lbc_tags("edge"), kind="application")
    policy = f"clusters: [{{name: blue, {TWO.format(version, '--cluster-name=edge')}}}]\n"
    assert kinds(net.plan(policy + "subnets: [{match: {tags: {Tier: odd}}, roles: [elb]}]")) == harms


@pytest.mark.parametrize("entry", ["flags: [--cluster-name=edge]", TWO.format("2.13.3", "--cluster-name=edge")])
def test_nothing_under_a_live_controllers_other_name_is_called_left_behind(entry):
    def left_behind(cluster):
        net = tagged().tag(PUBLIC, {cluster_key("edge"): "shared", cluster_key(cluster): "shared"}).eks(cluster)
        net.balancer("web", lbc_tags("edge"), kind="application")
        found = net.findings(policy=f"clusters: [{{name: blue, while_live: true, {entry}}}]")
        return {each.rule for each in found} & {"orphaned-load-balancer", "stale-cluster-tag"}

    assert left_behind("blue") == set()
    assert left_behind("green") == {"orphaned-load-balancer", "stale-cluster-tag"}


def with_nlb(net, address, subnets=PUBLIC):
    net.eks().balancer(
        "sftp", {"elbv2.k8s.aws/cluster": "blue", "service.k8s.aws/stack": "web/sftp"}, subnets, "network"
    )
    (raw,) = (each for each in net.snapshot["LoadBalancers"] if each["LoadBalancerArn"] == arn("sftp", "network"))
    for zone in raw["AvailabilityZones"]:
        zone["LoadBalancerAddresses"] = [address]
    return net


def test_an_nlb_with_elastic_ips_keeps_its_number_of_subnets():
    plan = with_nlb(tagged().subnet("pub-c", "igw"), {"AllocationId": "eipalloc-9"}).plan()
    assert (plan.calls, kinds(plan)) == ([], {HarmKind.FIXED_ADDRESSES})
    assert "pin its subnets" in plan.findings[0].refusal


@pytest.mark.parametrize(
    ("address", "policy"),
    [
        ({"IpAddress": "203.0.113.1"}, ""),
        ({"AllocationId": "eipalloc-9"}, "clusters: [{name: blue, pinned: [web/sftp]}]"),
    ],
    ids=["AWS's own address", "pinned"],
)
def test_another_zone_is_written_where_no_addresses_depend_on_discovery(address, policy):
    assert with_nlb(tagged().subnet("pub-c", "igw"), address).writes(policy) == {"subnet-pub-c": {ELB: "1"}}


def test_the_role_that_makes_its_addresses_fit_again_is_restored_and_no_other():
    net = with_nlb(tagged().subnet("pub-c", "igw").tag(PUBLIC[1], {ELB: None}), {"AllocationId": "eipalloc-9"})
    assert net.writes() == {PUBLIC[1]: {ELB: "1"}}
