"""What stops a load balancer after its controller has chosen subnets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from kubetag.controllers.placement import MIN_FREE_ADDRESSES, Question
from kubetag.controllers.security_groups import ambiguous_groups
from kubetag.estate.model import ORDINARY_ZONE, Cluster, Reach, Scheme, Subnet, Vpc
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


def is_unreachable(subnet: Subnet, scheme: Scheme = Scheme.INTERNET_FACING) -> bool:
    """Whether the subnet is set up to keep such a load balancer's clients out. A blackhole is only a broken route."""
    return scheme is Scheme.INTERNET_FACING and subnet.reach in (Reach.NO_ROUTE, Reach.DROPPED)


def is_full(subnet: Subnet) -> bool:
    return subnet.cidr is not None and subnet.free_ips < MIN_FREE_ADDRESSES


def subnet_blocks(question: Question, subnets: Sequence[Subnet]) -> dict[Block, list[Subnet]]:
    """The blockers that lie in the subnets themselves."""
    zones, facing = Counter(subnet.zone for subnet in subnets), question.scheme is Scheme.INTERNET_FACING
    refused = {
        Block.FULL_SUBNET: [s for s in subnets if is_full(s)],
        Block.NO_IPV4: [s for s in subnets if s.cidr is None and s.ipv6],
        Block.NO_IPV6: [s for s in subnets if question.dualstack and not s.ipv6],
        Block.SAME_ZONE: [s for s in subnets if zones[s.zone] > 1],
        Block.EDGE_ZONE: [s for s in subnets if question.kind == "classic" and s.locale != ORDINARY_ZONE],
        Block.UNREACHABLE: [s for s in subnets if is_unreachable(s, question.scheme)],
        Block.BLACKHOLE: [s for s in subnets if facing and s.reach is Reach.BLACKHOLE],
    }
    return {code: several for code, several in refused.items() if several}


def group_blockers(vpc: Vpc, cluster: Cluster, question: Question) -> Iterator[Blocker]:
    """The blockers that lie in the nodes' security groups."""
    for each in ambiguous_groups(vpc, cluster, question):
        which = f"{listing(each.tagged)} are each" if each.tagged else f"none of {listing(each.groups)} is"
        message = f'"{each.error}": on {count(len(each.nodes), "node")}, {which} tagged for the cluster.'
        yield Blocker(Block.SECURITY_GROUPS, message, each.tagged or each.groups, each.fix)
