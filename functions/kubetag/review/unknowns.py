"""What a draft leaves open, and the values that each of those things could take."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

from kubetag.estate.model import Exit
from kubetag.gate.new_findings import MADE_UP
from kubetag.review.terms import ANY, Ids

T = TypeVar("T")

ANY_EXIT = (Exit.INTERNET, Exit.PRIVATE, Exit.NONE)


class Detour(NamedTuple):
    """Where a table's default route may come to lead."""

    to: Exit
    only_from: Exit | None = None


class Unknowns:
    def __init__(self) -> None:
        self.zones: dict[str, str] = {}
        """A made-up zone for each expression that gives one."""
        self.keys: dict[str, list[str]] = defaultdict(list)
        """For each subnet, how the keys start that it may get."""
        self.tables: dict[Ids, set[Ids]] = defaultdict(set)
        """For some subnets, or the main table of some VPCs, the tables that they may get."""
        self.moved: set[str] = set()
        """The subnets that are sure to get one of those."""
        self.detours: dict[Ids, set[Detour]] = defaultdict(set)
        """For some tables, or all those of some VPCs."""
        self.incomplete: set[str] = set()
        """The VPCs to which code that was not read may add subnets and routes."""
        self.hosts: set[Ids] = set()
        """The VPCs that the subnets may be in whose VPC is unknown."""
        self.has_options = False
        """The draft holds a resource that may not be made, or a tag's value that may be wrong."""

    def tables_for(self, *members: str) -> set[Ids]:
        return {each for key in _with_any(members) for group in self._tables.get(key, ()) for each in group}

    def detours_for(self, table: str, vpc: str) -> set[Detour]:
        return {each for key in _with_any((table, vpc)) for group in self._detours.get(key, ()) for each in group}

    @cached_property
    def _tables(self) -> dict[str, list[set[Ids]]]:
        return _by_id(self.tables)

    @cached_property
    def _detours(self) -> dict[str, list[set[Detour]]]:
        return _by_id(self.detours)


def is_among(resource: str, ids: Ids) -> bool:
    return not ids.isdisjoint(_with_any([resource]))


def _with_any(ids: Iterable[str]) -> Iterator[str]:
    """What the change itself makes is not among what exists already."""
    for each in ids:
        yield from (each,) if MADE_UP.fullmatch(each) else (each, ANY)


def _by_id(groups: dict[Ids, T]) -> dict[str, list[T]]:
    index = defaultdict(list)
    for ids, value in groups.items():
        for each in ids:
            index[each].append(value)
    return index
