"""`kubetag check --terraform-plan` and `--cloudformation`."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, NoReturn

import typer

from kubetag.cli.options import Names
from kubetag.cli.report_view import show_family
from kubetag.cli.terminal import complain, note, print_json, say
from kubetag.errors import BadInput
from kubetag.survey.scope import Survey
from kubetag.wording import listing

if TYPE_CHECKING:
    from kubetag.review.result import Review

_PAIR = re.compile(r"\s*(?!ParameterKey=|ParameterValue=.*,ParameterKey=)([\w-]+:)?[\w-]+\s*=")
"""`KEY=` or `STACK:KEY=`, and not as the AWS CLI spells it."""

_option = partial(typer.Option, rich_help_panel="Report only what a change would make worse")

TerraformPlan = Annotated[Path | None, _option(help="`terraform show -json` of a plan.")]
Template = Annotated[Path | None, _option(help="A template, or a cdk.out folder.")]
Stack = Annotated[str | None, _option(help="The template's stack, or one stack of the folder.")]
Parameters = Annotated[Names, _option(metavar="KEY=VALUE", help="Repeatable. Default: the deployed value.")]
Previous = Annotated[Path | None, _option(help="The deployed template or cdk.out, for use with --snapshot.")]
PreviousParameters = Annotated[Names, _option(metavar="KEY=VALUE", help="A parameter of --previous; repeatable.")]
AllowUnjudged = Annotated[bool, _option("--allow-unjudged", help="Pass even if what is unknown could do harm.")]
ListUnjudged = Annotated[bool, _option("--list-unjudged", help="List all that is not judged, harmless or not.")]


class Proposed(NamedTuple):
    plan: Path | None
    template: Path | None
    stack: str | None
    parameters: list[str] | None
    previous: Path | None
    previous_parameters: list[str] | None
    allow_unjudged: bool
    list_unjudged: bool


def check_change(proposed: Proposed, read: Callable[[], Survey], output: str) -> NoReturn:
    """Reads the files first, so that bad input is reported before AWS is asked anything."""
    from kubetag.review.command import read_plan, read_templates, review
    from kubetag.review.markdown import review_markdown

    plan, template, stack, parameters, previous, previous_parameters, allow_unjudged, list_unjudged = proposed
    if plan and template:
        raise BadInput("pass --terraform-plan or --cloudformation, not both")
    if not template and (stack or parameters or previous or previous_parameters):
        raise BadInput("--stack, --parameter, --previous and --previous-parameter go with --cloudformation")
    if not (plan or template):
        raise BadInput("--allow-unjudged and --list-unjudged go with --terraform-plan or --cloudformation")
    if output == "html":
        raise BadInput(
            f"{'--terraform-plan' if plan else '--cloudformation'} has no html form; use text, json or markdown"
        )
    given, earlier = _pairs(parameters, "--parameter"), _pairs(previous_parameters, "--previous-parameter")
    change = read_templates(template, stack, given, previous, earlier) if template else read_plan(str(plan))
    result = review(read(), change, allow_unjudged)
    if output == "json":
        print_json(result.to_json())
    elif output == "markdown":
        sys.stdout.write(review_markdown(result, list_unjudged))
    else:
        _show(result, list_unjudged)
    note(result.report.remarks)
    complain(result.problems())
    raise typer.Exit(result.status)


def _pairs(words: list[str] | None, flag: str) -> dict[str, str]:
    for number, word in enumerate(words or (), 1):
        if not _PAIR.match(word):
            raise BadInput(f"{flag} number {number} is not of the form KEY=VALUE; repeat the flag for each parameter")
    return {key.strip(): value for key, _, value in (word.partition("=") for word in words or ())}


def _show(result: "Review", list_unjudged: bool) -> None:
    for vpc, family, addresses in result.by_cause():
        where = f"  in {vpc.label} {vpc.read.account} {vpc.read.region}"
        say((listing(map(str, addresses)), "bold"), (where, "dim"))
        show_family(family)
    for doubt in result.shown(list_unjudged):
        say(("Not judged: ", "yellow"), (str(doubt.address), "bold"), f": {doubt.words}")
    for line in result.unlisted(list_unjudged):
        say((line, "dim"))
    if not_run := [rule for rules in result.report.not_run() for rule in rules]:
        say(("Not run, for want of their data: ", "yellow"), listing(not_run, 30))
    say((f"{result.verdict[0].upper()}{result.verdict[1:]}.", "bold"))
