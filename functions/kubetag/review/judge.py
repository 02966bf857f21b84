"""Judges a change against what was read: what it makes worse, which addresses do it, and what cannot be known yet."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from kubetag.estate.model import NETWORK, Cluster, Region, Vpc, place_of
from kubetag.estate.parse import parse_region
from kubetag.estate.shapes import Raw
from kubetag.findings import Finding, Severity
from kubetag.gate.harm_findings import DEGRADES
from kubetag.policy.model import Policy
from kubetag.review.blame import Blame
from kubetag.review.clusters import left_behind
from kubetag.review.compare import STRIPPED, Comparison, RestsOn, Worse
from kubetag.review.draft import Draft, Variant
from kubetag.review.harms import in_cluster_doubts
from kubetag.review.keys import Keys
from kubetag.review.outcomes import Guess, Outcomes
from kubetag.review.risk import with_risks
from kubetag.review.routing import mark_black_holes
from kubetag.review.secrets import Secrets
from kubetag.review.terms import ELSEWHERE, UNKNOWN_VALUE, Address, Doubt, Tool
from kubetag.review.unknowns import is_among
from kubetag.wording import listing

_OWN_FINDINGS = "docs/pull-requests.md#what-is-reported"
_BY_ID = "the id that AWS gives a new subnet, as controllers break ties by id"
_SETTLE = "Make those known; --list-unjudged lists them."
_rank = attrgetter("rank")


class PendingChange(Protocol):
    """What a reader makes of its tool's files."""

    tool: Tool
    secrets: Secrets

    def lay_over(self, draft: Draft) -> None:
        """Makes in one account and region the changes that the tool would."""

    def doubts(self) -> list[Doubt]:
        """What is not judged in any account and region."""


class Regression(NamedTuple):
    vpc: Vpc
    finding: Finding
    addresses: tuple[Address, ...]
    is_sure: bool = True
    """It is about what exists, or holds whatever is added to the VPC by code that was not read."""

    def to_json(self) -> dict[str, Any]:
        data = self.finding.to_json() | place_of(self.vpc)
        if self.finding.rule in (STRIPPED, DEGRADES):
            data |= {"docs": _OWN_FINDINGS, "help": None}
        return data | {
            "message": f"{listing(map(str, self.addresses))}: {data['message']}",
            "addresses": [each.name for each in self.addresses],
            "construct_paths": [each.construct_path for each in self.addresses if each.construct_path],
            "stacks": list(dict.fromkeys(each.stack for each in self.addresses if each.stack)),
        }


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
        likeliest = highest = _outcomes(region, draft, policy)
        if any(key.startswith("subnet-") for key in draft.aliases):
            highest = _outcomes(region, drafted(Variant(lowest_ids=False)), policy)
        variants = [likeliest, highest]
        if draft.unknowns.has_options:
            variants.append(_outcomes(region, drafted(Variant(with_options=False)), policy))
        for name in likeliest:
            regressions += _certain([each.get(name) for each in variants], draft, policy, now)
        doubts += [*with_risks(draft, likeliest.values()), *left_behind(draft, region)]
    regressions.sort(key=lambda each: -each.finding.severity.rank)
    strays, errors = _strays(drafts, pending.tool)
    return Judgement(pending.tool, regressions, list(dict.fromkeys([*pending.doubts(), *doubts, *strays])), errors)


def _drafted(pending: PendingChange, snapshot: Raw, keys: Keys, variant: Variant) -> Draft:
    draft = Draft(snapshot, pending.tool, keys, variant)
    pending.lay_over(draft)
    mark_black_holes(draft)
    return draft


def _outcomes(region: Region, draft: Draft, policy: Policy) -> dict[str, Outcomes]:
    """For each VPC, by its id or its address."""
    planned = parse_region(draft.finished(), policy)
    # A new cluster must not make it seem that the others were read.
    read = planned.read._replace(absent=region.read.absent)
    old, new = {vpc.id: vpc for vpc in region.vpcs}, {vpc.id: vpc._replace(read=read) for vpc in planned.vpcs}
    outcomes = {}
    for key in old | new:
        before = old.get(key) or Vpc(key, {}, read.account, region.read)
        after = new.get(key) or Vpc(key, {}, before.owner, read, clusters=_outliving(before, draft))
        outcomes[draft.aliases.get(key, key)] = Outcomes(before, after, draft)
    hosts = frozenset[str]().union(*draft.unknowns.hosts)
    for each in outcomes.values():
        each.unplaced = outcomes.get(UNKNOWN_VALUE) if is_among(each.drafted.id, hosts) else None
    return outcomes


