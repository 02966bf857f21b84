"""Which new resource an id that is unknown until apply stands for.

A plan keeps what each expression refers to, but not the expression, and nothing at all of locals. An unknown id belongs
to a resource that is yet to be made, which usually leaves one candidate. Where it leaves several, the answer is None.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kubetag.estate.shapes import Raw
from kubetag.review.terraform.planfile import PlanFile, Planned, Step, steps

_GIVE_IDS = ("aws_subnet", "aws_vpc", "aws_route_table", "aws_internet_gateway", "terraform_remote_state")
_MAX_DEPTH = 40


class _Target(NamedTuple):
    """The instances of one resource block, or a `local` or `data` value. A step without a key stands for every key."""

    modules: tuple[Step, ...]
    type: str
    instance: Step
    hidden: bool = False
    """The expression does not name it, but a local that the expression names could."""


class Candidates(NamedTuple):
    named: tuple[str, ...]
    """The addresses of the new resources that the expression refers to."""
    possible: tuple[str, ...]
    """Those, and any that a local could be hiding."""
    may_exist: bool
    """It may also be the id of something that exists, found by a data source during apply."""


class References:
    def __init__(self, plan: PlanFile) -> None:
        self._plan = plan
        self.new = {resource.address: resource for resource in plan.resources if resource.creates}
        self._blocks: dict[tuple[str, ...], list[Planned]] = defaultdict(list)
        self._of_type: dict[str, list[Planned]] = defaultdict(list)
        self._inputs: dict[tuple[Step, ...], set[_Target]] = {}
        for resource in plan.resources:
            self._blocks[_block(resource.modules, resource.type, resource.name)].append(resource)
            if resource.creates:
                self._of_type[resource.type].append(resource)
        self._late = any(kind.startswith(_GIVE_IDS) for kind in plan.late_reads)
        self._known: dict[tuple[object, ...], Candidates] = {}
        self._keys: dict[tuple[object, ...], dict[Candidates, list[str]]] = {}

    def resolve(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> Planned | None:
        """The new resource, of one of these types, whose id the attribute will hold."""
        found = self.candidates(resource, attribute, types)
        if found.may_exist:
            return None
        if len(found.possible) == 1:
            return self.new[found.possible[0]]
        if old := resource.before.get(attribute):
            for address in found.possible:
                if self.new[address].before.get("id") == old:
                    return self.new[address]
        # Both sides have the same count or for_each keys, and the same ones are unknown: they pair up by key.
        by_key = {_last_key(address): address for address in found.named}
        if len(by_key) == len(found.named) and sorted(by_key) == self._peers(resource, attribute, types)[found]:
            return self.new[by_key[_last_key(resource.address)]]
        return None

    def candidates(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> Candidates:
        key = (resource.modules, resource.type, resource.name, attribute, types)
        if key not in self._known:
            block = self._plan.block(resource)
            expression = (block.get("expressions") or {}).get(attribute)
            targets = set(self._trace(resource.modules, expression, block, 0))
            possible = {address for target in targets for address in self._instances(target, types)}
            direct = [target for target in targets if not target.hidden]
            named = {address for each in direct if each.type != "local" for address in self._instances(each, types)}
            kinds = {target.type for target in direct}
            may_exist = self._late and ("data" in kinds or ("local" in kinds and not named))
            self._known[key] = Candidates(tuple(sorted(named)), tuple(sorted(possible)), may_exist)
        return self._known[key]

    def _peers(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> dict[Candidates, list[str]]:
        """The keys of the block's instances whose attribute is unknown, by what it could stand for."""
        block = _block(resource.modules, resource.type, resource.name)
        if (block, attribute, types) not in self._keys:
            keys = self._keys[block, attribute, types] = defaultdict(list)
            for peer in sorted(self._blocks[block], key=lambda peer: _last_key(peer.address)):
                if peer.is_unknown(attribute):
                    keys[self.candidates(peer, attribute, types)].append(_last_key(peer.address))
        return self._keys[block, attribute, types]

    def _instances(self, target: _Target, types: Collection[str]) -> Iterator[str]:
        if target.type == "local":
            new = (each for kind in types for each in self._of_type[kind])
            yield from (each.address for each in new if _starts(each.modules, target.modules))
        for each in self._blocks.get(_block(target.modules, target.type, target.instance[0]), ()):
            fits = _starts((*each.modules, steps(each.address)[-1]), (*target.modules, target.instance))
            if fits and each.creates and each.type in types:
                yield each.address

    def _trace(self, path: tuple[Step, ...], expression: object, block: Raw, depth: int) -> Iterator[_Target]:
        """Follows an expression of `block`, in the module at `path`, through variables, outputs and each.value."""
        for (first, _), second, *rest in _references(expression) if depth < _MAX_DEPTH else ():
            if first == "var" and path:
                call = self._plan.call(path)
                yield from self._trace(path[:-1], (call.get("expressions") or {}).get(second[0]), call, depth + 1)
            elif first == "each" and second[0] == "value":
                yield from self._trace(path, block.get("for_each_expression"), {}, depth + 1)
            elif first == "module":
                for name, output in (self._plan.module((*path, second)).get("outputs") or {}).items():
                    if not rest or name == rest[0][0]:
                        yield from self._trace((*path, second), output.get("expression"), {}, depth + 1)
            else:
                yield _Target(path, first, second)
                yield from self._given(path, depth) if first == "local" and path else ()

    def _given(self, path: tuple[Step, ...], depth: int) -> set[_Target]:
        """Beyond its own resources, a module's locals can hold only what its variables were given."""
        if path not in self._inputs:
            self._inputs[path], call = set(), self._plan.call(path)
            self._inputs[path] = {
                target._replace(hidden=True)
                for expression in (call.get("expressions") or {}).values()
                for target in self._trace(path[:-1], expression, call, depth + 1)
            }
        return self._inputs[path]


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


def _starts(actual: tuple[Step, ...], start: tuple[Step, ...]) -> bool:
    pairs = zip(start, actual, strict=False)
    return len(actual) >= len(start) and all(step in (theirs, (theirs[0], "")) for step, theirs in pairs)


def _block(modules: tuple[Step, ...], kind: str, name: str) -> tuple[str, ...]:
    return (*(module for module, _ in modules), kind, name)


def _last_key(address: str) -> str:
    return next((key for _, key in reversed(steps(address)) if key), "")
