"""**Finds** a network resource tagged for a cluster that no EKS cluster, instance, Auto Scaling group or policy entry
names, or that was seen deleted. Info at first, as subnets are often tagged before their cluster exists; a warning after
a day, or when removed.

**Breaks:** the tag hides the subnet from other clusters.

**Fix:** declare the cluster if it is yet to come or runs elsewhere. Otherwise remove the tags. Set to `fix`, kubetag
removes `shared` tags, never from beside `KubernetesCluster` nor while the cluster has a load balancer in the VPC or
the policy lists it. It first waits for `stale_tags.wait`, which a partial read or a returning tag restarts.
"""

from collections.abc import Iterator

from kubetag import tags as t
from kubetag.estate.model import BALANCERS, NETWORK, NETWORK_PARTS, TRACES, Resource
from kubetag.findings import Change, Finding, Severity
from kubetag.policy.model import Policy
from kubetag.rules.base import PART_KINDS, SUBNET, Context, Grant, Rule

NAME = "stale-cluster-tag"
WARN_AFTER = 86400


def untraced(context: Context) -> dict[str, list[Resource]]:
    """The network resources that name each cluster of which there is no sign."""
    named: dict[str, list[Resource]] = {}
    for resource in context.vpc.network():
        for name in t.named_clusters(resource.tags):
            # A misspelt key is for `key-typo`, which does not look at the value of the legacy tag.
            if not context.is_traced(name) and not (t.cluster_key(name) in resource.tags and context.is_typo(name)):
                named.setdefault(name, []).append(resource)
    return dict(sorted(named.items()))


def pending(context: Context) -> Iterator[Change]:
    """The removals that will be due after their wait. Unlike the rule, this answers for a read of one VPC too."""
    for name, resources in _stale(context) if RULE.action(context.policy) == "fix" else ():
        yield from (each for each in _removals(name, resources) if not context.exceptions.names(NAME, each.resource))


def _stale(context: Context) -> Iterator[tuple[str, list[Resource]]]:
    required = {name for entry in context.policy.require for name in t.named_clusters(entry.tags)}
    for name, resources in untraced(context).items():
        if name not in context.leaving and name not in required:
            yield from ((name, each) for each in context.apart(NAME, resources))


def _removals(name: str, resources: list[Resource]) -> tuple[Change, ...]:
    key = t.cluster_key(name)
    return tuple(
        Change(each.id, key, t.SHARED, None, NAME, inferred=True)
        for each in resources
        if each.tags.get(key) == t.SHARED and t.LEGACY not in each.tags and t.UNMANAGED not in each.tags
    )


def check(context: Context) -> Iterator[Finding]:
    for name, resources in _stale(context):
        ids, removals = tuple(resource.id for resource in resources), _removals(name, resources)
        since = context.memory.untraced_since.get(name, context.now)
        due = bool(removals) and RULE.action(context.policy) == "fix" and _has_waited(context, name, since)
        sign = "no EKS cluster, instance, Auto Scaling group or policy entry has that name"
        fix = (
            f"If {name} is yet to be made or runs elsewhere, declare it in the policy. If it is gone, remove its tags."
        )
        if _is_listed(context, name):
            sign = "it was deleted"
            fix = f"If {name} will be made again, give its entry in the policy `while_live: false`. If not, remove "
            fix += "the entry and its tags."
        yield Finding(
            NAME,
            name,
            ids,
            f"Tags on {context.named(ids)} name the cluster {name}, but {sign}.",
            "Such a tag hides a subnet from every cluster that has no tag on it, and counts towards the limit of 50.",
            fix,
            Severity.WARNING if due or context.now - since >= WARN_AFTER else Severity.INFO,
            name,
            changes=removals if due else (),
            by_hand=removals,
        )


def _is_listed(context: Context, name: str) -> bool:
    return context.policy.declares(name, context.vpc.read.account, context.vpc.read.region)


def _has_waited(context: Context, name: str, since: float) -> bool:
    memory, waits = context.memory, context.policy.stale_tags
    # A load balancer that is still there suggests a cluster that we cannot see.
    if memory.complete_since is None or name in context.balancers:
        return False
    if _is_listed(context, name) or context.may_be_an_alias():
        return False
    wait = waits.wait_after_delete if name in memory.seen_deleted else waits.wait
    return context.now - max(since, memory.complete_since) >= wait


def _writes(_: Policy) -> Iterator[Grant]:
    kinds = (SUBNET, "vpc", "route-table", *PART_KINDS)
    yield Grant(kinds, t.cluster_key("*"), t.SHARED, glob=True, removes=True, unless=t.LEGACY)


RULE: Rule = Rule(NAME, check, NETWORK | TRACES, uses=NETWORK_PARTS | BALANCERS, regional=True, writes=_writes)
