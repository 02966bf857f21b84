"""Where a controller cannot tell which of a node's security groups to open to load balancers."""

from collections.abc import Iterator
from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers.discovery import model_of
from kubetag.controllers.placement import Question
from kubetag.estate.model import Cluster, Vpc, label_of
from kubetag.wording import listing


class AmbiguousGroups(NamedTuple):
    groups: tuple[str, ...]
    """Those of one network interface."""
    tagged: tuple[str, ...]
    """Those that the controller takes for the cluster's: none, or several."""
    nodes: list[str]
    tag: str
    """What it goes by, in words."""
    error: str
    fix: str


def ambiguous_groups(vpc: Vpc, cluster: Cluster, question: Question) -> Iterator[AmbiguousGroups]:
    model, crowded = model_of(question.controller), dict[tuple[str, ...], list[str]]()
    # Control plane nodes are no targets, unless there are no others.
    for node in [node for node in cluster.nodes if not node.control_plane] or cluster.nodes:
        for groups in model.groups_of(node):
            if len(groups) > 1:
                crowded.setdefault(groups, []).append(node.id)
    tags = {group.id: group.tags for group in vpc.security_groups} if crowded else {}
    for groups, nodes in crowded.items():
        tagged = {group: tags[group] for group in groups if model.is_cluster_group(tags.get(group, {}), question)}
        # A group that was not read, such as one shared from another VPC, may be the tagged one.
        if len(tagged) == 1 or not (tagged or tags.keys() >= set(groups)):
            continue
        if error := model.group_error(question, len(tagged)):
            tag = model.group_tag(question, tagged.values())
            yield AmbiguousGroups(groups, tuple(tagged), nodes, tag, error, _fix(cluster, tagged, tag))


def _fix(cluster: Cluster, tagged: dict[str, t.Tags], tag: str) -> str:
    if own := next((group for group in tagged if tagged[group].get("aws:eks:cluster-name") == cluster.name), None):
        others = listing((label_of(group, tags) for group, tags in tagged.items() if group != own), 4)
        return f"Remove {tag} from {others}, or take {own} off the nodes. EKS puts the tag back on {own}."
    return f"{'Leave' if tagged else 'Put'} {tag} on exactly one: the group that is to admit load balancer traffic."
