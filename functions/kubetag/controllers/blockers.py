"""What stops a load balancer after its controller has chosen subnets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from kubetag.controllers.discovery import model_of
from kubetag.controllers.placement import MIN_FREE_ADDRESSES, Question
from kubetag.estate.model import ORDINARY_ZONE, Cluster, Scheme, Subnet, Vpc
from kubetag.tags import cluster_key
from kubetag.wording import count, listing


class Block(StrEnum):
    FULL_SUBNET = "full-subnet"
    NO_IPV4 = "no-ipv4"
    NO_IPV6 = "no-ipv6"
    SAME_ZONE = "same-zone"
    EDGE_ZONE = "edge-zone"
    UNREACHABLE = "unreachable"
    BLACKHOLE = "blackhole"
    SECURITY_GROUPS = "security-groups"


class Blocker(NamedTuple):
    code: StrEnum
    """A `Block`, unless it lies in a Kubernetes object."""
    message: str
    resources: tuple[str, ...]
    fix: str

    def to_json(self) -> dict[str, Any]:
        return {"code": str(self.code), "message": self.message, "resources": list(self.resources), "fix": self.fix}


_WORDS = {
    Block.FULL_SUBNET: (
        f"ELB refuses a subnet with fewer than {MIN_FREE_ADDRESSES} free addresses",
        "Free some addresses, or have another subnet of that zone chosen.",
    ),
    Block.NO_IPV4: ("ELB refuses a subnet without an IPv4 block", "Have another subnet of that zone chosen."),
    Block.NO_IPV6: (
        "ELB refuses a dual-stack load balancer in a subnet without an IPv6 block",
        "Give the subnet an IPv6 block, or name dual-stack subnets in the subnets annotation.",
    ),
    Block.SAME_ZONE: ("ELB refuses two subnets in one zone", "Name one subnet for each zone."),
    Block.EDGE_ZONE: (
        "ELB refuses this controller's load balancers outside the ordinary zones",
        "Name subnets of ordinary zones in the subnets annotation.",
    ),
    Block.UNREACHABLE: (
        "Connections from the internet cannot reach a subnet that has no route to an internet gateway or drops them",
        "Make the load balancer internal or, if it is to be public, have public subnets chosen.",
    ),
    Block.BLACKHOLE: (
        "Connections from the internet cannot reach a subnet whose default route is a blackhole",
        "Point the route at an attached internet gateway.",
    ),
}


def blockers(
    vpc: Vpc, cluster: Cluster, question: Question, subnets: Sequence[Subnet], fixed_private: bool = False
) -> list[Blocker]:
    """For subnets from any source. An NLB that is given its private addresses (`fixed_private`) needs no spare ones."""
    found = []
    for code, refused in subnet_blocks(question, subnets).items():
        if code is Block.FULL_SUBNET and fixed_private:
            continue
        problem, fix = _WORDS[code]
        named = (f"{each.label} has {each.free_ips}" if code is Block.FULL_SUBNET else each.label for each in refused)
        found.append(Blocker(code, f"{problem}: {listing(named)}.", tuple(each.id for each in refused), fix))
    return [*found, *group_blockers(vpc, cluster, question)]


def is_unreachable(subnet: Subnet, scheme: Scheme) -> bool:
    return scheme is Scheme.INTERNET_FACING and (subnet.plainly_not_public or subnet.drops_inbound)


def subnet_blocks(question: Question, subnets: Sequence[Subnet]) -> dict[Block, list[Subnet]]:
    """The blockers that lie in the subnets themselves."""
    zones = Counter(subnet.zone for subnet in subnets)
    refused = {
        Block.FULL_SUBNET: [s for s in subnets if s.cidr and s.free_ips < MIN_FREE_ADDRESSES],
        Block.NO_IPV4: [s for s in subnets if s.cidr is None and s.ipv6],
        Block.NO_IPV6: [s for s in subnets if question.dualstack and not s.ipv6],
        Block.SAME_ZONE: [s for s in subnets if zones[s.zone] > 1],
        Block.EDGE_ZONE: [s for s in subnets if question.kind == "classic" and s.locale != ORDINARY_ZONE],
        Block.UNREACHABLE: [s for s in subnets if is_unreachable(s, question.scheme)],
        Block.BLACKHOLE: [s for s in subnets if s.blackholed and question.scheme is Scheme.INTERNET_FACING],
    }
    return {code: several for code, several in refused.items() if several}


def group_blockers(vpc: Vpc, cluster: Cluster, question: Question) -> Iterator[Blocker]:
    """The blockers that lie in the nodes' security groups."""
    model = model_of(question.controller)
    # Control plane nodes are no targets, unless there are no others.
    targets = [node for node in cluster.nodes if not node.control_plane] or cluster.nodes
    crowded = Counter(groups for node in targets for groups in model.groups_of(node) if len(groups) > 1)
    tags = {group.id: group.tags for group in vpc.security_groups} if crowded else {}
    for groups, nodes in crowded.items():
        claimed = [group for group in groups if model.claims_group(tags.get(group, {}), question)]
        # A group that was not read, such as one shared from another VPC, may be the tagged one.
        if len(claimed) == 1 or not (claimed or tags.keys() >= set(groups)):
            continue
        if error := model.group_error(question, len(claimed)):
            key = cluster_key(question.name_in_tags)
            which = f"{listing(claimed)} are each" if claimed else f"none of {listing(groups)} is"
            yield Blocker(
                Block.SECURITY_GROUPS,
                f'"{error}": on {count(nodes, "node")}, {which} tagged for the cluster.',
                tuple(claimed or groups),
                f"{'Leave' if claimed else 'Put'} {key} on exactly one: the group that admits load balancer traffic.",
            )
