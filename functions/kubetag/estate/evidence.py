"""Which controllers a cluster runs, and how that is known: its objects, the policy, what AWS shows, the default."""

import re
from collections.abc import Mapping

from kubetag.estate.model import Cluster, Controller, Evidence, Owner, Vpc
from kubetag.estate.shapes import Raw
from kubetag.policy.model import ClusterPolicy

LBC, CCM, AUTO_MODE = Controller("lbc"), Controller("ccm"), Controller("auto-mode")
CONTROLLER_OF = {Owner.LBC: LBC, Owner.CCM: CCM, Owner.AUTO_MODE: AUTO_MODE}


def assumed(name: str, kind: str, settings: ClusterPolicy) -> Cluster:
    """A cluster with the controllers that its settings list, or else the default for its kind."""
    installs = tuple(dict.fromkeys(map(Controller.of, settings.declared_installs)))
    if settings.controllers or settings.installs:
        listed = installs if settings.controllers else (*installs, CCM)
        source = Evidence.OBJECTS if settings.from_objects else Evidence.POLICY
        # No object shows the controllers that EKS runs, so there they are only assumed.
        unseen = (CCM, AUTO_MODE) if settings.from_objects or not settings.controllers else ()
        sources = {each.name: Evidence.DEFAULT if each in unseen else source for each in listed}
        versions = {each.name: source for each in listed if each.version}
        versions |= dict.fromkeys(settings.declared_versions, Evidence.POLICY)
        return Cluster(name, kind, listed, settings, sources=sources, version_sources=versions)
    defaults, lbc = {each.name: Evidence.DEFAULT for each in (LBC, CCM)}, installs or (LBC,)
    cluster = Cluster(name, kind, (*lbc, CCM), settings, sources=defaults)
    return cluster._replace(controllers=(CCM,), possible=lbc) if cluster.self_managed else cluster


def with_sign_of(cluster: Cluster, seen: Controller, source: Evidence) -> Cluster:
    """Adds a controller that AWS shows, or fixes its version. One that the settings leave out is only possible."""
    known = [each for each in (*cluster.controllers, *cluster.possible) if each.name == seen.name]
    sources, versions = dict(cluster.sources), dict(cluster.version_sources)
    if sources.get(seen.name, Evidence.DEFAULT) is Evidence.DEFAULT:
        sources[seen.name] = source
    if seen.version and not any(each.version for each in known):
        versions[seen.name] = source
        known = [each._replace(version=seen.version) for each in known]
    settled = tuple(known) or (seen,)
    likely, possible = _by_name(cluster.controllers), _by_name(cluster.possible)
    # Auto Mode has no objects in the cluster, so their silence says nothing against it.
    unlisted = seen == AUTO_MODE and cluster.settings.from_objects
    if seen.name in likely or unlisted or not cluster.settings.controllers:
        likely[seen.name] = settled
        possible.pop(seen.name, None)
    else:
        possible[seen.name] = settled
    return cluster._replace(
        controllers=sum(likely.values(), ()),
        possible=sum(possible.values(), ()),
        sources=sources,
        version_sources=versions,
    )


def _by_name(controllers: tuple[Controller, ...]) -> dict[str, tuple[Controller, ...]]:
    """A cluster may run several installs of one controller, or two versions during an upgrade."""
    return {each.name: tuple(other for other in controllers if other.name == each.name) for each in controllers}


def with_eks(cluster: Cluster, described: Raw) -> Cluster:
    """EKS runs the cloud controller manager of the cluster's own version."""
    version = described.get("version") or ""
    ccm = Controller.parse(f"{CCM.name}@{version}") if re.fullmatch(r"\d+\.\d+", version) else CCM
    # EKS always runs one, but a policy that leaves it out says that it makes no load balancers.
    if not cluster.settings.controllers or CCM.name in cluster.sources:
        cluster = with_sign_of(cluster, ccm, Evidence.EKS)
    return with_sign_of(cluster, AUTO_MODE, Evidence.EKS) if has_auto_mode(described) else cluster


def has_auto_mode(described: Raw) -> bool:
    """Whether EKS says that it balances load for the cluster."""
    return bool(((described.get("kubernetesNetworkConfig") or {}).get("elasticLoadBalancing") or {}).get("enabled"))


def with_user_agents(vpc: Vpc, seen: Mapping[str, Controller]) -> Vpc:
    """`seen` has, by cluster name, a controller whose user agent CloudTrail showed."""
    clusters = (
        with_sign_of(each, seen[each.name], Evidence.USER_AGENT) if each.name in seen else each for each in vpc.clusters
    )
    return vpc._replace(clusters=tuple(clusters))
