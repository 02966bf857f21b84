"""Judges a change against what was read: what it makes worse, which addresses do it, and what cannot be known yet."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from kubetag.estate.model import NETWORK, Cluster, Region, Source, Vpc, place_of
from kubetag.estate.parse import parse_region
from kubetag.estate.shapes import Raw
from kubetag.findings import Finding, Severity
from kubetag.gate.harm_findings import DEGRADES
from kubetag.policy.model import Policy
from kubetag.review.blame import Blame
from kubetag.review.clusters import left_behind
from kubetag.review.compare import STRIPPED, Comparison
from kubetag.review.draft import Draft
from kubetag.review.harms import in_cluster_doubts
from kubetag.review.routing import mark_black_holes
from kubetag.review.secrets import Secrets
from kubetag.review.terms import Address, Doubt, Tool
from kubetag.wording import listing

_OWN_FINDINGS = "docs/pull-requests.md#what-is-reported"
_BY_ID = "the id that AWS gives a new subnet, as controllers break ties by id"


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
    """It holds however the values that are not known yet turn out."""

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
    regressions, drafts = list[Regression](), list[Draft]()
    for region, snapshot in readings:
        draft = _drafted(pending, snapshot, policy, lowest_ids=True)
        drafts.append(draft)
        if NETWORK & region.read.failed.keys():
            draft.doubts.clear()
            continue
        found = others = list(_regressions(region, draft, policy, now))
        if any(key.startswith("subnet-") for key in draft.aliases):
            others = list(_regressions(region, _drafted(pending, snapshot, policy, lowest_ids=False), policy, now))
        sure = [each for each in _whatever_the_ids(found, others) if each.is_sure]
        regressions += _with_causes(sure)
        draft.doubts += [*_unsure([*found, *others], sure, pending.tool), *left_behind(draft, region)]
    regressions.sort(key=lambda each: -each.finding.severity.rank)
    strays, errors = _strays(drafts, pending.tool)
    doubts = [*pending.doubts(), *(doubt for draft in drafts for doubt in draft.doubts), *strays]
    return Judgement(pending.tool, regressions, list(dict.fromkeys(doubts)), errors)


def _drafted(pending: PendingChange, snapshot: Raw, policy: Policy, lowest_ids: bool) -> Draft:
    entries = (*policy.clusters, *policy.observed)
    terms = (term for entry in entries for selector in entry.selectors for term in selector.terms)
    draft = Draft(snapshot, pending.tool, lowest_ids, {key for term in terms for key in term.tags})
    pending.lay_over(draft)
    mark_black_holes(draft)
    return draft


def _whatever_the_ids(found: list[Regression], others: list[Regression]) -> list[Regression]:
    """What goes wrong both when new ids sort first and when they sort last, as the lesser of the two tells it."""

    def kind(each: Regression) -> tuple[object, ...]:
        return each.vpc.id, each.finding.rule, each.finding.cluster, each.finding.severity

    def is_alike(one: Regression, other: Regression) -> bool:
        if one.finding.key in shared or other.finding.key in shared:
            return kind(one) == kind(other) and one.finding.key == other.finding.key
        return kind(one) == kind(other) and not set(one.finding.resources).isdisjoint(other.finding.resources)

    shared = {each.finding.key for each in found} & {each.finding.key for each in others}
    certain = [
        min(each, *alike, key=lambda one: len(one.finding.resources))
        for each in found
        if (alike := [other for other in others if is_alike(each, other)])
    ]
    return list({id(each): each for each in certain}.values())


def _unsure(found: list[Regression], sure: list[Regression], tool: Tool) -> Iterator[Doubt]:
    told = {(each.vpc.id, each.finding.key, each.finding.severity) for each in sure}
    for vpc, finding, addresses, is_sure in found:
        if finding.severity is not Severity.INFO and (vpc.id, finding.key, finding.severity) not in told:
            why = _BY_ID if is_sure else f"what is unknown until {tool.step}"
            yield Doubt(addresses[0], f"this depends on {why}. {finding.problem.removesuffix('.')}")


def _with_causes(found: list[Regression]) -> Iterator[Regression]:
    """A cause that is not among these is not named, and what causes a warning is more than information."""
    keys = {(each.vpc.id, each.finding.key) for each in found}
    weighty = {(each.vpc.id, each.finding.cause) for each in found if each.finding.severity is not Severity.INFO}
    for each in found:
        finding = each.finding
        if (each.vpc.id, finding.cause) not in keys:
            finding = finding._replace(cause=None)
        if finding.severity is Severity.INFO and (each.vpc.id, finding.key) in weighty:
            finding = finding._replace(severity=Severity.WARNING)
        yield each._replace(finding=finding)


def _regressions(region: Region, draft: Draft, policy: Policy, now: float) -> Iterator[Regression]:
    if not draft.causes:
        return
    planned = parse_region(draft.finished(), policy)
    # A new cluster must not make it seem that the others were read.
    read = planned.read._replace(absent=region.read.absent)
    old, new = {vpc.id: vpc for vpc in region.vpcs}, {vpc.id: vpc._replace(read=read) for vpc in planned.vpcs}
    for key in old | new:
        before = old.get(key) or Vpc(key, {}, read.account, region.read)
        after = new.get(key) or Vpc(key, {}, before.owner, read, clusters=_outliving(before, draft))
        blame = Blame(before, after, draft)
        if not blame.everything:
            continue
        shown = before if key in old else after._replace(id=draft.aliases[key])
        comparison = Comparison(before, after, draft, policy, now)
        for worse in comparison.findings():
            yield Regression(shown, worse.finding, blame.addresses(worse), blame.is_sure(worse))
        draft.doubts += in_cluster_doubts(before, after, comparison.safety.judge, draft)
        if unknown := comparison.safety.unknown:
            draft.doubts.append(Doubt(next(iter(blame.everything[0])), str(unknown).removesuffix("."), blocking=True))


def _outliving(vpc: Vpc, draft: Draft) -> tuple[Cluster, ...]:
    """A VPC can be deleted only once it is empty, so its clusters go too, unless the change leaves one standing."""
    staying = {raw["name"] for raw in draft.all(Source.EKS) if raw.get("status") != "DELETING"} - draft.arriving.keys()
    return tuple(each._replace(deleting=each.name not in staying) for each in vpc.clusters)


def _strays(drafts: list[Draft], tool: Tool) -> tuple[list[Doubt], list[str]]:
    """Changes to networks that were not read. If that is all of them, they are for some other account or region."""
    seen = {key for draft in drafts for key in (*draft.items, *draft.removed)}
    anchors = [anchor for draft in drafts for anchor in draft.anchors]
    strays = [
        Doubt(at, f"{key} is not in what was read") for at, key, changes in anchors if changes and key not in seen
    ]
    if not strays or any(key in seen for _, key, _ in anchors):
        return strays, []
    where = listing(f"{draft.account} {draft.region}" for draft in drafts)
    return strays, [f"none of the {tool.noun}'s networks is in {where}; {tool.elsewhere}"]
