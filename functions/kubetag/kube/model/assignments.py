"""Which controller takes any Service, Ingress or Gateway."""

from collections.abc import Iterator
from contextlib import suppress

from kubetag.kube.model import kinds as k
from kubetag.kube.model.assignment import Assignment
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.gateways import gateway_assignment
from kubetag.kube.model.ingresses import Ingresses
from kubetag.kube.model.objects import Object, Undecided
from kubetag.kube.model.services import service_assignment


class Assignments:
    def __init__(self, view: ClusterView) -> None:
        self._view, self._ingresses = view, Ingresses(view)

    def on(self, subject: Object) -> Assignment:
        """Raises `Undecided` where it depends on something that was not read."""
        if subject.kind is k.INGRESS:
            return self._ingresses.assignment(subject)
        if subject.deleting:
            return Assignment(None, "it is being deleted")
        return (service_assignment if subject.kind is k.SERVICE else gateway_assignment)(self._view, subject)

    def __iter__(self) -> Iterator[tuple[Object, Assignment]]:
        """Those that are known."""
        for subject in self._view.objects.seen(*k.BALANCED):
            with suppress(Undecided):
                yield subject, self.on(subject)
