"""Which controller takes a Service, and what the Service asks of it."""

from kubetag.controllers.discovery import model_of
from kubetag.estate.evidence import AUTO_MODE
from kubetag.estate.model import Controller, Scheme
from kubetag.kube.model import annotations as a
from kubetag.kube.model import kinds as k
from kubetag.kube.model.assignment import Addresses, Assignment, Error, Failed, either_scheme, unclaimed, unwatched
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Edit, Fix, Setting, advice, annotation, editing, field, flag, setting
from kubetag.kube.model.exposure import Exposure, by_default, live_scheme, unclaimed_internal_first
from kubetag.kube.model.install import Lbc
from kubetag.kube.model.objects import Object, selects
from kubetag.tags import SERVICE_NAME

_WEBHOOK = "mservice.elbv2.k8s.aws"
_FOR_THE_LBC = ("external", "nlb-ip")
_ADDRESS_KEYS = (a.EIPS, a.PRIVATE_ADDRESSES, a.IPV6_ADDRESSES)
_INSTALL = advice("Install the AWS Load Balancer Controller.")


def service_assignment(view: ClusterView, service: Object) -> Assignment:
    assignment = _assignment(view, service)
    if assignment.controller is None:
        return unclaimed_internal_first(assignment, _exposure(view, service, assignment))
    assignment.stack = service.path
    assignment.subnets_at = [annotation(service, a.SUBNETS)]
    assignment.addresses_at = [annotation(service, key) for key in _ADDRESS_KEYS]
    ask = _ask_the_ccm if assignment.controller == view.ccm else _ask_the_lbc
    try:
        ask(view, service, assignment, assignment.controller)
    except Failed as failure:
        assignment.failure = failure
    if foreign := [key for key in a.OF_INGRESSES if key in service.annotations]:
        assignment.notes.append(f"{foreign[0]} is for Ingresses, and is ignored on a Service.")
    return assignment


def _exposure(view: ClusterView, service: Object, assignment: Assignment) -> Exposure | None:
    """With no scheme named, the LBC keeps that of a load balancer that it has made, or else takes its default."""
    lbc = assignment.lbc_after_fix
    if lbc is None or service.annotations.keys() & {a.SCHEME, a.INTERNAL}:
        return None
    if live_scheme(view, lbc, "service.k8s.aws/stack", service.path):
        return None
    # A Service that has to be created again gets its scheme in the same manifest.
    holder = next((edit.setting.holder for edit in assignment.fixes[0].edits), service)
    return by_default(lbc, [annotation(holder, a.SCHEME)])


def _assignment(view: ClusterView, service: Object) -> Assignment:
    service_type = service.get("spec", "type") or "ClusterIP"
    balanced = service_type == "LoadBalancer"
    class_name, how = service.get("spec", "loadBalancerClass"), "its loadBalancerClass is"
    if class_name is None and balanced and view.assumed and (maker := _made_by(view, service)):
        return maker
    if class_name is None and balanced and service.new:
        class_name, how = _class_at_creation(view, service), "at creation a webhook will give it the class"
    if class_name == a.AUTO_SERVICE_CLASS:
        return view.auto_mode_assignment(f"{how} {class_name}")
    if class_name is not None:
        return _by_class(view, service, class_name, how)
    if service.annotations.get(a.TYPE) in _FOR_THE_LBC:
        return _by_annotation(view, service, balanced)
    if balanced:
        return Assignment(view.ccm, "it has type LoadBalancer and no class")
    return Assignment(None, f"its type is {service_type}, so it asks for no load balancer")


def _made_by(view: ClusterView, service: Object) -> Assignment | None:
    """A live load balancer shows that the Service is not new, so the LBC's webhook will not claim it."""
    keys = {} if service.annotations.get(a.TYPE) in _FOR_THE_LBC else {view.ccm: SERVICE_NAME}
    if view.auto_mode:
        keys[AUTO_MODE] = f"service.{model_of(AUTO_MODE).stack_domain}/stack"
    for controller, key in keys.items():
        assignment = Assignment(controller, "it made the Service's load balancer", stack=service.path)
        if view.balancer(assignment, key):
            return assignment
    return None


