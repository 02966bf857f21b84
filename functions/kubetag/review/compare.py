"""What is worse in one VPC after a plan or a template, as findings in that tool's words. `gate.safety` judges."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from kubetag.estate.model import Cluster, Vpc
from kubetag.estate.routing import ROLE_OF
from kubetag.findings import Change, Finding
from kubetag.gate.admit import Gate
from kubetag.gate.harm_findings import DEGRADES, FAILS, MOVES, unexcepted
from kubetag.gate.new_findings import Rebuild
from kubetag.gate.safety import assess
from kubetag.policy.model import Policy
from kubetag.review.clusters import yet_to_come
from kubetag.review.draft import Draft
from kubetag.review.harms import under_load_balancers
from kubetag.rules import (
    cluster_tag_missing,
    discovery_fails,
    karpenter_discovery,
    key_typo,
    role_missing,
    role_route_mismatch,
    role_value,
)
from kubetag.rules.base import Context
from kubetag.wording import listing, sentences, short_id

STRIPPED = "tag-stripped"
"""No rule has it, because only a change can."""

_CAUSES = (STRIPPED, key_typo.NAME, role_value.NAME, cluster_tag_missing.NAME, role_route_mismatch.NAME)
_BY_ROUTES = (DEGRADES, MOVES, role_missing.NAME, role_route_mismatch.NAME, karpenter_discovery.NAME)


class RestsOn(Enum):
    """What a finding rests on, which says whom to blame for it and whether more subnets could undo it."""

    RESOURCES = auto()
    OWN_ZONES = auto()
    """The subnets and routes of the zones that it names."""
    ANY_ZONE = auto()


class Worse(NamedTuple):
    finding: Finding
    basis: RestsOn

    @classmethod
    def by_rule(cls, finding: Finding) -> "Worse":
        by_routes = RestsOn.OWN_ZONES if finding.rule in _BY_ROUTES else RestsOn.RESOURCES
        return cls(finding, RestsOn.ANY_ZONE if finding.rule == FAILS else by_routes)


class Comparison:
    """Findings use real ids: a replaced resource goes by its old id, and a new one by its address."""

    def __init__(self, before: Vpc, after: Vpc, draft: Draft, policy: Policy, now: float) -> None:
        # A cluster does not go away because the change strips the tags that showed it, only because its nodes do.
        names = {cluster.name for cluster in after.clusters}
        unseen = [
            each._replace(deleting=each.deleting or (each.self_managed and _is_torn_down(each, draft)))
            for each in before.clusters
            if each.name not in names
        ]
        known = {cluster.name for cluster in before.clusters}
        present = [each._replace(planned=each.live and each.name not in known) for each in after.clusters]
        self._after = after = after._replace(clusters=(*present, *unseen))
        is_new = after.id in draft.aliases
        arriving = {each.name for each in present if is_new or each.planned or each.name in draft.arriving}
        kept = {each.id for each in after.balancers if draft.moved.isdisjoint((each.id, each.name))}
        handled = {each.id for each in before.balancers} - kept
        self._staying = before._replace(balancers=tuple(each for each in before.balancers if each.id in kept))
        self._draft, self._old = draft, {each.id: each for each in before.resources()}
        self._rebuild = Rebuild(draft.aliases, arriving, handled, draft.removed)
        self._gate = Gate(after, policy, now)
        self.safety = assess(before, after, policy, now, self._rebuild)

    def findings(self) -> list[Worse]:
        safety = self.safety
        stranded = under_load_balancers(self._staying, safety.judge.clusters, self._draft, self._label)
        wanted = filter(None, (unexcepted(each, safety.new.before) for each in stranded))
        harmed = [*map(Worse.by_rule, (*safety.findings, *self._for_clusters_to_come()))]
        harmed += [Worse(each, RestsOn.RESOURCES) for each in wanted]
        told = {(each.finding.rule, each.finding.cluster) for each in harmed if each.finding.severity.rank}
        untold = (each for each in safety.new.others() if (each.rule, each.cluster) not in told)
        others = [*self._stripped(safety.new.stripped), *map(self._worded, untold)]
        causes = [each for each in others if each.rule in _CAUSES]
        return [*(Worse(_linked(finding, causes), basis) for finding, basis in harmed), *map(Worse.by_rule, others)]

    def _for_clusters_to_come(self) -> Iterator[Finding]:
        """Each scheme that has a role must work for one of them. A lone public subnet is often for a NAT gateway."""
        now, after = self.safety.new.before, self._after
        clusters = () if after.id in self._draft.unknowns.incomplete else tuple(yet_to_come(now.vpc, after, now.policy))
        context = Context(after._replace(clusters=clusters), now.policy, now.now, now.memory)
        for scheme, role in ROLE_OF.items() if clusters else ():
            found = [self._rebuild.renamed(each) for each in discovery_fails.failures(context, scheme)]
            if len(found) == len(clusters) and any(role in subnet.tags for subnet in after.subnets):
                yield from filter(None, (unexcepted(each, context) for each in found))

    def _label(self, resource: str) -> str:
        return getattr(self._old.get(resource), "label", short_id(resource))

    def _stripped(self, ours: dict[Change, Finding]) -> Iterator[Finding]:
        """A tag is ours if the rules would put it back, whoever wrote it."""
        tool = self._draft.tool
        by_tags: dict[tuple[tuple[tuple[str, str], ...], bool], list[str]] = {}
        for resource in sorted({change.resource for change in ours}):
            tags = sorted((change.key, change.new or "") for change in ours if change.resource == resource)
            by_tags.setdefault((tuple(tags), resource in self._draft.removed), []).append(resource)
        for (pairs, replaced), ids in by_tags.items():
            keys = [key for key, _ in pairs]
            where = listing(map(self._label, ids))
            causes = {finding.impact: None for change, finding in ours.items() if change.resource == ids[0]}
            yield Finding(
                STRIPPED,
                f"{ids[0]} {' '.join(keys)}",
                tuple(ids),
                f"The {tool.noun} strips {listing(f'{key}={value}' for key, value in pairs)} from {where}"
                + (", by replacing the resource." if replaced else "."),
                f"kubetag's rules would put it back. {' '.join(causes)}",
                f"Declare {tool.declare(dict(pairs))} in the resource's tags: a replacement gets only those."
                if replaced
                else tool.keep(keys),
            )

    def _worded(self, new: Finding) -> Finding:
        is_all = len(new.resources) == len(self.safety.new.whole[new.key].resources)
        added = f"The {self._draft.tool.noun} adds {listing(map(self._label, new.resources), 4)} to this."
        problem = new.problem if is_all else sentences(new.problem, added)
        return new._replace(problem=problem, fix=self._in_code(new), changes=(), by_hand=())

    def _in_code(self, finding: Finding) -> str:
        """A command's effect would not last, so the fix gives the tags as the code spells them."""
        refusals = self._gate.admit(self.safety.new.whole[finding.key].by_hand, by_hand=True).refusals.values()
        if harmful := next((each for each in refusals if each.harms), None):
            return f"Changing only the tags is not safe: {self._rebuild.real(str(harmful))} {finding.fix}"
        tags = {change.key: change.new for change in finding.by_hand if change.new is not None}
        return f"{finding.fix} In the code: {self._draft.tool.declare(tags)}." if tags else finding.fix


def _linked(harm: Finding, causes: Sequence[Finding]) -> Finding:
    resources = set(harm.resources)
    keys = (each.key for each in causes if each.cluster in (None, harm.cluster) and resources & set(each.resources))
    return harm._replace(cause=next(keys, None))


def _is_torn_down(cluster: Cluster, draft: Draft) -> bool:
    return all(node.id in draft.removed for node in cluster.nodes)
