"""A fix that hands an object to a controller or a class can make it public, though the object never asked for that."""

from collections.abc import Sequence
from typing import NamedTuple

from kubetag.estate.model import Scheme
from kubetag.kube.model.assignment import Assignment, default_scheme, unclaimed
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Edit, Fix, Setting, advice, exposing
from kubetag.kube.model.install import Lbc


class Exposure(NamedTuple):
    cause: str
    instead: str
    """How to keep it internal, in words."""
    at: Sequence[Setting] = ()
    """Where the scheme `internal` would keep it so."""


def internal_first(fix: Fix, exposure: Exposure | None) -> list[Fix]:
    """The way that keeps it internal, then the fix as it is."""
    if exposure is None:
        return [fix]
    cause, instead, at = exposure
    # The scheme goes first: a controller acts between one command and the next.
    edits = (*(Edit(each, str(Scheme.INTERNAL)) for each in at), *fix.edits)
    others = ", and that of any other object that names none and would be taken with it" if fix.text else ""
    safe = fix._replace(summary=f"To keep it internal, first {instead}{others}. {fix.summary}", edits=edits)
    return [safe if at else advice(f"To keep it internal, {instead}."), exposing(fix, cause)]


def unclaimed_internal_first(assignment: Assignment, exposure: Exposure | None) -> Assignment:
    """The same for an object that nothing takes yet."""
    return unclaimed(assignment.reason, *internal_first(assignment.fixes[0], exposure)) if exposure else assignment


def by_default(lbc: Lbc, at: Sequence[Setting], instead: str = "set its scheme to internal") -> Exposure | None:
    """For an object that names no scheme."""
    if default_scheme(lbc) is Scheme.INTERNAL:
        return None
    return Exposure("the controller's --default-load-balancer-scheme is internet-facing", instead, at)


def live_scheme(view: ClusterView, lbc: Lbc, key: str, stack: str) -> Scheme | None:
    """Of the load balancer that the install would adopt."""
    balancer = view.balancer(Assignment(lbc.controller, "", lbc, stack), key)
    return balancer.scheme if balancer else None
