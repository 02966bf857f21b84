"""The value of a template's expression in one account, with one set of parameters.

cfn-lint's resolver answers another question, which values an expression could ever have: it takes both arms of an
Fn::If and a fixed list of zones, and knows no deployed resource or export.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from ipaddress import ip_network
from itertools import islice
from operator import eq
from typing import Any, Protocol

from kubetag.review.cloudformation.template import MAX_BYTES, Template
from kubetag.review.secrets import Secrets
from kubetag.wording import glimpse

MAX_ENTRIES = 5_000
"""In a section or a mapping, once its loops are expanded."""

_VARIABLE = re.compile(r"\$\{([^{}]*)\}")
_LOOP = "Fn::ForEach::"
_LAZY = ("Fn::If", "Fn::And", "Fn::Or", "Fn::Select", "Fn::Sub")
_MAX_BLOCKS = 256
_SECRET_REFERENCE = re.compile(r"\{\{resolve:(secretsmanager|ssm-secure)")
_OF_THEIR_ARGUMENTS = ("Fn::Join", "Fn::Split", "Fn::Cidr")


@dataclass(frozen=True)
class Unresolved:
    """Two are equal if they come from the same expression, so a value can be unknown and yet unchanged."""

    source: str
    needs: str = field(compare=False)
    """What is missing, such as `the parameter Name`."""
    secret: bool = field(default=False, compare=False, repr=False)


class _Secret(str):
    """The value of a NoEcho parameter, or text that was made from one."""


class Invalid(Exception):
    """CloudFormation would refuse the expression. The caller knows its place."""


class Names(Protocol):
    """What expressions refer to."""

    def ref(self, name: str) -> Any: ...
    def attribute(self, resource: str, name: str) -> Any: ...
    def export(self, name: str) -> Any: ...
    def zones(self, region: str) -> Any: ...


def unknowns(value: Any) -> Iterator[Unresolved]:
    return (each for each in _leaves(value) if isinstance(each, Unresolved))


def is_secret(value: Any) -> bool:
    """Whether any of it comes from a NoEcho parameter, or from a dynamic reference to a secret."""
    if isinstance(value, list | dict):
        return any(map(is_secret, _leaves(value)))
    if isinstance(value, Unresolved):
        return value.secret
    return isinstance(value, _Secret) or bool(_SECRET_REFERENCE.search(str(value)))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield value


class Evaluator:
    """A value is text, a list, a mapping, an Unresolved, or None for AWS::NoValue."""

    def __init__(self, template: Template, names: Names, secrets: Secrets) -> None:
        self._template, self._names, self._secrets = template, names, secrets
        self._conditions: dict[str, bool | Unresolved] = {}
        self._entries = 0
        # These need every argument to be known.
        self._strict: dict[str, Callable[..., Any]] = {
            "Ref": lambda name: names.ref(_text(name)),
            "Fn::GetAtt": self._attribute,
            "Fn::ImportValue": lambda name: names.export(_text(name)),
            "Fn::GetAZs": lambda region: names.zones(_text(region or "")),
            "Fn::Join": lambda pair: _join(*_arguments(pair, 2)),
            "Fn::Split": lambda pair: _split(*_arguments(pair, 2)),
            "Fn::Cidr": lambda triple: _cidr(*_arguments(triple, 3)),
            "Fn::FindInMap": self._find_in_map,
            "Fn::Equals": lambda pair: eq(*_arguments(pair, 2)),
            "Fn::Not": lambda single: not _truth(*_arguments(single, 1)),
            "Fn::Length": lambda items: str(len(_list(items))),
        }

    def value(self, expression: Any) -> Any:
        if isinstance(expression, str):
            is_dynamic = "{{resolve:" in expression
            return Unresolved(expression, "a dynamic reference", is_secret(expression)) if is_dynamic else expression
        if isinstance(expression, list):
            return [found for each in expression if (found := self.value(each)) is not None]
        if not isinstance(expression, dict):
            return expression
        name = next(iter(expression)) if len(expression) == 1 else ""
        if name in ("Ref", "Condition") or (name.startswith("Fn::") and not name.startswith(_LOOP)):
            return self._call(name, expression[name])
        return {key: self.value(inner) for key, inner in self.expanded(expression).items()}

    def secret(self, value: Any) -> Any:
        """The same value, marked so that whatever is made from it is a secret too."""
        if isinstance(value, list):
            return [self.secret(each) for each in value]
        if isinstance(value, str):
            self._secrets.add(value)
            return _Secret(value)
        return replace(value, secret=True) if isinstance(value, Unresolved) else value

    def condition(self, name: Any) -> bool | Unresolved:
        if _text(name) not in self._conditions:
            conditions = self.expanded(self._template.section("Conditions"))
            if name not in conditions:
                raise Invalid(f"there is no condition {name}")
            found = self.value(conditions[name])
            self._conditions[name] = found if isinstance(found, Unresolved) else _truth(found)
        return self._conditions[name]

    def expanded(self, mapping: Mapping[str, Any], depth: int = 0) -> Mapping[str, Any]:
        """With the entries of each Fn::ForEach in its place. A loop over what is unknown stays."""
        if depth == 0:
            self._entries = 0
        entries = {}
        for key, body in mapping.items():
            items = self.value(_arguments(body, 3)[1]) if key.startswith(_LOOP) else None
            if items is None or any(unknowns(items)):
                entries[key], self._entries = body, self._entries + 1
            else:
                for item in _list(items):
                    self._entries += 1
                    self._secrets.add(_alphanumeric(item) if isinstance(item, _Secret) else None)
                    entries |= self.expanded(_mapping(_filled(body[2], _text(body[0]), _text(item))), depth + 1)
            if self._entries > MAX_ENTRIES:
                raise Invalid(f"it has more than {MAX_ENTRIES:,} entries")
        return entries

    def _call(self, name: str, arguments: Any) -> Any:
        match name:
            case "Condition":
                return self.condition(arguments)
            case "Fn::If":
                condition, yes, no = _arguments(arguments, 3)
                holds = self.condition(condition)
                if not isinstance(holds, Unresolved):
                    return self.value(yes if holds else no)
                return _derived(name, [holds, self.value(yes), self.value(no)])
            case "Fn::And" | "Fn::Or":
                parts, deciding = self.value(_list(arguments)), name == "Fn::Or"
                if any(_truth(part) is deciding for part in parts if not isinstance(part, Unresolved)):
                    return deciding
                return _derived(name, parts) if any(unknowns(parts)) else not deciding
            case "Fn::Select":
                return _select(*map(self.value, _arguments(arguments, 2)))
            case "Fn::Sub":
                pattern, variables = _arguments(arguments, 2) if isinstance(arguments, list) else (arguments, {})
                return self._substituted(pattern, variables)
        if name not in self._strict:
            if right := next((each for each in (*self._strict, *_LAZY) if _bare(each) == _bare(name)), None):
                raise Invalid(f"{name.removeprefix('Fn::')} must be spelt {right.removeprefix('Fn::')}")
            return Unresolved(f"{name} {arguments}", name)
        known = self.value(arguments)
        found = _derived(name, known) if any(unknowns(known)) else self._strict[name](known)
        return self.secret(found) if name in _OF_THEIR_ARGUMENTS and is_secret(known) else found

    def _attribute(self, target: Any) -> Any:
        resource, *names = _text(target).split(".") if isinstance(target, str) else map(_text, _list(target) or [""])
        return self._names.attribute(resource, ".".join(names))

    def _find_in_map(self, arguments: Any) -> Any:
        keys, options = _arguments(_list(arguments)[:3], 3), _mapping(arguments[3]) if arguments[3:] else {}
        found: Any = self._template.section("Mappings")
        for key in keys:
            if "Fn::Transform" in _mapping(found):
                return Unresolved(f"Mappings {keys}", "Fn::Transform")
            if _text(key) not in found:
                if "DefaultValue" in options:
                    return options["DefaultValue"]
                raise Invalid(f"Mappings has no {'.'.join(map(str, keys))}")
            found = found[key]
        return found

    def _substituted(self, pattern: Any, variables: Any) -> Any:
        given = {name: self.value(each) for name, each in _mapping(variables).items()}
        parts: list[Any] = _VARIABLE.split(_text(pattern))
        for n in range(1, len(parts), 2):
            name = parts[n].strip()
            if name.startswith("!"):
                parts[n] = f"${{{name[1:]}}}"
            elif name in given:
                parts[n] = given[name]
            else:
                parts[n] = self._attribute(name) if "." in name else self._names.ref(name)
        texts = [each or "" for each in parts]
        found = _derived("Fn::Sub", texts) if any(unknowns(texts)) else self.value(_join("", texts))
        return self.secret(found) if is_secret(parts) else found


def _bare(function: str) -> str:
    return function.removeprefix("Fn::").lower()


def _derived(name: str, arguments: Any) -> Unresolved:
    source = sha256(f"{name} {arguments!a}".encode()).hexdigest()
    return Unresolved(source, next(unknowns(arguments)).needs, is_secret(arguments))


def _filled(fragment: Any, name: str, item: str) -> Any:
    """One turn of a loop."""
    if isinstance(fragment, str):
        return fragment.replace(f"${{{name}}}", item).replace(f"&{{{name}}}", _alphanumeric(item))
    if isinstance(fragment, list):
        return [_filled(each, name, item) for each in fragment]
    if not isinstance(fragment, dict):
        return fragment
    if fragment == {"Ref": name}:
        return item
    return {_filled(key, name, item): _filled(each, name, item) for key, each in fragment.items()}


def _alphanumeric(text: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text)


def _select(index: Any, items: Any) -> Any:
    if isinstance(index, Unresolved) or isinstance(items, Unresolved):
        return _derived("Fn::Select", [index, items])
    if _number(index) >= len(_list(items)):
        raise Invalid(f"Fn::Select asks for item {index} of a list of {len(items)}")
    return items[int(index)]


def _join(separator: Any, items: Any) -> str:
    if sum(len(_text(each)) + len(_text(separator)) for each in _list(items)) > MAX_BYTES:
        raise Invalid("its text is larger than a template may be")
    return _text(separator).join(items)


def _split(separator: Any, whole: Any) -> list[str]:
    if not separator:
        raise Invalid("Fn::Split needs a delimiter")
    return _text(whole).split(_text(separator))


def _cidr(block: Any, count: Any, bits: Any) -> list[str]:
    try:
        network = ip_network(_text(block), strict=False)
        parts = network.subnets(new_prefix=network.max_prefixlen - _number(bits))
        return [str(each) for each in islice(parts, min(_number(count), _MAX_BLOCKS))]
    except ValueError:
        raise Invalid(f"Fn::Cidr cannot cut blocks of {bits} bits from {block!r}") from None


def _truth(value: Any) -> bool:
    if value not in (True, False, "true", "false"):
        raise _wrong(value, "a condition")
    return value in (True, "true")


def _arguments(value: Any, count: int) -> Sequence[Any]:
    if len(_list(value)) != count:
        raise Invalid(f"a function that takes {count} arguments is given {len(value)}")
    return _list(value)


def _number(value: Any) -> int:
    if not re.fullmatch("[0-9]{1,9}", _text(value)):
        raise _wrong(value, "a number")
    return int(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise _wrong(value, "text")
    return value


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise _wrong(value, "a list")
    return value


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _wrong(value, "a mapping")
    return value


def _wrong(value: Any, wanted: str) -> Invalid:
    found = {list: "a list", dict: "a mapping", type(None): "nothing"}.get(type(value)) or glimpse(value)
    return Invalid(f"{found} stands where {wanted} belongs")
