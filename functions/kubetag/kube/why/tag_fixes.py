"""Fixes on the AWS side. Each has passed the gate."""

from collections.abc import Sequence
from functools import cached_property

from kubetag import clock
from kubetag.controllers.effect import between, exposed_clusters
from kubetag.controllers.placement import Question
from kubetag.estate.model import Scheme
from kubetag.explain.remedy import Remedy, remedy
from kubetag.findings import Change
from kubetag.gate.admit import Gate
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Fix, advice


class TagFixes:
    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._remedies: dict[Question, Fix] = {}
        self._admitted: dict[tuple[Change, ...], Fix | None] = {}

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self._view.vpc, self._view.policy, clock.now())

    def for_discovery(self, question: Question) -> Fix:
        """The change that makes the question work; or, as advice, why there is none."""
        if question not in self._remedies:
            found = remedy(self._gate, [question])
            fix = self._fix(" ".join(["Change these tags.", *found.notes]), found)
            if fix and question.scheme is Scheme.INTERNAL:  # The notes say so.
                fix = fix._replace(exposes=self._mends_public_ones(found.changes))
            self._remedies[question] = fix or advice(" ".join(map(str, found.obstacles.values())))
        return self._remedies[question]

    def admitted(self, summary: str, changes: Sequence[Change]) -> Fix | None:
        key = tuple(changes)
        if key not in self._admitted:
            admission = self._gate.admit(changes, by_hand=True)
            summary = " ".join([summary, *map(str, admission.widenings)])
            fix = self._fix(summary, Remedy(admission.calls, [], {}, []))
            self._admitted[key] = None if admission.refusals else fix
        return self._admitted[key]

    def _mends_public_ones(self, changes: list[Change]) -> bool:
        simulation = self._gate.simulation
        return bool(exposed_clusters(between(simulation.placements, simulation.after(changes).placements)))

    def _fix(self, summary: str, found: Remedy) -> Fix | None:
        commands = tuple(found.commands(self._view.vpc.read.region))
        return Fix("tag", summary, changes=tuple(found.changes), tag_commands=commands) if commands else None
