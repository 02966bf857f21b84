"""One VPC's trouble is its own: damaged items, large records and messages, and writes that keep failing."""

import json
import os

import pytest

from kubetag import plan, planner, reconcile
from kubetag.aws import items
from kubetag.aws.clients import Accounts
from kubetag.errors import Damaged
from kubetag.handlers import sweep
from kubetag.hints import Actor
from kubetag.rules.memory import Hold
from kubetag.sandbox.calls import TERRAFORM
from kubetag.sandbox.cloud import ACCOUNT, REGION
from kubetag.service.runtime import home
from kubetag.state.record import Place
from tests.keys import ELB, INTERNAL_ELB, cluster_key
from tests.service.rig import (
    BLUE,
    DAMAGE,
    DAY,
    DECLARED,
    HOUR,
    MINUTE,
    QUIET,
    damage,
    healthy,
    messy,
    open_rules,
    service_balancer,
    sweeps,
    told,
)

PLACE = Place(ACCOUNT, REGION, "vpc-0dead")
LABELS = "{mode: enforce, clusters: [{name: blue, labels: {team: shop}}], limits: {labels_per_run: 2}}"


@pytest.mark.parametrize(
    ("which", "kind"), [*(("vpc", kind) for kind in DAMAGE), ("region", "junk"), ("account", "junk")]
)
def test_a_damaged_record_is_reported_by_name_keeps_its_bytes_and_stops_nothing_else(start, cli, which, kind):
    stack, _ = start()
    net, other = healthy(stack.aws), messy(stack.aws, "other")
    net.subnet("public-c", "c", "public")
    sk = "#".join({"vpc": PLACE._replace(vpc=other.vpc), "region": Place(ACCOUNT, REGION)}.get(which, Place(ACCOUNT)))
    kept = damage(stack, "state", sk, kind)
    stack.hear(TERRAFORM.create_tags(other.vpc, {"Name": "other"}))
    sweeps(stack, 3)
    findings = [finding for alert in stack.alerts() for finding in alert["findings"]]
    assert [each["resources"] for each in findings if each["rule"] == "state-unreadable"] == [[f"state {sk}"]]
    assert (ELB in net.tags(net.subnets["public-c"]), kept(), stack.dead_letters) == (True, True, [])
    status = cli("status")
    assert (status.status, sk in status.err) == (2, True)
    stack.aws.client("dynamodb").delete_item(TableName="kubetag", Key={"pk": {"S": "state"}, "sk": {"S": sk}})
    sweeps(stack, 1)
    assert "state-unreadable" not in open_rules(stack)


@pytest.mark.parametrize("which", ["hold", "pause"])
def test_a_damaged_hold_still_holds_and_a_damaged_pause_still_pauses(start, which):
    stack, wire = start()
    subnet = healthy(stack.aws).subnet("public-c", "c", "public")
    damage(stack, *{"hold": ("hold", f"{ACCOUNT}#{REGION}#{subnet} {ELB}"), "pause": ("control", "pause")}[which])
    sweeps(stack, 2)
    assert (wire.writes, stack.dead_letters) == (0, [])
    assert "role-missing" in open_rules(stack)


def test_a_run_with_a_damaged_journal_entry_is_not_given_in_part(start):
    stack, _ = start()
    damage(stack, "journal", "run#000001")
    assert list(stack.table.entries()) == []
    with pytest.raises(Damaged, match="journal run#000001"):
        list(stack.table.entries("run"))


def test_a_record_larger_than_an_item_is_stored_in_parts_and_leaves_none_behind(start):
    stack, _ = start()

    def parts():
        found = stack.aws.client("dynamodb").scan(TableName="kubetag")["Items"]
        return sum(item["pk"]["S"] == "part" for item in found)

    for size, expected in ((800_000, 3), (500_000, 2), (10, 0), (500_000, 2)):
        with stack.table.lease(PLACE) as lease:
            lease.record.notes = notes = [os.urandom(size).hex()]
        assert (stack.table.records()[PLACE].notes == notes, parts()) == (True, expected)
    stack.table.forget(PLACE)
    assert parts() == 0


def test_a_reader_that_meets_a_record_as_its_parts_are_replaced_reads_the_new_one(start, monkeypatch):
    stack, _ = start()
    monkeypatch.setattr(items, "PART_BYTES", 100)
    table = items.Items(stack.aws, "kubetag")
    for label in ("old", "new"):
        earlier = list(table.query("state"))
        with stack.table.lease(PLACE) as lease:
            lease.record.label = label
    assert table.unpack(earlier[0], dict)["label"] == "new"


def test_bulk_events_that_meet_a_busy_vpc_are_queued_again_in_messages_that_fit(start):
    stack, wire = start()
    net = healthy(stack.aws)
    ids = [{"resourceId": each} for each in (net.vpc, *(f"sg-{n:017x}" for n in range(199)))]
    requests = ({"resourcesSet": {"items": ids}, "tagSet": {"items": [{"key": f"k{n}"}]}} for n in range(100))
    with stack.table.lease(PLACE._replace(vpc=net.vpc)):
        stack.hear(*(TERRAFORM.event("ec2", "CreateTags", request) for request in requests))
    sent = [json.loads(call.body)["MessageBody"] for call in wire.calls if call.name == "SendMessage"]
    assert max(map(len, sent)) < 256 * 1024 < sum(map(len, sent))
    assert sum(len(json.loads(body)["hints"]) for body in sent) == 100
    stack.run(HOUR)
    assert stack.dead_letters == []


