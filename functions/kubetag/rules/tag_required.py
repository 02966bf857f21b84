"""**Finds** a resource that lacks a tag under `require` in the policy or has another value, and one on which
two entries disagree.

**Breaks:** whatever your team selects by the tag.

**Fix:** add the tag. Set to `fix`, kubetag adds it, but never replaces a value or tags a load balancer whose owner
would remove it again.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kubetag.advice import if_stripped, removed_by
from kubetag.estate.model import BALANCERS, TRACES, Cluster, LoadBalancer, Resource
from kubetag.findings import Change, Finding, edits
from kubetag.policy.matching import ID_PREFIXES, TagRequirement
from kubetag.policy.model import Policy
from kubetag.rules.base import SUBNET, Context, Grant, Rule
from kubetag.rules.protected import protection
from kubetag.tags import UNMANAGED

NAME = "tag-required"


class _Case(NamedTuple):
    """Resources with the same case share a finding."""

    kind: str
    key: str
    value: str
    differs: bool
    """The key is there, with another value."""
    stripped_by: str = ""
    clash: str = ""
    """The two entries that disagree."""


def check(context: Context) -> Iterator[Finding]:
    vpc, clusters = context.vpc, {cluster.name: cluster for cluster in context.vpc.clusters}
    cases: dict[_Case, list[Resource]] = {}
    resources: list[Resource] = [vpc, *vpc.subnets, *vpc.balancers] if context.policy.require else []
    for resource in resources:
        for case in _cases(context, resource, clusters):
            cases.setdefault(case, []).append(resource)
    return (_finding(context, case, each) for case, several in cases.items() for each in context.apart(NAME, several))


def _cases(context: Context, resource: Resource, clusters: dict[str, Cluster]) -> Iterator[_Case]:
    entries = context.policy.requirements(resource.id, context.vpc.id, resource.tags)
    first: dict[str, TagRequirement] = {key: entry for entry in reversed(entries) for key in entry.tags}
    for key, entry in first.items():
        value = entry.tags[key]
        case = _Case(entry.match.kind, key, value, key in resource.tags)
        rival = next((each for each in entries if each.tags.get(key, value) != value), None)
        if other := rival or context.ban(resource.id, key):
            yield case._replace(differs=False, clash=f"{entry} and {other}")
        elif resource.tags.get(key) == value:
            continue
        elif isinstance(resource, LoadBalancer):
            yield case._replace(stripped_by=removed_by(resource, clusters.get(resource.cluster or ""), key))
        else:
            yield case


def _finding(context: Context, case: _Case, resources: list[Resource]) -> Finding:
    ids, tag = tuple(each.id for each in resources), f"{case.key}={case.value}"
    by_hand = () if case.clash or case.stripped_by else edits(resources, {case.key: case.value}, NAME)
    problem = f"The policy requires {tag}, which is missing from {context.named(ids)}."
    fix, state = "Add it.", "missing"
    if case.differs:
        problem = f"The policy requires {tag}, but the key has another value on {context.named(ids)}."
        fix, state = "kubetag never replaces a value. If the policy is right, set it yourself.", "different"
    if case.stripped_by:
        fix, state = if_stripped(case.stripped_by, [case.key]), f"{state} {case.stripped_by}"
    if case.clash:
        problem = f"The policy's {case.clash} both match {context.named(ids)}, and disagree about {case.key}."
        fix, state = "Narrow the `match` of one of them.", case.clash
    return Finding(
        NAME,
        f"{context.vpc.id} {case.kind} {tag} {state}",
        ids,
        problem,
        "Whatever selects by this tag may miss the resource.",
        fix,
        changes=() if case.differs else by_hand,
        by_hand=by_hand,
    )


def _writes(policy: Policy) -> Iterator[Grant]:
    for entry in policy.require:
        kind = entry.match.kind
        for key, value in entry.tags.items():
            if not protection(Change(ID_PREFIXES[kind], key, None, value, NAME), {}):
                yield Grant((kind,), key, value, unless=UNMANAGED if kind == SUBNET else "")


RULE = Rule(NAME, check, uses=TRACES | BALANCERS, writes=_writes)
