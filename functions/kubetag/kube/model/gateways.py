"""Which Gateways the LBC takes, and what their LoadBalancerConfigurations ask for."""

from typing import Any

from kubetag.estate.model import Scheme
from kubetag.kube.model import kinds as k
from kubetag.kube.model.assignment import Addresses, Assignment, Error, Failed, given, unclaimed, unwatched
from kubetag.kube.model.class_names import is_for_another
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Setting, advice, field, flag
from kubetag.kube.model.exposure import Exposure, by_default, live_scheme, unclaimed_internal_first
from kubetag.kube.model.install import Lbc
from kubetag.kube.model.objects import ClassNotRead, NotListed, Object
from kubetag.policy.in_cluster import Term

_KINDS = {"gateway.k8s.aws/alb": "alb", "gateway.k8s.aws/nlb": "nlb"}
_ADDRESS_FIELDS = ("eipAllocation", "privateIPv4Allocation", "ipv6Allocation")


def gateway_assignment(view: ClusterView, gateway: Object) -> Assignment:
    name = gateway.get("spec", "gatewayClassName") or ""
    gateway_class = view.objects.find(k.GATEWAY_CLASS, name)
    if gateway_class is None:
        return _without_its_class(view, name)
    kind = _KINDS.get(gateway_class.get("spec", "controllerName"))
    if kind is None:
        return Assignment(None, f"its class, {name}, is another controller's")
    assignment = _assignment(view, gateway, kind)
    if lbc := assignment.lbc_after_fix:
        return unclaimed_internal_first(assignment, _exposure(view, lbc, kind, gateway, gateway_class))
    if assignment.controller:
        assignment.stack = gateway.path
        try:
            _ask(view, assignment, kind, *_configurations(view, gateway, gateway_class))
        except Failed as failure:
            assignment.failure = failure
    return assignment


def _without_its_class(view: ClusterView, name: str) -> Assignment:
    if not name:
        return unclaimed("It names no class.", advice("Set its spec.gatewayClassName."))
    if not view.assumed:
        return unclaimed(f"Its class, {name}, does not exist.", advice("Create the GatewayClass, or name another."))
    if is_for_another(name):
        return Assignment(None, f"its class, {name}, is taken to be another controller's")
    raise ClassNotRead(k.GATEWAY_CLASS, name)


def _assignment(view: ClusterView, gateway: Object, kind: str) -> Assignment:
    gate = f"{kind.upper()}GatewayAPI"
    able = [lbc for lbc in view.installs if lbc.controller.since(2, 13)]
    if not able:
        reason = "Its class needs the AWS Load Balancer Controller, 2.13 or later."
        return unclaimed(reason, advice("Install or upgrade the controller."))
    watching = [lbc for lbc in able if lbc.watches(gateway.namespace)]
    if not watching:
        return unwatched(able[0])
    for lbc in watching:
        if lbc.gate(gate, lbc.controller.since(3, 2)):
            return Assignment(lbc.controller, f"its class is {gateway.get('spec', 'gatewayClassName')}", lbc)
    fix = flag(watching[0], f"--feature-gates={gate}=true")
    return unclaimed(f"The controller's feature gate {gate} is off.", fix, lbc_after_fix=watching[0])


def _exposure(view: ClusterView, lbc: Lbc, kind: str, gateway: Object, gateway_class: Object) -> Exposure | None:
    try:
        shared, own = _configurations(view, gateway, gateway_class)
    except (Failed, NotListed):
        shared, own = [], []
    if any(each.get("spec", "scheme") for each in shared + own):
        return None
    if live_scheme(view, lbc, f"gateway.k8s.aws.{kind}/stack", gateway.path) is Scheme.INTERNET_FACING:
        return None
    instead = f"set the scheme internal in a {k.CONFIGURATION.name} that its spec.infrastructure.parametersRef names"
    return by_default(lbc, [field(each, "scheme") for each in own], instead)


def _configurations(view: ClusterView, gateway: Object, gateway_class: Object) -> tuple[list[Object], list[Object]]:
    """The class's and the Gateway's own: one of each at most."""
    reference = gateway.get("spec", "infrastructure", "parametersRef")
    return class_configuration(view, gateway_class), _configuration(view, gateway, reference, gateway.namespace)


def class_configuration(view: ClusterView, gateway_class: Object) -> list[Object]:
    """Raises `Failed` if the class is the LBC's, and names one that does not exist."""
    reference = gateway_class.get("spec", "parametersRef")
    if not (reference and gateway_class.get("spec", "controllerName") in _KINDS):
        return []
    if not reference.get("namespace"):
        fix = advice(f"Give the namespace of the {k.CONFIGURATION.name} in the parametersRef of {gateway_class}.")
        raise Failed(Error.INVALID_CLASS, "Namespace must be specified in ParametersRef", fix)
    return _configuration(view, gateway_class, reference, reference["namespace"])


def _configuration(view: ClusterView, holder: Object, reference: Any, namespace: str) -> list[Object]:
    if not reference:
        return []
    name = reference.get("name", "")  # The controller goes by this alone, whatever kind the reference gives.
    if found := view.objects.find(k.CONFIGURATION, name, namespace):
        return [found]
    fix = advice(f"Create it in the namespace {namespace}, or correct the parametersRef of {holder}.")
    raise Failed(Error.INVALID_CLASS, f'LoadBalancerConfiguration.gateway.k8s.aws "{name}" not found', fix)


def _ask(view: ClusterView, assignment: Assignment, kind: str, shared: list[Object], own: list[Object]) -> None:
    own_wins = shared and shared[0].get("spec", "mergingMode") == "prefer-gateway"
    configurations = own + shared if own_wins else shared + own

    def settings(name: str) -> list[Setting]:
        everywhere = [field(each, name) for each in configurations]
        # One that is not set would be added to the Gateway's own configuration, not to one that others share.
        return given(everywhere)[:1] or [field(each, name) for each in own]

    assignment.scheme_at, assignment.ip_type_at = settings("scheme"), settings("ipAddressType")
    request = view.request(assignment, kind, assignment.named_scheme())
    request = request.asking(dualstack=assignment.is_dualstack(kind == "alb"))
    listed, selected = settings("loadBalancerSubnets"), given(settings("loadBalancerSubnetsSelector"))
    entries = [entry for each in given(listed) for entry in each.value]
    named, *addresses = (_column(entries, name, listed) for name in ("identifier", *_ADDRESS_FIELDS))
    if kind == "alb" and any(addresses):
        fix = advice(f"Remove the addresses from {listed[0]}.")
        raise Failed(Error.ADDRESS_NOT_ALLOWED, "addresses can only be set for Network LoadBalancers", fix)
    tags = {key: tuple(values) for each in selected for key, values in each.value.items()}
    selector = Term(tags=tags) if tags and not named else None
    assignment.subnets_at = selected if selector else listed
    existing = view.balancer(assignment, f"gateway.k8s.aws.{kind}/stack")
    assignment.request = request._replace(
        named=named, selector=selector, addresses=Addresses(*addresses), existing=existing
    )


def _column(entries: list[dict[str, str]], name: str, at: list[Setting]) -> tuple[str, ...] | None:
    values = tuple(entry[name] for entry in entries if entry.get(name))
    if values and len(values) < len(entries):
        fix = advice(f"Give {name} in every entry of {at[0]}, or in none.")
        raise Failed(Error.ADDRESS_COUNT, f"{name} is set for {len(values)} of {len(entries)} subnets", fix)
    return values or None
