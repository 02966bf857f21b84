"""The tags that a resource will have, from `tags_all`, or from `tags` and the provider's `default_tags`."""

from functools import cached_property

from kubetag.estate.shapes import Raw
from kubetag.review.terms import Retagging
from kubetag.review.terraform.planfile import PlanFile, Planned
from kubetag.review.terraform.schema import is_read
from kubetag.review.terraform.sensitive import default_tags


class PlannedTags:
    def __init__(self, plan: PlanFile) -> None:
        self._plan = plan

    def of(self, resource: Planned) -> Retagging:
        before = _tags(resource.before, "tags_all") or _tags(resource.before, "tags")
        own = _tags(resource.after, "tags")
        if "tags_all" in resource.after and not resource.is_unknown("tags_all"):
            # tags_all leaves out the keys that the provider ignores, but a new resource is made with them.
            after = _tags(resource.after, "tags_all") | (own if resource.creates else {})
            return Retagging(before, after, tuple(resource.unknown_keys("tags_all")))
        defaults, late = self._defaults(resource), tuple(resource.unknown_keys("tags"))
        if not resource.is_unknown("tags") and defaults is not None:
            return Retagging(before, defaults | own, late)
        # What may come from the side that is unknown is taken to stay.
        known = () if resource.is_unknown("tags") else _tags(resource.before, "tags")
        kept = {} if resource.creates else {key: value for key, value in before.items() if key not in known}
        return Retagging(before, kept | (defaults or {}) | own, late, unknown_keys=("",))

    def _defaults(self, resource: Planned) -> dict[str, str] | None:
        provider = self._provider(resource)
        setting = default_tags((self._plan.configuration.get("provider_config") or {}).get(provider) or {})
        if isinstance(constant := setting.get("constant_value", ""), dict | None):
            return {key: str(value) for key, value in (constant or {}).items()}
        return self._seen_defaults.get(provider, None if setting else {})

    def _provider(self, resource: Planned) -> str:
        return str(self._plan.block(resource).get("provider_config_key", ""))

    @cached_property
    def _seen_defaults(self) -> dict[str, dict[str, str]]:
        """Each provider's default tags, as the resources whose `tags_all` is known show them."""
        seen: dict[str, dict[str, str]] = {}
        for resource in self._plan.resources:
            if is_read(resource.type) and resource.after.get("tags_all") is not None:
                own, everything = _tags(resource.after, "tags"), _tags(resource.after, "tags_all")
                defaults = {key: value for key, value in everything.items() if key not in own}
                seen.setdefault(self._provider(resource), {}).update(defaults)
        return seen


def _tags(values: Raw, attribute: str) -> dict[str, str]:
    return {key: value for key, value in (values.get(attribute) or {}).items() if value is not None}
