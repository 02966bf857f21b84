"""The overlay: a snapshot that a change is being laid over, with a record of which address changed what."""

from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from ipaddress import ip_network
from typing import Any, NamedTuple

from kubetag.estate.model import ORDINARY_ZONE, Source
from kubetag.estate.shapes import Raw, associations, items, tags_of
from kubetag.gate.new_findings import MADE_UP
from kubetag.review.keys import Keys
from kubetag.review.terms import UNKNOWN_VALUE, Address, Doubt, Ids, Missing, Retagging, Tool
from kubetag.review.unknowns import ANY_EXIT, Detour, Unknowns
from kubetag.tags import CLUSTER_PREFIX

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
_EDITED = (*ID_KEYS, Source.BALANCER_TAGS, Source.EKS, Source.INSTANCES, Source.SCALING_GROUPS, Source.ZONES)

_RESERVED_ADDRESSES = 5
# An IPAM pool gives a block only as the subnet is made, and no subnet is smaller than this.
_SMALLEST_BLOCK = "10.0.0.0/28"


class Variant(NamedTuple):
    """The choices that are made while a change is laid over a snapshot."""

    lowest_ids: bool = True
    """Controllers break ties by the lowest id, and AWS picks it."""
    with_options: bool = True
    """A resource whose condition is unknown is made, and a tag whose value is unknown gets the right one."""


class New(NamedTuple):
    """A resource that the change makes."""

    id: str
    address: Address
    tags: Retagging
    replaces: str | None = None


class SubnetFacts(NamedTuple):
    vpc: str
    zone: str
    block: str | None
    ipv6: bool
    ipv6_only: bool
    outpost: str | None


