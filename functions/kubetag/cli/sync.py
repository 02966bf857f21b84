"""`kubetag sync`."""

from typing import Annotated

import typer

from kubetag.cli import options as o
from kubetag.cli import why_options as k
from kubetag.cli.reading import operator
from kubetag.cli.report_view import complain
from kubetag.cli.terminal import print_json, progress, say
from kubetag.kube.read.source import ObjectSource
from kubetag.kube.sync import sync as sync_cluster
from kubetag.operate.status import facts_json
from kubetag.policy.facts import Facts
from kubetag.policy.load import load_policy
from kubetag.wording import listing


def sync(
    forget: Annotated[
        str | None, typer.Option("--forget", metavar="CLUSTER", help="Delete what is stored of this cluster instead.")
    ] = None,
    policy: o.PolicyFile = None,
    output: o.Output = o.Format.TEXT,
    context: k.Context = None,
    kubeconfig: k.Kubeconfig = None,
    objects: k.Objects = None,
    manifests: k.Manifests = None,
    cluster: k.Cluster = None,
    profile: o.Profile = None,
    region: o.Regions = None,
    account: o.AccountIds = None,
) -> None:
    """Tell the deployed functions what runs in a cluster: controllers, selectors, pinned subnets, fixed addresses."""
    if forget:
        facts = operator(policy, profile, next(iter(region or ()), None)).forget(forget)
        if output is o.Format.JSON:
            print_json(facts_json(facts))
        else:
            say(f"Deleted what was stored of cluster {facts.cluster} in {facts.vpc}.")
        return
    with progress("Reading") as step:
        result = sync_cluster(
            load_policy(policy),
            ObjectSource(context, kubeconfig, objects, manifests, cluster),
            profiles=[profile] if profile else (),
            regions=region or (),
            accounts=account or (),
            progress=step,
        )
    if output is o.Format.JSON:
        print_json(result.to_json())
    else:
        _show(result.facts)
    complain(result.errors)
    raise typer.Exit(result.status)


def _show(facts: Facts) -> None:
    say((f"Stored cluster {facts.cluster}", "bold"), (f"  {facts.account} {facts.region} {facts.vpc}", "dim"))
    lists = {
        "Controllers": [" ".join([each.controller, *each.flags]) for each in facts.controllers or ()],
        "Selectors": [each.name for each in facts.selectors],
        "Pinned subnets": facts.pinned,
        "Fixed addresses": [each.name for each in facts.fixed_addresses],
        "Unknown": facts.unknown,
    }
    for title, names in lists.items():
        if names:
            say(f"{title}: {listing(names, 12)}", indent=2)
    say("The functions use it from their next event or sweep.")
