"""The id that each attribute of a plan holds: a real one, or the made-up one of a resource that the plan creates."""

from functools import cache

from kubetag.review.draft import Draft, main_table
from kubetag.review.terms import ANY, Ids
from kubetag.review.terraform.planfile import Planned
from kubetag.review.terraform.references import Candidates, References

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


class PlanIds:
    def __init__(self, references: References, draft: Draft) -> None:
        self.references, self._draft = references, draft
        self._could_be, self._named = cache(self._find_could_be), cache(self._find_named)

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
        target = self.references.resolve(resource, attribute, types)
        return self.of(target) if target else None

    def table(self, resource: Planned, attribute: str, types: tuple[str, ...] = TABLES) -> str | None:
        key = self.value(resource, attribute, types)
        return key and main_table(key)

    def could_be(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> Ids:
        """The one id in an attribute, or else all that it may be."""
        if key := (self.table if types is TABLES else self.value)(resource, attribute, types):
            return frozenset([key])
        return self._could_be(self.references.candidates(resource, attribute, types), types)

    def named(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> list[str]:
        """The new resources that an expression refers to. Which one is meant does not always matter."""
        return self._named(self.references.candidates(resource, attribute, types))

    def _find_could_be(self, found: Candidates, types: tuple[str, ...]) -> Ids:
        new = self.references.new
        addresses = found.possible or [address for address, each in new.items() if each.type in types]
        # What Terraform adopts exists already.
        ids = {
            ANY if new[each].type == "aws_default_subnet" else self.of(new[each]) or ANY for each in sorted(addresses)
        }
        ids |= {ANY} if found.may_exist or not ids else set()
        return frozenset(map(main_table, ids) if types is TABLES else ids)

    def _find_named(self, found: Candidates) -> list[str]:
        addresses = () if found.may_exist else sorted(found.named or found.possible)
        return [str(self.of(self.references.new[address])) for address in addresses]
