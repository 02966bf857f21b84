"""Which other clusters need what goes with one, and where that is not known."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from kubetag.controllers.usage import used_by
from kubetag.estate.model import BALANCERS, Region, Source, Vpc
from kubetag.estate.owners import balancer_owner
from kubetag.estate.shapes import Raw
from kubetag.teardown.attachments import Attachments
from kubetag.teardown.backends import Backends
from kubetag.teardown.resources import TARGET_GROUP, V2_BALANCERS, Thing


class UnreadBackends(NamedTuple):
    """Another cluster may be behind something that goes."""

    thing: Thing
    """A load balancer or a target group; or a VPC whose load balancers were not read."""
    clusters: list[str]
    unread: list[Source]

    def to_json(self) -> dict[str, Any]:
        unread = [str(source) for source in self.unread]
        return {"resource": self.thing.id, "type": self.thing.kind, "may_serve": self.clusters, "not_read": unread}


class Neighbours:
    def __init__(self, region: Region, snapshot: Raw) -> None:
        self._missing = region.read.unread
        self._attached = Attachments(region, snapshot)
        self._backends = Backends(region, snapshot, self._attached)
        self._known = {cluster.name for vpc in region.vpcs for cluster in vpc.clusters}

    def users(self, vpcs: Iterable[Vpc]) -> dict[str, set[str]]:
        """The live or declared clusters that need each resource. Those of the network are found only in these VPCs."""
        users: dict[str, set[str]] = defaultdict(set)
        for resource, names in (*self._attached.users.items(), *self._backends.users.items()):
            users[resource] |= names & self._known
        for vpc in vpcs:
            # Whoever a load balancer serves needs its groups, addresses and subnets too.
            for balancer in vpc.balancers:
                users[balancer.id] |= {balancer.cluster or ""} & {cluster.name for cluster in vpc.clusters}
                for part in (*balancer.security_groups, *balancer.subnets, *balancer.elastic_ips):
                    users[part] |= users[balancer.id]
            for cluster in vpc.clusters:
                for used in used_by(vpc, cluster, [s.id for s in vpc.subnets if cluster.name in users[s.id]]):
                    users[used].add(cluster.name)
        return users

    def doubts(
        self, going: Iterable[Thing], own_vpcs: list[Thing], name: str, users: dict[str, set[str]]
    ) -> list[UnreadBackends]:
        """`homes` is the VPCs that hold anything of the cluster."""
        found = [_doubt(home, _live([home]) - {name}, self._missing & BALANCERS) for home in own_vpcs]
        for thing in going:
            others, unread = _live([thing]), self._backends.unread.get(thing.id, set())
            if thing.kind == TARGET_GROUP and thing.vpc is None:
                others, unread = _live(own_vpcs), {Source.TARGET_GROUPS} & self._missing
            found.append(_doubt(thing, others - {name} - users[thing.id], unread))
        return [doubt for doubt in found if doubt.clusters and doubt.unread]


def _doubt(thing: Thing, clusters: Iterable[str], unread: Iterable[Source]) -> UnreadBackends:
    return UnreadBackends(thing, sorted(clusters), sorted(unread))


def contested(region: list[Thing], names: Collection[str]) -> set[str]:
    """The VPCs where an ALB, an NLB or a target group could go with one of these clusters, and serve another."""
    grouped = {name for thing in region if thing.kind == TARGET_GROUP for name in thing.clusters}
    present: dict[str | None, set[str]] = defaultdict(set)
    makers: dict[str | None, set[str | None]] = defaultdict(set)
    for thing in region:
        present[thing.vpc_id].update(each for each in thing.clusters if each in names)
        if thing.kind in V2_BALANCERS:
            makers[thing.vpc_id].add(balancer_owner(thing.tags)[1])
    return {
        home.id
        for home in region
        if home.kind == "VPC"
        for name in present[home.id]
        for other in _live([home]) - {name}
        if name in grouped or makers[home.id] - {other}
    }


def _live(things: Iterable[Thing]) -> set[str]:
    """The live clusters of their VPCs."""
    return {cluster.name for thing in things if thing.vpc for cluster in thing.vpc.clusters if cluster.live}
