"""The awscc provider's network resources, as the aws provider would plan them. Most attributes have the same names."""

from itertools import zip_longest

from kubetag.estate.shapes import Raw
from kubetag.review.terraform import schema
from kubetag.review.terraform.planfile import Planned
from kubetag.review.terraform.sensitive import has_mark

_TYPES = {
    **{f"awscc_ec2_{each}": f"aws_{each}" for each in ("vpc", "subnet", "route_table", "route", "security_group")},
    **{f"awscc_ec2_{each}": f"aws_{each}" for each in ("internet_gateway", "vpn_gateway", "nat_gateway")},
    "awscc_ec2_subnet_route_table_association": "aws_route_table_association",
    "awscc_ec2_vpc_gateway_attachment": "aws_internet_gateway_attachment",
}


def as_aws(resource: Planned, block: Raw) -> Planned:
    """That provider plans as unknown every attribute that the code leaves out and that has no value yet."""
    in_code = block.get("expressions") or {}
    is_for_vpn = "vpn_gateway_id" in in_code or (resource.after or resource.before).get("vpn_gateway_id")
    if resource.type not in _TYPES or (is_for_vpn and resource.type.endswith("attachment")):
        return resource
    for values in (resource.before, resource.after):
        schema.check("awscc", values, f"{resource.address}: ")
    left_out = {name for name in resource.unknown if block and resource.is_unknown(name) and name not in in_code}
    left_out -= {name for name, value in resource.before.items() if value and resource.updates}
    unknown = {name: mark for name, mark in resource.unknown.items() if name not in left_out}
    if isinstance(marks := unknown.get("tags"), list):
        late = [
            tag and tag.get("key")
            for tag, mark in zip_longest(resource.after.get("tags") or (), marks)
            if has_mark(mark)
        ]
        unknown["tags"] = True if not all(late) else dict.fromkeys(late, True)
    unknown["tags_all"] = unknown.get("tags")
    return resource._replace(
        type=_TYPES[resource.type], before=_side(resource.before), after=_side(resource.after), unknown=unknown
    )


def _side(values: Raw) -> Raw:
    """It has no default tags, and lists each tag as a key and a value."""
    tags = {tag["key"]: tag.get("value") for tag in values.get("tags") or () if tag and tag.get("key")}
    return values and {**values, "tags": tags, "tags_all": tags, "ipv6_native": values.get("ipv_6_native")}
