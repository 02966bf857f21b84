"""Which controller takes an Ingress, which group it is in, and what the group asks for."""

import re
from collections.abc import Sequence
from functools import cached_property

from kubetag.controllers.discovery import model_of
from kubetag.estate.model import Controller
from kubetag.kube import annotations as a
from kubetag.kube import kinds as k
from kubetag.kube.claim import (
    DUALSTACK,
    IPV4,
    WITHOUT_PUBLIC_IPV4,
    Claim,
    Error,
    Failed,
    default_scheme,
    given,
    is_dualstack,
    refuse_external_tags,
    scheme_of,
)
from kubetag.kube.edits import Setting, advice, annotation, setting
from kubetag.kube.exposure import guarded
from kubetag.kube.ingress_classes import Classes, Taken
from kubetag.kube.ingress_members import Member, Prospects
from kubetag.kube.install import Lbc
from kubetag.kube.objects import Object, Unknown
from kubetag.kube.site import Site
from kubetag.policy.in_cluster import Term

_GROUP_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")
_MAX_NAME, _MAX_ORDER = 63, 1000
_FINALIZER = "group.ingress.k8s.aws/"


class Ingresses:
    """Sorts every Ingress into its group once, since any member can fail the rest."""

    def __init__(self, site: Site) -> None:
        self._site, self._prospects = site, Prospects(site)
        self._classes = Classes(site, self._prospects)

    def claim(self, ingress: Object) -> Claim:
        found = self._claims[ingress.path]
        if isinstance(found, Unknown):
            raise found
        return found

    @cached_property
    def _claims(self) -> dict[str, Claim | Unknown]:
        claims: dict[str, Claim | Unknown] = {}
        groups: dict[tuple[object, str], tuple[Claim, list[Member]]] = {}
        broken: dict[str, tuple[Object, Failed]] = {}
        for ingress in self._site.objects.seen(k.INGRESS):
            try:
                claim, params = self._joined(ingress)
            except Unknown as unknown:
                claims[ingress.path] = unknown
                continue
            if claim.failure:
                broken |= dict.fromkeys(ingress.get("metadata", "finalizers") or (), (ingress, claim.failure))
            elif claim.controller:
                owner = claim.lbc.deployment.key if claim.lbc else None
                claim, members = groups.setdefault((owner, claim.stack), (claim, []))
                members.append(Member(ingress, params))
            claims[ingress.path] = claim
        unsure = next((each for each in claims.values() if isinstance(each, Unknown)), None)
        for claim, members in groups.values():
            if unsure and claim.stack != members[0].ingress.path:  # An Ingress whose class is unknown may be a member.
                claims |= {member.ingress.path: unsure for member in members}
            self._settle(claim, members, broken.get(_FINALIZER + claim.stack))
        return claims

    def _joined(self, ingress: Object) -> Taken:
        if ingress.deleting:
            return Taken(Claim(None, "it is being deleted"))
        claim, params = taken = self._classes.take(ingress)
        if claim.controller and not claim.failure:
            member = Member(ingress, params)
            at = member.group
            name = None if at.is_annotation and not model_of(claim.controller).takes_group_annotation else at.value
            claim.stack = name or ingress.path
            claim.failure = None if name is None else self._name_failure(member, claim.lbc)
        return taken

    def _name_failure(self, member: Member, lbc: Lbc | None) -> Failed | None:
        at = member.group
        if not _GROUP_NAME.fullmatch(at.value):
            rule = "consist of lower case alphanumeric characters, '-' or '.', and must start and end with an alphanumeric character"  # noqa: E501
        elif len(at.value) > _MAX_NAME:
            rule = f"be no more than {_MAX_NAME} characters"
        else:
            return None
        valid = re.sub(r"[^a-z0-9.]+", "-", at.value.lower())[:_MAX_NAME].strip("-.")
        fix = setting("Give the group a valid name.", [at], valid or None)
        exposure = None if member.scheme.value else self._prospects.exposure(member, lbc, valid)
        return Failed(Error.INVALID_GROUP, f"invalid ingress group: groupName must {rule}", *guarded(fix, exposure))

    def _settle(self, claim: Claim, members: list[Member], broken: tuple[Object, Failed] | None) -> None:
        assert claim.controller
        claim.members = len(members)
        if len(members) > 1:
            claim.reason = f"it is one of {len(members)} Ingresses in the group {claim.stack}"
        try:
            if culprit := broken or (claim.lbc and self._classes.fails_every_group(claim.lbc)):
                ingress, failure = culprit
                raise Failed(failure.code, f"Ingress: {ingress.path}: {failure.message}", *failure.fixes)
            members.sort(key=lambda member: (_order(member.ingress), member.ingress.path))
            _note_what_is_ignored(claim, members)
            _ask(self._site, claim, claim.controller, members)
        except Failed as failure:
            claim.failure = failure


def _order(ingress: Object) -> int:
    at = annotation(ingress, a.ORDER)
    if at.value is None:
        return 0
    if not re.fullmatch(r"[+-]?[0-9]{1,10}", at.value):
        message = f"failed to load Ingress group order for ingress: {ingress.path}: {a.ORDER}: {at.value}"
        raise Failed(Error.INVALID_GROUP, message, setting("The order must be a whole number.", [at], "0"))
    order = int(at.value)
    if abs(order) > _MAX_ORDER:
        bounds = f"[-{_MAX_ORDER}:{_MAX_ORDER}]"
        message = f"explicit Ingress group order must be within {bounds}, Ingress: {ingress.path}, order: {order}"
        nearest = str(_MAX_ORDER if order > 0 else -_MAX_ORDER)
        raise Failed(Error.INVALID_GROUP, message, setting("Bring the order within bounds.", [at], nearest))
    return order


