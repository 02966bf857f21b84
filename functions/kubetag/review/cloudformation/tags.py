"""What a deployment does to a resource's tags. It removes only those that the previous template declared."""

from collections.abc import Mapping

from kubetag.review.cloudformation.intrinsics import Unresolved
from kubetag.review.cloudformation.stack import Resource
from kubetag.review.draft import Draft
from kubetag.review.terms import UNKNOWN_VALUE, Doubt, Retagging
from kubetag.tags import Tags
from kubetag.wording import listing

Declared = Mapping[str | Unresolved, str | Unresolved]


def initial_tags(resource: Resource, draft: Draft) -> Tags | None:
    return None if _is_uncertain(resource.tags, {}, draft) else _known(resource.tags, {})


def update_tags(resource: Resource, key: str, draft: Draft) -> None:
    old, live = resource.old.tags if resource.old else {}, draft.tags(key)
    if _is_uncertain(resource.tags, old, draft):
        draft.retag(key, None, resource.address)
        return
    before, after = _known(old, live), _known(resource.tags, live)
    lost_keys = sum(isinstance(name, Unresolved) and name not in resource.tags for name in old)
    contradicted = resource.stack.guessed and not before.items() <= live.items()
    if resource.old is None or not resource.stack.knows_previous or lost_keys or contradicted:
        before = {name: live[name] for name in before if name in live}
        others = [name for name in live if name not in before and not name.startswith("aws:")]
        undeclared = [name for name in others if name not in after]
        if lost_keys == len(others):
            before |= {name: live[name] for name in others}
        elif not lost_keys or lost_keys > len(others) - len(undeclared):
            ask_for_previous(resource, [name for name in undeclared if draft.is_read(name)], draft)
    draft.retag(key, Retagging(before, after), resource.address)


def ask_for_previous(resource: Resource, undeclared: list[str], draft: Draft) -> None:
    """Says so if a resource has something that matters, which the update removes if the stack put it there."""
    if undeclared:
        flag = "--previous-parameter" if resource.stack.knows_previous else "--previous"
        reason = f"it has {listing(undeclared)}, which goes if the deployed template declares it; pass {flag}"
        draft.doubt(Doubt(resource.address, reason, blocking=True))


def _is_uncertain(tags: Declared, old: Declared, draft: Draft) -> bool:
    """Whether a key, or a value that matters, is unknown and not as it was."""
    return any(
        old.get(key) != value
        for key, value in tags.items()
        if isinstance(key, Unresolved) or (isinstance(value, Unresolved) and draft.is_read(key))
    )


def _known(tags: Declared, live: Tags) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else live.get(key, UNKNOWN_VALUE)
        for key, value in tags.items()
        if isinstance(key, str)
    }
