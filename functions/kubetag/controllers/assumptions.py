"""What an answer rests on: where each controller and version came from, and what was not checked."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kubetag.controllers.discovery import model_of, version_of
from kubetag.estate.model import BALANCERS, TRACES, Cluster, Controller, Evidence, SdkFeature, Source, Vpc
from kubetag.policy.in_cluster import name_in_tags
from kubetag.wording import listing

UNSEEN = (
    "Subnet annotations and selectors inside a cluster (IngressClassParams, Karpenter, Auto Mode) cannot be seen from "
    "AWS. They override discovery, and may select by these tags; --context reads them."
)
_NOT_CHECKED = "Not checked: the controllers' permissions, quotas, security group rules and network ACLs."
_LIVE = BALANCERS | TRACES | {Source.SECURITY_GROUPS}
_FROM = {
    Evidence.OBJECTS: "from the cluster's objects",
    Evidence.POLICY: "from the policy",
    Evidence.LOAD_BALANCER: "from a live load balancer",
    Evidence.USER_AGENT: "from CloudTrail",
    Evidence.EKS: "from EKS",
    Evidence.DEFAULT: "assumed",
}


class ControllerOrigin(NamedTuple):
    controller: Controller
    source: Evidence
    version_source: Evidence

    @classmethod
    def of(cls, cluster: Cluster, controller: Controller) -> "ControllerOrigin":
        known = (each.get(controller.name, Evidence.DEFAULT) for each in (cluster.sources, cluster.version_sources))
        return cls(controller, *known)

    def to_json(self) -> dict[str, Any]:
        version = version_of(self.controller)
        return {"version": version, "source": self.source, "version_source": self.version_source if version else None}

    def __str__(self) -> str:
        name, version = self.controller.name, version_of(self.controller)
        if alias := name_in_tags(self.controller.flags, ""):
            version = f"{version} as {alias}"
        if version is None:
            return f"{name} ({_FROM[self.source]})"
        if self.source is self.version_source:
            return f"{name} {version} ({_FROM[self.source]})"
        return f"{name} {version} ({_FROM[self.source]}; version {_FROM[self.version_source]})"


def assumptions(clusters: Sequence[Cluster], possible: bool = False) -> list[str]:
    """What "works" and "safe" take for granted. With `possible`, of the controllers that only the gate asks too."""
    running = [(each, c) for each in clusters for c in (each.protected if possible else each.controllers)]
    guessed = dict.fromkeys(_release(controller) for _, controller in running if controller.version is None)
    said = []
    if guessed:
        said.append(f"Assumed: {'; '.join(guessed)}. A cluster's `controllers` in the policy sets versions.")
    unread = (c for each, c in running if not (c.flags or each.settings.from_objects))
    if flagged := sorted({controller.name for controller in unread if model_of(controller).takes_flags}):
        said.append(f"Assumed: {listing(flagged)} runs with default flags, under the cluster's own name.")
    return [*said, _NOT_CHECKED] if clusters else []


def _release(controller: Controller) -> str:
    return " ".join(filter(None, [model_of(controller).title, version_of(controller), f"({controller.name})"]))


def caveats(places: Iterable[tuple[Vpc, Cluster]]) -> list[str]:
    """What the answers could not take into account."""
    places = list(places)
    vpcs = list({id(vpc): vpc for vpc, _ in places}.values())
    notes = [] if all(cluster.settings.from_objects for _, cluster in places) else [UNSEEN]
    if absent := sorted({source for vpc in vpcs for source in vpc.read.absent & _LIVE}):
        notes.append(f"The snapshot has no {listing(absent, 8)}, so what they would show was not checked.")
    if unrouted := sorted({subnet.id for vpc in vpcs for subnet in vpc.subnets if subnet.table is None}):
        notes.append(f"No route table is visible for {listing(unrouted)}, so their routes were not checked.")
    if any(SdkFeature.INBOUND in vpc.read.sdk_lacks for vpc in vpcs):
        notes.append("The AWS SDK was too old to show which subnets drop inbound connections.")
    return notes