def test_labels_that_are_denied_back_off_and_take_nobody_elses_turn(start):
    stack, wire = start(LABELS)
    net = healthy(stack.aws)
    balancers = [service_balancer(net, name) for name in ("a-denied", "b-denied", "c-denied", "d", "e")]
    wire.deny("AddTags", when=lambda call: "denied" in call.body)
    stack.sweep()
    stack.run(5 * MINUTE)
    assert ["team" in net.tags(each) for each in balancers] == [False] * 3 + [True] * 2
    assert open_rules(stack) == ["lb-label-missing"] * 3
    sweeps(stack, 12)
    assert wire.writes == 2 + 3 * 5  # Not 13 times each.
    wire.mend()
    sweeps(stack, 1, 6 * HOUR)
    stack.run(5 * MINUTE)
    assert open_rules(stack) == []


def test_a_write_that_keeps_failing_with_any_code_is_reported_and_hides_no_other_finding(start):
    stack, wire = start()
    net = healthy(stack.aws)
    stack.sweep()
    net.untag(net.subnets["private-a"], INTERNAL_ELB)
    net.tag(net.vpc, {BLUE: "yes"})
    wire.fail("CreateTags", "OperationNotPermitted")
    stack.sweep()
    assert told(stack) == [["opened cluster-tag-value"]]
    stack.run(QUIET + 3 * MINUTE)
    (alert,) = stack.alerts()
    assert "OperationNotPermitted" in next(f["refusal"] for f in alert["findings"] if f["rule"] == "role-missing")
    sweeps(stack, 4, DAY // 4)
    assert (wire.writes, stack.alerts(), stack.dead_letters) == (3 + 4, [], [])


def test_a_subnet_that_cannot_be_tagged_does_not_keep_the_others_of_its_call_untagged(start):
    stack, wire = start()
    net = healthy(stack.aws)
    bad, *good = sorted(net.subnet(f"public-{zone}", zone, "public") for zone in "cde")
    wire.deny("CreateTags", when=lambda call: bad in call.body)
    sweeps(stack, 2)
    stack.run(5 * MINUTE)
    assert [ELB in net.tags(each) for each in (bad, *good)] == [False, True, True]


def test_a_member_with_sts_off_in_the_hubs_region_is_reached_where_it_cannot_be_off(start):
    _, wire = start()
    wire.fail("AssumeRole", "RegionDisabledException", 403, when=lambda call: call.region != "us-east-1")
    member = Accounts(home().in_region("eu-west-1"), "kubetag-member").reach("222222222222", "eu-west-1")
    assert member.client("sts").get_caller_identity()["Account"] == "222222222222"


@pytest.mark.parametrize(("waited", "said"), [(31 * MINUTE, [["opened slow-sweeps"]]), (29 * MINUTE, [])])
def test_sweeps_that_take_most_of_their_interval_are_reported_with_the_setting_to_change(start, waited, said):
    stack, _ = start()
    stack.call(sweep.handler, {}, 60)
    stack.now += waited
    stack.run()
    alerts = stack.alerts()
    assert [[f"{each['status']} {each['rule']}" for each in alert["findings"]] for alert in alerts] == said
    assert all("sweep.concurrency" in alert["text"] for alert in alerts)
    sweeps(stack, 2)
    assert open_rules(stack) == []


def test_status_shows_the_last_event_and_drops_what_the_policy_no_longer_covers(start, cli):
    stack, _ = start()
    net = healthy(stack.aws)
    with stack.table.lease(Place(ACCOUNT, "eu-west-1")) as lease:
        lease.record.swept_at = stack.now
    stack.sweep()
    (sweep,) = cli("status", "--format", "json").json["sweeps"]
    assert (sweep["region"], sweep["last_event"]) == (REGION, None)
    stack.hear(TERRAFORM.create_tags(net.vpc, {"Name": "blue-vpc"}))
    assert cli("status", "--format", "json").json["sweeps"][0]["last_event"] == sweep["time"]


def test_the_doctors_call_is_noted_and_causes_no_read(start):
    stack, wire = start()
    stack.hear(TERRAFORM.delete_tags("vpc-0a", "kubetag-doctor-0a1b"))
    assert (stack.table.records()[Place(ACCOUNT, REGION)].probes, wire.reads) == (["kubetag-doctor-0a1b"], 0)


def test_a_vpc_over_the_planning_budget_writes_nothing_says_so_and_delays_no_other(start, monkeypatch):
    stack, _ = start("{mode: enforce, clusters: [{name: '*', network: shared}]}")
    small, large = healthy(stack.aws, "small"), healthy(stack.aws, "large")

    def on_a_budget(vpc, *rest):
        monkeypatch.setattr(planner, "BUDGET", 1 if vpc.id == large.vpc else 10_000)
        return plan.make_plan(vpc, *rest)

    monkeypatch.setattr(reconcile, "make_plan", on_a_budget)
    stack.sweep()
    stack.run(HOUR)
    assert cluster_key("small") in small.tags(small.subnets["public-a"])
    assert large.tags(large.subnets["public-a"]).keys() == {"Name", ELB}
    findings = [finding for alert in stack.alerts() for finding in alert["findings"]]
    assert [each["vpc"] for each in findings if each["rule"] == "planning-budget"] == [large.vpc]


def test_a_sweep_plans_a_vpc_once_before_it_writes_and_once_after(start, monkeypatch):
    stack, wire = start(DECLARED)
    healthy(stack.aws).subnet("public-c", "c", "public")
    stack.table.hold(Hold(ACCOUNT, REGION, "subnet-0other", ELB, "undo", Actor("operator"), 0))
    planned = []
    monkeypatch.setattr(reconcile, "make_plan", lambda vpc, *rest: planned.append(vpc) or plan.make_plan(vpc, *rest))
    stack.sweep()
    assert (wire.writes, sum(bool(vpc.clusters) for vpc in planned)) == (1, 2)
