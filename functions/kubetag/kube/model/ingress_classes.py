"""From an Ingress, through its class, to a controller and that class's parameters."""

from functools import cached_property
from itertools import chain
from typing import NamedTuple

from kubetag.controllers.grouping import by_key
from kubetag.estate.model import Scheme
from kubetag.kube.model import annotations as a
from kubetag.kube.model import kinds as k
from kubetag.kube.model.assignment import Assignment, Error, Failed, unclaimed, unwatched
from kubetag.kube.model.class_names import is_another_s_annotation, is_for_another, is_for_aws
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Edit, Fix, advice, annotation, creating, exposing, field, setting
from kubetag.kube.model.exposure import Exposure, internal_first, unclaimed_internal_first
from kubetag.kube.model.ingress_members import ExposureCheck, Member
from kubetag.kube.model.install import Lbc
from kubetag.kube.model.objects import ClassNotRead, Object, Objects, selects

_NO_LBC = "It asks for an ALB, and the cluster runs no AWS Load Balancer Controller."


class Taken(NamedTuple):
    assignment: Assignment
    params: Object | None = None


class Classes:
    def __init__(self, view: ClusterView, check: ExposureCheck) -> None:
        self._view, self._objects, self._check = view, view.objects, check
        self._two_defaults: dict[object, tuple[Object, Failed]] = {}
        self._fits: dict[tuple[str, str], list[Object]] = {}
        self._exposed: dict[object, tuple[Object, Exposure] | None] = {}

    def fails_every_group(self, lbc: Lbc) -> tuple[Object, Failed] | None:
        """Among the Ingresses taken so far, one with no class while there are two defaults."""
        return self._two_defaults.get(lbc.deployment.key)

    @cached_property
    def _defaults(self) -> list[Object]:
        classes = self._objects.every(k.INGRESS_CLASS)
        return [each for each in classes if each.annotations.get(a.DEFAULT_CLASS) == "true"]

    def take(self, ingress: Object) -> Taken:
        if a.INGRESS_CLASS in ingress.annotations:
            return Taken(self._by_annotation(ingress, ingress.annotations[a.INGRESS_CLASS]))
        name = ingress.get("spec", "ingressClassName")
        found = self._objects.find(k.INGRESS_CLASS, name) if name else None
        if not name and len(self._defaults) == 1:
            found = self._defaults[0]
        controller = found and found.get("spec", "controller")
        if found and controller == a.AUTO_INGRESS_CONTROLLER:
            assignment = self._view.auto_mode_assignment(f"its class is {found.name}")
            return self._with_params(assignment, ingress, found, k.AUTO_PARAMS)
        lbc = next(iter(self._watching(ingress)), None)
        # The API server writes the default class into a new Ingress. For older ones, the controller looks it up.
        if not name and lbc and not (self._defaults and (ingress.new or lbc.controller.since(2, 5))):
            return Taken(self._classless(ingress, lbc))
        if found and controller != a.LBC_INGRESS_CONTROLLER:
            return Taken(Assignment(None, f"its class, {found.name}, is another controller's"))
        if name and not found and self._view.assumed and not _wants_an_alb(ingress):
            return Taken(_unseen_class(ingress, name))
        if lbc is None and name and not found and not self._view.installs and not _seems_another_s(ingress, name):
            return Taken(self._no_such_class(ingress, name))
        if lbc is None:
            return Taken(self._nobody(ingress, bool(found) or _wants_an_alb(ingress), found))
        if found is None:
            return Taken(self._without_its_class(ingress, name, lbc))
        assignment = Assignment(lbc.controller, f"its class is {found.name}", lbc)
        return self._with_params(assignment, ingress, found, k.PARAMS)

    def _watching(self, ingress: Object) -> list[Lbc]:
        return [lbc for lbc in self._view.installs if lbc.watches(ingress.namespace)]

    def _by_annotation(self, ingress: Object, value: str) -> Assignment:
        watching = self._watching(ingress)
        for lbc in watching:
            wanted = lbc.flag("ingress-class", "alb")
            if value in (wanted, wanted or "alb"):
                return Assignment(lbc.controller, f"{a.INGRESS_CLASS} is {value}", lbc)
        if not _wants_an_alb(ingress):
            if self._view.assumed and value and not self._objects.known(k.INGRESS_CLASS, value):
                return _unseen_class(ingress, value)
            return Assignment(None, f"{a.INGRESS_CLASS} is {value}, which is another controller's")
        if not watching:
            return self._nobody(ingress, True)
        wanted = watching[0].flag("ingress-class", "alb") or "alb"
        fix = setting("Use the controller's class.", [annotation(ingress, a.INGRESS_CLASS)], wanted)
        fixes = internal_first(fix._replace(kind="class"), self._exposure(ingress, watching[0]))
        return unclaimed(f"{a.INGRESS_CLASS} is {value}, and the controller takes {wanted}.", *fixes)

    def _classless(self, ingress: Object, lbc: Lbc) -> Assignment:
        if taker := next((each for each in self._watching(ingress) if not each.flag("ingress-class", "alb")), None):
            return Assignment(taker.controller, "it has no class, and the controller's --ingress-class is empty", taker)
        reason = "no default class applies" if not self._defaults else f"{lbc.controller} ignores the default class"
        if not _wants_an_alb(ingress):
            return Assignment(None, f"it has no class, and {reason}")
        return unclaimed(f"It has no class, and {reason}.", *self._use_a_class(ingress, "alb", lbc))

    def _nobody(self, ingress: Object, wants_an_alb: bool, ingress_class: Object | None = None) -> Assignment:
        if not wants_an_alb:
            return Assignment(None, "it has no class that an AWS controller takes")
        if self._view.installs:
            lbc = self._view.installs[0]
            return unclaimed_internal_first(unwatched(lbc), self._exposure(ingress, lbc, ingress_class))
        if self._view.auto_mode:
            return unclaimed(_NO_LBC, *self._use_a_class(ingress, "auto-mode", None))
        return unclaimed(_NO_LBC, advice("Install the AWS Load Balancer Controller."))

    def _no_such_class(self, ingress: Object, name: str) -> Assignment:
        """In a cluster with no LBC, which would say so itself."""
        wanted = _wants_an_alb(ingress)
        if wanted and not self._view.auto_mode:
            return self._nobody(ingress, True)
        if self._view.assumed:
            raise ClassNotRead(k.INGRESS_CLASS, name)
        fixes = self._use_a_class(ingress, name, None) if wanted else [_create_class(name)]
        return unclaimed(f"Its class, {name}, does not exist.", *fixes)

    def _without_its_class(self, ingress: Object, name: str | None, lbc: Lbc) -> Assignment:
        assignment = Assignment(lbc.controller, "it reads every Ingress's class", lbc)
        if name is None:
            if lbc.deployment.key not in self._two_defaults:
                failure = Failed(Error.INVALID_CLASS, "multiple default IngressClasses found", *self._one_default(lbc))
                self._two_defaults[lbc.deployment.key] = ingress, failure
            _, assignment.failure = self._two_defaults[lbc.deployment.key]
        else:
            fixes = self._use_a_class(ingress, name, lbc) if _wants_an_alb(ingress) else [_create_class(name)]
            assignment.failure = _invalid(f'IngressClass.networking.k8s.io "{name}" not found', fixes)
        return assignment

    def _exposure(self, ingress: Object, lbc: Lbc | None, ingress_class: Object | None = None) -> Exposure | None:
        return self._check.exposure(Member(ingress, self._check.params_of(ingress_class)), lbc)

    def _for_all(self, fix: Fix, class_name: str | None, params: Object | None, lbc: Lbc | None) -> list[Fix]:
        """For a fix that gives these parameters to every Ingress that names the class, or with None, no class."""
        key = class_name, params and params.key, lbc and lbc.deployment.key
        if key not in self._exposed:
            named = self._ingresses_by_class.get(class_name, ())
            exposures = ((each, self._check.exposure(Member(each, params), lbc)) for each in named)
            self._exposed[key] = next(((each, exposure) for each, exposure in exposures if exposure), None)
        if not (exposed := self._exposed[key]):
            return [fix]
        ingress, exposure = exposed
        return [advice(f"To keep {ingress} internal, {exposure.instead}."), exposing(fix, exposure.cause, str(ingress))]

    @cached_property
    def _ingresses_by_class(self) -> dict[str | None, list[Object]]:
        unannotated = (each for each in self._objects.seen(k.INGRESS) if a.INGRESS_CLASS not in each.annotations)
        return by_key(unannotated, lambda each: each.get("spec", "ingressClassName") or None)

    def _one_default(self, lbc: Lbc) -> list[Fix]:
        def keeping(kept: Object) -> list[Fix]:
            extra = [annotation(each, a.DEFAULT_CLASS) for each in self._defaults if each is not kept]
            fix = setting(f"Keep one default class, such as {kept.name}.", extra, None)
            ours = kept.get("spec", "controller") == a.LBC_INGRESS_CONTROLLER
            return self._for_all(fix, None, self._check.params_of(kept), lbc) if ours else [fix]

        return min(map(keeping, self._defaults), key=lambda fixes: fixes[-1].exposes)

    def _use_a_class(self, ingress: Object, name: str, lbc: Lbc | None) -> list[Fix]:
        """One of that install's, or with None, of Auto Mode's."""
        controller = a.LBC_INGRESS_CONTROLLER if lbc else a.AUTO_INGRESS_CONTROLLER
        scheme = ingress.annotations.get(a.ALB_SCHEME, Scheme.INTERNAL)
        fitting = self._fitting(controller, scheme)
        unexposed = (each for each in fitting if not self._exposure(ingress, lbc, each))
        usable = next(chain(unexposed, fitting), None)
        if not usable and self._objects.known(k.INGRESS_CLASS, name):
            return [advice(f"Give it an IngressClass with the controller {controller} that keeps it {scheme}.")]
        # With the annotation gone and no class named yet, the default class would take it.
        edits = [Edit(field(ingress, "ingressClassName"), usable.name if usable else name)]
        if a.INGRESS_CLASS in ingress.annotations:
            edits.append(Edit(annotation(ingress, a.INGRESS_CLASS), None))
        if usable:
            fix = Fix("class", f"Use the class {usable.name}.", tuple(edits))
        else:
            fix = creating(f"Create the class {name}.", k.INGRESS_CLASS, name, {"controller": controller})
            fix = fix._replace(edits=tuple(edit for edit in edits if edit.setting.value != edit.value))
        return internal_first(fix, self._exposure(ingress, lbc, usable))

    def _fitting(self, controller: str, scheme: str) -> list[Object]:
        if (controller, scheme) not in self._fits:
            own = (each for each in self._objects.seen(k.INGRESS_CLASS) if each.get("spec", "controller") == controller)
            self._fits[controller, scheme] = [each for each in own if self._keeps_the_scheme(each, scheme)]
        return self._fits[controller, scheme]

    def _keeps_the_scheme(self, ingress_class: Object, scheme: str) -> bool:
        """A class's parameters beat the annotation, and could make an internal Ingress public."""
        params = self._check.params_of(ingress_class)
        return params.get("spec", "scheme") in (None, scheme) if params else not ingress_class.get("spec", "parameters")

    def _with_params(self, assignment: Assignment, ingress: Object, ingress_class: Object, kind: k.Kind) -> Taken:
        reference = ingress_class.get("spec", "parameters")
        if not (reference and assignment.controller):
            return Taken(assignment)
        name = reference.get("name", "")
        params = self._objects.known(kind, name)
        if broken := broken_reference(self._objects, ingress_class, kind):
            cause, fix = broken
        elif params and not self._admits(params, ingress):
            cause, fix = f"namespaceSelector of IngressClassParams {name} mismatch", self._label(ingress)
        else:
            return Taken(assignment, params)
        fixes = internal_first(fix, self._check.exposure(Member(ingress, params), assignment.lbc))
        if fix.edits and not fixes[-1].exposes:  # The class is changed for its other Ingresses too.
            fixes = self._for_all(fix, ingress_class.name, params, assignment.lbc)
        assignment.failure = _invalid(cause, fixes)
        return Taken(assignment)

    def _admits(self, params: Object, ingress: Object) -> bool:
        selector = params.get("spec", "namespaceSelector")
        return not selector or selects(selector, self._objects.namespace_labels(ingress.namespace))

    def _label(self, ingress: Object) -> Fix:
        if self._objects.find(k.NAMESPACE, ingress.namespace) is None:
            return advice(f"The namespace {ingress.namespace} is not among the objects. Add it, with its labels.")
        return advice(f"Label the namespace {ingress.namespace} to meet that selector, or use another class.")


