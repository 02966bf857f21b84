"""The parameter in which a stack describes itself to the command line."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from botocore.exceptions import ClientError

from kubetag.aws.clients import Aws, error_code
from kubetag.aws.state import StateTable
from kubetag.codec import TEXT, WHOLE_NUMBER, fields, many
from kubetag.errors import KubetagError
from kubetag.policy.model import SyncSettings

PARAMETER = "/kubetag/deployment"
MANIFEST_VERSION = 1


class BadManifest(KubetagError):
    """There is a deployment, but its parameter is damaged or from a later release."""


class RuleName(NamedTuple):
    name: str
    bus: str


@dataclass(frozen=True)
class Manifest:
    """Queues are given by URL, and the topic by ARN."""

    table: str
    topic: str
    event_queue: str
    work_queue: str
    mode: str
    sweep_every: int
    dead_letter_queues: tuple[str, ...] = ()
    rules: tuple[RuleName, ...] = ()
    functions: tuple[str, ...] = ()
    """Those that read a queue. The first reads the event queue."""
    regions: tuple[str, ...] = ()
    """The deployed policy's. The first release left them out."""
    sync_max_age: int = SyncSettings().max_age

    def to_json(self) -> dict[str, Any]:
        return {"version": MANIFEST_VERSION, **_MANIFEST.dump(self)}

    @staticmethod
    def from_json(data: Any) -> "Manifest":
        if (version := data.get("version") if isinstance(data, dict) else None) != MANIFEST_VERSION:
            raise ValueError(f"its format version is {version!r:.40}, and this kubetag reads {MANIFEST_VERSION}")
        return _MANIFEST.load(data)


_MANIFEST = fields(
    Manifest,
    table=TEXT,
    topic=TEXT,
    event_queue=TEXT,
    work_queue=TEXT,
    dead_letter_queues=many(TEXT),
    rules=many(fields(RuleName, name=TEXT, bus=TEXT)),
    functions=many(TEXT),
    mode=TEXT,
    sweep_every=WHOLE_NUMBER,
    regions=many(TEXT),
    sync_max_age=WHOLE_NUMBER,
)


@dataclass(frozen=True)
class Deployment:
    aws: Aws
    manifest: Manifest

    @cached_property
    def table(self) -> StateTable:
        return StateTable(self.aws, self.manifest.table)

    def __str__(self) -> str:
        return f"account {self.aws.account}, {self.aws.region}"


def find_deployment(aws: Aws) -> Deployment | None:
    """The one whose stack is in this very account and region."""
    try:
        text = aws.client("ssm").get_parameter(Name=PARAMETER)["Parameter"]["Value"]
    except ClientError as error:
        if error_code(error) == "ParameterNotFound":
            return None
        raise
    try:
        return Deployment(aws, Manifest.from_json(json.loads(text)))
    except (TypeError, ValueError) as error:
        where = f"account {aws.account}, {aws.region}"
        raise BadManifest(f"the parameter {PARAMETER} in {where} cannot be read: {error}") from None
