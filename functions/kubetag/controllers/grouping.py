"""Ten answers for each cluster are too many to read. This picks those that matter, and names several at once."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from kubetag.controllers.placement import Question
from kubetag.estate.model import Vpc
from kubetag.wording import listing

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def has_ipv6(vpc: Vpc) -> bool:
    """Without it every dual-stack load balancer fails, and nobody needs to be told."""
    return any(subnet.ipv6 for subnet in vpc.subnets) or any(each.dualstack for each in vpc.balancers)


def by_key(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items that have each key, in order of first appearance."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    return list(by_key(items, key).values())


def kinds(questions: Iterable[Question]) -> str:
    """For questions about one scheme: `ALB and NLB (lbc), Classic or NLB (ccm)`."""
    return ", ".join(f"{_kinds(group)} ({asker})" for asker, group in by_key(questions, lambda q: q.asker).items())


def _kinds(questions: list[Question]) -> str:
    plain, both = ([_kind(each) for each in questions if each.dualstack is wanted] for wanted in (False, True))
    if plain == both:
        return f"{listing(plain)}, also dual-stack"
    return listing([*plain, *(f"dual-stack {kind}" for kind in both)])


def _kind(question: Question) -> str:
    # The cloud controller manager places both of its kinds in the same way.
    return "Classic or NLB" if question.kind == "classic" else question.kind.upper()
