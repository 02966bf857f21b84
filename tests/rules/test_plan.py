"""From findings to calls: what waits, what is withheld, the limits, and how findings are linked."""

import json

import pytest

from kubetag import planner
from kubetag.findings import Change
from kubetag.hints import Actor
from kubetag.plan import make_plan
from kubetag.planner import OVER_BUDGET, TOO_MANY, WhyWithheld
from kubetag.rules.memory import FIGHT, NOTHING, Hold, Memory
from kubetag.tags import ELB, INTERNAL_ELB, cluster_key
from tests.builders import (
    ACCOUNT,
    BLUE,
    GREEN,
    NOW,
    ODD,
    PRIVATE,
    PUBLIC,
    REGION,
    arn,
    bare,
    ccm_tags,
    declare,
    policy_of,
    tagged,
)

CHANGING = Memory(unattended=True, changing="the network is changing.")
SHARED = "clusters: [{name: blue, network: shared}]\n"
LABELLED = "clusters: [{name: blue, labels: {team: shop}}]\n"
GONE = cluster_key("gone")
REMOVE_STALE = "rules: {stale-cluster-tag: fix}\n"
LONG_GONE = Memory(untraced_since={"gone": 0}, complete_since=0)


def reasons(plan):
    return {(change.resource, change.key): each.why for change, each in plan.refusals.items()}


def holding(cause, key, *resources, memory=NOTHING):
    holds = [Hold(ACCOUNT, REGION, each, key, cause, Actor("ci"), NOW) for each in resources]
    return memory._replace(holds={hold.slot: hold for hold in holds})


def test_in_a_changing_network_declared_roles_are_written_and_inferred_ones_wait():
    plan = bare().tag(PUBLIC, ODD).eks().plan(declare("elb"), CHANGING)
    assert [change.resource for change in plan.changes] == PUBLIC
    assert sorted(change.resource for change in plan.waiting) == PRIVATE
    assert [finding.refusal for finding in plan.findings] == [None, "the network is changing."]
    assert set(plan.refused.values()) == {"the network is changing."}


def test_a_declared_tag_that_someone_removed_waits_too():
    net, removed = tagged().subnet("x-c", "igw", ODD).eks(), frozenset({f"subnet-x-c {ELB}"})
    assert net.writes(declare("elb"), memory=CHANGING._replace(removed=removed)) == {}
    assert net.writes(declare("elb"), memory=Memory(removed=removed)) == {"subnet-x-c": {ELB: "1"}}


def test_a_cluster_tag_waits_with_the_role_that_it_follows_and_other_tags_do_not():
    policy = SHARED + "require: [{match: {tags: {Tier: odd}}, tags: {team: a}}]\nrules: {tag-required: fix}"
    plan = tagged().subnet("x-c", "igw", ODD).eks().plan(policy, CHANGING)
    assert {change.key for change in plan.waiting} == {ELB, BLUE}
    assert {(c.resource, c.key) for c in plan.changes} == {
        ("subnet-x-c", "team"),
        *((e, BLUE) for e in PUBLIC + PRIVATE),
    }


def test_a_cluster_tag_does_not_wait_for_a_role_that_is_held_nor_for_another_tag():
    plan = tagged().subnet("x-c", "igw").eks().plan(SHARED, holding("undo", ELB, "subnet-x-c"))
    assert plan.waiting == frozenset()
    assert (
        "follows a role" in plan.refused[Change("subnet-x-c", BLUE, None, "shared", "cluster-tag-missing", False, True)]
    )
    net = tagged().tag(PUBLIC, {GONE: "shared"}).eks()
    plan = net.plan(SHARED + REMOVE_STALE, LONG_GONE._replace(unattended=True, changing="x"))
    assert ({change.key for change in plan.waiting}, [change.resource for change in plan.changes]) == ({GONE}, PUBLIC)


@pytest.mark.parametrize(
    ("memory", "why", "said"),
    [
        (holding("undo", ELB, "subnet-x-c", memory=CHANGING), WhyWithheld.HELD, "`kubetag holds release subnet-x-c`"),
        (CHANGING._replace(postponed={f"subnet-x-c {ELB}": "it failed."}), WhyWithheld.POSTPONED, "it failed."),
    ],
)
def test_a_change_that_a_quiet_network_would_not_release_is_not_waiting(memory, why, said):
    plan = tagged().subnet("x-c", "igw").eks().plan(memory=memory)
    assert (reasons(plan), plan.waiting, plan.changes) == ({("subnet-x-c", ELB): why}, frozenset(), [])
    assert said in plan.findings[0].refusal


