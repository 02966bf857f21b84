"""`kubetag undo`."""

from typing import Annotated

import typer

from kubetag.cli import options as o
from kubetag.cli.effect_view import show_undo
from kubetag.cli.terminal import conclude, confirm, note, progress, say, table
from kubetag.explain.what_if import WhatIf
from kubetag.findings import applied
from kubetag.operate.undo import Undo
from kubetag.operate.undo import undo as undo_run
from kubetag.policy.load import load_policy
from kubetag.policy.model import Policy
from kubetag.report.grouping import labels_in
from kubetag.state.revert import Reversal
from kubetag.wording import count, short_id


def undo(
    target: Annotated[str, typer.Argument(metavar="RUN|FILE", help="A run id, or a journal file: its last run.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even if discovery gets worse.")] = False,
    run: Annotated[str | None, typer.Option("--run", help="Another run of that journal file.")] = None,
    despite_pause: Annotated[bool, typer.Option("--despite-pause", help="Revert while writes are paused.")] = False,
    policy: o.PolicyFile = None,
    output: o.Output = o.Format.TEXT,
    no_deployment: o.NoDeployment = False,
    profile: o.Profiles = None,
    region: o.OneRegion = None,
) -> None:
    """Revert a run with your own credentials, and hold its tags so that the functions do not put them back."""
    rules = load_policy(policy)

    def ask(preview: Undo) -> bool:
        note(preview.remarks)
        for reversal in preview.reversals.values():
            _show(reversal, preview.policy, stderr=output is o.Format.JSON)
        return bool(preview.due) and confirm(_question(preview), yes)

    with progress("Reverting") as step:
        result = undo_run(
            target,
            rules,
            run=run,
            profiles=profile or (),
            region=region,
            confirm=ask,
            despite_pause=despite_pause,
            no_deployment=no_deployment,
            progress=step,
        )
    conclude(result, output, _show_result, result.errors)


def _question(preview: Undo) -> str:
    due = preview.due
    question = f"Revert {count(sum(len(each.changes) for each in due.values()), 'tag')}"
    if held := sum(len(each.to_hold) for place, each in due.items() if place in preview.holding):
        question += f" and hold {held}"
    if preview.errors:
        question += ", although not all of the run can be found"
    if any(each.harms for each in due.values()):
        question += ", although discovery may get worse"
    return f"{question}?"


def _show(reversal: Reversal, policy: Policy, stderr: bool) -> None:
    say((reversal.vpc.label, "bold"), stderr=stderr)
    labels = labels_in(reversal.vpc)
    actions = dict.fromkeys(reversal.changes, "revert") | {c: f"skip: {why}" for c, why in reversal.skipped.items()}
    rows = [(labels.get(c.resource) or short_id(c.resource), c.describe(), action) for c, action in actions.items()]
    table(("Resource", "Tag", "Action"), rows, stderr=stderr)
    say(stderr=stderr)
    effect = WhatIf(reversal.vpc, applied(reversal.vpc, reversal.changes), policy)
    if reversal.changes:
        show_undo(effect, stderr)
    lasting = set(map(str, effect.safety.simulated))
    for harm in (each for each in reversal.harms if str(each) not in lasting):
        say(("Between two calls, ", "yellow"), f"for {harm}.", stderr=stderr)


def _show_result(result: Undo) -> None:
    say((f"Reverted {count(len(result.changes), 'tag')}.", "bold"))
    if result.journal:
        say(f"Journal: {result.journal}", verbatim=True)
    if result.held:
        say(f"Holding {count(len(result.held), 'tag')}, to be left alone until `kubetag holds release`.")
    elif result.changes:
        say("There is no deployment to hold them, so `kubetag apply` would offer them again.")
