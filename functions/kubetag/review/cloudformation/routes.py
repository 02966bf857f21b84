"""Lays a stack's routes, associations and gateway attachments over a draft."""

from kubetag.estate.shapes import ROUTE_TARGETS
from kubetag.review import routing
from kubetag.review.cloudformation.resource_types import GATEWAY, SUBNET, TABLE
from kubetag.review.cloudformation.stack import Resource
from kubetag.review.cloudformation.tags import ask_for_previous
from kubetag.review.cloudformation.values import Unresolved, ids_in, missing_from
from kubetag.review.draft import Draft
from kubetag.review.terms import ANY, Address, Ids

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
    if old is None or not (link.stack.knows_previous and link.is_certain):
        return True
    return any(old[name] != link[name] for name in LINKS[link.type])


def takes_its_place(link: Resource, old: Resource) -> bool:
    """Whether the same expression says what both join, and was unknown before: a previous parameter was not given."""
    return any(
        missing_from(old[name]) and (old[name] == link[name] or old.expression(name) == link.expression(name))
        for name in LINKS[link.type][:2]
    )


def is_known(link: Resource) -> bool:
    """Only the kind of a route's target matters, and GatewayId takes two kinds."""
    return missing_from(_needed(link)) is None


def undo(old: Resource, address: Address, draft: Draft) -> None:
    draft.anchor(address, subject(old), True)
    if not is_known(old):
        leave_open(old, address, draft, made=False)
    elif old.type == ROUTE:
        if destination := _field(old, routing.DESTINATIONS):
            routing.set_route(draft, subject(old), destination, None, address)
    elif old.type == ASSOCIATION:
        routing.associate(draft, subject(old), None, address)
    elif old.type == IPV6_BLOCK:
        draft.set_ipv6(subject(old), False, address)
    elif gateway := old.text("InternetGatewayId"):
        routing.attach_gateway(draft, gateway, None, address)


def make(link: Resource, draft: Draft) -> None:
    draft.anchor(link.address, subject(link), True)
    if not (is_known(link) and link.is_certain):
        leave_open(link, link.address, draft, made=True)
    elif link.type == ROUTE:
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
    else:
        routing.associate(draft, subject(link), link.text("RouteTableId"), link.address)


def leave_open(link: Resource, address: Address, draft: Draft, made: bool) -> None:
    """Records where the link may lead once it is made, or what it may take with it as it goes."""
    subjects = _could_be(link, LINKS[link.type][0])
    if link.type == ROUTE:
        is_open = missing_from([link[name] for name in routing.DESTINATIONS]), missing_from(link["GatewayId"])
        destination = None if is_open[0] else _field(link, routing.DESTINATIONS)
        routing.maybe_route(draft, subjects, destination, None if is_open[1] else _field(link, ROUTE_TARGETS), made)
    elif link.type == ASSOCIATION:
        tables = _could_be(link, "RouteTableId") if made else frozenset([ANY])
        routing.maybe_associate(draft, subjects, tables, address if made and link.is_certain else None)
    elif link.type == ATTACHMENT and link["InternetGatewayId"]:
        routing.maybe_attach(draft, subjects, made)
    if missing := missing_from(_needed(link)):
        draft.unknown(address, "it is", missing, reroutes=subjects)
    else:
        draft.unknown(address, "its condition is", missing_from(link.condition), reroutes=subjects)


def _needed(link: Resource) -> list[object]:
    return [link[name] for name in LINKS[link.type] if name not in ROUTE_TARGETS or name == "GatewayId"]


def _could_be(link: Resource, name: str) -> Ids:
    return frozenset([known]) if (known := link.text(name)) else ids_in(link[name])


def ask_about_undeclared(resources: list[Resource], draft: Draft) -> None:
    """Without the previous template, a way out, association or attachment that this one lacks may go."""
    routes = {(subject(each), _field(each, routing.DESTINATIONS)) for each in resources if each.type == ROUTE}
    associated = draft.table_of.keys() - {subject(each) for each in resources if each.type == ASSOCIATION}
    attached = {each.text("InternetGatewayId") for each in resources if each.type == ATTACHMENT}
    for resource in (each for each in resources if not each.stack.knows_previous):
        if resource.type == SUBNET and resource.id in associated:
            ask_for_previous(resource, ["a route table association"], draft)
        elif resource.type == GATEWAY and resource.id not in attached:
            live = draft.items.get(str(resource.id), {}).get("Attachments") or ()
            ask_for_previous(resource, ["an attachment to a VPC" for _ in live], draft)
        elif resource.type == TABLE and (resource.id, routing.WAY_OUT) not in routes:
            live = draft.items.get(str(resource.id), {}).get("Routes") or ()
            ask_for_previous(resource, ["a default route" for route in live if routing.WAY_OUT in route.items()], draft)


def _field(route: Resource, names: tuple[str, ...]) -> routing.Field | None:
    for name in names:
        if isinstance(route[name], Unresolved):
            return name, "vpce-new" if name == "VpcEndpointId" else "new"
        if value := route.text(name):
            return name, value
    return None
