"""A plan file as a change to review."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from kubetag.advice import hcl_string, lasting_fix
from kubetag.review.draft import Draft
from kubetag.review.terms import Address, Doubt, Tool
from kubetag.review.terraform import unfollowed
from kubetag.review.terraform.ids import Ids
from kubetag.review.terraform.overlay import PlanOverlay
from kubetag.review.terraform.planfile import checking_shape, load_plan
from kubetag.review.terraform.references import References
from kubetag.review.terraform.routes import Routing

# The attributes that place each type of resource in a network that exists.
_ANCHORS = {
    "aws_vpc": ("id",),
    "aws_subnet": ("id", "vpc_id"),
    "aws_route_table": ("id", "vpc_id"),
    "aws_route": ("route_table_id",),
    "aws_route_table_association": ("route_table_id", "subnet_id"),
    "aws_main_route_table_association": ("vpc_id",),
    "aws_internet_gateway_attachment": ("vpc_id",),
    "aws_ec2_tag": ("resource_id",),
}


def _declare(tags: Mapping[str, str]) -> str:
    return ", ".join(f"{hcl_string(key)} = {hcl_string(value)}" for key, value in tags.items())


class TerraformPlan:
    tool = Tool(
        "plan",
        "apply",
        "pass the plan's own --region, --profile or --snapshot",
        _declare,
        partial(lasting_fix, "Terraform"),
    )

    def __init__(self, path: Path) -> None:
        self._path, self._plan = path, load_plan(path)
        self._references = References(self._plan)
        self.secrets = self._plan.secrets
        for each in self._plan.resources:
            self.secrets.public |= {f"{each.type}.{each.name}", *(f"module.{name}" for name, _ in each.modules)}

    def lay_over(self, draft: Draft) -> None:
        with checking_shape(self._path):
            ids = Ids(self._references, draft)
            PlanOverlay(draft, self._plan, ids).run()
            Routing(draft, self._plan, ids).run()
            unfollowed.list_changes(self._plan, draft)
            self._anchor(draft)

    def declared_keys(self) -> dict[str, str]:
        """Each key that the code sets in `tags` or `default_tags`, with the first resource that gets it."""
        declared: dict[str, str] = {}
        for resource in self._plan.resources:
            for attribute in ("tags", "tags_all") if resource.type.startswith("aws_") else ():
                if isinstance(resource.after.get(attribute), dict):
                    for key in [*resource.after[attribute], *resource.unknown_keys(attribute)]:
                        declared.setdefault(key, resource.address)
        return declared

    def doubts(self) -> list[Doubt]:
        deferred = [
            Doubt(Address(address), f"Terraform deferred it to a later plan ({reason}); check that plan too", True)
            for address, reason in self._plan.deferred.items()
        ]
        if deferred or self._plan.complete:
            return deferred
        return [Doubt(Address(self._path.name), "the plan covers only part of the code, as with -target")]

    def _anchor(self, draft: Draft) -> None:
        for each in self._plan.resources:
            values = each.before or each.after
            keys = [values.get(name) for name in _ANCHORS.get(each.type, ())]
            if each.type == "aws_eks_cluster" and each.creates:
                keys = (each.after.get("vpc_config") or [{}])[0].get("subnet_ids") or []
            draft.anchor(each.place, next(filter(None, keys), None), each.changes)
