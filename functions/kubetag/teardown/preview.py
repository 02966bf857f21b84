"""What the teardown of one cluster would take from one region, from whom, and what it would leave."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kubetag import tags as t
from kubetag.controllers.usage import used_by
from kubetag.estate.distributions import DISTRIBUTIONS, is_shoot
from kubetag.estate.model import RegionRead, Source
from kubetag.estate.owners import balancer_owner, member_of
from kubetag.teardown.deletions import DELETES, TeardownTool, kops_vpcs, made_by_eksctl, why_left, with_services
from kubetag.teardown.neighbours import Neighbours, UnreadBackends
from kubetag.teardown.resources import ENDPOINT, INTERFACE, MEMBERS, Thing
from kubetag.wording import count, listing, short_id

TITLES = {
    TeardownTool.KOPS: "`kops delete cluster`",
    TeardownTool.OPENSHIFT: "`openshift-install destroy cluster`",
    TeardownTool.CAPA: "Cluster API",
    TeardownTool.GARDENER: "Gardener",
    TeardownTool.EKS: "eksctl or the EKS API",
    None: "an unknown tool",
}

_TOOL_OF_KIND = {str(tool): tool for tool in TeardownTool} | {"rosa": TeardownTool.OPENSHIFT}
_BY_EKSCTL = "eksctl first deletes the Service or Ingress that it was made for; the EKS API leaves it"
_WITH_SERVICES = "it goes when the Service or Ingress that it was made for is deleted"
_HOLDS_DATA = ("volume", "snapshot", "image", "S3 bucket", "EFS file system")
_HOLDS_VPC = (
    "subnet",
    "route table",
    "security group",
    "internet gateway",
    "NAT gateway",
    "instance",
    INTERFACE,
    ENDPOINT,
)
_READ = {
    Source.VPCS: "VPCs",
    Source.SUBNETS: "subnets",
    Source.ROUTE_TABLES: "route tables",
    Source.CLASSIC: "Classic load balancers",
    Source.BALANCERS: "ALBs and NLBs",
    Source.BALANCER_TAGS: "the tags of load balancers",
    Source.EKS: "EKS clusters",
    Source.INSTANCES: "instances",
    Source.SCALING_GROUPS: "Auto Scaling groups",
    Source.SECURITY_GROUPS: "security groups",
    Source.GATEWAYS: "internet gateways",
    Source.NAT_GATEWAYS: "NAT gateways",
    Source.ADDRESSES: "addresses",
    Source.DHCP_OPTIONS: "DHCP options",
    Source.INTERFACES: "network interfaces",
    Source.TARGETS: "the targets of ALBs and NLBs",
}
_BY_TAGGING_API = ("volumes", "snapshots", "target groups", "launch templates", "S3", "anything else outside a VPC")
_NEVER_READ = ("peerings", "untagged VPN gateways and gateway endpoints", "IAM", "Route 53")


class Affected(NamedTuple):
    resource: str
    type: str
    name: str | None
    vpc: str | None
    reason: str
    used_by: list[str]
    """Other clusters, live or declared, that need it."""
    also_tagged_for: list[str]
    """Other clusters that its tags name, and that are not known to need it."""

    @property
    def label(self) -> str:
        return f"{short_id(self.resource)} ({self.name})" if self.name else short_id(self.resource)

    def to_json(self) -> dict[str, Any]:
        return {
            "resource": self.resource,
            "type": self.type,
            "name": self.name,
            "vpc": self.vpc,
            "reason": self.reason,
            "used_by": self.used_by,
            "also_tagged_for": self.also_tagged_for,
        }


class Teardown(NamedTuple):
    cluster: str
    read: RegionRead
    tool: TeardownTool | None
    deleted: list[Affected]
    left: list[Affected]
    blocks_vpc: list[Affected]
    """What stays in a VPC that the tool deletes; and in one that it keeps, what the cluster made and leaves."""
    notes: list[str]
    unknown: list[UnreadBackends]

    @property
    def not_looked_at(self) -> list[str]:
        unread = self.read.unread
        by_tag = _BY_TAGGING_API if Source.TAGGED in unread else ()
        return [*(words for source, words in _READ.items() if source in unread), *by_tag, *_NEVER_READ]

    @property
    def victims(self) -> list[str]:
        return sorted({name for item in self.deleted for name in item.used_by})

    def to_json(self) -> dict[str, Any]:
        return {
            "cluster": self.cluster,
            "account": self.read.account,
            "region": self.read.region,
            "tool": self.tool,
            "deleted": [item.to_json() for item in self.deleted],
            "left": [item.to_json() for item in self.left],
            "blocks_vpc": [item.to_json() for item in self.blocks_vpc],
            "notes": self.notes,
            "unknown": [doubt.to_json() for doubt in self.unknown],
            "not_looked_at": self.not_looked_at,
        }


def cluster_names(region: Iterable[Thing]) -> set[str]:
    return {name for thing in region for name in thing.clusters}


def vpcs_holding(region: Iterable[Thing], names: set[str]) -> set[str]:
    """The VPCs that hold anything of these clusters."""
    return {each.vpc.id for each in region if each.vpc and not names.isdisjoint(each.clusters)}


def preview(
    read: RegionRead, region: list[Thing], neighbours: Neighbours, name: str, tool: TeardownTool | None
) -> Teardown:
    """With no tool given, the cluster's kind decides. If that is unknown too, it is the worst that any would do."""
    vpcs = [thing.vpc for thing in region if thing.vpc and name in thing.residents]
    clusters = [(vpc, cluster) for vpc in vpcs for cluster in vpc.clusters if cluster.name == name]
    kinds = sorted({cluster.kind for _, cluster in clusters})
    known = (_TOOL_OF_KIND[kind] for kind in kinds if kind in _TOOL_OF_KIND)
    tool = tool or next(known, TeardownTool.GARDENER if is_shoot(name) else None)
    reasons: dict[str, str] = {}
    for each in [tool] if tool else [TeardownTool.KOPS, TeardownTool.OPENSHIFT, TeardownTool.CAPA]:
        for thing, reason in DELETES[each](region, name):
            reasons.setdefault(thing.id, reason if tool else f"{each}: {reason}")
    own = {used for vpc, cluster in clusters for used in used_by(vpc, cluster)}
    its = [thing for thing in region if thing.id in reasons or thing.id in own or name in thing.named]
    users = neighbours.users({thing.vpc.id: thing.vpc for thing in its if thing.vpc}.values())
    served = with_services(region, name, Source.TAGGED not in read.unread)
    by_eksctl = tool is TeardownTool.EKS and any(each.balancer for each in served) and made_by_eksctl(region, name)
    # With other tools it is the user who deletes the Services, or not. Where that would hurt, the worst is assumed.
    for thing in (each for each in served if by_eksctl or users[each.id] - {name}):
        reasons.setdefault(thing.id, _BY_EKSCTL if by_eksctl else _WITH_SERVICES)
    left = {thing.id: why_left(thing, name, tool) for thing in its if thing.id not in reasons}
    blocking = {
        thing.id: left.get(thing.id, "no tag shows it to be the cluster's")
        for thing in region
        if thing.id not in reasons and _blocks_vpc(thing, name, vpc_goes=thing.vpc_id in reasons)
    }
    deleted, kept, blocks = (_items(region, fates, name, users) for fates in (reasons, left, blocking))
    notes = [*_tool_notes(region, name, tool, kinds), *_loss_notes(deleted, blocks)]
    going, at_home = reasons.keys() | {each.id for each in served}, vpcs_holding(region, {name})
    unknown = neighbours.doubts(
        (each for each in region if each.id in going), [each for each in region if each.id in at_home], name, users
    )
    return Teardown(name, read, tool, deleted, kept, blocks, notes, unknown)


