"""Which of the subnets that are in use each thing that is not judged could change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from kubetag import tags as t
from kubetag.controllers.usage import used_by
from kubetag.estate.model import Cluster, Subnet, Vpc
from kubetag.gate.readers import retagged_between
from kubetag.gate.safety import missing_reads
from kubetag.review.draft import Draft
from kubetag.review.outcomes import Outcomes
from kubetag.review.terms import ANY, Doubt, Ids

Victims = dict[str, set[str]]
"""What would suffer from a change to each resource."""


def with_risks(draft: Draft, vpcs: Iterable[Outcomes]) -> Iterator[Doubt]:
    by_tags: Victims = defaultdict(set, {each: {each} for each in draft.keys.required_on})
    by_routes: Victims = defaultdict(set)
    by_anything: Victims = defaultdict(set)
    for outcomes in vpcs if any(each.retags or each.reroutes or each.touches for each in draft.doubts) else ():
        victims = _victims(outcomes)
        for subnet in (*outcomes.before.subnets, *outcomes.drafted.subnets) if any(victims.values()) else ():
            carriers = (subnet.table.id, *subnet.table.targets, *subnet.table.associations) if subnet.table else ()
            for key in (subnet.id, ANY):
                by_tags[key] |= victims[subnet.id]
            for key in (subnet.id, ANY, outcomes.drafted.id, *carriers):
                by_anything[key] |= victims[subnet.id]
        for subnet, tables in outcomes.rerouted(each for each in outcomes.drafted.subnets if victims[each.id]):
            for key in (subnet.id, ANY, outcomes.drafted.id, *tables):
                by_routes[key] |= victims[subnet.id]

    @cache
    def at_risk(*changed: Ids) -> tuple[str, ...]:
        pairs = zip(changed, (by_tags, by_routes, by_anything), strict=True)
        return tuple(sorted({each for ids, harmed in pairs for key in ids for each in harmed.get(key, ())}))

    return (each._replace(at_risk=at_risk(each.retags, each.reroutes, each.touches)) for each in draft.doubts)


def _victims(outcomes: Outcomes) -> Victims:
    """For a subnet in use, itself. A new one may be meant to replace one that goes or is no longer offered."""
    before, draft = outcomes.before, outcomes.draft
    staying = [each for each in before.clusters if not each.deleting and each.name not in draft.leaving]
    used, pairs = _in_use(before, staying), retagged_between(before, outcomes.drafted)
    withdrawn = {old.id for old, new in pairs if any(_is_offered(old, c) > _is_offered(new, c) for c in staying)}
    gone = {each for each in used if each in withdrawn or each in draft.removed}
    return {each.id: gone for each in outcomes.drafted.subnets} | {each.id: used & {each.id} for each in before.subnets}


def _in_use(vpc: Vpc, clusters: list[Cluster]) -> set[str]:
    """The subnets that the clusters use or would discover; all of them if that could not be read."""
    ids = {subnet.id for subnet in vpc.subnets}
    if not ids or missing_reads(vpc):
        return ids
    offered = {subnet.id for subnet in vpc.subnets if any(_is_offered(subnet, each) for each in clusters)}
    return ids & offered.union(*(used_by(vpc, each) for each in clusters))


def _is_offered(subnet: Subnet, cluster: Cluster) -> bool:
    """Whether or not it wins its zone today."""
    tags = subnet.tags
    has_role = any(key.startswith(t.ROLE_PREFIX) for key in tags)
    if has_role and not all(t.hidden_from(tags, name) for name in cluster.names):
        return True
    selected = any(selector.matches(subnet.id, tags) for selector in cluster.settings.selectors)
    return selected or tags.get(t.KARPENTER_DISCOVERY) == cluster.name
