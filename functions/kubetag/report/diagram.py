"""Lays a VPC out as zones by tiers, with what each cluster would pick."""

from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers.discovery import Discovery, questions
from kubetag.controllers.folding import folded, kinds
from kubetag.controllers.placement import Placement
from kubetag.estate.model import NETWORK, Exit, Scheme, Subnet, Vpc
from kubetag.findings import Change, Severity
from kubetag.reconcile import Outcome

TIERS = ("Public", "Behind a firewall", "Private", "No default route", "Routes not visible")


class Pick(NamedTuple):
    scheme: Scheme
    clusters: list[str]
    controllers: str
    """Empty when all of the clusters' controllers agree."""


class Card(NamedTuple):
    subnet: Subnet
    tags: list[tuple[str, str]]
    picks: list[Pick]
    changes: list[Change]
    severity: Severity | None


class FailedPick(NamedTuple):
    clusters: list[str]
    what: str
    message: str


class Diagram(NamedTuple):
    zones: list[str]
    tiers: dict[str, list[list[Card]]]
    """The cards of each zone."""
    failures: list[FailedPick]


def draw(outcome: Outcome) -> Diagram:
    vpc = outcome.plan.vpc
    # With part of the network unread, a pick would be a guess.
    clusters = vpc.clusters if NETWORK.isdisjoint(vpc.read.failed) else ()
    discovery = Discovery(vpc.subnets)
    placements = [discovery.place(question) for each in clusters for question in questions(each, False)]
    picks = _picks(vpc, placements)
    ranked = sorted(outcome.findings, key=lambda finding: finding.severity.rank)
    worst = {resource: finding.severity for finding in ranked for resource in finding.resources}
    planned = {group[0].resource: group for group in folded(outcome.plan.changes, lambda change: change.resource)}
    zones = sorted({subnet.zone for subnet in vpc.subnets})
    tiers: dict[str, list[list[Card]]] = {tier: [[] for _ in zones] for tier in TIERS}
    for s in vpc.subnets:
        card = Card(s, _steering(s.tags), picks.get(s.id, []), planned.get(s.id, []), worst.get(s.id))
        tiers[_tier(s)][zones.index(s.zone)].append(card)
    return Diagram(zones, {tier: row for tier, row in tiers.items() if any(row)}, _failures(placements))


def _tier(subnet: Subnet) -> str:
    public, firewalled, private, isolated, unknown = TIERS
    if subnet.table is None:
        return unknown
    if subnet.table.exit is Exit.FIREWALL:
        return firewalled
    return public if subnet.public else isolated if subnet.table.exit is Exit.NONE else private


def _steering(tags: t.Tags) -> list[tuple[str, str]]:
    """The tags that controllers read, and their near misses."""
    return sorted(
        pair for pair in tags.items() if any(w in pair[0].lower() for w in ("kubernetes", "k8s", "karpenter"))
    )


def _picks(vpc: Vpc, placements: list[Placement]) -> dict[str, list[Pick]]:
    pickers: dict[tuple[str, Scheme, str], dict[str, None]] = {}
    for placement in placements:
        question = placement.question
        for subnet in placement.subnets:
            pickers.setdefault((subnet, question.scheme, question.cluster), {})[question.controller.name] = None
    running = {cluster.name: {each.name for each in cluster.controllers} for cluster in vpc.clusters}
    alike: dict[tuple[str, Scheme, str], list[str]] = {}
    for (subnet, scheme, cluster), names in pickers.items():
        alike.setdefault((subnet, scheme, "" if set(names) == running[cluster] else ", ".join(names)), []).append(
            cluster
        )
    picks: dict[str, list[Pick]] = {}
    for (subnet, scheme, controllers), clusters in alike.items():
        picks.setdefault(subnet, []).append(Pick(scheme, clusters, controllers))
    return picks


def _failures(placements: list[Placement]) -> list[FailedPick]:
    failed = [placement for placement in placements if placement.error]
    alike: dict[tuple[str, str], list[str]] = {}
    for group in folded(failed, lambda each: (each.question.cluster, each.question.scheme, each.error)):
        first = group[0]
        what = f"{first.question.scheme} {kinds(each.question for each in group)}"
        alike.setdefault((what, first.message), []).append(first.question.cluster)
    return [FailedPick(clusters, what, message) for (what, message), clusters in alike.items()]
