"""Judging a Terraform plan or CloudFormation templates before they are applied."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kubetag import clock
from kubetag.api.scope import Survey
from kubetag.proposal.hiding import judge_and_hide
from kubetag.report.review import Review
from kubetag.terraform.reader import TerraformPlan

if TYPE_CHECKING:
    from kubetag.cloudformation.assembly import StackCode
    from kubetag.cloudformation.reader import StackUpdates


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
    from kubetag.cloudformation.assembly import read_stacks

    earlier = None if previous is None else Path(previous)
    return read_stacks(Path(path), stack, parameters or {}, earlier, previous_parameters or {})


def review(survey: Survey, change: "TerraformPlan | Sequence[StackCode]") -> Review:
    """What the result of `read_plan` or `read_templates` would make worse. Never writes."""
    report = survey.report(survey.policy)
    proposal = change if isinstance(change, TerraformPlan) else _stack_updates(survey, change)
    remarks = [] if isinstance(proposal, TerraformPlan) else proposal.remarks()
    judgement, hide = judge_and_hide(proposal, survey.readings, survey.policy, clock.now())
    report.remarks, report.errors = [*map(hide, report.remarks), *remarks], [*map(hide, report.errors)]
    return Review(judgement, report)


def _stack_updates(survey: Survey, stacks: "Sequence[StackCode]") -> "StackUpdates":
    from kubetag.aws.stacks import LiveStacks
    from kubetag.cloudformation.deployed import TaggedStacks
    from kubetag.cloudformation.reader import StackUpdates

    snapshots = {(region.around.account, region.around.region): snapshot for region, snapshot in survey.readings}
    if survey.live:
        return StackUpdates(stacks, {where: LiveStacks(survey.scope.reach(*where)) for where in snapshots})
    return StackUpdates(stacks, {where: TaggedStacks(snapshot) for where, snapshot in snapshots.items()})
