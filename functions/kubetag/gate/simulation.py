"""A VPC with every cluster's placements, which follows a change of tags by redoing only what it can affect."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers.discovery import Discovery, Placements, names_on, simulate
from kubetag.controllers.placement import Placement
from kubetag.estate.model import Cluster, Subnet, Vpc
from kubetag.estate.routing import ROLE_OF
from kubetag.findings import Change, retagged

_FEW = 20
"""With more changed subnets than this, asking afresh is quicker than revising."""


class Simulation(NamedTuple):
    vpc: Vpc
    placements: Placements
    """For the controllers that a cluster might run too."""

    @classmethod
    def of(cls, vpc: Vpc, clusters: Sequence[Cluster]) -> "Simulation":
        return cls(vpc, simulate(vpc.subnets, clusters, possible=True))

    def after(self, changes: Iterable[Change]) -> "Simulation":
        """With changes to subnets' tags made. A placement whose winners and error stay is the same object as before,
        so only those two are current."""
        subnets = retagged(self.vpc.subnets, changes)
        pairs = [(old, new) for old, new in zip(self.vpc.subnets, subnets, strict=True) if old is not new]
        changed = [new for _, new in pairs]
        everybody = any(_to_strangers(old.tags) != _to_strangers(new.tags) for old, new in pairs)
        named = names_on(tag for old, new in pairs for tag in old.tags.items() ^ new.tags.items())
        # Only the first subnet with a role, or the last, switches the fallback on routes.
        switched = {
            scheme
            for scheme, role in ROLE_OF.items()
            if everybody and _any_has(self.vpc.subnets, role) != _any_has(subnets, role)
        }
        discovery, by_id, revised = Discovery(subnets), {subnet.id: subnet for subnet in subnets}, {}
        for question, old in self.placements.items():
            if everybody or question.name_in_tags in named:
                afresh = question.scheme in switched or len(changed) > _FEW
                new = discovery.place(question) if afresh else _revised(old, subnets, by_id, changed)
                if _outcome(new) != _outcome(old):
                    revised[question] = new
        return Simulation(self.vpc._replace(subnets=subnets), self.placements | revised if revised else self.placements)

    def renamed(self, names: Mapping[str, str]) -> "Simulation":
        """With other ids for some subnets, once ties have been broken by the ids that they have."""
        subnets = {each.id: each._replace(id=names.get(each.id, each.id)) for each in self.vpc.subnets}
        placements = {
            question: placement._replace(winners=tuple(subnets[each.id] for each in placement.winners))
            for question, placement in self.placements.items()
        }
        return Simulation(self.vpc._replace(subnets=tuple(subnets.values())), placements)


def _to_strangers(tags: t.Tags) -> tuple[object, ...]:
    """All that the controllers of a cluster that the tags do not name read in them."""
    for_a_cluster = (
        any(key.startswith(prefix) for key in tags) for prefix in (t.CLUSTER_PREFIX, t.CLUSTER_PREFIX[:-1])
    )
    return *map(tags.get, t.ROLE_KEYS), *for_a_cluster


def _any_has(subnets: Sequence[Subnet], role: str) -> bool:
    return any(t.has_role(subnet.tags, role) for subnet in subnets)


def _revised(
    old: Placement, subnets: Sequence[Subnet], by_id: Mapping[str, Subnet], changed: list[Subnet]
) -> Placement:
    """A subnet that lost its zone loses it again, unless it or the winner has changed."""
    winners = {winner.id for winner in old.winners}
    open_zones = {subnet.zone for subnet in changed if subnet.id in winners}
    shortlist = [*map(by_id.__getitem__, winners), *changed]
    if open_zones:
        shortlist += [subnet for subnet in subnets if subnet.zone in open_zones]
    return old.model.place(subnets, old.question, old.pool, shortlist)


def _outcome(placement: Placement) -> tuple[object, ...]:
    return placement.pool, placement.error, *(subnet.id for subnet in placement.winners)
