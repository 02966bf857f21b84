"""Reading the files that people hand us, within stated limits."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from traceback import walk_tb
from typing import Any

from kubetag.errors import BadInput

MIB = 2**20
MAX_DEPTH = 100
"""Of a policy, a Kubernetes object or a template."""

# PyYAML quotes the input after its own words, and otherwise only the punctuation that it expected.
_YAML_QUOTE = re.compile(r"""(expected '.'(?: or '.')?)|(?:,? but (?:found|got))?:? ?['"].*""", re.DOTALL)
_JSON_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]')
_JOINED = "; if two objects were joined, put a line of --- between them"
_WHEN_REPEATED = {"apiVersion": _JOINED, "kind": _JOINED, "<<": "; to merge several, write <<: [*a, *b]"}


class NotJson(BadInput):
    """It may still be YAML."""


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}") from None
    return within(limit, data, path)


def within(limit: int, data: bytes, path: Path) -> bytes:
    if len(data) > limit:
        raise BadInput(f"{path}: is larger than the limit of {limit // MIB} MiB")
    return data


def decode(data: bytes, path: Path) -> str:
    """As `json.loads` reads bytes: UTF-8, with or without a byte order mark, or the UTF-16 that PowerShell saves."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: is not UTF-8 text; save it as UTF-8") from None


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), path)


def json_values(text: str, path: Path | str, mapping: Callable[[Any], Any] | None = None) -> list[Any]:
    """Every JSON value in the text: one document, JSON Lines, or documents one after another."""
    decoder, values, position = json.JSONDecoder(object_pairs_hook=mapping), [], 0
    try:
        while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    except json.JSONDecodeError as error:
        raise NotJson(f"{path}:{error.lineno}:{error.colno}: is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise BadInput(f"{path}: is nested too deeply") from None
    except ValueError as error:
        raise NotJson(f"{path}: is not valid JSON: {error}") from None
    if not values:
        raise NotJson(f"{path}: is empty")
    return values


def strict_json_values(text: str, source: str) -> list[Any]:
    """For JSON that stands in for YAML, and is held to the same: no key twice, and no deeper than the limit."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            raise next(_repeated_keys(text, source))
        return result

    values = json_values(text, source, mapping)
    check_depth(values, source)
    return values


def _repeated_keys(text: str, source: str) -> Iterator[BadInput]:
    """The decoder does not say where it is."""
    opened: list[dict[str, int]] = []
    for token in _JSON_TOKEN.finditer(text):
        if token[0] == "{":
            opened.append({})
        elif token[0] == "}":
            opened.pop()
        elif token[2] and (first := opened[-1].setdefault(key := json.loads(token[1]), token.start())) < token.start():
            line, first_line = (text.count("\n", 0, position) + 1 for position in (token.start(), first))
            yield repeated_key(f"{source}:{line}", key, first_line)


def repeated_key(place: str, key: str, first_line: int) -> BadInput:
    """The key is not quoted: in `{a, a}`, what was meant for a value is one."""
    return BadInput(f"{place}: a key is given twice, first on line {first_line}{_WHEN_REPEATED.get(key, '')}")


def check_depth(documents: list[Any], source: str) -> None:
    level, depth = documents, 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        if (depth := depth + 1) > MAX_DEPTH:
            raise too_deep(source)
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]


def too_deep(source: str) -> BadInput:
    return BadInput(f"{source}: is nested more than {MAX_DEPTH} levels deep")


def places_of(wanted: object, value: object, place: str = "") -> Iterator[str]:
    """Where in a JSON document this very object is, such as `Subnets[2].Tags`."""
    if value is wanted:
        yield place.lstrip(".")
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from places_of(wanted, inner, f"{place}.{key}")
    elif isinstance(value, list):
        for n, inner in enumerate(value):
            yield from places_of(wanted, inner, f"{place}[{n}]")


def yaml_fault(error: BaseException) -> tuple[Any, str]:
    """PyYAML's mark, if there is one, and the cause of whatever loading raised, with none of the text that was read."""
    if hasattr(error, "problem_mark"):
        parts = (getattr(error, name) or "" for name in ("context", "problem"))
        return error.problem_mark, ", ".join(_YAML_QUOTE.sub(r"\1", part) for part in parts if part)
    if hasattr(error, "character"):
        return None, f"it has a control character at position {getattr(error, 'position', 0) + 1}"
    # Python's own error from building a value quotes it and has no place, but the constructor that failed has its node.
    nodes = [frame.f_locals.get("node") for frame, _ in walk_tb(error.__traceback__)]
    marks = [mark for node in nodes if (mark := getattr(node, "start_mark", None))]
    return marks[-1] if marks else None, "a value is not of the type that YAML takes it for; put it in quotes"
