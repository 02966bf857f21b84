"""What each teardown tool deletes, and why. docs/teardown.md has the table."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum

from kubetag import tags as t
from kubetag.estate.deletion import kops_overlooks, owners_by_tags
from kubetag.estate.model import Owner
from kubetag.estate.owners import (
    AUTO_MODE_POOL,
    EKSCTL_CLUSTER,
    OPENSHIFT_ID,
    STACK_NAME,
    balancer_owner,
    capa_owners,
    eksctl_owner,
    member_of,
)
from kubetag.teardown.resources import (
    BALANCERS,
    CONTROL_PLANE_INTERFACE,
    ENDPOINT,
    INTERFACE,
    MEMBERS,
    SCALING_GROUP,
    TARGET_GROUP,
    Thing,
)


class TeardownTool(StrEnum):
    KOPS = "kops"
    OPENSHIFT = "openshift"
    CAPA = "capa"
    GARDENER = "gardener"
    EKS = "eks"


Doomed = Iterator[tuple[Thing, str]]
"""Resources that would be deleted, each with the reason. The first reason given for one is the one shown."""

_CONTROLLERS = (Owner.LBC, Owner.ALB_INGRESS, Owner.CCM, Owner.AUTO_MODE)
_MADE_FOR = ("security group", TARGET_GROUP)
_NETWORK = ("VPC", "subnet", "route table", "internet gateway", "NAT gateway", "address", "DHCP options", ENDPOINT)


def kops_vpcs(region: Sequence[Thing], name: str) -> list[str]:
    """The VPCs that kops takes for the cluster's. With more than one it stops."""
    key = t.cluster_key(name)
    return [each.id for each in region if each.kind == "VPC" and (key in each.tags or each.tags.get(t.LEGACY) == name)]


def _kops(region: Sequence[Thing], name: str) -> Doomed:
    key, legacy, own_vpcs = t.cluster_key(name), f"{t.LEGACY}={name}", kops_vpcs(region, name)
    network = []
    for thing in region:
        value, marked = thing.tags.get(key), thing.tags.get(t.LEGACY) == name
        if thing.balancer or thing.kind in (*MEMBERS, TARGET_GROUP):
            if marked and (thing.kind != "instance" or not own_vpcs or thing.vpc_id in own_vpcs):
                yield thing, f"{legacy}, and shared does not protect it" if value == t.SHARED else legacy
        elif thing.kind in ("launch template", "SQS queue", "EventBridge rule"):
            if value == t.OWNED:
                yield thing, f"{key}=owned"
        elif _kops_owns(thing, name):
            network.append(thing)
            yield thing, f"{key}=owned" if value == t.OWNED else f"{legacy} without {key}=shared"
    yield from _kops_gateways(region, key, network)


def _kops_owns(thing: Thing, name: str) -> bool:
    read = {key: thing.tags[key] for key in (t.cluster_key(name), t.LEGACY) if key in thing.tags}
    if thing.kind in ("VPC", "route table", "security group", INTERFACE):
        return name in owners_by_tags("vpc-", read)  # kops judges them all as it does a VPC.
    by_legacy = thing.kind in ("subnet", "internet gateway", "DHCP options", "volume")
    return by_legacy and not kops_overlooks(thing.id, read, name) and name in owners_by_tags(thing.id, read)


def _kops_gateways(region: Sequence[Thing], key: str, owned: list[Thing]) -> Doomed:
    """These go with what kops owns, and need no tag of their own."""
    vpcs = [thing.vpc for thing in region if thing.kind == "VPC" and thing.vpc]
    ids = {thing.id for thing in owned}
    reasons = {
        target: f"{table.id} routes to it"
        for vpc in vpcs
        for table in vpc.tables
        if table.id in ids
        for target in table.targets
        if target.startswith("nat-")
    }
    for thing in owned:
        for pointer in ("AssociatedNatgateway", "AssociatedElasticIp"):
            if thing.kind == "subnet" and pointer in thing.tags:
                reasons[thing.tags[pointer]] = f"{thing.id} names it in {pointer}"
    for thing in sorted(region, key=lambda thing: thing.kind == "address"):
        if thing.kind == "internet gateway" and thing.vpc_id in ids:
            yield thing, "it is attached to the cluster's own VPC"
        elif thing.kind in ("NAT gateway", "address") and thing.id in reasons and thing.tags.get(key) != t.SHARED:
            yield thing, reasons[thing.id]
            parts = thing.vpc.parts if thing.vpc else ()
            reasons |= {part.id: f"it belongs to {thing.id}" for part in parts if part.parent == thing.id}


def _openshift(region: Sequence[Thing], name: str) -> Doomed:
    key = t.cluster_key(name)
    # The id is not the name, so it is learnt from what the cluster owns.
    ids = {name, *(each.tags.get(OPENSHIFT_ID, name) for each in region if each.tags.get(key) == t.OWNED)}
    doomed = set()
    for thing in (each for each in region if each.kind != SCALING_GROUP):
        marks = {
            f"{key}=owned": thing.tags.get(key) == t.OWNED,
            f"{OPENSHIFT_ID}={thing.tags.get(OPENSHIFT_ID)}": thing.tags.get(OPENSHIFT_ID) in ids,
            f"{t.CAPA_CLUSTER_PREFIX}{name}=owned": name in capa_owners(thing.tags),
        }
        if reason := next((mark for mark, found in marks.items() if found), None):
            doomed.add(thing.id)
            yield thing, reason
    inside = ("NAT gateway", "route table", "security group", "subnet", INTERFACE, ENDPOINT)
    for thing in region:
        if thing.vpc_id in doomed and (thing.balancer or thing.kind in inside):
            yield thing, "it is in the cluster's own VPC, which is emptied whatever the tags say"


