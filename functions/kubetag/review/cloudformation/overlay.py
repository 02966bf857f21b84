"""Lays the difference between the deployed stacks and the proposed ones over a draft."""

from collections.abc import Sequence
from ipaddress import ip_network

from kubetag.estate.model import Source
from kubetag.review import clusters
from kubetag.review.cloudformation import resource_types as r
from kubetag.review.cloudformation import routes, unfollowed
from kubetag.review.cloudformation.intrinsics import Unresolved, unknowns
from kubetag.review.cloudformation.stack import Resource, Stack
from kubetag.review.cloudformation.tags import initial_tags, update_tags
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
            unfollowed.list_changes(stack, self._draft)
            self._delete_from(stack)
        for resource in resources:
            self._change_what_exists(resource)
        for kind in _MADE:
            for resource in resources:
                if resource.type == kind and resource.is_made:
                    self._create(resource)
        self._relink([each for each in links if routes.is_clear(each, each.address, self._draft)])
        for resource in resources:
            if resource.type in r.CLUSTERS:
                self._cluster(resource)

    def _depends(self, resource: Resource, what: str, value: Unresolved, *affected: str) -> None:
        self._draft.doubt(Doubt(resource.address, f"{what} depends on {value.needs}, which is unknown"), *affected)

    def _can_judge(self, resource: Resource) -> bool:
        draft = self._draft
        if resource.type not in JUDGED:
            if right := _SPELLINGS.get(resource.type.lower()):
                raise resource.stack.template.error(f"Resources.{resource.name}.Type", f"must be spelt {right}")
            return False
        if isinstance(resource.condition, Unresolved) and not resource.is_certain:
            affected = routes.subject(resource) if resource.type in routes.LINKS else ""
            self._depends(resource, "its condition", resource.condition, affected)
            if resource.type == r.SUBNET:
                draft.blind.add((resource.text("VpcId"), self._zone(resource)))
            return False
        if resource.type == r.NESTED and not resource.child.is_read:
            draft.doubt(Doubt(resource.address, "its nested template could not be read"))
        return True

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
                reason = "this nested stack is deployed, and goes if the deployed template declares it; pass --previous"
                self._draft.doubt(Doubt(Address(name, stack.label), reason, blocking=True))

    def _delete_all(self, stack: Stack, but: set[str]) -> None:
        """For a stack of which only the ids are known."""
        for name, key in stack.deployed.ids.items():
            if name not in but:
                address = Address(name, stack.label)
                self._draft.remove(key, address)
                self._draft.remove_scaling_group(key, address)
                clusters.remove(self._draft, key, address)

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
            clusters.remove(draft, str(old.id), old.address)
        elif old.type == r.SCALING_GROUP:
            draft.remove_scaling_group(str(old.deployed_id), old.address)
        elif old.type in _TAGGED:
            draft.anchor(old.address, old.deployed_id, True)
            draft.remove(str(old.deployed_id), old.address)
        elif old.type in routes.LINKS and routes.is_clear(old, old.address, draft):
            draft.anchor(old.address, routes.subject(old), True)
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
            self._depends(resource, "whether it is replaced", resource.replacement, key)
        if key not in draft.items:
            return
        update_tags(resource, key, draft)
        if old and resource.type == r.SUBNET and _has_ipv6(old) != _has_ipv6(resource):
            draft.set_ipv6(key, _has_ipv6(resource), resource.address)
        if old and resource.type in r.BALANCERS and any(old[n] != resource[n] for n in ("Subnets", "SubnetMappings")):
            draft.moved.add(key)

    def _create(self, resource: Resource) -> None:
        draft, vpc = self._draft, resource.text("VpcId")
        new = New(str(resource.id), resource.address, initial_tags(resource, draft), resource.deployed_id)
        if resource.type in (r.SUBNET, r.TABLE):
            draft.anchor(resource.address, vpc, True)
        match resource.type:
            case r.VPC:
                draft.add_vpc(new)
            case r.SUBNET:
                self._subnet(resource, new)
            case r.TABLE:
                draft.add(Source.ROUTE_TABLES, new, VpcId=vpc)
            case r.GATEWAY:
                draft.add(Source.GATEWAYS, new)
            case r.NAT:
                draft.add_nat_gateway(new, resource.text("SubnetId"), vpc)
            case r.GROUP:
                draft.add(Source.SECURITY_GROUPS, new, VpcId=vpc)

    def _subnet(self, resource: Resource, new: New) -> None:
        block = resource.text("CidrBlock")
        try:
            ip_network(block or "::/0", strict=False)
        except ValueError:
            raise resource.error("CidrBlock", f"{block!r} is not an address block") from None
        facts = SubnetFacts(
            vpc=resource.text("VpcId"),
            zone=self._zone(resource),
            block=block,
            ipv6=_has_ipv6(resource),
            ipv6_only=resource["Ipv6Native"] == "true",
            outpost=str(resource["OutpostArn"] or "") or None,
        )
        needed = [resource["VpcId"], resource["AvailabilityZone"], resource["AvailabilityZoneId"]]
        needed += [*resource.tags, *resource.tags.values()] if new.tags is None else []
        if missing := next(unknowns(needed), None):
            self._depends(resource, "it", missing)
            self._draft.blind.add((facts.vpc, facts.zone))
        else:
            self._draft.add_subnet(new, facts)

    def _zone(self, resource: Resource) -> str | None:
        region = self._draft.region
        zone = resource.text("AvailabilityZone") or self._draft.zone_named(resource.text("AvailabilityZoneId"))
        if zone and not zone.startswith(region):
            raise resource.error("AvailabilityZone", f"{zone} is not in {region}; pass the stack's --region")
        return zone

    def _relink(self, links: list[Resource]) -> None:
        for link in links:
            # An old link that is unknown rests on a previous parameter, and the new one takes its place.
            if link.old and not any(unknowns([link.old[name] for name in routes.LINKS[link.type][:2]])):
                routes.undo(link.old, link.address, self._draft)
        for link in links:
            self._draft.anchor(link.address, routes.subject(link), True)
            routes.make(link, self._draft)

    def _cluster(self, resource: Resource) -> None:
        old = resource.old
        is_same = old is not None and old.id == resource.id
        if not is_same:
            self._add_cluster(resource)
        auto_mode = _auto_mode(resource)
        if old and is_same and _auto_mode(old) == auto_mode:
            return
        if missing := next(unknowns([auto_mode, resource.id if auto_mode == "true" else None]), None):
            self._depends(resource, "Auto Mode", missing)
        elif auto_mode == "true":
            clusters.enable_auto_mode(self._draft, str(resource.id), resource.address)

    def _add_cluster(self, resource: Resource) -> None:
        draft, subnets = self._draft, resource.cluster_setting("ResourcesVpcConfig", "SubnetIds")
        if isinstance(resource.id, Unresolved):
            self._depends(resource, "its name", resource.id)
            return
        if resource.old and isinstance(resource.old.id, str) and not resource.is_retained("UpdateReplacePolicy"):
            clusters.remove(draft, resource.old.id, resource.address)
        known = [each for each in subnets if isinstance(each, str)] if isinstance(subnets, list) else []
        draft.anchor(resource.address, next(iter(known), None), True)
        clusters.add(draft, resource.id, known, resource.address)


def _auto_mode(cluster: Resource) -> object:
    return cluster.cluster_setting("KubernetesNetworkConfig", "ElasticLoadBalancing", "Enabled")


def _has_ipv6(subnet: Resource) -> bool:
    return bool(subnet["Ipv6CidrBlock"] or subnet["Ipv6IpamPoolId"])
