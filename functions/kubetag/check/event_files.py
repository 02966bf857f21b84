"""Reads events as people have them: envelopes, bare records, arrays, JSON Lines, trail logs, `lookup-events`."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubetag.aws.cloudtrail import record_of
from kubetag.errors import BadInput
from kubetag.files import MIB, decode, json_values, read_bytes, within

MAX_BYTES = 64 * MIB
"""After unpacking, too."""


def load_events(path: Path) -> list[Any]:
    data = read_bytes(path, MAX_BYTES)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = within(MAX_BYTES, gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1), path)
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"{path}: is a damaged gzip file: {error}") from None
    events = [event for value in json_values(decode(data, path), path) for event in _unwrap(value, path)]
    for number, event in enumerate(events, 1):
        try:
            record_of(event)
        except BadInput as error:
            raise BadInput(f"{path}: event {number} {error}") from None
    return events


def _unwrap(value: Any, path: Path) -> Iterator[Any]:
    if isinstance(value, dict):
        value = value.get("Records", value.get("Events", value))
    for item in value if isinstance(value, list) else [value]:
        # `lookup-events` holds each record as JSON inside a string.
        inner = item.get("CloudTrailEvent", item) if isinstance(item, dict) else item
        yield from json_values(inner, Path(f"{path}, in a CloudTrailEvent")) if isinstance(inner, str) else [inner]
