"""What a cluster's controllers delete when its Services, Ingresses and Gateways are deleted."""

from collections.abc import Sequence

from kubetag import tags as t
from kubetag.estate.model import Owner
from kubetag.estate.owners import EKSCTL_CLUSTER, balancer_owner, eksctl_owner
from kubetag.estate.resources import TARGET_GROUP, AwsResource

_CONTROLLERS = (Owner.LBC, Owner.ALB_INGRESS, Owner.CCM, Owner.AUTO_MODE)
_MADE_FOR = ("security group", TARGET_GROUP)


def with_services(region: Sequence[AwsResource], name: str, tags_read: bool) -> list[AwsResource]:
    own = (each for each in region if name in each.made_for and (each.balancer or each.kind in _MADE_FOR))
    made = {each.id for each in own if balancer_owner(each.tags)[0] in _CONTROLLERS}
    balancers = (balancer for each in region if each.kind == "VPC" and each.vpc for balancer in each.vpc.balancers)
    ccms = [each for each in balancers if each.id in made and each.owner is Owner.CCM]
    on_classic = {group for each in ccms if each.kind == "classic" for group in each.security_groups}
    on_any = {group for each in ccms for group in each.security_groups}

    def is_deleted(resource: AwsResource) -> bool:
        if resource.kind == TARGET_GROUP:
            # The CCM takes every target group of its NLB. With no tags read, so may the LBC.
            deleted_balancers = {each.id for each in ccms} if resource.tags or tags_read else made
            return not deleted_balancers.isdisjoint(resource.balancers)
        value = resource.tags.get(t.cluster_key(name))
        owned = value == t.OWNED or resource.tags.get(t.LEGACY) == name
        return (resource.id in on_classic and value is not None) or (resource.id in on_any and owned)

    return [resource for resource in region if resource.id in made or is_deleted(resource)]


def made_by_eksctl(region: Sequence[AwsResource], name: str) -> bool:
    clusters = (cluster for each in region if each.hosted and each.vpc for cluster in each.vpc.clusters)
    tagged = any(cluster.name == name and EKSCTL_CLUSTER in cluster.tags for cluster in clusters)
    return tagged or any(eksctl_owner(resource.tags) == name for resource in region)
