"""Reads a list of tags, any part of which may be unknown."""

from dataclasses import replace
from typing import Any

from kubetag.review.cloudformation.values import Invalid, Unresolved, choices_in, start_of

Declared = dict[str | Unresolved, str | Unresolved]


def declared_tags(listed: Any) -> Declared:
    if isinstance(listed, Unresolved):
        return _either(listed, [declared_tags(arm) for arm in listed.arms])
    if listed and not isinstance(listed, list):
        raise Invalid("must be a list of Key and Value")
    return {key: value for tag in listed or () for key, value in _one(tag).items()}


def _one(tag: Any) -> Declared:
    if isinstance(tag, Unresolved):
        return _either(tag, [{} if arm is None else _one(arm) for arm in tag.arms])
    key, value = (tag.get("Key"), tag.get("Value")) if isinstance(tag, dict) else (None, None)
    value = "" if value is None else value
    if not (isinstance(key, str | Unresolved) and isinstance(value, str | Unresolved)):
        raise Invalid("must be a list of Key and Value")
    return {key: value}


def _either(unknown: Unresolved, arms: list[Declared]) -> Declared:
    """What both arms of an Fn::If have is known. Each other key is unknown, but for how it starts."""
    if not arms:
        return {unknown: unknown}
    tags: Declared = {}
    for key, value in (arms[0] | arms[1]).items():
        if key in arms[0] and key in arms[1]:
            other = arms[0][key]
            tags[key] = value if value == other else replace(unknown, choices=choices_in(value, other))
        else:
            tags[replace(unknown, source=f"{unknown.source} {key!r}", start=start_of(key))] = value
    return tags
