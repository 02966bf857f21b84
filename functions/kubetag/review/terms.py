"""What the readers of plans and templates share with the code that judges them."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from kubetag.tags import Tags
from kubetag.wording import listing, sentences, short_id

UNKNOWN_VALUE = "(not known yet)"
ELSEWHERE = "Pass each --region and --profile that the change covers."

Ids = frozenset[str]
ANY = "*"
"""Among ids, it stands for every resource that exists already."""
NETWORK_ID = re.compile(r"\b(?:vpc|subnet|rtb|rtbassoc)-[\w+~-]+")


class Address(NamedTuple):
    """Where the code declares a resource."""

    name: str
    """Terraform's address, or CloudFormation's logical id."""
    stack: str = ""
    """Set only where the name alone could mean several resources."""
    construct_path: str = ""

    @property
    def key(self) -> str:
        return f"{self.stack}/{self.name}" if self.stack else self.name

    def __str__(self) -> str:
        return f"{self.construct_path} ({self.name})" if self.construct_path else self.key


class Missing(NamedTuple):
    """An input that was not given."""

    what: str
    """Such as `the parameter Name`."""
    remedy: str


class Doubt(NamedTuple):
    """Something that is not judged."""

    address: Address
    reason: str
    remedy: str = ""
    """A sentence on how to have it judged."""
    retags: Ids = frozenset()
    """The resources whose tags it could change."""
    reroutes: Ids = frozenset()
    """The subnets, route tables and VPCs whose routes it could change."""
    touches: Ids = frozenset()
    """The parts of a network with which it could do anything."""
    at_risk: tuple[str, ...] = ()
    """Of all that, what exists and is in use. The change then passes only with --allow-unjudged."""
    needs_input: bool = False
    """The change does not pass with that flag either."""

    @property
    def words(self) -> str:
        risk = f"That could affect {listing(map(short_id, self.at_risk), 4)}." if self.at_risk else ""
        return sentences(f"{self.reason}.", risk, self.remedy)

    def to_json(self) -> dict[str, Any]:
        data = {"address": self.address.name, "reason": self.reason, "fix": self.remedy or None}
        where = {"stack": self.address.stack, "construct_path": self.address.construct_path}
        return data | {"at_risk": list(self.at_risk)} | {key: value for key, value in where.items() if value}


class Retagging(NamedTuple):
    """Both tools remove and write only the difference, so a key that is on neither side stays."""

    before: Tags
    after: Tags
    unknown_values: tuple[str, ...] = ()
    """Further keys that it sets."""
    unknown_keys: tuple[str, ...] = ()
    """How each key that is unknown starts. With an empty start, any tag may come or go."""
    missing: Missing | None = None


class Tool(NamedTuple):
    """The words for one tool's changes."""

    noun: str
    """`plan` or `template`."""
    step: str
    """`apply` or `deployment`."""
    elsewhere: str
    """What to try when its networks were not found."""
    remedy: str
    """How to make known what is unknown until that step."""
    declare: Callable[[Mapping[str, str]], str]
    """Tags as the tool's code spells them."""
    keep: Callable[[Sequence[str]], str]
    """How to stop the tool from removing these keys."""

    def unknown(self, address: Address, what: str, missing: Missing | None = None) -> Doubt:
        """`what` is a subject and its verb, such as `its zone is`."""
        if missing:
            return Doubt(address, f"{what} unknown without {missing.what}", missing.remedy)
        return Doubt(address, f"{what} unknown until {self.step}", self.remedy)


def only(ids: Ids) -> str | None:
    return next(iter(ids)) if len(ids) == 1 and ANY not in ids else None
