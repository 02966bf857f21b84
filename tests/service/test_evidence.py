"""What the functions wait for before they write."""

import pytest

from kubetag.sandbox.calls import CONSOLE, EKS, TERRAFORM
from kubetag.sandbox.network import Network
from tests.keys import ELB, INTERNAL_ELB, cluster_key
from tests.service.rig import (
    BLUE,
    DAY,
    DECLARED,
    HOUR,
    MINUTE,
    QUIET,
    healthy,
    open_rules,
    service_balancer,
    sweeps,
    told,
)

ANYWHERE = {"DestinationCidrBlock": "0.0.0.0/0"}


def half_built(stack):
    net = Network("new", stack.aws)
    net.ec2.delete_route(RouteTableId=net.tables["public"], **ANYWHERE)
    for zone in "ab":
        net.subnet(f"public-{zone}", zone, "public")
    net.eks("blue")
    stack.hear(TERRAFORM.cluster("CreateCluster", "blue", net.vpc))
    return net


def roles(net):
    return [sorted(net.tags(subnet).keys() & {ELB, INTERNAL_ELB}) for subnet in net.subnets.values()]


@pytest.mark.parametrize("late", [30, 299])
def test_subnets_whose_route_comes_late_get_the_right_role_though_its_event_is_lost(start, late):
    stack, _ = start("{mode: enforce, infer_roles: always}")
    net = half_built(stack)
    stack.run(late)
    net.ec2.create_route(RouteTableId=net.tables["public"], GatewayId=net.igw, **ANYWHERE)
    stack.run(HOUR)
    assert (roles(net), told(stack)) == ([[ELB], [ELB]], [["fixed role-missing"]])


def test_a_role_that_the_routes_later_contradict_is_taken_back_and_the_public_one_waits(start):
    stack, _ = start()
    net = half_built(stack)
    stack.run(HOUR)
    assert roles(net) == [[INTERNAL_ELB], [INTERNAL_ELB]]
    net.ec2.create_route(RouteTableId=net.tables["public"], GatewayId=net.igw, **ANYWHERE)
    stack.alerts()
    sweeps(stack, 2)
    assert (roles(net), told(stack)) == ([[], []], [["fixed role-route-mismatch", "opened role-missing"]])


def test_a_declared_role_is_written_at_once_and_an_inferred_one_when_the_network_is_quiet(start):
    stack, _ = start(DECLARED)
    net = healthy(stack.aws)
    declared, inferred = net.subnet("public-c", "c", "public"), net.subnet("private-c", "c", "private")
    stack.hear(TERRAFORM.create_subnet(net.vpc, declared))
    assert ELB in net.tags(declared)
    stack.run(QUIET - 1)
    assert INTERNAL_ELB not in net.tags(inferred)
    assert open_rules(stack) == ["role-missing"]
    stack.run(1)
    assert INTERNAL_ELB in net.tags(inferred)  # Our own write did not restart the wait.


@pytest.mark.parametrize("seen_by", ["event", "sweep"])
def test_a_declared_role_that_someone_removed_waits_too(start, seen_by):
    stack, _ = start(DECLARED)
    net = healthy(stack.aws)
    subnet = net.subnets["public-a"]
    if seen_by == "sweep":
        sweeps(stack, 2)
    net.untag(subnet, ELB)
    stack.sweep() if seen_by == "sweep" else stack.hear(TERRAFORM.delete_tags(subnet, ELB))
    stack.run(QUIET - 1)
    assert ELB not in net.tags(subnet)
    stack.run(1)
    assert ELB in net.tags(subnet)


@pytest.mark.parametrize("stale", [False, True])
def test_a_role_is_not_put_back_on_a_subnet_that_is_being_made_private(start, stale):
    stack, wire = start()
    net = healthy(stack.aws)
    subnet = net.subnet("edge-c", "c", None, {ELB: "1"})
    link = net.associate(subnet, "public")
    sweeps(stack, 2)
    net.untag(subnet, ELB)
    stack.hear(TERRAFORM.delete_tags(subnet, ELB))
    stack.run(290 if stale else 40)
    if stale:  # The read that would end the wait still shows the old routes.
        old = net.ec2.describe_route_tables()["RouteTables"]
        wire.edit["DescribeRouteTables"] = lambda _, answer: answer.update(RouteTables=old)
    net.ec2.replace_route_table_association(AssociationId=link, RouteTableId=net.tables["private"])
    request = {"routeTableId": net.tables["private"], "associationId": link}
    stack.hear(TERRAFORM.event("ec2", "ReplaceRouteTableAssociation", request))
    stack.run(4 * MINUTE)
    wire.mend()
    sweeps(stack, 2)
    assert net.tags(subnet).keys() & {ELB, INTERNAL_ELB} == {INTERNAL_ELB}


@pytest.mark.parametrize(("lagging", "writes"), [(True, 0), (False, 1)])
def test_a_value_that_an_event_shows_and_the_read_does_not_is_not_replaced(start, lagging, writes):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", "public")
    tags = {ELB: ""} if lagging else {"Owner": "shop"}
    if lagging:
        old = net.ec2.describe_subnets()["Subnets"]
        wire.edit["DescribeSubnets"] = lambda _, answer: answer.update(Subnets=old)
    net.tag(subnet, tags)
    stack.hear(CONSOLE.create_tags(subnet, tags))
    assert wire.writes == writes
    stack.run(2 * MINUTE)
    wire.mend()
    stack.run(HOUR)
    assert (wire.writes, told(stack)) == (writes, [["fixed role-missing"]] * writes)


