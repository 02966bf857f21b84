"""kubetag as a library. `read` gives a survey of an account or a snapshot, and most other functions take one.

They return values and print nothing. The commands call the same functions, and each imports only its own.
"""

from collections.abc import Sequence
from pathlib import Path

from kubetag.check.command import apply, check
from kubetag.check.snapshot import snapshot
from kubetag.errors import BadInput, KubetagError
from kubetag.explain.command import explain
from kubetag.export.command import export
from kubetag.kube.read.source import ObjectSource
from kubetag.kube.read.survey import survey_with_objects
from kubetag.kube.sync import sync
from kubetag.kube.why.command import why
from kubetag.operate.doctor.command import doctor
from kubetag.operate.operator import Operator
from kubetag.operate.sweep import sweep
from kubetag.operate.undo import undo
from kubetag.policy.load import load_policy, parse_policy
from kubetag.policy.model import Policy
from kubetag.report.model import Report
from kubetag.review.command import read_plan, read_templates, review
from kubetag.review.result import Review
from kubetag.survey.scope import Progress, Scope, Survey, quiet, several
from kubetag.teardown.command import teardown

__all__ = [
    "BadInput",
    "KubetagError",
    "ObjectSource",
    "Operator",
    "Report",
    "Review",
    "Survey",
    "apply",
    "check",
    "doctor",
    "explain",
    "export",
    "load_policy",
    "parse_policy",
    "read",
    "read_plan",
    "read_templates",
    "review",
    "snapshot",
    "sweep",
    "sync",
    "teardown",
    "undo",
    "why",
]


def read(
    policy: Policy | None = None,
    *,
    profiles: Sequence[str] = (),
    regions: Sequence[str] = (),
    accounts: Sequence[str] = (),
    snapshots: Sequence[Path | str] = (),
    objects: ObjectSource | None = None,
    everything: bool = True,
    progress: Progress = quiet,
) -> Survey:
    """Reads the snapshot files, or else AWS: the policy's accounts and regions unless others are named.

    What cannot be read is in `problems()` of the result. `everything=False` leaves out the reads that the policy's
    rules do not need, which `teardown` and a saved snapshot do. What a cluster's `objects` say is added to the result's
    `policy`.
    """
    scope = Scope(policy or Policy(), profiles, regions, accounts)
    return survey_with_objects(scope, objects, [Path(each) for each in several(snapshots)], everything, progress)
