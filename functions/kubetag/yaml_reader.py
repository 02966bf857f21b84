"""The one way in for YAML: policies, Kubernetes objects and templates. The handlers cannot import it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import yaml

from kubetag.errors import BadInput
from kubetag.files import MAX_DEPTH, repeated_key, too_deep, yaml_fault

MAX_ALIASED = 1_000_000
"""How many values a file's aliases may stand for. Text counts once more for every hundred characters."""

Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
T = TypeVar("T")


def read_yaml(
    text: str,
    source: str,
    build: Callable[[str], T],
    hint: str = "",
    max_values: int | None = None,
    may_repeat: str | None = None,
) -> T:
    """What `build` makes of text that is within the limits and repeats no key. No error quotes the text."""
    try:
        values = _screen(text, source, may_repeat)
        if max_values and values > max_values:
            raise BadInput(f"{source}: has more than {max_values:,} values once its aliases are expanded")
        return build(text)
    except BadInput:
        raise
    except Exception as error:  # A value's constructor may raise anything.
        mark, cause = yaml_fault(error)
        line, column = (f":{mark.line + 1}", f" (column {mark.column + 1})") if mark else ("", "")
        raise BadInput(f"{source}{line}: is not valid YAML: {cause}{column}{hint or _advice(text, mark)}") from None


@dataclass(slots=True)
class _Node:
    """Its size and height are with aliases expanded."""

    anchor: str | None = None
    size: int = 1
    height: int = 0
    text: str | None = None
    """Of a scalar that may be a key only once."""
    keys: dict[str, Any] | None = None
    """Of a mapping: the mark of each so far."""
    wants_key: bool = True

    def add(self, child: "_Node", mark: Any, source: str) -> None:
        self.size += child.size
        if child.height >= self.height:
            self.height = child.height + 1
        if self.keys is not None and self.wants_key and child.text is not None:
            if first := self.keys.get(child.text):
                raise repeated_key(f"{source}:{mark.line + 1}: is not valid YAML", child.text, first.line + 1)
            self.keys[child.text] = mark
        self.wants_key = not self.wants_key


def _screen(text: str, source: str, may_repeat: str | None) -> int:
    """Counts the values from the parser's events, which cost no recursion and expand no alias."""
    anchors: dict[str | None, _Node] = {}
    opened, aliased = [_Node()], 0
    for event in yaml.parse(text, Loader):
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(
                event.anchor, 1 + len(event.value) // 100, 0, None if event.value == may_repeat else event.value
            )
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(opened) > MAX_DEPTH:
                raise too_deep(source)
            opened.append(_Node(event.anchor, height=1, keys={} if isinstance(event, yaml.MappingStartEvent) else None))
            anchors[event.anchor] = _Node(size=MAX_ALIASED + 1)  # An alias inside its own anchor would never end.
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            node = opened.pop()
        elif isinstance(event, yaml.AliasEvent):
            node = anchors.get(event.anchor) or _Node()
            if (aliased := aliased + node.size) > MAX_ALIASED:
                raise BadInput(f"{source}: its aliases stand for more than {MAX_ALIASED:,} values")
        else:
            continue
        anchors[node.anchor] = node
        opened[-1].add(node, event.start_mark, source)
    if opened[0].height > MAX_DEPTH + 1:
        raise too_deep(source)
    return opened[0].size


def _advice(text: str, mark: Any) -> str:
    lines = dict(enumerate(text.splitlines()))
    before, line = (lines.get(mark.line - 1, ""), lines.get(mark.line, "")) if mark else ("", "")
    if "\t" in line or "\u00a0" in line or ":\u00a0" in before:
        return "; use spaces, not tabs or no-break spaces"
    return '; a value that starts with * needs quotes, as in "*-db-*"' if "*" in line else ""
