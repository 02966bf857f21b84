"""The overlay's EKS clusters: those that arrive, go, or take up Auto Mode."""

from collections.abc import Iterator, Sequence

from kubetag.estate.evidence import has_auto_mode
from kubetag.estate.model import Region, Source
from kubetag.gate.new_findings import MADE_UP
from kubetag.review.draft import Draft, Item
from kubetag.review.terms import Address, Doubt
from kubetag.wording import listing


def add(draft: Draft, name: str, subnets: Sequence[str], address: Address) -> None:
    """Tags may name it from now on, even if its subnets are unknown."""
    draft.snapshot["ClusterNames"] = [*(draft.snapshot.get("ClusterNames") or ()), name]
    known = [each for each in subnets if each in draft.items]
    vpcs = {draft.items[each]["VpcId"] for each in known}
    # One that is made again where it was is judged as the same cluster.
    for raw in _named(draft, name):
        if vpcs <= {_vpc_of(raw)}:
            raw["status"] = "ACTIVE"
            draft.leaving.pop(name, None)
            return
    if len(vpcs) != 1:
        if vpcs or all(MADE_UP.fullmatch(each) for each in subnets):
            draft.unknown(address, "its subnets are")
        return
    (vpc,) = vpcs
    made = {"name": name, "resourcesVpcConfig": {"vpcId": vpc, "subnetIds": known}}
    draft.snapshot[Source.EKS] = [*(raw for raw in draft.all(Source.EKS) if raw["name"] != name), made]
    draft.causes[vpc][address], draft.arriving[name] = True, address


def remove(draft: Draft, name: str, address: Address) -> None:
    for raw in _named(draft, name):
        raw["status"], draft.leaving[name] = "DELETING", address


def enable_auto_mode(draft: Draft, name: str, address: Address) -> None:
    """Its controller has no past to compare with, so the cluster is judged as one that arrives."""
    for raw in _named(draft, name):
        if not has_auto_mode(raw):
            raw["kubernetesNetworkConfig"] = {"elasticLoadBalancing": {"enabled": True}}
            draft.causes[_vpc_of(raw)][address], draft.arriving[name] = True, address


def left_behind(draft: Draft, region: Region) -> Iterator[Doubt]:
    """Deleting a cluster deletes none of the load balancers that its controllers made."""
    staying = [each for vpc in region.vpcs for each in vpc.balancers if draft.removed.isdisjoint((each.id, each.name))]
    for name, address in draft.leaving.items():
        if names := [each.name for each in staying if each.cluster == name]:
            left = f"{name} leaves the load balancer {listing(names, 4)} behind"
            yield Doubt(address, f"{left}, unless its Services and Ingresses are deleted first")


def _named(draft: Draft, name: str) -> list[Item]:
    return [raw for raw in draft.all(Source.EKS) if raw["name"] == name]


def _vpc_of(raw: Item) -> str:
    return str((raw.get("resourcesVpcConfig") or {}).get("vpcId"))
