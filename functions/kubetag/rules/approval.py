"""Which inferred roles a person must approve. The gate refuses what it shows to be harmful; here it cannot tell."""

import hashlib
import json
import shlex
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from kubetag import clock
from kubetag import tags as t
from kubetag.controllers.blockers import is_unreachable
from kubetag.estate.clusters import entries_elsewhere
from kubetag.estate.model import Autoscaler, Scheme, Source, Subnet, Vpc
from kubetag.findings import Change, Finding
from kubetag.policy.in_cluster import AUTO_MODE, KARPENTER
from kubetag.policy.model import ClusterPolicy
from kubetag.rules.base import Context
from kubetag.wording import sentences

_TITLES = {KARPENTER: "Karpenter", AUTO_MODE: "EKS Auto Mode"}


def with_approval(finding: Finding, vpc: Vpc, reason: str, passed: Collection[Change]) -> Finding:
    """Its reference stands for exactly the changes that passed the gate, so that approving writes no other.

    It is shown by itself, with its command, and not under a cause.
    """
    account, region = vpc.read.account, vpc.read.region
    changes = sorted([each.slot, each.old or "", each.new or ""] for each in finding.changes if each in passed)
    reference = hashlib.sha256(json.dumps([account, region, vpc.id, finding.key, changes]).encode()).hexdigest()[:12]
    command = shlex.join(["kubetag", "apply", "--finding", reference, "--account", account, "--region", region])
    fix = sentences(finding.fix, "That needs approval.", reason, "To approve:")
    return finding._replace(fix=fix, command=command, approval=reason, reference=reference, cause=None)


class Approvals:
    """For one VPC as it was read, and the changes that passed the gate."""

    def __init__(self, context: Context, admitted: Iterable[Change]) -> None:
        self._context, self._vpc = context, context.vpc
        self._declared = {c.resource for c in admitted if c.key == t.ELB and c.new in t.ROLE_VALUES and not c.inferred}

    def reason(self, change: Change) -> str | None:
        """What could happen; None if the change needs no approval."""
        context = self._context
        if not (change.inferred and change.key in t.ROLE_KEYS) or context.policy.infer_roles == "always":
            return None
        if change.new is None:
            return self._unknown_classes_here(change.key) or None
        if change.slot in context.memory.had_role or self._is_required(change):
            return None
        node_classes = self._unknown_classes_here(change.key) or self._unknown_elsewhere(change.key)
        first_public = self._first_public if change.key == t.ELB else ""
        return sentences(first_public, node_classes, self._unassociated(change)) or None

    def _is_required(self, change: Change) -> bool:
        tags = self._context.subnets[change.resource].tags
        required = self._context.policy.requirements(change.resource, self._vpc.id, tags)
        return any(entry.tags.get(change.key) == change.new for entry in required)

    @cached_property
    def _first_public(self) -> str:
        context = self._context
        balancers = (each for cluster in context.clusters for each in context.workload_balancers(cluster))
        if any(map(self._is_open, self._vpc.subnets)) or any(b.scheme is Scheme.INTERNET_FACING for b in balancers):
            return ""
        return (
            f"This is the VPC's first {t.ELB}, so a pending Service or Ingress that asks for the internet may become "
            "public. To forbid that, give the public subnets `roles: []` in the policy."
        )

    def _is_open(self, subnet: Subnet) -> bool:
        """Whether somebody has opened it to the clusters' internet-facing load balancers already."""
        chosen = t.has_role(subnet.tags, t.ELB) or subnet.id in self._declared
        visible = (not t.hidden_from(subnet.tags, cluster.name) for cluster in self._context.clusters)
        return chosen and not is_unreachable(subnet) and any(visible)

    def _unassociated(self, change: Change) -> str:
        if self._context.subnets[change.resource].associated or len(self._vpc.tables) < 2:
            return ""
        return (
            "A subnet is on the main route table only by default, so it may yet be associated with another, for which "
            "the role is wrong."
        )

    def _unknown_classes_here(self, key: str) -> str:
        here = [each for each in self._vpc.read.autoscalers if each.vpc == self._vpc.id]
        for cluster in self._context.clusters:
            programs = {each.program for each in here if each.cluster == cluster.name}
            programs |= {AUTO_MODE} & {each.name for each in cluster.protected}
            if unknown := _unknown(cluster.settings, programs):
                return _warning(cluster.settings, cluster.name, unknown, key, "")
            if Source.SECURITY_GROUPS in self._vpc.read.failed and KARPENTER not in cluster.settings.node_classes:
                return f"Security groups could not be read, so Karpenter may run unseen and select subnets by {key}."
        return ""

    def _unknown_elsewhere(self, key: str) -> str:
        """Once a subnet outside a node class's VPC has the role, one that selects by it alone is astray already."""
        read, policy = self._vpc.read, self._context.policy
        tagged = read.role_vpcs.get(key, frozenset())
        if len(tagged) > 1 or self._vpc.id in tagged:
            return ""
        for vpc, name, program in (each for each in self._autoscalers_elsewhere() if tagged <= {each.vpc}):
            settings = policy.cluster_entry(name, read.account, read.region, vpc) or ClusterPolicy(name)
            if program not in settings.node_classes:
                return _warning(settings, name, program, key, f" of {vpc}")
        return ""

    def _autoscalers_elsewhere(self) -> Iterator[Autoscaler]:
        yield from (each for each in self._vpc.read.autoscalers if each.vpc != self._vpc.id)
        for entry in entries_elsewhere(self._vpc, self._context.policy):
            if entry.vpc and (program := _unknown(entry, set())):
                yield Autoscaler(entry.vpc, entry.name, program)


def _unknown(settings: ClusterPolicy, running: set[str]) -> str | None:
    """A program whose node classes are not all known. One that had some, when it was last read, runs too."""
    seen = {program for selector in settings.selectors for program in selector.programs}
    return min((running | seen) - settings.node_classes, default=None)


def _warning(settings: ClusterPolicy, cluster: str, program: str, key: str, where: str) -> str:
    if settings.synced_at is None:
        why = "kubetag has not seen its node classes: `kubetag sync` reads them"
    elif settings.outdated:
        why = f"what `kubetag sync` stored on {clock.stamp(settings.synced_at)} is too old (sync.max_age): run it again"
    else:
        why = "the last `kubetag sync` could not read its node classes"
    return (
        f"{_TITLES[program]} runs in cluster {cluster}{where}, and a node class may select subnets by {key}, so this "
        f"may change where nodes are launched; {why}."
    )
