"""Rules, then the gate: from one VPC to its findings and the calls that are safe to make. Pure."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from kubetag.controllers.effect import between, exposed_clusters
from kubetag.estate.model import Vpc
from kubetag.findings import Change, Finding, applied
from kubetag.gate.admit import Gate
from kubetag.gate.order import Call
from kubetag.gate.refusal import Refusal
from kubetag.policy.matching import TagBan
from kubetag.policy.model import Policy
from kubetag.rules.approval import Approvals, with_approval
from kubetag.rules.base import Context
from kubetag.rules.book import coverage, examine
from kubetag.rules.commands import with_command
from kubetag.rules.exceptions import Excepted
from kubetag.rules.memory import FIGHT, NOTHING, Memory
from kubetag.tags import ROLE_KEYS
from kubetag.wording import count, listing, sentences

TOO_MANY = "too-many-changes"
OVER_BUDGET = "planning-budget"
OWN_FINDINGS = (TOO_MANY, OVER_BUDGET)

BUDGET = 500_000
"""The subnets and discoveries that the gate may simulate for one VPC. It is a count, so every machine plans alike."""
COMMANDS_BUDGET = 100_000
"""The same for the commands in its findings."""
_MAX_ROUNDS = 10


class Why(StrEnum):
    HELD = "held"
    FORBIDDEN = "forbidden"
    POSTPONED = "postponed"
    APPROVAL = "approval"
    CHANGING = "changing"
    LATER = "later"
    TOO_MANY = "too-many"
    OVER_BUDGET = "over-budget"


class Withheld(NamedTuple):
    """Why a change is kept from the gate."""

    why: Why
    words: str

    def __str__(self) -> str:
        return self.words


Only = Callable[[Change], bool] | None
Wait = Callable[[Change], Refusal | Withheld | None]
_LATER = Withheld(Why.LATER, "it is left for a later run.")
_UNAPPROVED = Withheld(Why.APPROVAL, "it waits for approval.")
_WITH_UNAPPROVED = Withheld(Why.APPROVAL, "it is safe only together with a role that waits for approval.")


def _is(refusal: Refusal | Withheld | None, *whys: Why) -> bool:
    return isinstance(refusal, Withheld) and refusal.why in whys


class Plan(NamedTuple):
    vpc: Vpc
    findings: list[Finding]
    """What is wrong before any call is made."""
    calls: list[Call]
    """In the order that they must be made."""
    refusals: Mapping[Change, Refusal | Withheld] = {}
    notes: tuple[str, ...] = ()
    excepted: tuple[Excepted, ...] = ()
    over_budget: bool = False
    """The gate ran out of its budget, so nothing is written. Every rule still ran."""
    approvals: Mapping[Change, str] = {}
    """Those that passed the gate and need approval, with what could happen. Unattended, they are not in `calls`."""

    @property
    def changes(self) -> list[Change]:
        return [change for call in self.calls for change in call]

    @property
    def refused(self) -> dict[Change, str]:
        """The refusals, in words."""
        words = {why: str(why) for why in set(self.refusals.values())}
        return {change: words[why] for change, why in self.refusals.items()}

    @property
    def waiting(self) -> frozenset[Change]:
        """The refused changes that wait for the network to be quiet."""
        return self.withheld(Why.CHANGING)

    def withheld(self, why: Why) -> frozenset[Change]:
        return frozenset(c for c, each in self.refusals.items() if _is(each, why))


def make_plan(
    vpc: Vpc,
    policy: Policy,
    now: float,
    memory: Memory = NOTHING,
    only: Only = None,
    commands: bool = True,
) -> Plan:
    """What `mode: enforce` would do. Whether anything is written is decided where the calls are made.

    Changes that fail `only` are kept from the gate, which then judges the rest without them. Without `commands`, each
    finding's `fix` is advice alone.
    """
    context = Context(vpc, policy, now, memory)
    found, excepted = examine(context)
    planner, approvals = (_for_the_functions if memory.unattended else _for_a_person)(context, found, only)
    notes, over_budget = tuple(_notes(planner)), planner.over_budget
    plan = Plan(vpc, [], planner.calls, planner.refusals, notes, tuple(excepted), over_budget, approvals)
    findings = _linked(_with_refusals(list(planner.findings.values()), plan, memory))
    if commands:
        planner.budget.left = COMMANDS_BUDGET
        findings = _with_commands(findings, plan, context, planner.gate, planner.passed or set(plan.changes))
    return plan._replace(findings=findings)


def _for_a_person(context: Context, found: list[Finding], only: Only) -> tuple["_Planner", dict[Change, str]]:
    """A change that needs approval is planned, to be shown with its reason."""
    planner = _planned(context, found, only, lambda _: None)
    approvals = Approvals(context, _flat(planner.calls))
    return planner, {change: why for change in _flat(planner.calls) if (why := approvals.reason(change))}


def _for_the_functions(context: Context, found: list[Finding], only: Only) -> tuple["_Planner", dict[Change, str]]:
    """They wait for a quiet network, and for approval. They ask only for what a person's plan would hold."""
    memory, doubts, doubted = context.memory, Approvals(context, ()), set[Change]()

    def unquiet(change: Change) -> Withheld | None:
        waits = memory.changing and (change.inferred or change.slot in memory.removed)
        return Withheld(Why.CHANGING, memory.changing) if waits else None

    def noting_doubts(change: Change) -> Withheld | None:
        doubted.update([change] if doubts.reason(change) else ())
        return unquiet(change)

    planner = _planned(context, found, only, noting_doubts)
    if not doubted:
        return planner, {}
    whole, approvals = _for_a_person(context, found, only)
    passed = set(_flat(whole.calls))

    def wait(change: Change) -> Refusal | Withheld | None:
        unapproved = _UNAPPROVED if change in approvals else None
        return unquiet(change) or (unapproved if change in passed else whole.refusals.get(change, _LATER))

    planner = _planned(context, found, only, wait)
    for key, finding in whole.findings.items():
        if finding.rule in OWN_FINDINGS or not approvals.keys().isdisjoint(finding.changes):
            planner.findings[key] = finding  # As `kubetag apply` will find it.
    planner.over_budget, planner.passed = planner.over_budget or whole.over_budget, passed
    dependent = [change for change in passed if approvals and isinstance(planner.refusals.get(change), Refusal)]
    planner.refusals |= dict.fromkeys(dependent, _WITH_UNAPPROVED)
    return planner, approvals


