"""Reads objects from files as kubectl and Helm write them, within limits."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from kubetag.errors import BadInput
from kubetag.files import MIB, NotJson, decode, read_bytes, strict_json_values, within
from kubetag.kube.model.objects import Object, objects_in
from kubetag.yaml_reader import Loader, read_yaml

MAX_BYTES = 64 * MIB

_SUFFIXES = (".json", ".yaml", ".yml")
_STANDARD_INPUT = Path("standard input")


class _Loader(Loader):  # type: ignore[misc,valid-type]
    """Dates and a lone `=` are text, as they are to kubectl."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Most nodes are text, for which PyYAML's bookkeeping costs more than the parsing."""
        is_text = node.tag == "tag:yaml.org,2002:str" and isinstance(node, yaml.ScalarNode)
        return node.value if is_text else super().construct_object(node, deep)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", yaml.SafeLoader.construct_yaml_str)


def read_objects(paths: Iterable[Path], apply_to: str | None = None) -> Iterator[Object]:
    """Each path is a file, a folder with all those below it, or `-`. `apply_to` is the namespace of manifests."""
    for path in paths:
        empty = True
        for name, data in _contents(path):
            documents = _documents(decode(data, name), str(name))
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


def _documents(text: str, source: str) -> list[Any]:
    try:
        return strict_json_values(text, source)
    except NotJson:
        hint = "; nor is it JSON" if text.lstrip().startswith("{") else ""
        hint = "; if it is a Helm template, pass the output of `helm template`" if "{{" in text else hint
        return read_yaml(text, source, lambda text: list(yaml.load_all(text, _Loader)), hint)
