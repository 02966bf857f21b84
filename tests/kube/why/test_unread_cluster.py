"""Manifests for a cluster that is not read: which controllers it is taken to run, and classes that are nowhere."""

import pytest

from kubetag import api
from tests.builders import PRIVATE, PUBLIC, bare, ccm_tags, lbc_tags, tagged
from tests.kube.manifests import FACING, gateway, ingress, ingress_class, lbc, network, params, patched, service

PLAIN = service(cls=None)
OLD_CLASS = "kubernetes.io/ingress.class"
AUTO = {"controller": "eks.amazonaws.com/alb", "group": "eks.amazonaws.com"}


def auto_mode(net=None):
    return (net or tagged()).eks("blue", auto_mode=True)


def kops():
    return tagged().kops("blue")


def with_lbc_balancer(net):
    return net.balancer("other", lbc_tags(), kind="network")


def first(result):
    found = result.json["workloads"][0]
    return result.status, found["verdict"], found["controller"]


@pytest.mark.parametrize(
    ("net", "entry", "controller", "said"),
    [
        (network(), "", "lbc", "lbc 3.5 (assumed)"),
        (auto_mode(), "", "auto-mode", "auto-mode (from EKS), and no LBC"),
        (with_lbc_balancer(auto_mode()), "", "lbc", "from a live load balancer"),
        (auto_mode(), "controllers: [lbc@2.13, auto-mode]", "lbc", "lbc 2.13 (from the policy)"),
        (network(), "controllers: [ccm]", "ccm", "no LBC"),
        (kops(), "", "ccm", "no LBC"),
        (with_lbc_balancer(kops()), "", "lbc", "default Helm install"),
        (kops(), "controllers: [lbc, ccm]", "lbc", "from the policy"),
        (kops(), "flags: [--ingress-class=edge]", "lbc", "default Helm install"),
    ],
)
def test_a_plain_service_goes_to_the_controller_that_is_shown(survey, net, entry, controller, said):
    result = api.why(survey(None, [PLAIN], net, f"clusters: [{{name: blue, {entry}}}]"))
    (found,) = result.answers
    assert (result.status, found.controller.name) == (0, controller) and said in result.notes[0]
    assert [each.id for each in found.subnets] == (PUBLIC if controller == "ccm" else PRIVATE)


@pytest.mark.parametrize("manifest", [service({"scheme": FACING}, cls=None), ingress({"scheme": FACING})])
def test_auto_mode_needs_the_role_that_the_lbc_can_do_without(judge, manifest):
    assert first(judge(manifest, net=auto_mode(bare()))) == (1, "fails", "auto-mode")
    assert first(judge(manifest, net=auto_mode())) == (0, "works", "auto-mode")
    assert first(judge(manifest, net=bare().eks("blue"))) == (0, "works", "lbc")


@pytest.mark.parametrize("manifest", [service(), ingress(), service({"type": "nlb-ip"}, cls=None)])
def test_what_needs_the_lbc_is_blocked_on_kops_until_there_is_a_sign_of_one(judge, manifest):
    assert first(judge(manifest, net=kops())) == (1, "blocked", None)
    assert first(judge(manifest, net=with_lbc_balancer(kops()))) == (0, "works", "lbc")
    assert first(judge(manifest, lbc(), ingress_class(), net=kops())) == (0, "works", "lbc")


def test_auto_mode_s_class_is_for_eks_alone(judge):
    manifest = service(cls="eks.amazonaws.com/nlb")
    assert (judge(manifest, net=kops()).status, judge(manifest, net=auto_mode()).status) == (1, 0)


@pytest.mark.parametrize(("name", "controller"), [("web/front", "ccm"), ("web/other", "lbc")])
def test_a_service_stays_with_the_controller_that_made_its_load_balancer(judge, name, controller):
    net = network().balancer("old", ccm_tags() | {"kubernetes.io/service-name": name})
    assert first(judge(PLAIN, net=net)) == (0, "works", controller)


