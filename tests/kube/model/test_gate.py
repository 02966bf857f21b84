"""What the objects say reaches the gate and the rules, directly or through the policy that `init` writes."""

import json

import pytest
import yaml

from kubetag.sandbox.shop import build_shop
from kubetag.tags import ELB, INTERNAL_ELB, KARPENTER_DISCOVERY
from tests.builders import BLUE, GREEN, ODD, PRIVATE, PUBLIC, ccm_tags, declare, lbc_tags
from tests.kube.manifests import (
    FACING,
    S,
    event,
    ingress,
    ingress_class,
    lbc,
    made,
    network,
    node_class,
    params,
    service,
)

ENFORCE = "mode: enforce\n"


@pytest.fixture(params=["objects", "policy"])
def judge(request, run, tmp_path):
    """Runs a command with the objects; or without them, on the policy that `init` has written from them."""

    def command(*words, objects, net, policy=""):
        document = yaml.safe_load(ENFORCE + policy)
        if request.param == "policy":
            (entry,) = yaml.safe_load(run("init", "--policy", "-", objects=objects, net=net).out)["clusters"]
            document["clusters"] = [document.get("clusters", [{}])[0] | entry]
        (tmp_path / "kubetag.yaml").write_text(yaml.safe_dump(document))
        return run(*words, "--format", "json", objects=objects if request.param == "objects" else None, net=net)

    return command


def written(result):
    return {(change["resource"], change["key"]) for change in result.json["changes"]}


def third_zone(route="nat"):
    return network().subnet("new-c", route, ODD)


@pytest.mark.parametrize(
    ("objects", "route", "allowed"),
    [
        ([node_class({INTERNAL_ELB: "1"})], "nat", False),
        ([node_class(*PRIVATE)], "nat", True),
        ([params(subnets={"tags": {ELB: ["1"]}})], "igw", False),
        ([params(subnets={"ids": PUBLIC})], "igw", True),
        ([service({"scheme": FACING, "eip-allocations": "a,b"})], "igw", False),
        ([service({"scheme": FACING, "eip-allocations": "a,b", "subnets": ",".join(PUBLIC)})], "igw", True),
    ],
)
def test_an_inferred_role_may_not_change_a_selection_or_break_fixed_addresses(judge, objects, route, allowed):
    assert bool(written(judge("check", objects=[*objects, lbc()], net=third_zone(route)))) == allowed


def test_a_declared_role_may_widen_a_selection_and_says_so(judge):
    objects = [node_class({INTERNAL_ELB: "1"}), lbc()]
    result = judge("check", objects=objects, net=third_zone(), policy=declare("internal-elb"))
    assert written(result) == {("subnet-new-c", INTERNAL_ELB)} and "EC2NodeClass/default" in result.out


@pytest.mark.parametrize(
    ("objects", "key"),
    [
        ([node_class({"pool": "*"})], "pool"),
        ([params(subnets={"tags": {"pool": ["a", "b"]}})], "pool"),
        ([service({"subnets": "a,b"})], "Name"),
        ([service({"subnets": "a,b", "scheme": "Internal"})], "Name"),
    ],
)
def test_any_tag_that_a_selector_reads_matters(judge, objects, key):
    net = network().tag("subnet-priv-a", {key: "a", "other": "a"}).tag("subnet-priv-b", {key: "b"})
    assert judge("explain", "--unset", f"subnet-priv-a:{key}", objects=[*objects, lbc()], net=net).status == 1
    assert judge("explain", "--unset", "subnet-priv-a:other", objects=[*objects, lbc()], net=net).status == 0


def test_a_new_node_class_does_not_speak_for_those_that_the_cluster_has(run, save):
    net, new = network().tag(PRIVATE, {KARPENTER_DISCOVERY: "blue"}), save("new.json", node_class("subnet-priv-b"))
    assert run("explain", "--unset", f"subnet-priv-a:{KARPENTER_DISCOVERY}", "-f", new, net=net).status == 1


