"""What a deployment's table says now: its open findings, its last sweeps, its pause, its holds and its clusters."""

from collections.abc import Iterable
from typing import NamedTuple

from kubetag import clock
from kubetag.aws.deployment import Deployment, EarlierRelease, FunctionFeature
from kubetag.findings import Finding
from kubetag.policy.facts import Facts
from kubetag.report.model import damage, exit_status
from kubetag.rules.memory import Hold
from kubetag.state.formats import FACTS
from kubetag.state.record import Json, Place, Record


class OpenFinding(NamedTuple):
    place: Place
    label: str
    """The VPC's name and id; empty for a finding about an account or a region."""
    finding: Finding
    since: float


class LastSweep(NamedTuple):
    account: str
    region: str
    time: str
    complete: bool
    seconds: int
    last_event: str | None


class SyncedCluster(NamedTuple):
    facts: Facts
    age: float
    outdated: bool
    """They still forbid a write, but permit none."""


class Status(NamedTuple):
    mode: str
    paused: Json | None
    """With `by`, `since` and `reason`."""
    sweeps: list[LastSweep]
    """One for each region: the incomplete ones first, then the oldest."""
    holds: list[Hold]
    findings: list[OpenFinding]
    """By place, the most severe first."""
    errors: list[str]
    clusters: list[SyncedCluster]

    @property
    def status(self) -> int:
        return exit_status((each.finding for each in self.findings), self.errors)

    def to_json(self) -> Json:
        return {
            "mode": self.mode,
            "paused": self.paused,
            "sweeps": [each._asdict() for each in self.sweeps],
            "holds": list(map(hold_json, self.holds)),
            "findings": [
                each.finding.to_json() | each.place.to_json() | {"since": clock.stamp(each.since)}
                for each in self.findings
            ],
            "clusters": [
                facts_json(facts) | {"age_seconds": round(age), "outdated": outdated}
                for facts, age, outdated in self.clusters
            ],
            "errors": self.errors,
        }


def read_status(deployment: Deployment) -> Status:
    table = deployment.table
    records = table.current_records().items()
    findings = [OpenFinding(place, record.label, *each) for place, record in records for each in record.open_findings()]
    findings.sort(key=lambda each: (each.place, -each.finding.severity.rank))
    paused, holds, clusters = table.pause_state(), table.holds(), synced_clusters(deployment)
    errors = damage(table.damaged)
    try:
        deployment.require(FunctionFeature.SHARED_STATE)
    except EarlierRelease as error:
        errors.append(f"whether events arrive is unknown: {error}")
    return Status(deployment.manifest.mode, paused, _sweeps(records), holds, findings, errors, clusters)


def synced_clusters(deployment: Deployment) -> list[SyncedCluster]:
    opened = [each for each in deployment.table.facts() if not each.damaged]
    now, max_age = clock.now(), deployment.manifest.sync_max_age
    return [SyncedCluster(each, now - each.read_at, each.is_outdated(now, max_age)) for each in opened]


def facts_json(facts: Facts) -> Json:
    return {**FACTS.dump(facts), "read_at": clock.stamp(facts.read_at)}


def hold_json(hold: Hold) -> Json:
    place = {"account": hold.account, "region": hold.region, "resource": hold.resource, "key": hold.key}
    return place | {"cause": hold.cause, "actor": str(hold.actor), "since": clock.stamp(hold.since)}


def _sweeps(records: Iterable[tuple[Place, Record]]) -> list[LastSweep]:
    sweeps = (
        LastSweep(
            place.account,
            place.region,
            time=clock.stamp(record.swept_at),
            complete=record.complete_since is not None,
            seconds=round(record.sweep_seconds),
            last_event=clock.stamp(record.received_at) if record.received_at else None,
        )
        for place, record in records
        if record.swept_at
    )
    return sorted(sweeps, key=lambda sweep: (sweep.complete, sweep.time))
