"""Answers for the Services, Ingresses, Gateways and node classes of one cluster."""

from collections.abc import Iterable, Iterator

from kubetag.controllers.blockers import Block, Blocker, blockers
from kubetag.controllers.placement import Pool
from kubetag.controllers.verdicts import judge
from kubetag.estate.model import Scheme
from kubetag.estate.routing import ROLE_OF
from kubetag.kube import kinds as k
from kubetag.kube.answer import Answer, Verdict
from kubetag.kube.claim import Claim, Request, given
from kubetag.kube.claims import Claims
from kubetag.kube.edits import Fix, Setting, advice, flag, misspellings, safest_first
from kubetag.kube.fixes import Search
from kubetag.kube.node_classes import idle_terms, node_class_answer
from kubetag.kube.objects import Object, Unknown
from kubetag.kube.reports import Reports, has_address
from kubetag.kube.resolver import Outcome, Source
from kubetag.kube.site import Site
from kubetag.kube.tag_fixes import TagFixes
from kubetag.wording import listing

_ORDER = {verdict: n for n, verdict in enumerate(Verdict)}
_MOST_RULED_OUT = 4


class Examiner:
    def __init__(self, site: Site) -> None:
        self._site, self._claims = site, Claims(site)
        self._reports, self._tag_fixes = Reports(site.objects), TagFixes(site)
        self._by_group: dict[int, Answer] = {}
        self._blockers: dict[object, list[Blocker]] = {}
        self._ruled_out: dict[object, list[str]] = {}

    def answers(self, subjects: Iterable[Object]) -> list[Answer]:
        """Failures first."""
        found = map(self.answer, subjects)
        return sorted(found, key=lambda each: (_ORDER[each.verdict], each.subject.path, each.subject.kind.name))

    def answer(self, subject: Object) -> Answer:
        try:
            if subject.kind in k.BALANCED:
                answer = self._of_claim(subject, self._claims.on(subject))
            else:
                answer = node_class_answer(self._site, self._tag_fixes, subject)
        except Unknown as unknown:
            answer = Answer(subject, unknown=str(unknown))
        return self._against_the_cluster(answer)

    def _against_the_cluster(self, answer: Answer) -> Answer:
        subject = answer.subject
        waits = subject.kind is not k.SERVICE or subject.get("spec", "type") == "LoadBalancer"
        if answer.verdict is Verdict.IGNORED and not waits:
            return answer
        if answer.controller or answer.blockers:
            answer = answer.noting(*misspellings(subject))
        has_bindings = answer.controller not in (None, self._site.ccm)
        answer = answer._replace(reports=self._reports.on(subject, has_bindings))
        if answer.controller and subject.applied and k.EVENT in self._site.objects.denied:
            answer = answer._replace(unknown=answer.unknown or str(Unknown(k.EVENT)))
        address = has_address(subject) if subject.kind in k.BALANCED else None
        if answer.failure and self._reports.last_succeeded(subject):
            return answer.noting(
                "The controller's last event on it was a success. Either something has changed since, and its next "
                "sync will fail, or kubetag is wrong."
            )
        if answer.failure and address:
            return answer.noting("It has an address, but changes no longer reach its load balancer.")
        return answer._replace(waiting=address is False and waits)

    def _of_claim(self, subject: Object, claim: Claim) -> Answer:
        if subject.kind is not k.INGRESS or subject.deleting:
            return self._worked_out(subject, claim)
        if id(claim) not in self._by_group:  # The members of a group share a claim, which outlives this.
            self._by_group[id(claim)] = self._worked_out(subject, claim)
        return self._by_group[id(claim)]._replace(subject=subject)

    def _worked_out(self, subject: Object, claim: Claim) -> Answer:
        stopped = list(self._site.stoppages(claim.lbc)) if claim.lbc else []
        restarts = [advice(each.fix) for each in stopped]
        answer = Answer(
            subject, claim.controller, claim.reason, blockers=[*claim.blockers, *stopped], notes=claim.notes
        )
        request = claim.request
        if claim.failure or request is None:
            fixes = claim.failure.fixes if claim.failure else claim.fixes
            return answer._replace(failure=claim.failure, fixes=[*restarts, *fixes])
        outcome = self._site.resolver.outcome(request)
        blocked = [] if outcome.failure else self._blocking(request, outcome)
        return answer._replace(
            scheme=request.question.scheme,
            scheme_from=_scheme_from(claim, request),
            subnets=() if outcome.failure else outcome.subnets,
            subnets_from=_subnets_from(claim, request, outcome),
            failure=outcome.failure,
            blockers=[*answer.blockers, *blocked],
            fixes=[*restarts, *self._fixes(claim, request, blocked)],
            notes=[*claim.notes, *self._notes(claim, request, outcome)],
        )

    def _fixes(self, claim: Claim, request: Request, blocked: list[Blocker]) -> list[Fix]:
        site, search = self._site, Search(self._site, self._tag_fixes, claim, request)
        if blocked and (flags := search.flags()):
            found = [flags]
        elif claim.lbc and request.vpc != site.vpc.id:
            found = [search.flags() or flag(claim.lbc, f"--aws-vpc-id={site.vpc.id}")]
        else:
            found = claim.fixes or search.fixes(blocked)
            found = [*found, *(advice(b.fix) for b in blocked if not found or b.code is Block.SECURITY_GROUPS)]
        return safest_first(found if claim.fixes else search.schemes.unless_meant_internal(found))

    def _blocking(self, request: Request, outcome: Outcome) -> list[Blocker]:
        site, question, existing = self._site, request.question, request.existing
        fixed = bool(request.addresses.private)
        key = question, fixed, tuple(each.id for each in outcome.subnets)
        if key not in self._blockers:
            self._blockers[key] = blockers(site.vpc, site.cluster, question, outcome.subnets, fixed)
        # ELB counts free addresses only when a subnet is added.
        held = set(existing.subnets if existing and existing.scheme is question.scheme else ())
        found = [b for b in self._blockers[key] if b.code is not Block.FULL_SUBNET or not set(b.resources) <= held]
        return [*found, *site.strays(outcome.subnets, "Use subnets of the cluster's VPC.")]

    def _notes(self, claim: Claim, request: Request, outcome: Outcome) -> Iterator[str]:
        existing, scheme = request.existing, request.question.scheme
        if existing and existing.scheme is not scheme:
            then = "keeps it so" if claim.controller == self._site.ccm else "replaces it, under a new address"
            yield f"Its load balancer, {existing.name}, is {existing.scheme}, and the controller {then}."
        elif existing and outcome.subnets and set(existing.subnets) != {each.id for each in outcome.subnets}:
            yield f"Its load balancer, {existing.name}, would move from {listing(existing.subnets)}."
        unasked = scheme is Scheme.INTERNAL and not (given(claim.scheme_at) or existing or request.discovers)
        if unasked and outcome.subnets and all(each.public for each in outcome.subnets):
            yield "Its subnets are public, but it names no scheme. So it is internal: the internet cannot reach it."
        if outcome.placement and outcome.placement.error:
            if request.key not in self._ruled_out:
                self._ruled_out[request.key] = list(self._why_not(claim, request, outcome))
            yield from self._ruled_out[request.key]

    def _why_not(self, claim: Claim, request: Request, outcome: Outcome) -> Iterator[str]:
        assert outcome.placement
        subnets = self._site.resolver.subnets(request.vpc)
        if request.selector:
            yield from idle_terms(str(claim.subnets_at[0]), [request.selector], subnets)
            subnets = [each for each in subnets if request.selector.matches(each.id, each.tags)]
        by_reason: dict[str, list[str]] = {}
        rivals = {each.id for each in outcome.placement.rivals}
        for subnet, judgement in zip(subnets, judge(subnets, outcome.placement), strict=True):
            if subnet.id not in rivals:
                by_reason.setdefault(str(judgement.reason), []).append(subnet.label)
        for reason, labels in list(by_reason.items())[:_MOST_RULED_OUT]:
            yield f"Ruled out {listing(labels, 4)}: {reason}."


