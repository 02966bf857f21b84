"""How the cloud controller manager chooses subnets, by version.

With no candidate at all it falls back on the subnet of its own instance. That cannot be known from outside, and
gives one zone at best, so it counts as finding none.
"""

from collections.abc import Callable, Iterable, Sequence

from kubetag import tags as t
from kubetag.controllers.placement import Failure, Model, Placement, Pool, Question, Steps, SubnetVerdict
from kubetag.estate.model import ORDINARY_ZONE, Controller, LoadBalancer, Node, Scheme, Subnet
from kubetag.estate.routing import ROLE_OF


class CloudControllerManager(Model):
    name = "ccm"
    title = "cloud controller manager"
    current = "1.35"
    kinds = ("classic",)
    needs_role = False

    def steps(self, question: Question, pool: Pool) -> Steps:
        role, internal = ROLE_OF[question.scheme], question.scheme is Scheme.INTERNAL

        def ours(subnet: Subnet) -> bool:
            return self.has_cluster_tag(subnet.tags, question.cluster)

        filters: dict[SubnetVerdict, Callable[[Subnet], bool]] = {}
        if question.controller.since(1, 21):
            filters[SubnetVerdict.OTHER_CLUSTER] = lambda subnet: ours(subnet) or not _has_a_cluster_tag(subnet)
        else:
            filters[SubnetVerdict.NO_CLUSTER_TAG] = ours
        if question.controller.since(1, 26, 1):
            filters[SubnetVerdict.EDGE_ZONE] = lambda subnet: subnet.zone_type == ORDINARY_ZONE
        return Steps(
            lambda subnet: internal or subnet.public,
            filters,
            lambda subnet: (role not in subnet.tags, not ours(subnet)),
        )

    def failure(self, winners: Sequence[Subnet], question: Question, pool: Pool) -> Failure | None:
        return None if winners else Failure.NO_SUBNET

    def message(self, placement: Placement) -> str:
        return "could not find any suitable subnets for creating the ELB"

    def has_cluster_tag(self, tags: t.Tags, cluster: str) -> bool:
        return t.cluster_key(cluster) in tags or tags.get(t.LEGACY) == cluster

    def rediscovers(self, controller: Controller) -> bool:
        return True

    def moves(self, controller: Controller, balancer: LoadBalancer) -> bool:
        return balancer.kind == "classic"

    def groups_of(self, node: Node) -> Sequence[tuple[str, ...]]:
        return [node.groups]

    def group_tag(self, question: Question, tagged: Iterable[t.Tags]) -> str:
        key, name = super().group_tag(question, tagged), question.name_in_tags
        return f"{key} or {t.LEGACY}={name}" if any(tags.get(t.LEGACY) == name for tags in tagged) else key

    def group_error(self, question: Question, tagged: int) -> str:
        return f"Multiple {'tagged' if tagged else 'untagged'} security groups found for instance"


def _has_a_cluster_tag(subnet: Subnet) -> bool:
    return any(key.startswith(t.CLUSTER_PREFIX) for key in subnet.tags)


MODEL = CloudControllerManager()
