"""**Finds** network resources that go with one cluster, in a network that is declared shared or hosts a second
cluster: those with `owned` (for Gardener, `1`), Cluster API's ownership tag or `KubernetesCluster` without `shared`,
and those in its eksctl stack. Critical if the network is declared shared or another cluster uses them; a warning if
the owner's own tool would spare them; otherwise info.

**Breaks:** deleting that cluster takes the others' network. `kubetag teardown` shows what goes.

**Fix:** mark the network as shared in the cluster's own configuration, then set the tag to `shared`.
"""

from collections.abc import Callable, Iterable, Iterator

from kubetag import tags as t
from kubetag.controllers.usage import used_by
from kubetag.estate.deletion import kops_overlooks, owning_clusters
from kubetag.estate.distributions import DISTRIBUTIONS
from kubetag.estate.model import BALANCERS, NETWORK_PARTS, TRACES, Resource
from kubetag.estate.owners import STACK_NAME, capa_owners, eksctl_owner
from kubetag.findings import Finding, Severity, edits
from kubetag.rules.base import Context, Rule
from kubetag.wording import listing

NAME = "deletion-risk"


def check(context: Context) -> Iterator[Finding]:
    vpc = context.vpc
    by_tag = _claimed(context, lambda each: owning_clusters(each))
    by_stack = _claimed(context, lambda each: filter(None, [eksctl_owner(each.tags)]))
    owners = {*by_tag, *by_stack}
    # Where one cluster is alone with what it owns, nobody else's use needs working out.
    uses = {cluster.name: used_by(vpc, cluster) for cluster in context.clusters if owners - {cluster.name}}
    for claimed, describe in ((by_tag, _by_tag), (by_stack, _by_stack)):
        for name, resources in sorted(claimed.items()):
            entry = context.policy.cluster_entry(name, vpc.read.account, vpc.read.region, vpc.id)
            # eksctl's stack is no less the cluster's because kubetag may tag its subnets as shared.
            declared = bool(entry and entry.shared) and claimed is by_tag
            if declared or uses.keys() - {name}:
                ids = {each.id for each in resources}
                users = [other for other, used in uses.items() if other != name and not used.isdisjoint(ids)]
                finding = describe(context, name, resources, _stake(users, declared))
                yield finding if users or declared else finding._replace(severity=Severity.INFO)


def _claimed(context: Context, owners_of: Callable[[Resource], Iterable[str]]) -> dict[str, list[Resource]]:
    claimed: dict[str, list[Resource]] = {}
    for resource in context.vpc.network():
        for name in owners_of(resource):
            claimed.setdefault(name, []).append(resource)
    return {name: resources for name, resources in claimed.items() if not context.is_typo(name)}


def _stake(users: list[str], declared: bool) -> str:
    if users:
        return f"{listing(users)} would lose network resources in use"
    return "the policy says that this network is shared" if declared else "no other cluster in the VPC is affected yet"


def _by_tag(context: Context, name: str, resources: list[Resource], stake: str) -> Finding:
    kind = next((cluster.kind for cluster in context.vpc.clusters if cluster.name == name), "tagged")
    ids, reprieve = tuple(each.id for each in resources), _reprieve(kind, name, resources)
    known = kind in ("kops", "openshift", "rosa", "capa", "gardener")
    tool = DISTRIBUTIONS[kind].title if known else "kops, OpenShift, Cluster API or Gardener"
    impact = f"A teardown of that cluster by {tool} goes by these tags, and {stake}."
    fix = f"Mark the network as shared in the configuration of {name}, so that its tool keeps the value, then retag it."
    tags: dict[str, str | None] = {t.cluster_key(name): t.SHARED}
    if any(name in capa_owners(each.tags) for each in resources):
        tags[t.CAPA_CLUSTER_PREFIX + name] = None
    return Finding(
        NAME,
        name,
        ids,
        f"Tags mark {context.named(ids)} as belonging to cluster {name} alone.",
        f"{impact} {reprieve}" if reprieve else impact,
        fix,
        Severity.WARNING if reprieve else Severity.CRITICAL,
        name,
        by_hand=edits(resources, tags),
    )


def _reprieve(kind: str, name: str, resources: list[Resource]) -> str | None:
    if not DISTRIBUTIONS[kind].deletes_by_tag:
        return f"But {name} runs on {DISTRIBUTIONS[kind].title}, whose own tools delete nothing by tag."
    if kind == "kops" and all(kops_overlooks(each.id, each.tags, name) for each in resources):
        return f"But {name} is run by kops, which takes these only once they also have {t.LEGACY}."
    return None


def _by_stack(context: Context, name: str, resources: list[Resource], stake: str) -> Finding:
    ids = tuple(each.id for each in resources)
    return Finding(
        NAME,
        f"{name} eksctl",
        ids,
        f"The stack {resources[0].tags[STACK_NAME]} of cluster {name} holds {context.named(ids)}.",
        f"`eksctl delete cluster` deletes the stack, whatever the tags say, and {stake}. AWS refuses to delete a "
        "subnet in use, but not its routes or its NAT gateway.",
        "Move the other clusters to a network of their own. Or set DeletionPolicy: Retain on the stack's network, "
        "routes included, and until then turn on its termination protection.",
        Severity.CRITICAL,
        name,
    )


RULE = Rule(NAME, check, uses=TRACES | NETWORK_PARTS | BALANCERS)
