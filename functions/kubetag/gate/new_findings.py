"""What the rules find after a change, and did not find before it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kubetag import tags as t
from kubetag.estate.model import NETWORK, Vpc
from kubetag.findings import Change, Finding, Severity
from kubetag.gate.readers import is_read
from kubetag.rules import (
    book,
    cluster_tag_missing,
    discovery_fails,
    karpenter_discovery,
    lb_label_missing,
    lb_unreachable,
    network_tag_missing,
    role_missing,
    role_route_mismatch,
    stale_cluster_tag,
    tag_limit,
)
from kubetag.rules.base import Context, Rule
from kubetag.rules.memory import NOTHING

MADE_UP = re.compile(r"[a-z]+-[+~]\d{7}")
"""The id of a resource that a change is yet to make."""

_LACKING = (role_missing.NAME, cluster_tag_missing.NAME, network_tag_missing.NAME, lb_label_missing.NAME)


class Rebuild(NamedTuple):
    """What a plan or a template does beyond editing resources in place."""

    names: Mapping[str, str] = {}
    """What to call each made-up id: the id that it replaces, or else its address."""
    arriving: Collection[str] = ()
    """The clusters that it makes, or gives a new controller."""
    handled: Collection[str] = ()
    """The load balancers that it moves or deletes itself."""
    deleted: Collection[str] = ()

    def real(self, text: str) -> str:
        return MADE_UP.sub(lambda match: self.names.get(match[0], match[0]), text) if self.names else text

    def renamed(self, finding: Finding) -> Finding:
        def changes(several: Sequence[Change]) -> tuple[Change, ...]:
            return tuple(change._replace(resource=self.real(change.resource)) for change in several)

        return finding._replace(
            subject=self.real(finding.subject),
            resources=tuple(map(self.real, finding.resources)),
            related=tuple(map(self.real, finding.related)),
            problem=self.real(finding.problem),
            impact=self.real(finding.impact),
            fix=self.real(finding.fix),
            cause=finding.cause and self.real(finding.cause),
            changes=changes(finding.changes),
            by_hand=changes(finding.by_hand),
        )


class NewFindings:
    def __init__(self, before: Context, after: Vpc, rebuild: Rebuild, quick: bool = False) -> None:
        """`quick` is for edits of subnets' tags. It runs only the rules that can then warn."""
        self.before, self._after, self.rebuild, self._quick = before, after, rebuild, quick

    @cached_property
    def whole(self) -> dict[str, Finding]:
        """All that is found afterwards: by its key with real ids, and otherwise as the rules made it."""
        context = Context(self._after, self.before.policy, self.before.now, NOTHING)
        rules = book.coverage(self._after.read, context.policy).run
        found = book.run_rules(context, filter(self._can_warn, rules) if self._quick else rules)
        return {self.rebuild.real(each.key): each for each in found}

    @cached_property
    def stripped(self) -> dict[Change, Finding]:
        """Each lost tag that the rules would put back, whoever wrote it, with the finding that asks for it."""
        return {change: each for each in self._found for change in each.changes if change[:2] in self._lost}

    def others(self) -> Iterator[Finding]:
        """A finding is new for each resource that it did not name before, or named less severely."""
        rest = [
            _narrowed(each, set(each.resources) - {c.resource for c in each.changes if c in self.stripped})
            for each in self._found
            if not (each.changes and self.stripped.keys() >= set(each.changes))
        ]
        keys, known = {finding.key for finding in rest}, dict[tuple[object, str], int]()
        for old in self._earlier if rest else ():
            # A subject may name the very resources that come and go.
            name = old.key if old.key in keys else (old.rule, old.cluster)
            known |= {(name, resource): old.severity.rank for resource in old.resources}
        for finding in rest:
            names, rank = (finding.key, (finding.rule, finding.cluster)), finding.severity.rank
            if self._overflows(finding):
                yield finding
            elif fresh := {each for each in finding.resources if all(known.get((n, each), -1) < rank for n in names)}:
                new = _narrowed(finding, fresh)
                yield new._replace(severity=Severity.INFO) if self._breaks_nothing(new) else new

    @cached_property
    def _found(self) -> list[Finding]:
        return list(map(self.rebuild.renamed, self.whole.values()))

    @cached_property
    def _earlier(self) -> list[Finding]:
        return self.before.found or book.run_rules(self.before)

    @cached_property
    def _lost(self) -> set[tuple[str, str]]:
        """The resource and key of each tag that goes or changes. A role with an invalid value was none."""
        old, real = {each.id: each.tags for each in self.before.vpc.resources()}, self.rebuild.real
        return {
            (real(each.id), key)
            for each in self._after.resources()
            if (tags := old.get(real(each.id), {})) != each.tags
            for key, value in tags.items()
            if each.tags.get(key) != value
            and (key not in t.ROLE_KEYS or t.has_role(tags, key) > t.has_role(each.tags, key))
        }

    def _can_warn(self, rule: Rule) -> bool:
        if rule.name in _LACKING:
            return bool(self._lost)
        return rule.name == stale_cluster_tag.NAME or (rule.needs <= NETWORK and rule.name != discovery_fails.NAME)

    def _overflows(self, finding: Finding) -> bool:
        """AWS refuses such a change, whether or not the resource was nearly full before."""
        return finding.rule == tag_limit.NAME and self.whole[finding.key].subject in self._overfull

    @cached_property
    def _overfull(self) -> set[str]:
        return {each.id for each in self._after.resources() if t.counted(each.tags) > t.MAX_TAGS}

    def _breaks_nothing(self, finding: Finding) -> bool:
        """To lack a tag that it never had is no loss to a resource."""
        if finding.rule == discovery_fails.NAME:
            # The simulation finds what stops working. A new cluster has no before, so only the rule can speak for it.
            return finding.cluster not in self.rebuild.arriving
        if finding.rule == lb_unreachable.NAME:  # While the subnet has the role, another rule reports the same thing.
            told = {r for each in self._earlier if each.rule == role_route_mismatch.NAME for r in each.resources}
            return told.issuperset(self.whole[finding.key].related)
        if finding.rule == karpenter_discovery.NAME and finding.key in karpenter_discovery.half_tagged(self._after):
            # The rest often comes with the cluster.
            return all(key != t.KARPENTER_DISCOVERY for _, key in self._lost)
        if finding.rule not in _LACKING:
            return finding.rule == tag_limit.NAME  # Every tag that fits may be used.
        if finding.by_hand:
            return self._lost.isdisjoint(change[:2] for change in finding.by_hand)
        keys = {key for resource, key in self._lost if resource in finding.resources}
        if finding.rule == role_missing.NAME:
            return keys.isdisjoint(t.ROLE_KEYS)
        return not any(finding.rule == lb_label_missing.NAME or is_read(key) for key in keys)


def _narrowed(finding: Finding, kept: set[str]) -> Finding:
    return finding._replace(
        resources=tuple(each for each in finding.resources if each in kept),
        by_hand=tuple(change for change in finding.by_hand if change.resource in kept),
    )