def _class_at_creation(view: ClusterView, service: Object) -> str | None:
    """Where no webhook configuration was given, the chart's default is assumed, and that has the webhook on."""
    configurations = view.objects.every(k.WEBHOOKS)
    hooks = [hook for each in configurations for hook in each.get("webhooks") or () if hook.get("name") == _WEBHOOK]
    called = not configurations or any(
        selects(hook.get("objectSelector", {}), service.labels)
        and selects(hook.get("namespaceSelector", {}), view.objects.namespace_labels(service.namespace))
        for hook in hooks
    )
    lbc = next((each for each in view.installs if each.controller.since(2, 5)), None)
    if called and lbc:
        return _class_of(lbc)
    return a.AUTO_SERVICE_CLASS if view.auto_mode else None


def _class_of(lbc: Lbc) -> str:
    return lbc.flag("load-balancer-class", a.LBC_SERVICE_CLASS)


def _by_class(view: ClusterView, service: Object, class_name: str, how: str) -> Assignment:
    able = [lbc for lbc in view.installs if lbc.controller.since(2, 4) and _class_of(lbc) == class_name]
    if able:
        return _among(able, service, f"{how} {class_name}")
    if class_name != a.LBC_SERVICE_CLASS and "k8s.aws" not in class_name:
        return Assignment(None, f"its loadBalancerClass, {class_name}, is another controller's")
    if not view.installs:
        return unclaimed(f"Its class is {class_name}, and the cluster runs no AWS Load Balancer Controller.", _INSTALL)
    lbc = view.installs[0]
    if not lbc.controller.since(2, 4):
        return unclaimed(f"{lbc.controller} knows no loadBalancerClass.", advice("Upgrade it to 2.4 or later."))
    # The field is immutable, so there is no command to change it.
    edit = Edit(field(service._replace(applied=False), "loadBalancerClass"), _class_of(lbc))
    fix = Fix("class", "Create the Service with the controller's class; it cannot be changed in place.", (edit,))
    return unclaimed(f"Its class is {class_name}, and the controller's is {_class_of(lbc)}.", fix, lbc_after_fix=lbc)


def _by_annotation(view: ClusterView, service: Object, balanced: bool) -> Assignment:
    asked = service.annotations[a.TYPE]
    reason = f"{a.TYPE} is {asked}"
    if not view.installs:
        edits = [Edit(annotation(service, a.TYPE), "nlb")]
        # The LBC would have made it internal. The CCM makes it public, unless told otherwise before it gets the type.
        said = service.annotations.get(a.SCHEME)
        if said != Scheme.INTERNET_FACING and (said or not service.annotations.get(a.INTERNAL)):
            edits.insert(0, Edit(annotation(service, a.INTERNAL), "true"))
        fallback = editing("Or let the cloud controller manager make an NLB.", edits)
        assignment = unclaimed(f"{reason}, and the cluster runs no AWS Load Balancer Controller.", _INSTALL, fallback)
    elif asked == "external" and service.annotations.get(a.TARGET_TYPE) not in ("ip", "instance"):
        meant = "ip" if service.annotations.get(a.TARGET_TYPE, "").strip().lower() == "ip" else "instance"
        fix = setting("Name the target type: instance or ip.", [annotation(service, a.TARGET_TYPE)], meant)
        then = _among(view.installs, service, reason)
        reason = f"{reason}, and the controller takes that only with a target type."
        assignment = unclaimed(reason, fix, lbc_after_fix=then.lbc or then.lbc_after_fix)
    else:
        assignment = _among(view.installs, service, reason)
    # A chart may put the annotations on all its Services. Only one of type LoadBalancer waits for an address.
    return assignment if assignment.controller or balanced else Assignment(None, "it is not of type LoadBalancer")


def _among(installs: list[Lbc], service: Object, reason: str) -> Assignment:
    refusals = []
    for lbc in installs:
        only_balanced = lbc.gate("ServiceTypeLoadBalancerOnly", False)
        if not lbc.watches(service.namespace):
            refusals.append(unwatched(lbc))
        elif not lbc.gate("EnableServiceController", True):
            fix = flag(lbc, "--feature-gates=EnableServiceController=true")
            refusals.append(unclaimed("The controller's handling of Services is switched off.", fix, lbc_after_fix=lbc))
        elif only_balanced and service.get("spec", "type") != "LoadBalancer":
            return Assignment(None, "the controller takes only Services of type LoadBalancer")
        else:
            return Assignment(lbc.controller, reason, lbc)
    return refusals[0]


