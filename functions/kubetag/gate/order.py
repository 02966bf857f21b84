"""Groups changes into API calls, and finds an order in which every state between them is safe."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import TypeVar

from kubetag.controllers.grouping import grouped
from kubetag.findings import Change
from kubetag.wording import tag_command

Call = tuple[Change, ...]
"""One API call: the same tags, all written or all removed, on one or more resources."""

MAX_DEAD_ENDS = 50
S = TypeVar("S")
_SLOT = attrgetter("slot")


def flat(calls: Iterable[Call]) -> list[Change]:
    return list(chain(*calls))


def by_tags(changes: Iterable[Change]) -> list[Call]:
    """Resources that get the same tags share a call. AWS tags load balancers one at a time."""
    per_resource = grouped(sorted(changes, key=_SLOT), lambda change: (change.resource, change.new is None))
    return _merged(per_resource, lambda call: (frozenset(map(_tag, call)), call[0].is_label and call[0].resource))


def by_resources(changes: Iterable[Change]) -> list[Call]:
    """Tags that go on the same resources share a call. A tag that must appear everywhere at once needs this."""
    per_tag = grouped(sorted(changes, key=_SLOT), _tag)
    return _merged(per_tag, lambda call: (frozenset(change.resource for change in call), call[0].new is None))


def as_command(call: Call, region: str) -> str:
    """For the AWS CLI."""
    removal = call[0].new is None
    tags = {change.key: (change.old if removal else change.new) or "" for change in call}
    return tag_command(dict.fromkeys(change.resource for change in call), tags, region, removal)


def ordered(changes: Sequence[Change], start: S, step: Callable[[S, Call], S | None]) -> list[Call] | None:
    """Calls that lead from `start` through states that `step` accepts; None if none were found."""
    for calls in dict.fromkeys((tuple(by_tags(changes)), tuple(by_resources(changes)))):
        if (order := _search(calls, start, step)) is not None:
            return order
    return None


def _search(calls: Sequence[Call], start: S, step: Callable[[S, Call], S | None]) -> list[Call] | None:
    """Depth first, with its own stack, as there can be thousands of calls."""
    made: dict[int, None] = {}
    dead_ends: set[frozenset[int]] = set()
    stack = [(start, iter(range(len(calls))))]
    while len(made) < len(calls):
        state, untried = stack[-1]
        for n in untried:
            known_dead = n in made or (dead_ends and frozenset([*made, n]) in dead_ends)
            if not known_dead and (reached := step(state, calls[n])) is not None:
                made[n] = None
                stack.append((reached, iter(range(len(calls)))))
                break
        else:
            dead_ends.add(frozenset(made))
            if not made or len(dead_ends) == MAX_DEAD_ENDS:
                return None
            made.popitem()
            stack.pop()
    return [calls[n] for n in made]


def _tag(change: Change) -> tuple[str, str | None, bool]:
    return change.key, change.old if change.new is None else change.new, change.new is None


def _merged(groups: list[list[Change]], key: Callable[[list[Change]], Hashable]) -> list[Call]:
    return [tuple(chain(*alike)) for alike in grouped(groups, key)]
