"""Taking back a journalled run."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from kubetag import clock
from kubetag.aws.clients import AWS_ERRORS, error_of
from kubetag.aws.state import StateTable
from kubetag.errors import BadInput, Damaged, KubetagError
from kubetag.estate.model import NETWORK_PARTS, Vpc
from kubetag.findings import Change
from kubetag.gate.safety import NEEDS
from kubetag.hints import Actor
from kubetag.operate.deployments import Deployments, NoDeployment
from kubetag.operate.journal_files import JournalFile, journal_folder, local_entries
from kubetag.operate.run import Run, TableCopy, noting
from kubetag.policy.model import Policy
from kubetag.reconcile import Writer
from kubetag.report.model import CLEAN, INCOMPLETE
from kubetag.rules.memory import Hold
from kubetag.state.journal import Entry
from kubetag.state.record import Place
from kubetag.state.revert import UNDO, Reversal, Skip, reverse
from kubetag.survey.scope import Progress, Scope, quiet
from kubetag.wording import count, listing

_WHAT_AND_WHERE = attrgetter("account", "region", "vpc", "changes")


@dataclass
class Undo:
    undone: str
    """The run that is taken back."""
    policy: Policy
    """With what the deployment knows of the clusters."""
    reversals: dict[Place, Reversal] = field(default_factory=dict)
    holding: set[Place] = field(default_factory=set)
    """Where a deployment keeps holds."""
    errors: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    """What was reverted. This and the rest are empty until the reversals are confirmed."""
    held: list[Change] = field(default_factory=list)
    run: str | None = None
    journal: str | None = None

    @property
    def due(self) -> dict[Place, Reversal]:
        """Those with something to revert or to hold."""
        return {p: each for p, each in self.reversals.items() if (each.to_hold if p in self.holding else each.calls)}

    @property
    def status(self) -> int:
        return INCOMPLETE if self.errors else CLEAN

    def to_json(self) -> dict[str, Any]:
        reversals = self.reversals.values()
        return {
            "undone": self.undone,
            "run": self.run,
            "journal": self.journal,
            "changes": [change.to_json() for change in self.changes],
            "held": [{"resource": change.resource, "key": change.key} for change in self.held],
            "errors": self.errors,
            "harms": [str(harm) for each in reversals for harm in each.harms],
            "skipped": [c.to_json() | {"reason": str(why)} for each in reversals for c, why in each.skipped.items()],
            "notes": self.remarks,
        }


def undo(
    target: Path | str,
    policy: Policy | None = None,
    *,
    run: str | None = None,
    profiles: Sequence[str] = (),
    region: str | None = None,
    confirm: Callable[[Undo], bool] = lambda _: True,
    despite_pause: bool = False,
    no_deployment: bool = False,
    progress: Progress = quiet,
) -> Undo:
    """Reverts a run, given by its id or as a journal file, and holds its tags so that nothing puts them back.

    `run` chooses another than the file's last. `confirm` sees what would be reverted, and whether discovery gets worse.
    """
    remarks: list[str] = []
    file = JournalFile(Path(target)) if os.path.isfile(target) else None  # noqa: PTH113 (is_file raises on long names)
    if run and not file:
        raise BadInput(f"{target}: is not a journal file, which --run needs")
    entries = _from_file(file, run, remarks) if file else []
    scope = Scope(policy or Policy(), profiles, [region or (entries[0].region if entries else None)])
    work = Run(scope, no_deployment=no_deployment)
    entries = entries or _from_table(str(target), work.deployments, no_deployment)
    if not entries:
        file = _local_file(str(target))
        entries = _from_file(file, str(target), remarks)
    undoing = _Undoing(work, entries, file, despite_pause)
    result = undoing.preview(remarks)
    if confirm(result) and result.due:
        undoing.carry_out(result, progress)
    return result


def _from_file(file: JournalFile, run: str | None, remarks: list[str]) -> list[Entry]:
    entries = file.entries()
    chosen = sorted((each for each in entries if each.run == (run or entries[-1].run)), key=lambda each: each.number)
    if not chosen:
        cut = f", as line {file.cut[0]} was cut short before its call was made" if file.cut else ""
        raise BadInput(f"{file.path}: holds no run {run}" if run else f"{file.path}: holds no run{cut}")
    for number, entry in enumerate(chosen):
        if entry.number != number:
            line = file.lines[entry.run, entry.number]
            raise BadInput(f"{file.path}:{line}: is call {entry.number} of its run, and call {number} is missing")
    remarks += [f"{file.path}:{line}: was cut short by a crash, and is left out" for line in file.cut]
    if others := sorted({entry.run for entry in entries} - {chosen[0].run}):
        remarks.append(f"taking the run {chosen[0].run}. The file also holds {listing(others)}: see --run")
    return chosen


def _from_table(run: str, deployments: Deployments, no_deployment: bool) -> list[Entry]:
    try:
        deployment = deployments.own if run and not no_deployment else None
    except NoDeployment:
        if any(entry.run == run for entry in local_entries([])):
            return []  # Its entries say where to look.
        raise
    return list(deployment.table.entries(run[:200])) if deployment else []


def _local_file(run: str) -> JournalFile:
    """A run's default journal has its name. If that one is damaged, reading it says how."""
    for path in sorted(journal_folder().glob("*.jsonl"), key=lambda path: path.stem != run):
        with suppress(BadInput):
            if path.stem == run or any(entry.run == run for entry in JournalFile(path).entries()):
                return JournalFile(path)
    raise BadInput(f"{run[:100]}: is neither a journal file nor a run that `kubetag history` lists")


