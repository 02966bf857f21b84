"""Every resource in a region that a teardown may reach, or that may stand in its way."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kubetag import tags as t
from kubetag.estate.model import Region, Source, Vpc
from kubetag.estate.owners import balancer_owner, traced_names
from kubetag.estate.shapes import Raw, associations, items, tags_of

BALANCERS = {"classic": "Classic load balancer", "alb": "ALB", "nlb": "NLB", "gateway": "gateway load balancer"}
SCALING_GROUP, INTERFACE, ENDPOINT = "Auto Scaling group", "network interface", "VPC endpoint"
TARGET_GROUP = "target group"
MEMBERS = ("instance", SCALING_GROUP)
V2_BALANCERS = tuple(words for kind, words in BALANCERS.items() if kind != "classic")
CNI_CLUSTER = "cluster.k8s.amazonaws.com/name"
CONTROL_PLANE_INTERFACE = "Amazon EKS "
"""With the cluster's name, the description of its interfaces."""

_TYPES = {
    "ec2:dhcp-options": "DHCP options",
    "ec2:elastic-ip": "address",
    "ec2:vpc": "VPC",
    "ec2:vpc-endpoint": ENDPOINT,
    "elasticfilesystem:file-system": "EFS file system",
    "elasticloadbalancing:loadbalancer": "load balancer",
    "elasticloadbalancing:targetgroup": TARGET_GROUP,
    "events:rule": "EventBridge rule",
    "route53:hostedzone": "hosted zone",
    "s3:": "S3 bucket",
    "sqs:": "SQS queue",
}
# The tagging API lists these for a while after they are gone, or they go with something else that is listed.
_SKIPPED = (
    "ec2:instance",
    "ec2:natgateway",
    "ec2:security-group-rule",
    "eks:cluster",
    "elasticloadbalancing:listener",
    "elasticloadbalancing:listener-rule",
)


class Thing(NamedTuple):
    id: str
    kind: str
    tags: t.Tags
    vpc: Vpc | None
    """None if it is in no VPC, or only the tagging API shows it."""
    built_in: bool = False
    """A VPC's default security group and main route table go with the VPC."""
    description: str = ""
    fronts: tuple[str, ...] = ()
    """The load balancers that forward to a target group."""

    @property
    def balancer(self) -> bool:
        return self.kind in BALANCERS.values()

    @property
    def vpc_id(self) -> str | None:
        return self.vpc.id if self.vpc else None

    @property
    def named(self) -> set[str]:
        """The clusters that its tags name."""
        return traced_names(self.tags) | set(filter(None, [balancer_owner(self.tags)[1], self.tags.get(CNI_CLUSTER)]))

    @property
    def residents(self) -> set[str]:
        """If it is a VPC, its clusters."""
        return {cluster.name for cluster in self.vpc.clusters} if self.vpc and self.kind == "VPC" else set()

    @property
    def clusters(self) -> set[str]:
        return self.named | self.residents


def inventory(region: Region, snapshot: Raw) -> list[Thing]:
    """Tools search the whole region, so this is not limited to the cluster's VPC."""
    main = {
        raw["RouteTableId"]
        for raw in items(snapshot, Source.ROUTE_TABLES)
        if any(each.get("Main") for each in associations(raw))
    }
    found = [thing for vpc in region.vpcs for thing in _of_vpc(vpc, main)]
    interfaces = items(snapshot, Source.INTERFACES)
    tagged = {thing.id: thing for raw in items(snapshot, Source.TAGGED) for thing in _tagged(raw)}
    vpcs = {vpc.id: vpc for vpc in region.vpcs}
    holders = (thing for raw in interfaces for thing in _holder(raw, vpcs.get(raw.get("VpcId", ""))))
    seen = {thing.id for thing in found}
    for thing in (*holders, *_target_groups(snapshot, vpcs)):
        if thing.id not in seen:
            seen.add(thing.id)
            found.append(thing._replace(tags=tagged[thing.id].tags) if thing.id in tagged else thing)
    seen.update(raw["NetworkInterfaceId"] for raw in interfaces)
    return found + [thing for thing in tagged.values() if thing.id not in seen]


def _of_vpc(vpc: Vpc, main_tables: set[str]) -> list[Thing]:
    return [
        Thing(vpc.id, "VPC", vpc.tags, vpc),
        *(Thing(each.id, "subnet", each.tags, vpc) for each in vpc.subnets),
        *(Thing(each.id, "route table", each.tags, vpc, each.id in main_tables) for each in vpc.tables),
        *(Thing(each.id, each.kind, each.tags, vpc) for each in vpc.parts),
        *(Thing(each.id, each.kind, each.tags, vpc, each.name == "default") for each in vpc.security_groups),
        *(Thing(each.id, BALANCERS[each.kind], each.tags, vpc) for each in vpc.balancers),
        *(Thing(each.id, "instance", each.tags, vpc) for each in (*vpc.nodes, *vpc.other_instances)),
        *(Thing(each.name, SCALING_GROUP, each.tags, vpc) for each in vpc.scaling_groups),
    ]


def _target_groups(snapshot: Raw, vpcs: dict[str, Vpc]) -> Iterator[Thing]:
    described = {raw.get("ResourceArn"): raw for raw in items(snapshot, Source.BALANCER_TAGS)}
    for raw in items(snapshot, Source.TARGET_GROUPS):
        arn, fronts = raw["TargetGroupArn"], tuple(raw.get("LoadBalancerArns") or ())
        yield Thing(arn, TARGET_GROUP, tags_of(described.get(arn, {})), vpcs.get(raw.get("VpcId", "")), fronts=fronts)


def _holder(raw: Raw, vpc: Vpc | None) -> Iterator[Thing]:
    """What must go for a network interface to go. Load balancers and NAT gateways are listed as themselves."""
    description = raw.get("Description") or ""
    if instance := (raw.get("Attachment") or {}).get("InstanceId"):
        yield Thing(instance, "instance", {}, vpc)
    elif endpoint := re.search(r"\bvpce-[0-9a-z]+", description):
        yield Thing(endpoint[0], ENDPOINT, {}, vpc)
    elif raw.get("InterfaceType") not in ("nat_gateway", "natGateway") and not description.startswith("ELB "):
        tags = tags_of({"Tags": raw.get("TagSet")})
        yield Thing(raw["NetworkInterfaceId"], INTERFACE, tags, vpc, description=description)


def _tagged(raw: Raw) -> Iterator[Thing]:
    arn = raw["ResourceARN"]
    _, _, service, _, _, path = arn.split(":", 5)
    # An ARN ends in TYPE/NAME, TYPE:NAME, or a bare name.
    *typed, name = re.split("[/:]", path, maxsplit=1)
    kind = "".join(typed)
    if (key := f"{service}:{kind}") not in _SKIPPED:
        words = kind if service == "ec2" else f"{service} {kind or 'resource'}"
        yield Thing(name if service == "ec2" else arn, _TYPES.get(key, words.replace("-", " ")), tags_of(raw), None)
