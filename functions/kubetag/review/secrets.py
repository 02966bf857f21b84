"""The values that a change marks as secret, and how they are taken out of what is said about it.

A change is judged with its real values, so the verdict is the same as without the marks. Only the words lose them.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from kubetag import tags as t
from kubetag.advice import hcl_string
from kubetag.estate.model import Vpc
from kubetag.estate.owners import BALANCER_KEYS
from kubetag.policy.model import Policy
from kubetag.wording import short_id

HIDDEN = "(sensitive)"

Hide = Callable[[str], str]

# kubetag says these of its own accord, so a gap in their place would give them away all the same.
_OWN_WORDS = {*t.ROLE_VALUES, t.OWNED, t.SHARED, "public", "private", "internal", "internet-facing", "0.0.0.0/0"}
_OWN_KEYS = {*t.ROLE_KEYS, *BALANCER_KEYS, t.CNI, t.CLUSTER_PREFIX, t.UNMANAGED, t.LEGACY, t.KARPENTER_DISCOVERY}
_CLUSTER_KEY = re.compile(r"\S*cluster[^\s/-]*/(.+)", re.IGNORECASE)
_SHORT, _LONG = 3, 8


class Secrets:
    """A reader fills it as it meets them."""

    def __init__(self) -> None:
        self._marked: set[str] = set()
        self._among: set[str] = set()
        """What a marked mapping or list holds. One secret marks it all, so a known cluster or key among them stays."""
        self._live: set[tuple[str, str | None]] = set()
        self.public: set[str] = set()
        """Names that the code spells out, and that stay whole where a secret happens to be part of one."""

    def add(self, value: Any) -> None:
        """Text, a number, or all that a mapping or list holds."""
        (self._among if isinstance(value, dict | list) else self._marked).update(_texts(value))

    def add_tag(self, resource: str, key: str | None) -> None:
        """The value that a tag has in the account, which may be an earlier secret. None stands for every tag."""
        self._live.add((resource, key))

    def hider(self, vpcs: Sequence[Vpc], policy: Policy) -> Hide:
        marked, among = set(self._marked), set(self._among)
        live = dict(_live_tags(vpcs)) if self._live else {}
        for resource, key in self._live:
            tags = {name: value for name, value in live.get(resource, {}).items() if not name.startswith("aws:")}
            (marked if key else among).update(_texts(tags.get(key) if key else tags))
        among -= {cluster.name for vpc in vpcs for cluster in vpc.clusters} | set(_keys_of(policy))
        secret = _Finder(spelt for each in marked | among for spelt in _spellings(each))
        public = _Finder({*_OWN_WORDS, *_OWN_KEYS, *self.public, *_ids(vpcs)})

        def hide(text: str) -> str:
            spans = [span for span in secret.spans(text) if _stands_out(text, *span)]
            kept = list(public.spans(text)) if spans else []
            return _blanked(text, [(a, b) for a, b in spans if not any(start <= a and b <= end for start, end in kept)])

        return hide


class _Finder:
    """Finds any of many words in one pass over a text."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = set(words) - {""}
        self._sizes: dict[str, set[int]] = defaultdict(set)
        for word in self._words:
            self._sizes[word[0]].add(len(word))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        for start, letter in enumerate(text if self._words else ""):
            for size in self._sizes.get(letter, ()):
                if start + size <= len(text) and text[start : start + size] in self._words:
                    yield start, start + size


def _stands_out(text: str, start: int, end: int) -> bool:
    """A short value is in many a word by chance, and `a` or `2` is in many a sentence."""
    before, after = text[start - 1 : start], text[end : end + 1]
    if end - start < _SHORT:
        return before in ("", "'", "(", "=", "/") and not after.isalnum()
    return end - start >= _LONG or not (before.isalnum() or after.isalnum())


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        parts += [text[done:start], HIDDEN] if start >= done else []
        done = max(done, end)
    # A label has its brackets already.
    return "".join([*parts, text[done:]]).replace(f"({HIDDEN})", HIDDEN)


def _texts(value: Any) -> Iterator[str]:
    """Of a cluster's key, the name. A key that is a plain word, such as `Team`, is passed over."""
    if isinstance(value, dict):
        yield from _texts([*(key for key in value if not key.isalpha()), *value.values()])
    elif isinstance(value, list):
        yield from (text for each in value for text in _texts(each))
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        key = _CLUSTER_KEY.fullmatch(str(value))
        yield key[1] if key else str(value)


def _spellings(value: str) -> set[str]:
    """As messages write it: bare, trimmed, and inside each kind of quotes."""
    quoted = (repr(value), json.dumps(value), hcl_string(value))
    return {value, value.strip(), value.replace("'", "'\"'\"'"), *(each[1:-1] for each in quoted)}


def _live_tags(vpcs: Sequence[Vpc]) -> Iterator[tuple[str, t.Tags]]:
    for vpc in vpcs:
        for each in (*vpc.resources(), *vpc.nodes, *vpc.other_instances):
            yield from ((name, each.tags) for name in (each.id, short_id(each.id)))
        yield from ((group.name, group.tags) for group in vpc.scaling_groups)
        yield from ((cluster.name, cluster.tags) for cluster in vpc.clusters)


def _ids(vpcs: Sequence[Vpc]) -> Iterator[str]:
    """AWS chose these. Terraform marks one as sensitive merely for having come through a parameter store."""
    for vpc in vpcs:
        yield from (vpc.read.account, vpc.read.region, *(subnet.zone for subnet in vpc.subnets))
        yield from (each.id for each in (*vpc.network(), *vpc.security_groups, *vpc.nodes))


def _keys_of(policy: Policy) -> Iterator[str]:
    yield from policy.inherit_labels
    yield from (key for entry in policy.require for key in entry.tags)
    yield from (key for ban in policy.forbid for key in ban.keys)
    yield from (key for entry in policy.clusters for key in entry.labels)
