"""Tag wars, pause, holds, labels and the journal."""

import pytest

from kubetag.hints import Actor
from kubetag.rules.memory import Hold
from kubetag.sandbox.calls import CONSOLE, TERRAFORM
from kubetag.sandbox.cloud import ACCOUNT, REGION
from tests.keys import ELB
from tests.service.rig import (
    DAY,
    DECLARED,
    HOUR,
    MINUTE,
    QUIET,
    healthy,
    said,
    service_balancer,
    sweeps,
    told,
)
from tests.service.wire import Crash, crash, crash_after

LABELS = "{mode: enforce, inherit_labels: [team], limits: {labels_per_run: 2}}"


@pytest.fixture
def war(start):
    """A subnet that lacks its role."""
    stack, wire = start(DECLARED)
    net = healthy(stack.aws)
    return stack, wire, net, net.subnet("public-c", "c", "public")


def strip(stack, net, subnet, wait=QUIET):
    net.untag(subnet, ELB)
    stack.hear(TERRAFORM.delete_tags(subnet, ELB))
    stack.run(wait)


def outcomes(stack):
    return [entry.outcome for entry in stack.table.entries()]


def test_a_tag_that_is_stripped_again_and_again_is_put_back_once_when_that_stops(war):
    stack, wire, net, subnet = war
    stack.sweep()
    for _ in range(50):
        strip(stack, net, subnet, 0)
    stack.run(HOUR)
    assert (wire.writes, ELB in net.tags(subnet), stack.table.holds()) == (2, True, [])


@pytest.mark.parametrize("pause", [6 * MINUTE, 20 * MINUTE])
def test_fifty_strips_cost_two_writes_and_one_fight_alert(war, pause):
    stack, wire, net, subnet = war
    stack.sweep()
    for _ in range(50):
        strip(stack, net, subnet, pause)
    sweeps(stack, 2)
    alerts = stack.alerts()
    assert wire.writes == 2
    assert list(map(said, alerts)) == [["fixed role-missing"], ["fixed role-missing"], ["opened tag-fight"]]
    assert "network-ci/session using Terraform" in alerts[-1]["findings"][0]["problem"]
    assert "ignore_tags" in alerts[-1]["findings"][0]["fix"]


@pytest.mark.parametrize("denied", [None, "DescribeNatGateways"])
def test_sweeps_alone_end_a_fight_even_while_an_unrelated_read_is_denied(war, denied):
    stack, wire, net, subnet = war
    wire.deny(denied)
    for _ in range(4):
        net.untag(subnet, ELB)
        sweeps(stack, 1)
    assert wire.writes == 2
    assert [hold.cause for hold in stack.table.holds()] == ["tag-fight"]


def test_removals_more_than_a_week_apart_are_no_fight(war):
    stack, wire, net, subnet = war
    stack.sweep()
    for _ in range(3):
        stack.run(7 * DAY + 1)
        strip(stack, net, subnet)
    assert (wire.writes, stack.table.holds()) == (4, [])


def test_reads_that_lag_behind_a_write_are_no_fight(war):
    stack, wire, _, subnet = war
    late = TERRAFORM.delete_tags(subnet, ELB)
    stack.run(MINUTE)
    stack.sweep()

    def lag(_, answer):
        for each in answer["Subnets"]:
            each["Tags"] = [tag for tag in each["Tags"] if each["SubnetId"] != subnet or tag["Key"] != ELB]

    wire.edit["DescribeSubnets"] = lag
    for _ in range(4):
        stack.run(2)
        stack.hear(late)
    wire.mend()
    stack.run(HOUR)
    assert stack.table.holds() == []
    assert wire.writes <= 2
    assert "tag-fight" not in str(told(stack))


def test_releasing_a_fights_hold_lets_the_tag_be_written_again(war):
    stack, _, net, subnet = war
    stack.sweep()
    strip(stack, net, subnet)
    strip(stack, net, subnet)
    stack.alerts()
    stack.table.release(*stack.table.holds())
    sweeps(stack, 1)
    assert net.tags(subnet)[ELB] == "1"
    assert told(stack) == [["fixed role-missing", "resolved tag-fight"]]


@pytest.mark.parametrize("stripped_before", [True, False])
def test_an_undone_tag_stays_off_while_held_and_counts_as_no_strike(war, stripped_before):
    stack, _, net, subnet = war
    stack.sweep()
    if stripped_before:
        strip(stack, net, subnet)
    hold = Hold(ACCOUNT, REGION, subnet, ELB, "undo", Actor("operator"), stack.now)
    stack.table.hold(hold)
    strip(stack, net, subnet)
    sweeps(stack, 1)
    assert ELB not in net.tags(subnet)
    assert stack.table.holds() == [hold]
    assert "kubetag holds release" in stack.alerts()[-1]["text"]
    stack.table.release(hold)
    sweeps(stack, 1)
    strip(stack, net, subnet)
    assert net.tags(subnet)[ELB] == "1"


