"""When a network counts as quiet, and which tags count as removed."""

import pytest

from kubetag.hints import Aspect, ExpectedState
from kubetag.tags import ELB
from tests.builders import NOW, ROUTES, tag_list, tagged
from tests.state.scene import QUIET, SLOT, SUBNET, Scene, tag

POD_ROUTE = {"DestinationCidrBlock": "100.96.1.0/24", "State": "active"}
LAYOUT = {
    "a subnet": lambda net: net.subnet("pub-c", "igw"),
    "a route": lambda net: net["rtb-nat"].update(Routes=ROUTES["transit"]),
    "another target": lambda net: net["rtb-nat"].update(Routes=[ROUTES["nat"][0] | {"NatGatewayId": "nat-2"}]),
    "an association": lambda net: net["rtb-nat"]["Associations"].append(net["rtb-igw"]["Associations"].pop()),
    "a firewall": lambda net: net[SUBNET].update(NetworkFirewallConnectivityType="outbound-only"),
    "an internet gateway": lambda net: net.snapshot["InternetGateways"].clear(),
    "a NAT gateway": lambda net: net.snapshot["NatGateways"].append({"NatGatewayId": "nat-2", "VpcId": "vpc-1"}),
    "a cluster": lambda net: net.eks("green", resourcesVpcConfig={"vpcId": "vpc-1", "subnetIds": [SUBNET]}),
}
TAGGING = {
    "a subnet's tag": lambda net: net.tag(SUBNET, {ELB: ""}),
    "the owner's tag": lambda net: net.snapshot["OwnerSubnets"][0].update(Tags=tag_list({"a": "2", "b": "1"})),
    "a key": lambda net: net.tag(SUBNET, {"b": None, "c": "1"}),
    "the owner's key": lambda net: net.snapshot["OwnerSubnets"][0].update(Tags=tag_list({"a": "1", "c": "1"})),
    "a route table's tag": lambda net: net.tag("rtb-igw", {"a": "b"}),
}
CHURN = {
    "nothing": lambda net: None,
    "the order of tags": lambda net: [raw["Tags"].reverse() for raw in tag_holders(net)],
    "a load balancer": lambda net: net.balancer("web", {}),
    "DHCP options": lambda net: net.snapshot["DhcpOptions"].clear(),
    "a cluster that only nodes show": lambda net: net.kops("green"),
    "a node": lambda net: net.instance("priv-a", {"eks:cluster-name": "blue"}),
    "an address": lambda net: net[SUBNET].update(AvailableIpAddressCount=100),
    "a pod route": lambda net: net["rtb-nat"]["Routes"].append(POD_ROUTE | {"NetworkInterfaceId": "eni-1"}),
    "a security group": lambda net: net.group("web", {"a": "b"}),
}


def tag_holders(net):
    return net[SUBNET], net["rtb-igw"], *net.snapshot["OwnerSubnets"]


def quiet():
    scene = Scene()
    scene.net.snapshot["OwnerSubnets"] = [{"SubnetId": SUBNET, "Tags": []}]
    for raw in tag_holders(scene.net):
        raw["Tags"] += tag_list({"a": "1", "b": "1"})
    scene.read()
    scene.read(QUIET)
    return scene


@pytest.mark.parametrize(("policy", "wait"), [("mode: enforce", QUIET), ("{mode: enforce, alerts: {settle: 1m}}", 90)])
def test_a_network_seen_for_the_first_time_is_quiet_after_the_wait_and_the_usual_lag(policy, wait):
    scene = Scene(policy)
    scene.read()
    scene.read(wait - 1)
    assert "alerts.settle" in scene.memory.changing
    scene.now += 1
    assert scene.memory.changing  # Time passing shows nothing; a read does.
    scene.read()
    assert (scene.memory.changing, scene.record.built_at) == ("", 0)


@pytest.mark.parametrize("policy", ["mode: audit", "{mode: enforce, alerts: {settle: 0s}}"])
def test_nothing_waits_in_audit_mode_or_with_the_wait_off(policy):
    scene = Scene(policy)
    scene.read()
    assert scene.memory.changing == ""


@pytest.mark.parametrize("what", [*LAYOUT, *TAGGING, *CHURN])
def test_the_wait_starts_again_for_subnets_routes_and_their_tags_and_for_nothing_else(what):
    scene = quiet()
    (LAYOUT | TAGGING | CHURN)[what](scene.net)
    scene.read(10)
    assert bool(scene.memory.changing) == (what not in CHURN)
    assert scene.record.built_at == (scene.now if what in LAYOUT else 0)


@pytest.mark.parametrize(("events", "building"), [(9, False), (10, True)])
def test_tags_that_change_in_a_burst_of_events_mean_that_a_tool_is_at_work(events, building):
    scene = quiet()
    scene.receive("CreateTags")
    scene.now += 300
    for _ in range(events):
        scene.receive("CreateTags")
    scene.net.tag(SUBNET, {"a": "b"})
    scene.read()
    assert bool(scene.record.built_at) == building


@pytest.mark.parametrize("source", ["RouteTables", "Clusters"])
def test_a_partial_read_neither_ends_nor_restarts_the_wait(source):
    scene = Scene()
    scene.read()
    whole, scene.net = scene.net, tagged().eks("blue").unreadable(source)
    scene.read(100)
    scene.net = whole
    scene.read(QUIET - 100)
    assert scene.memory.changing == ""


def test_a_change_that_was_undone_between_two_reads_restarts_the_wait():
    scene = quiet()
    scene.receive("DeleteRoute", ExpectedState("rtb-igw", Aspect.ROUTE, None, "0.0.0.0/0"), age=20)
    scene.receive("CreateRoute", ExpectedState("rtb-igw", Aspect.ROUTE, "igw-1", "0.0.0.0/0"), age=10)
    assert scene.read().retry_at is None
    assert scene.record.unchanged_since == scene.now - 10


def test_an_event_that_the_read_does_not_show_restarts_the_wait_only_if_it_is_about_the_network():
    scene = quiet()
    scene.receive("CreateTags", tag("b", "a", "vpc-1"))
    scene.read()
    assert scene.record.unchanged_since == NOW
    scene.receive("CreateTags", tag("b", "a"))
    scene.read()
    assert scene.record.unchanged_since == scene.now


def test_a_tag_that_a_read_misses_counts_as_removed_until_the_network_is_quiet():
    scene = quiet()
    scene.net.tag(SUBNET, {ELB: None})
    scene.read(1)
    scene.read(QUIET - 1)
    assert scene.memory.removed == {SLOT}
    scene.read(1)
    assert scene.memory.removed == set()


@pytest.mark.parametrize(
    ("effect", "removed"), [(tag(None), {SLOT}), (tag("1", negated=True), {SLOT}), (tag("1"), set())]
)
def test_an_event_shows_a_removal_in_a_vpc_that_was_never_read(effect, removed):
    scene = Scene()
    scene.receive("DeleteTags", effect._replace(resource=""))
    assert scene.memory.removed == removed


def test_a_subnet_on_the_main_table_is_unsettled_for_the_wait():
    scene = Scene(net=tagged().eks("blue").subnet("new-c", "main"))
    scene.read()
    scene.read(QUIET - 1)
    assert scene.memory.unsettled == {"subnet-new-c"}
    scene.read(1)
    assert scene.memory.unsettled == set()
