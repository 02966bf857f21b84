"""The tools that make clusters: how to recognise each from its tags, and what is normal for it."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from kubetag import tags as t
from kubetag.estate.owners import OPENSHIFT_ID


class TeardownTool(StrEnum):
    KOPS = "kops"
    OPENSHIFT = "openshift"
    CAPA = "capa"
    GARDENER = "gardener"
    EKS = "eks"


class Distribution(NamedTuple):
    title: str
    tools: tuple[TeardownTool, ...] = (TeardownTool.KOPS, TeardownTool.OPENSHIFT, TeardownTool.CAPA, TeardownTool.EKS)
    """What deletes such a cluster. Where that is not known, each tool that may."""
    cluster_values: tuple[str, ...] = ()
    """What it writes in cluster tags, besides `owned` and `shared`."""
    unused_actions: tuple[str, ...] = ()
    """Prefixes of calls that its stock control plane role may not make, and does not need."""

    @property
    def deletes_by_tag(self) -> bool:
        return any(tool is not TeardownTool.EKS for tool in self.tools)


DISTRIBUTIONS = {
    "eks": Distribution("EKS", (TeardownTool.EKS,)),
    "kops": Distribution("kops", (TeardownTool.KOPS,)),
    "capa": Distribution("Cluster API", (TeardownTool.CAPA,)),
    "openshift": Distribution("OpenShift", (TeardownTool.OPENSHIFT,), unused_actions=("autoscaling:",)),
    "rosa": Distribution("ROSA", (TeardownTool.OPENSHIFT,), unused_actions=("autoscaling:", "ec2:DescribeTags")),
    "gardener": Distribution("Gardener", (TeardownTool.GARDENER,), cluster_values=("1",)),
    "rke2": Distribution("RKE2", tools=()),
    "kubespray": Distribution("kubespray", tools=(), cluster_values=("member",)),
    "self-managed": Distribution("self-managed"),
    "declared": Distribution("declared in the policy"),
    "tagged": Distribution("named only in tags"),
}

_SHOOT = re.compile(r"shoot--[a-z0-9-]+--[a-z0-9-]+")
_RANCHER_ID = re.compile(r"c-m-[a-z0-9]{8}")


def is_shoot(name: str) -> bool:
    """Gardener's clusters are known by name, even when they hibernate and have no instance."""
    return bool(_SHOOT.fullmatch(name))


def is_rancher_id(name: str) -> bool:
    """Rancher tags an instance with the cluster's id, at times beside the name that its owner chose."""
    return bool(_RANCHER_ID.fullmatch(name))


def is_tools_own_role(tags: t.Tags, key: str) -> bool:
    """Older Gardener gives its subnets the role value `use`, and puts it back. Its controller reads only the key."""
    return tags.get(key) == "use" and any(map(is_shoot, t.cluster_tags(tags)))


def kind_of(name: str, members: Sequence[t.Tags]) -> str:
    """Which tool runs a cluster that EKS does not list, from the tags of its instances and groups."""
    keys = {key for tags in members for key in tags}

    def any_has(key: str, value: str) -> bool:
        return key in keys and any(tags.get(key) == value for tags in members)

    if "aws:eks:cluster-name" in keys:
        return "eks"
    if is_shoot(name):
        return "gardener"
    if "red-hat-managed" in keys:
        return "rosa"
    rke2 = any_has("ClusterType", "rke2") or any(is_rancher_id(key.removeprefix(t.CLUSTER_PREFIX)) for key in keys)
    if rke2 and t.CAPA_CLUSTER_PREFIX + name not in keys:
        return "rke2"
    if any_has(t.cluster_key(name), "member"):
        return "kubespray"
    if OPENSHIFT_ID in keys or (t.LEGACY not in keys and _is_infrastructure_id(name, members)):
        return "openshift"
    if t.CAPA_CLUSTER_PREFIX + name in keys:
        return "capa"
    if t.LEGACY in keys and any(key.startswith(("k8s.io/role/", "kops.k8s.io/")) for key in keys):
        return "kops"
    return "self-managed"


def _is_infrastructure_id(name: str, members: Sequence[t.Tags]) -> bool:
    """OpenShift adds five characters to the cluster's name, and starts the name of each machine with the result."""
    machines = (f"{name}-master-", f"{name}-worker-")
    return len(name.rpartition("-")[2]) == 5 and any(tags.get("Name", "").startswith(machines) for tags in members)