def test_a_pause_stops_events_and_sweeps_from_writing_until_it_ends(war):
    stack, wire, net, subnet = war
    stack.table.pause("operator", "migration")
    stack.hear(TERRAFORM.create_subnet(net.vpc, subnet))
    sweeps(stack, 1)
    (alert,) = stack.alerts()
    assert (wire.writes, alert["findings"][0]["refusal"]) == (0, "kubetag is paused.")
    stack.table.resume()
    sweeps(stack, 1)
    assert (wire.writes, told(stack)) == (1, [["fixed role-missing"]])


def test_a_write_is_in_the_journal_before_it_is_made_with_its_old_value_rule_and_cause(start):
    stack, wire = start()
    net = healthy(stack.aws)
    subnet = net.subnet("public-c", "c", "public", {ELB: "true"})
    before = []
    wire.once("CreateTags", lambda _: before.extend(stack.table.entries()))
    stack.hear(CONSOLE.create_tags(subnet, {ELB: "true"}))
    stack.run(QUIET)
    (entry,) = before
    assert (entry.outcome, tuple(change[:5] for change in entry.changes)) == (
        "intended",
        ((subnet, ELB, "true", "1", "role-value"),),
    )
    assert entry.cause.startswith("CreateTags by arn:aws:sts::123456789012:assumed-role/platform-admin")
    assert outcomes(stack) == ["written"]


def test_nothing_is_written_while_the_journal_cannot_be(war):
    stack, wire, _, _ = war
    wire.fail("PutItem", "InternalServerError", 500, when=lambda call: "journal" in call.body)
    stack.sweep()
    assert (sum("journal" in call.body for call in wire.calls), wire.writes) == (6, 0)


def test_a_write_that_took_effect_but_answered_with_an_error_is_not_journalled_as_failed(war):
    stack, wire, _, _ = war
    wire.intercept["CreateTags"] = lambda call: call.send() and call.error("InternalError", 500)
    stack.sweep()
    stack.run(HOUR)
    assert (outcomes(stack), told(stack)) == (["intended"], [["fixed role-missing"]])


@pytest.mark.parametrize("mishap", [crash, crash_after])
def test_a_crash_at_a_write_ends_in_the_tag_and_one_alert(war, mishap):
    stack, wire, net, subnet = war
    wire.once("CreateTags", mishap)
    with pytest.raises(Crash):
        stack.hear(TERRAFORM.create_subnet(net.vpc, subnet))
    stack.run(HOUR)
    assert (net.tags(subnet)[ELB], told(stack)) == ("1", [["fixed role-missing"]])


def test_a_denied_write_is_told_and_a_persons_own_fix_is_not_claimed(war):
    stack, wire, net, subnet = war
    wire.deny("CreateTags")
    stack.sweep()
    assert "the call failed: AccessDenied" in stack.alerts()[0]["text"]
    assert (outcomes(stack), stack.waiting) == (["failed"], [])
    net.tag(subnet, {ELB: "1"})
    sweeps(stack, 1)
    assert told(stack) == [["resolved role-missing"]]


def set_team(net, team):
    eks = net.aws.client("eks")
    eks.tag_resource(resourceArn=eks.describe_cluster(name="blue")["cluster"]["arn"], tags={"team": team})


def test_labels_are_paced_and_those_waiting_raise_no_finding(start):
    stack, wire = start(LABELS)
    net = healthy(stack.aws)
    set_team(net, "shop")
    balancers = [service_balancer(net, f"web-{n}") for n in range(5)]
    stack.sweep()
    assert wire.writes == 2
    stack.run(MINUTE)
    assert wire.writes == 4
    stack.run(HOUR)
    assert [net.tags(each)["team"] for each in balancers] == ["shop"] * 5
    assert told(stack) == [["fixed lb-label-missing"] * 5]


def test_paced_labels_that_are_all_denied_share_one_alert_and_are_not_tried_all_hour(start):
    stack, wire = start(LABELS)
    net = healthy(stack.aws)
    set_team(net, "shop")
    for n in range(3):
        service_balancer(net, f"web-{n}")
    wire.deny("AddTags")
    stack.sweep()
    stack.run(HOUR)
    assert (told(stack), wire.writes) == ([["opened lb-label-missing"] * 3], 3)


def test_a_label_is_replaced_only_where_kubetag_wrote_the_old_value(start):
    stack, _ = start(LABELS)
    net = healthy(stack.aws)
    set_team(net, "shop")
    ours, theirs = service_balancer(net, "ours"), service_balancer(net, "theirs", {"team": "shop"})
    stack.sweep()
    set_team(net, "payments")
    sweeps(stack, 1)
    assert [net.tags(each)["team"] for each in (ours, theirs)] == ["payments", "shop"]
    assert told(stack)[-1] == ["fixed lb-label-missing", "opened lb-label-missing"]
