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
    for outcomes in vpcs if any(each.retags or each.reroutes for each in draft.doubts) else ():
        staying = [each for each in outcomes.before.clusters if not each.deleting and each.name not in draft.leaving]
        used = _in_use(outcomes.before, staying)
        # A new subnet may be meant to take the place of one that goes, or whose tags no longer offer it.
        pairs = retagged_between(outcomes.before, outcomes.drafted)
        withdrawn = {old.id for old, new in pairs if any(_is_offered(old, c) > _is_offered(new, c) for c in staying)}
        gone = {each for each in used if each in withdrawn or each in draft.removed}
        victims = {each.id: gone if each.id in draft.aliases else used & {each.id} for each in outcomes.drafted.subnets}
        by_tags[ANY] |= used
        for subnet, harmed in (*victims.items(), *((each, {each}) for each in gone)):
            by_tags[subnet] |= harmed
        for rerouted, tables in outcomes.rerouted() if used else ():
            for key in (rerouted.id, *tables, outcomes.drafted.id, ANY):
                by_routes[key] |= victims[rerouted.id]

    @cache
    def at_risk(retags: Ids, reroutes: Ids) -> tuple[str, ...]:
        pairs = (retags, by_tags), (reroutes, by_routes)
        return tuple(sorted({each for ids, harmed in pairs for key in ids for each in harmed.get(key, ())}))

    return (each._replace(at_risk=at_risk(each.retags, each.reroutes)) for each in draft.doubts)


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
