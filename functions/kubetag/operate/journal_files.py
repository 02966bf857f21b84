"""Journals on the operator's machine."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kubetag.errors import BadInput
from kubetag.files import MIB, read_text
from kubetag.findings import Change
from kubetag.state.journal import Entry
from kubetag.state.revert import UNDO

MAX_BYTES = 64 * MIB
_SETTINGS_FOLDERS = {"win32": ("APPDATA", "~"), "darwin": ("", "~/Library/Application Support")}
_LINE = re.compile(r"\S.*")
_START, _END = '{"version":1,"run":', re.compile(r'"outcome":"\w*".*\}')


class JournalFile:
    """JSON Lines, only ever appended to. A call's line is written before it is made, and again with its outcome."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.used = False
        self.lines: dict[tuple[str, int], int] = {}
        """After `entries`: the line of each call, by run and number."""
        self.cut: list[int] = []
        """After `entries`: the lines that a crash cut short. Their call was not yet made, or has an earlier line."""
        self.intact: set[tuple[str, int]] = set()
        """After `entries`: the calls that match their checksum. The first release wrote none."""

    def record(self, entry: Entry) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file:
                size = file.tell()
                file.seek(0)
                if not json.detect_encoding(file.read(4)).startswith("utf-8"):
                    raise BadInput(f"{self.path}: is not UTF-8, so nothing can be added to it; name another --journal")
                file.seek(max(0, size - 1))
                line_end = b"" if file.read(1) in (b"", b"\n") else b"\n"
                file.write(line_end + json.dumps(entry.to_json() | {"checksum": _checksum(entry)}).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
            self.used = True
        except OSError as error:
            raise BadInput(
                f"{self.path}: the journal cannot be written ({error.strerror}), so writing stopped"
            ) from None

    def entries(self) -> list[Entry]:
        """Oldest first."""
        calls: dict[tuple[str, int], Entry] = {}
        self.lines, self.cut, self.intact, previous = {}, [], set(), 0
        for line, value in self._values():
            if isinstance(value, list) or (isinstance(value, dict) and "entries" in value):
                how = ".[]" if isinstance(value, list) else ".entries | reverse[]"
                raise BadInput(f"{self.path}:{line}: is a list; `jq -c '{how}'` makes a journal of it")
            try:
                entry = Entry.from_json(value)
            except ValueError as error:
                raise BadInput(f"{self.path}:{line}: is not a kubetag journal entry: {error}") from None
            call = entry.run, entry.number
            # A crash ends its run, so what follows a cut line is the start of another.
            if self.cut and self.cut[-1] > previous and (entry.number or call in calls):
                raise BadInput(f"{self.path}:{self.cut[-1]}: is cut short, though its run goes on")
            if call in calls and calls[call] not in (entry, entry._replace(outcome="intended")):
                raise BadInput(f"{self.path}:{line}: contradicts line {self.lines[call]}, which is about the same call")
            if "checksum" in value:
                if value["checksum"] != _checksum(entry):
                    raise BadInput(
                        f"{self.path}:{line}: was edited or damaged after kubetag wrote it. If you meant that, "
                        "delete the checksum of each line that you changed"
                    )
                self.intact.add(call)
            else:
                self.intact.discard(call)
            calls[call], self.lines[call], previous = entry, line, line
        return list(calls.values())

    def _values(self) -> Iterator[tuple[int, Any]]:
        """With their lines. A value may span several, as after `jq .`."""
        text, decoder = read_text(self.path, MAX_BYTES), json.JSONDecoder()
        line, start, end = 1, 0, 0
        while found := _LINE.search(text, end):
            line, start = line + text.count("\n", start, found.start()), found.start()
            try:
                value, end = decoder.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                if not _is_cut(found[0]):
                    why = error.msg if isinstance(error, json.JSONDecodeError) else "it is too long or too deep"
                    raise BadInput(f"{self.path}:{line}: is not valid JSON: {why}") from None
                self.cut.append(line)
                end = found.end()
            else:
                yield line, value


def _checksum(entry: Entry) -> str:
    """Of what `undo` acts on. It finds accidents, and is no signature."""
    changes = [[change.resource, change.key, change.old, change.new] for change in entry.changes]
    call = [entry.run, entry.number, entry.account, entry.region, entry.vpc, changes, entry.outcome == "failed"]
    return hashlib.sha256(json.dumps(call).encode()).hexdigest()[:16]


def _is_cut(line: str) -> bool:
    """Whether it is the beginning of an entry. A file system may leave zeros in place of what it had not stored."""
    bare = "".join(line.split()).rstrip("\0")
    return bare[: len(_START)] == _START[: len(bare)] and not _END.search(bare)


def journal_folder() -> Path:
    if home := os.environ.get("KUBETAG_HOME"):
        return Path(home, "journals")
    variable, default = _SETTINGS_FOLDERS.get(sys.platform, ("XDG_CONFIG_HOME", "~/.config"))
    return Path(os.environ.get(variable, default), "kubetag", "journals").expanduser()


def local_entries(remarks: list[str], also: Path | None = None) -> list[Entry]:
    """What the default folder and this file hold, oldest first. A stray file in the folder adds a remark."""
    entries = JournalFile(also).entries() if also and also.exists() else []
    for path in journal_folder().glob("*.jsonl"):
        try:
            entries += JournalFile(path).entries()
        except BadInput as error:
            remarks.append(f"passing over {error}")
    return sorted(entries, key=lambda entry: (entry.time, entry.run, entry.number))


def last_writes(entries: Iterable[Entry]) -> list[Change]:
    """For each tag whose last journalled change was a write of ours, that write."""
    last = {change.slot: change for entry in entries if entry.outcome == "written" for change in entry.changes}
    return [change for change in last.values() if change.new is not None and change.rule != UNDO]