def broken_reference(objects: Objects, ingress_class: Object, kind: k.Kind) -> tuple[str, Fix] | None:
    """The cause and the fix, if the class names parameters that its controller cannot find. They are of that kind."""
    reference = ingress_class.get("spec", "parameters")
    if not reference:
        return None
    name = reference.get("name", "")
    if (reference.get("apiGroup"), reference.get("kind")) != (kind.group, kind.name):
        wanted = {"apiGroup": kind.group, "kind": kind.name, "name": name}
        fix = setting("Refer to this controller's parameters.", [field(ingress_class, "parameters")], wanted)
        return f"IngressClass {ingress_class.name} references unknown parameters", fix
    if objects.find(kind, name) is None:
        fix = creating(f"Create the parameters that {ingress_class} names.", kind, name, {})
        return f'{kind.name}.{kind.group} "{name}" not found', fix
    return None


def _invalid(cause: str, fixes: list[Fix]) -> Failed:
    return Failed(Error.INVALID_CLASS, f"invalid ingress class: {cause}", *fixes)


def _create_class(name: str) -> Fix:
    return advice(f"Create the IngressClass {name}, or name another.")


def _unseen_class(ingress: Object, name: str) -> Assignment:
    """In a cluster that was not read."""
    if not _seems_another_s(ingress, name):
        raise ClassNotRead(k.INGRESS_CLASS, name)
    return Assignment(None, f"its class, {name}, is taken to be another controller's")


def _seems_another_s(ingress: Object, name: str) -> bool:
    if is_for_another(name):
        return True
    for_aws = is_for_aws(name) or any(key in ingress.annotations for key in a.OF_INGRESSES)
    return not for_aws and any(map(is_another_s_annotation, ingress.annotations))


def _wants_an_alb(ingress: Object) -> bool:
    named = ingress.annotations.get(a.INGRESS_CLASS) or ingress.get("spec", "ingressClassName") or ""
    if named:
        return is_for_aws(named)
    return any(key in ingress.annotations for key in a.OF_INGRESSES)
