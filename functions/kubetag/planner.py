"""Takes the rules' changes through the gate: which are made, in what order, and why the others are not. Pure."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from kubetag.controllers.grouping import grouped
from kubetag.findings import Change, Finding, applied
from kubetag.gate.admit import Gate
from kubetag.gate.order import Call, flat
from kubetag.policy.matching import TagBan
from kubetag.refusal import Refusal
from kubetag.rules.approval import Approvals
from kubetag.rules.base import Context
from kubetag.rules.book import coverage, run_rules
from kubetag.tags import ROLE_KEYS
from kubetag.wording import count

TOO_MANY = "too-many-changes"
OVER_BUDGET = "planning-budget"
OWN_FINDINGS = (TOO_MANY, OVER_BUDGET)

BUDGET = 500_000
"""The subnets and discoveries that the gate may simulate for one VPC. It is a count, so every machine plans alike."""
_MAX_ROUNDS = 10


class WhyWithheld(StrEnum):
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

    why: WhyWithheld
    words: str

    def __str__(self) -> str:
        return self.words


Only = Callable[[Change], bool] | None
Wait = Callable[[Change], Refusal | Withheld | None]
_LATER = Withheld(WhyWithheld.LATER, "it is left for a later run.")
_UNAPPROVED = Withheld(WhyWithheld.APPROVAL, "it waits for approval.")
_WITH_UNAPPROVED = Withheld(WhyWithheld.APPROVAL, "it is safe only together with a role that waits for approval.")


def for_a_person(context: Context, found: list[Finding], only: Only) -> tuple["Planner", dict[Change, str]]:
    """A change that needs approval is planned, to be shown with its reason."""
    planner = _planned(context, found, only, lambda _: None)
    approvals = Approvals(context, flat(planner.calls))
    return planner, {change: why for change in flat(planner.calls) if (why := approvals.reason(change))}


def for_the_functions(context: Context, found: list[Finding], only: Only) -> tuple["Planner", dict[Change, str]]:
    """They wait for a quiet network, and for approval. They ask only for what a person's plan would hold."""
    memory, doubts, doubted = context.memory, Approvals(context, ()), set[Change]()

    def unquiet(change: Change) -> Withheld | None:
        waits = memory.changing and (change.inferred or change.slot in memory.removed)
        return Withheld(WhyWithheld.CHANGING, memory.changing) if waits else None

    def noting_doubts(change: Change) -> Withheld | None:
        doubted.update([change] if doubts.reason(change) else ())
        return unquiet(change)

    planner = _planned(context, found, only, noting_doubts)
    if not doubted:
        return planner, {}
    whole, approvals = for_a_person(context, found, only)
    passed = set(flat(whole.calls))

    def wait(change: Change) -> Refusal | Withheld | None:
        unapproved = _UNAPPROVED if change in approvals else None
        return unquiet(change) or (unapproved if change in passed else whole.refusals.get(change, _LATER))

    planner = _planned(context, found, only, wait)
    for key, finding in whole.findings.items():
        if finding.rule in OWN_FINDINGS or not approvals.keys().isdisjoint(finding.changes):
            planner.findings[key] = finding  # As `kubetag apply` will find it.
    planner.passed = passed
    dependent = [change for change in passed if approvals and isinstance(planner.refusals.get(change), Refusal)]
    planner.refusals |= dict.fromkeys(dependent, _WITH_UNAPPROVED)
    return planner, approvals


def _planned(context: Context, found: list[Finding], only: Only, wait: Wait) -> "Planner":
    """One write can bring a resource under an entry that forbids another, so the policy judges the result too."""
    vpc, policy, banned = context.vpc, context.policy, dict[str, TagBan]()
    while True:
        planner = Planner(context, found, only, wait, banned)
        try:
            planner.run()
        except OverBudget:
            planner.give_up()
        if not (planner.calls and (policy.forbid or policy.subnets)):
            return planner
        tags = applied(vpc, (change for each in planner.findings.values() for change in each.changes)).tags_by_id()
        written = (change for change in flat(planner.calls) if change.new is not None)
        late = {c.slot: ban for c in written if (ban := policy.ban(c.resource, vpc.id, tags[c.resource], c.key))}
        if not late:
            return planner
        banned |= late


