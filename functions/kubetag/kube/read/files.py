"""Reads objects from files as kubectl and Helm write them, within limits."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from kubetag.errors import BadInput
from kubetag.files import MIB, at_mark, decode, json_values, read_bytes, within, yaml_fault
from kubetag.kube.model.objects import Object, objects_in

MAX_BYTES = 64 * MIB
MAX_DEPTH = 100
MAX_ALIASED = 1_000_000
"""How many values a file's aliases may stand for. Text counts as one for every ten characters."""

_SUFFIXES = (".json", ".yaml", ".yml")
_STANDARD_INPUT = Path("standard input")


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Dates and a lone `=` are text, as they are to kubectl."""

    def construct_document(self, node: yaml.Node) -> Any:
        """Of two documents with no `---` between them, as `>>` and `cat` make, the first would be lost."""
        kinds = [key for key, _ in node.value if key.value == "kind"] if isinstance(node, yaml.MappingNode) else []
        if len(kinds) > 1:
            problem = "a document has a second `kind`; put a line of --- between objects"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=kinds[1].start_mark)
        return super().construct_document(node)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", yaml.SafeLoader.construct_yaml_str)


def read_objects(paths: Iterable[Path], apply_to: str | None = None) -> Iterator[Object]:
    """Each path is a file, a folder with all those below it, or `-`. `apply_to` is the namespace of manifests."""
    for path in paths:
        empty = True
        for name, data in _contents(path):
            documents = _documents(decode(data, name), name)
            empty &= not any(each is not None for each in documents)
            yield from objects_in(documents, str(name), apply_to)
        # A `helm template` that failed prints nothing, and that must not pass for a clean result.
        if empty:
            raise BadInput(f"{_STANDARD_INPUT if str(path) == '-' else path}: holds no Kubernetes object")


def _contents(path: Path) -> Iterator[tuple[Path, bytes]]:
    if str(path) == "-":
        yield _STANDARD_INPUT, within(MAX_BYTES, sys.stdin.buffer.read(MAX_BYTES + 1), _STANDARD_INPUT)
    elif path.is_dir():
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() in _SUFFIXES and file.is_file() and not hidden:
                yield file, read_bytes(file, MAX_BYTES)
    else:
        yield path, read_bytes(path, MAX_BYTES)


def _documents(text: str, path: Path) -> list[Any]:
    try:
        documents = json_values(text, path)
    except BadInput:
        return _yaml_documents(text, path)
    level, depth = documents, 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        if (depth := depth + 1) > MAX_DEPTH:
            raise BadInput(f"{path}: is nested more than {MAX_DEPTH} levels deep")
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    return documents


def _yaml_documents(text: str, path: Path) -> list[Any]:
    try:
        _check_limits(text, path)
        return list(yaml.load_all(text, _Loader))
    except (yaml.YAMLError, ValueError, LookupError) as error:
        mark, cause = yaml_fault(error)
        hint = "; if it is a Helm template, pass the output of `helm template`" if "{{" in text else ""
        raise BadInput(f"{at_mark(path, mark)}: is not valid YAML or JSON: {cause}{hint}") from None
    except RecursionError:
        raise BadInput(f"{path}: is nested more than {MAX_DEPTH} levels deep") from None


def _check_limits(text: str, path: Path) -> None:
    """Runs over the parser's events, which cost no recursion and expand no alias."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(text, _Loader):
        values += 1
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 10
            values += sizes[event.anchor] - 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = MAX_ALIASED + 1  # An alias inside its own anchor would never end.
            if len(opened) > MAX_DEPTH:
                raise BadInput(f"{path}: is nested more than {MAX_DEPTH} levels deep")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = values - start
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 1)
            values, aliased = values + size, aliased + size
            if aliased > MAX_ALIASED:
                raise BadInput(f"{path}: its aliases stand for more than {MAX_ALIASED:,} values")
