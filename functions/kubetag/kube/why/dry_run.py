"""Tries a change of a request on the model, before it is offered as a fix."""

from collections.abc import Iterable
from typing import NamedTuple

from kubetag.controllers.placement import Failure
from kubetag.kube.model.assignment import Request
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Fix
from kubetag.kube.why.tag_fixes import TagFixes

CandidateFix = tuple[Request, Fix]
"""The request as it would be, and the fix that makes it so."""


class DryRun(NamedTuple):
    view: ClusterView
    tag_fixes: TagFixes

    def first(self, candidates: Iterable[CandidateFix]) -> Fix | None:
        return next((fix for request, fix in candidates if (fix.edits or fix.text) and self.view.works(request)), None)

    def tags(self, request: Request) -> Fix | None:
        """None unless it is discovery that fails."""
        failure = self.view.resolver.outcome(request).failure
        if failure and isinstance(failure.code, Failure) and request.discovers and request.vpc == self.view.vpc.id:
            return self.tag_fixes.for_discovery(request.question)
        return None
