"""Lays a stack's EKS clusters and Auto Scaling groups over a draft."""

from kubetag.review import clusters
from kubetag.review.cloudformation.stack import Resource
from kubetag.review.cloudformation.tag_lists import Declared, declared_tags
from kubetag.review.cloudformation.values import Unresolved, missing_from
from kubetag.review.draft import Draft


def change_cluster(resource: Resource, draft: Draft) -> None:
    old, name, address, subnets = resource.old, resource.id, resource.address, subnets_of(resource)
    auto_mode, is_same = _auto_mode(resource), old is not None and old.id == name
    if old and is_same and _auto_mode(old) == auto_mode:
        return
    if isinstance(name, Unresolved):
        draft.unknown(address, "its name is", name.missing)
        return
    if missing := missing_from(auto_mode):
        draft.unknown(address, "its Auto Mode setting is", missing)
    if not is_same:
        if old and isinstance(old.id, str) and not resource.is_retained("UpdateReplacePolicy"):
            clusters.remove(draft, old.id, subnets_of(old), address)
        draft.anchor(address, next(iter(subnets), None), True)
        clusters.add(draft, name, subnets, address, auto_mode == "true")
    elif auto_mode == "true":
        clusters.enable_auto_mode(draft, name, subnets, address)


def add_scaling_group(group: Resource, draft: Draft) -> None:
    """Its nodes get the tags of its launch template, and then its own."""
    tags: Declared = {}
    if template := _launch_template(group):
        data = template["LaunchTemplateData"]
        listed = data.get("TagSpecifications") if isinstance(data, dict) else None
        for each in listed if isinstance(listed, list) else ():
            if isinstance(each, dict) and each.get("ResourceType") == "instance":
                with template.stack.reading(f"Resources.{template.name}.Properties.LaunchTemplateData: Tags"):
                    tags |= declared_tags(each.get("Tags"))
    known = {
        key: value for key, value in (tags | group.tags).items() if isinstance(key, str) and isinstance(value, str)
    }
    clusters.add_scaling_group(draft, known, _known(group["VPCZoneIdentifier"]), group.address)


def subnets_of(cluster: Resource) -> list[str]:
    return _known(cluster.cluster_setting("ResourcesVpcConfig", "SubnetIds"))


def _launch_template(group: Resource) -> Resource | None:
    named = group["LaunchTemplate"]
    wanted = named.get("LaunchTemplateId") if isinstance(named, dict) else None
    return group.stack.launch_templates.get(wanted) if isinstance(wanted, Unresolved) else None


def _known(subnets: object) -> list[str]:
    return [each for each in subnets if isinstance(each, str)] if isinstance(subnets, list) else []


def _auto_mode(cluster: Resource) -> object:
    return cluster.cluster_setting("KubernetesNetworkConfig", "ElasticLoadBalancing", "Enabled")
