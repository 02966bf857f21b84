"""Starts a deployment's sweep now, and waits for what it finds."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubetag import clock
from kubetag.aws import wiring
from kubetag.aws.deployment import Deployment, FunctionFeature
from kubetag.aws.messaging import send_all
from kubetag.findings import Finding
from kubetag.operate.deployments import Deployments, Where
from kubetag.policy.model import Policy
from kubetag.report.model import damage, exit_status
from kubetag.service.messages import Job
from kubetag.state.journal import Entry
from kubetag.state.record import WHOLE, Place, Record
from kubetag.survey.scope import Progress, Scope, quiet

_POLL_SECONDS = 3
_COUNTS_SETTLE = 60
"""SQS's counts can be this many seconds old. A job that is dropped or split leaves no other sign of its end."""


@dataclass
class Swept:
    mode: str
    asked: list[Where]
    done: list[Where] = field(default_factory=list)
    findings: list[tuple[Place, Finding]] = field(default_factory=list)
    """Those that are open afterwards."""
    labels: dict[Place, str] = field(default_factory=dict)
    written: list[Entry] = field(default_factory=list)
    """The functions' calls in those places meanwhile."""
    errors: list[str] = field(default_factory=list)

    @property
    def status(self) -> int:
        return exit_status((finding for _, finding in self.findings), self.errors)

    def to_json(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "sweeps": [{"account": at[0], "region": at[1], "done": at in self.done} for at in self.asked],
            "findings": [finding.to_json() | place.to_json() for place, finding in self.findings],
            "changes": [
                change.to_json() | {"run": entry.run} | Place(entry.account, entry.region, entry.vpc).to_json()
                for entry in self.written
                for change in entry.changes
            ],
            "errors": self.errors,
        }


def sweep(
    policy: Policy | None = None,
    *,
    profile: str | None = None,
    regions: Sequence[str] = (),
    accounts: Sequence[str] = (),
    wait: float = 600,
    progress: Progress = quiet,
) -> Swept:
    """Queues a sweep of each account and region, and waits up to `wait` seconds. The deployed policy governs it."""
    scope = Scope(policy or Policy(), [profile], regions, accounts)
    deployment, started = Deployments(scope).require(), clock.now()
    deployment.require(FunctionFeature.SHARED_STATE)
    table, queue = deployment.table, deployment.manifest.work_queue
    before, last_run = table.current_records(), next((entry.run for entry in table.entries()), "")
    result = Swept(deployment.manifest.mode, _places(scope, deployment, before))
    send_all(deployment.aws, queue, [Job(*where).to_json() for where in result.asked])
    if not wait:
        return result
    idle_since = None
    while True:
        progress(f"{len(result.done)} of {len(result.asked)} done")
        time.sleep(_POLL_SECONDS)
        # A job may hand part of its work to others, so its end is not the end until the queue is empty.
        busy = wiring.count_waiting(deployment.aws, wiring.queue_name(queue), running=True)
        records, now = table.records(), clock.now()
        result.done = [at for at in result.asked if _swept_at(records, at) > _swept_at(before, at)]
        idle_since = None if busy else idle_since or now
        finished = len(result.done) == len(result.asked) and all(_has_ended(records[Place(*at)]) for at in result.done)
        if now >= started + wait or (idle_since and (finished or now - idle_since >= _COUNTS_SETTLE)):
            break
    _collect(result, records, busy=bool(busy))
    for entry in table.entries():
        if entry.run <= last_run:
            break
        if entry.outcome == "written" and (entry.account, entry.region) in result.asked:
            result.written.insert(0, entry)
    result.errors += damage(table.damaged)
    return result


def _places(scope: Scope, deployment: Deployment, records: Mapping[Place, Record]) -> list[Where]:
    """What the flags name; otherwise all that the deployment is known to cover."""
    swept = (place.account for place, record in records.items() if record.swept_at)
    accounts = scope.named_accounts or [*swept, *scope.accounts()]
    regions = scope.named_regions or deployment.manifest.regions or [deployment.aws.region]
    return [(account, region) for region in dict.fromkeys(regions) for account in dict.fromkeys(accounts)]


def _swept_at(records: Mapping[Place, Record], where: Where) -> float:
    return records.get(Place(*where), Record()).swept_at


def _has_ended(record: Record) -> bool:
    return record.sweep_ended_at >= record.swept_at


def _collect(result: Swept, records: Mapping[Place, Record], busy: bool) -> None:
    wanted = {*result.asked, *((account, WHOLE) for account, _ in result.asked)}
    for place, record in sorted(records.items()):
        if place[:2] in wanted:
            result.findings += [(place, finding) for finding, _ in record.open_findings()]
            result.labels[place] = record.label
    for account, region in result.asked:
        if (account, region) in result.done:
            if records[Place(account, region)].complete_since is None:
                result.errors.append(f"{account} {region}: the sweep could not read everything")
        elif not busy:
            result.errors.append(
                f"{account} {region} was not swept: the deployed policy does not cover it, or it cannot be reached"
            )
    if busy:
        result.errors.append(
            "the sweep has not ended; `kubetag status` will show its findings, and `kubetag doctor` whether it is stuck"
        )
