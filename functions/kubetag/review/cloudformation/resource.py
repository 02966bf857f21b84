"""One resource of a stack: its properties, and whether an update keeps it, replaces it or makes it."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER  # type: ignore[import-untyped]

from kubetag.review.cloudformation.intrinsics import Unresolved, unknowns
from kubetag.review.terms import Address

if TYPE_CHECKING:
    from kubetag.review.cloudformation.stack import Stack

VPC, SUBNET, TABLE = "AWS::EC2::VPC", "AWS::EC2::Subnet", "AWS::EC2::RouteTable"
GATEWAY, NAT, GROUP = "AWS::EC2::InternetGateway", "AWS::EC2::NatGateway", "AWS::EC2::SecurityGroup"
NESTED, SCALING_GROUP = "AWS::CloudFormation::Stack", "AWS::AutoScaling::AutoScalingGroup"
INSTANCE = "AWS::EC2::Instance"
CLUSTER, CDK_CLUSTER = "AWS::EKS::Cluster", "Custom::AWSCDK-EKS-Cluster"
BALANCERS = ("AWS::ElasticLoadBalancingV2::LoadBalancer", "AWS::ElasticLoadBalancing::LoadBalancer")

PREFIXES = {
    VPC: "vpc",
    SUBNET: "subnet",
    TABLE: "rtb",
    GATEWAY: "igw",
    NAT: "nat",
    GROUP: "sg",
    "AWS::EC2::VPNGateway": "vgw",
    "AWS::EC2::EIP": "eipalloc",
    "AWS::EC2::DHCPOptions": "dopt",
}
"""The types whose ids matter before they exist."""

# Any other is as good as its replacement: a security group is still on its nodes, and an instance still a node.
_REPLACEABLE = (VPC, SUBNET, TABLE, NAT)
_OWN_ID = {"VpcId": VPC, "SubnetId": SUBNET, "RouteTableId": TABLE, "InternetGatewayId": GATEWAY, "GroupId": GROUP}
_OWN_ID |= {"NatGatewayId": NAT, "AllocationId": "AWS::EC2::EIP", "Name": CDK_CLUSTER}
# A template and a Describe call spell these alike.
_DESCRIBED = ("VpcId", "SubnetId", "AvailabilityZone", "AvailabilityZoneId", "CidrBlock")
_ATTRIBUTES = {name.lower(): name for name in ("Properties", "Condition", "DeletionPolicy", "UpdateReplacePolicy")}


class Resource:
    def __init__(self, stack: "Stack", name: str, body: Any) -> None:
        self.stack, self.name, self.body = stack, name, body
        if not isinstance(body, dict) or not isinstance(body.get("Type"), str):
            raise stack.template.error(f"Resources.{name}", "has no Type")
        for key in body:
            if (right := _ATTRIBUTES.get(key.lower(), key)) != key:
                raise stack.template.error(f"Resources.{name}.{key}", f"must be spelt {right}")
        self.type: str = body["Type"]
        self.metadata: Mapping[str, Any] = body["Metadata"] if isinstance(body.get("Metadata"), dict) else {}
        path = self.metadata.get("aws:cdk:path") or stack.construct_paths.get(name, "")
        self.address = Address(name, stack.label, str(path))
        with stack.reading(f"Resources.{name}.Condition"):
            self.condition = stack.evaluator.condition(body["Condition"]) if "Condition" in body else True
        self._values: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        """A property's value. Only those that are asked for are evaluated."""
        if name not in self._values:
            with self.stack.reading(f"Resources.{self.name}.Properties.{name}"):
                properties = self.body.get("Properties") or {}
                if not isinstance(properties, dict):
                    raise self.stack.template.error(f"Resources.{self.name}.Properties", "must be a mapping")
                if properties.keys() & {"Fn::If", "Fn::Transform"}:
                    whole = self.stack.evaluator.value({k: v for k, v in properties.items() if k.startswith("Fn::")})
                    properties = properties | whole if isinstance(whole, dict) else {name: whole} | properties
                self._values[name] = self.stack.evaluator.value(self.stack.evaluator.expanded(properties).get(name))
        return self._values[name]

    @property
    def properties(self) -> Any:
        with self.stack.reading(f"Resources.{self.name}.Properties"):
            return self.stack.evaluator.value(self.body.get("Properties"))

    def text(self, name: str) -> str | None:
        """None if it is absent or unknown."""
        if isinstance(self[name], list | dict | bool):
            raise self.error(name, "must be text")
        return self[name] if isinstance(self[name], str) else None

    def error(self, name: str, cause: str) -> Exception:
        return self.stack.template.error(f"Resources.{self.name}.Properties.{name}", cause)

    def is_retained(self, policy: str) -> bool:
        with self.stack.reading(f"Resources.{self.name}.{policy}"):
            return str(self.stack.evaluator.value(self.body.get(policy))).startswith("Retain")

    @cached_property
    def tags(self) -> dict[str | Unresolved, str | Unresolved]:
        """Its stack's, and then its own."""
        tags, listed = dict(self.stack.tags), self["Tags"] or []
        for tag in [listed] if isinstance(listed, Unresolved) else listed:
            fields = {"Key": tag, "Value": tag} if isinstance(tag, Unresolved) else tag
            pair = (fields.get("Key"), fields.get("Value", "")) if isinstance(fields, dict) else (None, None)
            pair = pair if isinstance(pair[1], str) else (pair[0], pair[1] or "")
            if not all(isinstance(each, str | Unresolved) for each in pair):
                raise self.error("Tags", "must be a list of Key and Value")
            tags[pair[0]] = pair[1]
        return tags

    @cached_property
    def child(self) -> "Stack":
        return self.stack.nest(self)

    @cached_property
    def old(self) -> "Resource | None":
        """The same resource in the previous template."""
        old = self.stack.previous.resources.get(self.name) if self.stack.previous else None
        if old is None or old.type != self.type:
            return None
        return old if old.condition in (True, self.condition) or self.name in self.stack.deployed.ids else None

    @property
    def is_certain(self) -> bool:
        """Its condition is known, or is at least as it was."""
        return self.condition is True or (self.old is not None and self.old.condition == self.condition)

    @cached_property
    def deployed_id(self) -> str | None:
        """None if it is new. One that ought to be deployed, but was not read, gets an id that matches nothing."""
        known, live = self.stack.deployed.ids.get(self.name), self.stack.place.live
        if known is None and (self.stack.is_previous or self.old):
            return f"{PREFIXES.get(self.type, 'resource')}-of-{self.stack.deployed.name}/{self.name}"
        if self.type == "AWS::EC2::EIP":
            return next((key for key, raw in live.items() if known and raw.get("PublicIp") == known), known)
        return known

    @cached_property
    def replacement(self) -> bool | Unresolved:
        """Whether the update replaces it."""
        if self.deployed_id is None or self.stack.is_previous or self.type not in _REPLACEABLE:
            return False
        answers = [self._changes(name) for name in _create_only(self.type)]
        return True in answers or next(unknowns(answers), False)

    def _changes(self, name: str) -> bool | Unresolved:
        new, old = self[name], self.old[name] if self.old else None
        if self.old and self.stack.knows_previous and old == new:
            return False
        live = self.stack.place.live.get(str(self.deployed_id), {}).get(name) if name in _DESCRIBED else None
        if live and isinstance(new, str):
            return bool(new != live)
        return self.old is not None and old != new and next(unknowns([new, old]), True)

    @property
    def is_made(self) -> bool:
        return self.deployed_id is None or self.replacement is True

    @cached_property
    def id(self) -> str | Unresolved:
        """What Ref gives."""
        if self.type in (CLUSTER, CDK_CLUSTER):
            return self._cluster_name()
        if self.type not in PREFIXES:
            return self._unknown("id")
        return (
            self.stack.place.draft.new_id(PREFIXES[self.type], self.address) if self.is_made else str(self.deployed_id)
        )

    def attribute(self, name: str) -> Any:
        if self.type == NESTED:
            return self.child.output(name.removeprefix("Outputs."))
        if _OWN_ID.get(name) == self.type:
            return self.id
        if self.type in (VPC, SUBNET) and name in _DESCRIBED:
            live = {} if self.is_made else self.stack.place.live.get(str(self.id), {})
            return live.get(name) or self[name] or self._unknown(name)
        return self._unknown(name)

    def cluster_setting(self, *path: str) -> Any:
        """By CloudFormation's names. CDK's custom resource has them as the EKS API does, under Config."""
        is_cdk = self.type == CDK_CLUSTER
        value = self["Config"] if is_cdk else {path[0]: self[path[0]]}
        for name in path:
            if isinstance(value, dict):
                value = value.get(name[0].lower() + name[1:] if is_cdk else name)
        return value

    def _cluster_name(self) -> str | Unresolved:
        """A generated name can reach a tag only through Ref, so `${ADDRESS}` can stand for it."""
        if name := self.cluster_setting("Name"):
            if not isinstance(name, str | Unresolved):
                raise self.error("Name", "must be text")
            return name
        stand_in = f"${{{self.address.key}}}"
        if self.old and self.old.cluster_setting("Name"):
            return stand_in
        generated = [each for each in self.stack.place.clusters if each.startswith(f"{self.name}-")]
        exists = len(generated) == 1 and (self.stack.deployed.ids or self.stack.is_previous or self.old)
        return self.stack.deployed.ids.get(self.name) or (generated[0] if exists else stand_in)

    def _unknown(self, what: str) -> Unresolved:
        owner = self.id if self.type in _REPLACEABLE else self.address.key
        return Unresolved(f"{owner} {what}", f"the {what} of {self.name}")


@cache
def _create_only(kind: str) -> list[str]:
    """The properties that cannot change without a replacement, from AWS's schema of the type."""
    pointers = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema["createOnlyProperties"]
    return [pointer.removeprefix("/properties/") for pointer in pointers]
