"""An edit of subnets' tags gets one verdict from `explain --set`, from a Terraform plan of it, and from the gate."""

import json
import random
import shlex
from collections import Counter

import pytest

from kubetag import api
from kubetag.tags import CNI, ELB, INTERNAL_ELB, KARPENTER_DISCOVERY, LEGACY, cluster_key
from tests.gate.random_vpcs import random_case

SEEDS = 120
VALUES = {
    ELB: ["1", "1", "true"],
    INTERNAL_ELB: ["1", "1", "0"],
    "kubernetes.io/role/ELB": ["1"],
    cluster_key("blue"): ["shared", "shared", "owned", "yes"],
    cluster_key("green"): ["shared", "owned"],
    cluster_key("gone"): ["shared"],
    LEGACY: ["blue"],
    CNI: ["0", "1"],
    KARPENTER_DISCOVERY: ["blue"],
    "team": ["shop"],
}


class Account:
    """One random VPC. An edit is {(subnet, key): value}, where None removes the tag."""

    def __init__(self, seed, folder, without=None):
        self.case, self._folder = random_case(seed), folder
        snapshot = {key: value for key, value in self.case.net.snapshot.items() if key != without}
        self.survey = api.read(self.case.policy, snapshots=[self._saved("snapshot", snapshot)])
        self.tags = {subnet.id: subnet.tags for subnet in self.survey.vpcs[0].subnets}

    def _saved(self, name, content):
        (path := self._folder / f"{name}.json").write_text(json.dumps(content))
        return path

    def random_edit(self, dice):
        edit = {}
        for subnet in dice.sample(sorted(self.tags), min(len(self.tags), dice.choice([1, 1, 2]))):
            key = dice.choice([*VALUES, *(key for key in self.tags[subnet] if key in VALUES for _ in range(5))])
            edit[subnet, key] = None if key in self.tags[subnet] else dice.choice(VALUES[key])
        return edit

    def explained(self, edit):
        sets = [f"{subnet}:{key}={value}" for (subnet, key), value in edit.items() if value is not None]
        unsets = [f"{subnet}:{key}" for (subnet, key), value in edit.items() if value is None]
        return api.explain(self.survey, sets=sets, unsets=unsets)

    def reviewed(self, edit):
        changes = []
        for subnet in dict.fromkeys(subnet for subnet, _ in edit):
            merged = self.tags[subnet] | {key: value for (own, key), value in edit.items() if own == subnet}
            sides = self.tags[subnet], {key: value for key, value in merged.items() if value is not None}
            before, after = ({"id": subnet, "vpc_id": "vpc-1", "tags": tags, "tags_all": tags} for tags in sides)
            change = {"actions": ["update"], "before": before, "after": after, "after_unknown": {}}
            resource = {"address": f"aws_subnet.{subnet}", "mode": "managed", "type": "aws_subnet", "name": subnet}
            changes.append(resource | {"change": change})
        plan = self._saved("plan", {"format_version": "1.2", "resource_changes": changes})
        return api.review(self.survey, api.read_plan(plan))


def verdict(explained):
    effect = explained.effects[0].to_json()
    if explained.status == 1:
        return "a new warning" if {"warning", "deletable"} & {h["kind"] for h in effect["harms"]} else "harmful"
    return "unknown" if explained.status == 2 else "safe" if effect["safe"] else "risky"


def edit_in(command):
    """What a printed command does to subnets."""
    edit = {}
    for words in map(shlex.split, command.split(" && ")):
        if words[1] == "ec2":
            subnets = words[words.index("--resources") + 1 : words.index("--tags")]
            tags = words[words.index("--tags") + 1 : words.index("--region")]
            pairs = [each.removeprefix("Key=").partition(",Value=")[::2] for each in tags]
            for key, value in [(t["Key"], t["Value"]) for t in json.loads(tags[0])] if tags[0][0] == "[" else pairs:
                new = value if words[2] == "create-tags" else None
                edit |= {(each, key): new for each in subnets if each.startswith("subnet-")}
    return edit


def test_an_edit_has_the_status_of_its_plan(tmp_path):
    seen = Counter()
    for seed in range(SEEDS):
        account, dice = Account(seed, tmp_path, "LoadBalancers" if seed % 10 == 0 else None), random.Random(seed)
        for edit in (account.random_edit(dice) for _ in range(3)):
            explained, review = account.explained(edit), account.reviewed(edit)
            seen[found := verdict(explained)] += 1
            assert explained.status == review.status, (seed, edit)
            assert found != "risky" or review.regressions, (seed, edit)
    assert all(seen[each] >= 3 for each in ("safe", "risky", "harmful", "a new warning", "unknown")), seen


@pytest.mark.parametrize("source", ["planned", "printed"])
def test_what_passed_the_gate_is_safe_as_an_edit_and_as_a_plan(tmp_path, source):
    tried = 0
    for seed in range(SEEDS):
        account = Account(seed, tmp_path)
        report = api.check(account.survey)
        planned = {(change.resource, change.key): change.new for _, change, _ in report.changes() if change.on_subnet}
        printed = [edit_in(each.command) for _, each in report.findings() if each.command.startswith("aws ")]
        for edit in filter(None, [planned] if source == "planned" else printed):
            tried += 1
            assert (verdict(account.explained(edit)), account.reviewed(edit).status) == ("safe", 0), (seed, edit)
    assert tried > SEEDS / 3