def _blocks_vpc(thing: Thing, name: str, vpc_goes: bool) -> bool:
    if thing.vpc is None or thing.built_in or not (thing.balancer or thing.kind in _HOLDS_VPC):
        return False
    if vpc_goes:
        return True
    owner, cluster = balancer_owner(thing.tags)
    if thing.balancer or thing.kind == "security group":
        return owner is not None and cluster == name
    return thing.kind in ("instance", INTERFACE) and name in thing.named


def _items(region: list[Thing], reasons: dict[str, str], name: str, users: dict[str, set[str]]) -> list[Affected]:
    items: dict[str, Affected] = {}
    for thing in (each for each in region if each.id in reasons):
        here = {cluster.name for cluster in thing.vpc.clusters} if thing.vpc and thing.kind in MEMBERS else set()
        others = (users.get(thing.id) or here & member_of(thing.tags)) - {name}
        tagged = sorted(t.named_clusters(thing.tags) - others - {name})
        label = thing.tags.get("Name") or thing.description or None
        # DHCP options can serve several VPCs.
        items.setdefault(
            thing.id, Affected(thing.id, thing.kind, label, thing.vpc_id, reasons[thing.id], sorted(others), tagged)
        )
    return list(items.values())


def _tool_notes(region: list[Thing], name: str, tool: TeardownTool | None, kinds: list[str]) -> Iterator[str]:
    untagged = [DISTRIBUTIONS[kind].title for kind in kinds if not DISTRIBUTIONS[kind].deletes_by_tag]
    if tool is None:
        why = f"{untagged[0]} deletes nothing by tag" if untagged else "Nothing shows which tool made it"
        yield f"{why}, so this is all that kops, OpenShift or Cluster API would take."
    if tool is TeardownTool.EKS:
        yield "Neither selects by tag. Terraform or your own stacks may delete more."
    if tool is TeardownTool.KOPS and len(vpcs := kops_vpcs(region, name)) > 1:
        yield f'kops stops with "found multiple VPCs for cluster" while {listing(vpcs)} all bear its tags.'


def _loss_notes(deleted: list[Affected], blocks: list[Affected]) -> Iterator[str]:
    for vpc in (item.resource for item in deleted if item.type == "VPC"):
        if inside := [item.label for item in blocks if item.vpc == vpc]:
            yield f"AWS will refuse to delete {vpc} while it holds {listing(inside, 4)}."
    if data := Counter(item.type for item in deleted if item.type in _HOLDS_DATA):
        lost = listing(count(number, kind) for kind, number in data.items())
        yield f"Data goes with {lost}. To keep a backup, first remove the cluster's tags from it."