def _certain(variants: Sequence[Outcomes | None], draft: Draft, policy: Policy, now: float) -> Iterator[Regression]:
    """What goes wrong in one VPC whatever the unknowns are. The rest of what is likely to becomes doubts.

    The first two variants are the likeliest, with the lowest new ids and with the highest.
    """

    @cache
    def found(variant: Outcomes | None, guess: Guess) -> list[Regression]:
        return _regressions(variant, guess, policy, now) if variant else []

    lowest, highest = (found(each, Guess()) for each in variants[:2])
    likely = _also_in(lowest, highest, reword=True)
    sure = [each for each in likely if each.is_sure]
    for variant in variants:
        for guess in variant.guesses() if variant else [Guess()]:
            sure = sure and _also_in(sure, found(variant, guess))
    for each in _untold([*lowest, *highest], likely):
        draft.doubts.append(Doubt(each.addresses[0], f"this depends on {_BY_ID}. {_problem(each)}"))
    for each in _untold(likely, sure):
        reason = f"this depends on what is unknown until {draft.tool.step}. {_problem(each)}"
        draft.doubts.append(Doubt(each.addresses[0], reason, _SETTLE, frozenset(each.finding.resources)))
    return _with_causes(sure)


def _also_in(found: list[Regression], others: list[Regression], reword: bool = False) -> list[Regression]:
    """What goes wrong in both, with the lesser severity. With `reword`, as the one with fewer resources tells it."""
    keys, by_key = {each.finding.key for each in found}, {each.finding.key: each for each in others}
    unmatched = [each for each in others if each.finding.key not in keys]

    def is_alike(one: Finding, other: Finding) -> bool:
        return (one.rule, one.cluster) == (other.rule, other.cluster) and bool({*one.resources} & {*other.resources})

    kept: dict[str, Regression] = {}
    for each in found:
        same = by_key.get(each.finding.key)
        if alike := [same] if same else [other for other in unmatched if is_alike(each.finding, other.finding)]:
            severity = min(each.finding.severity, max((o.finding.severity for o in alike), key=_rank), key=_rank)
            told = min(each, *alike, key=lambda one: len(one.finding.resources)) if reword else each
            kept[told.finding.key] = told._replace(finding=told.finding._replace(severity=severity))
    return list(kept.values())


def _untold(found: list[Regression], told: list[Regression]) -> list[Regression]:
    known = {(each.finding.key, each.finding.severity) for each in told}
    return [
        each for each in found if each.finding.severity.rank and (each.finding.key, each.finding.severity) not in known
    ]


def _problem(regression: Regression) -> str:
    return regression.finding.problem.removesuffix(".")


def _with_causes(found: list[Regression]) -> Iterator[Regression]:
    """A cause that is not among these is not named, and what causes a warning is more than information."""
    keys = {each.finding.key for each in found}
    weighty = {each.finding.cause for each in found if each.finding.severity is not Severity.INFO}
    for each in found:
        finding = each.finding
        if finding.cause not in keys:
            finding = finding._replace(cause=None)
        if finding.severity is Severity.INFO and finding.key in weighty:
            finding = finding._replace(severity=Severity.WARNING)
        yield each._replace(finding=finding)


def _regressions(outcomes: Outcomes, guess: Guess, policy: Policy, now: float) -> list[Regression]:
    before, after, draft = outcomes.before, outcomes.after(guess), outcomes.draft
    blame = Blame(before, after, draft)
    if not blame.everything:
        return []
    shown = after._replace(id=draft.aliases[after.id]) if after.id in draft.aliases else before
    comparison = Comparison(before, after, draft, policy, now)
    if guess == Guess():
        draft.doubts += in_cluster_doubts(before, after, comparison.safety.judge, draft)
        if unknown := comparison.safety.unknown:
            reason = str(unknown).removesuffix(".")
            draft.doubts.append(Doubt(next(iter(blame.everything[0])), reason, needs_input=True))
    is_whole, existing = after.id not in draft.unknowns.incomplete, {each.id for each in before.subnets}

    def is_sure(worse: Worse) -> bool:
        return is_whole or worse.basis is RestsOn.RESOURCES or not existing.isdisjoint(worse.finding.resources)

    return [Regression(shown, each.finding, blame.addresses(each), is_sure(each)) for each in comparison.findings()]


def _outliving(vpc: Vpc, draft: Draft) -> tuple[Cluster, ...]:
    """A VPC can be deleted only once it is empty, so its clusters go too, unless the change leaves one standing."""

    def stays(name: str) -> bool:
        return name in draft.eks and draft.eks[name].get("status") != "DELETING" and name not in draft.arriving

    return tuple(each._replace(deleting=not stays(each.name)) for each in vpc.clusters)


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
