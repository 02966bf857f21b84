"""kubetag removes a role that it inferred once the routes contradict it, and no other."""

import pytest

from kubetag.sandbox.calls import CONSOLE
from tests.keys import ELB, INTERNAL_ELB
from tests.service.rig import HOUR, healthy, open_rules, settled_sweep, sweeps, told


def guess(stack, tags=None):
    """A public subnet in a third zone, once kubetag has given it its role."""
    net = healthy(stack.aws)
    subnet = net.subnet("third", "c", None, tags)
    link = net.associate(subnet, "public")
    settled_sweep(stack)
    assert net.tags(subnet)[ELB] == "1"
    stack.run(HOUR)
    stack.alerts()
    return net, subnet, link


def reroute(stack, net, link):
    net.ec2.replace_route_table_association(AssociationId=link, RouteTableId=net.tables["private"])
    settled_sweep(stack)
    sweeps(stack, 2)


def test_the_wrong_role_goes_and_the_right_one_comes_in_one_alert(start):
    stack, _ = start()
    net, subnet, link = guess(stack)
    reroute(stack, net, link)
    assert net.tags(subnet) == {"Name": "third", INTERNAL_ELB: "1"}
    assert (told(stack), open_rules(stack)) == ([["fixed role-missing", "fixed role-route-mismatch"]], [])


def under_a_balancer(stack, net, subnet):
    net.balancer("theirs", "network", [subnet], {})


def set_again_by_a_person(stack, net, subnet):
    stack.hear(CONSOLE.create_tags(subnet, {ELB: "1"}))


def beside_karpenter(stack, net, subnet):
    net.node("blue", subnet, {"karpenter.sh/nodepool": "default"})


@pytest.mark.parametrize("then", [under_a_balancer, set_again_by_a_person, beside_karpenter])
def test_it_stays_and_is_reported_if_something_may_rest_on_it(start, then):
    stack, _ = start()
    net, subnet, link = guess(stack)
    then(stack, net, subnet)
    reroute(stack, net, link)
    assert ELB in net.tags(subnet) and "role-route-mismatch" in open_rules(stack)


@pytest.mark.parametrize(
    ("policy", "tags"),
    [
        ("mode: enforce", {ELB: "true"}),
        ("{mode: enforce, subnets: [{match: {tags: {Name: third}}, roles: [elb]}]}", None),
        ("{mode: enforce, rules: {role-route-mismatch: alert}}", None),
    ],
    ids=["only its value was repaired", "declared", "set to alert"],
)
def test_a_role_that_was_no_guess_or_may_not_be_fixed_stays(start, policy, tags):
    stack, _ = start(policy)
    net, subnet, link = guess(stack, tags)
    reroute(stack, net, link)
    assert ELB in net.tags(subnet) and "role-route-mismatch" in open_rules(stack)


def test_private_subnets_that_lose_their_default_route_keep_their_role(start):
    stack, _ = start()
    net = healthy(stack.aws)
    third = net.subnet("private-c", "c", "private")
    settled_sweep(stack)
    net.ec2.delete_route(RouteTableId=net.tables["private"], DestinationCidrBlock="0.0.0.0/0")
    sweeps(stack, 3)
    assert INTERNAL_ELB in net.tags(third) and "role-route-mismatch" not in open_rules(stack)
