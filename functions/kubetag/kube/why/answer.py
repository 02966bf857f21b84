"""What kubetag says of one object."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from kubetag.controllers.blockers import Blocker
from kubetag.estate.model import Controller, Scheme, Subnet
from kubetag.kube.model.assignment import Failed
from kubetag.kube.model.edits import Fix
from kubetag.kube.model.objects import Object
from kubetag.kube.why.events import WarningEvent


class Verdict(StrEnum):
    """In the order that answers are shown."""

    FAILS = "fails"
    BLOCKED = "blocked"
    REPORTED = "reported"
    """The cluster reports a failure that kubetag did not predict."""
    UNKNOWN = "unknown"
    PENDING = "pending"
    """Nothing was found that stops it, but it has no address yet, or is to replace an object that fails."""
    WORKS = "works"
    IGNORED = "ignored"
    """It asks nothing of an AWS controller."""


class Answer(NamedTuple):
    subject: Object
    controller: Controller | None = None
    reason: str = ""
    """Why that controller has it, or why none does."""
    scheme: Scheme | None = None
    scheme_from: str = ""
    subnets: Sequence[Subnet] = ()
    subnets_from: str = ""
    failure: Failed | None = None
    blockers: Sequence[Blocker] = ()
    reports: Sequence[WarningEvent] = ()
    fixes: Sequence[Fix] = ()
    notes: Sequence[str] = ()
    unknown: str = ""
    """What could not be read, if the answer depends on it."""
    waiting: bool = False

    @property
    def verdict(self) -> Verdict:
        if self.failure:
            return Verdict.FAILS
        if self.blockers:
            return Verdict.BLOCKED
        if self.reports:
            return Verdict.REPORTED
        if self.unknown:
            return Verdict.UNKNOWN
        if self.controller is None:
            return Verdict.IGNORED
        return Verdict.PENDING if self.waiting else Verdict.WORKS

    @property
    def has_problem(self) -> bool:
        return self.verdict in (Verdict.FAILS, Verdict.BLOCKED, Verdict.REPORTED)

    @property
    def prediction(self) -> tuple[Any, ...]:
        """What two answers must share to be the same to a user."""
        return (
            self.controller and self.controller.name,
            self.failure and self.failure.code,
            [blocker.code for blocker in self.blockers],
            None if self.failure else self.scheme,
            [subnet.id for subnet in self.subnets],
        )

    def noting(self, *notes: str) -> "Answer":
        return self._replace(notes=[*self.notes, *notes])

    def to_json(self, cluster: str, context: Sequence[str] = ()) -> dict[str, Any]:
        return {
            "kind": self.subject.kind.name,
            "namespace": self.subject.namespace or None,
            "name": self.subject.name,
            "cluster": cluster,
            "verdict": str(self.verdict),
            "controller": self.controller.name if self.controller else None,
            "version": (self.controller and self.controller.release) or None,
            "reason": self.reason,
            "scheme": str(self.scheme) if self.scheme else None,
            "scheme_from": self.scheme_from or None,
            "subnets": [subnet.id for subnet in self.subnets],
            "subnets_from": self.subnets_from or None,
            "error": str(self.failure.code) if self.failure else None,
            "message": self.failure.message if self.failure else None,
            "blockers": [blocker.to_json() for blocker in self.blockers],
            "reported": [{"reason": each.reason, "message": each.message} for each in self.reports],
            "fixes": [fix.to_json(context) for fix in self.fixes],
            "notes": list(self.notes),
            "unknown": self.unknown or None,
        }
