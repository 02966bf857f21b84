"""What an object's existing load balancer changes in its answer."""

import pytest

from tests.builders import PRIVATE
from tests.kube.manifests import FACING, lbc, network, service

STACK = {"elbv2.k8s.aws/cluster": "blue", "service.k8s.aws/stack": "web/front"}
A, B = PRIVATE


def serving(subnets, scheme="internal", full=()):
    net = network().balancer("live", STACK, subnets, "network", scheme)
    for subnet in full:
        net[subnet]["AvailableIpAddressCount"] = 1
    return net


@pytest.mark.parametrize(
    ("held", "scheme", "full", "blocked"),
    [
        ([A, B], "internal", [A], False),
        ([A, B], "internal", [A, B], False),
        ([A], "internal", [A], False),
        ([A], "internal", [B], True),
        ([A], "internal", [A, B], True),
        ([A, B], FACING, [A], True),
    ],
)
def test_a_full_subnet_blocks_only_a_load_balancer_that_is_not_in_it_yet(answer, held, scheme, full, blocked):
    found = answer(service({"scheme": "internal", "subnets": f"{A},{B}"}), lbc(), net=serving(held, scheme, full))
    assert [each.code for each in found.blockers] == ["full-subnet"] * blocked


def test_being_in_a_subnet_already_does_not_make_it_reachable(answer):
    found = answer(service({"scheme": FACING, "subnets": A}), lbc(), net=serving([A], FACING))
    assert [each.code for each in found.blockers] == ["unreachable"]
