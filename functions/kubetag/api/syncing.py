"""Storing what is inside a cluster in the deployment's table, for the functions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kubetag.api.objects import ObjectSource, survey_with_objects
from kubetag.api.objects_joined import sites
from kubetag.api.scope import Progress, Scope, quiet
from kubetag.api.status import facts_json
from kubetag.aws.state import StateTable
from kubetag.errors import KubetagError
from kubetag.gate.admit import NEEDS
from kubetag.kube.facts import facts
from kubetag.policy.facts import Facts
from kubetag.policy.model import Policy
from kubetag.report.model import CLEAN, INCOMPLETE, unread


class Synced(NamedTuple):
    facts: Facts
    """As they are now stored."""
    errors: list[str]
    """The kinds that could not be listed."""

    @property
    def status(self) -> int:
        return INCOMPLETE if self.errors else CLEAN

    def to_json(self) -> dict[str, Any]:
        return facts_json(self.facts) | {"errors": self.errors}


def sync(
    policy: Policy | None = None,
    objects: ObjectSource | None = None,
    *,
    profiles: Sequence[str] = (),
    regions: Sequence[str] = (),
    accounts: Sequence[str] = (),
    progress: Progress = quiet,
) -> Synced:
    """Reads one cluster, by default the current context's, and stores its facts with the time."""
    scope = Scope(policy or Policy(), profiles, regions, accounts)
    source = (objects or ObjectSource())._replace(only_this_cluster=True)
    ((stored, present, coming),) = sites(survey_with_objects(scope, source, progress=progress))
    around = present.vpc.around
    if failed := [f"{unread(around, each)}: {why}" for each, why in around.failed.items() if each in NEEDS]:
        raise KubetagError(f"nothing was stored. {'; '.join(failed)}")
    found = facts(present, coming, stored.listed)
    if not stored.listed and found.controllers and all(each.name != "lbc" for each in found.controllers):
        # Writes rest on this for days, and a file may simply leave the Deployments out.
        found = found._replace(
            controllers=None, external_tags=None, pinned=None, unknown=(*found.unknown, "the controllers")
        )
    return Synced(_table(scope, around.account, around.region).store_facts(found), stored.problems())


def _table(scope: Scope, account: str, region: str) -> StateTable:
    found, doubt = scope.deployments.covering(account, region, everywhere=True)
    if found is None:
        raise KubetagError(f"nothing was stored, as no deployment was found: {doubt or 'run `cdk deploy` first'}")
    return found.table
