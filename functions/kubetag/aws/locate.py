"""Finds the VPCs that events are about, with one call for each type of resource."""

from collections.abc import Sequence

from kubetag.aws import balancers, eks
from kubetag.aws.clients import Aws
from kubetag.aws.cloudtrail import is_watched
from kubetag.aws.collect import by_id
from kubetag.estate.shapes import classic_arn
from kubetag.hints import Hint

# For each id prefix: the call, its result key, the filter, and where an item has its own id and its VPC's.
_LOOKUPS = {
    "subnet-": ("describe_subnets", "Subnets", "subnet-id", "SubnetId"),
    "rtb-": ("describe_route_tables", "RouteTables", "route-table-id", "RouteTableId"),
    "sg-": ("describe_security_groups", "SecurityGroups", "group-id", "GroupId"),
    "igw-": ("describe_internet_gateways", "InternetGateways", "internet-gateway-id", "InternetGatewayId"),
    "nat-": ("describe_nat_gateways", "NatGateways", "nat-gateway-id", "NatGatewayId"),
    "dopt-": ("describe_vpcs", "Vpcs", "dhcp-options-id", "DhcpOptionsId"),
}

VpcsById = dict[str, set[str]]


def locate(aws: Aws, hints: Sequence[Hint]) -> list[set[str] | None]:
    """The VPCs of each hint: an empty set if its resources are in none, and None if none of them was found."""
    unplaced = [hint for hint in hints if not hint.vpc and not hint.deletion]
    ids = {
        each for hint in unplaced if not hint.name.endswith("Cluster") for each in hint.resources if is_watched(each)
    }
    vpcs_of = _ec2_vpcs(aws, ids) | _balancer_vpcs(aws, ids)
    for name in (name for hint in unplaced if hint.name.endswith("Cluster") for name in hint.resources):
        for cluster in eks.describe_cluster(aws, name):
            vpcs_of[name] = _known(cluster["resourcesVpcConfig"].get("vpcId"))

    def vpcs(hint: Hint) -> set[str] | None:
        found = [vpcs_of[each] for each in hint.resources if each in vpcs_of]
        return {hint.vpc} if hint.vpc else set().union(*found) if found else None

    return list(map(vpcs, hints))


def _ec2_vpcs(aws: Aws, ids: set[str]) -> VpcsById:
    vpcs_of: VpcsById = {each: {each} for each in ids if each.startswith("vpc-")}
    for prefix, (operation, key, name, own_id) in _LOOKUPS.items():
        for filters in by_id(name, (each for each in ids if each.startswith(prefix))):
            for item in aws.items("ec2", operation, key, 100, Filters=filters):
                vpcs = _known(*(each.get("VpcId") for each in item.get("Attachments", [item])))
                vpcs_of.setdefault(item[own_id], set()).update(vpcs)
    # DHCP options that no VPC uses, and an address that no NAT gateway uses, matter to no rule.
    loose = [each for each in ids if each.startswith(("dopt-", "eipalloc-"))]
    vpcs_of = {each: set() for each in loose} | vpcs_of
    if any(each.startswith("eipalloc-") for each in loose):
        for nat in aws.items("ec2", "describe_nat_gateways", "NatGateways", 1000):
            for address in nat.get("NatGatewayAddresses", ()):
                vpcs_of.get(address.get("AllocationId"), set()).add(nat["VpcId"])
    return vpcs_of


def _known(*vpcs: str | None) -> set[str]:
    return set(filter(None, vpcs))


def _balancer_vpcs(aws: Aws, ids: set[str]) -> VpcsById:
    arns = [each for each in ids if each.startswith("arn:")]
    vpcs_of: VpcsById = {}
    if any(arn.count("/") > 1 for arn in arns):
        vpcs_of |= {each["LoadBalancerArn"]: {each["VpcId"]} for each in balancers.list_v2(aws)}
    if any(arn.count("/") == 1 for arn in arns):
        for each in balancers.list_classic(aws):
            vpcs_of[classic_arn(each["LoadBalancerName"], aws.account, aws.region)] = _known(each.get("VPCId"))
    return vpcs_of
