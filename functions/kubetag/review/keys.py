"""Which tag keys matter to a review."""

from kubetag import tags as t
from kubetag.controllers import cni
from kubetag.estate.distributions import DISTRIBUTIONS
from kubetag.estate.model import Region
from kubetag.gate.readers import is_read
from kubetag.policy.model import Policy
from kubetag.review.terms import UNKNOWN_VALUE, Retagging
from kubetag.rules.cluster_tag_value import is_usual
from kubetag.wording import short_id

_PREFIXES = ("kubernetes.io/", t.CAPA_PREFIX, cni.CLUSTER_PREFIX)


class Keys:
    def __init__(self, region: Region, policy: Policy) -> None:
        entries = (*policy.clusters, *policy.observed)
        terms = (term for entry in entries for selector in entry.selectors for term in selector.terms)
        self._selected = {key for term in terms for key in term.tags}
        self.required = {key: value for entry in policy.require for key, value in entry.tags.items()}
        """The tags that the policy requires of anything."""
        self.required_on = {
            name: keys
            for vpc in (region.vpcs if policy.require else ())
            for each in vpc.resources()
            if (keys := {key for entry in policy.requirements(each.id, vpc.id, each.tags) for key in entry.tags})
            for name in (each.id, short_id(each.id))
        }
        """The keys that it requires of each resource that exists."""

    def is_read(self, key: str) -> bool:
        """Whether a controller, a selector or a teardown tool goes by this key."""
        return is_read(key) or key.startswith(_PREFIXES) or key in self._selected

    def matters(self, key: str) -> bool:
        return self.is_read(key) or key in self.required

    def may_matter(self, start: str) -> bool:
        """For a key of which only the start is known."""
        keys = (*_PREFIXES, t.LEGACY, t.KARPENTER_DISCOVERY, *self._selected, *self.required)
        return self.is_read(start) or any(key.startswith(start) for key in keys)

    def has_unknown(self, tags: Retagging) -> bool:
        """Whether anything that matters is unknown."""
        return any(map(self.matters, tags.unknown_values)) or any(map(self.may_matter, tags.unknown_keys))

    def right_value(self, key: str) -> str:
        usual = "1" if key.startswith(t.ROLE_PREFIX) else t.SHARED if key.startswith(t.CLUSTER_PREFIX) else None
        return self.required.get(key, usual or UNKNOWN_VALUE)


def is_wrong(key: str, value: str) -> bool:
    """Whether a role or a cluster tag has a value that suits no kind of cluster."""
    if key.startswith(t.CLUSTER_PREFIX):
        is_a_tools_own = any(value in each.cluster_values for each in DISTRIBUTIONS.values())
        return not (is_a_tools_own or is_usual(key.removeprefix(t.CLUSTER_PREFIX), value))
    return key in t.ROLE_KEYS and value not in t.ROLE_VALUES
