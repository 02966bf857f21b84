"""`kubetag pause`, `resume` and `holds`: what stops a deployment from writing."""

from typing import Annotated

import typer

from kubetag import clock
from kubetag.cli import options as o
from kubetag.cli.reading import operator
from kubetag.cli.terminal import print_json, say, table
from kubetag.errors import BadInput
from kubetag.operate.status import hold_json
from kubetag.state.record import Json
from kubetag.wording import count, short_id

holds = typer.Typer(help="List and release the tags that kubetag leaves alone after an undo or a tag fight.")


def pause(
    reason: Annotated[str, typer.Option("--reason", help="Shown by `kubetag status`.")] = "",
    policy: o.PolicyFile = None,
    output: o.Output = o.Format.TEXT,
    profile: o.Profile = None,
    region: o.OneRegion = None,
) -> None:
    """Stop all writes, with no need to deploy. Checks and alerts go on."""
    chosen = operator(policy, profile, region)
    text = f"Paused the deployment in {chosen.deployment}: nothing more is written until `kubetag resume`."
    _report(output, {"paused": chosen.pause(reason)}, text)


def resume(
    policy: o.PolicyFile = None, output: o.Output = o.Format.TEXT, profile: o.Profile = None, region: o.OneRegion = None
) -> None:
    """Allow writes again."""
    operator(policy, profile, region).resume()
    _report(output, {"paused": None}, "Resumed: the next event or sweep writes what is due.")


@holds.command("list")
def list_holds(
    policy: o.PolicyFile = None, output: o.Output = o.Format.TEXT, profile: o.Profile = None, region: o.OneRegion = None
) -> None:
    """List the holds."""
    found = operator(policy, profile, region).holds()
    if found and output is o.Format.TEXT:
        rows = [
            (short_id(h.resource), h.key, f"{h.account} {h.region}", h.cause, str(h.actor), clock.stamp(h.since))
            for h in found
        ]
        table(("Resource", "Key", "Where", "Cause", "By", "Since"), rows)
    _report(output, {"holds": list(map(hold_json, found))}, f"{count(len(found), 'hold')}.")


@holds.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context,
    policy: o.PolicyFile = None,
    output: o.Output = o.Format.TEXT,
    profile: o.Profile = None,
    region: o.OneRegion = None,
) -> None:
    if context.invoked_subcommand is None:
        list_holds(policy, output, profile, region)
    elif policy or profile or region:
        raise BadInput(f"put the options after `{context.invoked_subcommand}`")


@holds.command()
def release(
    resource: Annotated[str | None, typer.Argument(help="A resource id, or a load balancer's name or ARN.")] = None,
    key: Annotated[str | None, typer.Argument(help="One tag key. Default: all on the resource.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Release every hold.")] = False,
    policy: o.PolicyFile = None,
    output: o.Output = o.Format.TEXT,
    profile: o.Profile = None,
    region: o.OneRegion = None,
) -> None:
    """Let kubetag write held tags again."""
    if everything == bool(resource):
        raise BadInput("name a resource, or pass --all")
    chosen = operator(policy, profile, region).release(resource or None, key)
    _report(output, {"released": list(map(hold_json, chosen))}, f"Released {count(len(chosen), 'hold')}.")


def _report(output: o.Format, data: Json, text: str) -> None:
    if output is o.Format.JSON:
        print_json(data)
    else:
        say(text)
