"""Leases, and the stored format."""

import json
import zlib

import pytest

from kubetag.aws import items
from kubetag.aws.state import LEASE_SECONDS
from kubetag.errors import Busy
from kubetag.sandbox.calls import TERRAFORM
from kubetag.sandbox.cloud import ACCOUNT, REGION
from kubetag.sandbox.network import Network
from kubetag.state import lag
from kubetag.state.record import Place
from tests.keys import ELB, cluster_key
from tests.service.rig import BLUE, DECLARED, HOUR, healthy, told
from tests.service.wire import Crash, crash

PLACE = Place(ACCOUNT, REGION, "vpc-0a000001")


def test_a_lease_excludes_others_until_it_expires_and_then_its_old_holder_cannot_save(start):
    stack, _ = start()
    with pytest.raises(Busy), stack.table.lease(PLACE) as old:
        old.record.label = "old"
        for refused in (lambda: stack.table.lease(PLACE).__enter__(), lambda: stack.table.forget(PLACE)):
            with pytest.raises(Busy):
                refused()
        stack.now += LEASE_SECONDS + 1
        with stack.table.lease(PLACE) as new:
            new.record.label = "new"
    assert stack.table.records()[PLACE].label == "new"


def test_a_dead_workers_lease_expires_and_the_next_event_does_its_work(start):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", "public")
    wire.once("DescribeVpcs", crash)
    with pytest.raises(Crash):
        stack.hear(TERRAFORM.create_subnet(net.vpc, subnet))
    stack.waiting.clear()
    stack.hear(TERRAFORM.associate(net.tables["public"], subnet))
    stack.run(LEASE_SECONDS)
    assert wire.writes == 0
    stack.run(120)
    assert (net.tags(subnet)[ELB], stack.dead_letters) == ("1", [])


def test_a_worker_that_outlived_its_lease_writes_nothing(start):
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    event = TERRAFORM.create_subnet(net.vpc, net.subnet("public-c", "c", "public"))

    def stall(_):
        stack.now += LEASE_SECONDS + 1
        stack.hear(event)

    wire.once("GetItem", stall)  # The pause switch is the last thing read before a write.
    stack.hear(event)
    stack.run(HOUR)
    assert (wire.writes, told(stack)) == (1, [["fixed role-missing"]])


TWO_PLANS = """
mode: enforce
clusters: [{name: blue, network: shared, controllers: [ccm]}, {name: green, controllers: [ccm]}]
subnets: [{match: {tags: {Edge: here}}, roles: [elb]}]
"""


@pytest.mark.parametrize(("leases", "left_for_green"), [(True, 1), (False, 0)])
def test_two_workers_cannot_combine_two_safe_plans_into_an_unsafe_one(start, monkeypatch, leases, left_for_green):
    """Blue's tag hides a subnet from green, which can spare either of its two in zone a. Without leases both go."""
    stack, wire = start(TWO_PLANS)
    monkeypatch.setattr(lag, "unmet", lambda *_: [])  # That the first worker's write is not visible would stop it too.
    if not leases:
        conditional = items._conditional
        monkeypatch.setattr(
            items, "_conditional", lambda test, values: conditional(test and f"{test} OR attribute_exists(pk)", values)
        )
    net = Network("two-clusters", stack.aws)
    first, second = net.subnet("first", "a", "public", {"Edge": "here"}), net.subnet("second", "a", "public")
    net.subnet("both", "b", "public", {ELB: "1", BLUE: "shared", cluster_key("green"): "shared"})
    net.eks("blue")
    net.eks("green")

    def other_worker(_):
        net.untag(first, "Edge")
        net.tag(second, {"Edge": "here"})
        stack.hear(TERRAFORM.create_tags(second, {"Edge": "here"}))

    wire.once("CreateTags", other_worker)
    stack.hear(TERRAFORM.create_tags(first, {"Edge": "here"}))
    stack.run(HOUR)
    assert BLUE in net.tags(first)
    assert sum(BLUE not in net.tags(each) for each in (first, second)) == left_for_green
    assert ("for cluster green" in str(stack.alerts())) == leases


