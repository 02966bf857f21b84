"""Storing what is inside a cluster in the deployment's table, for the functions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kubetag.aws.deployment import FunctionFeature
from kubetag.errors import KubetagError
from kubetag.gate.safety import NEEDS
from kubetag.kube.model.facts import facts
from kubetag.kube.read.join import views
from kubetag.kube.read.source import ObjectSource
from kubetag.kube.read.survey import survey_with_objects
from kubetag.operate.deployments import Deployments
from kubetag.operate.status import facts_json
from kubetag.policy.facts import Facts
from kubetag.policy.model import Policy
from kubetag.report.model import CLEAN, INCOMPLETE, unread
from kubetag.survey.scope import Progress, Scope, quiet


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
    ((stored, present, coming),) = views(survey_with_objects(scope, source, progress=progress))
    read = present.vpc.read
    if failed := [f"{unread(read, each)}: {why}" for each, why in read.failed.items() if each in NEEDS]:
        raise KubetagError(f"nothing was stored. {'; '.join(failed)}")
    found = facts(present, coming, stored.listed)
    if not stored.listed and found.controllers and all(each.name != "lbc" for each in found.controllers):
        # Writes rest on this for days, and a file may simply leave the Deployments out.
        found = found._replace(
            controllers=None, external_tags=None, pinned=None, unknown=(*found.unknown, "the controllers")
        )
    deployment, doubt = Deployments(scope).covering(read.account, read.region, everywhere=True)
    if deployment is None:
        raise KubetagError(f"nothing was stored, as no deployment was found: {doubt or 'run `cdk deploy` first'}")
    deployment.require(FunctionFeature.SYNCED_FACTS)
    return Synced(deployment.table.store_facts(found), stored.problems())
