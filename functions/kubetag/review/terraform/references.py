"""Which new resource an id that is unknown until apply stands for.

A plan keeps what each expression refers to, but not the expression, and nothing at all of locals. An unknown id belongs
to a resource that is yet to be made, which usually leaves one candidate. Where it leaves several, the answer is None.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

from kubetag.controllers.grouping import by_key
from kubetag.review.terraform.planfile import PlanFile, Planned, Step, steps
from kubetag.review.terraform.sensitive import has_mark
from kubetag.review.terraform.tracing import LOCAL, Origin, Tracer

_NETWORK = ("aws_subnet", "aws_vpc", "aws_route_table", "aws_internet_gateway")
_PASS_ON = ("terraform_", "null_", "random_", "time_sleep", "external", "aws_ssm_parameter", "aws_cloudformation_")
"""Resources and data sources that may hold any id."""
_ONE_EACH = {("aws_route", "route_table_id"): "destination_cidr_block", ("aws_ec2_tag", "resource_id"): "key"}
"""No two instances with the same value here can be for the same resource."""
_LOOKED_UP_BY = ("id", "vpc_id", "subnet_id", "route_table_id", "filter")


class Candidates(NamedTuple):
    named: frozenset[str]
    """The addresses of the new resources that the expression refers to."""
    possible: frozenset[str]
    """Those, and any that a local could be hiding."""
    may_exist: bool
    """It may also be the id of something that exists, which is looked up or passed on during apply."""


class References:
    def __init__(self, plan: PlanFile) -> None:
        self._plan, self._tracer = plan, Tracer(plan)
        self.new = {resource.address: resource for resource in plan.resources if resource.creates}
        self._makes_vpc = any(each.type == "aws_vpc" for each in self.new.values())
        self._replacing = by_key(self.new.values(), lambda each: (each.type, str(each.before.get("id"))))
        self._blocks = by_key(plan.resources, _block)
        self._under: dict[Origin, list[Planned]] = defaultdict(list)
        """What is new or read late at any depth in each module: by its block, and all as what a local may hold."""
        for each in (*self.new.values(), *plan.late_reads):
            for depth in range(len(each.modules) + 1):
                for block, key in {(each.block, each.key), (each.block, ""), (LOCAL, "")}:
                    self._under[Origin(each.modules[:depth], block, key)].append(each)
        self._instances, self._candidates = cache(self._find_instances), cache(self._find_candidates)
        self._pairs, self._peers = cache(self._find_pairs), cache(self._find_peers)

    def resolve(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> Planned | None:
        """The new resource, of one of these types, whose id the attribute will hold."""
        found = self.candidates(resource, attribute, types)
        if found.may_exist:
            return None
        if len(found.possible) == 1:
            return self.new[min(found.possible)]
        old = resource.before.get(attribute)
        for successor in (each for kind in types for each in self._replacing.get((kind, old), ())) if old else ():
            if successor.address in found.possible:
                return successor
        return self._pairs(_block(resource), attribute, types, found).get(_last_key(resource.address))

    def candidates(self, resource: Planned, attribute: str, types: tuple[str, ...]) -> Candidates:
        return self._candidates(self._tracer.targets(resource, attribute), types)

    def _find_candidates(self, targets: frozenset[Origin], types: tuple[str, ...]) -> Candidates:
        direct = [each for each in targets if not each.hidden and each.block != LOCAL]
        named = self._made(direct, types)
        reached = [each for target in direct for each in self._instances(target)]
        if not (named or self._made(targets, ("aws_vpc",))):
            reached += [each for t in targets for each in self._instances(t) if _gives_ids(each, t, types)]
        is_passed_on = not (named or self._makes_vpc) and any(each.type.startswith(_PASS_ON) for each in reached)
        may_exist = is_passed_on or any(each.address in self._lookups for each in reached)
        return Candidates(named, self._made(targets, types), may_exist)

    def _made(self, targets: Iterable[Origin], types: tuple[str, ...]) -> frozenset[str]:
        reached = (each for target in targets for each in self._instances(target))
        return frozenset(each.address for each in reached if each.creates and each.type in types)

    @cached_property
    def _lookups(self) -> set[str]:
        """The data sources that are read during apply, but not those that look into a network which is new."""

        def looks_into_new(read: Planned) -> bool:
            unknown = (name for name in _LOOKED_UP_BY if has_mark(read.unknown.get(name)))
            return any(self._made(self._tracer.targets(read, name), _NETWORK) for name in unknown)

        return {read.address for read in self._plan.late_reads if not looks_into_new(read)}

    def _find_pairs(
        self, block: tuple[str, ...], attribute: str, types: tuple[str, ...], found: Candidates
    ) -> dict[str, Planned]:
        """If both sides have the same count or for_each keys, and the same ones are unknown, they pair up by key."""
        peers = self._peers(block, attribute, types).get(found, [])
        pairs, keys = {_last_key(each): self.new[each] for each in found.named}, [_last_key(p.address) for p in peers]
        if len(pairs) == len(found.named) and sorted(pairs) == sorted(keys):
            return pairs
        # As many equal routes as tables, or equal tags as resources, make one for each. Which gets which is no matter.
        is_equal = all(p.after.get(_ONE_EACH.get((p.type, attribute), "")) and p.after == peers[0].after for p in peers)
        if is_equal and len(set(keys)) == len(keys) == len(found.possible):
            return dict(zip(keys, (self.new[each] for each in sorted(found.possible)), strict=True))
        return {}

    def _find_peers(
        self, block: tuple[str, ...], attribute: str, types: tuple[str, ...]
    ) -> dict[Candidates, list[Planned]]:
        """The block's instances whose attribute is unknown, by what it could stand for."""
        peers = (each for each in self._blocks[block] if each.is_unknown(attribute))
        return by_key(peers, lambda peer: self.candidates(peer, attribute, types))

    def _find_instances(self, target: Origin) -> list[Planned]:
        exact = target.modules
        while exact and exact not in self._plan.modules:
            exact = exact[:-1]
        return [
            each
            for each in self._under.get(Origin(exact, target.block, target.key), ())
            if target.block == LOCAL or len(each.modules) == len(target.modules)
            if _starts(each.modules, target.modules)
        ]


def _gives_ids(read: Planned, target: Origin, types: tuple[str, ...]) -> bool:
    """A local may hold anything, so behind one only the data sources count that are likely to give such an id."""
    if read.creates or read.after.get("id"):
        return False
    return read.type.removesuffix("s") in types or (read.type.startswith(_PASS_ON) and read.modules == target.modules)


def _starts(actual: tuple[Step, ...], start: tuple[Step, ...]) -> bool:
    pairs = zip(start, actual, strict=False)
    return len(actual) >= len(start) and all(step in (theirs, (theirs[0], "")) for step, theirs in pairs)


def _block(resource: Planned) -> tuple[str, ...]:
    return (*(module for module, _ in resource.modules), resource.block)


def _last_key(address: str) -> str:
    return next((key for _, key in reversed(steps(address)) if key), "")
