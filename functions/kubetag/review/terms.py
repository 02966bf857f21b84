"""What the readers of plans and templates share with the code that judges them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kubetag.tags import Tags

UNKNOWN_VALUE = "(not known yet)"
"""Stands for a tag's value where no reader of tags cares what it is."""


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


class Doubt(NamedTuple):
    """Something that is not judged."""

    address: Address
    reason: str
    blocking: bool = False
    """It could be judged with better input, so the change does not pass without that."""

    def to_json(self) -> dict[str, str]:
        where = {"stack": self.address.stack, "construct_path": self.address.construct_path}
        return {"address": self.address.name, "reason": self.reason} | {key: v for key, v in where.items() if v}


class Retagging(NamedTuple):
    """Both tools remove and write only the difference, so a key that is on neither side stays."""

    before: Tags
    after: Tags


class Tool(NamedTuple):
    """The words for one tool's changes."""

    noun: str
    """`plan` or `template`."""
    step: str
    """`apply` or `deployment`."""
    elsewhere: str
    """What to try when its networks were not found."""
    declare: Callable[[Mapping[str, str]], str]
    """Tags as the tool's code spells them."""
    keep: Callable[[Sequence[str]], str]
    """How to stop the tool from removing these keys."""
