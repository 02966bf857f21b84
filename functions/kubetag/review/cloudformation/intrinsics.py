"""The value of a template's expression in one account, with one set of parameters.

cfn-lint's resolver answers another question, which values an expression could ever have: it takes both arms of an
Fn::If and a fixed list of zones, and knows no deployed resource or export.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from ipaddress import ip_network
from itertools import islice
from operator import eq
from os.path import commonprefix
from typing import Any, Protocol

from kubetag.review.cloudformation.template import MAX_BYTES, Template
from kubetag.review.cloudformation.values import (
    Invalid,
    SecretText,
    Unresolved,
    as_arguments,
    as_list,
    as_mapping,
    as_number,
    as_text,
    as_truth,
    choices_in,
    derived,
    is_secret,
    start_of,
    unknowns,
)
from kubetag.review.secrets import Secrets
from kubetag.review.terms import ANY, Missing

MAX_ENTRIES = 5_000
"""In a section or a mapping, once its loops are expanded."""
MAX_STEPS = 1_000_000
"""For all the stacks of one account and region. A step is one value, or 100 characters."""

_VARIABLE = re.compile(r"\$\{([^{}]*)\}")
_LOOP = "Fn::ForEach::"
_LAZY = ("Fn::If", "Fn::And", "Fn::Or", "Fn::Select", "Fn::Sub")
_MAX_BLOCKS = 256
_OF_THEIR_ARGUMENTS = ("Fn::Join", "Fn::Split", "Fn::Cidr")
_DYNAMIC = Missing("the value of a dynamic reference", "Give the value through a parameter.")
EXPAND = "Check the processed template, which a change set has."


class Budget:
    def __init__(self) -> None:
        self.left = MAX_STEPS

    def spend(self, value: Any, times: int = 1) -> None:
        self.left -= 1 + times * (
            len(value) // 100 if isinstance(value, str) else len(value) if isinstance(value, list) else 0
        )
        if self.left < 0:
            raise Invalid(f"it takes more than the limit of {MAX_STEPS:,} values to work out, with loops expanded")


class Names(Protocol):
    """What expressions refer to."""

    def ref(self, name: str) -> Any: ...
    def attribute(self, resource: str, name: str) -> Any: ...
    def export(self, name: str) -> Any: ...
    def stack_output(self, stack: str, name: str, region: str, role: str) -> Any: ...
    def zones(self, region: str) -> Any: ...


class Evaluator:
    def __init__(self, template: Template, names: Names, secrets: Secrets, budget: Budget) -> None:
        self._template, self._names, self._secrets, self._budget = template, names, secrets, budget
        self._conditions: dict[str, bool | Unresolved] = {}
        # These need every argument to be known.
        self._strict: dict[str, Callable[..., Any]] = {
            "Ref": lambda name: names.ref(as_text(name)),
            "Fn::GetAtt": self._attribute,
            "Fn::ImportValue": lambda name: names.export(as_text(name)),
            "Fn::GetStackOutput": self._stack_output,
            "Fn::GetAZs": lambda region: names.zones(as_text(region or "")),
            "Fn::Join": lambda pair: _join(*as_arguments(pair, 2)),
            "Fn::Split": lambda pair: _split(*as_arguments(pair, 2)),
            "Fn::Cidr": lambda triple: _cidr(*as_arguments(triple, 3)),
            "Fn::FindInMap": self._find_in_map,
            "Fn::Equals": lambda pair: eq(*as_arguments(pair, 2)),
            "Fn::Not": lambda single: not as_truth(*as_arguments(single, 1)),
            "Fn::Length": lambda items: str(len(as_list(items))),
        }

    def value(self, expression: Any) -> Any:
        self._budget.spend(expression)
        if isinstance(expression, str):
            start, is_dynamic, _ = expression.partition("{{resolve:")
            return (
                Unresolved(expression, _DYNAMIC, secret=is_secret(expression), start=start)
                if is_dynamic
                else expression
            )
        if isinstance(expression, list):
            return [found for each in expression if (found := self.value(each)) is not None]
        if not isinstance(expression, dict):
            return expression
        name = next(iter(expression)) if len(expression) == 1 else ""
        if name in ("Ref", "Condition") or (name.startswith("Fn::") and not name.startswith(_LOOP)):
            self._budget.spend(found := self._call(name, expression[name]))
            return found
        return {key: self.value(inner) for key, inner in self.expanded(expression).items()}

    def if_taken(self, expression: Any, condition: Unresolved) -> Any:
        """What a condition guards may be invalid for the very values that make the condition false."""
        try:
            return self.value(expression)
        except Invalid:
            return derived("invalid", [condition, expression], made_of=[])

    def secret(self, value: Any) -> Any:
        """The same value, marked so that whatever is made from it is a secret too."""
        if isinstance(value, list):
            return [self.secret(each) for each in value]
        if isinstance(value, str):
            self._secrets.add(value)
            return SecretText(value)
        return replace(value, secret=True) if isinstance(value, Unresolved) else value

    def condition(self, name: Any) -> bool | Unresolved:
        if as_text(name) not in self._conditions:
            if name not in self._declared:
                raise Invalid(f"there is no condition {name}")
            found = self.value(self._declared[name])
            self._conditions[name] = found if isinstance(found, Unresolved) else as_truth(found)
        return self._conditions[name]

    @cached_property
    def _declared(self) -> Mapping[str, Any]:
        return self.expanded(self._template.section("Conditions"))

    def expanded(self, mapping: Mapping[str, Any]) -> Mapping[str, Any]:
        """With the entries of each Fn::ForEach in its place. A loop over what is unknown stays."""
        entries = {}
        for key, body in mapping.items():
            items = self.value(as_arguments(body, 3)[1]) if key.startswith(_LOOP) else None
            if items is None or any(unknowns(items)):
                entries[key] = body
                continue
            for item in as_list(items):
                self._secrets.add(_alphanumeric(item) if isinstance(item, SecretText) else None)
                entries |= self.expanded(as_mapping(self._filled(body[2], as_text(body[0]), as_text(item))))
                if len(entries) > MAX_ENTRIES:
                    break
        if len(entries) > MAX_ENTRIES:
            raise Invalid(f"it has more than {MAX_ENTRIES:,} entries")
        return entries

    def _filled(self, fragment: Any, name: str, item: str) -> Any:
        """One turn of a loop."""
        self._budget.spend(fragment)
        if isinstance(fragment, str):
            if f"{{{name}}}" not in fragment:
                return fragment
            self._budget.spend(item, times=fragment.count(f"{{{name}}}"))
            return fragment.replace(f"${{{name}}}", item).replace(f"&{{{name}}}", _alphanumeric(item))
        if isinstance(fragment, list):
            return [self._filled(each, name, item) for each in fragment]
        if not isinstance(fragment, dict):
            return fragment
        if fragment == {"Ref": name}:
            return item
        return {self._filled(key, name, item): self._filled(each, name, item) for key, each in fragment.items()}

    def _call(self, name: str, arguments: Any) -> Any:
        match name:
            case "Condition":
                return self.condition(arguments)
            case "Fn::If":
                condition, yes, no = as_arguments(arguments, 3)
                holds = self.condition(condition)
                if not isinstance(holds, Unresolved):
                    return self.value(yes if holds else no)
                arms = [self.if_taken(yes, holds), self.if_taken(no, holds)]
                if arms[0] == arms[1] and not is_secret(arms):
                    return arms[0]
                start = commonprefix([start_of(each) for each in arms])  # noqa: RUF071
                return replace(derived(name, [holds, *arms], arms, start), arms=tuple(arms), choices=choices_in(*arms))
            case "Fn::And" | "Fn::Or":
                parts, deciding = self.value(as_list(arguments)), name == "Fn::Or"
                if any(as_truth(part) is deciding for part in parts if not isinstance(part, Unresolved)):
                    return deciding
                return derived(name, parts) if any(unknowns(parts)) else not deciding
            case "Fn::Select":
                return _select(*map(self.value, as_arguments(arguments, 2)))
            case "Fn::Sub":
                pattern, variables = as_arguments(arguments, 2) if isinstance(arguments, list) else (arguments, {})
                return self._substituted(pattern, variables)
        if name not in self._strict:
            if right := next((each for each in (*self._strict, *_LAZY) if _bare(each) == _bare(name)), None):
                raise Invalid(f"{name.removeprefix('Fn::')} must be spelt {right.removeprefix('Fn::')}")
            return Unresolved(f"{name} {arguments}", Missing(f"the value of {name}", EXPAND))
        known = self.value(arguments)
        if not any(unknowns(known)):
            found = self._strict[name](known)
        else:
            found = derived(name, known, start=_joined_start(known) if name == "Fn::Join" else "")
            # What it looks up could be anything, whatever it is looked up by.
            found = found if name in _OF_THEIR_ARGUMENTS else replace(found, could_be=frozenset([ANY]))
        return self.secret(found) if name in _OF_THEIR_ARGUMENTS and is_secret(known) else found

    def _attribute(self, target: Any) -> Any:
        resource, *names = (
            as_text(target).split(".") if isinstance(target, str) else map(as_text, as_list(target) or [""])
        )
        return self._names.attribute(resource, ".".join(names))

    def _stack_output(self, arguments: Any) -> Any:
        if lacking := {"StackName", "OutputName"} - as_mapping(arguments).keys():
            raise Invalid(f"Fn::GetStackOutput needs {min(lacking)}")
        names = ("StackName", "OutputName", "Region", "RoleArn")
        return self._names.stack_output(*(as_text(arguments.get(name) or "") for name in names))

    def _find_in_map(self, arguments: Any) -> Any:
        keys, options = as_arguments(as_list(arguments)[:3], 3), as_mapping(arguments[3]) if arguments[3:] else {}
        found: Any = self._template.section("Mappings")
        for key in keys:
            if "Fn::Transform" in as_mapping(found):
                return Unresolved(f"Mappings {keys}", Missing("the value of Fn::Transform", EXPAND))
            if as_text(key) not in found:
                if "DefaultValue" in options:
                    return options["DefaultValue"]
                raise Invalid(f"Mappings has no {'.'.join(map(str, keys))}")
            found = found[key]
        return found

    def _substituted(self, pattern: Any, variables: Any) -> Any:
        given = {name: self.value(each) for name, each in as_mapping(variables).items()}
        parts: list[Any] = _VARIABLE.split(as_text(pattern))
        for n in range(1, len(parts), 2):
            name = parts[n].strip()
            if name.startswith("!"):
                parts[n] = f"${{{name[1:]}}}"
            elif name in given:
                parts[n] = given[name]
            else:
                parts[n] = self._attribute(name) if "." in name else self._names.ref(name)
        texts = [each or "" for each in parts]
        if any(unknowns(texts)):
            return derived("Fn::Sub", texts, start=_joined_start(["", texts]))
        found = self.value(_join("", texts))
        return self.secret(found) if is_secret(parts) else found


def _bare(function: str) -> str:
    return function.removeprefix("Fn::").lower()


def _alphanumeric(text: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", text)


def _select(index: Any, items: Any) -> Any:
    if isinstance(index, Unresolved) or isinstance(items, Unresolved):
        return derived("Fn::Select", [index, items], [items])
    if as_number(index) >= len(as_list(items)):
        raise Invalid(f"Fn::Select asks for item {index} of a list of {len(items)}")
    return items[int(index)]


def _join(separator: Any, items: Any) -> str:
    if sum(len(as_text(each)) + len(as_text(separator)) for each in as_list(items)) > MAX_BYTES:
        raise Invalid("its text is larger than a template may be")
    return as_text(separator).join(items)


def _joined_start(pair: Any) -> str:
    if not (isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str) and isinstance(pair[1], list)):
        return ""
    first = next(n for n, each in enumerate(pair[1]) if not isinstance(each, str))
    return pair[0].join([*pair[1][:first], start_of(pair[1][first])])


def _split(separator: Any, whole: Any) -> list[str]:
    if not separator:
        raise Invalid("Fn::Split needs a delimiter")
    return as_text(whole).split(as_text(separator))


def _cidr(block: Any, count: Any, bits: Any) -> list[str]:
    try:
        network = ip_network(as_text(block), strict=False)
        parts = network.subnets(new_prefix=network.max_prefixlen - as_number(bits))
        return [str(each) for each in islice(parts, min(as_number(count), _MAX_BLOCKS))]
    except ValueError:
        raise Invalid(f"Fn::Cidr cannot cut blocks of {bits} bits from {block!r}") from None
