"""A journal entry: one API call, recorded before it is made."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from kubetag import clock
from kubetag.findings import Change
from kubetag.wording import glimpse

JOURNAL_VERSION = 1
ACCOUNT_ID = r"[0-9]{12}"
REGION_NAME = r"[a-z]{2,4}(-[a-z]+)+-[0-9]+"


def new_run_id() -> str:
    """Sorts by time."""
    return f"{clock.stamp(clock.now()).replace('-', '').replace(':', '')}-{os.urandom(4).hex()}"


class Entry(NamedTuple):
    run: str
    number: int
    """The calls of a run are numbered from 0."""
    time: str
    account: str
    region: str
    vpc: str
    cause: str
    changes: tuple[Change, ...]
    outcome: str = "intended"
    """Then `written`, or `failed` if AWS refused. After a crash or another error the call may have been made."""

    def to_json(self) -> dict[str, Any]:
        changes = [each.to_json() | ({"inferred": True} if each.inferred else {}) for each in self.changes]
        return {"version": JOURNAL_VERSION, **self._asdict(), "changes": changes}

    @classmethod
    def from_json(cls, data: Any) -> "Entry":
        """Raises `ValueError`, which names the field. A journal file can be edited, so nothing is taken on trust."""
        if (version := _field(data, "version")) != JOURNAL_VERSION:
            raise ValueError(f"its format version is {glimpse(version)}, and this kubetag reads {JOURNAL_VERSION}")
        number, changes = _field(data, "number"), _field(data, "changes")
        if type(number) is not int or number < 0:
            raise _wrong("number", number, "a whole number")
        if not isinstance(changes, list) or not changes:
            raise _wrong("changes", changes, "a list of changes")
        return cls(
            run=_text(data, "run", r"\S+", "a run id"),
            number=number,
            time=_text(data, "time"),
            account=_text(data, "account", ACCOUNT_ID, "an account id"),
            region=_text(data, "region", REGION_NAME, "a region"),
            vpc=_text(data, "vpc", r"vpc-\w+", "a VPC id"),
            cause=_text(data, "cause"),
            changes=tuple(map(_change, changes)),
            outcome=_text(data, "outcome", "intended|written|failed", "intended, written or failed"),
        )


class Journal(Protocol):
    def record(self, entry: Entry) -> None:
        """Stores the entry durably, replacing any with the same run and number."""


def _change(data: Any) -> Change:
    old, new = (
        None if _field(data, side) is None else _text(data, side, ".{0,256}", "a tag value or null")
        for side in ("old", "new")
    )
    if old == new:
        raise ValueError("old and new are the same, which is no change")
    resource = _text(data, "resource", r"[a-z]+-[\w-]+|arn:\S+:loadbalancer/\S+", "a resource id")
    key = _text(data, "key", ".{1,128}", "a tag key")
    return Change(resource, key, old, new, _text(data, "rule"), data.get("inferred") is True)


def _field(data: Any, name: str) -> Any:
    if not isinstance(data, Mapping) or name not in data:
        raise ValueError(f"it has no {name}")
    return data[name]


def _text(data: Any, name: str, pattern: str = ".*", kind: str = "text") -> str:
    value = _field(data, name)
    if not isinstance(value, str) or not re.fullmatch(pattern, value, re.DOTALL):
        raise _wrong(name, value, kind)
    return value


def _wrong(name: str, value: Any, kind: str) -> ValueError:
    return ValueError(f"{name} is {glimpse(value)}, which is not {kind}")
