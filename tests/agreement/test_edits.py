"""An edit of subnets' tags gets one verdict from `explain --set`, from a Terraform plan of it, and from the gate."""

import json
import random
import shlex
from collections import Counter

import pytest

from kubetag import api
from kubetag.tags import CNI, ELB, INTERNAL_ELB, KARPENTER_DISCOVERY, LEGACY, cluster_key
from tests.builders import BLUE, PUBLIC, bare, policy_of, tagged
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
    """One VPC. An edit is {(subnet, key): value}, where None removes the tag."""

    def __init__(self, net, policy, folder, without=None):
        self._folder = folder
        snapshot = {key: value for key, value in net.snapshot.items() if key != without}
        self.survey = api.read(policy, snapshots=[self._saved("snapshot", snapshot)])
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

    def planned(self):
        changes = (change for _, change, _ in api.check(self.survey).changes() if change.on_subnet)
        return {(change.resource, change.key): change.new for change in changes}

    def statuses(self, edit):
        return self.explained(edit).status, self.reviewed(edit).status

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
        case, dice = random_case(seed), random.Random(seed)
        account = Account(case.net, case.policy, tmp_path, "LoadBalancers" if seed % 10 == 0 else None)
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
        case = random_case(seed)
        account = Account(case.net, case.policy, tmp_path)
        commands = (each.command for _, each in api.check(account.survey).findings())
        printed = [edit_in(command) for command in commands if command.startswith("aws ")]
        for edit in filter(None, [account.planned()] if source == "planned" else printed):
            tried += 1
            assert (verdict(account.explained(edit)), account.reviewed(edit).status) == ("safe", 0), (seed, edit)
    assert tried > SEEDS / 3


@pytest.mark.parametrize(("used", "status"), [(44, 0), (49, 0), (50, 1)])
def test_a_tag_is_safe_and_is_written_for_as_long_as_it_fits(tmp_path, used, status):
    net = bare().eks().tag("subnet-pub-a", {f"note-{n}": "" for n in range(used)})
    account, edit = Account(net, policy_of(""), tmp_path), {(each, ELB): "1" for each in PUBLIC}
    assert account.statuses(edit) == (status, status)
    assert (("subnet-pub-a", ELB) in account.planned()) is not bool(status)


@pytest.mark.parametrize(("state", "status"), [("DELETING", 0), ("ACTIVE", 1)])
def test_a_cluster_that_is_being_deleted_holds_up_no_write(tmp_path, state, status):
    net = tagged().eks("blue").eks("green", status=state)
    policy = policy_of("clusters: [{name: blue, network: shared}]")
    account, edit = Account(net, policy, tmp_path), {(each, BLUE): "shared" for each in PUBLIC}
    assert account.statuses(edit) == (status, status)
    assert (edit.items() <= account.planned().items()) is not bool(status)


@pytest.mark.parametrize(("policy", "statuses"), [("", [2, 2]), ("clusters: [{name: blue, vpc: vpc-1}]", [1, 0])])
def test_a_snapshot_without_clusters_shows_nothing_safe_unless_one_is_known(tmp_path, policy, statuses):
    account = Account(tagged().eks("blue"), policy_of(policy), tmp_path, without="Clusters")
    edits = {("subnet-pub-a", ELB): None}, {("subnet-pub-a", "team"): "shop"}
    assert list(map(account.statuses, edits)) == [(each, each) for each in statuses]
