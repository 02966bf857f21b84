import pytest

from tests.builders import PRIVATE, PUBLIC
from tests.kube.manifests import FACING, gateway, ingress, ingress_class, lbc, made, network, params
from tests.kube.model.test_services import outcome

OLD_CLASS = "kubernetes.io/ingress.class"
NGINX = ingress_class("nginx", controller="k8s.io/ingress-nginx")


@pytest.mark.parametrize(
    ("objects", "controller", "verdict"),
    [
        ([ingress(cls="edge"), ingress_class("edge"), lbc()], "lbc", "works"),
        ([ingress(cls="nginx"), NGINX, lbc()], None, "ignored"),
        ([ingress({OLD_CLASS: "alb"}, cls="nginx"), NGINX, lbc()], "lbc", "works"),
        ([ingress({OLD_CLASS: "nginx"}), ingress_class(), lbc()], None, "ignored"),
        ([ingress({OLD_CLASS: "alb"}), lbc("3.5.0", "--ingress-class=edge")], None, "blocked"),
        ([ingress(cls=None), ingress_class(default=True), lbc("2.5.0")], "lbc", "works"),
        ([ingress(cls=None), ingress_class(default=True), lbc("2.4.7")], None, "ignored"),
        ([ingress({"scheme": FACING}, cls=None), ingress_class(), lbc()], None, "blocked"),
        ([ingress(cls=None), lbc("3.5.0", "--ingress-class=")], "lbc", "works"),
        ([ingress(), lbc()], "lbc", "fails"),
        ([ingress(), ingress_class()], None, "blocked"),
        ([ingress(), ingress_class(), lbc("3.5.0", "--watch-namespace=other")], None, "blocked"),
    ],
)
def test_who_claims_an_ingress(answer, objects, controller, verdict):
    found = answer(*objects)
    assert (found.controller and found.controller.name, found.verdict) == (controller, verdict)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({}, {"scheme": FACING}, PUBLIC),
        ({"scheme": "internal"}, {"scheme": FACING}, "conflicting-scheme"),
        ({"ip-address-type": "ipv4"}, {"ip-address-type": "dualstack"}, "conflicting-ip-type"),
        ({"subnets": ",".join(PUBLIC)}, {"subnets": ", ".join(reversed(PUBLIC))}, PUBLIC),
        ({"subnets": ",".join(PUBLIC)}, {"subnets": ",".join(PRIVATE)}, "conflicting-subnets"),
        ({}, {"subnets": "subnet-pub-a"}, "too-few-zones"),
        ({}, {"group.order": "1001"}, "invalid-group"),
        ({}, {"group.order": "first"}, "invalid-group"),
        ({}, {"group.order": "-1000"}, PRIVATE),
        ({}, {"group.name": "Not_Valid", "scheme": FACING}, PRIVATE),
    ],
)
def test_a_member_in_another_namespace_decides_for_the_whole_group(answer, first, second, expected):
    group = {"group.name": "all"}
    members = ingress(group | first), ingress(group | second, "api", namespace="other")
    assert outcome(answer(*members, ingress_class(), lbc())) == expected


def test_a_member_with_a_broken_class_fails_the_group_only_once_it_has_joined(answer):
    broken = ingress({"group.name": "all"}, "api", cls="gone")
    objects = ingress({"group.name": "all"}), broken, ingress_class(), lbc()
    assert outcome(answer(*objects)) == PRIVATE
    broken["metadata"]["finalizers"] = ["group.ingress.k8s.aws/all"]
    assert outcome(answer(*objects)) == "invalid-class"


def test_with_two_default_classes_one_classless_ingress_fails_the_others(answer, after_fix):
    objects = ingress(), ingress_class(default=True), ingress_class("edge", default=True), lbc()
    assert outcome(answer(*objects)) == PRIVATE
    assert outcome(answer(*objects, ingress(name="stray", cls=None))) == "invalid-class"
    assert outcome(after_fix(*objects, ingress(name="stray", cls=None))) == PRIVATE