def test_each_install_of_the_policy_takes_its_own_class(survey):
    installs = (
        "[{controller: lbc@2.13, flags: [--ingress-class=edge]}, {controller: lbc, flags: [--ingress-class=inner]}]"
    )
    manifests = [ingress({OLD_CLASS: name}, name, cls=None) for name in ("edge", "inner")]
    result = api.why(survey(None, manifests, policy=f"clusters: [{{name: blue, installs: {installs}}}]"))
    assert [str(each.controller) for each in result.answers] == ["lbc@2.13", "lbc"]


def named(name):
    return patched(gateway()[0], {"spec": {"gatewayClassName": name}})


@pytest.mark.parametrize("net", [network, auto_mode, kops])
@pytest.mark.parametrize(
    "manifests",
    [
        [named("awss"), gateway()[1]],
        [named("public")],
        [ingress({"scheme": FACING}, cls="albb")],
        [ingress(cls="public")],
        [ingress({OLD_CLASS: "albb"}, cls=None)],
        [ingress({"scheme": FACING, "nginx.ingress.kubernetes.io/ssl-redirect": "true"}, cls="public")],
    ],
)
def test_a_class_that_is_nowhere_is_not_judged(judge, net, manifests):
    result = judge(*manifests, net=net())
    assert first(result) == (2, "unknown", None) and "not among the manifests" in result.json["workloads"][0]["unknown"]


@pytest.mark.parametrize("net", [network, auto_mode, kops])
@pytest.mark.parametrize(
    "manifests",
    [
        [named("istio")],
        [named("envoy-gateway")],
        [named("aws"), patched(gateway()[1], {"spec": {"controllerName": "example.com/own"}})],
        [ingress(cls="nginx-aws")],
        [ingress({OLD_CLASS: "traefik"}, cls=None)],
        [ingress({"nginx.ingress.kubernetes.io/ssl-redirect": "true"}, cls="public")],
        [ingress(cls="public"), ingress_class("public", controller="example.com/own")],
        [ingress({OLD_CLASS: "public"}, cls=None), ingress_class("public", controller="example.com/own")],
    ],
)
def test_another_controller_s_object_passes(judge, net, manifests):
    assert first(judge(*manifests, net=net())) == (0, "ignored", None)


def test_an_ingress_of_an_unseen_class_hides_no_failure_of_a_group(judge):
    members = [ingress({"group.name": "all", "subnets": "subnet-gone"}, name) for name in "ab"]
    verdicts = [each["verdict"] for each in judge(*members, ingress(cls="public")).json["workloads"]]
    assert verdicts == ["fails", "fails", "unknown"]


def test_a_gateway_must_name_a_class(judge):
    assert first(judge(named(None))) == (1, "blocked", None)


def test_a_class_that_a_cluster_without_the_lbc_lacks_blocks_the_ingress(judge):
    cluster = {"objects": [ingress_class("public", **AUTO)], "net": auto_mode()}
    assert first(judge(ingress(cls="pubilc"), **cluster)) == (1, "blocked", None)
    assert first(judge(ingress(cls="public"), **cluster)) == (0, "works", "auto-mode")


@pytest.mark.parametrize("users", [[], [ingress(), gateway()[0]]], ids=["alone", "in use"])
def test_a_class_needs_its_parameters_whether_or_not_it_is_in_use(judge, users):
    whole = [ingress_class(params="edge"), params(), *gateway(shared={})[1:]]
    assert judge(*users, *whole).status == 0
    for missing in (whole[1], whole[3]):
        result = judge(*users, *(each for each in whole if each is not missing))
        assert result.status == 1
        assert [each["error"] for each in result.json["workloads"] if each["error"]] == ["invalid-class"]


def test_the_parameters_of_another_controller_s_class_are_not_looked_for(judge):
    envoy = patched(
        gateway(shared={})[1], {"spec": {"controllerName": "gateway.envoyproxy.io/gatewayclass-controller"}}
    )
    assert judge(envoy, ingress_class("edge", "gone", controller="example.com/own")).status == 0