def _planned(context: Context, found: list[Finding], only: Only, wait: Wait) -> "_Planner":
    """One write can bring a resource under an entry that forbids another, so the policy judges the result too."""
    vpc, policy, banned = context.vpc, context.policy, dict[str, TagBan]()
    while True:
        planner = _Planner(context, found, only, wait, banned)
        try:
            planner.run()
        except _OverBudget:
            planner.give_up()
        if not (planner.calls and (policy.forbid or policy.subnets)):
            return planner
        tags = applied(vpc, (change for each in planner.findings.values() for change in each.changes)).tags_by_id()
        written = (change for change in _flat(planner.calls) if change.new is not None)
        late = {c.slot: ban for c in written if (ban := policy.ban(c.resource, vpc.id, tags[c.resource], c.key))}
        if not late:
            return planner
        banned |= late


class _OverBudget(Exception):
    pass


@dataclass
class _Budget:
    left: int

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise _OverBudget


class _Planner:
    def __init__(
        self, context: Context, found: list[Finding], only: Only, wait: Wait, banned: Mapping[str, TagBan]
    ) -> None:
        self._context, self._only, self._wait, self._banned = context, only, wait, banned
        self.budget, self.over_budget = _Budget(BUDGET), False
        self.gate = Gate(context.vpc, context.policy, self.budget.spend, context.memory.had_role)
        self.findings = {finding.key: finding for finding in found}
        self.calls: list[Call] = []
        self.passed: set[Change] = set()
        """Where some wait for approval, all that a person's plan would hold."""
        self.refusals: dict[Change, Refusal | Withheld] = {}

    def run(self) -> None:
        """A subnet tag changes what the rules ask for and what the gate allows, so both run again on the simulated
        result until nothing more comes of it. That is why a second run has nothing to write."""
        context, gate, found = self._context, self.gate, list(self.findings.values())
        policy = context.policy
        fixers = [rule for rule in coverage(context.vpc.around, policy).run if rule.action(policy) == "fix"]
        for _ in range(_MAX_ROUNDS):
            wanted = self._screened(_one_for_each_tag(found))
            network = [change for change in (*_flat(self.calls), *wanted) if not change.is_label]
            if len(network) > policy.limits.max_changes:
                self._cap(network)
                wanted = [change for change in wanted if change.is_label]
            admission = gate.admit(wanted)
            self.refusals |= admission.refusals
            on_subnets = [call for call in admission.calls if call[0].on_subnet]
            self._take(on_subnets or admission.calls, found)
            if not on_subnets:
                return
            gate = Gate(applied(gate.vpc, _flat(on_subnets)), policy, self.budget.spend, context.memory.had_role)
            found, _ = examine(Context(gate.vpc, policy, context.now, context.memory), fixers)

    def give_up(self) -> None:
        vpc = self._context.vpc
        changes = [change for finding in self.findings.values() for change in finding.changes]
        self.calls, self.over_budget = [], True
        self.refusals = dict.fromkeys(changes, Withheld(Why.OVER_BUDGET, "the VPC is over the planning budget."))
        self._report(
            OVER_BUDGET,
            f"Checking {count(len(changes), 'change')} against the {count(len(vpc.subnets), 'subnet')} and "
            f"{count(len(vpc.clusters), 'cluster')} of {vpc.label} takes more work than one VPC is allowed.",
            "Nothing is written in this VPC, so that it delays no other. Its findings are still reported.",
            "Make the fixes in smaller steps: give `network: shared` to a few clusters at a time, or set some rules to "
            "alert.",
        )

    def _screened(self, changes: Iterable[Change]) -> list[Change]:
        """Those that may go to the gate. The others are entered as refused."""
        reasons = {change: self._reason_to_withhold(change) for change in changes}
        late = {
            c.resource: why for c, why in reasons.items() if c.key in ROLE_KEYS and _is(why, Why.CHANGING, Why.APPROVAL)
        }
        for change, why in reasons.items():
            reasons[change] = why or (late.get(change.resource) if change.follows_role else None)
        self.refusals |= {change: why for change, why in reasons.items() if why}
        return [change for change, why in reasons.items() if not why]

    def _reason_to_withhold(self, change: Change) -> Refusal | Withheld | None:
        context, memory, resource = self._context, self._context.memory, change.resource
        if hold := memory.holds.get(change.slot):
            release = f"`kubetag holds release {resource}` ends that."
            return Withheld(Why.HELD, f"the tag is held ({hold.cause}, by {hold.actor}); {release}")
        if change.new is not None and (ban := context.ban(resource, change.key) or self._banned.get(change.slot)):
            return Withheld(Why.FORBIDDEN, f"the policy's {ban} forbids {change.key} there.")
        if change.slot in memory.postponed:
            return Withheld(Why.POSTPONED, memory.postponed[change.slot])
        return self._wait(change) or (_LATER if self._only and not self._only(change) else None)

    def _cap(self, network: list[Change]) -> None:
        cap, size = self._context.policy.limits.max_changes, count(len(network), "subnet and network tag")
        why = Withheld(Why.TOO_MANY, f"it is one of {size} to change in this VPC, above the limit of {cap}.")
        self.calls = []
        self.refusals |= dict.fromkeys(network, why)
        self._report(
            TOO_MANY,
            f"The fixes for {self._context.vpc.label} would change {size}, and the limit is {cap}.",
            "So large a change may mean a mistake in the policy, so none of them is made.",
            f"Review them with `kubetag check --max-changes {len(network)}`, then apply them with the same flag.",
        )

    def _report(self, name: str, problem: str, impact: str, fix: str) -> None:
        finding = Finding(name, self._context.vpc.id, (self._context.vpc.id,), problem, impact, fix)
        self.findings[finding.key] = finding

    def _take(self, calls: list[Call], found: list[Finding]) -> None:
        """Of a later round's findings, only what explains a change is kept."""
        self.calls += calls
        taken = set(_flat(calls))
        for change in taken:
            self.refusals.pop(change, None)
        for finding in found:
            if own := taken.intersection(finding.changes):
                known = self.findings.setdefault(finding.key, finding)
                more = sorted(own.difference(known.changes), key=lambda change: change.slot)
                resources = tuple(dict.fromkeys([*known.resources, *(change.resource for change in more)]))
                self.findings[finding.key] = known._replace(changes=(*known.changes, *more), resources=resources)


