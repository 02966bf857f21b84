"""`kubetag init` and `kubetag schema`."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from kubetag import clock
from kubetag.cli import options as o
from kubetag.cli.reading import read
from kubetag.cli.terminal import complain, note, say
from kubetag.errors import BadInput, KubetagError
from kubetag.kube.read.source import ObjectSource
from kubetag.policy.load import DEFAULT_FILE, parse_policy, schema_text
from kubetag.policy.model import Policy
from kubetag.wording import count


def init(
    policy: Annotated[Path, typer.Option(help="The file to write, or - for standard output.")] = DEFAULT_FILE,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    context: o.Context = None,
    kubeconfig: o.Kubeconfig = None,
    objects: o.Objects = None,
    cluster: o.Cluster = None,
    profile: o.Profiles = None,
    region: o.Regions = None,
    account: o.AccountIds = None,
    snapshot: o.Snapshots = None,
) -> None:
    """Read an account, and write a commented starting policy in audit mode.

    With a cluster's objects, it also declares that cluster's controllers, flags and selectors.
    """
    from kubetag.cli.starter_policy import open_choices, starter_policy
    from kubetag.kube.read.join import remarks_on

    printing = str(policy) == "-"
    if not (printing or force) and policy.exists():
        raise BadInput(
            f"{policy}: exists already. `kubetag sync` tells the functions what is in a cluster; --policy - prints a "
            "new policy, and --force replaces this one"
        )
    source = ObjectSource(context, kubeconfig, objects, None, cluster)
    survey = read(Policy(), profile, region, account, snapshot, objects=source)
    if problems := survey.problems():
        complain(problems)
        raise KubetagError("the read was incomplete, so no policy was written")
    note(remarks_on(survey))
    choices = open_choices(survey.vpcs, survey.policy, clock.now())
    text = starter_policy(survey.vpcs, sorted({each.read.region for each in survey.regions}), choices)
    parse_policy(text, "the new policy")  # An object may hold what a policy cannot.
    if printing:
        sys.stdout.write(text)
        return
    _replace(policy, text)
    clusters = count(sum(len(vpc.clusters) for vpc in survey.vpcs), "cluster")
    say(f"Wrote {policy}, in audit mode: {clusters} found, {count(len(choices), 'choice')} of subnet to make.")
    say("Next: kubetag check" + ("" if policy == DEFAULT_FILE else f" --policy {policy}"))


def _replace(path: Path, text: str) -> None:
    """Whole or not at all. A link is followed, and the file keeps its permissions."""
    if path.exists() and not path.is_file():
        raise BadInput(f"{path}: cannot be written: it is not a regular file")
    target = path.resolve()
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".kubetag-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise BadInput(f"{path}: cannot be written: {error.strerror}") from None


def schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    sys.stdout.write(schema_text())
