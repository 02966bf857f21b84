"""The objects that a command line names, in the forms that kubectl takes."""

from collections.abc import Sequence
from typing import NamedTuple

from kubetag.errors import BadInput, KubetagError
from kubetag.kube.model import kinds as k
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.objects import Object
from kubetag.spelling import nearest
from kubetag.wording import listing


class ObjectName(NamedTuple):
    kind: k.Kind
    name: str | None = None
    """None for every object of the kind."""

    def among(self, view: ClusterView, namespace: str | None, usual: str | None) -> list[Object]:
        """With no `namespace`, a name is that of the object in the `usual` one, or else of the only one so named."""
        every = view.objects.seen(self.kind)
        if self.name is None:
            return [each for each in every if namespace in (None, each.namespace)]
        namesakes = [each for each in every if each.name == self.name]
        found = [each for each in namesakes if not self.kind.namespaced or each.namespace == (namespace or usual)]
        if found := found or (namesakes if namespace is None and len(namesakes) == 1 else []):
            return found
        if self.kind in view.objects.denied:
            raise KubetagError("; ".join(view.objects.problems(view.cluster.name)))
        if namesakes:
            places = listing(each.namespace for each in namesakes)
            raise BadInput(f"there is a {self.kind.name} {self.name} in {places}; say which with -n")
        near = nearest(self.name, [each.name for each in every])
        hint = f"; did you mean {near!r}?" if near else ""
        raise BadInput(f"cluster {view.cluster.name} has no {self.kind.name} named {self.name!r}{hint}")


def wanted_by(words: Sequence[str]) -> list[ObjectName]:
    """`svc/a ing/b`, `svc a b`, `svc,ing`, or nothing for every kind."""
    if not any("/" in word for word in words):
        kinds = map(_kind, words[0].split(",")) if words else k.WORKLOADS
        names: Sequence[str | None] = words[1:] or (None,)
        return [ObjectName(kind, name) for kind in kinds for name in names]
    parts = [word.split("/") for word in words]
    if any(len(each) != 2 or not all(each) for each in parts):
        raise BadInput(
            f"{' '.join(words)}: name each object as KIND/NAME, such as svc/front, and its namespace with -n"
        )
    return [ObjectName(_kind(kind), name) for kind, name in parts]


def _kind(word: str) -> k.Kind:
    """By any name that kubectl takes: `svc`, `Service`, `services`, `ingresses.v1.networking.k8s.io`."""
    name, dot, group = word.lower().partition(".")
    for kind in k.WORKLOADS:
        groups = (kind.group, *(f"{version}.{kind.group}" for version in kind.versions))
        if name in (kind.name.lower(), kind.plural, *kind.short) and (not dot or group in groups):
            return kind
    kinds = ", ".join(kind.name.lower() for kind in k.WORKLOADS)
    raise BadInput(f"{word!r} is not one of the kinds {kinds}; name an object as KIND/NAME, such as svc/front")
