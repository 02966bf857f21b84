"""Reads snapshot files, which `kubetag snapshot` or the AWS CLI and jq made."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubetag.errors import BadInput, WrongKind
from kubetag.estate.model import NETWORK, Region, Source
from kubetag.estate.parse import SNAPSHOT_VERSION, parse_region
from kubetag.files import MIB, json_values, places_of, read_text
from kubetag.policy.model import Policy
from kubetag.wording import glimpse

MAX_BYTES = 256 * MIB
_MORE_PAGES = ("NextToken", "nextToken", "NextMarker", "Marker", "PaginationToken", "IsTruncated")


def load_snapshots(path: Path, policy: Policy) -> list[tuple[Region, dict[str, Any]]]:
    """A file holds one region, or a list of them."""
    values = json_values(read_text(path, MAX_BYTES), path)
    snapshots = [each for value in values for each in (value if isinstance(value, list) else [value])]
    if not snapshots:
        raise BadInput(f"{path}: holds no snapshot")
    return [(_parse(snapshot, path, policy), snapshot) for snapshot in snapshots]


def _parse(snapshot: Any, path: Path, policy: Policy) -> Region:
    if not isinstance(snapshot, dict):
        raise BadInput(f"{path}: is not a snapshot; make one with `kubetag snapshot`")
    if (version := snapshot.get("Version", SNAPSHOT_VERSION)) != SNAPSHOT_VERSION:
        raise BadInput(f"{path}: has format version {glimpse(version)}, and this kubetag reads {SNAPSHOT_VERSION}")
    try:
        if fault := next(_faults(snapshot), None):
            raise BadInput(f"{path}: {fault}")
        return parse_region(snapshot, policy)
    except KeyError as error:
        raise BadInput(f"{path}: an item lacks {error}, which AWS's response has") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        # Python shares one object among equal small values, and then the place is not known.
        places = list(places_of(error.value, snapshot)) if isinstance(error, WrongKind) else []
        item = places[0] if len(places) == 1 else "an item"
        raise BadInput(f"{path}: {item} is not in the shape of AWS's response: {error}") from None


def _faults(snapshot: dict[str, Any]) -> Iterator[str]:
    """What would make a part of an account pass for the whole. Null outside the network means not read."""
    for key in _MORE_PAGES:
        if snapshot.get(key):
            yield f"is one page of several: it has {key}. Leave out --max-items and --no-paginate"
    for source in Source:
        value = snapshot.get(source)
        if source is Source.METADATA_DEFAULTS:
            if not isinstance(value, dict | None):
                yield f"{source} must be an object, as in AWS's response"
        elif value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
            yield f"{source} must be a list of objects, as in AWS's response"
    for key in ("Account", "Region", *sorted(NETWORK)):
        if snapshot.get(key) is None and key not in (snapshot.get("Unreadable") or {}):
            yield (
                f"{key} is null, so the read of it failed" if key in snapshot else f"is not a snapshot: it has no {key}"
            )
    for table in snapshot.get(Source.ROUTE_TABLES) or ():
        for key in ("Routes", "Associations"):
            if key in table and table[key] is None:
                yield f"{key} of {table['RouteTableId']} is null, and AWS always gives a list"
