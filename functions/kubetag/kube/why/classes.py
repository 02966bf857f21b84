"""Classes among the manifests that nothing names yet, so that no Ingress or Gateway shows what is wrong with them."""

from collections.abc import Iterator

from kubetag.kube.model import annotations as a
from kubetag.kube.model import kinds as k
from kubetag.kube.model.assignment import Error, Failed
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.gateways import class_configuration
from kubetag.kube.model.ingress_classes import broken_reference
from kubetag.kube.model.objects import Object, Undecided
from kubetag.kube.why.answer import Answer

_PARAMS_OF = {a.LBC_INGRESS_CONTROLLER: k.PARAMS, a.AUTO_INGRESS_CONTROLLER: k.AUTO_PARAMS}


def broken_classes(view: ClusterView) -> Iterator[Answer]:
    objects = view.objects
    used = {(k.GATEWAY_CLASS, each.get("spec", "gatewayClassName")) for each in objects.seen(k.GATEWAY)}
    ingresses = (each for each in objects.seen(k.INGRESS) if a.INGRESS_CLASS not in each.annotations)
    used |= {(k.INGRESS_CLASS, each.get("spec", "ingressClassName")) for each in ingresses}
    for each in objects.seen(k.INGRESS_CLASS, k.GATEWAY_CLASS):
        by_default = each.annotations.get(a.DEFAULT_CLASS) == "true" and (each.kind, None) in used
        if each.applied or by_default or (each.kind, each.name) in used:
            continue
        try:
            _find_its_parameters(view, each)
        except Failed as failure:
            yield Answer(each, failure=failure, fixes=failure.fixes)
        except Undecided as unknown:
            yield Answer(each, unknown=str(unknown))


def _find_its_parameters(view: ClusterView, subject: Object) -> None:
    if subject.kind is k.GATEWAY_CLASS:
        class_configuration(view, subject)
    kind = _PARAMS_OF.get(subject.get("spec", "controller"))
    if kind and (broken := broken_reference(view.objects, subject, kind)):
        raise Failed(Error.INVALID_CLASS, *broken)
