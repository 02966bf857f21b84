"""What becomes of kubetag's own writes: pending, made, refused by AWS, or reverted by someone. Pure."""

from collections.abc import Collection, Iterable, Mapping

from kubetag.errors import AwsError
from kubetag.estate.model import NETWORK_PARTS, Vpc
from kubetag.findings import Change, Finding
from kubetag.hints import Actor
from kubetag.policy.model import Policy
from kubetag.rules.memory import FIGHT, Hold
from kubetag.state.formats import reported
from kubetag.state.lag import LONGEST_LAG, USUAL_LAG, expect_writes
from kubetag.state.record import Record, Reported, Setback, Written

WEEK = 7 * 86400
QUICK_TRIES = 3
"""A write that has failed this often is reported, whatever the error, and waits for a sweep."""
_FIRST_WAIT, _FIRST_WAIT_IF_LASTING, _LONGEST_WAIT = 60, 1800, 6 * 3600
_UNSEEN = Actor("someone whose CloudTrail event did not reach kubetag")


def intend(record: Record, findings: Iterable[Finding], changes: Collection[Change], run: str, now: float) -> None:
    _withdraw(record, changes)
    slots = {change.slot for change in changes}
    for finding in findings:
        if own := tuple(change for change in finding.changes if change.slot in slots):
            record.pending.append(reported(finding)._replace(refusal=None, run=run, changes=own))
    expect_writes(record, changes, now, USUAL_LAG)


def confirm(record: Record, made: Collection[Change], now: float) -> None:
    """Moves changes that are known to be made from `pending` to `written`, and to the fixes that wait for an alert."""
    record.fixed += _withdraw(record, made)
    expect_writes(record, made, now, LONGEST_LAG)
    for change in made:
        earlier = record.written.get(change.slot)
        strike, guess = earlier.strike if earlier else 0, change.is_guess
        record.written[change.slot] = Written(change.new, now, strike=strike, asked_for=not guess, inferred=guess)
        record.setbacks.pop(change.slot, None)


def abandon(record: Record, unmade: Collection[Change], now: float) -> None:
    """For changes that are known not to be made."""
    _withdraw(record, unmade)
    expect_writes(record, unmade, now, 0)


def back_off(record: Record, failed: Mapping[Change, AwsError], now: float) -> None:
    """Each failure doubles the wait."""
    for change, error in failed.items():
        earlier = record.setbacks.get(change.slot)
        tries = earlier.tries + 1 if earlier else 1
        wait = min(_LONGEST_WAIT, (_FIRST_WAIT_IF_LASTING if error.lasting else _FIRST_WAIT) * 2 ** min(tries - 1, 20))
        record.setbacks[change.slot] = Setback(tries, now + wait, str(error).rstrip("."), error.lasting)


def quick_retries(record: Record) -> dict[str, float]:
    """When each write whose error may pass is next tried."""
    setbacks = record.setbacks.items()
    return {slot: each.retry_at for slot, each in setbacks if not each.lasting and each.tries < QUICK_TRIES}


def settle_pending(record: Record, vpc: Vpc, in_doubt: Collection[str], now: float) -> None:
    """After a crash or an unclear error, a read shows which were made. Those `in_doubt` may yet appear."""
    tags = vpc.tags_by_id() if record.pending else {}
    waiting = [change for finding in record.pending for change in finding.changes]
    confirm(record, [c for c in waiting if c.resource in tags and tags[c.resource].get(c.key) == c.new], now)
    _withdraw(record, [change for change in waiting if change.slot not in in_doubt])


def _withdraw(record: Record, changes: Iterable[Change]) -> list[Reported]:
    """Takes these changes out of `pending`, and returns their findings."""
    slots = {change.slot for change in changes}

    def part(wanted: bool) -> list[Reported]:
        split = ((each, tuple(c for c in each.changes if (c.slot in slots) is wanted)) for each in record.pending)
        return [finding._replace(changes=own) for finding, own in split if own]

    taken, record.pending = part(True), part(False)
    return taken


def find_fights(
    record: Record, vpc: Vpc, policy: Policy, in_doubt: Collection[str], leaving: Collection[str], now: float
) -> list[Hold]:
    """Notes which of our writes were reverted, and returns holds for those reverted twice in a short time.

    `leaving` has the keys of clusters that are being deleted: their teardown rightly removes them.
    """
    tags = vpc.tags_by_id()
    holds = []
    for slot, mark in list(record.written.items()):
        resource, key = slot.split(" ", 1)
        if slot in in_doubt or (resource not in tags and vpc.read.failed.keys() & NETWORK_PARTS):
            continue
        if resource not in tags or (key in leaving and key not in tags[resource] and mark.value is not None):
            del record.written[slot]
        elif not mark.stands:
            continue
        elif tags[resource].get(key) == mark.value:
            if mark.value is None and now > max(mark.strike, mark.at + policy.stale_tags.wait + WEEK):
                del record.written[slot]  # The tags of short-lived clusters would pile up.
        elif now >= mark.strike:
            # A stale tag is removed again only after the long wait, so the week begins then.
            mark.stands, mark.strike = False, now + WEEK + (policy.stale_tags.wait if mark.value is None else 0)
        else:
            holds.append(Hold(vpc.read.account, vpc.read.region, resource, key, FIGHT, mark.actor or _UNSEEN, now))
            del record.written[slot]
    return holds