def test_a_forbidden_key_is_never_written_or_suggested_but_may_be_removed():
    forbid = "forbid: [{match: {vpc: '*'}, keys: ['kubernetes.io/cluster/*']}]\n"
    plan = tagged().eks().plan(SHARED + forbid)
    assert (set(reasons(plan).values()), plan.changes, plan.findings[0].command) == ({WhyWithheld.FORBIDDEN}, [], "")
    net = tagged().tag(PUBLIC, {GONE: "shared"})
    assert list(net.writes(forbid + REMOVE_STALE, memory=LONG_GONE)) == PUBLIC


def test_changes_that_were_not_approved_are_kept_from_the_gate_which_judges_the_rest_alone():
    def approving(*subnets):
        return make_plan(bare().eks().vpc(), policy_of(""), NOW, only=lambda change: change.resource in subnets)

    assert [change.resource for change in approving(*PUBLIC).changes] == PUBLIC
    assert reasons(approving(*PUBLIC)) == {(each, INTERNAL_ELB): WhyWithheld.LATER for each in PRIVATE}
    assert approving("subnet-pub-a").changes == []


@pytest.mark.parametrize(("cap", "written"), [(5, 5), (4, 5), (3, 1)])
def test_the_cap_counts_network_tags_and_not_labels(cap, written):
    plan = bare().eks().balancer("web", ccm_tags()).plan(LABELLED + f"limits: {{max_changes: {cap}}}")
    assert len(plan.changes) == written
    assert [each.rule for each in plan.findings].count(TOO_MANY) == (written == 1)


def second_round():
    """Once its stale tag is gone, the subnet is no longer hidden and can get its role."""
    return tagged().subnet("x-c", "igw", {GONE: "shared"}).eks()


def test_what_a_fix_makes_possible_is_planned_after_it_with_its_finding():
    net = second_round()
    plan = net.plan(REMOVE_STALE, LONG_GONE)
    assert [(change.key, change.new) for change in plan.changes] == [(GONE, None), (ELB, "1")]
    assert [finding.changes for finding in plan.findings] == plan.calls
    assert net.write(plan.changes).findings(policy=REMOVE_STALE, memory=LONG_GONE) == []


def test_a_later_round_adds_its_change_to_the_finding_that_is_there():
    plan = second_round().subnet("y-d", "igw").plan(REMOVE_STALE, LONG_GONE)
    (finding,) = [each for each in plan.findings if each.rule == "role-missing"]
    assert finding.resources == tuple(change.resource for change in finding.changes) == ("subnet-y-d", "subnet-x-c")


def test_the_cap_counts_all_rounds_and_drops_the_earlier_ones():
    plan = second_round().plan(REMOVE_STALE + "limits: {max_changes: 1}", LONG_GONE)
    assert (plan.changes, set(reasons(plan).values())) == ([], {WhyWithheld.TOO_MANY})
    assert "--max-changes 2" in plan.findings[-1].fix


def test_a_label_is_planned_once_however_many_rounds_there_are():
    plan = second_round().balancer("web", ccm_tags(), kind="network").plan(REMOVE_STALE + LABELLED, LONG_GONE)
    assert [change.key for change in plan.changes] == [GONE, ELB, "team"]


def test_a_rule_that_only_alerts_writes_nothing_in_a_later_round():
    policy = "rules: {stale-cluster-tag: fix, role-missing: alert}"
    assert second_round().writes(policy, memory=LONG_GONE) == {"subnet-x-c": {GONE: None}}


def test_where_two_rules_want_one_tag_the_second_run_writes_nothing():
    policy = LABELLED + "require: [{resource: load-balancer, match: {vpc: '*'}, tags: {team: bank}}]\n"
    net = tagged().eks().balancer("web", ccm_tags())
    assert net.writes(policy + "rules: {tag-required: fix}") == {arn("web"): {"team": "shop"}}


def test_a_vpc_over_its_budget_writes_nothing_says_so_and_keeps_its_findings(monkeypatch):
    net = second_round().balancer("web", ccm_tags(), kind="network")
    whole = net.plan(REMOVE_STALE + LABELLED, LONG_GONE)
    plans = []
    for budget in range(0, 100, 5):
        monkeypatch.setattr(planner, "BUDGET", budget)
        plans.append(net.plan(REMOVE_STALE + LABELLED, LONG_GONE))
    assert plans[0] != whole == plans[-1]
    for plan in (each for each in plans if each != whole):
        assert (plan.calls, plan.notes) == ([], ())
        assert {each.rule for each in plan.findings} >= {"stale-cluster-tag", "lb-label-missing", OVER_BUDGET}
        assert all(each.refusal == "the VPC is over the planning budget." for each in plan.findings if each.changes)


def test_a_healthy_vpc_needs_no_budget(monkeypatch):
    monkeypatch.setattr(planner, "BUDGET", 0)
    assert tagged().eks().findings() == []


