"""What the teardown of a cluster deletes, by each tool, and why. docs/teardown.md has the table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kubetag import tags as t
from kubetag.estate.distributions import DISTRIBUTIONS, TeardownTool, is_shoot
from kubetag.estate.model import Owner, Resource, Vpc
from kubetag.estate.owners import (
    AUTO_MODE_POOL,
    OPENSHIFT_ID,
    STACK_NAME,
    balancer_owner,
    capa_owners,
    eksctl_owner,
    member_of,
)
from kubetag.estate.resources import (
    BALANCERS,
    CONTROL_PLANE_INTERFACE,
    ENDPOINT,
    INTERFACE,
    MEMBERS,
    SCALING_GROUP,
    TARGET_GROUP,
    VPC_CONTENTS,
    AwsResource,
    network_of,
    type_of,
)

FOUND_BY_LEGACY = ("subnet", "internet gateway", "DHCP options", "volume")
"""kops finds these by the legacy tag alone, so `owned` without it is harmless."""
_NETWORK = ("VPC", "subnet", "route table", "internet gateway", "NAT gateway", "address", "DHCP options", ENDPOINT)

_Selected = Iterator[tuple[AwsResource, str]]


class Deletion(NamedTuple):
    tool: TeardownTool
    reason: str


def deletions(resources: Sequence[AwsResource], name: str, tools: Iterable[TeardownTool]) -> dict[str, Deletion]:
    """By id, those of the resources that any of the tools deletes with the cluster, each with the first reason."""
    found: dict[str, Deletion] = {}
    for tool in tools:
        for resource, reason in _SELECTS[tool](resources, name):
            found.setdefault(resource.id, Deletion(tool, reason))
    return found


def kinds_of(name: str, vpcs: Sequence[Vpc]) -> list[str]:
    """The distribution of each live cluster with this name; with none, what the name itself shows."""
    kinds = {cluster.kind for vpc in vpcs for cluster in vpc.clusters if cluster.name == name and cluster.live}
    kinds |= {"eks" for vpc in vpcs if name in vpc.read.eks_names}
    return sorted(kinds) or ["gardener" if is_shoot(name) else "tagged"]


def tools_of(kinds: Iterable[str]) -> list[TeardownTool]:
    return list(dict.fromkeys(tool for kind in kinds for tool in DISTRIBUTIONS[kind].tools))


def deleted_with(vpc: Vpc, name: str) -> dict[str, Deletion]:
    """By id, what the cluster's own tool deletes. Complete only for the VPC's network."""
    return deletions(network_of(vpc), name, tools_of(kinds_of(name, [vpc])))


def owning_clusters(resource: Resource) -> set[str]:
    """The clusters with which some tool, be it their own or not, would delete the resource for its own tags."""
    tags = resource.tags
    named = {name for name, value in t.cluster_tags(tags).items() if value != t.SHARED}
    names = filter(None, {*named, *capa_owners(tags), tags.get(t.LEGACY)})
    return {name for name in names if _is_owned(type_of(resource), tags, name)}


def means_owned(name: str, value: str | None) -> bool:
    """Whether the value of a cluster's tag says that the resource goes with the cluster."""
    if value is None or value in (t.OWNED, t.SHARED):  # Nearly every tag, so the tools need not be asked.
        return value == t.OWNED
    return _is_owned("VPC", {t.cluster_key(name): value}, name)


def _is_owned(kind: str, tags: t.Tags, name: str) -> bool:
    tools = [TeardownTool.KOPS, TeardownTool.OPENSHIFT, TeardownTool.CAPA, *[TeardownTool.GARDENER] * is_shoot(name)]
    return bool(deletions([AwsResource("", kind, tags, None)], name, tools))


def kops_vpcs(resources: Sequence[AwsResource], name: str) -> list[str]:
    """The VPCs that kops takes for the cluster's. With more than one it stops."""
    key = t.cluster_key(name)
    vpcs = (each for each in resources if each.kind == "VPC")
    return [vpc.id for vpc in vpcs if key in vpc.tags or vpc.tags.get(t.LEGACY) == name]


def _kops(resources: Sequence[AwsResource], name: str) -> _Selected:
    key, legacy, own_vpcs = t.cluster_key(name), f"{t.LEGACY}={name}", kops_vpcs(resources, name)
    network = []
    for resource in resources:
        value, marked = resource.tags.get(key), resource.tags.get(t.LEGACY) == name
        if resource.balancer or resource.kind in (*MEMBERS, TARGET_GROUP):
            if marked and (resource.kind != "instance" or not own_vpcs or resource.vpc_id in own_vpcs):
                yield resource, f"{legacy}, and shared does not protect it" if value == t.SHARED else legacy
        elif resource.kind in ("launch template", "SQS queue", "EventBridge rule"):
            if value == t.OWNED:
                yield resource, f"{key}=owned"
        elif _kops_owns(resource.kind, value, marked):
            network.append(resource)
            yield resource, f"{key}=owned" if value == t.OWNED else f"{legacy} without {key}=shared"
    yield from _kops_gateways(resources, key, network)


def _kops_owns(kind: str, value: str | None, legacy: bool) -> bool:
    if kind in ("VPC", "route table", "security group", INTERFACE):
        return value == t.OWNED or (legacy and value is None)
    return kind in FOUND_BY_LEGACY and legacy and value != t.SHARED


