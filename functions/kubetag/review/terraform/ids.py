"""The id that each attribute of a plan holds: a real one, or the made-up one of a resource that the plan creates."""

from kubetag.review.draft import Draft, main_table
from kubetag.review.terraform.planfile import Planned
from kubetag.review.terraform.references import References

VPCS = ("aws_vpc",)
SUBNETS = ("aws_subnet", "aws_default_subnet")
TABLES = ("aws_route_table", "aws_default_route_table", "aws_vpc")
"""A VPC stands for its main route table."""

_PREFIXES = {
    "aws_vpc": "vpc",
    "aws_subnet": "subnet",
    "aws_route_table": "rtb",
    "aws_internet_gateway": "igw",
    "aws_vpn_gateway": "vgw",
    "aws_nat_gateway": "nat",
    "aws_security_group": "sg",
}


class Ids:
    def __init__(self, references: References, draft: Draft) -> None:
        self._references, self._draft = references, draft

    def of(self, resource: Planned) -> str | None:
        """The id that a new resource gets."""
        if resource.type == "aws_default_route_table":
            return self.table(resource, "default_route_table_id", VPCS)
        if resource.type == "aws_security_group" and resource.before.get("id") in self._draft.items:
            return str(resource.before["id"])
        return self._draft.new_id(_PREFIXES.get(resource.type, "new"), resource.place)

    def value(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> str | None:
        """The id in an attribute: a real one, or that of the new resource which it refers to."""
        if not resource.is_unknown(attribute):
            return resource.after.get(attribute) or None
        target = self._references.resolve(resource, attribute, types)
        return self.of(target) if target else None

    def table(self, resource: Planned, attribute: str, types: tuple[str, ...] = TABLES) -> str | None:
        key = self.value(resource, attribute, types)
        return key and main_table(key)

    def possible(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> list[str]:
        """The new resources that an attribute which could not be resolved may refer to."""
        new, found = self._references.new, self._references.candidates(resource, attribute, types)
        addresses = found.possible or [address for address, each in new.items() if each.type in types]
        return [key for address in addresses if (key := self.of(new[address]))]

    def named(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> list[str]:
        """The new resources that an expression refers to. Which one is meant does not always matter."""
        new, found = self._references.new, self._references.candidates(resource, attribute, types)
        return [] if found.may_exist else [str(self.of(new[address])) for address in found.named or found.possible]
