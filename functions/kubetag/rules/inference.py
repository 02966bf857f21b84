"""Which subnet should get a role in a zone that has none. The manual of `role-missing` has the steps."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from ipaddress import IPv4Network
from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers.grouping import by_key
from kubetag.estate.evidence import CONTROLLER_OF
from kubetag.estate.model import ORDINARY_ZONE, Exit, LoadBalancer, Scheme, Subnet
from kubetag.estate.owners import balancer_owner
from kubetag.estate.routing import ROLE_OF
from kubetag.rules.base import Context
from kubetag.rules.roles import is_declared, is_named_otherwise, is_wrongly_inferred

_POD_RANGE = IPv4Network("100.64.0.0/10")


class Basis(StrEnum):
    """What speaks for a gap's options."""

    BALANCERS = "the clusters' live load balancers"
    NODES = "the routes and the clusters' nodes"
    ROUTES = "the routes"


class Gap(NamedTuple):
    """A zone where no subnet has the role for a scheme."""

    scheme: Scheme
    zone: str
    options: list[Subnet]
    basis: Basis
    conflict: bool = False
    """The live load balancers or the roles in other zones point one way, and routes, names or nodes another."""

    @property
    def decided(self) -> bool:
        """Otherwise a person must choose."""
        return len(self.options) == 1 and not self.conflict


def gaps(context: Context) -> list[Gap]:
    """Among the subnets that some cluster can see."""

    def is_visible(subnet: Subnet) -> bool:
        return any(not t.hidden_from(subnet.tags, cluster.name) for cluster in context.clusters)

    return [gap for scheme in Scheme for gap in _gaps(context, scheme, is_visible)]


def hidden_gaps(context: Context) -> list[Gap]:
    """The further zones, whose candidates are hidden from every cluster. A role alone is of no use there."""
    visible = {(gap.scheme, gap.zone) for gap in gaps(context)}
    every = (gap for scheme in Scheme for gap in _gaps(context, scheme, lambda _: True))
    return [gap for gap in every if (gap.scheme, gap.zone) not in visible]


def _gaps(context: Context, scheme: Scheme, counts: Callable[[Subnet], bool]) -> Iterator[Gap]:
    subnets = context.vpc.subnets
    with_role = [subnet for subnet in subnets if _has_or_gets(context, subnet, scheme)]
    closed = {each.zone for each in with_role} | {each.zone for each in subnets if each.id in context.memory.unsettled}
    routed = [subnet for subnet in subnets if context.plain.get(subnet.id) is scheme]
    in_open_zones = (subnet for subnet in routed if subnet.zone not in closed and counts(subnet))
    candidates = [subnet for subnet in in_open_zones if not ruled_out(context, subnet, scheme)]
    if not candidates:
        return
    in_use = _under_balancers(context, scheme)
    launch_subnets = {each for cluster in context.clusters for each in cluster.launch_subnets}
    node_zones = {subnet.zone for subnet in routed if subnet.id in launch_subnets}
    # Load balancers, or at least their roles, are in a tier apart from the nodes.
    live_tier, role_tier = (
        any(each.zone in node_zones and each.id not in launch_subnets for each in tier) for tier in (in_use, with_role)
    )
    for zone, several in sorted(by_key(candidates, lambda subnet: subnet.zone).items()):
        options = [subnet for subnet in several if not is_for_pods(subnet)] or several
        with_nodes = [subnet for subnet in options if subnet.id in launch_subnets]
        if used := [subnet for subnet in in_use if subnet.zone == zone]:
            rivals = [] if any(subnet in options for subnet in used) else options
            yield Gap(scheme, zone, used + rivals, Basis.BALANCERS, conflict=len(used + rivals) > 1)
        elif with_nodes and (live_tier or (role_tier and len(options) > 1)):
            yield Gap(scheme, zone, options, Basis.NODES, conflict=True)
        else:
            basis = Basis.NODES if with_nodes and len(options) > 1 else Basis.ROUTES
            yield Gap(scheme, zone, with_nodes or options, basis)


def _has_or_gets(context: Context, subnet: Subnet, scheme: Scheme) -> bool:
    key = ROLE_OF[scheme]
    if key in subnet.tags:
        return not is_wrongly_inferred(context, subnet, scheme)
    return is_declared(context, subnet, key)


def _under_balancers(context: Context, scheme: Scheme) -> list[Subnet]:
    """A load balancer that went where kubetag's own wrong tag sent it is no evidence."""
    balancers = [each for cluster in context.clusters for each in context.workload_balancers(cluster)]
    balancers += [each for each in context.vpc.balancers if _has_lost_its_cluster(context, each)]
    ids = {subnet for balancer in balancers if balancer.scheme is scheme for subnet in balancer.subnets}
    undeclared = (each for each in context.vpc.subnets if each.id in ids and context.declared_roles(each) is None)
    return [subnet for subnet in undeclared if not is_wrongly_inferred(context, subnet, scheme)]


def _has_lost_its_cluster(context: Context, balancer: LoadBalancer) -> bool:
    """A controller made it, but the tag that names a cluster here is gone or in the wrong letter case."""
    owner, name = balancer.owner, balancer.cluster
    if owner is None:
        owner, name = balancer_owner({key.lower(): value for key, value in balancer.tags.items()})
    elif name in context.names:
        return False
    return owner in CONTROLLER_OF and (name is None or name.lower() in map(str.lower, context.names))


def ruled_out(context: Context, subnet: Subnet, scheme: Scheme) -> str | None:
    """Why the role is not inferred for a subnet that lacks it, in words that follow its id. None for a candidate."""
    key, declared = ROLE_OF[scheme], context.declared_roles(subnet)
    reasons = {
        "without an IPv4 block": subnet.cidr is None,
        "outside the ordinary zones": subnet.locale != ORDINARY_ZONE,
        f"marked {t.UNMANAGED}": subnet.unmanaged,
        "denied the role by the policy or its owner": declared is not None or context.ban(subnet.id, key),
        "opted out by the role tag's value": key in subnet.tags and _has_or_gets(context, subnet, scheme),
        "with another role": any(_has_or_gets(context, subnet, each) for each in Scheme),
        "named for another purpose": is_named_otherwise(subnet),
        "with no visible route table": subnet.table is None,
        "routed through a firewall": subnet.table and subnet.table.exit is Exit.FIREWALL,
        f"not plainly routed for {scheme} load balancers": context.plain.get(subnet.id) is not scheme,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def is_for_pods(subnet: Subnet) -> bool:
    return subnet.tags.get(t.CNI, "0") != "0" or IPv4Network(str(subnet.cidr), strict=False).subnet_of(_POD_RANGE)