def _kops_gateways(resources: Sequence[AwsResource], key: str, owned: list[AwsResource]) -> _Selected:
    """These go with what kops owns, and need no tag of their own."""
    vpcs = [resource.vpc for resource in resources if resource.kind == "VPC" and resource.vpc]
    ids = {resource.id for resource in owned}
    reasons = {
        target: f"{table.id} routes to it"
        for vpc in vpcs
        for table in vpc.tables
        if table.id in ids
        for target in table.targets
        if target.startswith("nat-")
    }
    for resource in owned:
        for pointer in ("AssociatedNatgateway", "AssociatedElasticIp"):
            if resource.kind == "subnet" and pointer in resource.tags:
                reasons[resource.tags[pointer]] = f"{resource.id} names it in {pointer}"
    for resource in sorted(resources, key=lambda resource: resource.kind == "address"):
        shared = resource.tags.get(key) == t.SHARED
        if resource.kind == "internet gateway" and resource.vpc_id in ids:
            yield resource, "it is attached to the cluster's own VPC"
        elif resource.kind in ("NAT gateway", "address") and resource.id in reasons and not shared:
            yield resource, reasons[resource.id]
            parts = resource.vpc.parts if resource.vpc else ()
            reasons |= {part.id: f"it belongs to {resource.id}" for part in parts if part.parent == resource.id}


def openshift_ids(resources: Sequence[AwsResource], name: str) -> set[str]:
    """The id is not the name, so it is learnt from what the cluster owns."""
    key = t.cluster_key(name)
    return {name, *(each.tags.get(OPENSHIFT_ID, name) for each in resources if each.tags.get(key) == t.OWNED)}


def _openshift(resources: Sequence[AwsResource], name: str) -> _Selected:
    key, ids = t.cluster_key(name), openshift_ids(resources, name)
    selected = set()
    for resource in (each for each in resources if each.kind != SCALING_GROUP):
        marks = {
            f"{key}=owned": resource.tags.get(key) == t.OWNED,
            f"{OPENSHIFT_ID}={resource.tags.get(OPENSHIFT_ID)}": resource.tags.get(OPENSHIFT_ID) in ids,
            f"{t.CAPA_CLUSTER_PREFIX}{name}=owned": name in capa_owners(resource.tags),
        }
        if reason := next((mark for mark, found in marks.items() if found), None):
            selected.add(resource.id)
            yield resource, reason
    for resource in resources:
        if resource.vpc_id in selected and (resource.balancer or resource.kind in VPC_CONTENTS):
            yield resource, "it is in the cluster's own VPC, which is emptied whatever the tags say"


def _capa(resources: Sequence[AwsResource], name: str) -> _Selected:
    key = t.cluster_key(name)
    for resource in resources:
        collected = (
            resource.kind == BALANCERS["classic"]
            or ((resource.balancer or resource.kind == TARGET_GROUP) and t.SERVICE_NAME in resource.tags)
            or (resource.kind == "security group" and "aws:eks:cluster-name" not in resource.tags)
        )
        if name in capa_owners(resource.tags):
            yield resource, f"{t.CAPA_CLUSTER_PREFIX}{name}=owned"
        elif collected and resource.tags.get(key) == t.OWNED:
            yield resource, f"{key}=owned"
        elif resource.kind == "subnet" and resource.vpc and name in capa_owners(resource.vpc.tags):
            yield resource, "it is in a VPC that Cluster API manages, whatever its own tags say"


def _gardener(resources: Sequence[AwsResource], name: str) -> _Selected:
    key = t.cluster_key(name)
    for resource in resources:
        value = resource.tags.get(key)
        own = resource.kind in (*_NETWORK, "instance", "security group", "key pair") or resource.balancer
        if own and value in ("1", t.OWNED):
            yield resource, f"{key}=1, which to Gardener means owned" if value == "1" else f"{key}=owned"


def _eks(resources: Sequence[AwsResource], name: str) -> _Selected:
    """Nothing is selected by tag. The tags only reveal what goes by other means."""
    for resource in resources:
        if eksctl_owner(resource.tags) == name:
            yield resource, f"eksctl deletes its stack {resource.tags[STACK_NAME]}"
        elif resource.kind == "security group" and resource.tags.get("aws:eks:cluster-name") == name:
            yield resource, "EKS deletes the cluster's security group"
        elif resource.description == CONTROL_PLANE_INTERFACE + name:
            yield resource, "EKS deletes the control plane's interfaces"
        elif "eks:nodegroup-name" in resource.tags and resource.kind in MEMBERS and name in member_of(resource.tags):
            yield resource, "it goes with its managed node group"
        elif _is_auto_modes(resource, name):
            yield resource, "EKS Auto Mode deletes its nodes and load balancers with the cluster"


def _is_auto_modes(resource: AwsResource, name: str) -> bool:
    if resource.kind == "instance":
        return AUTO_MODE_POOL in resource.tags and name in member_of(resource.tags)
    return resource.balancer and balancer_owner(resource.tags) == (Owner.AUTO_MODE, name)


_SELECTS = {
    TeardownTool.KOPS: _kops,
    TeardownTool.OPENSHIFT: _openshift,
    TeardownTool.CAPA: _capa,
    TeardownTool.GARDENER: _gardener,
    TeardownTool.EKS: _eks,
}
