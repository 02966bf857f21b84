"""Lays a plan's resources and tags over a draft, in the order that an apply would. routes.py does the routing."""

from functools import cached_property

from kubetag.estate.model import Source
from kubetag.review.draft import Draft, New, SubnetFacts
from kubetag.review.terms import ANY, Retagging
from kubetag.review.terraform.clusters import CLUSTER, GROUP, PlanClusters
from kubetag.review.terraform.ids import SUBNETS, VPCS, PlanIds
from kubetag.review.terraform.planfile import PlanFile, Planned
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
    def __init__(self, draft: Draft, plan: PlanFile, ids: PlanIds) -> None:
        self._draft, self._plan, self._ids, self._tags = draft, plan, ids, PlannedTags(plan)
        self._clusters = PlanClusters(draft, plan, ids)

    def run(self) -> None:
        resources, region = self._plan.resources, self._draft.region
        for resource in resources:
            self._change_what_exists(resource)
        created = [each for each in resources if each.creates and each.after.get("region") in (None, "", region)]
        for kind in _MADE:
            for resource in created:
                if resource.type == kind:
                    self._create(resource)
        self._single_tags([each for each in resources if each.type == "aws_ec2_tag"])
        for resource in created:
            if resource.type in (CLUSTER, GROUP):
                self._clusters.create(resource)
            elif resource.type == "aws_default_subnet":
                self._adopt_subnet(resource)
            elif resource.type == "aws_default_route_table":
                self._draft.retag(self._ids.of(resource) or "", self._tags.of(resource), resource.place)

    def _change_what_exists(self, resource: Planned) -> None:
        draft, key = self._draft, resource.before.get("id") or ""
        if resource.type in (CLUSTER, GROUP, "aws_elb") and not resource.is_in(draft.account, draft.region):
            return
        if resource.type in (CLUSTER, GROUP):
            self._clusters.change(resource)
        elif resource.type in _TAGGED and (
            resource.updates or (resource.type in _REPLACED_IN_PLACE and resource.creates)
        ):
            self._update(resource, key)
        elif resource.deletes and resource.type in _DELETED:
            draft.remove(key, resource.place)

    def _update(self, resource: Planned, key: str) -> None:
        def changes(attribute: str) -> bool:
            return (resource.before.get(attribute) or None) != (resource.after.get(attribute) or None)

        tags = self._tags.of(resource)
        if resource.type == "aws_security_group" and resource.creates and key in self._draft.items:
            tags = tags._replace(before=self._draft.tags(key))
        self._draft.retag(key, tags, resource.place)
        later = resource.is_unknown("ipv6_cidr_block")
        if resource.type in SUBNETS and (later or changes("ipv6_cidr_block")):
            self._draft.set_ipv6(key, later or bool(resource.after.get("ipv6_cidr_block")), resource.place)
        if changes("subnets") or changes("subnet_mapping"):
            self._draft.moved.add(resource.before.get("arn") or key)

    def _create(self, resource: Planned) -> None:
        draft, tags = self._draft, self._tags.of(resource)
        new = New(str(self._ids.of(resource)), resource.place, tags, resource.before.get("id"))
        vpc = self._ids.value(resource, "vpc_id", VPCS)
        match resource.type:
            case "aws_vpc":
                draft.add_vpc(new)
            case "aws_subnet":
                draft.add_subnet(new, self._subnet(resource, new, vpc))
            case "aws_route_table":
                draft.add(Source.ROUTE_TABLES, new, VpcId=vpc or draft.unknown_vpc(frozenset(), new.address))
            case "aws_internet_gateway":
                draft.add(Source.GATEWAYS, new, Attachments=[{"VpcId": vpc}] if vpc else [])
            case "aws_nat_gateway":
                draft.add_nat_gateway(new, self._ids.value(resource, "subnet_id", SUBNETS), vpc)
            case "aws_security_group" if new.id not in draft.items:
                draft.add(Source.SECURITY_GROUPS, new, VpcId=vpc)

    def _subnet(self, resource: Planned, new: New, vpc: str | None) -> SubnetFacts:
        draft, after = self._draft, resource.after
        zone = after.get("availability_zone") or draft.zone_named(after.get("availability_zone_id"))
        if not vpc or (vpc in draft.items and not zone):
            draft.unknown(new.address, "its zone is" if vpc else "its VPC is", retags=[new.replaces or new.id])
        asked = self._plan.in_code(resource, "ipv6_cidr_block")
        return SubnetFacts(
            vpc=vpc or draft.unknown_vpc(self._ids.could_be(resource, "vpc_id", VPCS), new.address),
            zone=zone or draft.unknown_zone(resource.address, new.address),
            block=after.get("cidr_block"),
            ipv6=bool(after.get("ipv6_cidr_block")) or (asked and resource.is_unknown("ipv6_cidr_block")),
            ipv6_only=bool(after.get("ipv6_native")),
            outpost=after.get("outpost_arn"),
        )

    def _adopt_subnet(self, resource: Planned) -> None:
        """The zone's default subnet gets the tags in the code, and loses all others."""
        draft, zone = self._draft, resource.after.get("availability_zone")
        defaults = [raw for raw in draft.all(Source.SUBNETS) if raw.get("DefaultForAz")]
        for key in (raw["SubnetId"] for raw in defaults if raw["AvailabilityZone"] == zone):
            live = {name: value for name, value in draft.tags(key).items() if not name.startswith("aws:")}
            tags = self._tags.of(resource)
            draft.retag(key, tags._replace(before={} if tags.unknown_keys else live), resource.place)
        if not zone:
            draft.unknown(resource.place, "its zone is", retags=(raw["SubnetId"] for raw in defaults))

    def _single_tags(self, resources: list[Planned]) -> None:
        for resource in resources:
            if resource.deletes and not self._may_come_back(resource):
                removal = Retagging({resource.before.get("key") or "": ""}, {})
                self._draft.retag(resource.before.get("resource_id") or "", removal, resource.place)
        for resource in resources:
            if resource.creates or resource.updates:
                self._single_tag(resource)

    def _may_come_back(self, tag: Planned) -> bool:
        is_same_key = tag.creates and tag.before.get("key") == tag.after.get("key")
        return is_same_key and self._ids.value(tag, "resource_id", tuple(_TAGGED)) is None

    def _single_tag(self, resource: Planned) -> None:
        draft, name, value = self._draft, resource.after.get("key"), resource.after.get("value")
        if name is None:
            tags = Retagging({}, {}, unknown_keys=("",))
        else:
            tags = Retagging({}, {}, (name,)) if resource.is_unknown("value") else Retagging({}, {name: value or ""})
        if key := self._ids.value(resource, "resource_id", tuple(_TAGGED)):
            draft.retag(key, tags, resource.place)
            return
        subnets = self._subnets_for(resource) if draft.keys.may_matter(name or "") else frozenset()
        draft.unknown(resource.place, "the resource that it tags is", retags=subnets)
        for subnet in subnets - {ANY}:
            draft.unknowns.keys[subnet].append(name or "")

    def _subnets_for(self, tag: Planned) -> frozenset[str]:
        """None if it is for something else that is new, such as a cluster's own security group."""
        subnets, others = (
            self._ids.references.candidates(tag, "resource_id", each) for each in (SUBNETS, self._others)
        )
        is_other = not (subnets.possible or subnets.may_exist) and others.possible
        old = frozenset(filter(None, [tag.before.get("resource_id")]))
        return old if is_other else old | self._ids.could_be(tag, "resource_id", SUBNETS)

    @cached_property
    def _others(self) -> tuple[str, ...]:
        kinds = {each.type for each in self._plan.resources if each.creates and each.type.startswith("aws_")}
        return tuple(kinds - {"aws_cloudformation_stack", "aws_ssm_parameter", *SUBNETS})