class _Undoing:
    def __init__(self, work: Run, entries: Sequence[Entry], file: JournalFile | None, despite_pause: bool) -> None:
        self._work, self._file, self._despite_pause = work, file, despite_pause
        self._run = entries[0].run
        self._by_place: dict[Place, list[Entry]] = {}
        self._add(entries)

    def preview(self, remarks: list[str]) -> Undo:
        """What is not found may have been deleted, or the journal may be wrong or from elsewhere.

        The deployment's journal settles which. A checksum does so only inside a VPC that is found.
        """
        vpcs = {place: self._read(place) for place in self._by_place}
        result = Undo(self._run, self._work.policy, remarks=remarks)
        if self._file and (lost := self._lost(self._file)):
            self._add(lost)
            remarks.append(f"{self._file.path} lacks {count(len(lost), 'call')}, taken from the deployment's journal")
        for place, entries in self._by_place.items():
            vpc = vpcs[place] if place in vpcs else self._read(place)
            table = self._table(place)
            stored = self._is_stored(entries, table)
            if vpc is None:
                where = f"account {place.account}, {place.region}"
                if stored:
                    result.remarks.append(f"{place.vpc} no longer exists in {where}")
                else:
                    result.errors.append(self._misplaced(entries[0], place.vpc, where))
                continue
            result.reversals[place] = reversal = reverse(vpc, entries, self._work.policy, clock.now())
            result.holding |= {place} if table else set()
            made_by = {change.slot: (entry, change) for entry in entries for change in entry.changes}
            for change, why in reversal.skipped.items():
                entry, made = made_by[change.slot]
                if why is Skip.NEVER_OURS:
                    what = f"{made.resource} {made.describe()}"
                    raise BadInput(f"{self._line(entry)}: kubetag never makes this change: {what}")
                if why is Skip.GONE and not stored and not self._is_intact(entry):
                    result.errors.append(self._misplaced(entry, change.resource, place.vpc))
        result.errors = list(dict.fromkeys(result.errors))
        return result

    def carry_out(self, result: Undo, progress: Progress) -> None:
        work = self._work
        with work.writing(f"undo {self._run}") as writer:
            for place, reversal in result.due.items():
                progress(reversal.vpc.label)
                with noting(result.errors):
                    self._revert(place, writer, result)
        if work.file.used:
            result.run, result.journal = work.run, str(work.file.path)

    def _add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._by_place.setdefault(Place(entry.account, entry.region, entry.vpc), []).append(entry)

    def _lost(self, file: JournalFile) -> list[Entry]:
        """Nothing in a file shows that whole lines are missing from its end."""
        tables = filter(None, dict.fromkeys(map(self._table, self._by_place)))
        stored = (entry for table in tables for entry in self._copy_in(table))
        return [entry for entry in stored if (entry.run, entry.number) not in file.lines]

    def _revert(self, place: Place, writer: Writer, result: Undo) -> None:
        """Holds go in first, so that there is no moment at which a function would restore a reverted tag."""
        scope, shown, table = self._work.scope, result.reversals[place], self._table(place)
        with (table or TableCopy()).lease(place) as lease:
            vpc = self._read(place)
            if vpc is None or reverse(vpc, self._by_place[place], self._work.policy, clock.now())[1:] != shown[1:]:
                raise KubetagError(f"{place.vpc} changed after it was shown, so nothing was reverted there; undo again")
            for change in shown.to_hold:
                if table:
                    table.hold(Hold(*place[:2], change.resource, change.key, UNDO, Actor(scope.caller), clock.now()))
                    result.held.append(change)
            lease.record.forget([change.slot for change in shown.to_hold], self._run)
            written, failed = writer.write(scope.reach(*place[:2]), place.vpc, shown.calls, lease)
            result.changes += written
            result.errors += [f"a write failed: {why}" for why in dict.fromkeys(failed.values())]

    def _table(self, place: Place) -> StateTable | None:
        table = self._work.table(place.account, place.region)
        if table and not self._despite_pause and table.pause_state():
            raise KubetagError("writes are paused; pass --despite-pause to revert all the same")
        return table

    def _read(self, place: Place) -> Vpc | None:
        line = self._line(self._by_place[place][0])
        try:
            self._work.recall(place[:2])
            seen = self._work.reconciler(place.account, place.region, TableCopy()).read(place.vpc)
        except KubetagError as error:
            raise type(error)(f"{line}: is about account {place.account}, {place.region}: {error}") from None
        except AWS_ERRORS as error:
            raise KubetagError(f"{line}: {' '.join(place)} could not be read: {error_of(error)}") from None
        failed = seen.vpc.read.failed if seen else {}
        if unread := sorted(failed.keys() & (NEEDS | NETWORK_PARTS)):
            what = f"{unread[0]} of {' '.join(place)}"
            raise KubetagError(f"{line}: {what} could not be read, so the effect is unknown: {failed[unread[0]]}")
        return seen.vpc if seen else None

    def _copy_in(self, table: StateTable) -> list[Entry]:
        """If the deployment's copy of the run is damaged, the file is the way to undo it."""
        try:
            return list(table.entries(self._run))
        except Damaged:
            return []

    def _is_stored(self, entries: Sequence[Entry], table: StateTable | None) -> bool:
        """Whether the deployment's journal has these calls too. Raises if it has them otherwise."""
        if self._file is None:
            return True
        stored = {entry.number: entry for entry in self._copy_in(table)} if table else {}
        for entry in entries:
            other = stored.get(entry.number, entry)
            refused_but_made = (entry.outcome, other.outcome) == ("failed", "written")
            if refused_but_made or _WHAT_AND_WHERE(entry) != _WHAT_AND_WHERE(other):
                raise BadInput(
                    f"{self._line(entry)}: differs from the deployment's journal; `kubetag undo {self._run}` uses that"
                )
        return all(entry.number in stored for entry in entries)

    def _is_intact(self, entry: Entry) -> bool:
        return self._file is not None and (entry.run, entry.number) in self._file.intact

    def _misplaced(self, entry: Entry, what: str, where: str) -> str:
        return f"{self._line(entry)}: {what} is not in {where}: it was deleted, or the journal is from elsewhere"

    def _line(self, entry: Entry) -> str:
        if self._file and (line := self._file.lines.get((entry.run, entry.number))):
            return f"{self._file.path}:{line}"
        return f"call {entry.number} of {entry.run}"
