"""Which findings are news, and when their alert may go out."""

import pytest

from kubetag.alerts import ledger
from kubetag.findings import Severity
from kubetag.policy.model import AlertSettings
from kubetag.state.formats import reported
from kubetag.state.record import Record, Setback
from tests.builders import NOW
from tests.state.scene import DAY, QUIET, SLOT, SUBNET, finding

SETTINGS, A, B = AlertSettings(), finding("a"), finding("b")


def send(record, findings, after=0, wait=0, held=()):
    now = NOW + after
    ledger.update(record, findings, lambda _: wait, now, held)
    items = ledger.news(record, SETTINGS, now)
    ledger.mark_alerting(record, items, now)
    ledger.mark_alerted(record, items, now)
    return [(status, each.id.removeprefix("role-missing ")) for status, each in items]


def test_a_finding_is_news_when_it_opens_a_week_later_and_when_it_has_stayed_away():
    record = Record()
    assert send(record, [A]) == [("opened", "a")]
    assert send(record, [A], 7 * DAY - 1) == []
    assert send(record, [A], 7 * DAY) == [("reminder", "a")]
    assert send(record, [], 8 * DAY, wait=None) == []
    assert [send(record, [], 9 * DAY + late, wait=900) for late in (0, 899, 900)] == [[], [], [("resolved", "a")]]
    assert record.open == {}


def test_a_finding_that_comes_back_before_it_is_resolved_is_no_news():
    record = Record()
    assert [send(record, found, n, wait=900) for n, found in enumerate([[A], [], [A]])] == [[("opened", "a")], [], []]
    assert record.open_findings() == [(A, NOW)]


@pytest.mark.parametrize(
    ("later", "news"),
    [
        (A._replace(severity=Severity.CRITICAL), [("worsened", "a")]),
        (A._replace(resources=(SUBNET, "subnet-2")), [("worsened", "a")]),
        (A._replace(resources=(SUBNET, "i-2")), []),
        (A._replace(problem="other words"), []),
    ],
)
def test_it_is_worse_when_it_is_graver_or_has_spread_beyond_nodes(later, news):
    record = Record()
    send(record, [A])
    assert send(record, [later], 1) == news


def test_what_is_below_the_minimum_severity_is_no_news_fixed_or_not():
    record, info = Record(), A._replace(severity=Severity.INFO)
    record.fixed = [reported(info), reported(B)]
    assert (send(record, [info]), send(record, [], 1)) == ([("fixed", "b")], [])


def test_a_finding_that_we_fixed_is_not_also_resolved():
    record = Record()
    send(record, [A, B])
    record.fixed = [reported(A)]
    assert send(record, [], 1) == [("resolved", "b"), ("fixed", "a")]


def test_only_the_finding_about_to_be_fixed_is_held_back_and_not_for_ever():
    record = Record()
    assert send(record, [A, B], held={A.key}) == [("opened", "b")]
    assert send(record, [A, B], ledger.PATIENCE - 1, held={A.key}) == []
    record.event_at = record.built_at = NOW + ledger.PATIENCE
    assert ledger.quiet_until(record, SETTINGS, NOW + ledger.PATIENCE) == 0
    assert send(record, [A, B], ledger.PATIENCE, held={A.key}) == [("opened", "a")]


@pytest.mark.parametrize("begun", [True, False])
def test_a_finding_is_resolved_aloud_only_if_its_alert_may_have_gone_out(begun):
    record = Record()
    ledger.update(record, [A], lambda _: 0, NOW)
    if begun:
        ledger.mark_alerting(record, ledger.news(record, SETTINGS, NOW), NOW)
        assert record.news_since == NOW
    assert send(record, [], 1) == [("resolved", "a")] * begun


def test_findings_that_a_later_release_groups_are_neither_resolved_nor_new():
    record = Record()
    send(record, [A._replace(severity=Severity.CRITICAL)])
    send(record, [A, B], DAY)
    both = finding("both", replaces=(A.key, B.key), resources=(SUBNET, "subnet-2"), severity=Severity.CRITICAL)
    assert send(record, [both], 2 * DAY, wait=None) == []
    assert [(each.key, since) for each, since in record.open_findings()] == [(both.key, NOW)]
    assert send(record, [both], 7 * DAY) == [("reminder", "both")]


def test_a_finding_does_not_take_the_place_of_one_that_is_still_found():
    record = Record()
    send(record, [A])
    assert send(record, [A, B._replace(replaces=(A.key,))], 1) == [("opened", "b")]


FAILED = {"setbacks": {SLOT: Setback(1, 0, "denied", True)}, "writing_until": NOW + 60}


@pytest.mark.parametrize(
    ("found", "state", "until"),
    [
        ([A], {"event_at": NOW, "streak": 9}, None),
        ([A], {"event_at": NOW, "streak": 10}, QUIET),
        ([A], {"built_at": NOW}, QUIET),
        ([A], {"unassociated": {SUBNET: NOW - 30}}, QUIET - 30),
        ([A], {"built_at": NOW, "news_since": NOW - 3500}, 100),
        ([A], FAILED, None),
        ([A._replace(refusal="denied")], FAILED, 60),
        ([A._replace(refusal="harm", resources=("subnet-2",))], FAILED, None),
        ([], {"built_at": NOW, "streak": 3}, None),
        ([], {"built_at": NOW, "streak": 4}, QUIET),
        ([], {"writing_until": NOW + 60}, 60),
    ],
)
def test_news_waits_while_the_network_is_being_built_and_a_lone_fix_does_not(found, state, until):
    record = Record(fixed=[reported(B)], **state)
    ledger.update(record, found, lambda _: 0, NOW)
    assert max(0, ledger.quiet_until(record, SETTINGS, NOW) - NOW) == (until or 0)


def test_a_grouped_finding_is_resolved_aloud_if_an_alert_about_a_part_of_it_may_have_gone_out():
    record = Record()
    ledger.update(record, [A], lambda _: 0, NOW)
    ledger.mark_alerting(record, ledger.news(record, SETTINGS, NOW), NOW)
    ledger.update(record, [B._replace(replaces=(A.key,))], lambda _: 0, NOW)
    assert (send(record, [], 1), record.news_since) == ([("resolved", "b")], 0)


def test_each_finding_that_is_gone_is_resolved_when_its_own_rule_can_tell():
    record, known = Record(), finding("known")
    send(record, [A, B, known])
    ledger.update(record, [A], lambda each: 0 if each.id == known.key else None, NOW + 1)
    assert ledger.news(record, SETTINGS, NOW + 1) == [("resolved", reported(known))]


def test_a_finding_that_only_events_show_is_taken_over_by_no_other():
    record = Record()
    send(record, [A])
    record.open[A.key].confirmed, record.open[A.key].last_seen = False, NOW
    assert send(record, [finding("other", resources=A.resources)], 1, wait=None) == [("opened", "other")]
