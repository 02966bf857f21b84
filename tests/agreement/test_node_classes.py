"""`why` fails a node class for selecting nothing exactly when `check` warns, once, and names it."""

import json
from collections import Counter
from random import Random

import pytest

from kubetag import api
from kubetag.tags import INTERNAL_ELB
from kubetag.tags import KARPENTER_DISCOVERY as KEY
from tests.builders import PRIVATE, PUBLIC, bare, tag_list
from tests.kube.manifests import lbc, made

SEEDS = range(120)
VALUES = {KEY: ["blue", "blue", "blue", "Blue", "green"], "Tier": ["app", "db"], INTERNAL_ELB: ["1"]}


def random_tags(rng, chance):
    return {key: rng.choice(values) for key, values in VALUES.items() if rng.random() < chance}


def random_account(rng):
    net = bare().eks("blue", nodes=["priv-a"]).group("nodes").group("pods")
    net.snapshot["Vpcs"].append({"VpcId": "vpc-2"})
    net.subnet("far-a", "none", random_tags(rng, 0.2), VpcId="vpc-2")
    for holders in (PRIVATE, ["sg-nodes"]):
        net.tag(holders, random_tags(rng, 0.7))
    for holder in (*PUBLIC, "sg-pods"):
        net.tag(holder, random_tags(rng, 0.1))
    if rng.random() < 0.2:
        net.eks("green", vpc=rng.choice(["vpc-1", "vpc-2"]))
    if rng.random() < 0.15:
        net.snapshot["OwnerSubnets"] = [{"SubnetId": each, "Tags": tag_list({KEY: "blue"})} for each in PRIVATE]
    if rng.random() < 0.1:
        del net.snapshot["SecurityGroups"]
    elif rng.random() < 0.1:
        net.unreadable("SecurityGroups")
    return net.snapshot


def random_terms(rng, others):
    def term():
        tags = random_tags(rng, 0.3) or {KEY: rng.choice(["blue", "blue", "b*", "*"])}
        return rng.choice(others) if rng.random() < 0.3 else {"tags": tags}

    return [term() for _ in range(rng.choice([1, 1, 2, 3]))]


def random_class(rng, name):
    subnets = [{"id": each} for each in ("subnet-priv-a", "subnet-far-a", "subnet-gone")]
    groups = [{"id": "sg-nodes"}, {"id": "sg-gone"}, {"name": "pod*"}, {"name": "gone"}]
    fields = {"subnetSelectorTerms": subnets, "securityGroupSelectorTerms": groups}
    kind = rng.choice([("karpenter.k8s.aws/v1", "EC2NodeClass"), ("eks.amazonaws.com/v1", "NodeClass")])
    if kind[1] == "NodeClass" and rng.random() < 0.6:
        fields |= {"podSubnetSelectorTerms": subnets, "podSecurityGroupSelectorTerms": groups}
    return made(*kind, name, spec={key: random_terms(rng, each) for key, each in fields.items() if rng.random() < 0.95})


def random_survey(seed, folder):
    def saved(name, data):
        (folder / name).write_text(json.dumps(data))
        return [folder / name]

    rng = Random(seed)
    snapshots = saved("account", random_account(rng))
    classes = [random_class(rng, name) for name in ("batch", "web", "gpu")]
    source = rng.choice(
        [
            {"objects": saved("objects", [lbc(), *classes])},
            {"manifests": saved("manifests", classes)},
            {"objects": saved("before", classes), "manifests": saved("edit", [random_class(rng, "web")])},
        ]
    )
    survey = api.read(snapshots=snapshots, objects=api.ObjectSource(**source, cluster="blue"))
    if rng.random() < 0.3:
        return api.read(snapshots=saved("with objects", api.snapshot(survey).to_json()))
    return survey


def answers(survey):
    """The failure of each node class that has one, and the warnings that name a class."""
    names = [f"{kind}/{name}" for kind in ("EC2NodeClass", "NodeClass") for name in ("batch", "web", "gpu")]
    failures = {}
    for name in names:
        try:
            (answer,) = api.why(survey, name).to_json()["workloads"]
        except api.BadInput:  # There is no such class.
            continue
        failures |= {name: answer["error"]} if answer["error"] else {}
    findings = [each for each in api.check(survey).to_json()["findings"] if each["severity"] != "info"]
    return failures, [(name, each) for each in findings for name in names if f"blue/{name}" in each["resources"]]


@pytest.mark.parametrize("seed", SEEDS)
def test_check_warns_once_of_each_class_that_why_fails_and_of_no_other(seed, tmp_path):
    failures, warnings = answers(random_survey(seed, tmp_path))
    assert sorted(name for name, _ in warnings) == sorted(failures)
    for name, finding in warnings:
        assert name in finding["problem"]
        if finding["rule"] == "node-class-selects-nothing":
            assert finding["problem"].startswith("No subnet") == (failures[name] == "no-subnet")


def test_the_random_cases_reach_every_outcome(tmp_path):
    seen = Counter()
    for seed in SEEDS[:80]:
        failures, warnings = answers(random_survey(seed, tmp_path))
        seen.update([(failures[name], finding["rule"]) for name, finding in warnings] or ["silent"])
    rules = ("node-class-selects-nothing", "karpenter-discovery")
    assert seen.keys() == {"silent", *((error, rule) for error in ("no-subnet", "no-security-group") for rule in rules)}
