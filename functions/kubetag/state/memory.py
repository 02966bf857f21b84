"""Turns a VPC's record into what the rules may know. Pure."""

from collections.abc import Iterable

from kubetag import clock
from kubetag.estate.evidence import with_user_agents
from kubetag.estate.model import TRACES, Controller, Vpc
from kubetag.policy.model import Policy
from kubetag.rules.memory import Hold, Memory
from kubetag.state.quiet import quiet_at, quiet_time
from kubetag.state.record import Record

RESTORE_WITHIN = 7 * 86400
"""A role that has been gone for longer is inferred anew, not restored."""


def as_remembered(vpc: Vpc, record: Record, policy: Policy) -> Vpc:
    """With the programs that were seen to run, and without the deleted clusters that the policy still lists."""
    seen = {name: Controller.parse(each.controller) for name, each in record.controllers.items()}
    deleted = {
        cluster.name
        for cluster in vpc.clusters
        if not cluster.live and cluster.name in record.clusters
        if not policy.declares(cluster.name, vpc.read.account, vpc.read.region, deleted=True)
    }
    if deleted and not TRACES & vpc.read.unread:
        vpc = vpc._replace(clusters=tuple(each for each in vpc.clusters if each.name not in deleted))
    if unseen := [each for each in record.autoscalers if each not in vpc.read.autoscalers]:
        vpc = vpc._replace(read=vpc.read._replace(autoscalers=(*vpc.read.autoscalers, *unseen)))
    return with_user_agents(vpc, seen) if seen else vpc


def recall(record: Record, policy: Policy, now: float, holds: Iterable[Hold] = ()) -> Memory:
    """What holds for a person at the command line too."""
    gone = {name: seen.gone for name, seen in record.clusters.items() if seen.gone}
    return Memory(
        written={slot: mark.value for slot, mark in record.written.items() if mark.stands and mark.value is not None},
        inferred=frozenset(slot for slot, mark in record.written.items() if mark.inferred),
        likely_inferred=frozenset(slot for slot, mark in record.written.items() if not mark.asked_for),
        had_role=frozenset(slot for slot, seen in record.roles.items() if now - seen < RESTORE_WITHIN),
        deleted=frozenset(gone),
        holds={hold.slot: hold for hold in holds},
        departing=frozenset(name for name in gone if now - gone[name] < policy.stale_tags.wait_after_delete),
        untraced_since=record.untraced,
        seen_deleted=frozenset(name for name in gone if record.clusters[name].eks),
    )


def with_waits(memory: Memory, record: Record, policy: Policy, now: float) -> Memory:
    """Adds what only the functions wait for."""
    wait, changing = quiet_time(policy.alerts), ""
    if policy.enforcing and record.read_at < quiet_at(record, policy.alerts):
        changing = (
            f"it waits until the VPC's subnets, routes and their tags have been unchanged for {policy.alerts.settle} "
            f"seconds (alerts.settle), and they are known to be so only since {clock.stamp(record.unchanged_since)}. "
            "`kubetag apply` does not wait, nor does a new tag that the policy declares."
        )
    return memory._replace(
        unsettled=frozenset(each for each, since in record.unassociated.items() if now - since < wait),
        changing=changing,
        removed=frozenset([*record.removed, *(slot for slot, mark in record.written.items() if not mark.stands)]),
        postponed={
            slot: f"the call failed: {setback.why}. It is not tried again before {clock.stamp(setback.retry_at)}."
            for slot, setback in record.setbacks.items()
            if now < setback.retry_at
        },
    )
