"""Finds the clusters of each VPC: from EKS, from instances and Auto Scaling groups, and from the policy."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from kubetag import tags as t
from kubetag.estate import distributions, evidence, owners
from kubetag.estate.deletion import means_owned
from kubetag.estate.model import Cluster, Evidence, Node, Part, ScalingGroup, Source, Vpc
from kubetag.estate.shapes import Raw, items
from kubetag.estate.typos import intended_key, miscased
from kubetag.policy.model import ClusterPolicy, Policy


class ClusterFinder:
    """The evidence for clusters in one read of a region."""

    def __init__(self, snapshot: Raw, policy: Policy, vpc_of: Mapping[str, str]) -> None:
        self.eks_names: set[str] = set(snapshot.get("ClusterNames") or ())
        self._policy = policy
        self.eks: dict[str, dict[str, Raw]] = defaultdict(dict)
        """By VPC and name."""
        self._named_subnets: dict[str, set[str]] = defaultdict(set)
        for raw in items(snapshot, Source.EKS):
            self.eks_names.add(raw["name"])
            config = raw.get("resourcesVpcConfig") or {}
            by_subnets = {vpc_of[subnet] for subnet in config.get("subnetIds") or () if subnet in vpc_of}
            for vpc in {config["vpcId"]} if config.get("vpcId") else by_subnets:
                self.eks[vpc][raw["name"]] = raw
        for raw in [*items(snapshot, Source.NODE_GROUPS), *items(snapshot, Source.FARGATE)]:
            self._named_subnets[raw["clusterName"]].update(raw.get("subnets") or ())

    def with_clusters(self, vpc: Vpc) -> Vpc:
        """The VPC with its clusters, and each node in one of them."""
        membership = _Membership(vpc, self.eks[vpc.id].keys(), self._policy)
        vpc = vpc._replace(nodes=tuple(map(membership.settled, vpc.nodes)))
        members: dict[str, list[t.Tags]] = defaultdict(list, {name: [] for name in self.eks[vpc.id]})
        nodes: dict[str, list[Node]] = defaultdict(list)
        subnets: dict[str, set[str]] = defaultdict(set)
        for node in vpc.nodes:
            (name,) = node.clusters
            members[name].append(node.tags)
            if not owners.is_bastion(node.tags):
                nodes[name].append(node)
        for group in vpc.scaling_groups:
            if names := owners.member_of(group.tags):
                name = membership.choose(names, group.tags)
                members[name].append(group.tags)
                if not owners.is_bastion(group.tags):
                    subnets[name].update(group.subnets)
        found = {
            name: self._live(name, vpc, tags)._replace(
                nodes=tuple(nodes[name]), group_subnets=frozenset(subnets[name] | self._named_subnets[name])
            )
            for name, tags in members.items()
        }
        for name in self._declared(vpc) - found.keys():
            found[name] = described(name, "declared", vpc, self._policy)
        made = {
            (balancer.cluster, evidence.CONTROLLER_OF[balancer.owner])
            for balancer in vpc.balancers
            if balancer.cluster in found and balancer.owner in evidence.CONTROLLER_OF
        }
        for name, controller in sorted(made):
            found[name] = evidence.with_sign_of(found[name], controller, Evidence.LOAD_BALANCER)
        return vpc._replace(clusters=tuple(found[name] for name in sorted(found)))

    def _live(self, name: str, vpc: Vpc, members: list[t.Tags]) -> Cluster:
        eks = self.eks[vpc.id].get(name)
        if eks is None:
            return described(name, distributions.kind_of(name, members), vpc, self._policy)
        cluster, created = described(name, "eks", vpc, self._policy), str(eks.get("createdAt") or "")
        if created and cluster.settings.created not in ("", created):
            # What was synced is of an earlier cluster with this name.
            cluster = described(name, "eks", vpc, replace(self._policy, observed=()))
        return evidence.with_eks(cluster, eks)._replace(
            created=created,
            tags=eks.get("tags") or {},
            deleting=eks.get("status") == "DELETING",
            control_subnets=frozenset(eks["resourcesVpcConfig"].get("subnetIds") or ()),
        )

    def _declared(self, vpc: Vpc) -> set[str]:
        """Declared for this VPC; or declared for none, alive nowhere, and named by this VPC's tags."""
        policy, account, region = self._policy, vpc.read.account, vpc.read.region
        placed = {entry.name for entry in policy.declared_in(vpc.id) if entry.covers(account, region)}
        return placed | {
            name
            for name in names_in_tags(vpc) - vpc.read.traces
            if policy.declares(name, account, region)
            and (entry := policy.cluster_entry(name, account, region, vpc.id))
            and entry.name == name
        }