def test_nor_is_it_replaced_when_the_event_came_before_its_subnet_was_visible(start):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    before = net.ec2.describe_subnets()["Subnets"]
    subnet = net.subnet("public-c", "c", "public")
    untagged = net.ec2.describe_subnets()["Subnets"]
    net.tag(subnet, {ELB: ""})
    wire.edit["DescribeSubnets"] = lambda _, answer: answer.update(Subnets=before)
    stack.hear(CONSOLE.create_tags(subnet, {ELB: ""}))
    wire.edit["DescribeSubnets"] = lambda _, answer: answer.update(Subnets=untagged)
    stack.sweep()
    wire.mend()
    stack.run(HOUR)
    assert (wire.writes, stack.alerts()) == (0, [])


def test_an_event_that_was_overtaken_by_a_lost_one_delays_a_write_by_five_minutes(start):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    stack.hear(CONSOLE.create_tags(net.subnet("public-c", "c", "public"), {"Owner": "nobody"}))
    stack.run(5 * MINUTE - 1)
    assert wire.writes == 0
    stack.run(1)
    assert wire.writes == 1


def test_load_balancers_nodes_and_pod_routes_do_not_restart_the_wait(start):
    stack, _ = start()
    net = healthy(stack.aws)
    subnet = net.subnet("private-c", "c", "private")
    stack.sweep()
    for n in range(3):
        stack.run(QUIET // 3 - 1)
        route = {"routeTableId": net.tables["private"], "destinationCidrBlock": f"100.96.{n}.0/24"}
        node = net.node("blue", net.subnets["private-a"])
        net.ec2.create_route(
            RouteTableId=net.tables["private"], DestinationCidrBlock=f"100.96.{n}.0/24", InstanceId=node
        )
        stack.hear(
            EKS.create_balancer(net.vpc, service_balancer(net, f"web-{n}")),
            EKS.event("ec2", "CreateRoute", route | {"instanceId": node}),
        )
    stack.run(3)
    assert INTERNAL_ELB in net.tags(subnet)


@pytest.mark.parametrize("events", [True, False])
def test_a_vpc_that_is_never_quiet_raises_its_finding_and_says_why(start, events):
    stack, wire = start()
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", "public")
    stack.sweep()
    for n in range(15):
        net.tag(subnet, {"revision": str(n)})
        if events:
            stack.hear(TERRAFORM.create_tags(subnet, {"revision": str(n)}))
        stack.run(4 * MINUTE)
    ((finding,),) = (alert["findings"] for alert in stack.alerts())
    assert (wire.writes, finding["status"], finding["rule"]) == (0, "opened", "role-missing")
    assert "alerts.settle" in finding["refusal"]


def test_a_wait_longer_than_a_queue_can_delay_a_message_still_ends(start):
    stack, wire = start("{mode: enforce, alerts: {settle: 15m}}")
    net = healthy(stack.aws)
    stack.hear(TERRAFORM.create_subnet(net.vpc, net.subnet("public-c", "c", "public")))
    stack.run(15 * MINUTE + 29)
    assert wire.writes == 0
    stack.run(1)
    assert wire.writes == 1


@pytest.mark.parametrize("queue", ["work", "events"])
@pytest.mark.parametrize(("region", "reads"), [("us-east-1", True), ("us-west-2", False)])
def test_a_queued_message_is_acted_on_only_if_the_policy_still_covers_it(start, queue, region, reads):
    stack, wire = start("{mode: enforce, regions: [us-east-1]}")
    about = {"vpcs": []} if queue == "work" else {"vpc": "vpc-0a", "hints": []}
    stack.put({"kubetag": 1, "account": stack.aws.account, "region": region, "hops": 1} | about, queue=queue)
    stack.run(HOUR)
    assert (bool(wire.calls), stack.dead_letters) == (reads, [])


@pytest.mark.parametrize("events", [True, False])
def test_tags_set_for_a_cluster_that_is_made_again_get_the_long_wait_and_end_in_a_fight(start, events):
    stack, _ = start("{mode: enforce, rules: {stale-cluster-tag: fix}, stale_tags: {wait: 8d}, sweep: {every: 1d}}")
    net, green = healthy(stack.aws, tags={BLUE: "shared"}), cluster_key("green")
    subnet = net.subnets["public-a"]
    net.eks("green")
    net.tag(subnet, {green: "shared"})
    stack.sweep()
    net.aws.client("eks").delete_cluster(name="green")
    sweeps(stack, 3)
    assert (green in net.tags(subnet), "fixed stale-cluster-tag" in told(stack)[-1]) == (False, True)
    for removed in (True, False):
        net.tag(subnet, {green: "shared"})
        if events:
            stack.hear(TERRAFORM.create_tags(subnet, {green: "shared"}))
        sweeps(stack, 4, 2 * DAY)
        assert green in net.tags(subnet)
        sweeps(stack, 2, DAY)
        assert (green not in net.tags(subnet)) == removed
    assert [hold.cause for hold in stack.table.holds()] == ["tag-fight"]
    assert "tag-fight" in open_rules(stack)
