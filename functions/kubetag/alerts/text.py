"""An alert as plain text, for email. Users' text cannot start a line of its own or carry a control character."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from kubetag.alerts.layout import Family, FindingPart, ShownFinding, by_cause, parts
from kubetag.findings import Finding
from kubetag.state.record import Json
from kubetag.wording import count, listing, visible

MAX_SUBJECT = 99
MAX_BODY_BYTES = 50_000
MOST_IN_DIGEST = 25
_CONSEQUENCE_BYTES = 1000
_WORDS = {"opened": "new", "worsened": "worse", "reminder": "still open", "fixed": "fixed", "resolved": "resolved"}


def published_size(value: Any) -> int:
    """The bytes that a value takes in an SNS message, where the alert's JSON is a string in more JSON."""
    return len(json.dumps(json.dumps(value)))


def printable(line: str | FindingPart) -> str | FindingPart:
    if isinstance(line, str):
        return visible(line)
    return line._replace(text=visible(line.text), command=visible(line.command))


def shorten(line: str | FindingPart, limit: int, size: Callable[[str], int] = len) -> str:
    """As much as fits, and how much is missing. No command is left in part: without --tags, delete-tags takes all."""
    text = str(line)
    if len(text) <= limit and size(text) <= limit:
        return text

    def cut(end: int) -> str:
        return f"{text[:end]} [{len(text) - end:,} more characters]"

    end = max(0, bisect_right(range(min(len(text), limit)), limit, key=lambda end: size(cut(end))) - 1)
    if isinstance(line, str) or line.kind != "fix":
        return cut(end)
    # The first release kept its commands among the words, so a fix with none of its own is cut between sentences.
    label, last_sentence = len(f"{line.label}:") if line.label else 0, text.rfind(". ", 0, end + 1) + 1
    return cut(min(end, len(text) - len(line.command) if line.command else max(label, last_sentence)))


def tally(alert: Json) -> str:
    counts = alert["counts"]
    return ", ".join(f"{counts[status]} {word}" for status, word in _WORDS.items() if status in counts)


def where(alert: Json, named: bool = True) -> str:
    label = alert["findings"][0]["vpc_label"] if named and alert["vpc"] and alert["findings"] else alert["vpc"]
    return ", ".join(filter(None, (label, f"account {alert['account']}", alert["region"])))


def headline(alert: Json) -> str:
    """Holds none of the users' text."""
    if alert["kind"] == "test":
        return "kubetag test alert"
    kind = " digest" if alert["kind"] == "digest" else ""
    severity = "" if alert["severity"] == "info" else f" {alert['severity'].upper()}"
    return f"kubetag{kind}{severity}: {tally(alert)}"


def subject(alert: Json) -> str:
    """With the VPC's name if that fits and is ASCII, which is all that SNS has always taken."""
    line = f"{headline(alert)} in {where(alert)}"
    if len(line) > MAX_SUBJECT or not (line.isascii() and line.isprintable()):
        line = f"{headline(alert)} in {where(alert, named=False)}"
    return line if len(line) <= MAX_SUBJECT else line[: MAX_SUBJECT - 3] + "..."


def origin(alert: Json) -> list[str]:
    """What led to the alert."""
    if alert["kind"] == "digest":
        return ["By rule: " + ", ".join(f"{rule} {number}" for rule, number in alert["rules"].items())]
    calls = defaultdict[str, list[str]](list)
    for actor in alert["actors"]:
        calls[actor["who"] + (f" using {actor['tool']}" if actor["tool"] else "")].append(actor["call"])
    return [f"After: {listing(made)} by {who}" for who, made in calls.items()] or ["After: a sweep or a later check"]


def place(alert: Json, family: Family) -> str:
    """Its VPC, where the alert has several."""
    news = family[0].news
    return news["vpc_label"] if alert["kind"] == "digest" and news["vpc"] else ""


def families_in(findings: Iterable[Json]) -> list[Family]:
    return by_cause(ShownFinding(Finding.from_json(each), each) for each in findings)


def heading(shown: ShownFinding) -> str:
    title = f"{_WORDS[shown.status].upper()}: {shown.finding.rule}"
    return title if shown.is_over else f"{title} ({shown.finding.severity})"


def details(family: Family) -> list[FindingPart]:
    return [
        part._replace(text=f"{heading(part.consequence)}. {shorten(part.text, _CONSEQUENCE_BYTES, published_size)}")
        if part.consequence
        else part
        for part in parts(family, brief=True)
    ]


def footer(alert: Json, shown: int) -> list[str]:
    lines = list(alert["notes"])
    if left := len(alert["findings"]) - shown + alert["omitted"]:
        lines.append(f"{count(left, 'more finding')} left out: see `kubetag status` and `kubetag history`.")
    if runs := sorted({each["run"] for each in alert["findings"] if each.get("run")}):
        undo = f"kubetag undo {runs[0]}" if len(runs) == 1 else "kubetag history, then kubetag undo RUN"
        lines.append(f"To revert: {undo}")
    if alert["mode"] == "audit":
        lines.append("The policy is in audit mode, so kubetag writes nothing.")
    return lines


def body(alert: Json) -> str:
    head = [f"{tally(alert) or 'A test'} in {where(alert)}", *origin(alert)]
    blocks, size = [head], published_size(list(map(visible, head + footer(alert, 0))))
    shown = 0
    for family in families_in(alert["findings"])[: MOST_IN_DIGEST if alert["kind"] == "digest" else None]:
        title = " in ".join(filter(None, (heading(family[0]), place(alert, family))))
        block = [title, *(f"  {part}" for part in details(family))]
        size += published_size(list(map(visible, block)))
        if size > MAX_BODY_BYTES and shown:
            break
        blocks.append(block)
        shown += len(family)
    blocks.append(footer(alert, shown))
    return "\n\n".join("\n".join(map(visible, block)) for block in blocks if block)