def _one_for_each_tag(found: list[Finding]) -> Iterable[Change]:
    """Where two rules would write the same tag, the earlier one does."""
    changes: dict[str, Change] = {}
    for change in (change for finding in found for change in finding.changes):
        changes.setdefault(change.slot, change)
    return changes.values()


def _flat(calls: Iterable[Call]) -> Iterator[Change]:
    return (change for call in calls for change in call)


def _with_refusals(findings: list[Finding], plan: Plan, memory: Memory) -> Iterator[Finding]:
    """Adds its refusals to each finding, and drops one that a `tag-fight` already reports in full."""
    fighting = any(finding.rule == FIGHT for finding in findings)
    fought = {slot for slot, hold in memory.holds.items() if hold.cause == FIGHT} if fighting else set()
    for finding in findings:
        if fought and finding.changes and _is_all_fought(finding, fought):
            continue
        reasons = list(dict.fromkeys(plan.refusals[change] for change in finding.changes if change in plan.refusals))
        yield finding._replace(refusal=" Also ".join(map(str, reasons[:2])) or None)


def _with_commands(
    findings: list[Finding], plan: Plan, context: Context, gate: Gate, passed: set[Change]
) -> list[Finding]:
    """The smallest go first, in case the budget runs out."""
    planned, result = set(plan.changes), list(findings)
    forbidden = plan.withheld(Why.FORBIDDEN)
    for n, finding in sorted(enumerate(findings), key=lambda pair: len(pair[1].by_hand)):
        if reasons := [plan.approvals[change] for change in finding.changes if change in plan.approvals]:
            result[n] = with_approval(finding, plan.vpc, max(reasons, key=len), passed)
            continue
        finding = finding._replace(by_hand=tuple(each for each in finding.by_hand if each not in forbidden))
        try:
            result[n] = with_command(finding, context, gate, planned, plan.refusals)
        except _OverBudget:
            unchecked = "This VPC has too many findings to check a command for each: try it with `kubetag explain`."
            result[n] = finding._replace(fix=sentences(finding.fix, unchecked))
    return result


def _is_all_fought(finding: Finding, fought: set[str]) -> bool:
    changed = {change.resource for change in finding.changes}
    return changed.issuperset(finding.resources) and all(change.slot in fought for change in finding.changes)


def _linked(found: Iterable[Finding]) -> list[Finding]:
    """Each consequence names the first cause of its chain, and only a finding that is reported."""
    findings = {finding.key: finding for finding in found}
    for key, finding in findings.items():
        if finding.cause:
            cause = findings.get(finding.cause)
            findings[key] = finding._replace(cause=(cause.cause or cause.key) if cause else None)
    return list(findings.values())


def _notes(planner: _Planner) -> Iterator[str]:
    """What the changes do beyond fixing their findings."""
    changes = [change for change in _flat(planner.calls) if change.on_subnet]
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
