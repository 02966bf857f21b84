"""The subnets or the failure that an object gets, at the edges of what each controller and version reads."""

import pytest

from tests.builders import PRIVATE, PUBLIC, tagged
from tests.kube.manifests import FACING, gateway, ingress, ingress_class, lbc, made, network, params, patched, service
from tests.kube.model.test_services import outcome

A, B = PRIVATE
INSIDE, SIX = {"private-ipv4-addresses": "10.0.2.9,10.0.3.9"}, {"ip-address-type": "dualstack"}
BY_THE_CCM = {"type": "nlb", "internal": "true"}
NO_PUBLIC_IPV4 = "dualstack-without-public-ipv4"
AUTO_CLASS = ingress_class(params="edge", controller="eks.amazonaws.com/alb", group="eks.amazonaws.com")


def named_and_dual_stack():
    net = network().tag(A, {"Name": "apps-a"}).tag(B, {"Name": "apps-b"})
    for number, subnet in enumerate(PRIVATE):
        block = {"Ipv6CidrBlock": f"2001:db8:{number}::/64", "Ipv6CidrBlockState": {"State": "associated"}}
        net[subnet]["Ipv6CidrBlockAssociationSet"] = [block]
    return net


def ccm(version, kind="DaemonSet"):
    image = f"registry.k8s.io/provider-aws/cloud-controller-manager:v{version}"
    return lbc(image=image, args=[]) | {"kind": kind}


def group(*annotations):
    return [
        *(ingress({"group.name": "all"} | each, f"n{n}") for n, each in enumerate(annotations)),
        ingress_class(),
        lbc(),
    ]


def two_classes(first, second, annotations=None):
    members = [ingress(cls="one", name="a"), ingress(annotations, "b", "two")]
    shared = [
        params(name, group={"name": "all"}, subnets=ids and {"ids": ids})
        for name, ids in (("one", first), ("two", second))
    ]
    return [*members, *shared, ingress_class("one", "one"), ingress_class("two", "two"), lbc()]


def subnets(*entries):
    return {"loadBalancerSubnets": [{"identifier": each} | more for each, more in zip(PRIVATE, entries, strict=True)]}


