"""Reads lag behind writes. This keeps what recent calls did, ours and others', and checks a read against it. Pure."""

from collections.abc import Iterable, Iterator
from itertools import islice

from kubetag.controllers.grouping import by_key
from kubetag.estate.model import Exit, Vpc
from kubetag.findings import Change
from kubetag.hints import Aspect, ExpectedState, Hint
from kubetag.state.record import Expected, Record
from kubetag.tags import counted

USUAL_LAG = 30
"""How far behind a read is taken to be when no event says otherwise."""
LONGEST_LAG = 300
"""AWS advises waiting up to about five minutes. After that the read is believed: the event was overtaken."""
_MOST_EXPECTED = 2000
_FIRST_RETRY = 15
_NETWORK = ("subnet-", "rtb-", "rtbassoc-", "igw-", "nat-")


def expect_event(record: Record, hint: Hint, now: float) -> None:
    at = min(hint.time or now, now)
    if at + LONGEST_LAG > now:
        _expect(record, (Expected(effect, at, at + LONGEST_LAG) for effect in effects_of(hint)), now)


def effects_of(hint: Hint) -> Iterator[ExpectedState]:
    for effect in hint.effects:
        for resource in [effect.resource] if effect.resource else hint.resources:
            yield effect._replace(resource=resource)


def expect_writes(record: Record, changes: Iterable[Change], now: float, seconds: float) -> None:
    """With no seconds, they are expected no more."""
    effects = (ExpectedState(change.resource, Aspect.TAG, change.new, change.key) for change in changes)
    _expect(record, (Expected(effect, int(now), now + seconds, ours=True) for effect in effects), now)


def _expect(record: Record, more: Iterable[Expected], now: float) -> None:
    by_resource = by_key(record.expected, lambda each: each.effect.resource)
    for new in islice(more, _MOST_EXPECTED + 1):
        known = by_resource.get(new.effect.resource, [])
        rivals = [each for each in known if _same_thing(each.effect, new.effect)]
        if not new.ours and any(each.effect != new.effect and not each.ours for each in rivals):
            _note_change(record, new)  # Something was done and undone, which no read need ever show.
        if not any(each.at > new.at for each in rivals):
            # Times are in whole seconds, so two events of one second could be in either order. Both are kept.
            beaten = [each for each in rivals if each.at < new.at or each.ours or new.ours or each.effect == new.effect]
            by_resource[new.effect.resource] = [*(each for each in known if each not in beaten), new]
    live = sorted((each for known in by_resource.values() for each in known if each.until > now), key=lambda e: e.at)
    record.expected = live[-_MOST_EXPECTED:]
    if len(live) > _MOST_EXPECTED:
        record.flooded_until = max(each.until for each in live)


def _same_thing(one: ExpectedState, other: ExpectedState) -> bool:
    if {one.aspect, other.aspect} == {Aspect.TAG, Aspect.ANY_TAG}:
        return True
    return (one.aspect, one.name) == (other.aspect, other.name)


def _note_change(record: Record, expected: Expected) -> None:
    if expected.effect.resource.startswith(_NETWORK):
        record.unchanged_since = max(record.unchanged_since, expected.at)


def unmet(record: Record, vpc: Vpc, read_at: float) -> list[Expected]:
    """What the read should show and does not. A change to the network among them restarts its wait."""
    record.expected = [each for each in record.expected if each.until > read_at]
    if not record.expected:
        return []
    view = _View(vpc)
    found = [each for each in record.expected if not view.shows(each.effect)]
    for each in found:
        _note_change(record, each)
    return found


def next_try(missing: Iterable[Expected], now: float) -> float | None:
    """After 15 seconds, then after 1 and 4 minutes, and when the last of them runs out."""
    return max((min(each.until, max(now + _FIRST_RETRY, now + 3 * (now - each.at))) for each in missing), default=None)


class _View:
    def __init__(self, vpc: Vpc) -> None:
        self._tags = vpc.tags_by_id()
        self._associations = {each for table in vpc.tables for each in table.associations}
        self._tables = {table.id: table for table in vpc.tables}
        self._table_of = {subnet.id: subnet.table.id for subnet in vpc.subnets if subnet.table}
        self._clusters = {cluster.name for cluster in vpc.clusters if cluster.live and not cluster.deleting}

    def shows(self, effect: ExpectedState) -> bool:
        resource, wanted = effect.resource, effect.value is not None
        if effect.aspect is Aspect.EXISTS:
            return (resource in self._tags or resource in self._associations) == wanted
        if effect.aspect is Aspect.CLUSTER:
            return (resource in self._clusters) == wanted
        if resource not in self._tags:
            return True  # One call can name the resources of many VPCs.
        if effect.aspect is Aspect.TAG:
            return (self._tags[resource].get(effect.name) == effect.value) != effect.negated
        if effect.aspect is Aspect.ANY_TAG:
            return not counted(self._tags[resource])
        if effect.aspect is Aspect.TABLE:
            return self._table_of.get(resource) == effect.value
        if table := self._tables.get(resource):
            return effect.value in table.targets if wanted else table.exit is Exit.NONE
        return True
