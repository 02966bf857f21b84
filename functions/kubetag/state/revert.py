"""Works out how to take back a journalled run in one VPC. Pure."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from kubetag.estate.model import Vpc
from kubetag.findings import Change, applied
from kubetag.gate.order import Call, by_tags, flat, ordered
from kubetag.gate.safety import assess
from kubetag.policy.model import Policy
from kubetag.refusal import Harm, HarmKind
from kubetag.rules.protected import protection
from kubetag.state.journal import Entry

UNDO = "undo"


class Skip(StrEnum):
    GONE = "the resource is gone."
    ALREADY = "it is as it was before."
    CHANGED = "someone has changed it since."
    NEVER_OURS = "kubetag never makes such a change."


class Reversal(NamedTuple):
    vpc: Vpc
    calls: list[Call]
    skipped: dict[Change, str]
    """Each with a `Skip`, or with the reason that the tag is protected."""
    harms: list[Harm]
    """What gets worse, at the end or between two calls."""

    @property
    def changes(self) -> list[Change]:
        return flat(self.calls)

    @property
    def to_hold(self) -> list[Change]:
        """A tag that was already put back by hand needs its hold just as much."""
        return [*self.changes, *(change for change, why in self.skipped.items() if why is Skip.ALREADY)]


def reverse(vpc: Vpc, entries: Sequence[Entry], policy: Policy, now: float) -> Reversal:
    """Takes the run's calls back, last first.

    The operator may accept worse discovery, but what is protected stays so: a journal file can be edited.
    """
    calls: list[Call] = []
    skipped: dict[Change, str] = {}
    harms: list[Harm] = []
    state = vpc
    for entry in sorted(entries, key=lambda entry: -entry.number):
        if entry.outcome == "failed":
            continue
        wanted = list(map(_swapped, entry.changes))
        skipped |= _skipped(state, wanted)
        for call in _ordered(state, [change for change in wanted if change not in skipped], policy, now):
            calls.append(call)
            state = applied(state, call)
            harms += assess(vpc, state, policy, now).simulated if call[0].on_subnet else ()
    return Reversal(vpc, calls, skipped, list({str(harm): harm for harm in harms}.values()))


def _swapped(change: Change) -> Change:
    return Change(change.resource, change.key, change.new, change.old, UNDO)


def _skipped(vpc: Vpc, wanted: list[Change]) -> dict[Change, str]:
    tags = vpc.tags_by_id()
    skipped: dict[Change, str] = {}
    for change in wanted:
        present = tags.get(change.resource)
        if present is None:
            skipped[change] = Skip.GONE
        elif (reason := protection(change, present)) and protection(_swapped(change), {}):
            skipped[change] = Skip.NEVER_OURS
        elif (value := present.get(change.key)) != change.old:
            skipped[change] = Skip.ALREADY if value == change.new else Skip.CHANGED
        elif reason:
            skipped[change] = str(reason)
    return skipped


def _ordered(vpc: Vpc, changes: list[Change], policy: Policy, now: float) -> list[Call]:
    """One call can take several to reverse. If a state between them must be worse, a lost zone beats a failure."""
    if len(calls := by_tags(changes)) < 2 or not changes[0].on_subnet:
        return calls
    accepted = set(assess(vpc, applied(vpc, changes), policy, now).simulated)

    def order(tolerated: HarmKind | None) -> list[Call] | None:
        def step(state: Vpc, call: Call) -> Vpc | None:
            after = applied(state, call)
            found = assess(vpc, after, policy, now).simulated
            return after if all(harm in accepted or harm.kind is tolerated for harm in found) else None

        return ordered(changes, vpc, step)

    return order(None) or order(HarmKind.LOSES_ZONE) or calls
