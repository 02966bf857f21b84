"""The messages that the functions send themselves. A `kubetag` key, which no EventBridge envelope has, marks them."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from kubetag.codec import FLAG, NUMBER, TEXT, WHOLE_NUMBER, Codec, fields, many, optional
from kubetag.errors import BadInput
from kubetag.hints import HINT, Hint
from kubetag.state.record import Json

MESSAGE_VERSION = 1
MAX_HOPS = 12
"""Lambda stops a chain of messages at about 16 invocations. What is left after this many waits for the next sweep."""
_HINT_BYTES = 200_000
"""For all the hints of one message. One alone stays below what a queue takes, as CloudTrail keeps 100 KB of a call."""
T = TypeVar("T")


class Recheck(NamedTuple):
    """On the event queue: look at a VPC, or find out which VPC these hints are about."""

    account: str
    region: str
    vpc: str | None = None
    hints: tuple[Hint, ...] = ()
    hops: int = 0

    def to_json(self) -> Json:
        return {"kubetag": MESSAGE_VERSION, **_RECHECK.dump(self)}

    @staticmethod
    def from_json(data: Any) -> "Recheck":
        return _open(_RECHECK, data)

    def in_parts(self) -> Iterator["Recheck"]:
        """As many as it takes for each to fit in a message."""
        start = size = 0
        for n, hint in enumerate(self.hints):
            more = len(json.dumps(HINT.dump(hint)))
            if size and size + more > _HINT_BYTES:
                yield self._replace(hints=self.hints[start:n])
                start, size = n, 0
            size += more
        yield self._replace(hints=self.hints[start:])


class Job(NamedTuple):
    """On the work queue: sweep a region, or only some of its VPCs."""

    account: str
    region: str
    vpcs: tuple[str, ...] = ()
    hops: int = 0
    digest: bool = False
    """It is part of a region's first sweep."""
    queued_at: float = 0
    """When its sweep began; 0 if it was put off on purpose, so that its age says nothing of the sweep's pace."""

    def to_json(self) -> Json:
        return {"kubetag": MESSAGE_VERSION, **_JOB.dump(self)}

    @staticmethod
    def from_json(data: Any) -> "Job":
        return _open(_JOB, data)


_RECHECK = fields(Recheck, account=TEXT, region=TEXT, vpc=optional(TEXT), hints=many(HINT), hops=WHOLE_NUMBER)
_JOB = fields(Job, account=TEXT, region=TEXT, vpcs=many(TEXT), hops=WHOLE_NUMBER, digest=FLAG, queued_at=NUMBER)


def _open(codec: Codec[T], data: Any) -> T:
    if not isinstance(data, dict) or data.get("kubetag") != MESSAGE_VERSION:
        raise BadInput(f"is not a kubetag message of version {MESSAGE_VERSION}")
    try:
        return codec.load(data)
    except (TypeError, ValueError) as error:
        raise BadInput(f"is a damaged kubetag message: {error}") from None
