"""The ways that one VPC may turn out, as what is unknown takes one value or another."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers.discovery import names_on
from kubetag.estate.model import ORDINARY_ZONE, Cluster, Exit, Region, RouteTable, Subnet, Vpc
from kubetag.estate.parse import parse_region
from kubetag.policy.model import Policy
from kubetag.review.draft import Draft
from kubetag.review.terms import ANY, UNKNOWN_VALUE, Ids
from kubetag.review.unknowns import ANY_EXIT, is_among

_WAYS_IN = (Exit.INTERNET, Exit.FIREWALL)
_WAYS_OUT = (Exit.PRIVATE, Exit.NONE, Exit.BLACKHOLE)
_SOME_TABLE = RouteTable(UNKNOWN_VALUE, {}, Exit.NONE, False, False, frozenset(), ())
_id = attrgetter("id")


class Guess(NamedTuple):
    """The defaults are the likeliest: routes stay as they were or suit the role, and zones differ."""

    helped: bool = False
    """Each unknown key is one that helps, and each subnet that could be in this VPC is."""
    exit: Exit | None = None
    """Every subnet that can has this way out."""
    shift: int | None = None
    """Unknown zones are those that the VPC has, in turn from this one."""


class Outcomes:
    """Each unknown takes its best and its worst values. What is wrong in all of these is taken to be wrong in any."""

    def __init__(self, before: Vpc, after: Vpc, draft: Draft) -> None:
        self.before, self.drafted, self.draft = before, after, draft
        self.unplaced: Outcomes | None = None
        """The subnets whose VPC is unknown, if it may be this one."""
        self._old = {subnet.id: subnet for subnet in before.subnets}
        self._zones = sorted({each.zone for each in before.subnets if each.locale == ORDINARY_ZONE})
        self._among = cache(self._ways_among)

    def guesses(self) -> list[Guess]:
        """The likeliest is first."""
        both = [self, *filter(None, [self.unplaced])]
        subnets = [(outcomes, subnet) for outcomes in both for subnet in outcomes.drafted.subnets]
        can_help = self.unplaced is not None or any(self.draft.unknowns.keys.get(each.id) for _, each in subnets)
        exits = ANY_EXIT if any(len(outcomes._ways(each)) > 1 for outcomes, each in subnets) else ()
        shifts = range(len(self._zones) if any(each.zone in self.draft.aliases for _, each in subnets) else 0)
        return [Guess(*each) for each in product((False, True)[: 1 + can_help], (None, *exits), (None, *shifts))]

    def after(self, guess: Guess) -> Vpc:
        subnets = [self._routed(each, guess.exit) for each in self.drafted.subnets]
        if guess.helped:
            subnets += self.unplaced.after(Guess(exit=guess.exit)).subnets if self.unplaced else ()
            subnets = [each._replace(tags={**self._helpful(each), **each.tags}) for each in sorted(subnets, key=_id)]
        if guess.shift is not None:
            made_up = sorted({each.zone for each in subnets if each.zone in self.draft.aliases})
            zones = {zone: self._zones[n % len(self._zones)] for n, zone in enumerate(made_up, guess.shift)}
            subnets = [each._replace(zone=zones.get(each.zone, each.zone)) for each in subnets]
        tables = {each.id: each for each in (*self.drafted.tables, *(s.table for s in subnets if s.table))}
        return self.drafted._replace(subnets=tuple(subnets), tables=tuple(tables.values()))

    def rerouted(self, subnets: Iterable[Subnet]) -> Iterator[tuple[Subnet, list[str]]]:
        """Those that the internet may or may not reach, with the ids of the tables that each may have."""
        for subnet in subnets:
            if len(ways := self._ways(subnet)) > 1 and not ways.keys().isdisjoint(_WAYS_IN):
                yield subnet, [table for group in self._tables_of(subnet) for table in group]

    def _was(self, subnet: Subnet) -> Subnet | None:
        return self._old.get(self.draft.aliases.get(subnet.id, subnet.id))

    def _tables_of(self, subnet: Subnet) -> list[Ids]:
        """Its own first, if it may keep that."""
        unknowns = self.draft.unknowns
        own = [frozenset([subnet.table.id])] if subnet.table and subnet.id not in unknowns.moved else []
        return [
            *own,
            *sorted(unknowns.tables_for(subnet.id, *([] if subnet.associated else [self.drafted.id])), key=len),
        ]

    def _ways(self, subnet: Subnet) -> dict[Exit, RouteTable]:
        """A table for each way out that it may have."""
        return {way: table for group in reversed(self._tables_of(subnet)) for way, table in self._among(group).items()}

    def _ways_among(self, ids: Ids) -> dict[Exit, RouteTable]:
        tables = [self._tables[key] for key in sorted(ids & self._tables.keys())]
        if ANY in ids or not tables:
            tables += [_leading(_SOME_TABLE, way) for way in ANY_EXIT]
        detours = (
            (table, each) for table in tables for each in self.draft.unknowns.detours_for(table.id, self.drafted.id)
        )
        changed = [_leading(table, each.to) for table, each in detours if each.only_from in (None, table.exit)]
        return {table.exit: table for table in reversed([*tables, *changed])}

    @cached_property
    def _tables(self) -> dict[str, RouteTable]:
        return {table.id: table for table in self.drafted.tables}

    def _routed(self, subnet: Subnet, wanted: Exit | None) -> Subnet:
        ways, was = self._ways(subnet), self._was(subnet)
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


def outcomes_of(region: Region, draft: Draft, policy: Policy) -> dict[str, Outcomes]:
    """For each VPC, by its id or its address."""
    planned = parse_region(draft.finished(), policy)
    # A new cluster must not make it seem that the others were read.
    read = planned.read._replace(absent=region.read.absent)
    old, new = {vpc.id: vpc for vpc in region.vpcs}, {vpc.id: vpc._replace(read=read) for vpc in planned.vpcs}
    outcomes = {}
    for key in old | new:
        before = old.get(key) or Vpc(key, {}, read.account, region.read)
        after = new.get(key) or Vpc(key, {}, before.owner, read, clusters=_outliving(before, draft))
        outcomes[draft.aliases.get(key, key)] = Outcomes(before, after, draft)
    hosts = frozenset[str]().union(*draft.unknowns.hosts)
    for each in outcomes.values():
        each.unplaced = outcomes.get(UNKNOWN_VALUE) if is_among(each.drafted.id, hosts) else None
    return outcomes


def _outliving(vpc: Vpc, draft: Draft) -> tuple[Cluster, ...]:
    """A VPC can be deleted only once it is empty, so its clusters go too, unless the change leaves one standing."""

    def stays(name: str) -> bool:
        return name in draft.eks and draft.eks[name].get("status") != "DELETING" and name not in draft.arriving

    return tuple(each._replace(deleting=not stays(each.name)) for each in vpc.clusters)
