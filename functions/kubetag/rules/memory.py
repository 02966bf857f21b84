"""What earlier runs know that a read cannot show. The default, knowing nothing, is what `kubetag check` works with."""

from collections.abc import Mapping
from typing import NamedTuple

from kubetag.hints import Actor

FIGHT = "tag-fight"


class Hold(NamedTuple):
    """A tag that kubetag leaves alone until someone releases it."""

    account: str
    region: str
    resource: str
    key: str
    cause: str
    """`tag-fight` or `undo`."""
    actor: Actor
    since: float

    @property
    def slot(self) -> str:
        return f"{self.resource} {self.key}"


class Memory(NamedTuple):
    unsettled: frozenset[str] = frozenset()
    """Subnets that were first seen on the main route table moments ago, and may yet be associated."""
    written: Mapping[str, str] = {}
    """The value that kubetag last wrote, by `Change.slot`."""
    holds: Mapping[str, Hold] = {}
    departing: frozenset[str] = frozenset()
    """Clusters that were live until moments ago. Their teardown may still be running."""
    untraced_since: Mapping[str, float] = {}
    """When a sweep first found no trace of a cluster that the tags name."""
    seen_deleted: frozenset[str] = frozenset()
    """EKS clusters that were seen alive, or being deleted, before they vanished."""
    complete_since: float | None = None
    """The start of the unbroken run of complete sweeps that includes this one. None outside a sweep."""
    changing: str = ""
    """Why the network does not count as quiet yet; empty if it does."""
    removed: frozenset[str] = frozenset()
    """The slots of tags that were seen, and that someone then removed."""
    postponed: Mapping[str, str] = {}
    """By slot, why a write is not tried now."""
    inferred: frozenset[str] = frozenset()
    """The slots in `written` where the key was kubetag's own guess, and nobody has set it since."""
    likely_inferred: frozenset[str] = frozenset()
    """The same by the word of format 2, which also said so of the tags that it took over from format 1."""
    had_role: frozenset[str] = frozenset()
    """The slots of the roles that were there lately. To write one again is to restore it."""
    deleted: frozenset[str] = frozenset()
    """Clusters that were seen live, and are gone."""
    unattended: bool = False
    """Nobody is there to approve a write."""

    def guessed(self, resource: str, key: str, value: str | None) -> bool:
        """Whether this tag is there because kubetag inferred it."""
        slot = f"{resource} {key}"
        ours = slot in self.inferred or slot in self.likely_inferred
        return ours and value is not None and self.written.get(slot) == value


NOTHING = Memory()
