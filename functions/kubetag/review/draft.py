"""The overlay: a snapshot that a change is being laid over, with a record of which address changed what."""

from collections import defaultdict
from collections.abc import Collection
from copy import deepcopy
from ipaddress import ip_network
from typing import Any, NamedTuple

from kubetag import tags as t
from kubetag.estate.model import Source
from kubetag.estate.owners import SCALING_GROUP_NAME
from kubetag.estate.shapes import Raw, tags_of
from kubetag.gate.new_findings import MADE_UP
from kubetag.gate.readers import is_read
from kubetag.review.terms import Address, Doubt, Retagging, Tool

Item = dict[str, Any]

ID_KEYS = {
    Source.VPCS: "VpcId",
    Source.SUBNETS: "SubnetId",
    Source.ROUTE_TABLES: "RouteTableId",
    Source.GATEWAYS: "InternetGatewayId",
    Source.NAT_GATEWAYS: "NatGatewayId",
    Source.ADDRESSES: "AllocationId",
    Source.DHCP_OPTIONS: "DhcpOptionsId",
    Source.SECURITY_GROUPS: "GroupId",
    Source.BALANCERS: "LoadBalancerArn",
    Source.CLASSIC: "LoadBalancerName",
}

_RESERVED_ADDRESSES = 5
# An IPAM pool gives a block only as the subnet is made, and no subnet is smaller than this.
_SMALLEST_BLOCK = "10.0.0.0/28"


class New(NamedTuple):
    """A resource that the change makes."""

    id: str
    address: Address
    tags: t.Tags | None
    """None if they are unknown."""
    replaces: str | None = None


class SubnetFacts(NamedTuple):
    """None is unknown."""

    vpc: str | None
    zone: str | None
    block: str | None
    ipv6: bool
    ipv6_only: bool
    outpost: str | None


