"""Which cluster, in which VPC, a set of objects belongs to."""

from collections.abc import Mapping, Sequence

from kubetag.controllers.discovery import all_clusters
from kubetag.errors import BadInput
from kubetag.estate.clusters import described
from kubetag.estate.lookup import unknown_cluster
from kubetag.estate.model import Cluster, Vpc
from kubetag.kube.model import kinds as k
from kubetag.kube.model.install import installs
from kubetag.kube.model.objects import Objects
from kubetag.kube.read.source import KubeContext
from kubetag.policy.model import Policy
from kubetag.wording import listing


def identify_cluster(
    objects: Objects,
    vpcs: Sequence[Vpc],
    policy: Policy,
    name: str | None = None,
    context: KubeContext | None = None,
    endpoints: Mapping[str, str] = {},
) -> tuple[Vpc, Cluster]:
    """By the name given; else by the context, the LBC's flags, or there being only one. `endpoints` are EKS's."""
    flags = [lbc.flags for lbc in installs(list(objects.seen(k.DEPLOYMENT)))]
    flagged = [each["cluster-name"] for each in flags if each.get("cluster-name")]
    flagged_vpcs = {each.get("aws-vpc-id") for each in flags}
    places = list(dict.fromkeys(f"{vpc.read.account} {vpc.read.region}" for vpc in vpcs))
    if context and not name:
        vpcs = [
            v for v in vpcs if context.region in (None, v.read.region) and context.account in (None, v.read.account)
        ]
        name = endpoints.get(context.server.lower().rstrip("/")) or context.eks_name
    candidates = [(vpc, cluster) for vpc in vpcs for cluster in all_clusters(vpc, policy)]
    known = [cluster.name for _, cluster in candidates]
    real = sorted({cluster.name for _, cluster in candidates if cluster.kind != "tagged"})
    hints = [*([context.cluster] if context else []), *flagged]
    # A context that leads to another server is some other cluster's, unless something vouches for it.
    only = real if len(real) == 1 and not (context and real[0] in endpoints.values()) else []
    guesses = [*(each for each in hints if each in real), *only, *flagged]
    name = name or next(iter(guesses), None) or (known[0] if len(set(known)) == 1 and not real else None)
    if name is None:
        which = f"the context {context.name} leads to" if context else "these objects are from"
        raise BadInput(f"pass --cluster to say which cluster {which}; AWS shows {listing(real) or 'none'}")
    matching = [(vpc, cluster) for vpc, cluster in candidates if cluster.name == name]
    # AWS may show no sign of a cluster, as when it is yet to be made. A name that is merely mistyped is refused.
    if not matching and not real and not (context and context.eks_name):
        matching = [(vpc, described(name, "tagged", vpc, policy)) for vpc in vpcs]
    if not matching:
        raise unknown_cluster(name, known, places)
    matching = [(vpc, cluster) for vpc, cluster in matching if cluster.kind != "tagged"] or matching
    matching = [(vpc, cluster) for vpc, cluster in matching if vpc.id in flagged_vpcs] or matching
    if len(matching) > 1:
        where = listing(f"{vpc.id} in {vpc.read.region}" for vpc, _ in matching)
        raise BadInput(f"cluster {name} could be in {where}; pass --region, or give its vpc in the policy")
    return matching[0]
