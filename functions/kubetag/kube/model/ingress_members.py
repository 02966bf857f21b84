"""An Ingress with its class's parameters, and whether other parameters, or another group, would make it public."""

from functools import cached_property
from typing import NamedTuple

from kubetag.estate.model import Scheme
from kubetag.kube.model import annotations as a
from kubetag.kube.model import kinds as k
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Setting, annotation, field
from kubetag.kube.model.exposure import Exposure, by_default, live_scheme
from kubetag.kube.model.install import Lbc
from kubetag.kube.model.objects import Object


class Member(NamedTuple):
    ingress: Object
    params: Object | None

    def setting(self, key: str, *path: str) -> Setting:
        """The class's parameters beat the annotation."""
        if self.params and self.params.get("spec", *path):
            return field(self.params, *path)
        return annotation(self.ingress, key)

    @property
    def scheme(self) -> Setting:
        return self.setting(a.ALB_SCHEME, "scheme")

    @property
    def group(self) -> Setting:
        return self.setting(a.GROUP, "group", "name")


class ExposureCheck:
    """What an Ingress would become once a fix lets a controller take it."""

    def __init__(self, view: ClusterView) -> None:
        self._view, self._objects = view, view.objects

    def params_of(self, ingress_class: Object | None) -> Object | None:
        reference = (ingress_class and ingress_class.get("spec", "parameters")) or {}
        kind = k.AUTO_PARAMS if reference.get("apiGroup") == k.AUTO_PARAMS.group else k.PARAMS
        return self._objects.known(kind, reference.get("name", ""))

    def exposure(self, member: Member, lbc: Lbc | None, group: str | None = None) -> Exposure | None:
        """`lbc` is None for Auto Mode. `group` stands in for the one that it names."""
        ingress, scheme, group = member.ingress, member.scheme, group or member.group.value
        if ingress.annotations.get(a.ALB_SCHEME) == Scheme.INTERNET_FACING:
            return None
        if scheme.value == Scheme.INTERNET_FACING:
            instead = "give it a class whose parameters set no other scheme"
            return Exposure(f"{scheme.holder} sets the scheme internet-facing", instead)
        if scheme.value:
            return None
        live = live_scheme(self._view, lbc, "ingress.k8s.aws/stack", group or ingress.path) if lbc else None
        named = self._group_schemes.get(group, set())
        if group and Scheme.INTERNET_FACING in (live, *named):
            return Exposure(f"the group {group} is internet-facing", "put it in an internal group")
        return by_default(lbc, [scheme]) if lbc and not named and live is not Scheme.INTERNET_FACING else None

    @cached_property
    def _group_schemes(self) -> dict[str | None, set[str]]:
        """Those that the members of each group name. The rest inherit them."""
        classes = self._objects.seen(k.INGRESS_CLASS)
        params = {each.name: self.params_of(each) for each in classes}
        default = next((each.name for each in classes if each.annotations.get(a.DEFAULT_CLASS) == "true"), "")
        found: dict[str | None, set[str]] = {}
        for ingress in self._objects.seen(k.INGRESS):
            name = "" if a.INGRESS_CLASS in ingress.annotations else ingress.get("spec", "ingressClassName") or default
            member = Member(ingress, params.get(name))
            if member.group.value and member.scheme.value:
                found.setdefault(member.group.value, set()).add(member.scheme.value)
        return found
