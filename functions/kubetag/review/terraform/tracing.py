"""Follows an expression through variables, outputs and each.value, to the blocks that its value may come from."""

from collections.abc import Iterator
from typing import NamedTuple

from kubetag.estate.shapes import Raw
from kubetag.review.terraform.planfile import PlanFile, Planned, Step, steps

LOCAL = "local"
_MAX_DEPTH = 100
_MAX_WORK, _WORK_FOR_EACH = 200_000, 1_000
"""Past these limits, a reference may be to anything in the plan. The second is for each resource."""


class Origin(NamedTuple):
    """The instances of one block, or a module's locals. No key stands for every key, of a module too."""

    modules: tuple[Step, ...]
    block: str
    key: str = ""
    hidden: bool = False
    """The expression does not name it, but a local that the expression names could."""


class _Place(NamedTuple):
    """Where an expression stands."""

    modules: tuple[Step, ...]
    block: Raw = {}
    key: str = ""
    """Of the block's instance."""


class Tracer:
    def __init__(self, plan: PlanFile) -> None:
        self._plan, self._work = plan, _MAX_WORK + _WORK_FOR_EACH * len(plan.resources)
        self._instances = {Origin(each.modules, each.block, each.key) for each in plan.resources}
        self._traced: dict[tuple[object, ...], frozenset[Origin]] = {}

    def targets(self, resource: Planned, attribute: str) -> frozenset[Origin]:
        place = _Place(resource.modules, self._plan.block(resource), resource.key)
        return self._trace(place, (place.block.get("expressions") or {}).get(attribute), 0)

    def _trace(self, place: _Place, expression: object, depth: int, is_each: bool = False) -> frozenset[Origin]:
        references = list(_references(expression))
        names = [(first, second[0]) for (first, _), second, *_ in references]
        # `a.b[each.key]`, or each.value of `for_each = a.b`, is the instance with the same key.
        is_plain = not any(kind in ("var", "data", LOCAL) for kind, _ in names) and ("each", "value") not in names
        by_key = is_plain and (is_each or ("each", "key") in names)
        known = (place.modules, id(expression), place.key if by_key or ("each", "value") in names else "")
        if known not in self._traced:
            if depth > _MAX_DEPTH or self._work < 0:
                return frozenset([Origin((), LOCAL)])
            self._traced[known] = frozenset()  # Two modules may each take an output of the other.
            parts = [part for each in references for part in self._follow(place, each, by_key, depth + 1)]
            self._work -= len(references) + sum(map(len, parts))
            self._traced[known] = parts[0] if len(parts) == 1 else frozenset().union(*parts)
        return self._traced[known]

    def _follow(
        self, place: _Place, reference: tuple[Step, ...], by_key: bool, depth: int
    ) -> Iterator[frozenset[Origin]]:
        path, ((first, _), (second, key), *rest) = place.modules, reference
        if first in ("var", LOCAL) and path:
            caller = _Place(path[:-1], self._plan.call(path), path[-1][1])
            given = caller.block.get("expressions") or {}
            if first == "var":
                yield self._trace(caller, given.get(second), depth)
                return
            # Beyond its own resources, a module's locals can hold only what its variables were given.
            for expression in given.values():
                yield frozenset(each._replace(hidden=True) for each in self._trace(caller, expression, depth))
        if first == LOCAL:
            yield frozenset([Origin(path, LOCAL)])
        elif (first, second) == ("each", "value"):
            yield self._trace(place._replace(block={}), place.block.get("for_each_expression"), depth, is_each=True)
        elif first == "module":
            same = (*path, (second, place.key))
            inner = same if by_key and not key and same in self._plan.modules else (*path, (second, key))
            for name, output in (self._plan.module(inner).get("outputs") or {}).items():
                if not rest or name == rest[0][0]:
                    yield self._trace(_Place(inner), output.get("expression"), depth)
        elif first == "data" and rest:
            yield frozenset([Origin(path, f"data.{second}.{rest[0][0]}", rest[0][1])])
        elif first not in ("var", "each", "count"):
            target = Origin(path, f"{first}.{second}", key)
            same_key = target._replace(key=place.key)
            yield frozenset([same_key if by_key and not key and same_key in self._instances else target])


def _references(expression: object) -> Iterator[tuple[Step, ...]]:
    """A plan follows each reference with its own prefixes, which say less: `a.b[0].id`, `a.b[0]`, `a.b`."""
    if isinstance(expression, list):
        for nested in expression:
            for inner in nested.values():
                yield from _references(inner)
    elif isinstance(expression, dict):
        previous = ""
        for reference in expression.get("references") or ():
            if not previous.startswith((f"{reference}.", f"{reference}[")) and len(steps(reference)) > 1:
                yield steps(reference)
            previous = reference
