"""The values of a template's expressions: text, a list, a mapping, an Unresolved, or None for AWS::NoValue."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from kubetag.review.terms import ANY, NETWORK_ID, Ids, Missing
from kubetag.wording import glimpse

_SECRET_REFERENCE = re.compile(r"\{\{resolve:(secretsmanager|ssm-secure)")


@dataclass(frozen=True)
class Unresolved:
    """Two are equal if they come from the same expression, so a value can be unknown and yet unchanged."""

    source: str
    missing: Missing = field(compare=False, repr=False)
    could_be: Ids = field(default=frozenset([ANY]), compare=False, repr=False)
    """The VPCs, subnets and route tables that it may name."""
    secret: bool = field(default=False, compare=False, repr=False)
    start: str = field(default="", compare=False, repr=False)
    """What its text starts with."""
    arms: tuple[Any, ...] = field(default=(), compare=False, repr=False)
    """The two values of an Fn::If."""
    choices: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """Every text that it can be, if all are known."""


class SecretText(str):
    """The value of a NoEcho parameter, or text that was made from one."""


class Invalid(Exception):
    """CloudFormation would refuse the expression. The caller knows its place."""


def derived(function: str, arguments: Any, made_of: Any = None, start: str = "") -> Unresolved:
    """`made_of` is those of the arguments that can end up in the value, if not all can."""
    source = sha256(f"{function} {arguments!a}".encode()).hexdigest()
    ids = ids_in(arguments if made_of is None else made_of)
    return Unresolved(source, next(unknowns(arguments)).missing, ids, is_secret(arguments), start)


def unknowns(value: Any) -> Iterator[Unresolved]:
    return (each for each in leaves(value) if isinstance(each, Unresolved))


def missing_from(value: Any) -> Missing | None:
    return next((each.missing for each in unknowns(value)), None)


def ids_in(value: Any) -> Ids:
    found = (each.could_be if isinstance(each, Unresolved) else NETWORK_ID.findall(str(each)) for each in leaves(value))
    return frozenset().union(*found)


def start_of(value: Any) -> str:
    return value.start if isinstance(value, Unresolved) else value if isinstance(value, str) else ""


def choices_in(*values: Any) -> frozenset[str]:
    found = [
        each.choices if isinstance(each, Unresolved) else {each} if isinstance(each, str) else () for each in values
    ]
    return frozenset().union(*found) if all(found) else frozenset()


def is_secret(value: Any) -> bool:
    """Whether any of it comes from a NoEcho parameter, or from a dynamic reference to a secret."""
    if isinstance(value, list | dict):
        return any(map(is_secret, leaves(value)))
    if isinstance(value, Unresolved):
        return value.secret
    return isinstance(value, SecretText) or bool(_SECRET_REFERENCE.search(str(value)))


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    else:
        yield value


def as_truth(value: Any) -> bool:
    if value not in (True, False, "true", "false"):
        raise _wrong(value, "a condition")
    return value in (True, "true")


def as_arguments(value: Any, count: int) -> Sequence[Any]:
    if len(as_list(value)) != count:
        raise Invalid(f"a function that takes {count} arguments is given {len(value)}")
    return as_list(value)


def as_number(value: Any) -> int:
    if not re.fullmatch("[0-9]{1,9}", as_text(value)):
        raise _wrong(value, "a number")
    return int(value)


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong(value, "text")
    return value


def as_list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise _wrong(value, "a list")
    return value


def as_mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _wrong(value, "a mapping")
    return value


def _wrong(value: Any, wanted: str) -> Invalid:
    found = {list: "a list", dict: "a mapping", type(None): "nothing"}.get(type(value)) or glimpse(value)
    return Invalid(f"{found} stands where {wanted} belongs")
