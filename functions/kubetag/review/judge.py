"""Judges a change against what was read: what it makes worse, which addresses do it, and what cannot be known yet."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

from kubetag.estate.model import NETWORK, Region
from kubetag.estate.shapes import Raw
from kubetag.findings import Severity
from kubetag.policy.model import Policy
from kubetag.review.clusters import left_behind
from kubetag.review.draft import Draft, Variant
from kubetag.review.keys import Keys
from kubetag.review.outcomes import outcomes_of
from kubetag.review.regressions import Regression, certain
from kubetag.review.risk import with_risks
from kubetag.review.routing import mark_black_holes
from kubetag.review.secrets import Secrets
from kubetag.review.terms import ELSEWHERE, Doubt, Tool
from kubetag.wording import listing


class PendingChange(Protocol):
    """What a reader makes of its tool's files."""

    tool: Tool
    secrets: Secrets

    def lay_over(self, draft: Draft) -> None:
        """Makes in one account and region the changes that the tool would."""

    def doubts(self) -> list[Doubt]:
        """What is not judged in any account and region."""


class Judgement(NamedTuple):
    tool: Tool
    regressions: list[Regression]
    """The most severe first."""
    doubts: list[Doubt]
    errors: list[str]

    @property
    def is_worse(self) -> bool:
        return any(each.finding.severity is not Severity.INFO for each in self.regressions)


def judge(pending: PendingChange, readings: Sequence[tuple[Region, Raw]], policy: Policy, now: float) -> Judgement:
    regressions, doubts, drafts = list[Regression](), list[Doubt](), list[Draft]()
    for region, snapshot in readings:
        drafted = partial(_drafted, pending, snapshot, Keys(region, policy))
        drafts.append(draft := drafted(Variant()))
        if NETWORK & region.read.failed.keys() or not (draft.causes or draft.doubts or draft.leaving):
            continue
        likeliest = highest = outcomes_of(region, draft, policy)
        if any(key.startswith("subnet-") for key in draft.aliases):
            highest = outcomes_of(region, drafted(Variant(lowest_ids=False)), policy)
        variants = [likeliest, highest]
        if draft.unknowns.has_options:
            variants.append(outcomes_of(region, drafted(Variant(with_options=False)), policy))
        for name in likeliest:
            regressions += certain([each.get(name) for each in variants], draft, policy, now)
        doubts += [*with_risks(draft, likeliest.values()), *left_behind(draft, region)]
    regressions.sort(key=lambda each: -each.finding.severity.rank)
    strays, errors = _strays(drafts, pending.tool)
    return Judgement(pending.tool, regressions, list(dict.fromkeys([*pending.doubts(), *doubts, *strays])), errors)


def _drafted(pending: PendingChange, snapshot: Raw, keys: Keys, variant: Variant) -> Draft:
    draft = Draft(snapshot, pending.tool, keys, variant)
    pending.lay_over(draft)
    mark_black_holes(draft)
    return draft


def _strays(drafts: list[Draft], tool: Tool) -> tuple[list[Doubt], list[str]]:
    """Changes to networks that were not read. If that is all of them, they are for some other account or region."""
    seen = {key for draft in drafts for key in (*draft.items, *draft.removed)}
    anchors = [anchor for draft in drafts for anchor in draft.anchors]
    unread = {at: (key,) for draft in drafts for at, key in draft.unread.items() if key not in seen}
    strays = [
        Doubt(at, f"{key} is not in what was read", ELSEWHERE, at_risk=unread.get(at, ()))
        for at, key, changes in anchors
        if changes and key not in seen
    ]
    if not strays or any(key in seen for _, key, _ in anchors):
        return strays, []
    where = listing(f"{draft.account} {draft.region}" for draft in drafts)
    return strays, [f"none of the {tool.noun}'s networks is in {where}; {tool.elsewhere}"]
