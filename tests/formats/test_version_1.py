"""version-1.json holds table items and queue messages as commit 7e92ff5 wrote them. Never edit or regenerate it."""

import json
import zlib
from base64 import b64decode
from pathlib import Path

import pytest

from kubetag.sandbox.network import Network
from kubetag.service.messages import Job, Recheck
from kubetag.state.formats import HOLD, RECORD
from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import lbc_tags
from tests.service.rig import BLUE, HOUR, healthy, open_rules, sweeps, told

SAVED = json.loads(Path(__file__).with_name("version-1.json").read_text())
ITEMS = [item | {"body": {"B": b64decode(item["body"]["B"])}} for item in SAVED["items"]]
POLICY = "{mode: enforce, rules: {role-missing: alert}, clusters: [{name: blue, network: shared}]}"
NO_LONGER_USED = {"touched"}


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(holds_all_of(new[key], value) for key, value in old.items() if key not in NO_LONGER_USED)
    return all(map(holds_all_of, new, old)) and len(new) == len(old) if isinstance(old, list) else new == old


@pytest.mark.parametrize(("kind", "codec"), [("state", RECORD), ("hold", HOLD)])
def test_items_open_whole_and_keep_their_field_names(kind, codec):
    bodies = [json.loads(zlib.decompress(item["body"]["B"])) for item in ITEMS if item["pk"]["S"] == kind]
    assert bodies
    assert all(holds_all_of(codec.dump(codec.load(body)), body) for body in bodies)


@pytest.mark.parametrize(("queue", "kind"), [("events", Recheck), ("work", Job)])
def test_messages_open_whole_and_keep_their_field_names(queue, kind):
    message = json.loads(SAVED["messages"][queue])
    assert holds_all_of(kind.from_json(message).to_json(), message)


@pytest.fixture
def upgraded(deploy):
    """The network that those items describe. Each public subnet had a role-missing of its own."""
    stack = deploy(POLICY)
    stack.now = 1790001000.0
    net = Network("shop", stack.aws, {"vpc": "vpc-0a000001"})
    for zone in "ab":
        net.subnet(f"public-{zone}", zone, "public", id=f"subnet-0{zone}000001")
    for zone in "ab":
        net.subnet(f"private-{zone}", zone, "private", {INTERNAL_ELB: "1", BLUE: "shared"}, f"subnet-0{zone}000002")
    net.eks("blue")
    for item in ITEMS:
        stack.aws.client("dynamodb").put_item(TableName="kubetag", Item=item)
    return stack


def test_the_pause_the_holds_and_the_journal_still_count(upgraded):
    table = upgraded.table
    assert table.pause_state()["reason"] == "migration"
    assert [(hold.resource, hold.cause) for hold in table.holds()] == [("subnet-0c000001", "undo")]
    assert {(change.key, change.new) for entry in table.entries() for change in entry.changes} == {(BLUE, "shared")}
    assert table.damaged == {}


def test_regrouped_findings_are_neither_resolved_nor_new_after_the_upgrade(upgraded):
    assert open_rules(upgraded).count("role-missing") == 2
    for queue, message in SAVED["messages"].items():
        upgraded.put(message, queue=queue)
    upgraded.run(HOUR)
    sweeps(upgraded, 1)
    assert open_rules(upgraded).count("role-missing") == 1
    assert [each for alert in told(upgraded) for each in alert if "role-missing" in each] == []
    assert upgraded.dead_letters == []


def store(stack, vpc, **fields):
    """The first release's record of that VPC, with other fields."""
    (item,) = (each for each in ITEMS if each["pk"]["S"] == "state" and each["sk"]["S"].endswith("vpc-0a000001"))
    body = json.loads(zlib.decompress(item["body"]["B"])) | {"open": {}, "written": {}, "fixed": [], "read_at": 0}
    key = {"sk": {"S": item["sk"]["S"].replace("vpc-0a000001", vpc)}, "held_until": {"N": "0"}}
    body = {"body": {"B": zlib.compress(json.dumps(body | fields).encode())}}
    stack.aws.client("dynamodb").put_item(TableName="kubetag", Item=item | key | body)


def alerted(stack, rule, subject, resources):
    finding = {"rule": rule, "id": f"{rule} {subject}", "severity": "warning", "resources": resources, "cluster": None}
    finding |= {"problem": "", "impact": "", "fix": "", "refusal": None, "docs": ""}
    told = {"at": stack.now, "severity": "warning", "resources": resources}
    return {finding["id"]: {"since": 1, "told": told, "finding": finding, "gone": None, "resolved": False}}


def test_a_tag_that_the_first_release_wrote_is_never_taken_for_a_guess(deploy):
    stack = deploy()
    net = healthy(stack.aws)
    isolated = net.subnet("isolated", "c", None, {INTERNAL_ELB: "1"})
    mark = {"value": "1", "at": stack.now - HOUR, "present": True, "strike": 0, "actor": None, "touched": 0}
    store(stack, net.vpc, written={f"{isolated} {INTERNAL_ELB}": mark})
    sweeps(stack, 3)
    assert (told(stack), INTERNAL_ELB in net.tags(isolated)) == ([], True)


@pytest.mark.parametrize("picked", ["zone", "app", "web"])
def test_an_open_finding_goes_on_whichever_subnet_each_release_would_choose(deploy, picked):
    stack = deploy("mode: audit")
    net = healthy(stack.aws)
    tiers = {name: net.subnet(f"{name}-c", "c", "private") for name in ("app", "web")}
    net.balancer("inner", "network", [tiers["web"]], lbc_tags(), "internal")
    at, resources = ("us-east-1c", list(tiers.values())) if picked == "zone" else (tiers[picked], [tiers[picked]])
    store(stack, net.vpc, open=alerted(stack, "role-missing", f"{at} internal", resources))
    sweeps(stack, 2)
    assert [each for alert in told(stack) for each in alert if "role-missing" in each] == []
    assert "role-missing" in open_rules(stack)


@pytest.mark.parametrize(("tag", "news"), [({ELB: "1"}, []), ({}, [["resolved role-route-mismatch"]])])
def test_a_finding_of_the_first_release_is_resolved_only_if_it_is_gone(deploy, tag, news):
    stack = deploy("mode: audit")
    net = healthy(stack.aws)
    subnet = net.subnet("wrong", "c", None, tag)
    store(stack, net.vpc, open=alerted(stack, "role-route-mismatch", subnet, [subnet]))
    sweeps(stack, 2)
    assert [[each for each in alert if "mismatch" in each] for alert in told(stack) if "mismatch" in str(alert)] == news