class OverBudget(Exception):
    pass


@dataclass
class _Budget:
    left: int

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            raise OverBudget


class Planner:
    def __init__(
        self, context: Context, found: list[Finding], only: Only, wait: Wait, banned: Mapping[str, TagBan]
    ) -> None:
        self._context, self._only, self._wait, self._banned = context, only, wait, banned
        self.budget = _Budget(BUDGET)
        self.gate = Gate(context.vpc, context.policy, context.now, self.budget.spend, context.memory.had_role)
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
        fixers = [rule for rule in coverage(context.vpc.read, policy).run if rule.action(policy) == "fix"]
        for _ in range(_MAX_ROUNDS):
            by_tag = grouped((change for finding in found for change in finding.changes), lambda change: change.slot)
            # Where two rules would write the same tag, the earlier one does.
            wanted = self._screened(alike[0] for alike in by_tag)
            network = [change for change in (*flat(self.calls), *wanted) if not change.is_label]
            if len(network) > policy.limits.max_changes:
                self._cap(network)
                wanted = [change for change in wanted if change.is_label]
            admission = gate.admit(wanted)
            self.refusals |= admission.refusals
            on_subnets = [call for call in admission.calls if call[0].on_subnet]
            self._take(on_subnets or admission.calls, found)
            if not on_subnets:
                return
            gate = Gate(
                applied(gate.vpc, flat(on_subnets)), policy, context.now, self.budget.spend, context.memory.had_role
            )
            found = run_rules(Context(gate.vpc, policy, context.now, context.memory), fixers)

    def give_up(self) -> None:
        vpc = self._context.vpc
        changes = [change for finding in self.findings.values() for change in finding.changes]
        why = Withheld(WhyWithheld.OVER_BUDGET, "the VPC is over the planning budget.")
        self.calls, self.refusals = [], dict.fromkeys(changes, why)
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
        roles = {c: why for c, why in reasons.items() if c.key in ROLE_KEYS and isinstance(why, Withheld)}
        late = {c.resource: why for c, why in roles.items() if why.why in (WhyWithheld.CHANGING, WhyWithheld.APPROVAL)}
        for change, why in reasons.items():
            reasons[change] = why or (late.get(change.resource) if change.follows_role else None)
        self.refusals |= {change: why for change, why in reasons.items() if why}
        return [change for change, why in reasons.items() if not why]

    def _reason_to_withhold(self, change: Change) -> Refusal | Withheld | None:
        context, memory, resource = self._context, self._context.memory, change.resource
        if hold := memory.holds.get(change.slot):
            release = f"`kubetag holds release {resource}` ends that."
            return Withheld(WhyWithheld.HELD, f"the tag is held ({hold.cause}, by {hold.actor}); {release}")
        if change.new is not None and (ban := context.ban(resource, change.key) or self._banned.get(change.slot)):
            return Withheld(WhyWithheld.FORBIDDEN, f"the policy's {ban} forbids {change.key} there.")
        if change.slot in memory.postponed:
            return Withheld(WhyWithheld.POSTPONED, memory.postponed[change.slot])
        return self._wait(change) or (_LATER if self._only and not self._only(change) else None)

    def _cap(self, network: list[Change]) -> None:
        cap, size = self._context.policy.limits.max_changes, count(len(network), "subnet and network tag")
        why = Withheld(WhyWithheld.TOO_MANY, f"it is one of {size} to change in this VPC, above the limit of {cap}.")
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
        taken = set(flat(calls))
        for change in taken:
            self.refusals.pop(change, None)
        for finding in found:
            if own := taken.intersection(finding.changes):
                known = self.findings.setdefault(finding.key, finding)
                more = sorted(own.difference(known.changes), key=lambda change: change.slot)
                resources = tuple(dict.fromkeys([*known.resources, *(change.resource for change in more)]))
                self.findings[finding.key] = known._replace(changes=(*known.changes, *more), resources=resources)