def _ask(site: Site, claim: Claim, controller: Controller, members: Sequence[Member]) -> None:
    def settings(key: str, *path: str) -> list[Setting]:
        everywhere = [member.setting(key, *path) for member in members]
        return given(everywhere) or everywhere[:1]

    claim.scheme_at = settings(a.ALB_SCHEME, "scheme")
    scheme = scheme_of(claim.scheme_at) or default_scheme(claim.lbc)
    claim.ip_type_at = settings(a.ALB_IP_TYPE, "ipAddressType")
    valid = (IPV4, DUALSTACK, WITHOUT_PUBLIC_IPV4) if controller.since(2, 8) else (IPV4, DUALSTACK)
    dualstack = is_dualstack(claim.ip_type_at, valid)
    everywhere = [_subnets_setting(member, controller) for member in members]
    claim.subnets_at = given(everywhere) or everywhere[:1]
    named, selector = _agreed_subnets(given(claim.subnets_at))
    stack_key = f"ingress.{model_of(controller).stack_domain}/stack"
    request = site.request(claim, controller, "alb", scheme).asking(dualstack=dualstack)
    claim.request = request._replace(
        named=named, selector=selector, existing=site.balancer(claim, stack_key), frontend=_frontend(claim, members)
    )
    if not site.resolver.outcome(claim.request).failure:
        refuse_external_tags(claim.lbc, [annotation(member.ingress, a.ALB_TAGS) for member in members])


def _subnets_setting(member: Member, controller: Controller) -> Setting:
    if controller.since(2, 5):
        return member.setting(a.ALB_SUBNETS, "subnets")
    return annotation(member.ingress, a.ALB_SUBNETS)


def term_of(params: Object) -> Term | None:
    """The subnets that IngressClassParams select, in the LBC's form or Auto Mode's."""
    subnets = params.get("spec", "subnets")
    if not subnets:
        return None
    if subnets.get("ids"):
        return Term(ids=tuple(subnets["ids"]))
    tags = {key: tuple(values) for key, values in subnets.get("tags", {}).items()}
    for each in subnets.get("matchTags", ()):
        tags[each.get("key", "")] = tuple(each.get("values") or [each.get("value", "*")])
    return Term(tags=tags)


def _agreed_subnets(settings: Sequence[Setting]) -> tuple[tuple[str, ...] | None, Term | None]:
    lists = [each for each in settings if each.is_annotation]
    classes = [each for each in settings if not each.is_annotation]
    if lists and classes:
        fix = setting(f"Leave the subnets to {classes[0].holder}.", lists, None)
        message = "conflicting subnet specifications: IngressClassParams versus annotation"
        raise Failed(Error.CONFLICTING_SUBNETS, message, fix)
    if classes:
        term = term_of(classes[0].holder)
        if other := next((each for each in classes if term_of(each.holder) != term), None):
            fix = advice(f"Give {classes[0].holder} and {other.holder} the same subnets, or split the group.")
            raise Failed(Error.CONFLICTING_SUBNETS, "conflicting IngressClassParams subnet specifications", fix)
        return None, term
    if not lists:
        return None, None
    named = a.words(lists[0].value)
    if others := [each for each in lists if sorted(a.words(each.value)) != sorted(named)]:
        fix = setting(f"Name the same subnets as {lists[0].holder}.", others, lists[0].value)
        message = f"conflicting subnets: [{' '.join(named)}] | [{' '.join(a.words(others[0].value))}]"
        raise Failed(Error.CONFLICTING_SUBNETS, message, fix)
    return named, None


def _frontend(claim: Claim, members: Sequence[Member]) -> tuple[str, ...] | None:
    annotations = [member.ingress.annotations for member in members]
    enabled = any(a.GO_BOOLEANS.get(each.get(a.FRONTEND, "")) for each in annotations)
    if not (enabled and claim.lbc and claim.lbc.controller.since(2, 13)):
        return None
    return next((a.words(each[a.FRONTEND_SUBNETS]) for each in annotations if a.FRONTEND_SUBNETS in each), None)


def _note_what_is_ignored(claim: Claim, members: Sequence[Member]) -> None:
    assert claim.controller
    notes = []
    for member in members:
        ingress, params = member
        beaten = {
            a.ALB_SCHEME: member.scheme,
            a.ALB_IP_TYPE: member.setting(a.ALB_IP_TYPE, "ipAddressType"),
            a.GROUP: member.group,
            a.ALB_SUBNETS: _subnets_setting(member, claim.controller),
        }
        for key, winner in beaten.items():
            if ingress.annotations.get(key, winner.value) != winner.value:
                notes.append(f"{key} is ignored, because {winner.holder} sets {winner.name}.")
        if params and params.get("spec", "subnets") and not claim.controller.since(2, 5):
            notes.append(f"The subnets of {params} are ignored before version 2.5.")
        if a.GROUP in ingress.annotations and not model_of(claim.controller).takes_group_annotation:
            notes.append(f"Auto Mode ignores {a.GROUP}. Name the group in the IngressClassParams.")
        if a.INGRESS_CLASS in ingress.annotations and ingress.get("spec", "ingressClassName"):
            notes.append(f"ingressClassName and its parameters are ignored, because {a.INGRESS_CLASS} is set.")
        notes += [f"{key} is ignored on an Ingress." for key in a.OF_SERVICES if key in ingress.annotations]
    claim.notes += dict.fromkeys(notes)
