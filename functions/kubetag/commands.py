"""The one place where a finding gets a command. What is printed has passed the gate exactly as printed."""

from collections.abc import Collection, Mapping

from kubetag.findings import Change, Finding
from kubetag.gate.admit import Gate
from kubetag.gate.order import as_command
from kubetag.refusal import Refusal
from kubetag.rules.base import Context
from kubetag.wording import sentences

MOST_RESOURCES = 20
"""For more, the finding says where the command is to be had, in place of a wall of ids."""

_THROUGH_KUBETAG = "`kubetag apply` makes {}, and `kubetag export cli` prints the commands."
_ELSEWHERE = "The command is long, so only the output of `kubetag check` has it."


def with_command(
    finding: Finding, context: Context, gate: Gate, planned: Collection[Change], refused: Mapping[Change, object]
) -> Finding:
    """With the command for those of its edits that are safe on their own. `fix` says why any other is left out."""
    edits = [each for each in finding.by_hand if each.new is None or not context.ban(each.resource, each.key)]
    if not edits:
        return finding
    is_planned = all(change in planned for change in edits)
    is_long = len({change.resource for change in edits}) > MOST_RESOURCES
    if finding.changes and is_long:
        return finding._replace(fix=sentences(finding.fix, _THROUGH_KUBETAG.format("them") if is_planned else ""))
    calls, refusals, widenings = gate.admit(edits, by_hand=True)
    if refusals and is_planned:
        together = f"That is safe only together with this VPC's other fixes: {_THROUGH_KUBETAG.format('them all')}"
        return finding._replace(fix=sentences(finding.fix, together))
    command = " && ".join(as_command(call, context.vpc.read.region) for call in calls)
    caution = _caution(refusals, refused, context, bool(command)) if refusals else ""
    fix = sentences(
        # Someone in a hurry acts on the first sentence, so the warning leads when none of the advice is safe.
        "" if command else caution,
        finding.fix,
        *(map(str, widenings) if not is_planned else ()),
        caution if command else "",
        (_ELSEWHERE if is_long else "Command:") if command else "",
    )
    return finding._replace(fix=fix, command=command, long_command=is_long)


def _caution(left_out: dict[Change, Refusal], refused: Mapping[Change, object], context: Context, partly: bool) -> str:
    resources = dict.fromkeys(change.resource for change in left_out)
    what = f"change {context.named(resources)}" if partly else "change the tags"
    if all(refused.get(change) == why for change, why in left_out.items()):
        # With no command, the rule's own advice comes next.
        ending = ", until that reason is gone." if partly else ". Once that reason is gone:"
        return f"Do not {what} by hand either{ending}"
    return f"Do not {what} yet: {next(iter(left_out.values()))}"
