"""Simulated harms as findings, under the rules that the policy can ignore or except."""

from collections.abc import Iterable, Iterator, Sequence

from kubetag.controllers.grouping import grouped
from kubetag.findings import Finding, Severity
from kubetag.refusal import Harm, HarmKind
from kubetag.rules import book, discovery_fails, lb_placement_drift
from kubetag.rules.base import Context
from kubetag.wording import listing, sentences

FAILS, MOVES = discovery_fails.NAME, lb_placement_drift.NAME
DEGRADES = "discovery-degrades"
"""No rule has it, because only a change can."""

_RULES = {HarmKind.FAILS: FAILS, HarmKind.MOVES: MOVES}
_KEEP = "Keep a subnet that the cluster can use, with the role and the route, in each zone."
_PIN = "Keep its subnets winning, or pin them with the subnets annotation first."
_IMPACT_AND_FIX = {
    HarmKind.FAILS: ("Services and Ingresses that need one stay pending.", _KEEP),
    HarmKind.LOSES_ZONE: ("Targets in that zone get no traffic from new load balancers.", _KEEP),
    HarmKind.NOT_PUBLIC: (
        "A load balancer there cannot be reached from the internet.",
        "Route the subnet to an internet gateway, or take kubernetes.io/role/elb off it.",
    ),
    HarmKind.BLOCKED: (
        "The controller chooses subnets, and then the load balancer is not made.",
        "`kubetag explain` names what blocks it; keep that as it is today.",
    ),
    HarmKind.FIXED_ADDRESSES: ("Its controller stops updating the load balancer.", _PIN),
    HarmKind.HIDES_NODES: (
        "Its controllers stop considering those subnets.",
        "Give the subnets this cluster's own tag as well, with the value shared.",
    ),
    HarmKind.MOVES: ("Unless an annotation pins its subnets, connections through it may drop.", _PIN),
    HarmKind.DESELECTS: (
        "Nothing more is placed there for it.",
        "Keep the subnets and the tags that it selects by, or change the selector first.",
    ),
    HarmKind.OTHER_VPC: (
        "Nodes that are launched there cannot join.",
        "Use another tag, or narrow the node class's terms first.",
    ),
    HarmKind.PUBLIC_NODES: (
        "New nodes may be public, or may not join.",
        "Keep Karpenter's tag on the private subnets alone.",
    ),
    HarmKind.POD_SUBNETS: (
        "New pods there may get no address.",
        "Keep the subnets' tags for the VPC CNI and for this cluster.",
    ),
}


def as_findings(harms: Iterable[Harm], vpc: str) -> Iterator[Finding]:
    """One for each kind of harm to one cluster's use of the same subnets."""
    for alike in grouped(harms, lambda harm: (harm.cluster, harm.kind, harm.subnets)):
        cluster, kind, resources = alike[0].cluster, alike[0].kind, tuple(sorted(alike[0].subnets)) or (vpc,)
        impact, fix = _IMPACT_AND_FIX[kind]
        # The gate protects every controller that a cluster might run, but a warning needs evidence.
        likely = [each for each in alike if each.likely]
        severity = Severity.INFO if not likely else Severity.CRITICAL if kind is HarmKind.MOVES else Severity.WARNING
        # Dual-stack adds nothing where the plain kind is hurt as well.
        shown = [each for each in likely or alike if not (each.question and each.question.dualstack)] or alike[:1]
        subject = f"{cluster} {kind} {' '.join(resources)}"
        yield Finding(_RULES.get(kind, DEGRADES), subject, resources, _problem(shown), impact, fix, severity, cluster)


def _problem(alike: Sequence[Harm]) -> str:
    first, *others = alike
    if first.question and first.kind not in (HarmKind.MOVES, HarmKind.FIXED_ADDRESSES):
        kinds = dict.fromkeys(str(each.question) for each in others if each.question)
        also = f"The same goes for a new {listing(kinds, 4)}." if kinds else ""
        return sentences(f"For cluster {first.cluster}, {first.reason}.", also)
    return f"For cluster {first.cluster}, {listing(dict.fromkeys(each.reason for each in alike), 4)}."


def unexcepted(finding: Finding, context: Context) -> Finding | None:
    """What the policy says of `discovery-fails` goes for `discovery-degrades`."""
    rule = FAILS if finding.rule == DEGRADES else finding.rule
    if book.action(context.policy, rule) == "ignore":
        return None
    left = context.exceptions.remainder(finding._replace(rule=rule))
    return left and left._replace(rule=finding.rule)