class _Membership:
    """A node belongs to one cluster. A second tag on it, or a mistaken name, makes no other."""

    def __init__(self, vpc: Vpc, eks: Iterable[str], policy: Policy) -> None:
        self._vpc, self._eks, self._policy = vpc, set(eks), policy
        self._meant: dict[str, str] = {}

    def settled(self, node: Node) -> Node:
        name = self.choose(node.clusters, node.tags, node.groups)
        return node if node.clusters == {name} else node._replace(clusters=frozenset([name]))

    def choose(self, names: frozenset[str], tags: t.Tags, groups: Iterable[str] = ()) -> str:
        if len(names) > 1:
            on_groups = {name for group in groups for name in self._group_names.get(group, ())}
            name = max(sorted(names), key=lambda name: self._rank(name, tags, on_groups))
        else:
            (name,) = names
        if name not in self._meant:
            self._meant[name] = name if name in self._vpc.read.eks_names else self._mistaken_for(name) or name
        return self._meant[name]

    def _mistaken_for(self, name: str) -> str | None:
        """The cluster that was meant by a name which nothing but some workers bears."""
        if eks := miscased(name, self._eks):
            return eks
        if self._is_corroborated(name):
            return None
        nodes = [node for node in self._vpc.nodes if name in node.clusters]
        if any(node.control_plane for node in nodes):
            return None
        live = self._eks | set(filter(self._is_corroborated, self._sole_names))
        hosts = {host for node in nodes for group in node.groups for host in self._group_names.get(group, ())} & live
        # Self-managed clusters do share security groups, so there the names must also be alike.
        if len(hosts) == 1 and (hosts <= self._eks or intended_key(t.cluster_key(name), hosts)):
            return min(hosts)
        return miscased(name, live)

    def _is_corroborated(self, name: str) -> bool:
        on_group = any(name in names for names in self._group_names.values())
        return on_group or name in self._network_names or self._is_declared(name)

    def _is_declared(self, name: str) -> bool:
        read = self._vpc.read
        return self._policy.cluster_entry(name, read.account, read.region, self._vpc.id) is not None

    def _rank(self, name: str, tags: t.Tags, on_groups: set[str]) -> tuple[bool, ...]:
        return (
            name in on_groups,
            name in self._eks or name in self._sole_names,
            self._is_declared(name),
            name in self._network_names,
            not distributions.is_rancher_id(name),
            tags.get(t.LEGACY) == name,
            means_owned(name, tags.get(t.cluster_key(name))),
            name in tags.get("Name", ""),
        )

    @cached_property
    def _group_names(self) -> dict[str, set[str]]:
        return {group.id: t.named_clusters(group.tags) for group in self._vpc.security_groups}

    @cached_property
    def _sole_names(self) -> set[str]:
        return {name for node in self._vpc.nodes if len(node.clusters) == 1 for name in node.clusters}

    @cached_property
    def _network_names(self) -> set[str]:
        return names_in_tags(self._vpc)


def running_names(instances: Sequence[Node], scaling: Iterable[ScalingGroup], groups: Iterable[Part]) -> set[str]:
    """Every cluster name on an instance or an Auto Scaling group, or on the security group of nodes that lack it."""
    members: list[Node | ScalingGroup] = [*instances, *scaling]
    names = {name for member in members for name in owners.traced_names(member.tags)}
    of_untagged = {
        group for each in instances if not each.clusters and owners.seems_node(each) for group in each.groups
    }
    for group in groups:
        tagged, own_names = t.named_clusters(group.tags), (group.name, group.tags.get("Name"))
        # Of a hibernating Gardener cluster, only the security group of its nodes remains.
        shoots = {name for name in filter(distributions.is_shoot, tagged) if f"{name}-nodes" in own_names}
        names |= tagged if group.id in of_untagged else shoots
    return names


def described(name: str, kind: str, vpc: Vpc, policy: Policy) -> Cluster:
    """A cluster with what the policy says of it."""
    settings = policy.cluster_entry(name, vpc.read.account, vpc.read.region, vpc.id)
    return evidence.assumed(name, kind, settings or ClusterPolicy(name))


def entries_elsewhere(vpc: Vpc, policy: Policy) -> Iterator[ClusterPolicy]:
    """The entries of the clusters in the region's other VPCs. Those with no region may be about a namesake's."""
    read, here = vpc.read, {cluster.name for cluster in vpc.clusters}
    # A read of one VPC does not show the nodes in others.
    live = read.traces if read.whole_region else read.traces | {each.name for each in policy.observed}
    for entry in policy.entries_in(read.account, read.region, live):
        if entry.vpc != vpc.id and (entry.name not in here or (entry.vpc and entry.region)):
            yield entry


def names_in_tags(vpc: Vpc) -> set[str]:
    """The clusters that the VPC's subnets and load balancers name."""
    names = {name for subnet in vpc.subnets for name in t.named_clusters(subnet.tags)}
    return names | {balancer.cluster for balancer in vpc.balancers if balancer.cluster}
