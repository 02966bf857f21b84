"""The harm that a change does to what works: the gate's as findings, and the kinds that tags alone cannot do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from kubetag.controllers.folding import folded
from kubetag.estate.model import Cluster, Exit, LoadBalancer, Vpc
from kubetag.findings import Finding, Severity
from kubetag.gate.readers import Readers, retagged_between
from kubetag.refusal import Harm, HarmKind
from kubetag.review.draft import Draft
from kubetag.review.terms import Doubt
from kubetag.rules import discovery_fails, lb_placement_drift
from kubetag.tags import ELB, has_role
from kubetag.wording import listing, sentences

FAILS, MOVES = discovery_fails.NAME, lb_placement_drift.NAME
DEGRADES = "discovery-degrades"
"""No rule has it, because only a change can."""


class _Wording(NamedTuple):
    rule: str
    impact: str
    fix: str


_KEEP = "Keep a subnet that the cluster can use, with the role and the route, in each zone."
_HARMS = {
    HarmKind.FAILS: _Wording(FAILS, "Services and Ingresses that need one stay pending.", _KEEP),
    HarmKind.LOSES_ZONE: _Wording(DEGRADES, "Targets in that zone get no traffic from new load balancers.", _KEEP),
    HarmKind.NOT_PUBLIC: _Wording(
        DEGRADES,
        "A load balancer there cannot be reached from the internet.",
        "Route the subnet to an internet gateway, or take kubernetes.io/role/elb off it.",
    ),
    HarmKind.BLOCKED: _Wording(
        DEGRADES,
        "The controller chooses subnets, and then the load balancer is not made.",
        "`kubetag explain` names what blocks it; keep that as it is today.",
    ),
    HarmKind.FIXED_ADDRESSES: _Wording(
        DEGRADES,
        "Its controller stops updating the load balancer.",
        "Keep its subnets winning, or pin them with the subnets annotation first.",
    ),
    HarmKind.HIDES_NODES: _Wording(
        DEGRADES,
        "Its controllers stop considering those subnets.",
        "Give the subnets this cluster's own tag as well, with the value shared.",
    ),
    HarmKind.MOVES: _Wording(
        MOVES,
        "Unless an annotation pins its subnets, connections through it may drop.",
        "Keep its subnets winning, or pin them with the subnets annotation first.",
    ),
    HarmKind.DESELECTS: _Wording(
        DEGRADES,
        "Nothing more is placed there for it.",
        "Keep the subnets and the tags that it selects by, or change the selector first.",
    ),
    HarmKind.PUBLIC_NODES: _Wording(
        DEGRADES, "New nodes may be public, or may not join.", "Keep Karpenter's tag on the private subnets alone."
    ),
    HarmKind.POD_SUBNETS: _Wording(
        DEGRADES, "New pods there may get no address.", "Keep the subnets' tags for the VPC CNI and for this cluster."
    ),
}


def as_findings(harms: Iterable[Harm], vpc: str) -> Iterator[Finding]:
    """One for each kind of harm to one cluster's use of the same subnets."""
    for alike in folded(harms, lambda harm: (harm.cluster, harm.kind, harm.subnets)):
        cluster, kind, resources = alike[0].cluster, alike[0].kind, tuple(sorted(alike[0].subnets)) or (vpc,)
        rule, impact, fix = _HARMS[kind]
        # The gate protects every controller that a cluster might run, but a warning needs evidence.
        likely = [each for each in alike if each.likely]
        severity = Severity.INFO if not likely else Severity.CRITICAL if kind is HarmKind.MOVES else Severity.WARNING
        # Dual-stack adds nothing where the plain kind is hurt as well.
        shown = [each for each in likely or alike if not (each.question and each.question.dualstack)] or alike[:1]
        subject = f"{cluster} {kind} {' '.join(resources)}"
        yield Finding(rule, subject, resources, _problem(shown), impact, fix, severity, cluster)


def _problem(alike: Sequence[Harm]) -> str:
    first, *others = alike
    if first.question and first.kind not in (HarmKind.MOVES, HarmKind.FIXED_ADDRESSES):
        kinds = dict.fromkeys(str(each.question) for each in others if each.question)
        also = f"The same goes for a new {listing(kinds, 4)}." if kinds else ""
        return sentences(f"For cluster {first.cluster}, {first.reason}.", also)
    return f"For cluster {first.cluster}, {listing(dict.fromkeys(each.reason for each in alike), 4)}."


def cut_off(before: Vpc, after: Vpc, clusters: Sequence[Cluster], draft: Draft) -> Iterator[Harm]:
    """Controllers take any route to an internet gateway for a way in, even a dead one or one for IPv6 alone."""
    worked = {each.id for each in before.subnets if each.table and each.table.exit is Exit.INTERNET}
    meant = [each for each in after.subnets if has_role(each.tags, ELB)] or after.subnets
    closed = (
        draft.aliases.get(each.id, each.id)
        for each in meant
        if each.public and each.table and each.table.exit not in (Exit.INTERNET, Exit.FIREWALL)
    )
    if ids := frozenset(worked.intersection(closed)):
        effect = f"{listing(sorted(ids))} would still pass for public, but 0.0.0.0/0 would reach no internet gateway"
        yield from (Harm(HarmKind.NOT_PUBLIC, cluster.name, effect, ids) for cluster in clusters)


def uprooted(
    balancers: Sequence[LoadBalancer], clusters: Sequence[Cluster], draft: Draft, label: Callable[[str], str]
) -> Iterator[Finding]:
    noun, step = draft.tool.noun, draft.tool.step
    for cluster in clusters:
        own = [each for each in balancers if each.cluster == cluster.name and draft.removed.intersection(each.subnets)]
        if gone := sorted({subnet for each in own for subnet in each.subnets} & draft.removed):
            yield Finding(
                MOVES,
                f"{cluster.name} deleted",
                (*gone, *(each.id for each in own)),
                f"The {noun} deletes or replaces {listing(map(label, gone))}, under the live load balancer "
                f"{listing(each.name for each in own)}.",
                f"AWS does not delete a subnet that a load balancer is in, so the {step} fails part of the way.",
                f"Add the new subnet, move the load balancer to it, and delete the old one in a later {step}.",
                Severity.CRITICAL,
                cluster.name,
            )


def in_cluster_doubts(before: Vpc, after: Vpc, clusters: Sequence[Cluster], draft: Draft) -> Iterator[Doubt]:
    """What depends on a cluster's objects, or on whether someone deals with it there."""

    def doubt(subnet: str, reason: str) -> Doubt:
        return Doubt(next(iter(draft.causes[subnet])), reason)

    heirs = [(old, each) for each in after.subnets if (old := draft.aliases.get(each.id, "")) in draft.removed]
    for cluster in clusters:
        node_subnets = {node.subnet or "" for node in cluster.nodes if node.id not in draft.removed}
        for subnet in sorted(node_subnets & draft.removed):
            yield doubt(
                subnet, f"{subnet} has nodes of {cluster.name}, and cannot be deleted unless they leave it first"
            )
        for selector, (old, heir) in product(cluster.settings.selectors, heirs):
            if selector.matches(old, heir.tags) and not selector.matches(heir.id, heir.tags):
                yield doubt(
                    old, f"{selector.name} of {cluster.name} names {old}, and must be given its replacement's id"
                )
    readers = Readers(before, clusters)
    for was, now in retagged_between(before, after):
        if draft.causes.get(was.id) and was.id not in draft.removed:
            yield from (doubt(was.id, reason.removesuffix(".")) for reason in readers.doubts([(was, now)]))
