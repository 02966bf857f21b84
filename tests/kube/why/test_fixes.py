"""The fix is on the side where the cause lies, and works once it is made."""

import pytest

from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import BLUE, GREEN, PRIVATE, PUBLIC, Network, lbc_tags
from tests.kube.manifests import FACING, S, gateway, ingress, ingress_class, lbc, network, params, patched, service
from tests.kube.model.test_services import outcome


def without_internal_roles():
    return network().tag(PRIVATE, {INTERNAL_ELB: None})


def test_one_that_asks_to_be_internal_gets_the_tags(answer):
    objects, net = (service({"scheme": "internal"}), lbc("2.7.1")), without_internal_roles()
    (fix,) = answer(*objects, net=net).fixes
    assert fix.kind == "tag" and fix.commands()[0].startswith("aws ec2 create-tags")
    assert outcome(answer(*objects, net=net.write(fix.changes))) == PRIVATE


def test_one_that_asks_to_be_internal_is_never_made_public(answer):
    net = network()
    for subnet in PRIVATE:
        net[subnet]["AvailableIpAddressCount"] = 2
    found = answer(service({"internal": "true"}, cls=None), net=net)
    assert found.verdict == "blocked"
    assert not any(edit.setting.name == S + "internal" for fix in found.fixes for edit in fix.edits)


def test_a_public_service_hidden_by_a_neighbour_s_tag_is_not_made_internal(answer):
    objects = service(), lbc("3.5.0", f"--default-load-balancer-scheme={FACING}")
    net = network().tag(PUBLIC, {GREEN: "shared"})
    (fix,) = answer(*objects, net=net).fixes
    assert {(change.resource, change.key) for change in fix.changes} == {(subnet, BLUE) for subnet in PUBLIC}


def test_a_tag_that_the_gate_refuses_is_not_offered(answer):
    net = network().tag(PUBLIC, {GREEN: "shared"} | {f"filler-{n}": "" for n in range(48)})
    found = answer(service({"scheme": FACING}), lbc(), net=net)
    assert found.failure and [fix.kind for fix in found.fixes] == ["advice"]


def test_the_ccm_is_asked_for_internal_in_the_way_that_it_reads(after_fix):
    private = Network().subnets({"priv-a": "none", "priv-b": "none"}, {INTERNAL_ELB: "1"}).eks()
    assert outcome(after_fix(service({"scheme": "internal"}, cls=None), net=private)) == PRIVATE


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([service({"scheme": "internet_facing"})], PUBLIC),
        ([service({"scheme": "private"})], PRIVATE),
        ([service({"internal": "0.0.0.0/0"})], PRIVATE),
        ([service({"type": "external"}, cls=None)], PRIVATE),
        ([service({"ip-address-type": "dualstack"})], PRIVATE),
        ([service({"subnets": "subnet-priv-a,subnet-gone"})], PRIVATE),
        ([service({"subnets": "subnet-gone"})], PRIVATE),
        ([service({"scheme": FACING, "subnets": ",".join(PRIVATE)})], PUBLIC),
        ([service({"eip-allocations": "eipalloc-1,eipalloc-2"})], PRIVATE),
        ([service({"scheme": FACING, "eip-allocations": "eipalloc-1"})], ["subnet-pub-a"]),
        ([service({"private-ipv4-addresses": "10.0.3.9"})], ["subnet-priv-b"]),
        ([ingress({"subnets": "subnet-priv-a"}), ingress_class()], PRIVATE),
        ([ingress({"scheme": FACING}, cls=None), ingress_class("edge")], PUBLIC),
        ([ingress({"group.name": "Shop_All"}), ingress_class()], PRIVATE),
        ([ingress(), ingress_class(params="edge"), params(subnets={"tags": {ELB: ["true"]}})], PUBLIC),
        ([ingress(), ingress_class(params="edge"), params(subnets={"ids": [*PRIVATE, "subnet-gone"]})], PRIVATE),
        (gateway(own={"loadBalancerSubnets": [{"identifier": "subnet-priv-a"}]}), PRIVATE),
    ],
)
def test_an_edit_of_the_object_makes_it_work(answer, after_fix, objects, expected):
    assert answer(*objects, lbc()).has_problem
    fixed = after_fix(*objects, lbc())
    assert (fixed.verdict, outcome(fixed)) == ("works", expected)


def test_a_wrong_cluster_name_is_fixed_in_the_flag_and_not_with_tags(answer):
    net = network().tag([*PUBLIC, *PRIVATE], {BLUE: "shared"})
    (fix,) = answer(service(), lbc(cluster="bleu"), net=net).fixes
    assert (fix.kind, fix.text) == ("flag", "--cluster-name=blue\n") and "disown" not in fix.summary
    net.balancer("old", lbc_tags("bleu"), kind="application")
    assert "disown" in answer(service(), lbc(cluster="bleu"), net=net, cluster="blue").fixes[0].summary


def test_so_is_a_wrong_cluster_name_that_only_the_security_groups_show(answer):
    net = network().group("a", {BLUE: "owned"}).group("b").instance("priv-a", {BLUE: "owned"}, ("a", "b"))
    found = answer(service(), lbc(cluster="bleu"), net=net)
    assert (found.verdict, [fix.text for fix in found.fixes]) == ("blocked", ["--cluster-name=blue\n"])


