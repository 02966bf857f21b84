"""Which other clusters need what goes with one, and where that is not known."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kubetag.controllers.usage import used_by
from kubetag.estate.model import BALANCERS, Region, Source, Vpc
from kubetag.estate.resources import TARGET_GROUP, AwsResource
from kubetag.estate.shapes import Raw
from kubetag.teardown.attachments import Attachments
from kubetag.teardown.backends import Backends


class UnreadBackends(NamedTuple):
    """Another cluster may be behind something that goes."""

    resource: str
    """A load balancer or a target group; or a VPC whose load balancers were not read."""
    type: str
    may_serve: list[str]
    not_read: list[Source]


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
        self, deleted: Iterable[AwsResource], own_vpcs: list[Vpc], name: str, users: dict[str, set[str]]
    ) -> list[UnreadBackends]:
        """`own_vpcs` is the VPCs that hold anything of the cluster."""
        found = [
            UnreadBackends(vpc.id, "VPC", sorted(_live(vpc) - {name}), sorted(self._missing & BALANCERS))
            for vpc in own_vpcs
        ]
        for resource in deleted:
            others, unread = _live(resource.vpc), frozenset(self._backends.unread.get(resource.id, ()))
            if resource.kind == TARGET_GROUP and resource.vpc is None:
                others, unread = _live(*own_vpcs), self._missing & {Source.TARGET_GROUPS}
            others -= {name, *users[resource.id]}
            found.append(UnreadBackends(resource.id, resource.kind, sorted(others), sorted(unread)))
        return [each for each in found if each.may_serve and each.not_read]


def vpcs_needing_targets(vpcs: Iterable[Vpc], resources: list[AwsResource], names: set[str]) -> set[str]:
    """The VPCs where an ALB, an NLB or a target group could go with one of these clusters, and serve another."""
    with_target_groups = {name for each in resources if each.kind == TARGET_GROUP for name in each.clusters}
    present: dict[str | None, set[str]] = defaultdict(set)
    for resource in resources:
        present[resource.vpc_id] |= resource.clusters & names
    return {
        vpc.id
        for vpc in vpcs
        for name in present[vpc.id]
        for other in _live(vpc) - {name}
        if name in with_target_groups or any(each.kind != "classic" and each.cluster != other for each in vpc.balancers)
    }


def _live(*vpcs: Vpc | None) -> set[str]:
    return {cluster.name for vpc in vpcs if vpc for cluster in vpc.clusters if cluster.live}
