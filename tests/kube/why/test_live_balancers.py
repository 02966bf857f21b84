"""What an object's existing load balancer changes in its answer."""

import pytest

from kubetag.tags import ELB, SERVICE_NAME
from tests.builders import PRIVATE, PUBLIC, ccm_tags, lbc_tags
from tests.kube.manifests import FACING, S, gateway, ingress, ingress_class, lbc, network, service
from tests.kube.model.test_services import outcome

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


@pytest.mark.parametrize(
    ("annotations", "subnets_from", "scheme_from", "note"),
    [
        ({}, "its load balancer, live", "its load balancer", None),
        ({"subnets": A}, f"its annotation {S}subnets", "its load balancer", None),
        ({"subnets": B}, f"its annotation {S}subnets", "its load balancer", f"would move from {A}"),
        (
            {"scheme": FACING},
            f"discovery by {ELB}",
            f"its annotation {S}scheme",
            "is internal, and the controller replaces",
        ),
    ],
)
def test_the_answer_says_what_becomes_of_it(answer, annotations, subnets_from, scheme_from, note):
    found = answer(service(annotations), lbc(), net=serving([A]))
    assert (found.subnets_from, found.scheme_from) == (subnets_from, scheme_from)
    assert [note in each for each in found.notes] == [True] * bool(note)


def test_an_alb_keeps_even_a_single_subnet_where_one_has_been_deleted(answer):
    net = network().balancer(
        "live", lbc_tags() | {"ingress.k8s.aws/stack": "web/shop"}, [A, "subnet-gone"], "application", "internal"
    )
    found = answer(ingress(), ingress_class(), lbc(), net=net)
    assert (found.verdict, outcome(found), found.scheme_from) == ("works", [A], "the controller's default")


def test_the_ccm_neither_changes_the_scheme_nor_counts_addresses_again(answer):
    net = network().balancer("live", ccm_tags() | {SERVICE_NAME: "web/front"}, PUBLIC, "network")
    found = answer(service({"type": "nlb", "internal": "true", "eip-allocations": "one"}, cls=None), net=net)
    assert outcome(found) == PUBLIC and "is internet-facing, and the controller keeps it so" in found.notes[-1]


def test_a_public_gateway_is_not_exposed_by_taking_it_again(answer):
    objects = [*gateway(), lbc("3.5.0", "--watch-namespace=other", f"--default-load-balancer-scheme={FACING}")]
    tags = {"elbv2.k8s.aws/cluster": "blue", "gateway.k8s.aws.alb/stack": "web/gate"}
    for scheme, exposes in ((FACING, False), ("internal", True)):
        net = network().balancer("live", tags, PUBLIC, "application", scheme)
        assert answer(*objects, net=net).fixes[-1].exposes == exposes


def test_a_gateway_keeps_the_subnets_of_its_load_balancer(answer):
    tags = {"elbv2.k8s.aws/cluster": "blue", "gateway.k8s.aws.nlb/stack": "web/gate"}
    net = network().balancer("live", tags, [A], "network", "internal")
    assert outcome(answer(*gateway("nlb"), lbc(), net=net)) == [A]
