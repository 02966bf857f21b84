"""Lays a plan's routes, associations and gateway attachments over a draft."""

from kubetag.estate.shapes import Raw
from kubetag.review import routing
from kubetag.review.draft import Draft
from kubetag.review.terms import Doubt
from kubetag.review.terraform.ids import SUBNETS, TABLES, VPCS, Ids
from kubetag.review.terraform.planfile import PlanFile, Planned

# An inline route leaves `destination_` off the first two.
_DESTINATIONS = {
    "cidr_block": "DestinationCidrBlock",
    "ipv6_cidr_block": "DestinationIpv6CidrBlock",
    "prefix_list_id": "DestinationPrefixListId",
}
# The last two are computed, so they are unknown on most new routes, and count only when nothing else is set.
_TARGETS = {
    "gateway_id": "GatewayId",
    "nat_gateway_id": "NatGatewayId",
    "transit_gateway_id": "TransitGatewayId",
    "vpc_endpoint_id": "VpcEndpointId",
    "vpc_peering_connection_id": "VpcPeeringConnectionId",
    "carrier_gateway_id": "CarrierGatewayId",
    "local_gateway_id": "LocalGatewayId",
    "core_network_arn": "CoreNetworkArn",
    "egress_only_gateway_id": "EgressOnlyInternetGatewayId",
    "network_interface_id": "NetworkInterfaceId",
    "instance_id": "InstanceId",
}
_GATEWAYS = {"gateway_id": ("aws_internet_gateway", "aws_vpn_gateway"), "nat_gateway_id": ("aws_nat_gateway",)}
_WITH_ROUTES = ("aws_route_table", "aws_default_route_table")
_ASSOCIATION, _MAIN = "aws_route_table_association", "aws_main_route_table_association"
_GATEWAY, _ATTACHMENT = "aws_internet_gateway", "aws_internet_gateway_attachment"


class Routing:
    def __init__(self, draft: Draft, plan: PlanFile, ids: Ids) -> None:
        self._draft, self._plan, self._ids = draft, plan, ids

    def run(self) -> None:
        for resource in self._plan.resources:
            if resource.deletes or resource.updates:
                self._undo(resource)
        made = [resource for resource in self._plan.resources if resource.creates or resource.updates]
        for resource in sorted(made, key=lambda resource: resource.type not in _WITH_ROUTES):
            before, after = resource.before, resource.after
            if resource.type in _WITH_ROUTES:
                self._inline_routes(resource)
            elif resource.type == "aws_route":
                self._single_route(resource)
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
        elif resource.type == _ASSOCIATION and routing.is_associated(self._draft, before.get("subnet_id"), table):
            routing.associate(self._draft, before["subnet_id"], None, resource.place)
        elif resource.type == _ATTACHMENT:
            routing.attach_gateway(self._draft, before["internet_gateway_id"], None, resource.place)
        elif resource.type == _MAIN and resource.deletes and before.get("vpc_id"):
            routing.set_main_table(self._draft, before["vpc_id"], before.get("original_route_table_id"), resource.place)

    def _attach(self, resource: Planned, gateway: str | None) -> None:
        vpc = self._ids.value(resource, "vpc_id", VPCS)
        if gateway and (vpc or not resource.is_unknown("vpc_id")):
            routing.attach_gateway(self._draft, gateway, vpc, resource.place)
        else:
            self._draft.unknown(resource.place, "its VPC is" if gateway else "its gateway is")
            self._draft.blind.add((vpc or resource.before.get("vpc_id"), None))

    def _inline_routes(self, resource: Planned) -> None:
        """Applies the difference, because the state also lists the routes that aws_route resources make."""
        table = (self._ids.of(resource) if resource.creates else resource.before.get("id")) or ""
        if table not in self._draft.items:
            return
        # With no route in the code, the provider leaves a new table's routes to be computed.
        in_code = resource.updates or "route" in (self._plan.block(resource).get("expressions") or {})
        if resource.is_unknown("route") and in_code:
            self._draft.unknown(resource.place, "its routes are", table)
            return
        if resource.creates:
            self._draft.items[table]["Routes"] = []  # Adopting a default route table clears it.
        old, new = (resource.before.get("route") or ()) if resource.updates else (), resource.after.get("route") or ()
        for route in old:
            if route not in new:
                self._delete_route(table, route, resource)
        marks = resource.unknown.get("route")
        for n, route in enumerate(new):
            if route not in old:
                self._add_route(table, route, marks[n] if isinstance(marks, list) else {}, resource)

    def _single_route(self, resource: Planned) -> None:
        key = self._ids.table(resource, "route_table_id")
        if key is None:
            maybe = self._ids.possible(resource, "route_table_id", TABLES)
            self._draft.unknown(resource.place, "its route table is", *maybe)
        elif key in self._draft.items:
            self._add_route(key, resource.after, resource.unknown, resource)

    def _add_route(self, table: str, route: Raw, unknown: Raw, resource: Planned) -> None:
        destination = _destination(route)
        name = next((name for name in _TARGETS if route.get(name) or unknown.get(name) is True), "")
        target = route.get(name) or (name and self._new_target(resource, name))
        if destination and target:
            routing.set_route(self._draft, table, destination, (_TARGETS[name], target), resource.place)
        else:
            what = "target" if destination else "destination"
            self._draft.unknown(resource.place, f"a route's {what} is", table)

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
        draft, member = self._draft, self._ids.value(resource, attribute, types)
        table = self._ids.table(resource, "route_table_id")
        if member is None:
            what = "subnet" if types is SUBNETS else "VPC"
            maybe = [*self._ids.possible(resource, attribute, types), resource.before.get(attribute) or ""]
            draft.unknown(resource.place, f"its {what} is", *maybe)
        elif member in draft.items and table in draft.items:
            attach = routing.associate if types is SUBNETS else routing.set_main_table
            attach(draft, member, table, resource.place)
        elif member in draft.items:
            draft.doubt(Doubt(resource.place, "its route table is unknown until apply, or was not read"), member)


def _destination(route: Raw) -> routing.Field | None:
    values = ((key, route.get(name) or route.get(f"destination_{name}")) for name, key in _DESTINATIONS.items())
    return next(((key, value) for key, value in values if value), None)
