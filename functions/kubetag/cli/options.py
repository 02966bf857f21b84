"""Options that several commands share."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


_where = partial(typer.Option, rich_help_panel="Where to look")
_objects = partial(typer.Option, rich_help_panel="Kubernetes objects")
Names = list[str] | None
Paths = list[Path] | None

PolicyFile = Annotated[Path | None, typer.Option("--policy", help="The policy. Default: ./kubetag.yaml, if present.")]
Output = Annotated[Format, typer.Option("--format", case_sensitive=False, help="JSON goes to standard output.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before writing.")]
MaxChanges = Annotated[int | None, typer.Option(min=0, help="The most subnet and network tags to change in one VPC.")]
JournalFile = Annotated[Path | None, typer.Option(help="The file to journal writes in.")]
NoDeployment = Annotated[
    bool, typer.Option("--no-deployment", help="Do not look for a deployment's leases, pause and holds.")
]

Profile = Annotated[str | None, _where(help="An AWS profile.")]
OneRegion = Annotated[str | None, _where(help="An AWS region.")]
Profiles = Annotated[Names, _where(help="An AWS profile; repeat it for several accounts.")]
Regions = Annotated[Names, _where(help="Repeatable. Default: the policy's regions, or else your own.")]
AccountIds = Annotated[
    Names, _where(help="Repeatable; reached through organization.cli_role. Default: yours and the policy's.")
]
Snapshots = Annotated[Paths, _where(help="Read this file instead of AWS; repeatable.")]

Context = Annotated[str | None, _objects(help="List the objects of this kubeconfig context.")]
Kubeconfig = Annotated[Path | None, _objects(help="Default: $KUBECONFIG or ~/.kube/config.")]
Objects = Annotated[Paths, _objects(help="The whole cluster, from `kubectl get -o yaml` or json; repeatable.")]
Manifests = Annotated[
    Paths, _objects("--filename", "-f", help="Manifests not yet applied: a file, a folder or -; repeatable.")
]
Cluster = Annotated[str | None, _objects("--cluster", help="Whose objects they are, if that is unclear.")]
