"""The commands in findings."""

import json
import shlex

import pytest

from kubetag import plan
from kubetag.commands import MOST_RESOURCES
from kubetag.findings import Change
from kubetag.tags import ELB, INTERNAL_ELB, cluster_key
from tests.builders import BLUE, GREEN, ODD, PRIVATE, PUBLIC, bare, tagged
from tests.gate.random_vpcs import damage, random_case


def calls_of(command):
    """What a shell and the AWS CLI make of it."""
    words, calls = shlex.split(command), []
    while words:
        end = words.index("--region")
        own, words = words[:end], words[end + 3 :]
        resources, listed = own[4 : own.index("--tags")], own[own.index("--tags") + 1 :]
        is_json = listed[0].startswith("[")
        tags = json.loads(listed[0]) if is_json else [dict(p.split("=") for p in each.split(",")) for each in listed]
        new = {tag["Key"]: tag["Value"] if own[2] == "create-tags" else None for tag in tags}
        calls.append([Change(each, key, None, value) for each in resources for key, value in new.items()])
    return calls


def test_an_untagged_vpc_gets_one_finding_and_one_command_for_each_scheme():
    assert [finding.command for finding in bare().eks().findings(policy="infer_roles: always")] == [
        f"aws ec2 create-tags --resources {' '.join(subnets)} --tags Key={key},Value=1 --region us-east-1"
        for subnets, key in [(PUBLIC, ELB), (PRIVATE, INTERNAL_ELB)]
    ]


def test_no_command_does_harm_when_it_is_run_alone():
    tried = 0
    for seed in range(80):
        for finding in random_case(seed).plan().findings:
            if " subnet-" in finding.command:
                tried += 1
                case = random_case(seed)
                if finding.rule == "stale-cluster-tag":  # Its command is for when that cluster is gone.
                    case.readers.pop(finding.cluster, None)
                assert damage(case, calls_of(finding.command)) == set(), (seed, finding.key)
    assert tried > 80


def test_a_tag_that_is_safe_only_with_its_neighbours_gets_no_command_of_its_own():
    plan = tagged().eks().eks("green").plan("clusters: [{name: '*', network: shared}]")
    assert {change.key for change in plan.changes} == {BLUE, GREEN}
    assert [(each.command, "safe only together" in each.fix) for each in plan.findings[:2]] == [("", True)] * 2


def test_a_fix_that_the_gate_refuses_gets_no_command_and_warns_first():
    (finding,) = (
        tagged().eks().eks("green").findings("cluster-tag-missing", "clusters: [{name: blue, network: shared}]")
    )
    assert finding.command == ""
    assert finding.fix.startswith(f"Do not change the tags by hand either. Once that reason is gone: Add {BLUE}=")


@pytest.mark.parametrize("value", ["a b", "$(reboot)", "it's", "a,Key=b", "", "x && y"])
def test_a_value_stays_text(value):
    policy = json.dumps({"require": [{"match": {"tags": ODD}, "tags": {"note": value}}]})
    (finding,) = tagged().tag("subnet-pub-a", ODD).findings(policy=policy)
    assert calls_of(finding.command) == [[Change("subnet-pub-a", "note", None, value)]]


def test_a_clusters_name_stays_text():
    net = tagged().tag(PUBLIC, {GREEN: "shared"}).instance("priv-a", {cluster_key("a; b"): "owned"})
    assert "`kubetag explain 'a; b'`" in net.findings("discovery-fails")[0].fix


def test_many_resources_are_counted_and_the_first_are_named():
    net = tagged()
    for n in range(MOST_RESOURCES + 1):
        net.subnet(f"x{n:02}-a", "none", ODD | {"Name": f"db{n}"})
    policy = "require: [{match: {tags: {Tier: odd}}, tags: {team: shop}}]"
    (finding,) = net.findings(policy=policy)
    assert "subnet-x00-a (db0), subnet-x01-a (db1), subnet-x02-a (db2) and 18 more" in finding.problem
    assert finding.message.count("subnet-") == 3
    assert len(finding.resources) == len(calls_of(finding.command)[0]) == MOST_RESOURCES + 1
    assert "`kubetag apply` makes them" in net.findings(policy=policy + "\nrules: {tag-required: fix}")[0].fix


def test_when_the_budget_for_commands_runs_out_the_smallest_have_theirs_and_the_plan_stands(monkeypatch):
    monkeypatch.setattr(plan, "COMMANDS_BUDGET", 20)
    made = bare().subnet("pub-c", "igw").eks().plan("infer_roles: always")
    public, private = made.findings
    assert (public.command, "too many findings" in public.fix) == ("", True)
    assert (bool(private.command), len(made.changes)) == (True, 5)
