"""`kubetag status`."""

from itertools import groupby

from kubetag.cli import options as o
from kubetag.cli.reading import operator
from kubetag.cli.report_view import show_open
from kubetag.cli.terminal import Span, conclude, say, table
from kubetag.operate.status import LastSweep, Status, SyncedCluster
from kubetag.wording import count, listing, span

_MOST_SWEEPS = 20


def status(
    policy: o.PolicyFile = None, output: o.Output = o.Format.TEXT, profile: o.Profile = None, region: o.OneRegion = None
) -> None:
    """Show the deployment's open findings, each region's last sweep and event, its synced clusters and any pause."""
    result = operator(policy, profile, region).status()
    conclude(result, output, _show, result.errors)


def _show(result: Status) -> None:
    for (place, label), group in groupby(result.findings, lambda each: (each.place, each.label)):
        show_open(place, label, [each.finding for each in group])
    if result.sweeps:
        _show_sweeps(result.sweeps)
    else:
        say("No sweep has run yet. `kubetag sweep` starts one.")
    if result.clusters:
        table(("Cluster", "VPC", "Synced", "Unknown"), list(map(_cluster_row, result.clusters)))
        say()
    findings, holds = count(len(result.findings), "open finding"), count(len(result.holds), "hold")
    say((f"Mode: {result.mode}; {findings}; {holds}.", "bold"))
    if paused := result.paused:
        reason = f": {paused['reason']}" if paused["reason"] else ""
        say(("PAUSED", "bold red"), f" since {paused['since']} by {paused['by']}{reason}")


def _cluster_row(cluster: SyncedCluster) -> tuple[Span, ...]:
    facts, ago = cluster.facts, f"{span(cluster.age)} ago"
    return facts.cluster, facts.vpc, (f"{ago}, too old", "red") if cluster.outdated else ago, listing(facts.unknown)


def _show_sweeps(sweeps: list[LastSweep]) -> None:
    rows = [
        (
            each.account,
            each.region,
            each.time,
            "complete" if each.complete else ("incomplete", "red"),
            each.last_event or "none yet",
        )
        for each in sweeps[:_MOST_SWEEPS]
    ]
    table(("Account", "Region", "Last sweep", "Read", "Last event"), rows)
    more = len(sweeps[_MOST_SWEEPS:])
    say(f"and {count(more, 'newer sweep')}: see --format json" if more else "")