# Written out in full, because deployed tables hold them. Never edit these: later versions must still open them.
VERSION_1 = {
    ("state", "123456789012#us-east-1#-"): """{"swept_at": 1790000000.0, "complete_since": 1789000000.0}""",
    ("state", "123456789012#us-east-1#vpc-0a000001"): """{
        "label": "vpc-0a000001 (shop)", "read_at": 1790000000.0, "members": ["subnet-0a000001", "subnet-0b000001"],
        "unassociated": {}, "clusters": {"blue": {"eks": true, "gone": null}}, "untraced": {},
        "written": {"subnet-0a000001 kubernetes.io/role/elb": {"value": "1", "at": 1789990000.0, "present": true,
            "strike": 1790590000.0, "actor": ["arn:aws:iam::123456789012:user/ci", "Terraform"],
            "touched": 1789995000.0}},
        "pending": [],
        "open": {"cluster-tag-value blue yes": {"since": 1789000000.0, "gone": null, "resolved": false, "telling": true,
            "told": {"at": 1789990000.0, "severity": "warning", "resources": ["vpc-0a000001"]},
            "finding": {"rule": "cluster-tag-value", "severity": "warning", "resources": ["vpc-0a000001"],
                "id": "cluster-tag-value blue yes", "cluster": "blue", "problem": "p", "impact": "i", "fix": "f",
                "refusal": null, "docs": "docs/rules.md#cluster-tag-value"}}},
        "fixed": [{"rule": "role-value", "severity": "warning", "resources": ["subnet-0a000001"], "message": "m",
            "id": "role-value subnet-0a000001", "cluster": null, "problem": "p", "impact": "i", "fix": "f",
            "refusal": null, "docs": "docs/rules.md#role-value", "run": "20260921T112640Z-0a1b2c3d",
            "changes": [{"resource": "subnet-0a000001", "key": "kubernetes.io/role/elb", "old": "true", "new": "1",
                "rule": "role-value"}]}],
        "actors": [{"who": "arn:aws:iam::123456789012:user/ci", "tool": "Terraform", "call": "CreateTags"}],
        "notes": [], "event_at": 1789995000.0, "built_at": 0, "streak": 1, "writing_until": 0,
        "news_since": 1789990000.0, "wake_at": 0, "swept_at": 0, "complete_since": null}""",
    ("hold", "123456789012#us-east-1#subnet-0b000001 kubernetes.io/role/elb"): """{
        "account": "123456789012", "region": "us-east-1", "resource": "subnet-0b000001",
        "key": "kubernetes.io/role/elb", "cause": "undo", "actor": ["operator", ""], "since": 1789990000.0}""",
    ("control", "pause"): """{"by": "operator", "since": "2026-09-21T14:13:20Z", "reason": "migration"}""",
    ("journal", "20260921T112640Z-0a1b2c3d#000000"): """{
        "version": 1, "run": "20260921T112640Z-0a1b2c3d", "number": 0, "time": "2026-09-21T11:26:40Z",
        "account": "123456789012", "region": "us-east-1", "vpc": "vpc-0a000001", "cause": "a sweep",
        "changes": [{"resource": "subnet-0a000001", "key": "kubernetes.io/role/elb", "old": "true", "new": "1",
            "rule": "role-value"}], "outcome": "written"}""",
}
VERSION_1_LOOK = """{"kubetag": 1, "account": "123456789012", "region": "us-east-1", "vpc": "vpc-0a000001", "hops": 1,
    "hints": [{"name": "DeleteTags", "account": "123456789012", "region": "us-east-1", "resources": ["vpc-0a000001"],
        "vpc": null, "actor": ["ci", "Terraform"], "time": 1790000000.0, "keys": ["a"], "ignored": null}]}"""
VERSION_1_JOB = """{"kubetag": 1, "account": "123456789012", "region": "us-east-1", "vpcs": ["vpc-0a000001"],
    "hops": 1, "digest": false}"""


def store(stack, key, body, version="1"):
    item = {"pk": {"S": key[0]}, "sk": {"S": key[1]}, "version": {"N": version}}
    stack.aws.client("dynamodb").put_item(
        TableName="kubetag", Item=item | {"body": {"B": zlib.compress(body.encode())}}
    )


@pytest.mark.parametrize(
    ("queue", "message"), [("events", VERSION_1_LOOK), ("work", VERSION_1_JOB)], ids=["look", "job"]
)
def test_items_and_messages_of_version_1_still_open_and_mean_the_same(start, queue, message):
    stack, wire = start()
    stack.now = 1790003600.0
    net = Network("shop", stack.aws, {"vpc": PLACE.vpc})
    for zone in "ab":
        net.subnet(f"public-{zone}", zone, "public", id=f"subnet-0{zone}000001")
    net.eks("blue")
    for key, body in VERSION_1.items():
        store(stack, key, body)
    (entry,) = stack.table.entries()
    assert (entry.outcome, entry.changes[0].old) == ("written", "true")
    assert stack.table.pause_state()["reason"] == "migration"
    stack.table.resume()
    stack.put(message, queue=queue)
    stack.run()
    assert told(stack) == [
        ["fixed role-value", "opened role-missing", "opened tag-fight", "resolved cluster-tag-value"]
    ]
    assert (wire.writes, stack.waiting) == (0, [])


def test_a_field_added_by_a_later_release_is_skipped_but_a_later_version_is_not_opened(start):
    stack, _ = start()
    key, body = ("state", "#".join(PLACE)), json.dumps({"label": "shop", "added_later": 1})
    store(stack, key, body)
    assert stack.table.records()[PLACE].label == "shop"
    store(stack, key, body, version="3")
    assert stack.table.records() == {}
    assert "format version 3" in stack.table.damaged[" ".join(key)]
