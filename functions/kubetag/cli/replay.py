"""`kubetag replay`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from kubetag.check.event_files import load_events
from kubetag.check.replay import replay_in_sandbox, replay_live
from kubetag.cli import options as o
from kubetag.cli.report_view import ask_to_write, finish
from kubetag.cli.terminal import is_interactive, progress, say
from kubetag.errors import BadInput
from kubetag.operate.run import policy_with_cap
from kubetag.survey.scope import Scope


def replay(
    files: Annotated[list[Path], typer.Argument(help="EventBridge or CloudTrail events, in any usual form.")],
    live: Annotated[bool, typer.Option("--live", help="Run against your account, not the sandbox.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --live, write the changes without asking.")] = False,
    policy: o.PolicyFile = None,
    output: o.Output = o.Format.TEXT,
    max_changes: o.MaxChanges = None,
    journal: o.JournalFile = None,
    no_deployment: o.NoDeployment = False,
    profile: o.Profile = None,
    region: o.OneRegion = None,
) -> None:
    """Run events through the event pipeline: in the sandbox, or with --live against your account."""
    chosen = policy_with_cap(policy, max_changes)
    events = [event for path in files for event in load_events(path)]
    if journal and not live:
        raise BadInput("--journal needs --live: the sandbox keeps nothing")
    if not live:
        say(("Replaying in the sandbox, a made-up account: nothing reaches AWS.", "dim"), stderr=True)
        finish(replay_in_sandbox(events, chosen), output)
    scope = Scope(chosen, [profile], [region])
    with progress("Writing") as step:
        confirm = partial(ask_to_write, yes=yes) if yes or is_interactive() else None
        report = replay_live(
            events, scope, confirm=confirm, journal=journal, no_deployment=no_deployment, progress=step
        )
    finish(report, output)
