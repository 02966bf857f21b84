"""Lays a plan's routes, associations and gateway attachments over a draft."""

from itertools import zip_longest

from kubetag.estate.shapes import Raw
from kubetag.review import routing
from kubetag.review.draft import Draft
from kubetag.review.terms import Ids, only
from kubetag.review.terraform.ids import SUBNETS, TABLES, VPCS, PlanIds
from kubetag.review.terraform.planfile import PlanFile, Planned
from kubetag.review.terraform.schema import DESTINATIONS, TARGETS

_GATEWAYS = {"gateway_id": ("aws_internet_gateway", "aws_vpn_gateway"), "nat_gateway_id": ("aws_nat_gateway",)}
_WITH_ROUTES = ("aws_route_table", "aws_default_route_table")
_ASSOCIATION, _MAIN = "aws_route_table_association", "aws_main_route_table_association"
_GATEWAY, _ATTACHMENT = "aws_internet_gateway", "aws_internet_gateway_attachment"


class Routing:
    def __init__(self, draft: Draft, plan: PlanFile, ids: PlanIds) -> None:
        self._draft, self._plan, self._ids = draft, plan, ids

    def run(self) -> None:
        for resource in self._plan.resources:
            if resource.deletes or resource.updates:
                self._undo(resource)
        made = [resource for resource in self._plan.resources if resource.creates or resource.updates]
        for resource in sorted(made, key=lambda resource: resource.type not in _WITH_ROUTES):
            self._make(resource)

    def _make(self, resource: Planned) -> None:
        before, after = resource.before, resource.after
        if resource.type in _WITH_ROUTES:
            self._inline_routes(resource)
        elif resource.type == "aws_route":
            self._add_route(self._ids.could_be(resource, "route_table_id", TABLES), after, resource.unknown, resource)
        elif resource.type == _ASSOCIATION and (after.get("subnet_id") or resource.is_unknown("subnet_id")):
            self._associate(resource, "subnet_id", SUBNETS)
        elif resource.type == _MAIN:
            self._associate(resource, "vpc_id", VPCS)
        elif resource.type == _ATTACHMENT:
            self._attach(resource, self._ids.value(resource, "internet_gateway_id", (_GATEWAY,)))
        elif resource.type == _GATEWAY and resource.updates and before.get("vpc_id") != after.get("vpc_id"):
            self._attach(resource, before.get("id"))

    def _undo(self, resource: Planned) -> None:
        before = resource.before
        table = before.get("route_table_id") or ""
        if resource.type == "aws_route":
            self._delete_route(table, before, resource)
        elif resource.type == _ASSOCIATION and (subnet := before.get("subnet_id")):
            if not routing.is_elsewhere(self._draft, subnet, table):
                routing.associate(self._draft, subnet, None, resource.place)
        elif resource.type == _ATTACHMENT:
            routing.attach_gateway(self._draft, before.get("internet_gateway_id") or "", None, resource.place)
        elif resource.type == _MAIN and resource.deletes and before.get("vpc_id"):
            routing.associate(self._draft, before["vpc_id"], before.get("original_route_table_id"), resource.place)

    def _attach(self, resource: Planned, gateway: str | None) -> None:
        vpc = self._ids.value(resource, "vpc_id", VPCS)
        if gateway and (vpc or not resource.is_unknown("vpc_id")):
            routing.attach_gateway(self._draft, gateway, vpc, resource.place)
            return
        vpcs, old = self._ids.could_be(resource, "vpc_id", VPCS), frozenset([resource.before.get("vpc_id") or ""])
        routing.maybe_attach(self._draft, vpcs)
        routing.maybe_attach(self._draft, old, made=False)
        self._draft.unknown(resource.place, "its VPC is" if gateway else "its gateway is", reroutes=vpcs | old)

    def _inline_routes(self, resource: Planned) -> None:
        """Applies the difference, because the state also lists the routes that aws_route resources make."""
        draft, table = self._draft, self._ids.of(resource) if resource.creates else resource.before.get("id")
        tables = frozenset([table]) if table else self._ids.could_be(resource, "default_route_table_id", TABLES)
        # With no route in the code, the provider leaves a new table's routes to be computed.
        if not table or (resource.is_unknown("route") and (resource.updates or self._plan.in_code(resource, "route"))):
            routing.maybe_route(draft, tables, routing.WAY_OUT, None)
            draft.unknown(resource.place, "its routes are" if table else "its route table is", reroutes=tables)
            return
        if resource.creates and table in draft.items:
            for route in draft.items[table].get("Routes") or ():  # Adopting a default route table clears it.
                for destination in (each for each in route.items() if each[0] in routing.DESTINATIONS):
                    routing.set_route(draft, table, destination, None, resource.place)
        old, new = (resource.before.get("route") or ()) if resource.updates else (), resource.after.get("route") or ()
        for route in old:
            if route not in new:
                self._delete_route(table, route, resource)
        marks = resource.unknown.get("route")
        for route, mark in zip_longest(new, marks[: len(new)] if isinstance(marks, list) else ()):
            if route not in old:
                self._add_route(tables, route, mark if isinstance(mark, dict) else {}, resource)

    def _add_route(self, tables: Ids, route: Raw, unknown: Raw, resource: Planned) -> None:
        destination, table = _destination(route), only(tables)
        name = next((name for name in TARGETS if route.get(name) or unknown.get(name) is True), "")
        value = route.get(name) or (name and self._new_target(resource, name))
        target = (TARGETS[name], value) if value else None
        if table and destination and target:
            routing.set_route(self._draft, table, destination, target, resource.place)
        elif not table or self._draft.can_change(table, resource.place):
            routing.maybe_route(self._draft, tables, destination, target)
            what = "its route table" if not table else "a route's target" if destination else "a route's destination"
            self._draft.unknown(resource.place, f"{what} is", reroutes=tables)

    def _new_target(self, resource: Planned, name: str) -> str:
        """Only the kind of target matters. The attribute gives it, except that gateway_id takes two kinds."""
        attribute = name if resource.type == "aws_route" else "route"
        found = self._ids.named(resource, attribute, _GATEWAYS[name]) if name in _GATEWAYS else []
        if len({key[:3] for key in found}) == 1:
            return found[0]
        return {"gateway_id": "", "vpc_endpoint_id": "vpce-new"}.get(name, "new")

    def _delete_route(self, table: str, route: Raw, resource: Planned) -> None:
        if destination := _destination(route):
            routing.set_route(self._draft, table, destination, None, resource.place)

    def _associate(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> None:
        draft, members = self._draft, self._ids.could_be(resource, attribute, types)
        tables = self._ids.could_be(resource, "route_table_id", TABLES)
        member, table = only(members), only(tables)
        if member and table:
            routing.associate(draft, member, table, resource.place)
        elif not member or draft.can_change(member, resource.place):
            routing.maybe_associate(draft, members, tables, resource.place if member and types is SUBNETS else None)
            what = "route table" if member else "subnet" if types is SUBNETS else "VPC"
            draft.unknown(resource.place, f"its {what} is", reroutes=members)


def _destination(route: Raw) -> routing.Field | None:
    values = ((key, route.get(name) or route.get(f"destination_{name}")) for name, key in DESTINATIONS.items())
    return next(((key, value) for key, value in values if value), None)
