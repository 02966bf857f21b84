"""Brings a VPC's record up to date with events and with a read. Pure."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from kubetag.estate.autoscalers import first_roles
from kubetag.estate.model import BALANCERS, NETWORK, NETWORK_PARTS, TRACES, Vpc
from kubetag.hints import Aspect, Hint
from kubetag.policy.model import Policy
from kubetag.rules.base import Context
from kubetag.rules.memory import Hold
from kubetag.rules.stale_cluster_tag import untraced
from kubetag.state import lag, quiet, writes
from kubetag.state.memory import RESTORE_WITHIN, as_remembered, recall
from kubetag.state.record import Record, SeenCluster, SeenController
from kubetag.tags import CLUSTER_PREFIX, ROLE_KEYS, cluster_key, has_role

_FORGET_CLUSTER = 90 * 86400
_FORGET_CONTROLLER = 30 * 86400
_MOST_REMOVED = 2000
_MOST_NEIGHBOURS = 20


class Observation(NamedTuple):
    fights: Sequence[Hold] = ()
    """Holds for the tags that have now been reverted twice."""
    retry_at: float | None = None
    """Set if the read does not show what a recent call did: when to read again."""


def note_events(record: Record, hints: Sequence[Hint], policy: Policy, now: float) -> None:
    """Remembers who acted and to what effect, even if the VPC is not read until later."""
    if not hints:
        return
    if now - record.event_at >= policy.alerts.settle:
        record.streak = 0
    record.streak += len(hints)
    record.event_at = now
    for hint in sorted(hints, key=lambda hint: hint.time):
        record.note_actor(hint.actor, hint.name)
        lag.expect_event(record, hint, now)
        if hint.building:
            record.built_at = now
        if hint.tagging:
            _note_tags(record, hint)
        if hint.name == "DeleteCluster":
            record.clusters |= {name: SeenCluster(eks=True) for name in hint.resources if name not in record.clusters}
        if hint.cluster and hint.controller:
            record.controllers[hint.cluster] = SeenController(hint.controller, now)


def _note_tags(record: Record, hint: Hint) -> None:
    for slot, mark in record.written.items():
        if hint.touches(*slot.split(" ", 1)):
            mark.actor = hint.actor
    tags = [effect for effect in islice(lag.effects_of(hint), _MOST_REMOVED) if effect.aspect is Aspect.TAG]
    written = [each for each in tags if each.value is not None and not each.negated]
    for each in written:
        # Whoever sets a tag of ours later makes it theirs. An earlier event may be that of `kubetag apply` itself.
        if (own := record.written.get(f"{each.resource} {each.name}")) and hint.time > own.at + lag.USUAL_LAG:
            own.asked_for, own.inferred = True, False
    removed = {f"{each.resource} {each.name}" for each in tags if each.value is None or each.negated}
    record.removed = sorted(removed.union(record.removed))[:_MOST_REMOVED] if removed else record.removed
    _restart_stale_wait(record, (each.name for each in written))


def _restart_stale_wait(record: Record, keys: Iterable[str]) -> None:
    """Whoever sets the tag of a cluster that is gone means to make it again."""
    for name in {key.removeprefix(CLUSTER_PREFIX) for key in keys if key.startswith(CLUSTER_PREFIX)}:
        record.untraced.pop(name, None)
        if (seen := record.clusters.get(name)) and seen.gone:
            record.clusters[name] = seen._replace(eks=False)


def is_outdated(record: Record, read_at: float) -> bool:
    """Whether someone has read or written the VPC since this read began, or may have."""
    return bool(record.pending) or max([record.read_at, *(mark.at for mark in record.written.values())]) > read_at


def observe(record: Record, vpc: Vpc, policy: Policy, read_at: float, now: float) -> Observation:
    """The read began at `read_at`. What could not be read changes nothing."""
    failed = vpc.read.failed.keys()
    record.label, record.read_at = vpc.label, read_at
    record.controllers = {name: seen for name, seen in record.controllers.items() if now - seen.at < _FORGET_CONTROLLER}
    if failed & (NETWORK | TRACES):
        return Observation()
    record.unassociated = {s.id: record.unassociated.get(s.id, now) for s in vpc.subnets if not s.associated}
    _observe_clusters(record, vpc, policy, read_at)
    _observe_autoscalers(record, vpc)
    vpc = as_remembered(vpc, record, policy)
    _observe_roles(record, vpc, read_at)
    _restart_stale_wait(record, (key for _, key in quiet.observe_network(record, vpc, now)))
    if failed & BALANCERS:
        return Observation()
    missing = lag.unmet(record, vpc, read_at)
    if not missing and read_at >= quiet.quiet_at(record, policy.alerts):
        record.removed = []
    associations = (each for table in vpc.tables for each in table.associations)
    record.members = [*(subnet.id for subnet in vpc.subnets), *associations, *(each.id for each in vpc.balancers)]
    if not failed & NETWORK_PARTS:
        _observe_untraced(record, vpc, policy, read_at)
    in_doubt = {f"{each.effect.resource} {each.effect.name}" for each in missing}
    writes.settle_pending(record, vpc, in_doubt, read_at)
    leaving = {cluster_key(name) for name in Context(vpc, policy, now, recall(record, policy, now)).leaving}
    fights = writes.find_fights(record, vpc, policy, in_doubt, leaving, read_at)
    return Observation(fights, record.flooded_until if read_at < record.flooded_until else lag.next_try(missing, now))


def _observe_autoscalers(record: Record, vpc: Vpc) -> None:
    """Those here while their cluster lives; and while a first role may hang on them, a few elsewhere."""
    read, names = vpc.read, {cluster.name for cluster in vpc.clusters}
    known = dict.fromkeys([*record.autoscalers, *read.autoscalers])
    here = [each for each in known if each.vpc == vpc.id and each.cluster in names]
    others = (each for each in known if each.vpc != vpc.id and (each.cluster in read.traces or not read.whole_region))
    record.autoscalers = [*here, *islice(others, _MOST_NEIGHBOURS if first_roles(vpc) else 0)]


def _observe_roles(record: Record, vpc: Vpc, now: float) -> None:
    record.roles = {slot: seen for slot, seen in record.roles.items() if now - seen < RESTORE_WITHIN}
    record.roles |= {f"{each.id} {key}": now for each in vpc.subnets for key in ROLE_KEYS if has_role(each.tags, key)}


def _observe_clusters(record: Record, vpc: Vpc, policy: Policy, now: float) -> None:
    """A deleted cluster is not forgotten while the policy lists it, as that would bring it back."""
    live = {cluster.name: SeenCluster(eks=cluster.kind == "eks") for cluster in vpc.clusters if cluster.live}
    gone = {name: (seen.eks, seen.gone or now) for name, seen in record.clusters.items()}
    record.clusters = {
        name: SeenCluster(eks, at)
        for name, (eks, at) in gone.items()
        if now - at < _FORGET_CLUSTER or policy.declares(name, vpc.read.account, vpc.read.region)
    }
    record.clusters |= live


def _observe_untraced(record: Record, vpc: Vpc, policy: Policy, now: float) -> None:
    """An event's read can show that a cluster exists, but only a whole region's that there is no sign of it."""
    names = untraced(Context(vpc, policy, now, recall(record, policy, now)))
    known = {name: since for name, since in record.untraced.items() if name in names}
    record.untraced = dict.fromkeys(names, now) | known if vpc.read.whole_region else known
    # Once a deleted cluster's tags are gone, any that come later are not its leftovers.
    _restart_stale_wait(record, (cluster_key(name) for name in record.clusters.keys() - names.keys()))
