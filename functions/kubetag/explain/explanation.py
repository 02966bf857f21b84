"""Where one cluster's controllers would put a new load balancer, why, and what would fix a failure."""

from functools import cached_property
from typing import Any

from kubetag.controllers.assumptions import ControllerOrigin
from kubetag.controllers.blockers import Blocker, blockers
from kubetag.controllers.discovery import questions
from kubetag.controllers.grouping import has_ipv6
from kubetag.controllers.placement import Placement, Question
from kubetag.controllers.usage import node_zones
from kubetag.controllers.verdicts import judge
from kubetag.estate.model import Cluster, Scheme, place_of
from kubetag.explain.fix import DiscoveryFix, fix_discovery
from kubetag.explain.what_if import answer_json, change_json, question_json
from kubetag.gate.admit import Gate
from kubetag.rules import discovery_fails
from kubetag.rules.base import Context
from kubetag.rules.memory import NOTHING


class Explanation:
    """Of one of the gate's clusters, for the controllers that it is known or very likely to run."""

    def __init__(self, gate: Gate, cluster: Cluster) -> None:
        self._gate, self.vpc, self.cluster = gate, gate.vpc, cluster
        self.placements = [gate.simulation.placements[question] for question in questions(cluster)]

    @cached_property
    def relevant(self) -> dict[Scheme, list[Placement]]:
        """Each scheme's placements, without the dual-stack ones in a VPC that has no IPv6."""
        dualstack = has_ipv6(self.vpc)
        shown = [each for each in self.placements if dualstack or not each.question.dualstack]
        return {scheme: [each for each in shown if each.question.scheme is scheme] for scheme in Scheme}

    @cached_property
    def blockers(self) -> dict[Question, list[Blocker]]:
        return {
            each.question: [] if each.error else blockers(self.vpc, self.cluster, each.question, each.winners)
            for each in self.placements
        }

    def missed_zones(self, placement: Placement) -> list[str]:
        """Those with nodes, to which a load balancer with this placement would send no traffic."""
        served = {subnet.zone for subnet in placement.winners}
        return [] if placement.error else sorted(node_zones(self.vpc, self.cluster) - served)

    @cached_property
    def fixes(self) -> dict[Scheme, DiscoveryFix]:
        failing = {scheme: [each.question for each in shown if each.error] for scheme, shown in self.relevant.items()}
        return {scheme: fix_discovery(self._gate, asked) for scheme, asked in failing.items() if asked}

    @cached_property
    def has_problem(self) -> bool:
        """Whether a placement is blocked, or fails for a scheme that the VPC is meant to serve.

        A private VPC's lack of public subnets is no fault.
        """
        if self.cluster.kind == "tagged":
            return False
        shown = [each for several in self.relevant.values() for each in several]
        if any(self.blockers[each.question] for each in shown):
            return True
        own = tuple(each for each in self.vpc.balancers if each.cluster in self.cluster.names)
        alone = self.vpc._replace(clusters=(self.cluster,), balancers=own)
        context = Context(alone, self._gate.policy, self._gate.context.now, NOTHING)
        return any(each.error for each in shown) and any(discovery_fails.check(context))

    def placements_json(self) -> list[dict[str, Any]]:
        # ALBs and NLBs choose alike, and each answer has a verdict for every subnet.
        alike = {each.question._replace(kind=""): each for each in self.placements}
        verdicts = {key: [r._asdict() for r in judge(self.vpc.subnets, each)] for key, each in alike.items()}
        return [
            question_json(each.question)
            | answer_json(each)
            | {"blockers": [blocker.to_json() for blocker in self.blockers[each.question]]}
            | {"missed_zones": self.missed_zones(each)}
            | ControllerOrigin.of(self.cluster, each.question.controller).to_json()
            | place_of(self.vpc)
            | {"by_routes": each.by_routes, "verdicts": verdicts[each.question._replace(kind="")]}
            for each in self.placements
        ]

    def fixes_json(self) -> list[dict[str, Any]]:
        return [
            {"cluster": self.cluster.name, "scheme": str(scheme)}
            | place_of(self.vpc)
            | {
                "changes": list(map(change_json, found.changes)),
                "commands": found.commands(self.vpc.read.region),
                "mends": [question_json(question) for question in found.fixed],
                "obstacles": [question_json(question) | {"reason": why} for question, why in found.obstacles.items()],
                "notes": found.notes,
            }
            for scheme, found in self.fixes.items()
        ]