def _origin(at: Setting, claim: Claim) -> str:
    return f"its annotation {at.name}" if at.is_annotation and at.holder.path == claim.stack else str(at)


def _scheme_from(claim: Claim, request: Request) -> str:
    if chosen := given(claim.scheme_at):
        return _origin(chosen[0], claim)
    if request.existing and claim.addresses_at and request.question.kind == "nlb":
        return "its load balancer"
    return (
        "--default-load-balancer-scheme"
        if claim.lbc and claim.lbc.flag("default-load-balancer-scheme")
        else "the controller's default"
    )


def _subnets_from(claim: Claim, request: Request, outcome: Outcome) -> str:
    if outcome.source is Source.EXISTING and request.existing:
        return f"its load balancer, {request.existing.name}"
    if not request.discovers:
        return _origin(claim.subnets_at[0], claim)
    placement = outcome.placement
    by_role = placement and placement.model.needs_role and placement.pool is not Pool.FALLBACK
    return f"discovery by {ROLE_OF[request.question.scheme]}" if by_role else "discovery by routes and tags"


def remarks(site: Site) -> Iterator[str]:
    """What is worth knowing of the controllers, whichever object is asked about."""
    try:
        installs = site.installs
    except Unknown:
        return
    for lbc in installs:
        name, vpc = lbc.flag("cluster-name"), site.vpc_of(lbc)
        if name not in ("", site.cluster.name):
            yield (
                f"{lbc.deployment} has --cluster-name={name}, and this cluster is {site.cluster.name}: "
                "it looks for the wrong tag on subnets and security groups."
            )
        if vpc not in (None, site.vpc.id):
            yield f"{lbc.deployment} looks for subnets in {vpc}, and this cluster is in {site.vpc.id}."
        if lbc.unread:
            yield (
                f"{lbc.deployment} takes {listing(lbc.unread)} from a ConfigMap or a Secret, which kubetag does not "
                "read, so the default is assumed."
            )
        if lbc.controller.version is None and not site.assumed:
            yield f"The image of {lbc.deployment} has no version for a tag, so the current one is assumed."
