"""The overlay's routes, associations and gateways, in AWS's own field names."""

from kubetag.estate.model import Source
from kubetag.estate.shapes import associations
from kubetag.review.draft import Draft, Item
from kubetag.review.terms import Address

Field = tuple[str, str]
"""A route's destination or target, such as `("DestinationCidrBlock", "0.0.0.0/0")`."""

DESTINATIONS = ("DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId")


def set_route(draft: Draft, table: str, destination: Field, target: Field | None, address: Address) -> None:
    """With no target, deletes the route."""
    if table not in draft.items:
        return
    routes = draft.items[table].get("Routes") or []
    others = [route for route in routes if destination not in route.items()]
    if target and any(destination in route.items() and _leads_to(route, target[1]) for route in routes):
        return
    draft.items[table]["Routes"] = [*others, dict([destination, target])] if target else others
    _reroute(draft, table, address)


def associate(draft: Draft, subnet: str, table: str | None, address: Address) -> None:
    """With no table, the subnet falls back on the main one."""
    if _attach(draft, subnet, {"SubnetId": subnet}, table):
        draft.causes[subnet][address] = True


def is_associated(draft: Draft, subnet: str | None, table: str) -> bool:
    return bool(subnet) and any(each.get("SubnetId") == subnet for each in associations(draft.items.get(table, {})))


def set_main_table(draft: Draft, vpc: str, table: str | None, address: Address) -> None:
    if _attach(draft, vpc, {"Main": True}, table):
        _reroute(draft, table or vpc, address)


def attach_gateway(draft: Draft, gateway: str, vpc: str | None, address: Address) -> None:
    """With no VPC, detaches it."""
    if gateway in draft.items:
        draft.items[gateway]["Attachments"] = [{"VpcId": vpc}] if vpc else []
    for table in draft.all(Source.ROUTE_TABLES):
        for route in table.get("Routes") or ():
            state = "active" if table["VpcId"] == vpc else "blackhole"
            if route.get("GatewayId") == gateway and route.get("State", "active") != state:
                route["State"] = state
                _reroute(draft, table["RouteTableId"], address)


def mark_black_holes(draft: Draft) -> None:
    """A route outlives its target."""
    for table in draft.all(Source.ROUTE_TABLES) if draft.removed else ():
        for route in table.get("Routes") or ():
            for gone in draft.removed.intersection(map(str, route.values())):
                route["State"] = "blackhole"
                _reroute(draft, table["RouteTableId"], next(iter(draft.causes[gone])))


def _leads_to(route: Item, target: str) -> bool:
    return target in route.values() and route.get("State") != "blackhole"


def _attach(draft: Draft, member: str, association: Item, table: str | None) -> bool:
    """Whether anything changed."""
    vpc, changed = draft.items.get(member, {}).get("VpcId"), False
    for each in draft.all(Source.ROUTE_TABLES):
        if each["VpcId"] != vpc:
            continue
        old = each.get("Associations") or []
        others = [one for one in old if not association.items() <= one.items()]
        wanted = each["RouteTableId"] == table
        if wanted != (len(others) < len(old)):
            each["Associations"], changed = [*others, association] if wanted else others, True
    return changed


def _reroute(draft: Draft, table: str, address: Address) -> None:
    draft.causes[table][address] = draft.rerouted[table][address] = True