@pytest.mark.parametrize("pinned", [True, False])
def test_a_pinned_load_balancer_blocks_no_write_and_raises_no_drift(judge, pinned):
    objects = [service({"subnets": ",".join(PUBLIC)} if pinned else {}, "web", None, namespace="shop")]
    net = network().balancer("live", ccm_tags()).subnet("edge-a", "igw", ODD)
    assert bool(written(judge("check", objects=objects, net=net, policy=declare("elb")))) == pinned
    found = judge("check", objects=objects, net=net.tag("subnet-edge-a", {ELB: "1"})).json["findings"]
    assert any(each["rule"] == "lb-placement-drift" for each in found) != pinned


@pytest.mark.parametrize("selected", [True, False])
def test_a_load_balancer_moves_with_the_selector_that_places_it(judge, selected):
    subject = ingress({} if selected else {"subnets": ",".join(PUBLIC)}, "web", "edge" if selected else "alb", "shop")
    edge = params(scheme=FACING, subnets={"tags": {"pool": ["lb"]}})
    objects = [subject, ingress_class(), ingress_class("edge", "edge"), edge, lbc()]
    net = network().tag(PUBLIC, {"pool": "lb"}).subnet("edge-a", "igw").balancer("live", lbc_tags(), kind="application")
    result = judge("explain", "--set", "subnet-edge-a:pool=lb", objects=objects, net=net)
    assert bool(result.json["effects"][0]["harms"]) == selected


def test_the_controller_s_version_and_gates_decide_what_explain_says(judge):
    def errors(install):
        placements = judge("explain", objects=[install], net=net).json["placements"]
        return {each["error"] for each in placements if each["controller"].startswith("lbc") and not each["dualstack"]}

    net = network().tag(PRIVATE, {GREEN: "shared"})
    assert errors(lbc("2.7.1")) == {None, "no-subnet"}
    assert errors(lbc("2.7.1", "--feature-gates=SubnetsClusterTagCheck=false")) == {None}


def test_apply_leaves_alone_what_a_node_class_would_select(cloud, cli, save):
    shop = build_shop()
    subnet = shop.subnet("apps-c", "c", "private")
    cli("apply", "--yes", "--objects", save("o.json", [node_class({INTERNAL_ELB: "1"}), lbc()]), policy=ENFORCE)
    assert INTERNAL_ELB not in shop.tags(subnet)
    cli("apply", "--yes", "--objects", save("o.json", [lbc()]))
    assert INTERNAL_ELB in shop.tags(subnet)


def test_a_snapshot_keeps_only_the_fields_that_are_used_and_gives_the_same_answers(cloud, cli, save):
    build_shop()
    private = {"note": "PRIVATE"}
    subject = service({"subnets": "subnet-gone", "ssl-cert": "PRIVATE", "sheme": "PRIVATE"})
    subject["metadata"] |= {"labels": private, "managedFields": [private]}
    subject["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = "PRIVATE"
    other = lbc(image="example.com/PRIVATE:1")
    other["metadata"]["name"] = "PRIVATE"
    objects = [
        subject,
        other,
        lbc("2.7.1", "--webhook-key=PRIVATE", "--default-tags", "a=PRIVATE", env=[{"name": "K", "value": "PRIVATE"}]),
        ingress() | {"spec": {"ingressClassName": "alb", "rules": [{"host": "PRIVATE"}], "tls": [private]}},
        ingress_class(),
        node_class({"pool": "a"}, userData="PRIVATE"),
        made("v1", "Secret", "PRIVATE", data=private),
        event(made("v1", "Pod", "app", "web"), "Failed", "PRIVATE"),
        event(subject, "Sync", "PRIVATE", type="Normal"),
    ]
    snapshot = cli("snapshot", "--objects", save("o.json", objects)).out
    assert S + "subnets" in snapshot and "PRIVATE" not in snapshot
    later = cli("why", "--snapshot", save("s.json", json.loads(snapshot)), "-o", "json")
    assert later.status == 1 and later.json == cli("why", "--objects", "o.json", "-o", "json").json


@pytest.mark.parametrize("stored", [{}, [{}], [{"Cluster": "blue", "VpcId": "vpc-9"}], [{"Cluster": 1, "VpcId": ""}]])
def test_damaged_objects_in_a_snapshot_are_bad_input(run, stored):
    net = network().tag(PRIVATE, {BLUE: "shared"})
    net.snapshot["KubernetesObjects"] = stored
    result = run("check", net=net)
    assert result.status == 2 and "Traceback" not in result.err
