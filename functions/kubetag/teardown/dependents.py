"""Which other clusters need what goes with one, and where that is not known."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from kubetag.controllers.usage import used_by
from kubetag.estate.model import BALANCERS, Region, Source, Vpc
from kubetag.estate.owners import balancer_owner
from kubetag.estate.resources import TARGET_GROUP, V2_BALANCERS, AwsResource
from kubetag.estate.shapes import Raw
from kubetag.teardown.attachments import Attachments
from kubetag.teardown.backends import Backends


class UnreadBackends(NamedTuple):
    """Another cluster may be behind something that goes."""

    resource: AwsResource
    """A load balancer or a target group; or a VPC whose load balancers were not read."""
    clusters: list[str]
    unread: list[Source]

    def to_json(self) -> dict[str, Any]:
        unread = [str(source) for source in self.unread]
        return {
            "resource": self.resource.id,
            "type": self.resource.kind,
            "may_serve": self.clusters,
            "not_read": unread,
        }


class Dependents:
    def __init__(self, region: Region, snapshot: Raw, resources: Iterable[AwsResource]) -> None:
        self._made_for = {each.id: each.made_for for each in resources if each.balancer}
        self._missing = region.read.unread
        self._attached = Attachments(region, snapshot)
        self._backends = Backends(region, snapshot, self._attached, self._made_for)
        self._known = {cluster.name for vpc in region.vpcs for cluster in vpc.clusters}

    def users(self, vpcs: Iterable[Vpc]) -> dict[str, set[str]]:
        """The live or declared clusters that need each resource. Those of the network are found only in these VPCs."""
        users: dict[str, set[str]] = defaultdict(set)
        for resource, names in (*self._attached.users.items(), *self._backends.users.items()):
            users[resource] |= names & self._known
        for vpc in vpcs:
            # Whoever a load balancer serves needs its groups, addresses and subnets too.
            for balancer in vpc.balancers:
                users[balancer.id] |= self._made_for[balancer.id] & {cluster.name for cluster in vpc.clusters}
                for part in (*balancer.security_groups, *balancer.subnets, *balancer.elastic_ips):
                    users[part] |= users[balancer.id]
            for cluster in vpc.clusters:
                for used in used_by(vpc, cluster, [s.id for s in vpc.subnets if cluster.name in users[s.id]]):
                    users[used].add(cluster.name)
        return users

    def unread_backends(
        self, deleted: Iterable[AwsResource], own_vpcs: list[AwsResource], name: str, users: dict[str, set[str]]
    ) -> list[UnreadBackends]:
        """`own_vpcs` is the VPCs that hold anything of the cluster."""
        found = [(vpc, _live([vpc]) - {name}, self._missing & BALANCERS) for vpc in own_vpcs]
        for resource in deleted:
            others, unread = _live([resource]), frozenset(self._backends.unread.get(resource.id, ()))
            if resource.kind == TARGET_GROUP and resource.vpc is None:
                others, unread = _live(own_vpcs), self._missing & {Source.TARGET_GROUPS}
            found.append((resource, others - {name} - users[resource.id], unread))
        return [
            UnreadBackends(each, sorted(others), sorted(unread)) for each, others, unread in found if others and unread
        ]


def vpcs_needing_targets(region: list[AwsResource], names: Collection[str]) -> set[str]:
    """The VPCs where an ALB, an NLB or a target group could go with one of these clusters, and serve another."""
    with_target_groups = {name for resource in region if resource.kind == TARGET_GROUP for name in resource.clusters}
    present: dict[str | None, set[str]] = defaultdict(set)
    makers: dict[str | None, set[str | None]] = defaultdict(set)
    for resource in region:
        present[resource.vpc_id].update(each for each in resource.clusters if each in names)
        if resource.kind in V2_BALANCERS:
            makers[resource.vpc_id].add(balancer_owner(resource.tags)[1])
    return {
        vpc.id
        for vpc in region
        if vpc.kind == "VPC"
        for name in present[vpc.id]
        for other in _live([vpc]) - {name}
        if name in with_target_groups or makers[vpc.id] - {other}
    }


def _live(resources: Iterable[AwsResource]) -> set[str]:
    """The live clusters of their VPCs."""
    return {cluster.name for resource in resources if resource.vpc for cluster in resource.vpc.clusters if cluster.live}
