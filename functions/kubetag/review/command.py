"""Judging a Terraform plan or CloudFormation templates before they are applied."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kubetag import clock
from kubetag.operate.run import with_synced_facts
from kubetag.review.hiding import judge_and_hide
from kubetag.review.result import Review
from kubetag.review.terraform.reader import TerraformPlan
from kubetag.survey.scope import Survey

if TYPE_CHECKING:
    from kubetag.review.cloudformation.assembly import StackCode
    from kubetag.review.cloudformation.reader import StackUpdates


def read_plan(path: Path | str) -> TerraformPlan:
    """Reads what `terraform show -json PLAN` printed."""
    return TerraformPlan(Path(path))


def read_templates(
    path: Path | str,
    stack: str | None = None,
    parameters: Mapping[str, str] | None = None,
    previous: Path | str | None = None,
    previous_parameters: Mapping[str, str] | None = None,
) -> "Sequence[StackCode]":
    """Reads a template, which needs its stack's name, or a `cdk.out` folder.

    `previous` stands in for what is deployed, which a snapshot does not hold.
    """
    # cfn-lint takes longer to import than a plan takes to judge.
    from kubetag.review.cloudformation.assembly import read_stacks

    earlier = None if previous is None else Path(previous)
    return read_stacks(Path(path), stack, parameters or {}, earlier, previous_parameters or {})


def review(survey: Survey, change: "TerraformPlan | Sequence[StackCode]", allow_unjudged: bool = False) -> Review:
    """What the result of `read_plan` or `read_templates` would make worse. Never writes."""
    survey = with_synced_facts(survey)
    report = survey.report(survey.policy)
    pending = change if isinstance(change, TerraformPlan) else _stack_updates(survey, change)
    remarks = [] if isinstance(pending, TerraformPlan) else pending.remarks()
    judgement, hide = judge_and_hide(pending, survey.readings, survey.policy, clock.now())
    report.remarks, report.errors = [*map(hide, report.remarks), *remarks], [*map(hide, report.errors)]
    return Review(judgement, report, allow_unjudged)


def _stack_updates(survey: Survey, stacks: "Sequence[StackCode]") -> "StackUpdates":
    from kubetag.review.cloudformation.deployed import TaggedStacks
    from kubetag.review.cloudformation.live import LiveStacks
    from kubetag.review.cloudformation.reader import StackUpdates

    snapshots = {(region.read.account, region.read.region): snapshot for region, snapshot in survey.readings}
    if survey.live:
        return StackUpdates(stacks, {where: LiveStacks(survey.scope.reach(*where)) for where in snapshots})
    return StackUpdates(stacks, {where: TaggedStacks(snapshot) for where, snapshot in snapshots.items()})
