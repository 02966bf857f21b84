"""Lays a plan's resources and tags over a draft, in the order that an apply would. routes.py does the routing."""

from kubetag.estate.model import Source
from kubetag.estate.shapes import Raw
from kubetag.review import clusters
from kubetag.review.draft import Draft, New, SubnetFacts
from kubetag.review.terms import Doubt, Retagging
from kubetag.review.terraform.ids import SUBNETS, VPCS, Ids
from kubetag.review.terraform.planfile import PlanFile, Planned, reading
from kubetag.review.terraform.planned_tags import PlannedTags

# In the order that they depend on each other.
_MADE = ("aws_vpc", "aws_subnet", "aws_route_table", "aws_internet_gateway", "aws_nat_gateway", "aws_security_group")
_DELETED = {*_MADE, "aws_eip", "aws_vpc_dhcp_options", "aws_instance", "aws_lb", "aws_alb", "aws_elb"}
# Terraform adopts these, and deleting one only drops it from the state.
_ADOPTED = {f"aws_default_{kind}" for kind in ("vpc", "subnet", "route_table", "vpc_dhcp_options", "security_group")}
_TAGGED = _DELETED | _ADOPTED
# A replaced instance is still a node of its cluster, and a replaced group is still on its nodes.
_REPLACED_IN_PLACE = ("aws_instance", "aws_security_group")


class PlanOverlay:
    def __init__(self, draft: Draft, plan: PlanFile, ids: Ids) -> None:
        self._draft, self._plan, self._ids, self._tags = draft, plan, ids, PlannedTags(plan, draft.is_read)

    def run(self) -> None:
        resources, region = self._plan.resources, self._draft.region
        for resource in resources:
            with reading(resource.address):
                self._change_what_exists(resource)
        created = [each for each in resources if each.creates and (each.after.get("region") or region) == region]
        for kind in _MADE:
            for resource in created:
                if resource.type == kind:
                    with reading(resource.address):
                        self._create(resource)
        self._single_tags([resource for resource in resources if resource.type == "aws_ec2_tag"])
        for resource in created:
            if resource.type == "aws_eks_cluster":
                self._cluster(resource)
            elif resource.type == "aws_default_subnet":
                self._draft.doubt(Doubt(resource.place, "the plan does not say which default subnet it adopts"))
            elif resource.type == "aws_default_route_table":
                self._draft.retag(self._ids.of(resource) or "", self._tags.of(resource), resource.place)

    def _change_what_exists(self, resource: Planned) -> None:
        draft, key, name = self._draft, resource.before.get("id") or "", resource.before.get("name")
        if resource.type == "aws_autoscaling_group" and resource.actions == ("delete",) and name:
            draft.remove_scaling_group(name, resource.place)
        elif resource.type == "aws_eks_cluster" and resource.deletes and name:
            clusters.remove(draft, name, resource.place)
        elif resource.type == "aws_eks_cluster" and name and _auto_mode(resource.after) > _auto_mode(resource.before):
            clusters.enable_auto_mode(draft, name, resource.place)
        elif resource.type in _TAGGED and key in draft.items:
            if resource.updates or (resource.type in _REPLACED_IN_PLACE and resource.creates):
                self._update(resource, key)
            elif resource.deletes and resource.type in _DELETED:
                draft.remove(key, resource.place)

    def _update(self, resource: Planned, key: str) -> None:
        def changes(attribute: str) -> bool:
            return (resource.before.get(attribute) or None) != (resource.after.get(attribute) or None)

        tags = self._tags.of(resource)
        if tags and resource.type == "aws_security_group" and resource.creates:
            tags = tags._replace(before=self._draft.tags(key))
        self._draft.retag(key, tags, resource.place)
        later = resource.is_unknown("ipv6_cidr_block")
        if resource.type in SUBNETS and (later or changes("ipv6_cidr_block")):
            self._draft.set_ipv6(key, later or bool(resource.after.get("ipv6_cidr_block")), resource.place)
        if changes("subnets") or changes("subnet_mapping"):
            self._draft.moved.add(resource.before.get("arn") or key)

    def _create(self, resource: Planned) -> None:
        draft, tags = self._draft, self._tags.of(resource)
        new = New(str(self._ids.of(resource)), resource.place, tags.after if tags else None, resource.before.get("id"))
        vpc = self._ids.value(resource, "vpc_id", VPCS)
        match resource.type:
            case "aws_vpc":
                draft.add_vpc(new)
            case "aws_subnet":
                draft.add_subnet(new, self._subnet(resource, vpc))
            case "aws_route_table":
                draft.add(Source.ROUTE_TABLES, new, VpcId=vpc)
            case "aws_internet_gateway":
                draft.add(Source.GATEWAYS, new, Attachments=[{"VpcId": vpc}] if vpc else [])
            case "aws_nat_gateway":
                draft.add_nat_gateway(new, self._ids.value(resource, "subnet_id", SUBNETS), vpc)
            case "aws_security_group" if new.id not in draft.items:
                draft.add(Source.SECURITY_GROUPS, new, VpcId=vpc)

    def _subnet(self, resource: Planned, vpc: str | None) -> SubnetFacts:
        after = resource.after
        asked = "ipv6_cidr_block" in (self._plan.block(resource).get("expressions") or {})
        return SubnetFacts(
            vpc=vpc,
            zone=after.get("availability_zone") or self._draft.zone_named(after.get("availability_zone_id")),
            block=after.get("cidr_block"),
            ipv6=bool(after.get("ipv6_cidr_block")) or (asked and resource.is_unknown("ipv6_cidr_block")),
            ipv6_only=bool(after.get("ipv6_native")),
            outpost=after.get("outpost_arn"),
        )

    def _single_tags(self, resources: list[Planned]) -> None:
        draft = self._draft
        for resource in resources:
            if resource.deletes and (key := resource.before.get("resource_id")):
                draft.retag(key, Retagging({resource.before["key"]: ""}, {}), resource.place)
        for resource in resources:
            if not (resource.creates or resource.updates):
                continue
            key = self._ids.value(resource, "resource_id", tuple(_TAGGED))
            if key is None:
                draft.unknown(resource.place, "the resource that it tags is", *self._subnets_at_stake(resource))
            elif key in draft.items and (resource.is_unknown("key") or resource.is_unknown("value")):
                draft.unknown(resource.place, "its key or value is", key)
            elif key in draft.items:
                tag = {resource.after["key"]: resource.after.get("value") or ""}
                draft.retag(key, Retagging({}, tag), resource.place)

    def _subnets_at_stake(self, tag: Planned) -> list[str]:
        """None for a key that nothing reads, or for a tag on a new cluster's own security group."""
        matters = tag.is_unknown("key") or self._draft.is_read(tag.after["key"])
        if not matters or self._ids.named(tag, "resource_id", ("aws_eks_cluster",)):
            return []
        return self._ids.possible(tag, "resource_id", SUBNETS)

    def _cluster(self, resource: Planned) -> None:
        after = resource.after
        if not after.get("name"):
            self._draft.unknown(resource.place, "its name is")
            return
        subnets = [each for each in (after.get("vpc_config") or [{}])[0].get("subnet_ids") or () if each]
        subnets = subnets or self._ids.named(resource, "vpc_config", SUBNETS)
        clusters.add(self._draft, after["name"], subnets, resource.place)
        if _auto_mode(after):
            clusters.enable_auto_mode(self._draft, after["name"], resource.place)


def _auto_mode(cluster: Raw) -> bool:
    network = (cluster.get("kubernetes_network_config") or [{}])[0]
    return bool((network.get("elastic_load_balancing") or [{}])[0].get("enabled"))
