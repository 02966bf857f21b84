"""Which clusters' teardowns may delete a network resource for its tags."""

from kubetag import tags as t
from kubetag.estate.distributions import is_shoot
from kubetag.estate.model import Resource
from kubetag.estate.owners import capa_owners

_LEGACY_ALONE = ("subnet-", "igw-", "dopt-", "vol-")


def means_owned(name: str, value: str | None) -> bool:
    """Whether the value of a cluster's tag says that the resource goes with the cluster."""
    return value == t.OWNED or (value == "1" and is_shoot(name))


def owning_clusters(resource: Resource) -> set[str]:
    return owners_by_tags(resource.id, resource.tags)


def owners_by_tags(resource: str, tags: t.Tags) -> set[str]:
    values = t.cluster_tags(tags)
    names = {name for name, value in values.items() if means_owned(name, value)} | capa_owners(tags)
    if legacy := tags.get(t.LEGACY):
        # kops spares a VPC or route table for any other value of the cluster tag, and the rest only for `shared`.
        spared = legacy in values if resource.startswith(("vpc-", "rtb-")) else values.get(legacy) == t.SHARED
        if not spared:
            names.add(legacy)
    return names


def kops_overlooks(resource: str, tags: t.Tags, name: str) -> bool:
    """kops finds some types by the legacy tag alone, so `owned` without it is harmless."""
    return resource.startswith(_LEGACY_ALONE) and tags.get(t.LEGACY) != name
