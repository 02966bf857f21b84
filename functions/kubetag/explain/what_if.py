"""What a change of tags would do to every cluster in a VPC."""

from collections.abc import Sequence
from typing import Any

from kubetag import clock
from kubetag.controllers.assumptions import assumptions, caveats
from kubetag.controllers.blockers import Blocker, blockers
from kubetag.controllers.discovery import all_clusters, simulate
from kubetag.controllers.effect import Difference, between, exposure
from kubetag.controllers.placement import Placement, Question
from kubetag.estate.model import Vpc, place_of
from kubetag.explain.edits import side_effects
from kubetag.findings import Change
from kubetag.gate.readers import retagged_between
from kubetag.gate.safety import assess
from kubetag.policy.model import Policy


class WhatIf:
    def __init__(self, before: Vpc, after: Vpc, policy: Policy, changes: Sequence[Change] = ()) -> None:
        self.before, self.after, self.changes = before, after, changes
        self._clusters = {each.name: each for vpc in (after, before) for each in all_clusters(vpc, policy)}
        by_name = [self._clusters[name] for name in sorted(self._clusters)]
        self.differences = between(*(simulate(vpc.subnets, by_name, possible=True) for vpc in (before, after)))
        self.safety = assess(before, after, policy, clock.now())
        self.harms, self.unknown, self.safe = self.safety.harms, self.safety.unknown, self.safety.safe
        clusters, readers = self.safety.judge.clusters, self.safety.judge.readers
        self.widenings = readers.widenings(before, after)
        self.notes = [*side_effects(before, changes), *readers.doubts(retagged_between(before, after))]
        self.assumptions = assumptions(clusters, possible=True)
        self.caveats = caveats((before, cluster) for cluster in clusters)

    def blockers(self, difference: Difference) -> list[Blocker]:
        """What would still stop a load balancer in the subnets that it then gets."""
        question, after = difference.question, difference.after
        return [] if after.error else blockers(self.after, self._clusters[question.cluster], question, after.winners)

    def to_json(self) -> dict[str, Any]:
        return place_of(self.before) | {
            "changes": list(map(change_json, self.changes)),
            "differences": [
                question_json(each.question)
                | {"effect": each.kind, "before": answer_json(each.before), "after": answer_json(each.after)}
                | {"blockers": [blocker.to_json() for blocker in self.blockers(each)]}
                for each in self.differences
            ],
            "safe": self.safe,
            "harms": [harm.to_json() for harm in self.harms],
            "unknown": str(self.unknown) if self.unknown else None,
            "exposure": exposure(self.differences),
            "notes": [*self.notes, *map(str, self.widenings)],
            "assumptions": self.assumptions,
        }


def change_json(change: Change) -> dict[str, Any]:
    return {"resource": change.resource, "key": change.key, "old": change.old, "new": change.new}


def question_json(question: Question) -> dict[str, Any]:
    return {
        "cluster": question.cluster,
        "controller": question.controller.name,
        "kind": question.kind,
        "scheme": str(question.scheme),
        "dualstack": question.dualstack,
    }


def answer_json(placement: Placement) -> dict[str, Any]:
    return {"subnets": list(placement.subnets), "error": placement.error, "message": placement.message or None}
