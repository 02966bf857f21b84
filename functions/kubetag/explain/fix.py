"""Which of the tags that `check` asks for make a failing discovery work and pass the gate, or why none do."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from kubetag.controllers.blockers import subnet_blocks
from kubetag.controllers.discovery import discover
from kubetag.controllers.effect import between, exposure
from kubetag.controllers.placement import Question
from kubetag.controllers.usage import node_zones
from kubetag.estate.clusters import described
from kubetag.estate.model import Scheme
from kubetag.explain.suggestions import Suggestions
from kubetag.findings import Change, applied, retagged
from kubetag.gate.admit import Gate
from kubetag.gate.order import Call, as_command, flat
from kubetag.rules.base import Context
from kubetag.rules.memory import NOTHING
from kubetag.wording import listing


class DiscoveryFix(NamedTuple):
    """For one cluster and scheme."""

    calls: list[Call]
    """In the order that the gate found safe."""
    fixed: list[Question]
    obstacles: dict[Question, str]
    """Why no change is offered for the other failures."""
    notes: list[str]

    @property
    def changes(self) -> list[Change]:
        return flat(self.calls)

    def commands(self, region: str) -> list[str]:
        return [as_command(call, region) for call in self.calls]


def fix_discovery(gate: Gate, failing: Sequence[Question]) -> DiscoveryFix:
    """Fixes one cluster's questions in turn, each on top of the last. An ALB asks the most, so it comes first."""
    name, suggestions = failing[0].cluster, _suggestions(gate)
    known = next((each for each in gate.clusters if each.name == name), None)
    with_nodes = node_zones(gate.vpc, known or described(name, "declared", gate.vpc, gate.policy))
    state, calls, obstacles = gate, [], {}
    for question in sorted(failing, key=lambda question: (question.dualstack, question.kind != "alb")):
        if discover(state.vpc.subnets, question).error:
            found = _safe_calls(suggestions, state, question, with_nodes)
            if isinstance(found, str):
                obstacles[question] = found
            else:
                calls += found
                state = Gate(applied(state.vpc, flat(found)), gate.policy, gate.context.now)
    fixed = [question for question in failing if not discover(state.vpc.subnets, question).error]
    obstacles = {question: why for question, why in obstacles.items() if question not in fixed}
    return DiscoveryFix(calls, fixed, obstacles, _notes(gate, flat(calls), fixed, with_nodes) if calls else [])


def _notes(gate: Gate, changes: Iterable[Change], fixed: list[Question], with_nodes: set[str]) -> list[str]:
    after = gate.simulation.after(changes)
    found = between(gate.simulation.placements, after.placements)
    notes = list(filter(None, [exposure(found)]))
    placements = [discover(after.vpc.subnets, question) for question in fixed]
    inward = [each for each in placements if each.question.scheme is Scheme.INTERNAL]
    if public := sorted({subnet.id for placement in inward for subnet in placement.winners if subnet.public}):
        notes.append(f"Internal load balancers would then go in the public {listing(public)}, with private addresses.")
    served = set.intersection(*({subnet.zone for subnet in placement.winners} for placement in placements))
    if missed := sorted(with_nodes - served):
        notes.append(f"No safe fix was found for {listing(missed)}, so the nodes there would get no traffic.")
    if others := sorted({each.question.cluster for each in found} - {question.cluster for question in fixed}):
        notes.append(f"It also changes where {listing(others)} would put new load balancers; --set shows how.")
    return [*notes, *map(str, gate.widenings(after.vpc))]


@lru_cache(maxsize=1)
def _suggestions(gate: Gate) -> Suggestions:
    """The rules run once for all the clusters of a VPC."""
    return Suggestions(Context(gate.vpc, gate.policy, gate.context.now, NOTHING))


def _safe_calls(suggestions: Suggestions, gate: Gate, question: Question, with_nodes: set[str]) -> list[Call] | str:
    subnets, refusal = gate.vpc.subnets, None
    for changes in suggestions.for_discovery(subnets, question, with_nodes):
        admission = gate.admit(changes)
        placement = discover(retagged(subnets, admission.changes), question)
        if not placement.error and not subnet_blocks(question, placement.winners):
            return admission.calls
        if admission.refusals and not (refusal or discover(retagged(subnets, changes), question).error):
            what = listing(f"{change.describe()} on {change.resource}" for change in admission.refusals)
            why = admission.refusals[min(admission.refusals, key=lambda change: change.slot)]
            refusal = f"No safe fix was found. The gate refuses {what}: {why}"
    return refusal or suggestions.obstacle(question)
