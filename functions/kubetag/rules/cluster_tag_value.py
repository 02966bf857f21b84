"""**Finds** a cluster tag whose value is not `owned`, `shared`, empty, or its tool's own: Gardener's `1`, kubespray's
`member`. OpenShift's `kubernetes.io/cluster/unmanaged` takes any.

**Breaks:** teardown tools compare the value exactly. kops deletes a subnet with `KubernetesCluster` and `Shared`.

**Fix:** set `shared` if the resource outlives the cluster, or `owned` if it goes with it.
"""

from collections.abc import Iterator

from kubetag import tags as t
from kubetag.estate.deletion import means_owned
from kubetag.estate.distributions import DISTRIBUTIONS
from kubetag.estate.model import TRACES, LoadBalancer, Resource
from kubetag.findings import Finding, edits
from kubetag.rules.base import ALL_RESOURCES, Context, Rule

NAME = "cluster-tag-value"


def is_usual(name: str, value: str) -> bool:
    return value in (t.SHARED, "") or means_owned(name, value)


def check(context: Context) -> Iterator[Finding]:
    own_values = {cluster.name: DISTRIBUTIONS[cluster.kind].cluster_values for cluster in context.vpc.clusters}
    wrong: dict[tuple[str, str], list[Resource]] = {}
    for resource in context.vpc.resources():
        for name, value in t.cluster_tags(resource.tags).items():
            if not (is_usual(name, value) or value in own_values.get(name, ())):
                wrong.setdefault((name, value), []).append(resource)
    for (name, value), resources in wrong.items():
        key, ids = t.cluster_key(name), tuple(each.id for each in resources)
        network = [each for each in resources if not isinstance(each, LoadBalancer)]
        yield Finding(
            NAME,
            f"{name} {value}",
            ids,
            f"{key} is {value!r} on {context.named(ids)}, which is neither owned nor shared.",
            "Teardown tools compare the value exactly, so they may delete what should stay, or leave what should go.",
            "Set it to owned if the resource goes with the cluster. Otherwise, or if in doubt, set it to shared.",
            cluster=name,
            by_hand=edits(network, {key: t.SHARED}),
        )


RULE = Rule(NAME, check, uses=ALL_RESOURCES | TRACES)
