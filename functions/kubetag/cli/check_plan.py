"""`kubetag check --terraform-plan` and `--cloudformation`."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, NoReturn

import typer

from kubetag.cli.report_view import complain, show_family
from kubetag.cli.terminal import note, print_json, say
from kubetag.errors import BadInput
from kubetag.survey.scope import Survey
from kubetag.wording import listing

if TYPE_CHECKING:
    from kubetag.review.result import Review

_PANEL = "Report only what a change would make worse"
_PAIR = re.compile(r"\s*(?!ParameterKey=|ParameterValue=.*,ParameterKey=)([\w-]+:)?[\w-]+\s*=")
"""`KEY=` or `STACK:KEY=`, and not as the AWS CLI spells it."""

TerraformPlan = Annotated[
    Path | None, typer.Option("--terraform-plan", help="`terraform show -json` of a plan.", rich_help_panel=_PANEL)
]
Template = Annotated[
    Path | None, typer.Option("--cloudformation", help="A template, or a cdk.out folder.", rich_help_panel=_PANEL)
]
Stack = Annotated[
    str | None,
    typer.Option("--stack", help="The template's stack, or one stack of the folder.", rich_help_panel=_PANEL),
]
Parameters = Annotated[
    list[str] | None,
    typer.Option(
        "--parameter", metavar="KEY=VALUE", help="Repeatable. Default: the deployed value.", rich_help_panel=_PANEL
    ),
]
Previous = Annotated[
    Path | None,
    typer.Option(
        "--previous", help="The deployed template or cdk.out, for use with --snapshot.", rich_help_panel=_PANEL
    ),
]
PreviousParameters = Annotated[
    list[str] | None,
    typer.Option(
        "--previous-parameter",
        metavar="KEY=VALUE",
        help="A parameter of --previous; repeatable.",
        rich_help_panel=_PANEL,
    ),
]


class Proposed(NamedTuple):
    plan: Path | None
    template: Path | None
    stack: str | None
    parameters: list[str] | None
    previous: Path | None
    previous_parameters: list[str] | None


def check_change(proposed: Proposed, read: Callable[[], Survey], output: str) -> NoReturn:
    """Reads the files first, so that bad input is reported before AWS is asked anything."""
    from kubetag.review.command import read_plan, read_templates, review
    from kubetag.review.markdown import review_markdown

    plan, template, stack, parameters, previous, previous_parameters = proposed
    if plan and template:
        raise BadInput("pass --terraform-plan or --cloudformation, not both")
    if not template and (stack or parameters or previous or previous_parameters):
        raise BadInput("--stack, --parameter, --previous and --previous-parameter go with --cloudformation")
    if output == "html":
        raise BadInput(
            f"{'--terraform-plan' if plan else '--cloudformation'} has no html form; use text, json or markdown"
        )
    change = (
        read_templates(
            template,
            stack,
            _pairs(parameters, "--parameter"),
            previous,
            _pairs(previous_parameters, "--previous-parameter"),
        )
        if template
        else read_plan(str(plan))
    )
    result = review(read(), change)
    if output == "json":
        print_json(result.to_json())
    elif output == "markdown":
        sys.stdout.write(review_markdown(result))
    else:
        _show(result)
    note(result.report.remarks)
    complain(result.problems())
    raise typer.Exit(result.status)


def _pairs(words: list[str] | None, flag: str) -> dict[str, str]:
    for number, word in enumerate(words or (), 1):
        if not _PAIR.match(word):
            raise BadInput(f"{flag} number {number} is not of the form KEY=VALUE; repeat the flag for each parameter")
    return {key.strip(): value for key, _, value in (word.partition("=") for word in words or ())}


def _show(result: "Review") -> None:
    for vpc, family, addresses in result.by_cause():
        where = f"  in {vpc.label} {vpc.read.account} {vpc.read.region}"
        say((listing(map(str, addresses)), "bold"), (where, "dim"))
        show_family(family)
    for doubt in result.unjudged:
        say(("Not judged: ", "yellow"), (str(doubt.address), "bold"), f": {doubt.reason}.")
    if not_run := [rule for rules in result.report.not_run() for rule in rules]:
        say(("Not run, for want of their data: ", "yellow"), listing(not_run, 30))
    say((f"{result.verdict[0].upper()}{result.verdict[1:]}.", "bold"))
