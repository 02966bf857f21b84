"""Lays a stack's routes, associations and gateway attachments over a draft."""

from kubetag.estate.model import Source
from kubetag.estate.shapes import ROUTE_TARGETS, associations
from kubetag.review import routing
from kubetag.review.cloudformation.intrinsics import Unresolved, unknowns
from kubetag.review.cloudformation.resource_types import GATEWAY, SUBNET, TABLE
from kubetag.review.cloudformation.stack import Resource
from kubetag.review.cloudformation.tags import ask_for_previous
from kubetag.review.draft import Draft
from kubetag.review.terms import Address, Doubt

ROUTE, ASSOCIATION = "AWS::EC2::Route", "AWS::EC2::SubnetRouteTableAssociation"
ATTACHMENT, IPV6_BLOCK = "AWS::EC2::VPCGatewayAttachment", "AWS::EC2::SubnetCidrBlock"

LINKS = {
    ROUTE: ("RouteTableId", *routing.DESTINATIONS, *ROUTE_TARGETS),
    ASSOCIATION: ("SubnetId", "RouteTableId"),
    ATTACHMENT: ("VpcId", "InternetGatewayId"),
    IPV6_BLOCK: ("SubnetId",),
}
"""The resources that only join others, and their properties. The first names what they change."""


def subject(link: Resource) -> str:
    return link.text(LINKS[link.type][0]) or ""


def is_changed(link: Resource) -> bool:
    old = link.old
    return old is None or not link.stack.knows_previous or any(old[name] != link[name] for name in LINKS[link.type])


def undo(old: Resource, address: Address, draft: Draft) -> None:
    if old.type == ROUTE:
        if destination := _field(old, routing.DESTINATIONS):
            routing.set_route(draft, subject(old), destination, None, address)
    elif old.type == ASSOCIATION:
        routing.associate(draft, subject(old), None, address)
    elif old.type == IPV6_BLOCK:
        draft.set_ipv6(subject(old), False, address)
    elif gateway := old.text("InternetGatewayId"):
        routing.attach_gateway(draft, gateway, None, address)


def is_clear(link: Resource, address: Address, draft: Draft) -> bool:
    """If not, it is listed as not judged. Only the kind of a route's target matters, and GatewayId takes two kinds."""
    needed = [name for name in LINKS[link.type] if name not in ROUTE_TARGETS or name == "GatewayId"]
    missing = next(unknowns([link[name] for name in needed]), None)
    if missing:
        kind = {ROUTE: TABLE, ASSOCIATION: SUBNET}.get(link.type)
        candidates = (str(each.id) for each in link.stack.resources.values() if each.type == kind)
        affected = [subject(link)] if subject(link) else candidates
        draft.doubt(Doubt(address, f"it depends on {missing.needs}, which is unknown"), *affected)
    return missing is None


def make(link: Resource, draft: Draft) -> None:
    if link.type == ROUTE:
        destination, target = _field(link, routing.DESTINATIONS), _field(link, ROUTE_TARGETS)
        if not (destination and target):
            lacking = "DestinationCidrBlock" if target else "GatewayId"
            raise link.error(lacking, "a route needs a destination and a target")
        routing.set_route(draft, subject(link), destination, target, link.address)
    elif link.type == IPV6_BLOCK:
        draft.set_ipv6(subject(link), True, link.address)
    elif link.type == ATTACHMENT:
        if gateway := link.text("InternetGatewayId"):
            routing.attach_gateway(draft, gateway, subject(link), link.address)
    elif link.text("RouteTableId") in draft.items:
        routing.associate(draft, subject(link), link.text("RouteTableId"), link.address)
    elif subject(link) in draft.items:
        draft.doubt(Doubt(link.address, "its route table is not in what was read"), subject(link))


def ask_about_undeclared(resources: list[Resource], draft: Draft) -> None:
    """Without the previous template, a way out, association or attachment that this one lacks may go."""
    routes = {(subject(each), _field(each, routing.DESTINATIONS)) for each in resources if each.type == ROUTE}
    associated = {each.get("SubnetId") for table in draft.all(Source.ROUTE_TABLES) for each in associations(table)}
    associated -= {subject(each) for each in resources if each.type == ASSOCIATION}
    attached = {each.text("InternetGatewayId") for each in resources if each.type == ATTACHMENT}
    way_out = (routing.DESTINATIONS[0], "0.0.0.0/0")
    for resource in (each for each in resources if not each.stack.knows_previous):
        if resource.type == SUBNET and resource.id in associated:
            ask_for_previous(resource, ["a route table association"], draft)
        elif resource.type == GATEWAY and resource.id not in attached:
            live = draft.items.get(str(resource.id), {}).get("Attachments") or ()
            ask_for_previous(resource, ["an attachment to a VPC" for _ in live], draft)
        elif resource.type == TABLE and (resource.id, way_out) not in routes:
            live = draft.items.get(str(resource.id), {}).get("Routes") or ()
            ask_for_previous(resource, ["a default route" for route in live if way_out in route.items()], draft)


def _field(route: Resource, names: tuple[str, ...]) -> routing.Field | None:
    for name in names:
        if isinstance(route[name], Unresolved):
            return name, "vpce-new" if name == "VpcEndpointId" else "new"
        if value := route.text(name):
            return name, value
    return None
