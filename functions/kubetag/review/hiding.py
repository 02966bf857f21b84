"""A judgement without the change's secrets. Every format is made from the result, so none can show one."""

from collections.abc import Sequence
from functools import partial

from kubetag.errors import BadInput
from kubetag.estate.model import Region
from kubetag.estate.shapes import Raw
from kubetag.findings import Finding
from kubetag.policy.model import Policy
from kubetag.review.judge import Judgement, PendingChange, judge
from kubetag.review.regressions import Regression
from kubetag.review.secrets import HIDDEN, Hide
from kubetag.review.terms import Address, Doubt

_FIX_WITHHELD = "Correct it in the code. The exact fix is not shown, because it holds a sensitive value."


def judge_and_hide(
    pending: PendingChange, readings: Sequence[tuple[Region, Raw]], policy: Policy, now: float
) -> tuple[Judgement, Hide]:
    """Also gives what takes the same secrets out of any other text."""
    hider = partial(pending.secrets.hider, [vpc for region, _ in readings for vpc in region.vpcs], policy)
    try:
        judgement = judge(pending, readings, policy, now)
    except BadInput as error:
        raise BadInput(hider()(str(error))) from None
    hide = hider()
    return _Hiding(hide).judgement(judgement), hide


class _Hiding:
    def __init__(self, hide: Hide) -> None:
        self._hide = hide
        self._numbers: dict[str, int] = {}

    def judgement(self, found: Judgement) -> Judgement:
        regressions, doubts = list(map(self._regression, found.regressions)), list(map(self._doubt, found.doubts))
        return found._replace(regressions=regressions, doubts=doubts)

    def _doubt(self, doubt: Doubt) -> Doubt:
        reason, remedy, *at_risk = map(self._hide, (doubt.reason, doubt.remedy, *doubt.at_risk))
        return Doubt(self._address(doubt.address), reason, remedy, at_risk=(*at_risk,), needs_input=doubt.needs_input)

    def _regression(self, found: Regression) -> Regression:
        tags = {key: self._hide(value) for key, value in found.vpc.tags.items()}
        tags |= {"Name": HIDDEN.strip("()")} if tags.get("Name") == HIDDEN else {}  # Its label adds the brackets.
        return found._replace(
            vpc=found.vpc._replace(id=self._hide(found.vpc.id), tags=tags),
            finding=self._finding(found.finding),
            addresses=tuple(map(self._address, found.addresses)),
        )

    def _address(self, address: Address) -> Address:
        return Address(*map(self._hide, address))

    def _finding(self, finding: Finding) -> Finding:
        hide = self._hide
        # Code with a stand-in would write that stand-in, if it were pasted.
        if hide(advice := f"{finding.fix} {finding.command}") != advice:
            finding = finding._replace(fix=_FIX_WITHHELD, command="")
        return finding._replace(
            subject=self._key(finding.key).partition(" ")[2],
            cause=finding.cause and self._key(finding.cause),
            resources=tuple(map(hide, finding.resources)),
            related=tuple(map(hide, finding.related)),
            cluster=finding.cluster and hide(finding.cluster),
            problem=hide(finding.problem),
            impact=hide(finding.impact),
            refusal=finding.refusal and hide(finding.refusal),
        )

    def _key(self, key: str) -> str:
        """With a number, as two findings may differ in nothing but a secret."""
        rule, _, subject = key.partition(" ")
        shown = self._hide(subject)
        return key if shown == subject else f"{rule} {shown} #{self._numbers.setdefault(key, len(self._numbers) + 1)}"
