"""An alert as plain text, for email. Users' text cannot start a line of its own or carry a control character."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any

from kubetag.findings import Change
from kubetag.state.record import Json
from kubetag.wording import count, listing, short_id, visible

MAX_SUBJECT = 99
MAX_BODY_BYTES = 50_000
MOST_IN_DIGEST = 25
MOST_CONSEQUENCES = 4
_CONSEQUENCE_BYTES = 1000
_WORDS = {"opened": "new", "worsened": "worse", "reminder": "still open", "fixed": "fixed", "resolved": "resolved"}
_UNFINISHED_COMMAND = re.compile(
    r"\b(aws [a-z0-9]+ [a-z]+-|(?<=approve: )kubetag)(?!.* --region [\w-]+[^\w-])", re.DOTALL
)


def published_size(value: Any) -> int:
    """The bytes that a value takes in an SNS message, where the alert's JSON is a string in more JSON."""
    return len(json.dumps(json.dumps(value)))


def shorten(text: str, limit: int, size: Callable[[str], int] = len) -> str:
    """As much as fits, and how much is missing. No command is left in part: without --tags, delete-tags takes all."""
    if len(text) <= limit and size(text) <= limit:
        return text

    def cut(end: int) -> str:
        return f"{text[:end]} [{len(text) - end:,} more characters]"

    end = max(0, bisect_right(range(min(len(text), limit)), limit, key=lambda end: size(cut(end))) - 1)
    command = _UNFINISHED_COMMAND.search(text, 0, end)
    return cut(command.start() if command else end)


def tally(alert: Json) -> str:
    return ", ".join(
        f"{alert['counts'][status]} {word}" for status, word in _WORDS.items() if status in alert["counts"]
    )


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
    return [f"After: {line}" for line in who(alert) or ["a sweep or a later check"]]


def place(alert: Json, finding: Json) -> str:
    """A finding's VPC, where the alert has several."""
    return finding["vpc_label"] if alert["kind"] == "digest" and finding["vpc"] else ""


def grouped(findings: Sequence[Json]) -> list[list[Json]]:
    """Each cause, followed by its consequences, in the place of the first of them."""
    by_id = {(each["vpc"], each["id"]): each for each in findings}

    def root(finding: Json) -> Json:
        seen = [finding]
        while (cause := by_id.get((finding["vpc"], seen[-1].get("cause")))) and _belongs_under(seen[-1], cause):
            if cause in seen:
                return finding
            seen.append(cause)
        return seen[-1]

    groups: dict[int, list[Json]] = {}
    for finding in findings:
        cause = root(finding)
        group = groups.setdefault(id(cause), [cause])
        if finding is not cause:
            group.append(finding)
    return list(groups.values())


def _belongs_under(finding: Json, cause: Json) -> bool:
    """A fix lists its own writes, and what is still open never hides under what is over."""
    return finding["status"] != "fixed" and _is_over(finding) == _is_over(cause)


def _is_over(finding: Json) -> bool:
    return finding["status"] in ("fixed", "resolved")


def heading(finding: Json) -> str:
    title = f"{_WORDS[finding['status']].upper()}: {finding['rule']}"
    return title if _is_over(finding) else f"{title} ({finding['severity']})"


def details(group: Sequence[Json]) -> list[tuple[str, str]]:
    """What is wrong, what breaks, and what was fixed or how to fix it: each as a label and its text."""
    finding, *consequences = group
    if finding["status"] == "resolved":
        return [("Was", finding["problem"]), *_consequences("Led to", consequences)]
    if finding["status"] == "fixed":
        writes = [("Wrote", each) for each in _writes(finding)]
        return [
            ("Was", finding["problem"]),
            ("Risk", finding["impact"]),
            *_consequences("Led to", consequences),
            *writes,
        ]
    lines = [
        ("Wrong", finding["problem"]),
        ("Breaks", finding["impact"]),
        ("Follows from", finding.get("cause")),
        *_consequences("Leads to", consequences),
        ("Not written", finding["refusal"]),
        ("Fix", finding["fix"]),
        ("More", f"kubetag rules {finding['rule']}"),
    ]
    return [(label, value) for label, value in lines if value]


def _consequences(label: str, findings: Sequence[Json]) -> list[tuple[str, str]]:
    lines = [
        (label, f"{heading(each)}. {shorten(each['problem'], _CONSEQUENCE_BYTES, published_size)}")
        for each in findings[:MOST_CONSEQUENCES]
    ]
    if rest := findings[MOST_CONSEQUENCES:]:
        rules = listing(dict.fromkeys(each["rule"] for each in rest))
        lines.append((label, f"{count(len(rest), 'more finding')} ({rules})"))
    return lines


def who(alert: Json) -> list[str]:
    calls: dict[str, list[str]] = {}
    for actor in alert["actors"]:
        calls.setdefault(actor["who"] + (f" using {actor['tool']}" if actor["tool"] else ""), []).append(actor["call"])
    return [f"{listing(made)} by {actor}" for actor, made in calls.items()]


def footer(alert: Json, shown: int) -> list[str]:
    lines = list(alert["notes"])
    if left := len(alert["findings"]) - shown + alert["omitted"]:
        lines.append(f"{count(left, 'more finding')} left out: see `kubetag status` and `kubetag history`.")
    if runs := sorted({each["run"] for each in alert["findings"] if each.get("run")}):
        lines.append(
            f"To revert: kubetag undo {runs[0]}"
            if len(runs) == 1
            else "To revert: kubetag history, then kubetag undo RUN"
        )
    if alert["mode"] == "audit":
        lines.append("The policy is in audit mode, so kubetag writes nothing.")
    return lines


def body(alert: Json) -> str:
    head = [f"{tally(alert) or 'A test'} in {where(alert)}", *origin(alert)]
    blocks, size = [head], published_size(list(map(visible, head + footer(alert, 0))))
    shown = 0
    for group in grouped(alert["findings"])[: MOST_IN_DIGEST if alert["kind"] == "digest" else None]:
        title = " in ".join(filter(None, (heading(group[0]), place(alert, group[0]))))
        block = [title, *(f"  {label}: {value}" for label, value in details(group))]
        size += published_size(list(map(visible, block)))
        if size > MAX_BODY_BYTES and shown:
            break
        blocks.append(block)
        shown += len(group)
    blocks.append(footer(alert, shown))
    return "\n\n".join("\n".join(map(visible, block)) for block in blocks if block)


def _writes(finding: Json) -> list[str]:
    resources: dict[str, list[str]] = {}
    for each in finding["changes"]:
        resources.setdefault(Change(each["resource"], each["key"], each["old"], each["new"]).describe(), []).append(
            short_id(each["resource"])
        )
    more = [f"and {count(finding['changes_omitted'], 'more tag')}"] if finding["changes_omitted"] else []
    return [f"{tag} on {listing(ids)}" for tag, ids in resources.items()] + more
