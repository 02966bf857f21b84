"""Shows what a change of tags does to every cluster in a VPC."""

from functools import partial

from kubetag.cli.terminal import say
from kubetag.controllers.effect import Difference, exposure
from kubetag.controllers.grouping import grouped, has_ipv6, kinds
from kubetag.controllers.placement import Placement
from kubetag.explain.what_if import WhatIf
from kubetag.refusal import Harm

_HEADS = {
    "breaks": ("BREAKS ", "bold red"),
    "mends": ("FIXES  ", "green"),
    "moves": ("MOVES  ", "yellow"),
    "still-fails": ("FAILS  ", "dim"),
}


def show_edits(effect: WhatIf) -> None:
    say(("If these edits were made", "bold"), " (nothing is written)")
    for change in effect.changes:
        say(f"{change.resource}: {change.describe()}", indent=2)
    _show(effect, effect.harms, stderr=False)
    for caveat in (*effect.assumptions, *effect.caveats):
        say((caveat, "dim"))


def show_undo(effect: WhatIf, stderr: bool) -> None:
    """To undo a fix brings its finding back, as is meant, so only harm is shown."""
    _show(effect, effect.safety.simulated, stderr)


def _show(effect: WhatIf, harms: list[Harm], stderr: bool) -> None:
    """Each answer that changes, and then the gate's verdict."""
    line = partial(say, stderr=stderr)
    dualstack = has_ipv6(effect.before) or has_ipv6(effect.after)
    found = [each for each in effect.differences if dualstack or not each.question.dualstack]
    line(("Effect on discovery in ", "bold"), (effect.before.label, "bold"))
    if not found:
        line("None: every cluster would place new load balancers as it does now.", indent=2)
    for group in grouped(found, lambda each: (_likeness(each), *effect.blockers(each))):
        first, blockers = group[0], effect.blockers(group[0])
        what = f"{first.question.scheme} {kinds(each.question for each in group)}"
        head = ("BLOCKED ", "bold red") if blockers and first.kind == "mends" else _HEADS[first.kind]
        line(head, (first.question.cluster, "bold"), f": {what}", indent=2)
        line(("now   ", "dim"), _answer(first.before), indent=9)
        line(("then  ", "dim"), _answer(first.after), indent=9)
        for blocker in blockers:
            line(("but   ", "dim"), (blocker.message, "red"), indent=9)
    for note in filter(None, [exposure(found), *map(str, effect.widenings), *effect.notes]):
        line(("Note: ", "yellow"), note, indent=2)
    if harms:
        head = ("Not safe: ", "bold red") if any(h.likely for h in harms) else ("May not be safe: ", "yellow")
        line(head, "the gate would refuse this.", indent=2)
    elif not effect.unknown:
        rest = " The notes above still apply." if effect.notes else ""
        verdict = f"no harm was found to any cluster's load balancer, node or pod subnets.{rest}"
        line(("Safe: ", "green"), verdict, indent=2)
    likely_first = sorted(harms, key=lambda harm: not harm.likely)
    for same in grouped(likely_first, lambda harm: (harm.cluster, harm.kind, harm.subnets)):
        line(f"- {same[0]}", indent=4)
    if effect.unknown and not (harms and effect.safety.fails):
        line(("Unknown: ", "yellow"), str(effect.unknown), indent=2)


def _likeness(difference: Difference) -> tuple[object, ...]:
    question = difference.question
    return question.cluster, question.scheme, difference.before.answer, difference.after.answer


def _answer(placement: Placement) -> str:
    if placement.error:
        return f"fails: {placement.message}"
    return ", ".join(subnet.label for subnet in placement.winners)
