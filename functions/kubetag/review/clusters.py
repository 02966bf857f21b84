"""The overlay's clusters: those that arrive, go, or take up Auto Mode, and the one that a new network is for."""

from collections.abc import Iterator, Mapping, Sequence

from kubetag import tags as t
from kubetag.controllers.usage import controller_names
from kubetag.estate.clusters import described, names_in_tags
from kubetag.estate.evidence import has_auto_mode
from kubetag.estate.model import Cluster, Region, Source, Vpc
from kubetag.estate.owners import SCALING_GROUP_NAME, member_of
from kubetag.estate.shapes import tags_of
from kubetag.policy.model import Policy
from kubetag.review.draft import Draft, Item, is_network
from kubetag.review.terms import UNKNOWN_VALUE, Address, Doubt
from kubetag.wording import listing


def add(draft: Draft, name: str, subnets: Sequence[str], address: Address, auto_mode: bool) -> None:
    """Tags may name it from now on, even if its subnets are unknown."""
    vpc, same = _vpc_with(draft, subnets), _named(draft, name, subnets)
    if vpc is None and any(map(is_network, subnets)) and not any(map(draft.vpc_of, subnets)):
        return
    draft.cluster_names.add(name)
    if same:  # One that is made again where it was is judged as the same cluster.
        same["status"] = "ACTIVE"
        draft.leaving.pop(name, None)
    elif vpc:
        draft.eks[name] = {"name": name, "resourcesVpcConfig": {"vpcId": vpc, "subnetIds": list(subnets)}}
        draft.causes[vpc][address], draft.arriving[name] = True, address
    else:
        draft.unknown(address, "its subnets are")
    if auto_mode:
        enable_auto_mode(draft, name, subnets, address)


def remove(draft: Draft, name: str, subnets: Sequence[str], address: Address) -> None:
    if raw := _named(draft, name, subnets):
        raw["status"], draft.leaving[name] = "DELETING", address


def enable_auto_mode(draft: Draft, name: str, subnets: Sequence[str], address: Address) -> None:
    """Its controller has no past to compare with, so the cluster is judged as one that arrives."""
    if (raw := _named(draft, name, subnets)) and not has_auto_mode(raw):
        raw["kubernetesNetworkConfig"] = {"elasticLoadBalancing": {"enabled": True}}
        draft.causes[_vpc_of(raw)][address], draft.arriving[name] = True, address


def add_scaling_group(draft: Draft, tags: Mapping[str, str], subnets: Sequence[str], address: Address) -> None:
    """A self-managed cluster is known by nothing else."""
    vpc = _vpc_with(draft, subnets)
    if not (vpc and member_of(tags)):
        return
    group = {"AutoScalingGroupName": address.key, "VPCZoneIdentifier": ",".join(subnets)}
    draft.append(Source.SCALING_GROUPS, group | {"Tags": [{"Key": key, "Value": tags[key]} for key in tags]})
    draft.causes[address.key][address] = True


def remove_scaling_group(draft: Draft, name: str, address: Address) -> None:
    groups = draft.all(Source.SCALING_GROUPS)
    groups[:] = [raw for raw in groups if raw.get("AutoScalingGroupName") != name]
    for raw in (raw for each in draft.all(Source.INSTANCES) for raw in each["Instances"]):
        if tags_of(raw).get(SCALING_GROUP_NAME) == name:
            draft.remove(raw["InstanceId"], address)


def yet_to_come(before: Vpc, after: Vpc, policy: Policy) -> list[Cluster]:
    """For a network that gets its first roles and has no cluster: those that its tags name, or one with no name."""
    if after.clusters or _has_roles(before) or not _has_roles(after):
        return []
    # EKS needs two zones.
    kind = "tagged" if len({subnet.zone for subnet in after.subnets}) > 1 else "self-managed"
    return [
        described(name, kind, after, policy)._replace(planned=True) for name in sorted(names_in_tags(after)) or [""]
    ]


def left_behind(draft: Draft, region: Region) -> Iterator[Doubt]:
    """Deleting a cluster deletes none of the load balancers that its controllers made."""
    for vpc, cluster in ((v, each) for v in region.vpcs for each in v.clusters if each.name in draft.leaving):
        own = controller_names(vpc, cluster)
        staying = (each for each in vpc.balancers if not {each.id, each.name} & draft.removed.keys())
        if names := [each.name for each in staying if each.cluster in own]:
            left = f"{cluster.name} leaves the load balancer {listing(names, 4)} behind"
            yield Doubt(draft.leaving[cluster.name], f"{left}, unless its Services and Ingresses are deleted first")


def _has_roles(vpc: Vpc) -> bool:
    return any(key in subnet.tags for subnet in vpc.subnets for key in t.ROLE_KEYS)


def _vpc_with(draft: Draft, subnets: Sequence[str]) -> str | None:
    vpcs = {vpc for vpc in map(draft.vpc_of, subnets) if vpc and draft.aliases.get(vpc) != UNKNOWN_VALUE}
    return vpcs.pop() if len(vpcs) == 1 else None


def _named(draft: Draft, name: str, subnets: Sequence[str]) -> Item | None:
    """A cluster in other subnets than those of its VPC is a namesake. No subnets means that they are unknown."""
    raw = draft.eks.get(name)
    return raw if raw and (not subnets or _vpc_of(raw) in map(draft.vpc_of, subnets)) else None


def _vpc_of(raw: Item) -> str:
    return str((raw.get("resourcesVpcConfig") or {}).get("vpcId"))