class Draft:
    """A reader calls the methods in the order that its tool would act. What is outside the snapshot is passed over."""

    def __init__(self, snapshot: Raw, tool: Tool, lowest_ids: bool, selected_keys: Collection[str] = ()) -> None:
        self.tool, self._lowest_ids, self._selected_keys = tool, lowest_ids, selected_keys
        self.account, self.region = str(snapshot["Account"]), str(snapshot["Region"])
        edited = (*ID_KEYS, Source.BALANCER_TAGS, Source.EKS, Source.INSTANCES)
        self.snapshot = {key: deepcopy(value) if key in edited else value for key, value in snapshot.items()}
        self.items: dict[str, Item] = {
            raw[key]: raw for source, key in ID_KEYS.items() for raw in self.all(source) if key in raw
        }
        self.items |= {raw["InstanceId"]: raw for each in self.all(Source.INSTANCES) for raw in each["Instances"]}
        self._tagged = {
            raw.get("ResourceArn") or raw["LoadBalancerName"]: raw for raw in self.all(Source.BALANCER_TAGS)
        }
        self._numbers: dict[Address, int] = {}
        self.causes: dict[str, dict[Address, bool]] = defaultdict(dict)
        """The addresses that change each resource, and whether they change anything that a controller reads."""
        self.rerouted: dict[str, dict[Address, bool]] = defaultdict(dict)
        """The same for the routes of each table."""
        self.aliases: dict[str, str] = {}
        """What to call each made-up id: the id that it replaces, or else its address."""
        self.removed: set[str] = set()
        self.moved: set[str] = set()
        """Load balancers whose subnets the change itself sets."""
        self.arriving: dict[str, Address] = {}
        """The clusters that it makes, or gives a new controller."""
        self.leaving: dict[str, Address] = {}
        self.anchors: list[tuple[Address, str, bool]] = []
        """The existing networks that it names, read or not, and whether it changes something there."""
        self.doubts: list[Doubt] = []
        self.doubted: set[str] = set()
        """Subnets and route tables that may end up otherwise than they are drafted."""
        self.blind: set[tuple[str | None, str | None]] = set()
        """The VPC and zone of each new subnet that had to be left out. None is unknown."""

    def all(self, source: Source) -> list[Item]:
        return self.snapshot.get(source) or []

    def tags(self, resource: str) -> dict[str, str]:
        return tags_of(self._tagged.get(resource) or self.items[resource])

    def is_read(self, key: str) -> bool:
        """Whether a controller, a selector or a teardown tool goes by this key."""
        return is_read(key) or key.startswith(("kubernetes.io/", t.CAPA_PREFIX)) or key in self._selected_keys

    def zone_named(self, zone_id: str | None) -> str | None:
        zones = {raw.get("ZoneId"): raw["ZoneName"] for raw in self.all(Source.ZONES)}
        return zones.get(zone_id) if zone_id else None

    def new_id(self, prefix: str, address: Address) -> str:
        """Controllers break ties by the lowest id, and AWS picks it. So one draft sorts new ids first, and one last."""
        number = self._numbers.setdefault(address, len(self._numbers))
        return f"{prefix}-+{number:07}" if self._lowest_ids else f"{prefix}-~{9_999_999 - number:07}"

    def add(self, source: Source, new: New, **fields: Any) -> None:
        if "VpcId" in fields and fields["VpcId"] not in self.items:
            return
        self.items[new.id] = fields | {ID_KEYS[source]: new.id}
        if source in self.snapshot:
            self.snapshot[source] = [*self.all(source), self.items[new.id]]
        self.causes[new.id][new.address] = True
        # A VPC that is made anew shares nothing with the old one.
        stays_put = source is not Source.VPCS and fields.get("VpcId") not in self.aliases
        self.aliases[new.id] = new.replaces if new.replaces in self.removed and stays_put else new.address.key
        self.retag(new.id, None if new.tags is None else Retagging({}, new.tags), new.address)

    def add_vpc(self, new: New) -> None:
        self.add(Source.VPCS, new)
        table = New(main_table(new.id), new.address, {})
        self.add(Source.ROUTE_TABLES, table, VpcId=new.id, Associations=[{"Main": True}])
        self.aliases[table.id] = f"{new.address.key}.main_route_table_id"

    def add_subnet(self, new: New, facts: SubnetFacts) -> None:
        if facts.vpc is not None and facts.vpc not in self.items:
            return
        if facts.vpc is None or facts.zone is None or new.tags is None:
            what = "its VPC is" if facts.vpc is None else "its zone is" if facts.zone is None else "its tags are"
            self.unknown(new.address, what)
            self.blind.add((facts.vpc, facts.zone))
            return
        block = None if facts.ipv6_only else facts.block or _SMALLEST_BLOCK
        self.add(
            Source.SUBNETS,
            new,
            VpcId=facts.vpc,
            AvailabilityZone=facts.zone,
            CidrBlock=block,
            AvailableIpAddressCount=ip_network(block, strict=False).num_addresses - _RESERVED_ADDRESSES if block else 0,
            OutpostArn=facts.outpost,
            OwnerId=self.account,
        )
        self.set_ipv6(new.id, facts.ipv6, new.address)

    def add_nat_gateway(self, new: New, subnet: str | None, vpc: str | None) -> None:
        """A regional one names its VPC instead of a subnet."""
        self.add(Source.NAT_GATEWAYS, new, VpcId=self.items.get(subnet or "", {}).get("VpcId") or vpc, SubnetId=subnet)

    def set_ipv6(self, subnet: str, has_block: bool, address: Address) -> None:
        if subnet in self.items:
            blocks = [{"Ipv6CidrBlockState": {"State": "associated"}}] if has_block else []
            self.items[subnet]["Ipv6CidrBlockAssociationSet"] = blocks
            self.causes[subnet][address] = True

    def remove(self, resource: str, address: Address) -> None:
        if self.items.pop(resource, None) is not None:
            self.removed.add(resource)
            self.causes[resource][address] = True

    def retag(self, resource: str, tags: Retagging | None, address: Address) -> None:
        """Removes the keys that only `before` has, and writes those whose value differs. None is unknown."""
        if resource not in self.items:
            return
        if tags is None:
            self.unknown(address, "its tags are", *([resource] if resource.startswith("subnet-") else []))
            return
        old = self.tags(resource)
        new = {key: value for key, value in old.items() if key in tags.after or key not in tags.before}
        new |= {key: value for key, value in tags.after.items() if tags.before.get(key) != value}
        holder = self._tagged.get(resource) or self.items[resource]
        holder["Tags"] = [{"Key": key, "Value": value} for key, value in new.items()]
        if changed := {key for key, _ in old.items() ^ new.items()}:
            self.causes[resource][address] = self.causes[resource].get(address) or any(map(self.is_read, changed))

    def remove_scaling_group(self, name: str, address: Address) -> None:
        if groups := self.all(Source.SCALING_GROUPS):
            self.snapshot[Source.SCALING_GROUPS] = [raw for raw in groups if raw.get("AutoScalingGroupName") != name]
        for key, raw in list(self.items.items()):
            if key.startswith("i-") and tags_of(raw).get(SCALING_GROUP_NAME) == name:
                self.remove(key, address)

    def anchor(self, address: Address, resource: object, changes: bool) -> None:
        is_network = isinstance(resource, str) and resource.startswith(("vpc-", "subnet-", "rtb-"))
        if is_network and not MADE_UP.fullmatch(str(resource)):
            self.anchors.append((address, str(resource), changes))

    def unknown(self, address: Address, what: str, *resources: str) -> None:
        """`what` is a subject and its verb, such as `its zone is`."""
        self.doubt(Doubt(address, f"{what} unknown until {self.tool.step}"), *resources)

    def doubt(self, doubt: Doubt, *resources: str) -> None:
        self.doubts.append(doubt)
        self.doubted.update(filter(None, resources))

    def finished(self) -> Raw:
        lists = {
            source: [raw for raw in self.all(source) if raw.get(key) not in self.removed]
            for source, key in ID_KEYS.items()
            if source in self.snapshot
        }
        for reservation in self.all(Source.INSTANCES):
            reservation["Instances"] = [r for r in reservation["Instances"] if r["InstanceId"] not in self.removed]
        return self.snapshot | lists


def main_table(vpc: str) -> str:
    """The made-up id of a new VPC's main route table."""
    return vpc.replace("vpc-", "rtb-")
