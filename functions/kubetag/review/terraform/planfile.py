"""The parts of `terraform show -json PLAN` that kubetag reads. OpenTofu's output is the same."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from kubetag.errors import BadInput
from kubetag.estate.shapes import Raw, text
from kubetag.files import MIB, decode, json_values, read_bytes
from kubetag.review.secrets import Secrets
from kubetag.review.terms import Address
from kubetag.review.terraform.sensitive import secrets_of
from kubetag.wording import glimpse

MAX_BYTES = 256 * MIB
_MISSHAPEN = (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError)
"""What reading a value of the wrong shape raises."""

Step = tuple[str, str]
"""One part of an address: a name, and its `[key]` as written or nothing."""

_STEP = re.compile(r'([\w-]+)(\[(?:\d+|"(?:[^"\\]|\\.)*")\])?')
_SHOW = "terraform show -json tfplan > plan.json"
_MAKE = f"run `terraform plan -out=tfplan && {_SHOW}` (or the same with tofu), and pass plan.json"


@lru_cache(maxsize=2**16)
def steps(address: str) -> tuple[Step, ...]:
    return tuple(_STEP.findall(address))


class Planned(NamedTuple):
    """What the plan does to one instance of a resource."""

    address: str
    type: str
    actions: tuple[str, ...]
    before: Raw
    after: Raw
    """Without what is unknown until apply."""
    unknown: Raw
    """The shape of `after`, with true for what is unknown."""

    @property
    def place(self) -> Address:
        return Address(self.address)

    @property
    def creates(self) -> bool:
        return "create" in self.actions

    @property
    def deletes(self) -> bool:
        return "delete" in self.actions

    @property
    def updates(self) -> bool:
        return "update" in self.actions

    @property
    def changes(self) -> bool:
        return self.creates or self.updates or self.deletes

    @property
    def modules(self) -> tuple[Step, ...]:
        return steps(self.address)[1:-2:2]

    @property
    def name(self) -> str:
        return steps(self.address)[-1][0]

    def is_unknown(self, attribute: str) -> bool:
        return self.unknown.get(attribute) is True

    def unknown_keys(self, attribute: str) -> list[str]:
        marks = self.unknown.get(attribute)
        return [key for key, unknown in marks.items() if unknown] if isinstance(marks, dict) else []


class PlanFile(NamedTuple):
    resources: tuple[Planned, ...]
    """The managed resources, changed or not."""
    late_reads: frozenset[str]
    """The types of the data sources that are read only during apply."""
    configuration: Raw
    deferred: Mapping[str, str]
    """The addresses that a later plan will change, each with Terraform's reason."""
    complete: bool
    secrets: Secrets

    def module(self, path: tuple[Step, ...]) -> Raw:
        """The code of a module; empty if the plan does not hold it."""
        return self.call(path).get("module") or {} if path else self.configuration.get("root_module") or {}

    def call(self, path: tuple[Step, ...]) -> Raw:
        """The `module` block that makes a module."""
        return (self.module(path[:-1]).get("module_calls") or {}).get(path[-1][0]) or {}

    def block(self, resource: Planned) -> Raw:
        address = f"{resource.type}.{resource.name}"
        blocks = self.module(resource.modules).get("resources") or ()
        return next((block for block in blocks if block.get("address") == address), {})


def load_plan(path: Path) -> PlanFile:
    data = read_bytes(path, MAX_BYTES)
    if data.startswith(b"PK\x03\x04"):
        raise BadInput(f"{path}: is a binary plan; {_how_to_show(path)}")
    document, *more = json_values(decode(data, path), path)
    if problem := _not_a_plan(document, path) or ("holds several JSON documents; pass one plan" if more else None):
        raise BadInput(f"{path}: {problem}")
    with checking_shape(path):
        changes = document.get("resource_changes") or []
        if not isinstance(changes, list) or not all(isinstance(each, dict) for each in changes):
            raise TypeError("resource_changes is not a list of objects")
        return PlanFile(
            tuple(_planned(change, n) for n, change in enumerate(changes) if change.get("mode") != "data"),
            frozenset(change["type"] for change in changes if change["change"]["actions"] == ["read"]),
            _mapping(document.get("configuration")),
            {
                text(each["resource_change"]["address"]): str(each.get("reason", "unknown"))
                for each in document.get("deferred_changes") or ()
            },
            document.get("complete") is not False,
            secrets_of(document),
        )


@contextmanager
def checking_shape(path: Path) -> Iterator[None]:
    """The place is in the error's notes, where `reading` has put it."""
    try:
        yield
    except _MISSHAPEN as error:
        detail = f"an item lacks {error}" if isinstance(error, KeyError) else str(error)
        place = "".join(f"{note}: " for note in getattr(error, "__notes__", ()))
        raise BadInput(f"{path}: is not as `terraform show -json` writes it: {place}{detail}") from None


@contextmanager
def reading(place: str) -> Iterator[None]:
    try:
        yield
    except _MISSHAPEN as error:
        error.add_note(place)
        raise


def _how_to_show(path: Path) -> str:
    return f"run `{_SHOW.replace('tfplan', path.name)}` (or the same with tofu) in its folder, and pass plan.json"


def _not_a_plan(document: Any, path: Path) -> str | None:
    keys = document.keys() if isinstance(document, dict) else set()
    if "encrypted_data" in keys:
        return f"is encrypted; if it is a plan, {_how_to_show(path)}"
    if "@level" in keys:
        return f"is the log of `terraform plan -json`, not the plan; {_MAKE}"
    if not keys & {"planned_values", "resource_changes"}:
        is_state = keys & {"lineage", "values"} or keys == {"format_version"}
        return f"is {'a state file, not a plan' if is_state else 'not a Terraform plan'}; {_MAKE}"
    if str(document.get("format_version", "1")).partition(".")[0] not in ("0", "1"):
        return f"has format version {glimpse(document['format_version'])}, and this kubetag reads 1"
    return "is a plan that ended in an error, so it is incomplete; plan again" if document.get("errored") else None


def _planned(raw: Raw, index: int) -> Planned:
    with reading(f"resource_changes[{index}]"):
        change = raw["change"]
        if len(steps(raw["address"])) < 2 or not isinstance(change["actions"], list):
            raise TypeError("it is not a resource with an address and a list of actions")
        return Planned(
            raw["address"],
            text(raw["type"]),
            tuple(change["actions"]),
            *(_mapping(change.get(side)) for side in ("before", "after", "after_unknown")),
        )


def _mapping(value: Any) -> Raw:
    if value and not isinstance(value, Mapping):
        raise TypeError(f"a {type(value).__name__} stands where an object belongs")
    return value or {}