def _capa(region: Sequence[Thing], name: str) -> Doomed:
    key = t.cluster_key(name)
    for thing in region:
        collected = (
            thing.kind == BALANCERS["classic"]
            or ((thing.balancer or thing.kind == TARGET_GROUP) and t.SERVICE_NAME in thing.tags)
            or (thing.kind == "security group" and "aws:eks:cluster-name" not in thing.tags)
        )
        if name in capa_owners(thing.tags):
            yield thing, f"{t.CAPA_CLUSTER_PREFIX}{name}=owned"
        elif collected and thing.tags.get(key) == t.OWNED:
            yield thing, f"{key}=owned"
        elif thing.kind == "subnet" and thing.vpc and name in capa_owners(thing.vpc.tags):
            yield thing, "it is in a VPC that Cluster API manages, whatever its own tags say"


def _gardener(region: Sequence[Thing], name: str) -> Doomed:
    key = t.cluster_key(name)
    own_vpcs = {thing.vpc_id for thing in region if key in thing.tags and thing.kind in ("subnet", "instance")}
    for thing in region:
        value = thing.tags.get(key)
        own = thing.kind in (*_NETWORK, "instance", "security group", "key pair") or thing.balancer
        if own and value in ("1", t.OWNED) and (thing.vpc is None or thing.vpc_id in own_vpcs or not own_vpcs):
            yield thing, f"{key}=1, which to Gardener means owned" if value == "1" else f"{key}=owned"


def _eks(region: Sequence[Thing], name: str) -> Doomed:
    """Nothing is selected by tag. The tags only reveal what goes by other means."""
    for thing in region:
        if eksctl_owner(thing.tags) == name:
            yield thing, f"eksctl deletes its stack {thing.tags[STACK_NAME]}"
        elif thing.kind == "security group" and thing.tags.get("aws:eks:cluster-name") == name:
            yield thing, "EKS deletes the cluster's security group"
        elif thing.description == CONTROL_PLANE_INTERFACE + name:
            yield thing, "EKS deletes the control plane's interfaces"
        elif "eks:nodegroup-name" in thing.tags and thing.kind in MEMBERS and name in member_of(thing.tags):
            yield thing, "it goes with its managed node group"
        elif _is_auto_modes(thing, name):
            yield thing, "EKS Auto Mode deletes its nodes and load balancers with the cluster"


def _is_auto_modes(thing: Thing, name: str) -> bool:
    if thing.kind == "instance":
        return AUTO_MODE_POOL in thing.tags and name in member_of(thing.tags)
    return thing.balancer and balancer_owner(thing.tags) == (Owner.AUTO_MODE, name)


DELETES: dict[TeardownTool, Callable[[Sequence[Thing], str], Doomed]] = {
    TeardownTool.KOPS: _kops,
    TeardownTool.OPENSHIFT: _openshift,
    TeardownTool.CAPA: _capa,
    TeardownTool.GARDENER: _gardener,
    TeardownTool.EKS: _eks,
}


def with_services(region: Sequence[Thing], name: str, tags_read: bool) -> list[Thing]:
    """What the cluster's controllers delete when its Services, Ingresses and Gateways are deleted."""
    owners = {thing.id: balancer_owner(thing.tags) for thing in region if thing.balancer or thing.kind in _MADE_FOR}
    made = {each for each, (owner, cluster) in owners.items() if owner in _CONTROLLERS and cluster == name}
    balancers = (each for home in region if home.kind == "VPC" and home.vpc for each in home.vpc.balancers)
    ccms = [each for each in balancers if each.id in made and each.owner is Owner.CCM]
    on_classic = {group for each in ccms if each.kind == "classic" for group in each.security_groups}
    on_any = {group for each in ccms for group in each.security_groups}

    def goes(thing: Thing) -> bool:
        if thing.kind == TARGET_GROUP:
            # The CCM takes every target group of its NLB. With no tags read, so may the LBC.
            takers = {each.id for each in ccms} if thing.tags or tags_read else made
            return not takers.isdisjoint(thing.fronts)
        value = thing.tags.get(t.cluster_key(name))
        owned = value == t.OWNED or thing.tags.get(t.LEGACY) == name
        return (thing.id in on_classic and value is not None) or (thing.id in on_any and owned)

    return [thing for thing in region if thing.id in made or goes(thing)]


def made_by_eksctl(region: Sequence[Thing], name: str) -> bool:
    clusters = (cluster for each in region if each.residents and each.vpc for cluster in each.vpc.clusters)
    tagged = any(cluster.name == name and EKSCTL_CLUSTER in cluster.tags for cluster in clusters)
    return tagged or any(eksctl_owner(thing.tags) == name for thing in region)


def why_left(thing: Thing, name: str, tool: TeardownTool | None) -> str:
    """For a resource of the cluster's that the tool does not delete."""
    value = thing.tags.get(t.cluster_key(name))
    if thing.balancer and balancer_owner(thing.tags)[1] == name:
        stays = "it stays unless its Service or Ingress is deleted first"
        return f"{stays}; eksctl does that, the EKS API does not" if tool is TeardownTool.EKS else stays
    if thing.kind == "volume" and value != t.SHARED:
        return "it stays unless its instance or its PersistentVolumeClaim takes it along"
    if value == t.SHARED:
        return (
            "shared; the tag is removed" if tool is TeardownTool.OPENSHIFT else "shared; the tag stays, and goes stale"
        )
    if tool is TeardownTool.EKS:
        return "EKS deletes nothing by tag"
    if value == t.OWNED:
        return "owned, but the tool needs more than that to delete it"
    return "its tags do not mark it as owned"
