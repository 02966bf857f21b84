"""Changes that can matter but that the overlay does not follow. They are listed as not judged."""

from collections.abc import Iterator
from typing import Any

from kubetag.estate.owners import BALANCER_KEYS
from kubetag.review.draft import Draft
from kubetag.review.terms import Address, Doubt
from kubetag.wording import listing

HOLDS_OTHERS = "it deploys resources that kubetag does not read"
BLOCKS_ACCESS = "it changes which subnets the internet can reach"

_UNKNOWN = "tags that are not known yet"
_METADATA_TAGS = ("InstanceMetadataTags", "instance_metadata_tags")


def list_changes(draft: Draft, address: Address, before: object, after: object) -> None:
    """For what launches nodes, and for a new instance or load balancer. Both sides are in the tool's own shape."""
    old, new = set(_settings(before, draft)), set(_settings(after, draft))
    if keys := sorted({key for key, _ in old ^ new}):
        draft.doubt(Doubt(address, f"kubetag does not follow what it does with {listing(keys, 4)}"))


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
    return draft.is_read(key) or key in BALANCER_KEYS
