"""What stands in for the objects of a cluster that was not read: the controllers that AWS and the policy show."""

from collections.abc import Iterator, Sequence

from kubetag.controllers.assumptions import ControllerOrigin
from kubetag.estate.evidence import AUTO_MODE, LBC
from kubetag.estate.model import Cluster, Controller, Evidence
from kubetag.kube.model import annotations as a
from kubetag.kube.model import kinds as k
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.install import installs
from kubetag.kube.model.objects import Object, Objects, objects_in
from kubetag.kube.model.trim import LBC_NAME, Raw
from kubetag.wording import listing, sentences

_USUAL_CLASS = "alb"


def runs_auto_mode(cluster: Cluster) -> bool | None:
    """Where EKS does not say. None if nothing else does."""
    if AUTO_MODE in cluster.controllers:
        return True
    return False if cluster.self_managed else None


def stand_ins(cluster: Cluster, auto_mode: bool | None, manifests: Sequence[Object]) -> Objects:
    """What the LBC's chart makes by default, unless the manifests bring it; or the class of Auto Mode's guide."""
    if installs([each for each in manifests if each.kind is k.DEPLOYMENT]):
        return Objects()
    lbcs = enumerate(_lbcs(cluster, auto_mode))
    documents = [each for n, lbc in lbcs for each in chart(lbc, cluster.settings.external_tags, n)]
    if auto_mode and not documents:
        documents = [_ingress_class(_USUAL_CLASS, a.AUTO_INGRESS_CONTROLLER)]
    return Objects(objects_in(documents, "the default install"))


def _lbcs(cluster: Cluster, auto_mode: bool | None) -> list[Controller]:
    """Flags in the policy are a sign of one. Auto Mode does its work, so there it is not assumed without a sign."""
    if cluster.settings.flags:
        return [each for each in (*cluster.controllers, *cluster.possible) if each.name == LBC.name]
    unseen = auto_mode and cluster.sources.get(LBC.name) is Evidence.DEFAULT
    return [each for each in cluster.controllers if each.name == LBC.name and not unseen]


def chart(lbc: Controller, external_tags: Sequence[str] = (), number: int = 0) -> Iterator[Raw]:
    external = ",".join(external_tags)
    flags = [*lbc.flags, *([f"--external-managed-tags={external}"] if external else [])]
    container = {"image": f"{LBC_NAME}:{lbc.release or 'latest'}", "args": flags}
    yield {
        "apiVersion": k.DEPLOYMENT.api_version,
        "kind": k.DEPLOYMENT.name,
        "metadata": {"name": f"{LBC_NAME}-{number + 1}" if number else LBC_NAME, "namespace": "kube-system"},
        "spec": {"template": {"spec": {"containers": [container]}}},
    }
    named = (value for name, _, value in (each.partition("=") for each in flags) if name == "--ingress-class")
    for name in (_USUAL_CLASS, *filter(None, named)):
        yield _ingress_class(name, a.LBC_INGRESS_CONTROLLER)


def _ingress_class(name: str, controller: str) -> Raw:
    kind = k.INGRESS_CLASS
    spec = {"controller": controller}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec}


def what_is_assumed(view: ClusterView) -> str:
    return f"The cluster was not read, so {_standing_in(view)} --context or --objects reads it."


def _standing_in(view: ClusterView) -> str:
    if not all(each.deployment.applied for each in view.installs):
        return "the LBC of the manifests is taken to be its only one."
    cluster = view.cluster
    running = [*_lbcs(cluster, view.auto_mode), *(each for each in cluster.controllers if each.name != LBC.name)]
    origins = f"it is taken to run {listing(str(ControllerOrigin.of(cluster, each)) for each in running)}"
    if view.installs:
        return f"{origins}. A default Helm install of the LBC is assumed."
    usual = view.objects.find(k.INGRESS_CLASS, _USUAL_CLASS)
    return sentences(
        f"{origins}, and no LBC. If the cluster has one, list lbc among its controllers in the policy.",
        f"The IngressClass {usual.name} is taken to be Auto Mode's." if usual and usual.applied else "",
    )
