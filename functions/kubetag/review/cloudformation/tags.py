"""What a deployment does to a resource's tags. It removes only those that the previous template declared."""

from kubetag.review.cloudformation.stack import Resource
from kubetag.review.cloudformation.tag_lists import Declared
from kubetag.review.cloudformation.values import Unresolved, choices_in, missing_from
from kubetag.review.draft import Draft
from kubetag.review.keys import is_wrong
from kubetag.review.terms import UNKNOWN_VALUE, Doubt, Retagging
from kubetag.tags import Tags
from kubetag.wording import listing


def retagging(old: Declared, new: Declared, live: Tags, draft: Draft) -> Retagging:
    """What is unknown but as it was stays as it is in the account."""
    changed = {key: _settled(key, value) for key, value in new.items() if old.get(key) != value}
    keys = [key for key in changed if isinstance(key, Unresolved)]
    values = {key: value for key, value in changed.items() if isinstance(key, str) and isinstance(value, Unresolved)}
    needed = [key for key in keys if draft.keys.may_matter(key.start)]
    needed += [value for key, value in values.items() if draft.keys.matters(key)]
    after = {key: value for key, value in _known(new | changed, live).items() if key not in values}
    return Retagging(_known(old, live), after, tuple(values), tuple(key.start for key in keys), missing_from(needed))


def update_tags(resource: Resource, key: str, draft: Draft) -> None:
    old, live = resource.old.tags if resource.old else {}, draft.tags(key) if key in draft.items else {}
    tags = retagging(old, resource.tags, live, draft)
    before = dict(tags.before)
    lost_keys = sum(isinstance(name, Unresolved) and name not in resource.tags for name in old)
    contradicted = resource.stack.guessed and not before.items() <= live.items()
    if live and (resource.old is None or not resource.stack.knows_previous or lost_keys or contradicted):
        before = {name: live[name] for name in before if name in live}
        others = [name for name in live if name not in before and not name.startswith("aws:")]
        undeclared = [name for name in others if name not in resource.tags and not name.startswith(tags.unknown_keys)]
        if lost_keys == len(others):
            before |= {name: live[name] for name in others}
        elif not lost_keys or lost_keys > len(others) - len(undeclared):
            read = [name for name in undeclared if draft.keys.is_read(name)]
            required = [name for name in undeclared if name in draft.keys.required_on.get(key, ())]
            ask_for_previous(resource, read or required, draft, needs_input=bool(read))
    draft.retag(key, tags._replace(before=before), resource.address)


def ask_for_previous(resource: Resource, undeclared: list[str], draft: Draft, needs_input: bool = True) -> None:
    """Says so if a resource has something that matters, which the update removes if the stack put it there."""
    if undeclared:
        flag = "--previous-parameter" if resource.stack.knows_previous else "--previous"
        reason = f"it has {listing(undeclared)}, which goes if the deployed template declares it"
        retags = frozenset(() if needs_input else [str(resource.deployed_id)])
        draft.doubts.append(Doubt(resource.address, reason, f"Pass {flag}.", retags, needs_input=needs_input))


def _settled(key: str | Unresolved, value: str | Unresolved) -> str | Unresolved:
    """If each text that it can be is wrong, any of them will do."""
    choices = choices_in(value)
    return min(choices) if choices and isinstance(key, str) and all(is_wrong(key, each) for each in choices) else value


def _known(tags: Declared, live: Tags) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else live.get(key, UNKNOWN_VALUE)
        for key, value in tags.items()
        if isinstance(key, str)
    }
