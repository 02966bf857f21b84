"""What follows from deleting or replacing a subnet that is in use, and what only a cluster's objects could settle."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from kubetag.controllers.usage import controller_names
from kubetag.estate.model import Cluster, Vpc
from kubetag.findings import Finding, Severity
from kubetag.gate.harm import Judge
from kubetag.gate.harm_findings import MOVES
from kubetag.gate.readers import retagged_between
from kubetag.review.draft import Draft
from kubetag.review.terms import Doubt
from kubetag.wording import listing


def under_load_balancers(
    vpc: Vpc, clusters: Sequence[Cluster], draft: Draft, label: Callable[[str], str]
) -> Iterator[Finding]:
    noun, step = draft.tool.noun, draft.tool.step
    stranded = [each for each in vpc.balancers if not draft.removed.keys().isdisjoint(each.subnets)]
    for cluster in clusters:
        names = controller_names(vpc, cluster)
        own = [each for each in stranded if each.cluster in names]
        if gone := sorted({subnet for each in own for subnet in each.subnets if subnet in draft.removed}):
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

    def doubt(subnet: str, reason: str, remedy: str = "") -> Doubt:
        return Doubt(next(iter(draft.causes[subnet])), reason, remedy, retags=frozenset([subnet]))

    successors = [(old, each) for each in after.subnets if (old := draft.aliases.get(each.id, "")) in draft.removed]
    for cluster in judge.clusters:
        node_subnets = {node.subnet or "" for node in cluster.nodes if node.id not in draft.removed}
        for subnet in sorted(each for each in node_subnets if each in draft.removed):
            reason = f"{subnet} has nodes of {cluster.name}, and cannot be deleted unless they leave it first"
            yield doubt(subnet, reason, f"Move them in an earlier {draft.tool.step}.")
        for selector, (old, successor) in product(cluster.settings.selectors, successors):
            if selector.matches(old, successor.tags) and not selector.matches(successor.id, successor.tags):
                reason = f"{selector.name} of {cluster.name} names {old}, and must be given its replacement's id"
                yield doubt(old, reason, "Have it select by tags first.")
    for was, now in retagged_between(before, after):
        if draft.causes.get(was.id) and was.id not in draft.removed:
            yield from (doubt(was.id, reason.removesuffix(".")) for reason in judge.readers.doubts([(was, now)]))
