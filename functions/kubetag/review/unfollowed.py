"""Changes that can matter but that the overlay does not follow. They are listed as not judged."""

import re
from collections.abc import Iterator
from typing import Any

from kubetag.estate.model import Source
from kubetag.estate.owners import BALANCER_KEYS, STACK_NAME
from kubetag.estate.shapes import tags_of
from kubetag.review.draft import Draft
from kubetag.review.terms import Address, Doubt, Ids
from kubetag.wording import listing

BLOCKS_ACCESS = "it changes which subnets the internet can reach"
STACK_SETS, PRODUCTS = "StackSet-.*", r"SC-\d{12}-.*"
"""The names of the stacks that StackSets and Service Catalog make."""

_ROUTES = re.compile(r"AWS::EC2::(Route|SubnetRouteTableAssociation)\b")
_UNKNOWN = "tags that are not known yet"
_METADATA_TAGS = ("InstanceMetadataTags", "instance_metadata_tags")


def holds_others(address: Address) -> Doubt:
    remedy = "Check its template with --cloudformation, and then pass --allow-unjudged here."
    return Doubt(address, "it deploys resources that kubetag does not read", remedy)


def held_by(draft: Draft, stacks: str) -> Ids:
    """The subnets and route tables of the stacks whose names match, and of those nested in them."""
    pattern = re.compile(rf"(?:{stacks})(?:-\w+-[A-Z0-9]{{10,}})*")
    parts = (*draft.all(Source.SUBNETS), *draft.all(Source.ROUTE_TABLES))
    held = (raw for raw in parts if pattern.fullmatch(tags_of(raw).get(STACK_NAME, "")))
    return frozenset(raw.get("SubnetId") or raw["RouteTableId"] for raw in held)


def given_to(ids: Ids, code: object) -> Ids:
    """Of the ids that a stack is given, those that it could change. Most stacks that get subnets only live in them."""
    is_for_routes = any(each.startswith("rtb") for each in ids) or _ROUTES.search(str(code))
    return frozenset(each for each in ids if not each.startswith("vpc-")) if is_for_routes else frozenset()


def list_changes(draft: Draft, address: Address, before: object, after: object) -> None:
    """For what launches nodes, and for a new instance or load balancer. Both sides are in the tool's own shape."""
    old, new = set(_settings(before, draft)), set(_settings(after, draft))
    if keys := sorted({key for key, _ in old ^ new}):
        draft.doubts.append(Doubt(address, f"kubetag does not follow what it does with {listing(keys, 4)}"))


def _settings(value: Any, draft: Draft) -> Iterator[tuple[str, str]]:
    """The tags that matter, at any depth, whether in a mapping or as a key and a value."""
    if isinstance(value, list):
        for inner in value:
            yield from _settings(inner, draft)
    elif not isinstance(value, dict):
        if not isinstance(value, str | int | float | None):
            yield _UNKNOWN, repr(value)
    elif key := value.get("Key") or value.get("key"):
        if not isinstance(key, str) or _matters(key, draft):
            yield key if isinstance(key, str) else _UNKNOWN, repr(sorted(value.items()))
    else:
        for name, inner in value.items():
            if _matters(name, draft) or (name in _METADATA_TAGS and inner == "enabled"):
                yield name, repr(inner)
            yield from _settings(inner, draft)


def _matters(key: str, draft: Draft) -> bool:
    return draft.keys.is_read(key) or key in BALANCER_KEYS
