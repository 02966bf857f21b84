"""Makes an event true in the sandbox, as far as it can, so that replaying it has something to find."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from botocore.exceptions import ClientError, ParamValidationError

from kubetag.aws import balancers
from kubetag.aws.event_fields import first, tags_in, values
from kubetag.aws.tagging import Tagger
from kubetag.estate.shapes import classic_arn
from kubetag.findings import Change
from kubetag.hints import Hint
from kubetag.sandbox.cloud import next_id
from kubetag.sandbox.network import Network
from kubetag.wording import short_id

Call = Mapping[str, Any]


def enact(shop: Network, hint: Hint, call: Call) -> Hint:
    """Returns the hint as the sandbox would have raised it. What is created goes in the shop's VPC."""
    if hint.ignored:
        return hint
    if hint.resources and hint.name in _ACTIONS:
        # A call about something that the sandbox lacks changes nothing there, and `replay` says it was not found.
        with suppress(ClientError, ParamValidationError):
            _ACTIONS[hint.name](shop, hint, call)
    resources = tuple(_local_arn(shop, each) if each.startswith("arn:") else each for each in hint.resources)
    return hint._replace(
        account=shop.aws.account, region=shop.aws.region, vpc=hint.vpc and shop.vpc, resources=resources
    )


def _local_arn(shop: Network, arn: str) -> str:
    name = short_id(arn)
    v2 = (each["LoadBalancerArn"] for each in balancers.list_v2(shop.aws) if each["LoadBalancerName"] == name)
    return next(v2, arn) if arn.count("/") > 1 else classic_arn(name, shop.aws.account, shop.aws.region)


def _create_subnet(shop: Network, hint: Hint, call: Call) -> None:
    subnet, tags = hint.resources[0], tags_in(call, ["resp.subnet.tagSet.items"])
    zone = first(call, "resp.subnet.availabilityZone")[-1:]
    if subnet not in shop.subnets.values():
        shop.subnet(tags.get("Name", subnet), zone if zone and zone in "abcdef" else "a", None, tags, subnet)


def _associate(shop: Network, hint: Hint, call: Call) -> None:
    with next_id(first(call, "resp.associationId")):
        shop.ec2.associate_route_table(RouteTableId=hint.resources[0], SubnetId=hint.resources[-1])


def _route(shop: Network, hint: Hint, call: Call) -> None:
    route = {"RouteTableId": hint.resources[0], "DestinationCidrBlock": first(call, "req.destinationCidrBlock")}
    with suppress(ClientError):
        shop.ec2.delete_route(**route)
    if values(call, "req.gatewayId"):
        shop.ec2.create_route(**route, GatewayId=shop.igw)
    elif values(call, "req.natGatewayId"):
        shop.ec2.create_route(**route, NatGatewayId=shop.nat)


def _ec2_tags(shop: Network, hint: Hint, call: Call) -> None:
    for resource in hint.resources:
        if hint.name == "CreateTags":
            shop.tag(resource, tags_in(call))
        elif keys := hint.keys or tuple(shop.tags(resource)):
            shop.untag(resource, *keys)


def _create_balancer(shop: Network, hint: Hint, call: Call) -> None:
    arn, internal = hint.resources[0], values(call, "req.scheme") == ["internal"]
    kind = "classic" if arn.count("/") == 1 else "network" if ":loadbalancer/net/" in arn else "application"
    subnets = [shop.subnets[f"shop-{'private' if internal else 'public'}-{zone}"] for zone in "ab"]
    scheme = "internal" if internal else "internet-facing"
    shop.balancer(short_id(arn), kind, subnets, tags_in(call), scheme)


def _balancer_tags(shop: Network, hint: Hint, call: Call) -> None:
    arn, tags = _local_arn(shop, hint.resources[0]), tags_in(call) if hint.name == "AddTags" else {}
    if hint.keys:
        Tagger(shop.aws).make(tuple(Change(arn, key, None, tags.get(key)) for key in hint.keys))


_ACTIONS: dict[str, Callable[[Network, Hint, Call], Any]] = {
    "CreateSubnet": _create_subnet,
    "DeleteSubnet": lambda shop, hint, _: shop.ec2.delete_subnet(SubnetId=hint.resources[0]),
    "CreateTags": _ec2_tags,
    "DeleteTags": _ec2_tags,
    "CreateRouteTable": lambda shop, hint, _: shop.create("RouteTable", hint.resources[0], VpcId=shop.vpc),
    "CreateRoute": _route,
    "ReplaceRoute": _route,
    "DeleteRoute": _route,
    "AssociateRouteTable": _associate,
    "DisassociateRouteTable": lambda shop, hint, _: shop.ec2.disassociate_route_table(AssociationId=hint.resources[0]),
    "CreateLoadBalancer": _create_balancer,
    "AddTags": _balancer_tags,
    "RemoveTags": _balancer_tags,
    "CreateCluster": lambda shop, hint, _: shop.eks(hint.resources[0]),
    "DeleteCluster": lambda shop, hint, _: shop.aws.client("eks").delete_cluster(name=hint.resources[0]),
}
