"""What the exports for each tool share, and the export that needs none: AWS CLI commands."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kubetag.estate.model import Resource, Vpc
from kubetag.gate.order import as_command
from kubetag.plan import Plan
from kubetag.wording import visible


class ExportedFix(NamedTuple):
    """The changes to one resource that passed the gate."""

    vpc: Vpc
    resource: Resource
    added: dict[str, str]
    removed: list[str]


def fixes(plans: Sequence[Plan]) -> list[ExportedFix]:
    found: dict[str, ExportedFix] = {}
    for plan in plans:
        resources = {each.id: each for each in plan.vpc.resources()}
        for change in plan.changes:
            fix = found.setdefault(change.resource, ExportedFix(plan.vpc, resources[change.resource], {}, []))
            if change.new is None:
                fix.removed.append(change.key)
            else:
                fix.added[change.key] = change.new
    return list(found.values())


def commands(plans: Sequence[Plan]) -> str:
    lines = []
    for plan in plans:
        if plan.calls:
            lines += ["", comment(f"{plan.vpc.label}, in account {plan.vpc.read.account}"), *map(comment, plan.notes)]
            lines += [as_command(call, plan.vpc.read.region) for call in plan.calls]
    if not lines:
        return "# There is nothing to change.\n"
    return joined(["#!/bin/sh", "# Each state between these commands is safe only in this order.", "set -e", *lines])


def comment(text: str, mark: str = "#") -> str:
    return f"{mark} {visible(text)}"


def joined(lines: Iterable[str]) -> str:
    return "\n".join(lines) + "\n"
