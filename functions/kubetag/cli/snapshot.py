"""`kubetag snapshot`."""

import typer

from kubetag.check.snapshot import snapshot as take_snapshot
from kubetag.cli import options as o
from kubetag.cli.reading import read
from kubetag.cli.terminal import complain, note, print_json
from kubetag.kube.read.source import ObjectSource
from kubetag.policy.load import load_policy


def snapshot(
    policy: o.PolicyFile = None,
    output: o.Output = o.Format.JSON,
    context: o.Context = None,
    kubeconfig: o.Kubeconfig = None,
    objects: o.Objects = None,
    manifests: o.Manifests = None,
    cluster: o.Cluster = None,
    profile: o.Profiles = None,
    region: o.Regions = None,
    account: o.AccountIds = None,
) -> None:
    """Print the inventory as JSON, to be read later with --snapshot and no credentials."""
    source = ObjectSource(context, kubeconfig, objects, manifests, cluster)
    result = take_snapshot(read(load_policy(policy), profile, region, account, everything=True, objects=source))
    print_json(result.to_json())
    note(result.notes)
    complain(result.errors)
    raise typer.Exit(result.status)
