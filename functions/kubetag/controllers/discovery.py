"""Puts every question that matters to the right model."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from kubetag import tags as t
from kubetag.controllers import auto_mode, ccm, lbc
from kubetag.controllers.placement import Model, Placement, Question
from kubetag.estate.clusters import described, names_in_tags
from kubetag.estate.evidence import with_sign_of
from kubetag.estate.model import Cluster, Controller, Evidence, LoadBalancer, Scheme, Subnet, Vpc
from kubetag.estate.typos import intended_key
from kubetag.policy.in_cluster import CLUSTER_NAME_FLAG
from kubetag.policy.model import Policy

MODELS: dict[str, Model] = {model.name: model for model in (lbc.MODEL, ccm.MODEL, auto_mode.MODEL)}

Placements = dict[Question, Placement]

_STRANGER = "\0"
"""The name of a cluster that no tag can hold."""


def model_of(controller: Controller) -> Model:
    return MODELS[controller.name]


def discover(subnets: Sequence[Subnet], question: Question) -> Placement:
    model = model_of(question.controller)
    return model.place(subnets, question, model.pool(subnets, question))


class Discovery:
    """Gives the answers of `discover` for many clusters, without going through all the subnets for each.

    A subnet that does not name a cluster looks to it as it does to a stranger. So its winners are among a stranger's
    winners and the subnets that name it.
    """

    def __init__(self, subnets: Sequence[Subnet]) -> None:
        self._subnets = subnets
        self._placements: Placements = {}

    def place(self, question: Question) -> Placement:
        placement = self._placements.get(question)
        if placement is None:
            placement = self._placements[question] = self._work_out(question)
        return placement

    def _work_out(self, question: Question) -> Placement:
        if question.cluster == _STRANGER:
            return discover(self._subnets, question)
        flags = tuple(flag for flag in question.flags if not flag.startswith(CLUSTER_NAME_FLAG))
        general = self.place(question._replace(cluster=_STRANGER, flags=flags))
        shortlist = [*general.winners, *self._naming.get(question.name_in_tags, ())]
        return general.model.place(self._subnets, question, general.pool, shortlist)

    @cached_property
    def _naming(self) -> dict[str, list[Subnet]]:
        naming: dict[str, list[Subnet]] = {}
        for subnet in self._subnets:
            for name in names_on(subnet.tags.items()):
                naming.setdefault(name, []).append(subnet)
        return naming


def names_on(tags: Iterable[tuple[str, str]]) -> set[str]:
    """Every name under which a controller could find these tags to be its cluster's."""
    return {
        value if key == t.LEGACY else key.removeprefix(t.CLUSTER_PREFIX)
        for key, value in tags
        if key == t.LEGACY or key.startswith(t.CLUSTER_PREFIX)
    }


def ask(cluster: Cluster, controller: Controller, kind: str, scheme: Scheme, dualstack: bool = False) -> Question:
    both, flags = dualstack and model_of(controller).makes_dualstack, controller.flags
    return Question(cluster.name, controller._replace(flags=()) if flags else controller, kind, scheme, both, flags)


def questions(cluster: Cluster, dualstack: bool = True, possible: bool = False) -> Iterator[Question]:
    """With `possible`, also for the controllers that the cluster only might run."""
    for controller in cluster.protected if possible else cluster.controllers:
        model = model_of(controller)
        for scheme in Scheme:
            for kind in model.kinds:
                for both in (False, True) if dualstack and model.makes_dualstack else (False,):
                    yield ask(cluster, controller, kind, scheme, both)


def simulate(subnets: Sequence[Subnet], clusters: Iterable[Cluster], possible: bool = False) -> Placements:
    discovery = Discovery(subnets)
    asked = (question for cluster in clusters for question in questions(cluster, possible=possible))
    return {question: discovery.place(question) for question in asked}


def questions_for(balancer: LoadBalancer, cluster: Cluster) -> list[Question]:
    """Those whose answer may have placed a live load balancer, the likeliest first; none if its owner has no model."""
    model = MODELS.get(balancer.owner or "")
    if model is None or balancer.kind == "gateway":
        return []
    installs = [each for each in cluster.protected if each.name == model.name] or [Controller(model.name)]
    kind = balancer.kind if balancer.kind in model.kinds else model.kinds[-1]
    asked = [ask(cluster, each, kind, balancer.scheme, balancer.dualstack) for each in installs]
    return [each for each in asked if each.name_in_tags == balancer.cluster] or asked


def question_for(balancer: LoadBalancer, cluster: Cluster) -> Question | None:
    return next(iter(questions_for(balancer, cluster)), None)


def rediscovers(controller: Controller) -> bool:
    """Whether it runs discovery again for load balancers that exist, and acts on the answer."""
    return model_of(controller).rediscovers(controller)


def all_clusters(vpc: Vpc, policy: Policy, without: Collection[str] = ()) -> list[Cluster]:
    """Every cluster that may read this VPC's tags: live, declared, or merely named there, but not by a typo."""
    known = {cluster.name: cluster for cluster in vpc.clusters}
    owners = {(each.cluster, each.owner) for each in vpc.balancers if each.cluster not in known}
    clusters = list(known.values())
    aliases = {alias for cluster in clusters for alias in cluster.settings.aliases}
    for name in sorted(names_in_tags(vpc) - known.keys() - aliases - set(without)):
        made = {owner for owned, owner in owners if owned == name}
        if made or not intended_key(t.cluster_key(name), known, vpc.read.traces):
            cluster = described(name, "tagged", vpc, policy)
            for owner in (each for each in MODELS if each in made):
                cluster = with_sign_of(cluster, Controller(owner), Evidence.LOAD_BALANCER)
            clusters.append(cluster)
    return clusters


def version_of(controller: Controller) -> str | None:
    """The release that is modelled. EKS Auto Mode has none."""
    return controller.release or model_of(controller).current
