"""What a cluster's controllers delete when its Services, Ingresses and Gateways are deleted."""

from collections.abc import Sequence

from kubetag import tags as t
from kubetag.estate.model import Owner, Region, Source
from kubetag.estate.owners import balancer_owner
from kubetag.estate.resources import TARGET_GROUP, AwsResource

_CONTROLLERS = (Owner.LBC, Owner.ALB_INGRESS, Owner.CCM, Owner.AUTO_MODE)
_MADE_FOR = ("security group", TARGET_GROUP)


def with_services(region: Region, resources: Sequence[AwsResource], name: str) -> list[AwsResource]:
    own = (each for each in resources if name in each.made_for and (each.balancer or each.kind in _MADE_FOR))
    made = {each.id for each in own if balancer_owner(each.tags)[0] in _CONTROLLERS}
    ccms = [each for vpc in region.vpcs for each in vpc.balancers if each.id in made and each.owner is Owner.CCM]
    on_classic = {group for each in ccms if each.kind == "classic" for group in each.security_groups}
    on_any = {group for each in ccms for group in each.security_groups}

    def is_deleted(resource: AwsResource) -> bool:
        if resource.kind == TARGET_GROUP:
            # The CCM takes every target group of its NLB. With no tags read, so may the LBC.
            tags_read = resource.tags or Source.TAGGED not in region.read.unread
            deleted_balancers = {each.id for each in ccms} if tags_read else made
            return not deleted_balancers.isdisjoint(resource.balancers)
        value = resource.tags.get(t.cluster_key(name))
        owned = value == t.OWNED or resource.tags.get(t.LEGACY) == name
        return (resource.id in on_classic and value is not None) or (resource.id in on_any and owned)

    return [resource for resource in resources if resource.id in made or is_deleted(resource)]