def _listed(at: Setting) -> tuple[str, ...] | None:
    return None if at.value is None else a.words(at.value)


def _ask_the_lbc(view: ClusterView, service: Object, assignment: Assignment, controller: Controller) -> None:
    existing = view.balancer(assignment, f"service.{model_of(controller).stack_domain}/stack")
    scheme = _lbc_scheme(service, assignment) or (existing.scheme if existing else None)
    assignment.ip_type_at = [annotation(service, a.IP_TYPE)]
    named = _listed(assignment.subnets_at[0])
    request = view.request(assignment, "nlb", scheme)._replace(named=named, existing=existing)
    try:
        dualstack = assignment.is_dualstack()
    except Failed:
        # Older versions look at the subnets first.
        if controller.since(3, 5) or not view.resolver.outcome(request).failure:
            raise
        assignment.request = request
        return
    addresses = Addresses(*map(_listed, assignment.addresses_at))
    assignment.request = request.asking(dualstack=dualstack)._replace(addresses=addresses)
    if not view.resolver.outcome(assignment.request).failure:
        assignment.refuse_external_tags([annotation(service, a.TAGS)])


def _lbc_scheme(service: Object, assignment: Assignment) -> Scheme | None:
    scheme, internal = annotation(service, a.SCHEME), annotation(service, a.INTERNAL)
    if scheme.value is not None or internal.value is None:
        assignment.scheme_at = [scheme]
        chosen = assignment.named_scheme()
        if internal.value is not None and a.GO_BOOLEANS.get(internal.value) != (chosen is Scheme.INTERNAL):
            assignment.notes.append(f"{a.INTERNAL} is ignored, because {a.SCHEME} is set.")
        return chosen
    assignment.scheme_at = [internal]
    if internal.value not in a.GO_BOOLEANS:
        meant = Scheme.INTERNAL if internal.value.lower() not in ("no", "false") else Scheme.INTERNET_FACING
        fix = editing(f"Say {meant} in the way that this controller reads.", [Edit(scheme, str(meant))])
        cause = f'strconv.ParseBool: parsing "{internal.value}": invalid syntax'
        message = f"failed to parse bool annotation, {a.INTERNAL}: {internal.value}: {cause}"
        raise Failed(Error.BAD_SCHEME, message, *([fix] if internal.value else either_scheme([scheme])))
    return Scheme.INTERNAL if a.GO_BOOLEANS[internal.value] else Scheme.INTERNET_FACING


def _ask_the_ccm(view: ClusterView, service: Object, assignment: Assignment, controller: Controller) -> None:
    given, internal = service.annotations, annotation(service, a.INTERNAL)
    scheme = Scheme.INTERNET_FACING if internal.value in (None, "", "false") else Scheme.INTERNAL
    assignment.scheme_at = [internal]
    existing, nlb = view.balancer(assignment, SERVICE_NAME), given.get(a.TYPE) == "nlb"
    read = [key for key, reads in ((a.EIPS, nlb), (a.PRIVATE_ADDRESSES, nlb and controller.since(1, 35))) if reads]
    # It counts addresses only when it creates the load balancer, and counts blank entries too.
    counted = (tuple(given[key].split(",")) if key in read and key in given else None for key in _ADDRESS_KEYS)
    assignment.request = view.request(assignment, "classic", scheme)._replace(
        named=_listed(assignment.subnets_at[0]),
        addresses=Addresses() if existing else Addresses(*counted),
        existing=existing,
    )
    for key in (a.SCHEME, a.IP_TYPE, a.TARGET_TYPE, *_ADDRESS_KEYS):
        if key in given and key not in read:
            assignment.notes.append(f"The cloud controller manager ignores {key} on this Service.")
    if given.get(a.SCHEME, "").lower() == Scheme.INTERNAL and scheme is Scheme.INTERNET_FACING:
        assignment.notes.append("It asks to be internal, and this controller makes it internet-facing.")
        fix = setting("Ask for an internal one in the way that this controller reads.", [internal], "true")
        assignment.fixes.append(fix)
    elif scheme is Scheme.INTERNAL and internal.value.lower() in ("false", "0", "no"):
        assignment.notes.append(f"This controller reads {a.INTERNAL}={internal.value} as true. Only false is false.")
