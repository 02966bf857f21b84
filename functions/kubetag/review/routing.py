"""The overlay's routes, associations and gateways, in AWS's own field names."""

from collections.abc import Iterator

from kubetag.estate.model import Exit, Source
from kubetag.estate.shapes import route_table
from kubetag.review.draft import Draft, Item
from kubetag.review.terms import ANY, Address, Doubt, Ids, only
from kubetag.review.unknowns import ANY_EXIT, Detour

Field = tuple[str, str]
"""A route's destination or target, such as `("DestinationCidrBlock", "0.0.0.0/0")`."""

DESTINATIONS = ("DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId")
WAY_OUT = (DESTINATIONS[0], "0.0.0.0/0")
_NOT_READ = "Pass the --profile of the account that owns it."


def set_route(draft: Draft, table: str, destination: Field, target: Field | None, address: Address) -> None:
    """With no target, deletes the route."""
    if not (draft.can_change(table, address) if destination == WAY_OUT else table in draft.items):
        return
    routes = draft.items[table].get("Routes") or []
    others = [route for route in routes if destination not in route.items()]
    if target and any(destination in route.items() and _leads_to(route, target[1]) for route in routes):
        return
    draft.items[table]["Routes"] = [*others, dict([destination, target])] if target else others
    _reroute(draft, table, address)


def maybe_route(draft: Draft, tables: Ids, destination: Field | None, target: Field | None, made: bool = True) -> None:
    """A route that one of these tables may get, or else lose. None is unknown."""
    draft.unknowns.detours[tables].update(_detours(destination, target, made))


def _detours(destination: Field | None, target: Field | None, made: bool) -> Iterator[Detour]:
    exits = [route_table({"RouteTableId": "", "Routes": [dict([WAY_OUT, target])]}).exit] if target else ANY_EXIT
    for way in exits:
        if not made:
            yield from [Detour(Exit.NONE, only_from=way)] if destination in (None, WAY_OUT) else ()
        # Controllers take any route to an internet gateway for a way in.
        elif way is Exit.INTERNET or destination == WAY_OUT:
            yield Detour(way)
        elif destination is None:  # AWS refuses a second route to one destination.
            yield Detour(way, only_from=Exit.NONE)


def associate(draft: Draft, member: str, table: str | None, address: Address) -> None:
    """A VPC stands for its main table. With no table, a subnet falls back on that."""
    if not draft.can_change(member, address):
        return
    vpc, association = draft.vpc_of(member), {"Main": True} if member.startswith("vpc-") else {"SubnetId": member}
    if table and (table not in draft.items or draft.vpc_of(table) != vpc):
        members = frozenset([member])
        maybe_associate(draft, members, frozenset([ANY]))
        draft.doubts.append(Doubt(address, "its route table is not in what was read", _NOT_READ, reroutes=members))
        return
    if (old := draft.table_of.get(member)) == table:
        return
    if item := draft.items.get(old or ""):
        item["Associations"] = [one for one in item["Associations"] if not association.items() <= one.items()]
    if table:
        draft.items[table]["Associations"] = [*(draft.items[table].get("Associations") or ()), association]
    draft.table_of[member] = table
    if "Main" in association:
        _reroute(draft, table or member, address)
    else:
        draft.causes[member][address] = True


def maybe_associate(draft: Draft, members: Ids, tables: Ids, surely: Address | None = None) -> None:
    """One of the members may get one of the tables. Give an address if it is a subnet that is sure to."""
    draft.unknowns.tables[members].add(tables)
    if surely and (member := only(members)) and draft.can_change(member, surely):
        draft.unknowns.moved.add(member)
        draft.causes[member][surely] = True


def is_elsewhere(draft: Draft, subnet: str, table: str) -> bool:
    """Whether the subnet was read, and is not associated with this table."""
    return subnet in draft.items and draft.table_of.get(subnet) != table


def attach_gateway(draft: Draft, gateway: str, vpc: str | None, address: Address) -> None:
    """With no VPC, detaches it."""
    item = draft.items.get(gateway, {})
    # Where gateways were not read, the routes alone show which VPC had it.
    vpcs = {vpc, *(each["VpcId"] for each in item.get("Attachments") or ())} if item else set(draft.tables)
    item["Attachments"] = [{"VpcId": vpc}] if vpc else []
    for table in (table for each in vpcs for table in draft.tables.get(each or "", ())):
        for route in table.get("Routes") or ():
            state = "active" if table["VpcId"] == vpc else "blackhole"
            if route.get("GatewayId") == gateway and route.get("State", "active") != state:
                route["State"] = state
                _reroute(draft, table["RouteTableId"], address)


def maybe_attach(draft: Draft, vpcs: Ids, made: bool = True) -> None:
    """One of these VPCs may get its gateway back, or else lose it."""
    ends = (Exit.INTERNET, Exit.BLACKHOLE)
    draft.unknowns.detours[vpcs].add(Detour(*(ends if made else reversed(ends))))


def mark_black_holes(draft: Draft) -> None:
    """A route outlives its target."""
    for table in draft.all(Source.ROUTE_TABLES) if draft.removed else ():
        for route in table.get("Routes") or ():
            for gone in (each for each in map(str, route.values()) if each in draft.removed):
                _reroute(draft, table["RouteTableId"], next(iter(draft.causes[gone])))
                route["State"] = "blackhole"
                break


def _leads_to(route: Item, target: str) -> bool:
    return target in route.values() and route.get("State") != "blackhole"


def _reroute(draft: Draft, table: str, address: Address) -> None:
    draft.causes[table][address] = draft.rerouted[table][address] = True