class Draft:
    """A reader calls the methods in the order that its tool would act. What is outside the snapshot is passed over."""

    def __init__(self, snapshot: Raw, tool: Tool, keys: Keys, variant: Variant) -> None:
        self.tool, self.keys, self.variant = tool, keys, variant
        self.account, self.region = str(snapshot["Account"]), str(snapshot["Region"])
        self.snapshot = {key: deepcopy(value) if key in _EDITED else value for key, value in snapshot.items()}
        self.items: dict[str, Item] = {
            raw[key]: raw for source, key in ID_KEYS.items() for raw in self.all(source) if key in raw
        }
        self.items |= {raw["InstanceId"]: raw for each in self.all(Source.INSTANCES) for raw in each["Instances"]}
        self._tagged = {
            raw.get("ResourceArn") or raw["LoadBalancerName"]: raw for raw in self.all(Source.BALANCER_TAGS)
        }
        self.tables: dict[str, list[Item]] = defaultdict(list)
        """By VPC."""
        self.table_of: dict[str, str | None] = {}
        """The table that each subnet is associated with, and each VPC's main one."""
        for raw in self.all(Source.ROUTE_TABLES):
            self._index(raw)
        self.eks: dict[str, Item] = {raw["name"]: raw for raw in self.all(Source.EKS)}
        self.cluster_names: set[str] = set(snapshot.get("ClusterNames") or ())
        self._zones = {raw.get("ZoneId"): raw["ZoneName"] for raw in items(snapshot, Source.ZONES)}
        self._numbers: dict[Address, int] = {}
        self.causes: dict[str, dict[Address, bool]] = defaultdict(dict)
        """The addresses that change each resource, and whether they change anything that a controller reads."""
        self.rerouted: dict[str, dict[Address, bool]] = defaultdict(dict)
        """The same for the routes of each table."""
        self.aliases: dict[str, str] = {}
        """What to call each made-up id: the id that it replaces, or else its address."""
        self.removed: dict[str, Item] = {}
        self.moved: set[str] = set()
        """Load balancers whose subnets the change itself sets."""
        self.arriving: dict[str, Address] = {}
        """The clusters that it makes, or gives a new controller."""
        self.leaving: dict[str, Address] = {}
        self.anchors: list[tuple[Address, str, bool]] = []
        """The existing networks that it names, read or not, and whether it changes something there."""
        self.unread: dict[Address, str] = {}
        """The subnets and tables outside the snapshot whose Kubernetes tags or way out it changes."""
        self.doubts: list[Doubt] = []
        self.unknowns = Unknowns()

    def _index(self, table: Item) -> None:
        self.tables[table["VpcId"]].append(table)
        for each in associations(table):
            self.table_of[table["VpcId"] if each.get("Main") else each.get("SubnetId", "")] = table["RouteTableId"]

    def all(self, source: Source) -> list[Item]:
        return self.snapshot.get(source) or []

    def append(self, source: Source, item: Item) -> None:
        self.snapshot[source] = self.all(source)
        self.snapshot[source].append(item)

    def tags(self, resource: str) -> dict[str, str]:
        return tags_of(self._tagged.get(resource) or self.items[resource])

    def vpc_of(self, resource: str | None) -> str | None:
        return (self.items.get(resource or "") or self.removed.get(resource or "", {})).get("VpcId")

    def can_change(self, resource: str, address: Address) -> bool:
        if resource.startswith(("subnet-", "rtb-")) and resource not in self.items and is_network(resource):
            self.unread[address] = resource
        return resource in self.items

    def zone_named(self, zone_id: str | None) -> str | None:
        return self._zones.get(zone_id) if zone_id else None

    def unknown_zone(self, expression: str, address: Address) -> str:
        """A made-up zone, which only the same expression gives again."""
        zones = self.unknowns.zones
        if expression not in zones:
            zones[expression] = zone = f"zone-+{len(zones):07}"
            self.aliases[zone] = f"the zone of {address}"
            self.append(Source.ZONES, {"ZoneName": zone, "ZoneType": ORDINARY_ZONE})
        return zones[expression]

    def unknown_vpc(self, candidates: Ids, address: Address) -> str:
        """A made-up VPC for all that may be in several, so that what is wrong with it anywhere is still found."""
        vpc = self.new_id("vpc", Address(UNKNOWN_VALUE))
        if vpc not in self.items:
            self.add_vpc(New(vpc, address, Retagging({}, {})))
            self.aliases[vpc] = UNKNOWN_VALUE
            self.unknowns.incomplete.add(vpc)
            self.unknowns.detours[frozenset([main_table(vpc)])].update(map(Detour, ANY_EXIT))
        self.unknowns.hosts.add(candidates)
        return vpc

    def new_id(self, prefix: str, address: Address) -> str:
        number = self._numbers.setdefault(address, len(self._numbers))
        return f"{prefix}-+{number:07}" if self.variant.lowest_ids else f"{prefix}-~{9_999_999 - number:07}"

    def add(self, source: Source, new: New, **fields: Any) -> None:
        if "VpcId" in fields and fields["VpcId"] not in self.items:
            return
        self.items[new.id] = item = fields | {ID_KEYS[source]: new.id}
        if source in self.snapshot:
            self.append(source, item)
        if source is Source.ROUTE_TABLES:
            self._index(item)
        self.causes[new.id][new.address] = True
        # A VPC that is made anew shares nothing with the old one.
        stays_put = source is not Source.VPCS and fields.get("VpcId") not in self.aliases
        self.aliases[new.id] = new.replaces if new.replaces in self.removed and stays_put else new.address.key
        self.retag(new.id, new.tags._replace(before={}), new.address)

    def add_vpc(self, new: New) -> None:
        self.add(Source.VPCS, new)
        table = New(main_table(new.id), new.address, Retagging({}, {}))
        self.add(Source.ROUTE_TABLES, table, VpcId=new.id, Associations=[{"Main": True}])
        self.aliases[table.id] = f"{new.address.key}.main_route_table_id"

    def add_subnet(self, new: New, facts: SubnetFacts) -> None:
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
        self.add(Source.NAT_GATEWAYS, new, VpcId=self.vpc_of(subnet) or vpc, SubnetId=subnet)

    def set_ipv6(self, subnet: str, has_block: bool, address: Address) -> None:
        if subnet in self.items:
            blocks = [{"Ipv6CidrBlockState": {"State": "associated"}}] if has_block else []
            self.items[subnet]["Ipv6CidrBlockAssociationSet"] = blocks
            self.causes[subnet][address] = True

    def remove(self, resource: str, address: Address) -> None:
        if self.can_change(resource, address):
            self.removed[resource] = self.items.pop(resource)
            self.causes[resource][address] = True

    def retag(self, resource: str, tags: Retagging, address: Address) -> None:
        """Removes the keys that only `before` has, and writes those whose value differs."""
        unknown = self.keys.has_unknown(tags)
        if resource not in self.items:
            changes = unknown or any(self.keys.is_read(key) for key, _ in tags.before.items() ^ tags.after.items())
            if changes and resource.startswith("subnet-"):
                self.can_change(resource, address)
            return
        old = self.tags(resource)
        new = {key: value for key, value in old.items() if key in tags.after or key not in tags.before}
        new |= {key: value for key, value in tags.after.items() if tags.before.get(key) != value}
        earlier = old or tags_of(self.removed.get(self.aliases.get(resource, ""), {}))
        for key in tags.unknown_values:
            # Whatever its value, a cluster's key hides the subnet from others.
            if self.variant.with_options or key.startswith(CLUSTER_PREFIX) or not self.keys.matters(key):
                new[key] = earlier.get(key, self.keys.right_value(key))
        if unknown:
            self.unknowns.has_options |= bool(tags.unknown_values)
            self.unknowns.keys[resource] += tags.unknown_keys
            self.unknown(address, "its tags are", tags.missing, retags=[resource])
        holder = self._tagged.get(resource) or self.items[resource]
        holder["Tags"] = [{"Key": key, "Value": value} for key, value in new.items()]
        if changed := {key for key, _ in old.items() ^ new.items()}:
            causes = self.causes[resource]
            causes[address] = causes.get(address) or any(map(self.keys.is_read, changed))

    def anchor(self, address: Address, resource: object, changes: bool) -> None:
        if isinstance(resource, str) and is_network(resource):
            self.anchors.append((address, resource, changes))

    def unknown(
        self,
        address: Address,
        what: str,
        missing: Missing | None = None,
        retags: Iterable[str] = (),
        reroutes: Iterable[str] = (),
    ) -> None:
        doubt = self.tool.unknown(address, what, missing)
        self.doubts.append(doubt._replace(retags=frozenset(retags), reroutes=frozenset(reroutes)))

    def finished(self) -> Raw:
        lists: dict[str, Any] = {
            source: [raw for raw in self.all(source) if raw.get(key) not in self.removed]
            for source, key in ID_KEYS.items()
            if source in self.snapshot
        }
        for reservation in self.all(Source.INSTANCES):
            reservation["Instances"] = [r for r in reservation["Instances"] if r["InstanceId"] not in self.removed]
        return self.snapshot | lists | {Source.EKS: list(self.eks.values()), "ClusterNames": self.cluster_names}


def is_network(resource: str) -> bool:
    """Whether it is the id of a VPC, subnet or route table that exists already."""
    return resource.startswith(("vpc-", "subnet-", "rtb-")) and not MADE_UP.fullmatch(resource)


def main_table(vpc: str) -> str:
    """The made-up id of a new VPC's main route table."""
    return vpc.replace("vpc-", "rtb-")