@pytest.mark.parametrize("flag", ["--aws-vpc-id=vpc-2", "--aws-vpc-id=vpc-gone", "--aws-vpc-tags=Name=far"])
def test_a_controller_that_looks_in_another_vpc_gets_the_flag(answer, flag):
    net = network().subnet("far-a", "none", {INTERNAL_ELB: "1"}, VpcId="vpc-2")
    net.snapshot["Vpcs"].append({"VpcId": "vpc-2", "Tags": [{"Key": "Name", "Value": "far"}]})
    found = answer(service(), lbc("3.5.0", flag), net=net)
    assert found.has_problem and [fix.text for fix in found.fixes] == ["--aws-vpc-id=vpc-1\n"]
    assert answer(service(), lbc("3.5.0", "--aws-vpc-id=vpc-1"), net=net).verdict == "works"


@pytest.mark.parametrize(
    ("install", "verdict"),
    [
        (lbc("2.7.1", "--default-load-balancer-scheme=internal"), "blocked"),
        (lbc("2.7.1", "--default-load-balancer-scheme=internal", status={"availableReplicas": 2}), "works"),
        (lbc("3.5.0", "--feature-gates=albsinglesubnet=true"), "blocked"),
        (lbc("3.5.0", "--feature-gates=WeightedTargetGroups=true"), "works"),
        (lbc("3.5.0", "--aws-vpc-tags=Name=none"), "blocked"),
        (lbc(status={"unavailableReplicas": 2}), "blocked"),
        (lbc(status={"unavailableReplicas": 1, "availableReplicas": 1}), "works"),
    ],
)
def test_a_controller_that_cannot_start_blocks_its_objects(answer, install, verdict):
    found = answer(service(), install)
    assert (found.verdict, bool(found.fixes)) == (verdict, verdict == "blocked")


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("registry.example.com:5000/aws-load-balancer-controller:v2.7.1-eksbuild.2", "lbc@2.7.1"),
        ("mirror/aws-load-balancer-controller:2.13.4@sha256:00", "lbc@2.13.4"),
        ("mirror/aws-load-balancer-controller@sha256:00", "lbc"),
        ("mirror/aws-load-balancer-controller:1.0.7", "lbc"),
    ],
)
def test_the_version_is_the_image_s_tag(answer, image, version):
    assert str(answer(service(), lbc(image=image)).controller) == version


@pytest.mark.parametrize(
    ("annotations", "version", "private", "public"),
    [
        ({}, "3.5.0", {"free": 2}, {}),
        ({"ip-address-type": "dualstack"}, "3.5.0", {}, {"ipv6": True}),
        ({"ip-address-type": "dualstack"}, "2.13.0", {}, {"ipv6": True}),
    ],
)
def test_unfit_private_subnets_are_no_reason_to_go_public(answer, annotations, version, private, public):
    net = Network().subnets({"pub-a": "igw", "pub-b": "igw"}, {ELB: "1"}, **public).eks("blue")
    net.subnets({"priv-a": "nat", "priv-b": "nat"}, {INTERNAL_ELB: "1"}, **private)
    found = answer(ingress(annotations), ingress_class(), lbc(version), net=net)
    assert found.has_problem and found.fixes
    assert FACING not in [edit.value for fix in found.fixes for edit in fix.edits]


def test_a_full_public_subnet_is_no_reason_to_go_private(answer):
    net = network()
    net["subnet-pub-a"]["AvailableIpAddressCount"] = net["subnet-pub-b"]["AvailableIpAddressCount"] = 2
    found = answer(service(cls=None), net=net)
    assert found.blockers and [fix.kind for fix in found.fixes] == ["advice"]


def test_the_scheme_of_a_group_is_said_to_hold_for_every_member(answer):
    members = [ingress({"group.name": "all"}, name) for name in ("shop", "admin")]
    _, fix = answer(*members, ingress_class(), lbc("2.7.1"), net=without_internal_roles()).fixes
    assert "all 2 Ingresses" in fix.summary


@pytest.mark.parametrize(
    ("asked", "scheme"), [({}, "internal"), ({"scheme": "internal"}, "internal"), ({"scheme": FACING}, FACING)]
)
def test_handing_a_service_to_the_ccm_keeps_its_scheme(answer, asked, scheme):
    front = service({"type": "external", "nlb-target-type": "ip", **asked}, cls=None)
    for edit in answer(front).fixes[1].edits:
        front = patched(front, edit.patch)
    assert (answer(front).controller.name, answer(front).scheme) == ("ccm", scheme)


def test_the_class_that_is_offered_does_not_make_an_internal_ingress_public(answer, after_fix):
    objects = ingress({"scheme": "internal"}, cls=None), lbc(), ingress_class("alb", "edge"), params(scheme=FACING)
    assert [fix.kind for fix in answer(*objects).fixes] == ["advice"]
    assert outcome(after_fix(*objects, ingress_class("inner"))) == PRIVATE


def test_a_gateways_scheme_is_not_put_in_a_configuration_that_others_share(answer):
    controller, net = lbc("3.5.0", "--feature-gates=SubnetDiscoveryByReachability=false"), without_internal_roles()
    shared = {"mergingMode": "prefer-gateway"}
    _, fix = answer(*gateway(own={}, shared=shared), controller, net=net).fixes
    assert [edit.setting.holder.name for edit in fix.edits] == ["own"]
    _, fix = answer(*gateway(shared=shared), controller, net=net).fixes
    assert (fix.edits, fix.changes, fix.text) == ((), (), f"spec:\n  scheme: {FACING}\n")
