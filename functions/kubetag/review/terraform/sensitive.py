"""Collects what a plan marks as sensitive. The marks have the shape of the values, with true for each secret."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from kubetag.estate.shapes import Raw
from kubetag.review.secrets import Secrets

_TAGS = ("tags", "tags_all")
_NAMES_A_CLUSTER = re.compile(r"\baws_(eks_cluster|ec2_tag)\.")


def secrets_of(plan: Raw) -> Secrets:
    """A mark in any part of the plan holds for every version of its resource, as an old secret is still one."""
    secrets = Secrets()
    variables = _variables(plan)
    for value in variables.values():
        secrets.add(value)
    versions, marks = defaultdict[str, list[Any]](list), defaultdict[str, list[Any]](list)
    for address, values, marked in _versions(plan):
        versions[address].append(values)
        marks[address] += [marked] if has_mark(marked) else []
    secret_defaults = _defaults_use(plan, variables)
    for address, sides in versions.items():
        for secret in (each for mark in marks[address] for values in sides for each in _marked(values, mark)):
            # A cluster's name does not become a secret by being copied to a parameter store, which marks all it holds.
            secrets.add(secret if _NAMES_A_CLUSTER.search(address) else [secret])
        resources = [values for values in sides if isinstance(values, dict)]
        keys = {key for mark in marks[address] for key in _marked_keys(mark, resources)}
        keys |= {key for values in resources for key in _default_keys(values, variables, secret_defaults)}
        for values in resources:
            _add_tags(values, keys, secrets)
    return secrets


def _versions(plan: Raw) -> Iterator[tuple[str, Any, Any]]:
    """The address, the values and the marks, each time that the plan describes a resource or an output."""
    deferred = [each["resource_change"] for each in plan.get("deferred_changes") or ()]
    changed = [*(plan.get("resource_changes") or ()), *(plan.get("resource_drift") or ()), *deferred]
    changes = [(each.get("address"), each.get("change") or {}) for each in changed]
    for address, change in (*changes, *(plan.get("output_changes") or {}).items()):
        yield from ((address, change.get(side), change.get(f"{side}_sensitive")) for side in ("before", "after"))
    states = plan.get("planned_values"), (plan.get("prior_state") or {}).get("values")
    modules = [(state or {}).get("root_module") or {} for state in states]
    for module in modules:
        modules += module.get("child_modules") or ()
        for each in module.get("resources") or ():
            yield each.get("address"), each.get("values"), each.get("sensitive_values")


def _variables(plan: Raw) -> dict[str, Any]:
    declared = ((plan.get("configuration") or {}).get("root_module") or {}).get("variables") or {}
    given = plan.get("variables") or {}
    return {
        name: (given.get(name) or {}).get("value", variable.get("default"))
        for name, variable in declared.items()
        if variable.get("sensitive")
    }


def has_mark(mark: Any) -> bool:
    inner = mark.values() if isinstance(mark, dict) else mark if isinstance(mark, list) else ()
    return mark is True or any(map(has_mark, inner))


def _marked(value: Any, mark: Any) -> Iterator[Any]:
    if mark is True:
        yield value
    elif isinstance(value, dict) and isinstance(mark, dict):
        for name in value.keys() & mark.keys():
            yield from _marked(value[name], mark[name])
    elif isinstance(value, list) and isinstance(mark, list):
        for inner, its_mark in zip(value, mark, strict=False):
            yield from _marked(inner, its_mark)


def _marked_keys(mark: Any, resources: Sequence[Raw]) -> Iterator[str | None]:
    """None stands for all. The provider computes `tags_all`, which loses the marks of `tags`."""
    for marked in (mark.get(name) if isinstance(mark, dict) else mark for name in _TAGS):
        if isinstance(marked, dict):
            yield from (key for key, is_secret in marked.items() if is_secret)
        elif marked is True:
            yield None
    if isinstance(mark, dict) and mark.get("value") is True:  # As in aws_ec2_tag.
        yield from (values["key"] for values in resources if isinstance(values.get("key"), str))


def _defaults_use(plan: Raw, variables: Raw) -> bool:
    """Whether a provider's `default_tags` refer to one of these variables."""
    providers = ((plan.get("configuration") or {}).get("provider_config") or {}).values()
    references = {name for each in providers for name in default_tags(each).get("references") or ()}
    return any(f"var.{name}" in references for name in variables)


def default_tags(provider: Raw) -> Raw:
    """The expression. Other providers have a `default_tags` too, which is no block."""
    blocks = (provider.get("expressions") or {}).get("default_tags")
    tags = blocks[0].get("tags") if blocks and isinstance(blocks, list) else None
    return tags if isinstance(tags, dict) else {}


def _default_keys(values: Raw, variables: Raw, all_secret: bool) -> Iterator[str]:
    """A provider's settings carry no marks, and a plan does not show what comes through `locals`."""
    texts = [each for each in variables.values() if each and isinstance(each, str)]
    own = _tags(values, "tags")
    for key, value in _tags(values, "tags_all").items() if variables else ():
        if key not in own and (all_secret or any(each in str(value) for each in texts)):
            yield key


def _add_tags(values: Raw, keys: set[str | None], secrets: Secrets) -> None:
    resources = [values.get(name) for name in ("id", "resource_id")]
    for key in keys:
        for name in _TAGS:
            secrets.add(_tags(values, name) if key is None else _tags(values, name).get(key))
        for resource in (each for each in resources if isinstance(each, str)):
            secrets.add_tag(resource, key)


def _tags(values: Raw, attribute: str) -> Raw:
    tags = values.get(attribute)
    return tags if isinstance(tags, dict) else {}
