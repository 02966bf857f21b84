"""Lays a plan's EKS clusters and Auto Scaling groups over a draft."""

from kubetag.controllers.grouping import by_key
from kubetag.estate.shapes import Raw
from kubetag.review import clusters
from kubetag.review.draft import Draft
from kubetag.review.terraform.ids import SUBNETS, PlanIds
from kubetag.review.terraform.planfile import PlanFile, Planned

CLUSTER, GROUP, _LAUNCH_TEMPLATE = "aws_eks_cluster", "aws_autoscaling_group", "aws_launch_template"


class PlanClusters:
    def __init__(self, draft: Draft, plan: PlanFile, ids: PlanIds) -> None:
        self._draft, self._ids = draft, ids
        templates = (each for each in plan.resources if each.type == _LAUNCH_TEMPLATE)
        self._templates = {each.after.get(name): each for each in templates for name in ("id", "name")}
        single = (each for each in plan.resources if each.type == f"{GROUP}_tag" and each.creates)
        self._single_tags = by_key(single, self._group_of)

    def change(self, resource: Planned) -> None:
        """One that exists."""
        draft, name, subnets = self._draft, resource.before.get("name") or "", listed_subnets(resource.before)
        if resource.type == GROUP:
            if resource.actions == ("delete",):
                clusters.remove_scaling_group(draft, name, resource.place)
        elif resource.deletes and not resource.is_unknown("name"):  # Under any name, its successor needs the same.
            clusters.remove(draft, name, subnets, resource.place)
        elif _auto_mode(resource.after) > _auto_mode(resource.before):
            clusters.enable_auto_mode(draft, name, subnets, resource.place)

    def create(self, resource: Planned) -> None:
        after, attribute = resource.after, "vpc_zone_identifier" if resource.type == GROUP else "vpc_config"
        subnets = listed_subnets(after) or self._ids.named(resource, attribute, SUBNETS)
        if resource.type == GROUP:
            clusters.add_scaling_group(self._draft, self._node_tags(resource), subnets, resource.place)
        elif after.get("name"):
            clusters.add(self._draft, after["name"], subnets, resource.place, _auto_mode(after))
        else:
            self._draft.unknown(resource.place, "its name is")

    def _node_tags(self, group: Planned) -> dict[str, str]:
        """Those of its launch template, and then its own."""
        named = _first(group.after, "launch_template")
        template = self._templates.get(named.get("id") or named.get("name") or "") or self._ids.references.resolve(
            group, "launch_template", (_LAUNCH_TEMPLATE,)
        )
        specifications = (template.after.get("tag_specifications") if template else None) or ()
        given = (each.get("tags") or {} for each in specifications if each.get("resource_type") == "instance")
        tags = {key: value for each in given for key, value in each.items()}
        singles = (
            each for key in (group.address, group.after.get("name")) for each in self._single_tags.get(key or "", ())
        )
        tags |= {tag.get("key"): tag.get("value") for each in (group, *singles) for tag in each.after.get("tag") or ()}
        return {key: value for key, value in tags.items() if key and value is not None}

    def _group_of(self, tag: Planned) -> str | None:
        group = self._ids.references.resolve(tag, "autoscaling_group_name", (GROUP,))
        return group.address if group else tag.after.get("autoscaling_group_name")


def listed_subnets(values: Raw) -> list[str]:
    listed = values.get("vpc_zone_identifier") or _first(values, "vpc_config").get("subnet_ids")
    return [each for each in listed or () if each]


def _auto_mode(cluster: Raw) -> bool:
    return bool(_first(_first(cluster, "kubernetes_network_config"), "elastic_load_balancing").get("enabled"))


def _first(values: Raw, block: str) -> Raw:
    return next(iter(values.get(block) or ()), {})
