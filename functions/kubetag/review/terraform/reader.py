"""A plan file as a change to review."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from kubetag.advice import hcl_string, lasting_fix
from kubetag.errors import BadInput
from kubetag.review.draft import Draft
from kubetag.review.terms import ELSEWHERE, Address, Doubt, Tool
from kubetag.review.terraform import awscc, schema, unfollowed
from kubetag.review.terraform.clusters import CLUSTER, listed_subnets
from kubetag.review.terraform.ids import PlanIds
from kubetag.review.terraform.overlay import PlanOverlay
from kubetag.review.terraform.planfile import Planned, load_plan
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
        "Apply what it comes from first, with -target, and plan again.",
        _declare,
        partial(lasting_fix, "Terraform"),
    )

    def __init__(self, path: Path) -> None:
        try:
            self._path, self._plan = path, load_plan(path)
            self._plan.resources = tuple(map(self._checked, self._plan.resources))
        except schema.Misshapen as error:
            raise BadInput(f"{path}: is not as `terraform show -json` writes it: {error}") from None
        except RecursionError:
            raise BadInput(f"{path}: is nested too deeply") from None
        self._references = References(self._plan)
        self._regions: set[str] = set()
        self.secrets = self._plan.secrets
        for each in self._plan.resources:
            self.secrets.public |= {each.block, *(f"module.{name}" for name, _ in each.modules)}

    def lay_over(self, draft: Draft) -> None:
        self._regions.add(draft.region)
        ids = PlanIds(self._references, draft)
        PlanOverlay(draft, self._plan, ids).run()
        Routing(draft, self._plan, ids).run()
        unfollowed.list_changes(self._plan, draft)
        self._anchor(draft)

    def declared_keys(self) -> dict[str, str]:
        """Each key that the code sets in `tags` or `default_tags`, with the first resource that gets it."""
        declared: dict[str, str] = {}
        for resource in self._plan.resources:
            for attribute in ("tags", "tags_all") if resource.block.startswith("aws_") else ():
                if isinstance(resource.after.get(attribute), dict):
                    for key in [*resource.after[attribute], *resource.unknown_keys(attribute)]:
                        declared.setdefault(key, resource.address)
        return declared

    def doubts(self) -> list[Doubt]:
        doubts = [
            Doubt(Address(at), f"Terraform deferred it ({why})", "Check the later plan too.", needs_input=True)
            for at, why in self._plan.deferred.items()
        ]
        if not (doubts or self._plan.complete):
            doubts = [Doubt(Address(self._path.name), "the plan covers only part of the code, as with -target")]
        parts = [each for each in self._plan.resources if each.type in (*_ANCHORS, CLUSTER)]
        away = [each for each in parts if each.after.get("region") not in (None, "", *self._regions)]
        is_all = len(away) == len(parts)
        return doubts + [
            Doubt(each.place, f"it is for {each.after['region']}, which was not read", ELSEWHERE, needs_input=is_all)
            for each in away
            if each.type == "aws_vpc" and each.creates
        ]

    def _checked(self, resource: Planned) -> Planned:
        resource = awscc.as_aws(resource, self._plan.block(resource))
        for values in (resource.before, resource.after) if schema.is_read(resource.type) else ():
            schema.check("aws", values, f"{resource.address}: ")
        return resource

    def _anchor(self, draft: Draft) -> None:
        for each in self._plan.resources:
            values = each.before or each.after
            keys = [values.get(name) for name in _ANCHORS.get(each.type, ())]
            if each.type == CLUSTER and each.creates:
                keys = [*listed_subnets(each.after)]
            draft.anchor(each.place, next(filter(None, keys), None), each.changes)
