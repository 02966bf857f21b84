"""The parts of `terraform show -json PLAN` that kubetag reads. OpenTofu's output is the same."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from kubetag.errors import BadInput
from kubetag.estate.shapes import Raw
from kubetag.files import MIB, decode, json_values, read_bytes
from kubetag.review.secrets import Secrets
from kubetag.review.terms import Address
from kubetag.review.terraform import schema
from kubetag.review.terraform.sensitive import secrets_of
from kubetag.wording import glimpse

MAX_BYTES = 256 * MIB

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
    """As the aws provider names it."""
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
    def block(self) -> str:
        """Its address within its module, without a key."""
        return ".".join(name for name, _ in steps(self.address)[2 * len(self.modules) :])

    @property
    def key(self) -> str:
        return steps(self.address)[-1][1]

    def is_in(self, account: str, region: str) -> bool:
        """For one that exists, as far as the plan says. Many are known by a name, which others may have elsewhere."""
        its_region, its_account = f"{self.before.get('arn')}:::::".split(":")[3:5]
        return (self.before.get("region") or its_region or region, its_account or account) == (region, account)

    def is_unknown(self, attribute: str) -> bool:
        return self.unknown.get(attribute) is True

    def unknown_keys(self, attribute: str) -> list[str]:
        marks = self.unknown.get(attribute)
        return [key for key, unknown in marks.items() if unknown] if isinstance(marks, dict) else []


@dataclass
class PlanFile:
    resources: tuple[Planned, ...]
    """The managed resources, changed or not."""
    late_reads: tuple[Planned, ...]
    """The data sources that are read only during apply."""
    configuration: Raw
    deferred: Mapping[str, str]
    """The addresses that a later plan will change, each with Terraform's reason."""
    complete: bool
    secrets: Secrets
    _blocks: dict[int, dict[str, Raw]] = field(default_factory=dict)

    @cached_property
    def modules(self) -> set[tuple[Step, ...]]:
        """Each instance of a module that has a resource, at any depth."""
        return {each.modules[: n + 1] for each in (*self.resources, *self.late_reads) for n in range(len(each.modules))}

    def module(self, path: tuple[Step, ...]) -> Raw:
        """The code of a module; empty if the plan does not hold it."""
        return self.call(path).get("module") or {} if path else self.configuration.get("root_module") or {}

    def call(self, path: tuple[Step, ...]) -> Raw:
        """The `module` block that makes a module."""
        return (self.module(path[:-1]).get("module_calls") or {}).get(path[-1][0]) or {}

    def block(self, resource: Planned) -> Raw:
        blocks = self.module(resource.modules).get("resources") or ()
        if id(blocks) not in self._blocks:
            self._blocks[id(blocks)] = {block.get("address"): block for block in blocks}
        return self._blocks[id(blocks)].get(resource.block, {})

    def in_code(self, resource: Planned, attribute: str) -> bool:
        return attribute in (self.block(resource).get("expressions") or {})


def load_plan(path: Path) -> PlanFile:
    data = read_bytes(path, MAX_BYTES)
    if data.startswith(b"PK\x03\x04"):
        raise BadInput(f"{path}: is a binary plan; {_how_to_show(path)}")
    document, *more = json_values(decode(data, path), path)
    if problem := _not_a_plan(document, path) or ("holds several JSON documents; pass one plan" if more else None):
        raise BadInput(f"{path}: {problem}")
    schema.check("plan", document)
    changes = [(_planned(each), each.get("mode") == "data") for each in document.get("resource_changes") or ()]
    deferred = document.get("deferred_changes") or ()
    return PlanFile(
        tuple(each for each, is_data in changes if not is_data),
        tuple(each for each, _ in changes if each.actions == ("read",)),
        document.get("configuration") or {},
        {each["resource_change"]["address"]: str(each.get("reason", "unknown")) for each in deferred},
        document.get("complete") is not False,
        secrets_of(document),
    )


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


def _planned(raw: Raw) -> Planned:
    if len(steps(raw["address"])) < 2:
        raise schema.Misshapen("resource_changes has an address that is not of a resource")
    change = raw["change"]
    sides = (change.get(side) for side in ("before", "after", "after_unknown"))
    return Planned(
        raw["address"], raw["type"], tuple(change["actions"]), *(s if isinstance(s, dict) else {} for s in sides)
    )
