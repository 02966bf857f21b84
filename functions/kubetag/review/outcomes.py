"""The ways that one VPC may turn out, as what is unknown takes one value or another."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers.discovery import names_on
from kubetag.estate.model import ORDINARY_ZONE, Exit, RouteTable, Subnet, Vpc
from kubetag.review.draft import Draft
from kubetag.review.terms import ANY
from kubetag.review.unknowns import ANY_EXIT

_WAYS_IN = (Exit.INTERNET, Exit.FIREWALL)
_WAYS_OUT = (Exit.PRIVATE, Exit.NONE, Exit.BLACKHOLE)


class Guess(NamedTuple):
    """The defaults are the likeliest: routes stay as they were or suit the role, and zones differ."""

    with_tags: bool = False
    """Each unknown key is one that helps."""
    exit: Exit | None = None
    """Every subnet that can has this way out."""
    shift: int | None = None
    """Unknown zones are those that the VPC has, in turn from this one."""


class Outcomes:
    """Each unknown takes its best and its worst values. What is wrong in all of these is taken to be wrong in any."""

    def __init__(self, before: Vpc, after: Vpc, draft: Draft) -> None:
        self.before, self.drafted, self.draft = before, after, draft
        self._old = {subnet.id: subnet for subnet in before.subnets}
        self._zones = sorted({each.zone for each in before.subnets if each.locale == ORDINARY_ZONE})
        self._made_up = sorted({each.zone for each in after.subnets if each.zone in draft.aliases})

    def guesses(self) -> list[Guess]:
        """The likeliest is first."""
        has_keys = any(self.draft.unknowns.keys.get(each.id) for each in self.drafted.subnets)
        exits = ANY_EXIT if any(len(each) > 1 for each in self._ways.values()) else ()
        shifts = range(len(self._zones) if self._made_up else 0)
        return [Guess(*each) for each in product((False, True)[: 1 + has_keys], (None, *exits), (None, *shifts))]

    def after(self, guess: Guess) -> Vpc:
        subnets = [self._routed(each, guess.exit) for each in self.drafted.subnets]
        if guess.with_tags:
            subnets = [each._replace(tags={**self._helpful(each), **each.tags}) for each in subnets]
        if guess.shift is not None:
            zones = {zone: self._zones[n % len(self._zones)] for n, zone in enumerate(self._made_up, guess.shift)}
            subnets = [each._replace(zone=zones.get(each.zone, each.zone)) for each in subnets]
        tables = {each.id: each for each in (*self.drafted.tables, *(s.table for s in subnets if s.table))}
        return self.drafted._replace(subnets=tuple(subnets), tables=tuple(tables.values()))

    def rerouted(self) -> Iterator[tuple[Subnet, list[str]]]:
        """Each subnet that the internet may or may not reach, with the ids of the tables that it may have."""
        for subnet in self.drafted.subnets:
            if len(ways := self._ways[subnet.id]) > 1 and not ways.keys().isdisjoint(_WAYS_IN):
                yield subnet, [table.id for table in self._tables_of(subnet)]

    def _was(self, subnet: Subnet) -> Subnet | None:
        return self._old.get(self.draft.aliases.get(subnet.id, subnet.id))

    def _tables_of(self, subnet: Subnet) -> list[RouteTable]:
        unknowns, vpc = self.draft.unknowns, self.drafted
        own = [subnet.table] if subnet.table and subnet.id not in unknowns.moved else []
        groups = unknowns.tables_for(subnet.id, *([] if subnet.associated else [vpc.id]))
        others = [table for table in vpc.tables if any(table.id in group for group in groups)] if groups else []
        if groups and (any(ANY in group for group in groups) or not (own or others)):
            others += [
                _leading(subnet.table or RouteTable(ANY, {}, way, False, False, frozenset(), ()), way)
                for way in ANY_EXIT
            ]
        return own + others

    @cached_property
    def _ways(self) -> dict[str, dict[Exit, RouteTable]]:
        """For each subnet, a table for each way out that it may have."""
        detours = {each.id: self.draft.unknowns.detours_for(each.id, self.drafted.id) for each in self.drafted.tables}
        ways: dict[str, dict[Exit, RouteTable]] = {}
        for subnet in self.drafted.subnets:
            tables = self._tables_of(subnet)
            possible = ((table, each) for table in tables for each in detours.get(table.id, ()))
            changed = [_leading(table, each.to) for table, each in possible if each.only_from in (None, table.exit)]
            ways[subnet.id] = {table.exit: table for table in reversed([*tables, *changed])}
        return ways

    def _routed(self, subnet: Subnet, wanted: Exit | None) -> Subnet:
        ways, was = self._ways[subnet.id], self._was(subnet)
        suited = (*_WAYS_IN, *_WAYS_OUT) if t.ELB in subnet.tags else (*_WAYS_OUT, *_WAYS_IN)
        order = (wanted, was.table.exit if was and was.table else None, *suited)
        table = next((ways[each] for each in order if each and each in ways), None)
        return subnet if table is subnet.table else subnet._replace(table=table, associated=True)

    def _helpful(self, subnet: Subnet) -> dict[str, str]:
        if not (starts := tuple(self.draft.unknowns.keys.get(subnet.id, ()))):
            return {}
        tags = {t.ELB if subnet.public else t.INTERNAL_ELB: "1"} | self._cluster_tags | self.draft.keys.required
        tags |= was.tags if (was := self._was(subnet)) else {}
        return {key: value for key, value in tags.items() if key.startswith(starts)}

    @cached_property
    def _cluster_tags(self) -> dict[str, str]:
        named = names_on(tag for each in self.drafted.subnets for tag in each.tags.items())
        names = named.union(*(each.names for each in (*self.before.clusters, *self.drafted.clusters)))
        return dict.fromkeys(map(t.cluster_key, names), t.SHARED)


def _leading(table: RouteTable, way: Exit) -> RouteTable:
    return table._replace(exit=way, public=way in (Exit.INTERNET, Exit.BLACKHOLE), firewalled=way is Exit.FIREWALL)
