"""Lays the difference between the deployed stacks and the proposed ones over a draft."""

from collections.abc import Sequence
from ipaddress import ip_network

from kubetag.estate.model import Source
from kubetag.review import clusters
from kubetag.review.cloudformation import resource_types as r
from kubetag.review.cloudformation import routes, unfollowed
from kubetag.review.cloudformation.clusters import add_scaling_group, change_cluster, subnets_of
from kubetag.review.cloudformation.stack import Resource, Stack
from kubetag.review.cloudformation.tags import retagging, update_tags
from kubetag.review.cloudformation.values import Unresolved, ids_in, missing_from
from kubetag.review.draft import Draft, New, SubnetFacts
from kubetag.review.terms import Address, Doubt

# In the order that they depend on each other.
_MADE = (r.VPC, r.SUBNET, r.TABLE, r.GATEWAY, r.NAT, r.GROUP)
_TAGGED = (*_MADE, *r.BALANCERS, "AWS::EC2::EIP", "AWS::EC2::DHCPOptions", r.INSTANCE)
JUDGED = frozenset({*_TAGGED, *r.CLUSTERS, *routes.LINKS, r.NESTED})
_SPELLINGS = {kind.lower(): kind for kind in JUDGED}


class StackOverlay:
    def __init__(self, draft: Draft, roots: Sequence[Stack]) -> None:
        self._draft = draft
        self._stacks = [stack for root in roots for stack in root.family()]

    def run(self) -> None:
        declared = [each for stack in self._stacks for each in stack.resources.values()]
        resources = [each for each in declared if self._can_judge(each)]
        links = [each for each in resources if each.type in routes.LINKS and routes.is_changed(each)]
        routes.ask_about_undeclared(declared, self._draft)
        for stack in (each for each in self._stacks if each.is_read):
            self._delete_from(stack)
        for resource in resources:
            self._change_what_exists(resource)
        for kind in _MADE:
            for resource in resources:
                if resource.type == kind and resource.is_made:
                    self._create(resource)
        self._relink(links)
        for resource in resources:
            if resource.type in r.CLUSTERS:
                change_cluster(resource, self._draft)
            elif resource.type == r.SCALING_GROUP and resource.deployed_id is None:
                add_scaling_group(resource, self._draft)
        for stack in (each for each in self._stacks if each.is_read):
            unfollowed.list_changes(stack, self._draft)

    def _can_judge(self, resource: Resource) -> bool:
        draft = self._draft
        if resource.type not in JUDGED and resource.type != r.SCALING_GROUP:
            if right := _SPELLINGS.get(resource.type.lower()):
                raise resource.stack.template.error(f"Resources.{resource.name}.Type", f"must be spelt {right}")
            return False
        if resource.is_certain or resource.type in routes.LINKS:
            return True
        self._may_go(resource, "its condition is", resource.condition)
        draft.unknowns.has_options = True
        return draft.variant.with_options

    def _may_go(self, resource: Resource, what: str, unknown: object) -> None:
        doubt = self._draft.tool.unknown(resource.address, what, missing_from(unknown))
        ids = [str(resource.id)] if resource.deployed_id or resource.type == r.SUBNET else []
        ids += resource.child.deployed.ids.values() if resource.type == r.NESTED else ()
        self._draft.doubts.append(doubt._replace(touches=frozenset(ids)))

    def _delete_from(self, stack: Stack) -> None:
        # What a macro or a loop would make looks just like what has been taken out.
        if stack.unexpanded:
            return
        for old in stack.previous.resources.values() if stack.previous else ():
            if old.name not in stack.resources or stack.resources[old.name].type != old.type:
                self._delete(old)
        if not stack.knows_previous:
            self._delete_all(stack, but=set(stack.resources))
            for name in sorted(set(stack.deployed.children) - stack.resources.keys()):
                reason = "this nested stack is deployed, and goes if the deployed template declares it"
                doubt = Doubt(Address(name, stack.label), reason, "Pass --previous.", needs_input=True)
                self._draft.doubts.append(doubt)

    def _delete_all(self, stack: Stack, but: set[str]) -> None:
        """For a stack of which only the ids are known."""
        for name, key in stack.deployed.ids.items():
            if name not in but:
                address = Address(name, stack.label)
                self._draft.remove(key, address)
                clusters.remove_scaling_group(self._draft, key, address)
                clusters.remove(self._draft, key, (), address)

    def _delete(self, old: Resource) -> None:
        draft = self._draft
        if old.is_retained("DeletionPolicy"):
            return
        if old.type == r.NESTED:
            for each in old.child.resources.values():
                self._delete(each)
            if not old.child.is_read:
                self._delete_all(old.child, but=set())
        elif old.type in r.CLUSTERS:
            clusters.remove(draft, str(old.id), subnets_of(old), old.address)
        elif old.type == r.SCALING_GROUP:
            clusters.remove_scaling_group(draft, str(old.deployed_id), old.address)
        elif old.type in _TAGGED:
            draft.anchor(old.address, old.deployed_id, True)
            draft.remove(str(old.deployed_id), old.address)
        elif old.type in routes.LINKS:
            routes.undo(old, old.address, draft)

    def _change_what_exists(self, resource: Resource) -> None:
        draft, key, old = self._draft, resource.deployed_id, resource.old
        if key is None or resource.type not in _TAGGED:
            return
        draft.anchor(resource.address, key, resource.replacement is not False or not old or old.tags != resource.tags)
        if resource.replacement is True:
            if not resource.is_retained("UpdateReplacePolicy"):
                draft.remove(key, resource.address)
            return
        if isinstance(resource.replacement, Unresolved):
            self._may_go(resource, "whether it is replaced is", resource.replacement)
        update_tags(resource, key, draft)
        if old and resource.type == r.SUBNET and _has_ipv6(old) != _has_ipv6(resource):
            draft.set_ipv6(key, _has_ipv6(resource), resource.address)
        if old and resource.type in r.BALANCERS and any(old[n] != resource[n] for n in ("Subnets", "SubnetMappings")):
            draft.moved.add(key)

    def _create(self, resource: Resource) -> None:
        draft, vpc = self._draft, resource.text("VpcId")
        new = New(str(resource.id), resource.address, retagging({}, resource.tags, {}, draft), resource.deployed_id)
        if resource.type in (r.SUBNET, r.TABLE):
            draft.anchor(resource.address, vpc, True)
            vpc = vpc or draft.unknown_vpc(ids_in(resource["VpcId"]), new.address)
        match resource.type:
            case r.VPC:
                draft.add_vpc(new)
            case r.SUBNET:
                self._subnet(resource, new, str(vpc))
            case r.TABLE:
                draft.add(Source.ROUTE_TABLES, new, VpcId=vpc)
            case r.GATEWAY:
                draft.add(Source.GATEWAYS, new)
            case r.NAT:
                draft.add_nat_gateway(new, resource.text("SubnetId"), vpc)
            case r.GROUP:
                draft.add(Source.SECURITY_GROUPS, new, VpcId=vpc)

    def _subnet(self, resource: Resource, new: New, vpc: str) -> None:
        block = resource.text("CidrBlock")
        try:
            ip_network(block or "::/0", strict=False)
        except ValueError:
            raise resource.error("CidrBlock", f"{block!r} is not an address block") from None
        draft, zone = self._draft, self._zone(resource)
        wanted = resource["AvailabilityZone"] or resource["AvailabilityZoneId"]
        if not resource.text("VpcId"):
            draft.unknown(new.address, "its VPC is", missing_from(resource["VpcId"]), retags=[new.replaces or new.id])
        elif not zone:
            draft.unknown(new.address, "its zone is", missing_from(wanted), retags=[new.id])
        facts = SubnetFacts(
            vpc=vpc,
            zone=zone or draft.unknown_zone(repr(wanted or new.address), new.address),
            block=block,
            ipv6=_has_ipv6(resource),
            ipv6_only=resource["Ipv6Native"] == "true",
            outpost=str(resource["OutpostArn"] or "") or None,
        )
        draft.add_subnet(new, facts)

    def _zone(self, resource: Resource) -> str | None:
        region = self._draft.region
        zone = resource.text("AvailabilityZone") or self._draft.zone_named(resource.text("AvailabilityZoneId"))
        if zone and not zone.startswith(region):
            raise resource.error("AvailabilityZone", f"{zone} is not in {region}; pass the stack's --region")
        return zone

    def _relink(self, links: list[Resource]) -> None:
        for link in links:
            if link.old and not routes.takes_its_place(link, link.old):
                routes.undo(link.old, link.address, self._draft)
        for link in links:
            routes.make(link, self._draft)


def _has_ipv6(subnet: Resource) -> bool:
    return bool(subnet["Ipv6CidrBlock"] or subnet["Ipv6IpamPoolId"])