FIRST, SECOND = ({"privateIPv4Allocation": f"10.0.{n}.9"} for n in (2, 3))
CASES = {
    "internal=true": ([service({"internal": "true"}), lbc()], PRIVATE),
    "internal=false": ([service({"internal": "false"}), lbc()], PUBLIC),
    "private addresses in public": ([service(INSIDE | {"scheme": FACING}), lbc()], "address-not-allowed"),
    "IPv6 addresses": ([service(SIX | {"ipv6-addresses": "2001:db8::9,2001:db8:1::9"}), lbc()], PRIVATE),
    "IPv6 addresses of one subnet": (
        [service(SIX | {"ipv6-addresses": "2001:db8::8,2001:db8::9"}), lbc()],
        "address-outside-subnet",
    ),
    "listed and dual-stack": ([service(SIX | {"subnets": A}), lbc()], [A]),
    "a pattern for a name": ([service({"subnets": "*-a"}), lbc("2.17.1")], [A]),
    "a pattern for a name in 3.0": ([service({"subnets": "*-a"}), lbc("3.0.0")], "subnet-name-mismatch"),
    "names and one of them twice": ([service({"subnets": "apps-*,apps-b"}), lbc("2.12.0")], PRIVATE),
    "an id twice": ([service({"subnets": f"{A},{A}"}), lbc()], "subnet-name-mismatch"),
    "the CCM and names": ([service(BY_THE_CCM | {"subnets": "apps-a,apps-b"}, cls=None)], PRIVATE),
    "the CCM counts Elastic IPs": ([service({"type": "nlb", "eip-allocations": "a"}, cls=None)], "address-count"),
    "the CCM only counts them": ([service(BY_THE_CCM | {"eip-allocations": "a,b"}, cls=None)], PRIVATE),
    "a classic one has none": ([service({"eip-allocations": "a"}, cls=None)], PUBLIC),
    "the CCM 1.34": ([service(BY_THE_CCM | {"private-ipv4-addresses": "x"}, cls=None), ccm("1.34.0")], PRIVATE),
    "the CCM 1.35": ([service(BY_THE_CCM | {"private-ipv4-addresses": "x"}, cls=None), ccm("1.35.0")], "address-count"),
    "the CCM places no address": (
        [service(BY_THE_CCM | {"private-ipv4-addresses": "x,y"}, cls=None), ccm("1.35.0")],
        PRIVATE,
    ),
    "a tag that is not external": (
        [service({"additional-resource-tags": "a=1"}), lbc("3.5.0", "--external-managed-tags=b")],
        PRIVATE,
    ),
    "the longest group name": (group({"group.name": "a" * 63}), PRIVATE),
    "a longer group name": (group({"group.name": "a" * 64}), "invalid-group"),
    "one member's frontend": (
        group({}, {"enable-frontend-nlb": "true", "frontend-nlb-subnets": "gone"}),
        "subnet-name-mismatch",
    ),
    "a frontend that is off": (group({"frontend-nlb-subnets": "gone"}), PRIVATE),
    "an IPv4-only frontend": (group(SIX | {"enable-frontend-nlb": "true", "frontend-nlb-subnets": PUBLIC[0]}), PRIVATE),
    "no public IPv4 before 2.8": (
        [ingress({"ip-address-type": NO_PUBLIC_IPV4}), ingress_class(), lbc("2.7.1")],
        "bad-ip-type",
    ),
    "classes that agree": (two_classes(PRIVATE, PRIVATE), PRIVATE),
    "classes that differ": (two_classes(PRIVATE, PUBLIC), "conflicting-subnets"),
    "a class and an annotation": (two_classes(PRIVATE, None, {"subnets": f"{A},{B}"}), "conflicting-subnets"),
    "a named class beside a default": (
        [ingress(), ingress_class(), ingress_class("nginx", None, True, "nginx"), lbc()],
        PRIVATE,
    ),
    "a Gateway's addresses": ([*gateway("nlb", subnets(FIRST, SECOND)), lbc()], PRIVATE),
    "a Gateway's one address": ([*gateway("nlb", subnets(FIRST, {})), lbc()], "address-count"),
    "addresses for an ALB": ([*gateway("alb", subnets(FIRST, SECOND)), lbc()], "address-not-allowed"),
    "an NLB with no public IPv4": ([*gateway("nlb", {"ipAddressType": NO_PUBLIC_IPV4}), lbc()], "bad-ip-type"),
    "an ALB with no public IPv4": ([*gateway("alb", {"ipAddressType": NO_PUBLIC_IPV4}), lbc()], PRIVATE),
    "a class fills a gap": ([*gateway("alb", {}, {"mergingMode": "prefer-gateway", "scheme": FACING}), lbc()], PUBLIC),
    "a Gateway fills a gap": ([*gateway("alb", {"scheme": FACING}, {}), lbc()], PUBLIC),
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_the_subnets_or_the_failure(answer, objects, expected):
    assert outcome(answer(*objects, net=named_and_dual_stack())) == expected


@pytest.mark.parametrize(
    ("annotations", "version", "expected"),
    [(INSIDE, "2.12.0", PRIVATE), (INSIDE, "2.13.0", "address-count"), ({}, "2.12.0", [B])],
)
def test_before_2_13_private_addresses_need_no_free_ones(answer, annotations, version, expected):
    net = network()
    net[A]["AvailableIpAddressCount"] = 1
    assert outcome(answer(service(annotations), lbc(version), net=net)) == expected


@pytest.mark.parametrize("match", [{"value": "edge"}, {"values": ["edge"]}, {}])
def test_auto_mode_selects_by_its_own_parameters_and_ignores_a_group_annotation(answer, match):
    net = (
        tagged()
        .eks("blue", auto_mode=True)
        .tag(PUBLIC, {"tier": "edge"})
        .tag(PRIVATE, {"tier": "apps"} if match else {})
    )
    own = params(scheme=FACING, subnets={"matchTags": [{"key": "tier"} | match]}) | {
        "apiVersion": "eks.amazonaws.com/v1"
    }
    members = [ingress({"group.name": "all"}), ingress({"group.name": "all", "group.order": "x"}, "other")]
    found = answer(*members, AUTO_CLASS, own, net=net)
    assert outcome(found) == PUBLIC and "Auto Mode ignores" in found.notes[0]


@pytest.mark.parametrize(
    ("version", "tags", "verdict"),
    [
        ("3.1.0", "Name=main,env=other", "works"),
        ("3.2.0", "Name=main,env=other", "blocked"),
        ("3.2.0", "env=prod", "works"),
    ],
)
def test_the_vpc_is_found_by_one_tag_and_from_3_2_by_all(answer, version, tags, verdict):
    net = network().tag("vpc-1", {"Name": "main", "env": "prod"})
    assert answer(service(), lbc(version, f"--aws-vpc-tags={tags}"), net=net).verdict == verdict


RUNNING = {"availableReplicas": 1}
OLD_CLASS, ELSEWHERE = "kubernetes.io/ingress.class", "--watch-namespace=other"
FOR_THE_LBC = {"type": "external", "nlb-target-type": "ip"}
GATE, GATE_CLASS = gateway()


@pytest.mark.parametrize(
    ("objects", "verdict"),
    [
        ([service(), lbc("3.5.0", "--aws-vpc-tags=Name=gone", "--aws-vpc-id=vpc-1")], "works"),
        ([service(), lbc("3.5.0", "--aws-vpc-tags=Name=gone", status=RUNNING)], "works"),
        ([service(), lbc("2.6.0", "--feature-gates=ALBSingleSubnet=true")], "blocked"),
        ([service(), lbc("2.3.0")], "blocked"),
        ([service(), ccm("1.35.0", "Deployment")], "blocked"),
        ([service(FOR_THE_LBC, cls=None, type="NodePort"), lbc()], "works"),
        (
            [
                service(FOR_THE_LBC, cls=None, type="NodePort"),
                lbc("3.5.0", "--feature-gates=ServiceTypeLoadBalancerOnly=true"),
            ],
            "ignored",
        ),
        ([ingress({OLD_CLASS: "alb"}, cls=None), lbc("3.5.0", ELSEWHERE)], "blocked"),
        ([ingress({OLD_CLASS: "alb"}, cls=None), lbc("3.5.0", "--ingress-class=")], "works"),
        ([ingress(cls="edge"), ingress_class("edge")], "blocked"),
        ([ingress(cls="nginx")], "ignored"),
        ([ingress(cls=None)], "ignored"),
        ([ingress()], "blocked"),
        ([GATE, GATE_CLASS, lbc("2.12.0")], "blocked"),
        ([GATE, lbc()], "blocked"),
        ([GATE, patched(GATE_CLASS, {"spec": {"controllerName": "istio.io/gateway"}}), lbc()], "ignored"),
        (
            [
                patched(GATE, {"spec": {"infrastructure": {"parametersRef": {"kind": "ConfigMap", "name": "x"}}}}),
                GATE_CLASS,
                lbc(),
            ],
            "fails",
        ),
    ],
)
def test_whether_a_controller_takes_it(answer, objects, verdict):
    assert answer(*objects).verdict == verdict


@pytest.mark.parametrize(
    ("key", "operator", "values", "verdict"),
    [
        ("team", "In", ["a"], "works"),
        ("team", "In", ["b"], "fails"),
        ("team", "NotIn", ["a"], "fails"),
        ("team", "Exists", [], "works"),
        ("other", "Exists", [], "fails"),
        ("other", "DoesNotExist", [], "works"),
        ("kubernetes.io/metadata.name", "In", ["web"], "works"),
    ],
)
def test_a_class_takes_only_the_namespaces_that_it_selects(answer, key, operator, values, verdict):
    selector = {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
    namespace = patched(made("v1", "Namespace", "web"), {"metadata": {"labels": {"team": "a"}}})
    objects = [ingress(), ingress_class(params="edge"), params(namespaceSelector=selector), namespace, lbc()]
    assert answer(*objects).verdict == verdict
