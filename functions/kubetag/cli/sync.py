"""`kubetag sync`."""

from typing import Annotated

import typer

from kubetag.cli import options as o
from kubetag.cli.reading import operator
from kubetag.cli.terminal import conclude, print_json, progress, say
from kubetag.kube.read.source import ObjectSource
from kubetag.kube.sync import Synced
from kubetag.kube.sync import sync as sync_cluster
from kubetag.operate.status import facts_json
from kubetag.policy.load import load_policy
from kubetag.wording import listing


def sync(
    forget: Annotated[
        str | None, typer.Option("--forget", metavar="CLUSTER", help="Delete what is stored of this cluster instead.")
    ] = None,
    policy: o.PolicyFile = None,
    output: o.Output = o.Format.TEXT,
    context: o.Context = None,
    kubeconfig: o.Kubeconfig = None,
    objects: o.Objects = None,
    manifests: o.Manifests = None,
    cluster: o.Cluster = None,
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
    conclude(result, output, _show, result.errors)


def _show(result: Synced) -> None:
    facts = result.facts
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
