"""Where each cluster would put a new load balancer, and what edits to subnets' tags would change."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kubetag import clock
from kubetag.controllers.assumptions import assumptions, caveats
from kubetag.estate.lookup import unknown_cluster
from kubetag.estate.model import NETWORK
from kubetag.explain.edits import read_edits
from kubetag.explain.explanation import Explanation
from kubetag.explain.what_if import WhatIf
from kubetag.findings import applied
from kubetag.gate.admit import Gate
from kubetag.operate.run import with_synced_facts
from kubetag.report.model import CLEAN, FINDINGS, INCOMPLETE
from kubetag.survey.scope import Survey


class Explained(NamedTuple):
    explanations: list[Explanation]
    """One for each cluster in each VPC; after the edits, if there are any."""
    effects: list[WhatIf]
    """One for each edited VPC."""
    errors: list[str]
    """What could not be read."""
    notes: Sequence[str] = ()

    @property
    def status(self) -> int:
        if self.errors:
            return INCOMPLETE
        if any(each.safety.fails for each in self.effects):
            return FINDINGS
        if self.effects:
            return INCOMPLETE if any(each.unknown for each in self.effects) else CLEAN
        return FINDINGS if any(each.has_problem for each in self.explanations) else CLEAN

    def to_json(self) -> dict[str, Any]:
        return {
            "placements": [placement for each in self.explanations for placement in each.placements_json()],
            "fixes": [fix for each in self.explanations for fix in each.fixes_json()],
            "effects": [each.to_json() for each in self.effects],
            "assumptions": assumptions([each.cluster for each in self.explanations]),
            "notes": [*caveats((each.vpc, each.cluster) for each in self.explanations), *self.notes],
            "errors": self.errors,
        }


def explain(
    survey: Survey, cluster: str | None = None, sets: Sequence[str] = (), unsets: Sequence[str] = ()
) -> Explained:
    """Explains one cluster, or all. `sets` (`SUBNET:KEY=VALUE`) and `unsets` (`SUBNET:KEY`) are only simulated."""
    survey = with_synced_facts(survey)
    # With part of the network unread, any answer would be a guess.
    read = [each for each in survey.regions if NETWORK.isdisjoint(each.read.failed)]
    vpcs = [vpc for each in read for vpc in each.vpcs]
    edits = read_edits(vpcs, sets, unsets)
    effects = [WhatIf(vpc, applied(vpc, changes), survey.policy, changes) for vpc, changes in edits]
    gates = [Gate(vpc, survey.policy, clock.now()) for vpc in [each.after for each in effects] or vpcs]
    explanations = [Explanation(gate, each) for gate in gates for each in gate.clusters if cluster in (None, each.name)]
    if cluster is not None and not explanations:
        places = [f"the edited {vpc.id}" for vpc, _ in edits]
        places = places or [f"{each.read.account} {each.read.region}" for each in read]
        raise unknown_cluster(cluster, [each.name for gate in gates for each in gate.clusters], places)
    return Explained(explanations, effects, survey.problems(), survey.notes)
