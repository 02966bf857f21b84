import pytest

from kubetag.controllers import lbc
from kubetag.controllers.discovery import discover, questions
from kubetag.controllers.placement import Question
from kubetag.estate.model import Controller, Scheme
from kubetag.tags import ELB
from tests.builders import GREEN, PUBLIC, Network, bare, tagged


def asked(controller, *flags):
    return Question("blue", Controller.parse(controller), "alb", Scheme.INTERNET_FACING, flags=flags)


def one_zone():
    return Network().subnet("pub-a", "igw", {ELB: "1"})


def hidden():
    return tagged().tag(PUBLIC, {GREEN: "shared"})


@pytest.mark.parametrize(
    ("net", "controller", "flag", "answer"),
    [
        (hidden, "lbc", "--feature-gates=WAF=true,SubnetsClusterTagCheck=false", tuple(PUBLIC)),
        (hidden, "lbc@2.4.3", "--feature-gates=SubnetsClusterTagCheck=False", tuple(PUBLIC)),
        (hidden, "lbc@2.4.2", "--feature-gates=SubnetsClusterTagCheck=false", "no-subnet"),
        (hidden, "lbc", "--feature-gates=SubnetsClusterTagCheck=1", "no-subnet"),
        (hidden, "lbc", "--cluster-name=green", tuple(PUBLIC)),
        (bare, "lbc", "--feature-gates=SubnetDiscoveryByReachability=false", "no-subnet"),
        (bare, "lbc", "--ingress-class=alb", tuple(PUBLIC)),
        (one_zone, "lbc@2.13.0", "--feature-gates=ALBSingleSubnet=true", ("subnet-pub-a",)),
        (one_zone, "lbc@2.12.0", "--feature-gates=ALBSingleSubnet=true", "too-few-zones"),
    ],
)
def test_flags_change_discovery_in_the_releases_that_have_them(net, controller, flag, answer):
    assert discover(net().vpc().subnets, asked(controller, flag)).answer == answer


def test_a_clusters_flags_reach_the_load_balancer_controller_alone():
    (cluster,) = tagged().eks(auto_mode=True).vpc("clusters: [{name: blue, flags: [--cluster-name=green]}]").clusters
    names = {(each.controller.name, each.name_in_tags) for each in questions(cluster)}
    assert names == {("lbc", "green"), ("ccm", "blue"), ("auto-mode", "blue")}


@pytest.mark.parametrize(
    ("controller", "answer"), [("lbc@2.12.0", ("subnet-x-a", "subnet-x-b")), ("lbc", "too-few-zones")]
)
def test_selected_subnets_need_no_role_and_since_2_13_need_addresses(controller, answer):
    subnets = Network().subnet("x-a", "nat", free=3).subnet("x-b", "nat").vpc().subnets
    placement = lbc.choose(subnets, asked(controller))
    assert (placement.answer, "auto-discover" in placement.message) == (answer, False)


@pytest.mark.parametrize(("controller", "error"), [("lbc@2.7.0", None), ("lbc@2.6.2", "too-few-zones")])
def test_listed_subnets_may_be_one_since_2_7(controller, error):
    found, message = lbc.validate(one_zone().vpc().subnets, asked(controller, "--feature-gates=ALBSingleSubnet=true"))
    assert (found, "1 < 2" in message) == (error, bool(error))
