"""Which parts of a VPC a cluster uses."""

from collections.abc import Collection

from kubetag.controllers import ccm
from kubetag.controllers.discovery import discover, questions
from kubetag.estate.model import ORDINARY_ZONE, Cluster, Owner, Part, RouteTable, Vpc
from kubetag.policy.in_cluster import UNREAD_NAME


def controller_names(vpc: Vpc, cluster: Cluster) -> set[str]:
    """The names by which a load balancer is the cluster's. An unread --cluster-name may be any that no cluster has."""
    names = set(cluster.names)
    if UNREAD_NAME in names:
        taken = vpc.read.traces.union(*(each.names for each in vpc.clusters))
        names |= {each.cluster for each in vpc.balancers if each.cluster and each.owner is Owner.LBC} - taken
    return names - {UNREAD_NAME}


def subnets_of(vpc: Vpc, cluster: Cluster) -> set[str]:
    """Those tagged for it, holding its nodes, or picked by its discovery."""
    picked = {each for question in questions(cluster, False) for each in discover(vpc.subnets, question).subnets}
    tagged = {each.id for name in cluster.names for each in vpc.subnets if ccm.MODEL.has_cluster_tag(each.tags, name)}
    return picked | tagged | cluster.node_subnets


def node_zones(vpc: Vpc, cluster: Cluster) -> set[str]:
    """The ordinary zones that hold its nodes, or that its groups launch them in."""
    with_nodes = cluster.launch_subnets
    return {subnet.zone for subnet in vpc.subnets if subnet.id in with_nodes and subnet.locale == ORDINARY_ZONE}


def behind(vpc: Vpc, subnet_ids: Collection[str]) -> list[RouteTable | Part]:
    """The route tables, gateways, addresses and DHCP options that carry these subnets' traffic."""
    table_of = {subnet.id: subnet.table for subnet in vpc.subnets if subnet.table}
    tables = {table_of[each].id for each in subnet_ids if each in table_of}
    targets = {target for table in vpc.tables if table.id in tables for target in table.targets}
    for nat in [part for part in vpc.parts if part.id in targets and part.parent in table_of]:
        targets |= {target for target in table_of[nat.parent or ""].targets if target.startswith("igw")}
    parts = [
        part
        for part in vpc.parts
        if part.id in targets or part.parent in targets or (part.kind == "DHCP options" and subnet_ids)
    ]
    return [*(table for table in vpc.tables if table.id in tables), *parts]


def used_by(vpc: Vpc, cluster: Cluster, further_subnets: Collection[str] = ()) -> set[str]:
    """The id of every network resource whose deletion would hurt the cluster."""
    subnets = {*subnets_of(vpc, cluster), *cluster.control_subnets, *cluster.group_subnets, *further_subnets}
    names = controller_names(vpc, cluster)
    subnets |= {each for balancer in vpc.balancers if balancer.cluster in names for each in balancer.subnets}
    carriers = behind(vpc, subnets)
    nat_subnets = {
        part.parent for part in carriers if isinstance(part, Part) and part.kind == "NAT gateway" and part.parent
    }
    return {vpc.id, *subnets, *nat_subnets, *(each.id for each in [*carriers, *behind(vpc, nat_subnets)])}
