"""The type of each value that kubetag reads from a plan. The code that follows takes them for granted."""

import re
from collections.abc import Callable
from functools import cache
from ipaddress import ip_network
from typing import Any

import fastjsonschema

from kubetag.estate.shapes import Raw

Schema = dict[str, Any]

# An inline route leaves `destination_` off the first two.
DESTINATIONS = {
    "cidr_block": "DestinationCidrBlock",
    "ipv6_cidr_block": "DestinationIpv6CidrBlock",
    "prefix_list_id": "DestinationPrefixListId",
}
# The last two are computed, so they are unknown on most new routes, and count only when nothing else is set.
TARGETS = {
    "gateway_id": "GatewayId",
    "nat_gateway_id": "NatGatewayId",
    "transit_gateway_id": "TransitGatewayId",
    "vpc_endpoint_id": "VpcEndpointId",
    "vpc_peering_connection_id": "VpcPeeringConnectionId",
    "carrier_gateway_id": "CarrierGatewayId",
    "local_gateway_id": "LocalGatewayId",
    "core_network_arn": "CoreNetworkArn",
    "egress_only_gateway_id": "EgressOnlyInternetGatewayId",
    "egress_only_internet_gateway_id": "EgressOnlyInternetGatewayId",
    "network_interface_id": "NetworkInterfaceId",
    "instance_id": "InstanceId",
}
_READ = re.compile(
    r"aws_((default_)?(vpc|subnet|route_table|security_group|vpc_dhcp_options)|route|(main_)?route_table_association"
    r"|(internet|nat)_gateway|internet_gateway_attachment|ec2_tag|eip|instance|[ae]?lb|eks_cluster"
    r"|autoscaling_group(_tag)?|launch_template|cloudformation_stack)"
)
_TEXTS = (
    *("id", "arn", "region", "name", "key", "value", "resource_id", "autoscaling_group_name", "outpost_arn"),
    *("vpc_id", "subnet_id", "availability_zone", "availability_zone_id", "internet_gateway_id"),
    *("route_table_id", "default_route_table_id", "original_route_table_id"),
    *(prefix + name for name in DESTINATIONS for prefix in ("", "destination_")),
    *TARGETS,
)
_WORDS = {"string": "text", "array": "a list", "object": "an object", "boolean": "true or false"}


class Misshapen(Exception):
    """It names the place, and quotes no value and no tag's key, as those may be secrets."""


def _list(item: Schema) -> Schema:
    return {"type": ["array", "null"], "items": item}


def _map(value: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": value}


def _object(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}


def _block(**properties: Schema) -> Schema:
    return _object(**dict.fromkeys(_TEXTS, _TEXT) | properties)


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


_TEXT, _NAME, _ANY_OBJECT = {"type": ["string", "null"]}, {"type": "string"}, {"type": ["object", "null"]}
_TAGS, _EXPRESSIONS = _map(_TEXT), _map(_ref("expression"))
_CHANGE = _object("actions", actions=_list(_NAME) | {"type": "array"}, before=_ANY_OBJECT, after=_ANY_OBJECT)
_CHANGE["properties"]["after_unknown"] = {"type": ["object", "boolean", "null"]}
_CODE = {"expressions": _EXPRESSIONS, "for_each_expression": _ref("expression")}
_SCHEMAS = {
    "plan": _object(
        resource_changes=_list(_object("address", "type", "change", address=_NAME, type=_NAME, change=_CHANGE)),
        resource_drift=_list(_object(address=_NAME, change=_object())),
        deferred_changes=_list(
            _object("resource_change", resource_change=_object("address", address=_NAME, change=_object()))
        ),
        output_changes=_map(_object()),
        variables=_map(_object()),
        planned_values=_ref("state"),
        prior_state=_object(values=_ref("state")) | _ANY_OBJECT,
        configuration=_object(root_module=_ref("module"), provider_config=_map(_object(**_CODE))) | _ANY_OBJECT,
    )
    | {
        "definitions": {
            "state": _object(root_module=_ref("values")) | _ANY_OBJECT,
            "values": _object(resources=_list(_object(address=_NAME)), child_modules=_list(_ref("values"))),
            "module": _object(
                resources=_list(_object(address=_NAME, **_CODE)),
                module_calls=_map(_object(module=_ref("module"), **_CODE)),
                outputs=_map(_object(expression=_ref("expression"))),
                variables=_map(_object()),
            ),
            # A list is of nested blocks.
            "expression": {
                "type": ["object", "array", "null"],
                "properties": {"references": _list(_NAME)},
                "items": _EXPRESSIONS | {"type": "object"},
            },
        }
    },
    "aws": _block(
        cidr_block=_TEXT | {"format": "block"},
        tags=_TAGS,
        tags_all=_TAGS,
        tag=_list(_block()),
        route=_list(_block()),
        launch_template=_list(_block()),
        tag_specifications=_list(_block(tags=_TAGS)),
        vpc_zone_identifier=_list(_TEXT),
        vpc_config=_list(_block(subnet_ids=_list(_TEXT))),
        kubernetes_network_config=_list(
            _object(elastic_load_balancing=_list(_object(enabled={"type": ["boolean", "null"]})))
        ),
    ),
    "awscc": _object(tags=_list(_block() | _ANY_OBJECT)),
}


def check(kind: str, value: Raw, place: str = "") -> None:
    """`kind` is `plan`, or the provider of a resource's values."""
    try:
        _validator(kind)(value)
    except fastjsonschema.JsonSchemaValueException as error:
        name = re.sub(r"(?s)\b(tags|tags_all)\..*", r"\1: each value", str(error.name).removeprefix("data."))
        rule = error.rule_definition
        if error.rule == "required":
            cause = f"lacks {next(each for each in rule if each not in error.value)}"
        else:
            cause = "must be " + _WORDS.get(rule if isinstance(rule, str) else rule[0], "an address block")
        raise Misshapen(f"{place}{name} {cause}") from None


def is_read(resource_type: str) -> bool:
    return bool(_READ.fullmatch(resource_type))


@cache
def _validator(kind: str) -> Callable[[Raw], object]:
    return fastjsonschema.compile(_SCHEMAS[kind], formats={"block": _is_block})


def _is_block(text: str) -> bool:
    try:
        return bool(ip_network(text or "::/0", strict=False))
    except ValueError:
        return False
