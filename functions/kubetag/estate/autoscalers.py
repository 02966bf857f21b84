"""Where Karpenter and Auto Mode run, as far as AWS shows it, and who would be the first to show them a role."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from kubetag import tags as t
from kubetag.estate.evidence import has_auto_mode
from kubetag.estate.model import Autoscaler, Node, Part, Subnet, Vpc
from kubetag.estate.owners import AUTO_MODE_POOL, launched_by_karpenter
from kubetag.estate.routing import ROLE_OF, plain_schemes
from kubetag.estate.shapes import Raw
from kubetag.policy.in_cluster import AUTO_MODE, KARPENTER


def autoscalers(
    eks: Mapping[str, Mapping[str, Raw]],
    instances: Mapping[str | None, Sequence[Node]],
    groups: Mapping[str | None, Sequence[Part]],
) -> Iterator[Autoscaler]:
    """Each argument is by VPC. A Karpenter with no nodes just now shows in the security group that is tagged for it."""
    for vpc, clusters in eks.items():
        prepared = {group.tags.get(t.KARPENTER_DISCOVERY) for group in groups.get(vpc, ())}
        for name, raw in clusters.items():
            if has_auto_mode(raw) or (raw.get("computeConfig") or {}).get("enabled"):
                yield Autoscaler(vpc, name, AUTO_MODE)
            elif name in prepared:
                yield Autoscaler(vpc, name, KARPENTER)
    for place, nodes in instances.items():
        pooled = [node for node in nodes if AUTO_MODE_POOL in node.tags]
        launched = [node for node in launched_by_karpenter(nodes) if AUTO_MODE_POOL not in node.tags]
        for program, several in ((AUTO_MODE, pooled), (KARPENTER, launched)):
            yield from (Autoscaler(place, min(node.clusters), program) for node in several if place and node.clusters)


def role_vpcs(subnets: Iterable[tuple[str | None, Sequence[Subnet]]]) -> dict[str, frozenset[str]]:
    placed = [(vpc, subnet.tags) for vpc, several in subnets if vpc for subnet in several]
    return {key: frozenset(vpc for vpc, tags in placed if t.has_role(tags, key)) for key in t.ROLE_KEYS}


def first_roles(vpc: Vpc) -> list[str]:
    """The roles that no subnet of the VPC has, and that one might be given."""
    lacking = [key for key in t.ROLE_KEYS if not any(t.has_role(subnet.tags, key) for subnet in vpc.subnets)]
    routed = {ROLE_OF[scheme] for scheme in plain_schemes(vpc).values()} if lacking else set()
    return [key for key in lacking if key in routed or any(key in s.tags or key in s.owner_tags for s in vpc.subnets)]