def test_a_consequence_names_the_first_cause_of_its_chain():
    net = tagged().tag(PUBLIC, {cluster_key("Blue"): "shared"}).eks()
    causes = {finding.rule: finding.cause for finding in net.findings()}
    typo = f"key-typo {cluster_key('Blue')}"
    assert causes == {"key-typo": None, "cluster-tag-missing": typo, "discovery-fails": typo}


def test_a_consequence_names_its_direct_cause_where_that_has_none():
    hidden, fails = tagged().tag(PUBLIC, {GREEN: "shared"}).eks().eks("green").findings()
    assert (hidden.cause, fails.cause, fails.to_json()["cause"]) == (None, hidden.key, hidden.to_json()["id"])


def test_a_finding_that_a_fight_reports_in_full_is_left_out_and_is_nobodys_cause():
    findings = bare().eks(auto_mode=True).findings(memory=holding(FIGHT, ELB, *PUBLIC))
    assert [(each.rule, each.cause) for each in findings if set(each.resources) == set(PUBLIC)] == [
        ("discovery-fails", None),
        (FIGHT, None),
    ]


@pytest.mark.parametrize(
    ("memory", "policy"),
    [
        (holding(FIGHT, ELB, "subnet-pub-a"), ""),
        (holding(FIGHT, ELB, *PUBLIC), "rules: {tag-fight: ignore}"),
        (Memory(holds={**holding(FIGHT, ELB, PUBLIC[0]).holds, **holding("undo", ELB, PUBLIC[1]).holds}), ""),
    ],
    ids=["in part", "not reported", "in part undone"],
)
def test_a_finding_stays_unless_a_fight_reports_all_of_it(memory, policy):
    assert len(bare().eks().findings("role-missing", policy, memory=memory)) == 2


def test_a_fight_over_one_zone_does_not_hide_the_question_about_another():
    net = tagged().subnets({"x-c": "igw", "x-d": "igw", "y-d": "igw"}).eks()
    assert len(net.findings("role-missing", memory=holding(FIGHT, ELB, "subnet-x-c"))) == 1


def test_a_stale_tags_removal_is_a_warning_however_short_its_wait():
    memory = Memory(untraced_since={"gone": NOW - 3600}, complete_since=0, seen_deleted=frozenset({"gone"}))
    (finding,) = tagged().tag(PUBLIC, {GONE: "shared"}).findings(policy=REMOVE_STALE, memory=memory)
    assert (finding.severity, len(finding.changes)) == ("warning", 2)


@pytest.mark.parametrize("only_vpc", [[], ["vpc-1"]], ids=["sweep", "event"])
def test_a_stale_tag_that_keeps_returning_is_a_fight_until_its_cluster_is_back(only_vpc):
    net, memory = tagged().tag(PUBLIC, {GONE: "shared"}), holding(FIGHT, GONE, *PUBLIC)
    net.snapshot.update({"OnlyVpc": only_vpc} if only_vpc else {})
    (fight,) = net.findings(FIGHT, REMOVE_STALE, memory=memory)
    assert "keeps reappearing" in fight.problem
    assert fight.command == "kubetag holds release subnet-pub-a && kubetag holds release subnet-pub-b"
    assert fight.message.endswith(f" To let kubetag change it again: {fight.command}")
    assert net.findings(FIGHT, memory=memory) == []
    assert net.eks("gone").findings(FIGHT, REMOVE_STALE, memory=memory) == []


def test_a_finding_gives_its_first_two_reasons():
    net = tagged().subnets({"x-c": "igw", "x-d": "igw", "x-e": "igw"}).eks()
    memory = Memory(postponed={f"subnet-x-{zone} {ELB}": f"{zone}." for zone in "cde"})
    assert net.findings(memory=memory)[0].refusal == "c. Also d."


def test_a_change_that_a_later_round_admits_loses_its_refusal():
    """The declared subnet would win its zone with too few addresses, until the other has the cluster's tag."""
    net = tagged().subnet("0-b", "igw", ODD, free=5).tag("subnet-pub-b", {ELB: "true"}).eks()
    plan = net.plan(SHARED + declare("elb"))
    assert ("subnet-0-b", ELB) in [(change.resource, change.key) for change in plan.calls[-1]]
    assert plan.refusals.keys().isdisjoint(plan.changes)


def test_a_rule_that_the_policy_sets_to_fix_runs_in_later_rounds():
    policy = "rules: {stale-cluster-tag: fix, role-missing: fix}"
    assert second_round().writes(policy, memory=LONG_GONE) == {"subnet-x-c": {GONE: None, ELB: "1"}}


def test_a_fight_that_was_read_from_storage_replaces_its_finding_too():
    memory = holding(json.loads(json.dumps(FIGHT)), ELB, "subnet-x-c")
    assert [each.rule for each in tagged().subnet("x-c", "igw").eks().findings(memory=memory)] == [FIGHT]
