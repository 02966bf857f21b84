"""What follows from deleting or replacing a subnet that is in use, and what only a cluster's objects could settle."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from kubetag.estate.model import Cluster, LoadBalancer, Vpc
from kubetag.findings import Finding, Severity
from kubetag.gate.harm import Judge
from kubetag.gate.harm_findings import MOVES
from kubetag.gate.readers import retagged_between
from kubetag.review.draft import Draft
from kubetag.review.terms import Doubt
from kubetag.wording import listing


def under_load_balancers(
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


def in_cluster_doubts(before: Vpc, after: Vpc, judge: Judge, draft: Draft) -> Iterator[Doubt]:
    """What depends on a cluster's objects, or on whether someone deals with it there."""

    def doubt(subnet: str, reason: str) -> Doubt:
        return Doubt(next(iter(draft.causes[subnet])), reason)

    successors = [(old, each) for each in after.subnets if (old := draft.aliases.get(each.id, "")) in draft.removed]
    for cluster in judge.clusters:
        node_subnets = {node.subnet or "" for node in cluster.nodes if node.id not in draft.removed}
        for subnet in sorted(node_subnets & draft.removed):
            yield doubt(
                subnet, f"{subnet} has nodes of {cluster.name}, and cannot be deleted unless they leave it first"
            )
        for selector, (old, successor) in product(cluster.settings.selectors, successors):
            if selector.matches(old, successor.tags) and not selector.matches(successor.id, successor.tags):
                yield doubt(
                    old, f"{selector.name} of {cluster.name} names {old}, and must be given its replacement's id"
                )
    for was, now in retagged_between(before, after):
        if draft.causes.get(was.id) and was.id not in draft.removed:
            yield from (doubt(was.id, reason.removesuffix(".")) for reason in judge.readers.doubts([(was, now)]))
