"""Finds things in a CloudTrail record, whatever its shape, and works out what its call left behind."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kubetag.hints import Aspect, ExpectedState, Hint

_REQUEST_TAGS = ("req.tagSet.items", "req.tags", "req.tagSpecificationSet.items.tags")
_TARGETS = ("gatewayId", "natGatewayId", "transitGatewayId", "vpcEndpointId", "egressOnlyInternetGatewayId")
_DESTINATIONS = ("destinationCidrBlock", "destinationIpv6CidrBlock", "destinationPrefixListId")
_CREATING = ("CreateSubnet", "CreateRouteTable", "AttachInternetGateway", "CreateNatGateway", "CreateLoadBalancer")


def _found(record: Any, *paths: str) -> Iterator[Any]:
    """`req` is requestParameters and `resp` responseElements; lists are searched."""
    for path in paths:
        level = [record]
        for step in path.split("."):
            key = {"req": "requestParameters", "resp": "responseElements"}.get(step, step)
            children = [item.get(key) for item in level if isinstance(item, Mapping)]
            level = [item for child in children for item in (child if isinstance(child, list) else [child])]
        yield from level


def values(record: Any, *paths: str) -> list[str]:
    """The texts at these paths. Whatever is missing, null or of another shape yields nothing."""
    return [item for item in _found(record, *paths) if isinstance(item, str)]


def first(record: Any, *paths: str) -> str:
    return next(iter(values(record, *paths)), "")


def tags_in(record: Any, paths: Sequence[str] = _REQUEST_TAGS) -> dict[str, str]:
    return {key: first(tag, "value") for tag in _found(record, *paths) if (key := first(tag, "key"))}


def effects(hint: Hint, record: Any) -> Iterator[ExpectedState]:
    """Only what a read of the VPC can confirm."""
    name = hint.name
    if name in ("CreateTags", "AddTags"):
        yield from (ExpectedState("", Aspect.TAG, value, key) for key, value in tags_in(record).items())
    elif hint.tagging:
        yield from _removals(hint, record)
    elif name.endswith("Route"):
        yield from _route(record, deleted=name == "DeleteRoute")
    elif name.endswith("Cluster"):
        yield from (
            ExpectedState(each, Aspect.CLUSTER, each if name == "CreateCluster" else None) for each in hint.resources
        )
    elif name in _CREATING:
        yield from (ExpectedState(each, Aspect.EXISTS, each) for each in hint.resources)
    elif hint.deletion:
        yield ExpectedState("", Aspect.EXISTS, None)
    elif name in ("AssociateRouteTable", "ReplaceRouteTableAssociation"):
        yield from _association(record)


def _removals(hint: Hint, record: Any) -> Iterator[ExpectedState]:
    """Given a value, EC2 removes the tag only if it has that value."""
    given = {first(tag, "key"): values(tag, "value") for tag in _found(record, "req.tagSet.items")}
    for key in hint.keys:
        yield ExpectedState("", Aspect.TAG, next(iter(given.get(key, ())), None), key, negated=bool(given.get(key)))
    if not hint.keys and hint.name == "DeleteTags":
        yield ExpectedState("", Aspect.ANY_TAG, None)


def _route(record: Any, deleted: bool) -> Iterator[ExpectedState]:
    destination = first(record, *(f"req.{each}" for each in _DESTINATIONS))
    target = first(record, *(f"req.{each}" for each in _TARGETS))
    if target or (deleted and destination == "0.0.0.0/0"):
        yield ExpectedState("", Aspect.ROUTE, target or None, destination)
    elif destination == "0.0.0.0/0" and (other := first(record, "req.networkInterfaceId")):
        yield ExpectedState("", Aspect.ROUTE, other, destination)


def _association(record: Any) -> Iterator[ExpectedState]:
    old, new = first(record, "req.associationId"), first(record, "resp.associationId", "resp.newAssociationId")
    if old and old != new:
        yield ExpectedState(old, Aspect.EXISTS, None)
    if new:
        yield ExpectedState(new, Aspect.EXISTS, new)
    elif subnet := first(record, "req.subnetId"):
        yield ExpectedState(subnet, Aspect.TABLE, first(record, "req.routeTableId"))