@pytest.mark.parametrize(
    ("spec", "version", "expected"),
    [
        ({"scheme": FACING, "subnets": {"ids": PUBLIC}}, "2.5.0", PUBLIC),
        ({"subnets": {"ids": PUBLIC}}, "2.4.7", PRIVATE),
        ({"subnets": {"tags": {"tier": ["none", "w*"]}}}, "3.5.0", PUBLIC),
        ({"subnets": {"tags": {"tier": ["web"], "zone": ["a"]}}}, "3.5.0", "too-few-zones"),
        ({"subnets": {"tags": {"tier": ["Web"]}}}, "3.5.0", "no-subnet"),
        ({"namespaceSelector": {"matchLabels": {"team": "a"}}}, "3.5.0", PRIVATE),
        (
            {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}},
            "3.5.0",
            "invalid-class",
        ),
        (
            {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["b"]}]}},
            "3.5.0",
            PRIVATE,
        ),
    ],
)
def test_the_class_parameters_beat_the_annotations(answer, spec, version, expected):
    net = network().tag(PUBLIC, {"tier": "web"}).tag("subnet-pub-a", {"zone": "a"})
    namespace = made("v1", "Namespace", "web")
    namespace["metadata"]["labels"] = {"team": "a"}
    subject = ingress({"scheme": "internal", "subnets": ",".join(PRIVATE)})
    found = answer(subject, ingress_class(params="edge"), params(**spec), namespace, lbc(version), net=net)
    assert outcome(found) == expected
    assert any("ignored" in note for note in found.notes) == ("subnets" in spec)


def test_missing_parameters_are_given_as_text_to_create(answer):
    found = answer(ingress(), ingress_class(params="edge"), lbc())
    assert outcome(found) == "invalid-class" and "kind: IngressClassParams" in found.fixes[0].text


def test_auto_mode_selects_by_its_own_parameters(answer):
    net = network().tag(PUBLIC, {"tier": "web"})
    net.snapshot["Clusters"][0]["kubernetesNetworkConfig"]["elasticLoadBalancing"]["enabled"] = True
    spec = {"scheme": FACING, "subnets": {"matchTags": [{"key": "tier", "values": ["web"]}]}}
    own = made("eks.amazonaws.com/v1", "IngressClassParams", "edge", spec=spec)
    cls = ingress_class(params="edge", controller="eks.amazonaws.com/alb", group="eks.amazonaws.com")
    found = answer(ingress(), cls, own, net=net)
    assert (found.controller.name, outcome(found)) == ("auto-mode", PUBLIC)


def test_the_subnets_of_a_frontend_nlb_must_exist_too(answer):
    subject = ingress({"enable-frontend-nlb": "true", "frontend-nlb-subnets": "subnet-gone"})
    assert outcome(answer(subject, ingress_class(), lbc())) == "unknown-subnet-id"
    assert outcome(answer(subject, ingress_class(), lbc("2.12.0"))) == PRIVATE


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (gateway(), PRIVATE),
        (gateway(own={"scheme": FACING}), PUBLIC),
        (gateway(own={"scheme": FACING}, shared={"scheme": "internal"}), PRIVATE),
        (gateway(own={"scheme": FACING}, shared={"scheme": "internal", "mergingMode": "prefer-gateway"}), PUBLIC),
        (gateway(own={"loadBalancerSubnets": [{"identifier": "subnet-priv-a"}]}), "too-few-zones"),
        (gateway("nlb", own={"loadBalancerSubnets": [{"identifier": "subnet-priv-a"}]}), ["subnet-priv-a"]),
        (gateway("nlb", own={"loadBalancerSubnets": [{"eipAllocation": "eipalloc-1"}]}), "address-not-allowed"),
        (gateway(own={"loadBalancerSubnetsSelector": {"kubernetes.io/role/elb": ["1"]}}), PUBLIC),
        (gateway(own={})[:2], "invalid-class"),
    ],
)
def test_a_gateway_takes_its_settings_from_its_own_configuration_and_its_class(answer, objects, expected):
    assert outcome(answer(*objects, lbc())) == expected


def test_a_gateway_needs_its_feature_gate_before_3_2(answer):
    assert answer(*gateway(), lbc("2.17.1")).fixes[0].text == "--feature-gates=ALBGatewayAPI=true\n"
    assert answer(*gateway(), lbc("2.17.1", "--feature-gates=ALBGatewayAPI=true")).verdict == "works"
