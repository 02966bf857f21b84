"""The tags that a resource will have, from `tags_all`, or from `tags` and the provider's `default_tags`."""

from collections.abc import Callable
from functools import cached_property

from kubetag.estate.shapes import Raw, text
from kubetag.review.terms import UNKNOWN_VALUE, Retagging
from kubetag.review.terraform.planfile import PlanFile, Planned


class PlannedTags:
    def __init__(self, plan: PlanFile, is_read: Callable[[str], bool]) -> None:
        self._plan, self._is_read = plan, is_read

    def of(self, resource: Planned) -> Retagging | None:
        """None if a key, or a value that matters, is unknown until apply."""
        before = _tags(resource.before, "tags_all") or _tags(resource.before, "tags")
        if "tags_all" in resource.after and not resource.is_unknown("tags_all"):
            after, unknown = _tags(resource.after, "tags_all"), resource.unknown_keys("tags_all")
            # tags_all leaves out the keys that the provider ignores, but a new resource is made with them.
            after |= _tags(resource.after, "tags") if resource.creates else {}
        elif resource.is_unknown("tags") or (defaults := self._defaults(resource)) is None:
            return None
        else:
            after, unknown = defaults | _tags(resource.after, "tags"), resource.unknown_keys("tags")
        if any(map(self._is_read, unknown)):
            return None
        return Retagging(before, after | {key: before.get(key, UNKNOWN_VALUE) for key in unknown})

    def _defaults(self, resource: Planned) -> dict[str, str] | None:
        provider = self._provider(resource)
        expressions = ((self._plan.configuration.get("provider_config") or {}).get(provider) or {}).get("expressions")
        setting = ((expressions or {}).get("default_tags") or [{}])[0].get("tags") or {}
        if "constant_value" in setting:
            return {key: str(value) for key, value in (setting["constant_value"] or {}).items()}
        return self._seen_defaults.get(provider, None if setting else {})

    def _provider(self, resource: Planned) -> str:
        return str(self._plan.block(resource).get("provider_config_key", ""))

    @cached_property
    def _seen_defaults(self) -> dict[str, dict[str, str]]:
        """Each provider's default tags, as the resources whose `tags_all` is known show them."""
        seen: dict[str, dict[str, str]] = {}
        for resource in self._plan.resources:
            if isinstance(resource.after.get("tags_all"), dict):
                own, everything = _tags(resource.after, "tags"), _tags(resource.after, "tags_all")
                defaults = {key: value for key, value in everything.items() if key not in own}
                seen.setdefault(self._provider(resource), {}).update(defaults)
        return seen


def _tags(values: Raw, attribute: str) -> dict[str, str]:
    return {key: text(value) for key, value in (values.get(attribute) or {}).items() if value is not None}
