"""Reduces a cluster's objects to the facts that the gate and the rules need of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from kubetag import clock
from kubetag.controllers.discovery import version_of
from kubetag.controllers.folding import folded
from kubetag.estate.evidence import AUTO_MODE, CCM
from kubetag.estate.model import Controller
from kubetag.estate.owners import launched_by_karpenter
from kubetag.kube import annotations as a
from kubetag.kube import kinds as k
from kubetag.kube.claim import Claim
from kubetag.kube.claims import Claims
from kubetag.kube.ingresses import term_of
from kubetag.kube.install import cloud_controller
from kubetag.kube.node_classes import SUBNET_FIELDS, terms_of
from kubetag.kube.objects import Object, Unknown
from kubetag.kube.resolver import is_id
from kubetag.kube.site import Site
from kubetag.policy.facts import Facts
from kubetag.policy.in_cluster import KARPENTER, NODE_CLASS_KINDS, FixedAddresses, Install, Selector, Term
from kubetag.policy.model import ClusterPolicy
from kubetag.wording import listing

_BALANCERS = "load-balancers"


def facts(present: Site, coming: Site, listed: bool) -> Facts:
    """`listed` says that the API server gave the objects, so that a kind with none is empty, not left out.

    The manifests that make `coming` may or may not be applied, so the gate protects both states.
    """
    now = _facts(present, listed)
    if coming is present:
        return now
    then = _facts(coming, listed)
    return now._replace(
        selectors=_distinct([*now.selectors, *then.selectors]),
        fixed_addresses=tuple(sorted({*now.fixed_addresses, *then.fixed_addresses})),
        pinned=now.pinned and tuple(name for name in now.pinned if name in (then.pinned or ())),
        unconfirmed=tuple(_installs(coming)),
    )


def _facts(site: Site, listed: bool) -> Facts:
    around, name, objects = site.vpc.around, site.cluster.name, site.objects
    taken = [(subject, claim) for subject, claim in Claims(site) if claim.controller]
    claims = [claim for _, claim in taken]
    found = Facts(around.account, around.region, site.vpc.id, name, clock.now(), site.cluster.live)._replace(
        created=site.cluster.created,
        selectors=_distinct([*_class_selectors(site), *_own_selectors(taken)]),
        fixed_addresses=tuple(sorted(_fixed_addresses(site, claims))),
    )
    if site.assumed:
        return found._replace(unknown=("all but the manifests",))
    partial = objects.blind or not (listed or any(objects.seen(kind) for kind in k.BALANCED))
    found = found._replace(
        pinned=None if partial else _pinned(claims), node_classes=_node_classes(site, listed), denied=objects.blind
    )
    found = found._replace(unknown=tuple(_unknown(site, found)))
    if k.DEPLOYMENT in objects.denied:
        return found
    others = [cloud_controller(objects, CCM), *([AUTO_MODE] if site.auto_mode else [])]
    own = [lbc for lbc in site.installs if lbc.flag("cluster-name") in ("", name)] or site.installs
    spared = [a.words(lbc.flag("external-managed-tags")) for lbc in own] or [()]
    return found._replace(
        controllers=(*_installs(site), *(Install(str(each)) for each in others)),
        external_tags=None
        if any("--external-managed-tags" in lbc.unread for lbc in own)
        else tuple(key for key in dict.fromkeys(spared[0]) if all(key in keys for keys in spared)),
    )


def _installs(site: Site) -> Iterator[Install]:
    with suppress(Unknown):
        found = (Install(str(lbc.controller), lbc.described(site.cluster.name), lbc.unread) for lbc in site.installs)
        yield from dict.fromkeys(found)


def _node_classes(site: Site, listed: bool) -> tuple[str, ...]:
    """Karpenter's nodes with no node class come from an older kind of object, which is not read."""
    launched = {KARPENTER} if launched_by_karpenter(site.cluster.nodes) and not site.auto_mode else set()
    return tuple(
        program
        for kind in k.NODE_CLASSES
        for program in [NODE_CLASS_KINDS[kind.name]]
        if kind not in site.objects.denied and (site.objects.seen(kind) or (listed and program not in launched))
    )


def _unknown(site: Site, found: Facts) -> Iterator[str]:
    yield from sorted(kind.resource for kind in site.objects.denied)
    running = {each.program for each in site.vpc.around.autoscalers if each[:2] == (found.vpc, found.cluster)}
    for kind in k.NODE_CLASSES:
        if NODE_CLASS_KINDS[kind.name] in running.difference(found.node_classes) and kind not in site.objects.denied:
            yield kind.resource
    with suppress(Unknown):
        for lbc in site.installs:
            unread = [*([] if lbc.controller.version else ["the version"]), *lbc.unread]
            yield from (f"{each} of {lbc.deployment}" for each in unread)


