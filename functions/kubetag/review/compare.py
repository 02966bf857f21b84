"""What is worse in one VPC after a change than before it. The gate's simulation and the rules do the judging."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from kubetag.estate.model import Cluster, Vpc
from kubetag.findings import Change, Finding, Severity
from kubetag.gate.admit import Gate
from kubetag.gate.harm import harms_between, lasting
from kubetag.refusal import HarmKind
from kubetag.policy.model import Policy
from kubetag.review.draft import MADE_UP, Draft
from kubetag.review.harms import DEGRADES, FAILS, MOVES, as_findings, cut_off, uprooted
from kubetag.rules import (
    book,
    cluster_tag_missing,
    karpenter_discovery,
    key_typo,
    lb_label_missing,
    network_tag_missing,
    role_missing,
    role_route_mismatch,
    role_value,
)
from kubetag.rules.base import Context
from kubetag.rules.exceptions import Exceptions
from kubetag.rules.memory import NOTHING
from kubetag.tags import KARPENTER_DISCOVERY
from kubetag.wording import listing, sentences, short_id

STRIPPED = "tag-stripped"
"""No rule has it, because only a change can."""

# These say what is lacking. On something new, that breaks nothing that worked.
_WISHES = (role_missing.NAME, cluster_tag_missing.NAME, network_tag_missing.NAME, lb_label_missing.NAME)
# The subjects under which Karpenter's tag is on subnets or groups alone. The other half often comes with the cluster.
_HALF_TAGGED = (" security group", " subnet")
_CAUSES = (STRIPPED, key_typo.NAME, role_value.NAME, cluster_tag_missing.NAME, role_route_mismatch.NAME)
_BY_ROUTES = (DEGRADES, MOVES, role_missing.NAME, role_route_mismatch.NAME, karpenter_discovery.NAME)


class RestsOn(Enum):
    """What a finding rests on, which says whom to blame for it and which doubts could undo it."""

    RESOURCES = auto()
    STRIPPED = auto()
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
        self._before, self._draft, self._policy, self._now = before, draft, policy, now
        # A cluster does not go away because the change strips the tags that showed it, only because its nodes do.
        names = {cluster.name for cluster in after.clusters}
        unseen = [
            each._replace(deleting=each.deleting or (each.self_managed and _is_torn_down(each, draft)))
            for each in before.clusters
            if each.name not in names
        ]
        self._after = after._replace(clusters=(*after.clusters, *unseen))
        leaving = {cluster.name for cluster in self._after.clusters if cluster.deleting}
        self.clusters = [each for each in lasting(before, self._after, policy) if each.name not in leaving]
        self._old = {each.id: each for each in before.resources()}
        # The tool moves its own load balancers itself.
        kept = {each.id for each in after.balancers if draft.moved.isdisjoint((each.id, each.name))}
        self._staying = tuple(each for each in before.balancers if each.id in kept)
        self._lost = {
            (self._real(each.id), key)
            for each in after.resources()
            if (old := self._old.get(self._real(each.id)))
            for key, value in old.tags.items()
            if each.tags.get(key) != value
        }

    def findings(self) -> list[Worse]:
        stranded = uprooted(self._staying, self.clusters, self._draft, self._label)
        harmed = [*map(Worse.by_rule, self._harms()), *(Worse(each, RestsOn.RESOURCES) for each in stranded)]
        told = {(each.finding.rule, each.finding.cluster) for each in harmed if each.finding.severity.rank}
        found = [self._renamed(each) for each in self._afterwards.values()]
        ours = {change: each for each in found for change in each.changes if change[:2] in self._lost}
        rest = [
            _narrowed(each, set(each.resources) - {change.resource for change in each.changes if change in ours})
            for each in found
            if (each.rule, each.cluster) not in told and not (each.changes and ours.keys() >= set(each.changes))
        ]
        others = [
            *(Worse(each, RestsOn.STRIPPED) for each in self._stripped(ours)),
            *map(Worse.by_rule, self._new(rest)),
        ]
        causes = [each.finding for each in others if each.finding.rule in _CAUSES]
        wanted = ((self._unexcepted(finding), basis) for finding, basis in harmed)
        return [*(Worse(_linked(finding, causes), basis) for finding, basis in wanted if finding), *others]

    @cached_property
    def _afterwards(self) -> dict[str, Finding]:
        """By their keys with real ids, and otherwise as the rules made them."""
        return {self._real(each.key): each for each in self._by_rules(self._after)}

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self._after, self._policy)

    def _by_rules(self, vpc: Vpc) -> list[Finding]:
        return book.run_rules(Context(vpc, self._policy, self._now, NOTHING))

    def _real(self, text: str) -> str:
        return MADE_UP.sub(lambda match: self._draft.aliases.get(match[0], match[0]), text)

    def _label(self, resource: str) -> str:
        return getattr(self._old.get(resource), "label", short_id(resource))

    def _renamed(self, finding: Finding) -> Finding:
        def renamed(changes: Sequence[Change]) -> tuple[Change, ...]:
            return tuple(change._replace(resource=self._real(change.resource)) for change in changes)

        return finding._replace(
            subject=self._real(finding.subject),
            resources=tuple(map(self._real, finding.resources)),
            related=tuple(map(self._real, finding.related)),
            problem=self._real(finding.problem),
            impact=self._real(finding.impact),
            fix=self._real(finding.fix),
            cause=finding.cause and self._real(finding.cause),
            changes=renamed(finding.changes),
            by_hand=renamed(finding.by_hand),
        )

    def _harms(self) -> Iterator[Finding]:
        before = self._before._replace(balancers=self._staying)
        harms = harms_between(before, self._after, self._policy, self.clusters, self._draft.aliases)
        # A load balancer whose subnet is deleted gets a finding of its own.
        kept = (each for each in harms if not (each.kind is HarmKind.MOVES and each.subnets & self._draft.removed))
        closed = cut_off(self._before, self._after, self.clusters, self._draft)
        return map(self._renamed, as_findings([*kept, *closed], self._before.id))

    def _unexcepted(self, finding: Finding) -> Finding | None:
        rule = FAILS if finding.rule == DEGRADES else finding.rule
        if book.action(self._policy, rule) == "ignore":
            return None
        left = Exceptions(self._policy, self._before.id, self._now).remainder(finding._replace(rule=rule))
        return left and left._replace(rule=finding.rule)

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

    def _new(self, found: list[Finding]) -> Iterator[Finding]:
        """A finding is new for each resource that it did not name before, or named less severely."""
        keys, known = {finding.key for finding in found}, dict[tuple[object, str], int]()
        for old in self._by_rules(self._before):
            # A subject may name the very resources that come and go.
            name = old.key if old.key in keys else (old.rule, old.cluster)
            known |= {(name, resource): old.severity.rank for resource in old.resources}
        for finding in found:
            names, rank = (finding.key, (finding.rule, finding.cluster)), finding.severity.rank
            fresh = {each for each in finding.resources if all(known.get((n, each), -1) < rank for n in names)}
            if not fresh:
                continue
            narrowed = _narrowed(finding, fresh)
            added = f"The {self._draft.tool.noun} adds {listing(map(self._label, narrowed.resources), 4)} to this."
            is_all = len(narrowed.resources) == len(self._afterwards[finding.key].resources)
            yield narrowed._replace(
                problem=finding.problem if is_all else sentences(finding.problem, added),
                severity=Severity.INFO if self._is_wish(narrowed) else finding.severity,
                fix=self._in_code(narrowed),
                changes=(),
                by_hand=(),
            )

    def _is_wish(self, finding: Finding) -> bool:
        if finding.rule == FAILS:
            # The gate finds what stops working. A new cluster has no before, so only the rule can speak for it.
            return finding.cluster not in self._draft.arriving
        if finding.rule == karpenter_discovery.NAME and finding.subject.endswith(_HALF_TAGGED):
            return all(key != KARPENTER_DISCOVERY for _, key in self._lost)
        losers = {resource for resource, key in self._lost if self._draft.is_read(key) or resource.startswith("arn:")}
        return finding.rule in _WISHES and losers.isdisjoint(finding.resources)

    def _in_code(self, finding: Finding) -> str:
        """A command's effect would not last, so the fix gives the tags as the code spells them."""
        refusals = self._gate.admit(self._afterwards[finding.key].by_hand, by_hand=True).refusals.values()
        if harmful := next((each for each in refusals if each.harms), None):
            return f"Changing only the tags is not safe: {self._real(str(harmful))} {finding.fix}"
        tags = {change.key: change.new for change in finding.by_hand if change.new is not None}
        return f"{finding.fix} In the code: {self._draft.tool.declare(tags)}." if tags else finding.fix


def _narrowed(finding: Finding, kept: set[str]) -> Finding:
    return finding._replace(
        resources=tuple(each for each in finding.resources if each in kept),
        by_hand=tuple(change for change in finding.by_hand if change.resource in kept),
    )


def _linked(harm: Finding, causes: Sequence[Finding]) -> Finding:
    resources = set(harm.resources)
    keys = (each.key for each in causes if each.cluster in (None, harm.cluster) and resources & set(each.resources))
    return harm._replace(cause=next(keys, None))


def _is_torn_down(cluster: Cluster, draft: Draft) -> bool:
    return all(node.id in draft.removed for node in cluster.nodes)
