"""Rules, then the gate: from one VPC to its findings and the calls that are safe to make. Pure."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from kubetag.commands import with_command
from kubetag.controllers.effect import between, exposed_clusters
from kubetag.estate.model import Vpc
from kubetag.findings import Change, Finding
from kubetag.gate.order import Call, flat
from kubetag.planner import Only, OverBudget, Planner, WhyWithheld, Withheld, for_a_person, for_the_functions
from kubetag.policy.model import Policy
from kubetag.refusal import Refusal
from kubetag.rules.approval import with_approval
from kubetag.rules.base import Context
from kubetag.rules.book import run_rules
from kubetag.rules.exceptions import Excepted
from kubetag.rules.memory import FIGHT, NOTHING, Memory
from kubetag.wording import listing, sentences

COMMANDS_BUDGET = 100_000
"""What the gate may simulate for the commands in one VPC's findings, counted as `planner.BUDGET` is."""


class Plan(NamedTuple):
    vpc: Vpc
    findings: list[Finding]
    """What is wrong before any call is made."""
    calls: list[Call]
    """In the order that they must be made."""
    refusals: Mapping[Change, Refusal | Withheld] = {}
    notes: tuple[str, ...] = ()
    excepted: tuple[Excepted, ...] = ()
    approvals: Mapping[Change, str] = {}
    """Those that passed the gate and need approval, with what could happen. Unattended, they are not in `calls`."""

    @property
    def changes(self) -> list[Change]:
        return flat(self.calls)

    @property
    def refused(self) -> dict[Change, str]:
        """The refusals, in words."""
        return {change: str(why) for change, why in self.refusals.items()}

    @property
    def waiting(self) -> frozenset[Change]:
        """The refused changes that wait for the network to be quiet."""
        return self.withheld(WhyWithheld.CHANGING)

    def withheld(self, why: WhyWithheld) -> frozenset[Change]:
        return frozenset(c for c, each in self.refusals.items() if isinstance(each, Withheld) and each.why is why)


def make_plan(vpc: Vpc, policy: Policy, now: float, memory: Memory = NOTHING, only: Only = None) -> Plan:
    """What `mode: enforce` would do. Whether anything is written is decided where the calls are made.

    Changes that fail `only` are kept from the gate, which then judges the rest without them.
    """
    context = Context(vpc, policy, now, memory)
    found, excepted = run_rules(context), context.exceptions.used
    planner, approvals = (for_the_functions if memory.unattended else for_a_person)(context, found, only)
    plan = Plan(vpc, [], planner.calls, planner.refusals, tuple(_notes(planner)), tuple(excepted), approvals)
    findings = _linked(_with_refusals(list(planner.findings.values()), plan, memory))
    return plan._replace(findings=_with_commands(findings, plan, context, planner))


def _with_refusals(findings: list[Finding], plan: Plan, memory: Memory) -> Iterator[Finding]:
    """Adds its refusals to each finding, and drops one that a `tag-fight` already reports in full."""
    fighting = any(finding.rule == FIGHT for finding in findings)
    fought = {slot for slot, hold in memory.holds.items() if hold.cause == FIGHT} if fighting else set()
    for finding in findings:
        changed, slots = {change.resource for change in finding.changes}, {change.slot for change in finding.changes}
        if slots and slots <= fought and changed.issuperset(finding.resources):
            continue
        reasons = list(dict.fromkeys(plan.refusals[change] for change in finding.changes if change in plan.refusals))
        yield finding._replace(refusal=" Also ".join(map(str, reasons[:2])) or None)


def _with_commands(findings: list[Finding], plan: Plan, context: Context, planner: Planner) -> list[Finding]:
    """The smallest go first, in case the budget runs out."""
    planner.budget.left = COMMANDS_BUDGET
    planned, result = set(plan.changes), list(findings)
    forbidden = plan.withheld(WhyWithheld.FORBIDDEN)
    for n, finding in sorted(enumerate(findings), key=lambda pair: len(pair[1].by_hand)):
        if reasons := [plan.approvals[change] for change in finding.changes if change in plan.approvals]:
            result[n] = with_approval(finding, plan.vpc, max(reasons, key=len), planner.passed or planned)
            continue
        finding = finding._replace(by_hand=tuple(each for each in finding.by_hand if each not in forbidden))
        try:
            result[n] = with_command(finding, context, planner.gate, planned, plan.refusals)
        except OverBudget:
            unchecked = "This VPC has too many findings to check a command for each: try it with `kubetag explain`."
            result[n] = finding._replace(fix=sentences(finding.fix, unchecked))
    return result


def _linked(found: Iterable[Finding]) -> list[Finding]:
    """Each consequence names the first cause of its chain, and only a finding that is reported."""
    findings = {finding.key: finding for finding in found}
    for key, finding in findings.items():
        if finding.cause:
            cause = findings.get(finding.cause)
            findings[key] = finding._replace(cause=(cause.cause or cause.key) if cause else None)
    return list(findings.values())


def _notes(planner: Planner) -> Iterator[str]:
    """What the changes do beyond fixing their findings."""
    changes = [change for change in flat(planner.calls) if change.on_subnet]
    if not changes:
        return
    gate = planner.gate
    before, after = gate.simulation, gate.simulation.after(changes)
    exposed = exposed_clusters(between(before.placements, after.placements))
    if opened := {cluster.name for cluster in gate.vpc.clusters}.intersection(exposed):
        yield (
            f"With these changes, any internet-facing load balancer that is pending in {listing(sorted(opened))} will "
            "be created. To forbid that, give the public subnets `roles: []` in the policy."
        )
    yield from map(str, gate.widenings(after.vpc))
