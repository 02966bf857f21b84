"""**Finds** a subnet with a role, present or planned, that lacks the tag of a `network: shared` cluster. For any other
cluster, it finds hidden subnets that would fix a failing discovery, or serve a zone with nodes.

**Breaks:** the cluster's load balancers cannot use a subnet once another cluster has tagged it.

**Fix:** give the cluster `network: shared`, and kubetag writes `shared`. The first cluster tag on a subnet hides it
from all others, so declare the neighbours too: they are then tagged in the same call.
"""

from collections.abc import Iterator, Mapping

from kubetag import tags as t
from kubetag.controllers.discovery import questions
from kubetag.controllers.placement import Placement, SubnetVerdict
from kubetag.estate.model import Cluster, Subnet
from kubetag.estate.routing import ROLE_OF
from kubetag.findings import Change, Finding
from kubetag.policy.model import Policy
from kubetag.rules import key_typo, role_missing, role_value
from kubetag.rules.base import SUBNET, Context, Grant, Rule
from kubetag.wording import sentences

NAME = "cluster-tag-missing"


def check(context: Context) -> Iterator[Finding]:
    planned = {change.resource for change in context.proposed if change.key in t.ROLE_KEYS}
    managed = (subnet for subnet in context.vpc.subnets if not subnet.unmanaged)
    with_role = [subnet for subnet in managed if subnet.id in planned or _has_a_role(subnet)]
    undeclared = not all(cluster.settings.shared for cluster in context.clusters)
    for cluster in context.clusters:
        wanted = with_role if cluster.settings.shared else _needed_but_hidden(context, cluster)
        for lacking in context.apart(NAME, (subnet for subnet in wanted if cluster.key not in subnet.tags)):
            yield _finding(context, cluster, lacking, undeclared)


def _has_a_role(subnet: Subnet) -> bool:
    return any(t.has_role(subnet.tags, key) for key in t.ROLE_KEYS)


def _needed_but_hidden(context: Context, cluster: Cluster) -> list[Subnet]:
    """Hidden subnets that would fix a failing discovery, or serve a zone where the cluster has nodes and no subnet."""
    node_zones = context.zones(cluster.node_subnets)
    needed: set[str] = set()
    for question in questions(cluster, dualstack=False):
        placement = context.placement(question)
        served = {subnet.zone for subnet in placement.winners}
        # A controller that looks for another name is not helped by this cluster's tag.
        if question.name_in_tags != cluster.name or not (placement.error or node_zones - served):
            continue
        needed |= {
            subnet.id
            for subnet in kept_out(placement, context.dropped(question))
            if t.has_role(subnet.tags, ROLE_OF[question.scheme]) and (placement.error or subnet.zone in node_zones)
        }
    return [context.subnets[each] for each in sorted(needed)]


def kept_out(placement: Placement, dropped: Mapping[SubnetVerdict, list[Subnet]]) -> list[Subnet]:
    """The candidates that the cluster's tag would let in, in the zones that have no winner."""
    served = {subnet.zone for subnet in placement.winners}
    hidden = *dropped.get(SubnetVerdict.OTHER_CLUSTER, ()), *dropped.get(SubnetVerdict.NO_CLUSTER_TAG, ())
    return [subnet for subnet in hidden if subnet.zone not in served and not subnet.unmanaged]


def _finding(context: Context, cluster: Cluster, subnets: list[Subnet], undeclared: bool) -> Finding:
    ids, name, key, shared = tuple(each.id for each in subnets), cluster.name, cluster.key, cluster.settings.shared
    hidden = [subnet.id for subnet in subnets if t.hidden_from(subnet.tags, name)]
    if hidden:
        where = "them" if len(hidden) == len(ids) > 1 else context.named(hidden)
        impact = f"Other clusters' tags hide {where} from {name}: its load balancers cannot go there."
    elif shared:
        impact = f"As soon as another cluster tags such a subnet, the load balancers of {name} cannot go there."
    else:
        impact = f"The controller version of {name} uses only subnets that have its tag."
    if shared:
        neighbours = "Give the other clusters that use these subnets `network: shared` too, so that they keep them."
        fix = sentences(f"Add {key}=shared.", neighbours if undeclared and len(hidden) < len(ids) else "")
    else:
        fix = f"Give {name} `network: shared` in the policy, and kubetag writes the tag; or add it yourself."
    changes = tuple(Change(each, key, None, t.SHARED, NAME, follows_role=True) for each in ids)
    awaits_role = not any(map(_has_a_role, subnets))
    return Finding(
        NAME,
        name,
        ids,
        f"{key} is missing from {context.named(ids)}.",
        impact,
        fix,
        cluster=name,
        changes=changes if shared else (),
        by_hand=changes,
        cause=context.cause((role_missing.NAME, role_value.NAME), ids)
        if awaits_role
        else key_typo.behind(context, ids, key),
    )


def _writes(policy: Policy) -> Iterator[Grant]:
    for entry in policy.clusters:
        if entry.shared:
            yield Grant((SUBNET,), t.cluster_key(entry.name), t.SHARED, glob=True, unless=t.UNMANAGED)


RULE = Rule(NAME, check, default="fix", writes=_writes)
