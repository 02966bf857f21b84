"""`deletion-risk` and `teardown` name the same resources, on random VPCs and for every tool."""

import random
from collections import Counter
from typing import NamedTuple

import pytest

from kubetag import api
from kubetag.tags import CAPA_CLUSTER_PREFIX, LEGACY, cluster_key
from tests.builders import lbc_tags, tagged
from tests.explain.snapshots import saved

SEEDS = range(60)
ID = "openshiftClusterID"
SUBNETS = ["pub-a", "pub-b", "priv-a", "priv-b", "own-a", "own-b"]
PARTS = ["vpc-1", "igw-1", "dopt-1", "nat-1", "eipalloc-1", "rtb-igw", "rtb-nat", "rtb-none"]
NETWORK = {*PARTS, "rtb-main", *(f"subnet-{each}" for each in SUBNETS)}
STACK = {"aws:cloudformation:stack-name": "eksctl-blue-cluster"}

MAKE = {
    "kops": lambda net, name: net.kops(name, ["own-a"]),
    "openshift": lambda net, name: node(net, name, {ID: "u-1"}),
    "rosa": lambda net, name: node(net, name, {"red-hat-managed": "true"}),
    "capa": lambda net, name: node(net, name, {CAPA_CLUSTER_PREFIX + name: "owned"}),
    "gardener": lambda net, name: node(net, name, {cluster_key(name): "1"}),
    "eks": lambda net, name: net.eks(name, ["own-a"]),
    "eks in another VPC": lambda net, name: net.eks(name, vpc="vpc-2"),
    "rke2": lambda net, name: node(net, name, {"ClusterType": "rke2"}),
    "kubespray": lambda net, name: node(net, name, {cluster_key(name): "member"}),
    "self-managed": lambda net, name: node(net, name, {}),
    "only in tags": lambda net, name: net,
}
EXPECTED = {
    "kops": {"critical", "spared", "goes with another"},
    "openshift": {"critical", "spared", "goes with another"},
    "rosa": {"critical", "spared", "goes with another"},
    "capa": {"critical", "spared", "goes with another"},
    "gardener": {"critical", "spared"},
    "eks": {"critical", "spared"},
    "eks in another VPC": {"critical", "spared"},
    "rke2": {"spared"},
    "kubespray": {"spared"},
    "self-managed": {"critical", "goes with another"},
    "only in tags": {"critical", "goes with another"},
}


class Answers(NamedTuple):
    named: dict[str, set[str]]
    """By severity, the resources of the cluster's findings."""
    edits: list
    deleted: set[str]
    lost: set[str]
    """Those of `deleted` that the other cluster uses."""


def node(net, name, tags):
    return net.instance("own-a", {cluster_key(name): "owned"} | tags)


def random_tags(rng, name):
    key = cluster_key(name)
    stock = [{key: "owned"}, {key: "owned", LEGACY: name}, {CAPA_CLUSTER_PREFIX + name: "owned"}, {LEGACY: name}]
    odd = {key: rng.choice(["shared", "Shared", "", "1", None]), LEGACY: rng.choice([name, None])}
    return rng.choice([*stock, odd, odd, {ID: rng.choice(["u-1", "u-2"])}, STACK])


def random_vpc(rng, kind, name):
    """The cluster, and green beside it, whose controller goes by another name."""
    net = tagged().subnets({"own-a": "none", "own-b": "none"}).group("nodes", {cluster_key(name): "shared"})
    net.snapshot["Vpcs"].append({"VpcId": "vpc-2"})
    MAKE[kind](net, name).eks("green", rng.sample(SUBNETS, rng.randint(0, 1)))
    net.balancer("web", lbc_tags(rng.choice(["green", "shop"])), [f"subnet-{rng.choice(SUBNETS)}"], "network")
    for resource in rng.sample(sorted(NETWORK), rng.randint(1, 5)) + ["vpc-1"] * (rng.random() < 0.5):
        net.tag(resource, random_tags(rng, name))
    return net


def ask(folder, net, name, policy):
    survey = api.read(policy, snapshots=[saved(folder, net.snapshot)])
    risks = [each for _, each in api.check(survey).findings() if (each.rule, each.cluster) == ("deletion-risk", name)]
    named = {
        severity: {resource for each in risks if each.severity == severity for resource in each.resources}
        for severity in ("critical", "warning", "info")
    }
    (preview,) = api.teardown(survey, name).previews
    deleted = {each.resource: each.used_by for each in preview.deleted if each.resource in NETWORK}
    edits = [change for each in risks for change in each.by_hand]
    return Answers(named, edits, set(deleted), {resource for resource, users in deleted.items() if users})


def having(net, wanted):
    return {each for each in NETWORK if any(wanted(tag["Key"]) for tag in net[each]["Tags"])}


@pytest.mark.parametrize("kind", MAKE)
def test_the_rule_and_the_preview_name_the_same_resources(tmp_path, kind):
    name, seen = "shoot--team--blue" if kind == "gardener" else "blue", Counter()
    green = "{name: green, controllers: [lbc], flags: ['--cluster-name=shop']}"
    policies = [api.parse_policy(f"clusters: [{green}{more}]") for more in ("", f", {{name: {name}, network: shared}}")]
    for seed in SEEDS:
        rng = random.Random(f"{kind} {seed}")
        net, declared = random_vpc(rng, kind, name), rng.random() < 0.3
        named, edits, deleted, lost = ask(tmp_path, net, name, policies[declared])
        in_stack = having(net, STACK.__contains__)
        assert named["critical"] <= deleted <= named["critical"] | named["info"], seed
        assert lost <= named["critical"], seed
        assert named["warning"] & deleted <= in_stack, seed
        if declared:
            assert deleted - in_stack <= named["critical"], seed
        else:
            assert bool(named["critical"]) == bool(lost), seed
        untagged = deleted - having(net, lambda key: "role" not in key)
        cases = {"critical": lost, "spared": named["warning"], "goes with another": untagged, "no loss": not lost}
        seen.update(case for case, found in cases.items() if found)
        if untagged:
            assert ask(tmp_path, net.write(edits), name, policies[declared]).deleted <= in_stack, seed
    assert {case for case, times in seen.items() if times >= 2} == EXPECTED[kind] | {"no loss"}, seen
