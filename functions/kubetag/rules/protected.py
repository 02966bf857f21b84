"""What is never written, restored or removed."""

import re

from kubetag import tags as t
from kubetag.estate.deletion import means_owned
from kubetag.findings import Change
from kubetag.refusal import Reason, Refusal

DECLARABLE = (t.CNI, t.KARPENTER_DISCOVERY)
"""Protected, but the policy may require them of a subnet or a VPC. They are then added and undone, never replaced."""

_BALANCER_TEXT = re.compile(r"(?! )[\w .:/=+@-]*(?<! )")
_KEYS = (t.LEGACY, "Name", t.CNI, t.UNMANAGED, "openshiftClusterID", "red-hat-managed")
_TRACKING_PREFIXES = (
    "aws:",
    "eks:",
    "karpenter.sh/",
    "karpenter.k8s.aws/",
    "elbv2.k8s.aws/",
    "ingress.k8s.aws/",
    "service.k8s.aws/",
    "gateway.k8s.aws",
    "ingress.eks.amazonaws.com/",
    "service.eks.amazonaws.com/",
    t.CAPA_PREFIX,
)


def is_protected_key(key: str) -> bool:
    return key in _KEYS or key.lower().startswith(_TRACKING_PREFIXES)


def is_reserved_label(key: str) -> bool:
    """Labels never help to identify a resource, so no key that some controller reads can be one."""
    return is_protected_key(key) or key.startswith(("kubernetes.io/", "k8s.io/role/", "kops.k8s.io/"))


def protection(change: Change, tags: t.Tags) -> Refusal | None:
    """Why this change to a resource with these tags is never made; None if it may be."""
    if any(means_owned(change.key.removeprefix(t.CLUSTER_PREFIX), value) for value in (change.old, change.new)):
        return Refusal(Reason.OWNED)
    if _has_protected_key(change):
        return Refusal(Reason.PROTECTED_KEY, change.key)
    if change.is_label and not all(map(_BALANCER_TEXT.fullmatch, (change.key, change.new or ""))):
        return Refusal(Reason.BAD_CHARACTERS)
    if change.resource.startswith(("sg-", "i-")):
        return Refusal(Reason.PROTECTED_RESOURCE)
    if change.on_subnet and t.UNMANAGED in tags:
        return Refusal(Reason.UNMANAGED)
    if change.old == t.SHARED and t.LEGACY in tags and change.key.startswith(t.CLUSTER_PREFIX):
        return Refusal(Reason.GUARDS_FROM_KOPS)
    if change.old is None and tags.get(change.key, change.new) != change.new:
        return Refusal(Reason.OVERWRITES, change.key)
    return None


def _has_protected_key(change: Change) -> bool:
    if change.is_label:
        return is_reserved_label(change.key)
    if change.key in DECLARABLE and change.resource.startswith(("subnet-", "vpc-")):
        return change.inferred or None not in (change.old, change.new)
    return is_protected_key(change.key)