def _class_selectors(site: Site) -> Iterator[Selector]:
    for kind in k.NODE_CLASSES:
        for each in site.objects.seen(kind):
            if terms := tuple(term for name in SUBNET_FIELDS for term in terms_of(each, name)):
                yield Selector(f"{kind.name}/{each.name}", terms)
    for kind in (k.PARAMS, k.AUTO_PARAMS):
        for each in site.objects.seen(kind):
            if (term := term_of(each)) and term.tags:
                yield Selector(f"{kind.name}/{each.name}", (term,), _BALANCERS, ())


def _own_selectors(taken: Sequence[tuple[Object, Claim]]) -> Iterator[Selector]:
    """A subnet that is listed by its name is selected by a tag too."""
    for subject, claim in taken:
        if claim.request and claim.subnets_at:
            holder, selector = claim.subnets_at[0].holder, claim.request.selector
            words = (*(claim.request.named or ()), *(claim.request.frontend or ()))
        else:  # It fails before its subnets are looked up, and will need them once that is put right.
            holder, selector = subject, None
            words = a.words(subject.annotations.get(a.SUBNETS if subject.kind is k.SERVICE else a.ALB_SUBNETS, ""))
        names = tuple(sorted({word for word in words if not is_id(word)}))
        terms = [Term(tags={"Name": names})] if names else []
        if selector and selector.tags:
            terms.append(selector)
        if terms:
            yield Selector(f"{holder.kind.name}/{holder.path}", tuple(terms), _BALANCERS, (claim.stack,))


def _distinct(selectors: Sequence[Selector]) -> tuple[Selector, ...]:
    """Of those that select alike, one is enough to refuse a write."""
    alike = folded(sorted(selectors, key=lambda each: each.name), lambda each: repr((each.terms, each.programs)))
    return tuple(group[0]._replace(balancers=_placed_by(group)) for group in alike)


def _placed_by(selectors: Sequence[Selector]) -> tuple[str, ...] | None:
    if any(each.balancers is None for each in selectors):
        return None
    return tuple(sorted({name for each in selectors for name in each.balancers or ()}))


def _pinned(claims: Sequence[Claim]) -> tuple[str, ...]:
    """A Service and an Ingress may have the same name, and it then counts only if both are pinned."""
    pinned = {claim.stack for claim in claims if claim.request and not claim.request.discovers}
    return tuple(sorted(pinned - {claim.stack for claim in claims if not claim.request or claim.request.discovers}))


def _fixed_addresses(site: Site, claims: Sequence[Claim]) -> Iterator[FixedAddresses]:
    for claim in claims:
        request = claim.request
        if request and request.discovers and request.addresses.fixed:
            question, outcome = request.question, site.resolver.outcome(request)
            if not outcome.failure:
                subnets = tuple(sorted(each.id for each in outcome.subnets))
                yield FixedAddresses(claim.stack, question.controller.name, str(question.scheme), subnets)


def to_document(entry: ClusterPolicy) -> dict[str, Any]:
    """The keys that the objects decide, as the policy file holds them."""
    installs = [each for each in entry.declared_installs if each.name == "lbc"]
    alike = len({each.flags for each in installs}) < 2
    return {
        "controllers": list(entry.controllers),
        "flags": list(installs[0].flags) if installs and alike else [],
        "installs": [] if alike else [{"controller": each.controller, "flags": list(each.flags)} for each in installs],
        "external_tags": list(entry.external_tags),
        "selectors": [selector.to_document() for selector in entry.selectors],
        "pinned": list(entry.pinned),
        "fixed_addresses": [
            {"name": each.name, "controller": each.controller, "scheme": each.scheme} for each in entry.fixed_addresses
        ],
    }


def differences(written: ClusterPolicy, found: ClusterPolicy) -> Iterator[str]:
    """Where a policy no longer says what the cluster does."""
    # `lbc@2.13` stands for any of that line's releases, and `lbc` for the current line.
    lines = {f"{each.name}@{version_of(each)}.": str(each) for each in map(Controller.parse, written.controllers)}
    running = [next((lines[line] for line in lines if each.startswith(line)), each) for each in found.controllers]
    in_policy, in_cluster = _items(written), _items(found._replace(controllers=tuple(running)))
    for key in in_cluster:
        lacking = dict.fromkeys(name for item, name in in_cluster[key].items() if item not in in_policy[key])
        extra = dict.fromkeys(name for item, name in in_policy[key].items() if item not in in_cluster[key])
        sides = {
            "lacks": [name for name in lacking if name not in extra],
            "has changed in": [name for name in lacking if name in extra],
            "still has": [name for name in extra if name not in lacking],
        }
        if said := [f"{verb} {listing(names, 4)}" for verb, names in sides.items() if names]:
            yield f"{key} {' and '.join(said)}"


def _items(entry: ClusterPolicy) -> dict[str, dict[str, str]]:
    """For each key, the name of each item by its whole content."""
    return {
        key: {repr(item): item.get("name") or item["controller"] if isinstance(item, dict) else item for item in items}
        for key, items in to_document(entry).items()
    }
