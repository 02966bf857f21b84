"""The smallest fix for a request that fails or is blocked, on the side where the cause lies.

Every edit of an object is tried on the model before it is offered.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from kubetag.controllers.blockers import Block, Blocker, group_blockers, subnet_blocks
from kubetag.estate.model import Scheme, Subnet
from kubetag.kube.model import kinds as k
from kubetag.kube.model.assignment import IPV4, Addresses, Assignment, Error, Failed, Request
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Edit, Fix, Setting, advice, editing, flag, setting
from kubetag.kube.model.resolver import Resolution, addresses_in, is_id
from kubetag.kube.why.dry_run import CandidateFix, DryRun
from kubetag.kube.why.node_classes import corrected
from kubetag.kube.why.scheme_fixes import SchemeFixes
from kubetag.kube.why.tag_fixes import TagFixes
from kubetag.policy.in_cluster import Term
from kubetag.wording import listing

_ADDRESS_ERRORS = (Error.ADDRESS_COUNT, Error.ADDRESS_NOT_ALLOWED, Error.ADDRESS_OUTSIDE_SUBNET, Error.BAD_ADDRESS)


class FixSearch:
    def __init__(self, view: ClusterView, tag_fixes: TagFixes, assignment: Assignment, request: Request) -> None:
        self._view, self._dry_run, self._assignment, self._request = view, DryRun(view, tag_fixes), assignment, request
        self._outcome = view.resolver.outcome(request)
        self.schemes = SchemeFixes(self._dry_run, assignment, request, self._meant() if self._outcome.failure else ())

    def fixes(self, blockers: Sequence[Blocker]) -> list[Fix]:
        """For the failure, or for the blockers that lie in the subnets. Those have advice to fall back on."""
        failure, request = self._outcome.failure, self._request
        if not failure and all(each.code is Block.SECURITY_GROUPS for each in blockers):
            return []
        if at := frontend_at_fault(self._assignment, self._outcome):
            return [advice(f"Correct {at[0].name} on {listing(str(each.holder) for each in at)}.")]
        if failure and failure.code in _ADDRESS_ERRORS:
            fix = self._dry_run.first(self._addresses(failure)) or self._about_addresses(failure)
            return self.schemes.or_public(fix)
        if found := self._dry_run.first(self._flags()):
            return [found]
        tags = self._dry_run.tags(request)
        if tags and tags.changes:
            return self.schemes.or_public(self._without_elastic_ips(tags))
        candidates = chain(self._subnets(), self._ipv4(), self.schemes.internal())
        found = self._dry_run.first(candidates) or tags
        if not found and failure and (at := self._assignment.subnets_at):
            found = advice(f"Correct {at[0]}: no choice among the VPC's subnets was found to work.")
        return self.schemes.or_public(found) if found else []

    def flags(self) -> Fix | None:
        """The controller's flags put right, if they name another VPC or cluster and then nothing stops it."""
        view = self._view
        clear = (each for each in self._flags() if not any(group_blockers(view.vpc, view.cluster, each[0].question)))
        return self._dry_run.first(clear)

    def _flags(self) -> Iterator[CandidateFix]:
        lbc, request, view = self._assignment.lbc, self._request, self._view
        if lbc is None:
            return
        wrong = {"aws-vpc-id": view.vpc.id} if request.vpc != view.vpc.id else {}
        if request.question.name_in_tags != view.cluster.name:
            wrong["cluster-name"] = view.cluster.name
        if wrong:
            flags = lbc._replace(flags={**lbc.flags, **wrong}).discovery_flags(view.cluster.name)
            text = "\n".join(f"--{name}={value}" for name, value in wrong.items())
            fix, name = flag(lbc, text), request.question.name_in_tags
            if "cluster-name" in wrong and any(each.cluster == name for each in view.vpc.balancers):
                warning = f"It will then disown the load balancers that it made as {name}."
                fix = fix._replace(summary=f"{fix.summary} {warning}")
            yield request._replace(vpc=view.vpc.id).asking(flags=flags), fix

    def _without_elastic_ips(self, tags: Fix) -> Fix:
        """With the subnets found, they would be the next failure."""
        question, at = self._request.question, self._assignment.addresses_at[:1]
        if question.scheme is not Scheme.INTERNAL or question.kind == "classic" or not self._request.addresses.elastic:
            return tags
        removal = setting("Remove its Elastic IPs, which an internal load balancer cannot have.", at, None)
        return tags._replace(summary=f"{removal.summary} {tags.summary}", edits=removal.edits)

    def _ipv4(self) -> Iterator[CandidateFix]:
        if self._request.question.dualstack:
            fix = setting("Give the subnets IPv6 blocks, or ask for IPv4 only.", self._assignment.ip_type_at, IPV4)
            yield self._request.asking(dualstack=False), fix

    def _subnets(self) -> Iterator[CandidateFix]:
        request, at = self._request, self._assignment.subnets_at
        if not at:
            return
        if request.selector and request.selector.tags:
            if (tags := corrected(request.selector, self._view)) and at[0].holder.kind is not k.AUTO_PARAMS:
                patch = dict.fromkeys(request.selector.tags) | {key: list(values) for key, values in tags.items()}
                value = {"tags": patch} if at[0].holder.kind is k.PARAMS else patch
                fix = setting("Select by the tag that the subnets have.", at, value)
                yield request._replace(selector=Term(tags=tags)), fix
            return
        plain = request._replace(named=None, selector=None, existing=None)
        found = self._view.resolver.outcome(plain._replace(addresses=Addresses()))
        meant = self._meant() if not request.discovers else list(found.subnets)
        usable = self._usable(meant)
        # Discovery supplies a subnet for each zone that was meant, or has nodes, and is left without one.
        spare = self._usable([*found.subnets, *(found.placement.rivals if found.placement else ())])
        zones = {each.zone for each in (meant if request.addresses.fixed else [*meant, *self._view.launch_subnets])}
        for subnets in (usable | {z: s for z, s in spare.items() if z in zones and z not in usable}, spare | usable):
            if subnets and meant:
                yield self._listing("List subnets that can take it.", list(subnets.values()))
        if not request.discovers and not request.addresses.fixed:
            yield plain, setting("Remove the list, and the controller discovers the subnets.", at, None)

    def _meant(self) -> list[Subnet]:
        """The subnets that the list's words stand for, whatever their letter case."""
        request, subnets = self._request, self._view.vpc.subnets
        words = request.selector.ids if request.selector else request.named or ()
        return [
            subnet
            for word in words
            for subnet in subnets
            if word.lower() == (subnet.id if is_id(word) else subnet.tags.get("Name", "").lower())
        ]

    def _usable(self, subnets: Sequence[Subnet]) -> dict[str, Subnet]:
        """The first of each zone that nothing blocks."""
        by_zone: dict[str, Subnet] = {}
        for subnet in subnets:
            if not subnet_blocks(self._request.question._replace(kind="classic"), [subnet]):
                by_zone.setdefault(subnet.zone, subnet)
        return by_zone

    def _listing(self, summary: str, subnets: Sequence[Subnet]) -> CandidateFix:
        ids = tuple(subnet.id for subnet in subnets)
        edits = [Edit(each, _as_written(each, ids)) for each in self._assignment.subnets_at]
        # A Gateway's list also holds its addresses, which a new list would drop.
        loses_addresses = self._request.addresses.fixed and not self._assignment.addresses_at
        return self._request._replace(named=ids, selector=None), editing(summary, [] if loses_addresses else edits)

    def _addresses(self, failure: Failed) -> Iterator[CandidateFix]:
        request, addresses = self._request, self._request.addresses
        if failure.code is Error.ADDRESS_NOT_ALLOWED:
            for name, at in zip(Addresses._fields, self._assignment.addresses_at, strict=False):
                without = request._replace(addresses=addresses._replace(**{name: None}))
                yield without, setting("Remove the addresses that this load balancer cannot have.", [at], None)
            return
        if not self._assignment.subnets_at or (request.selector and request.selector.tags):
            return
        listed, ipv6 = addresses.private or addresses.ipv6, not addresses.private
        if listed:
            with suppress(Failed):
                holding = [each for each in self._view.vpc.subnets if addresses_in(each, listed, ipv6)]
                yield self._listing("List the subnets that hold its addresses.", holding)
        elif addresses.elastic:
            summary = "Add an address for each further subnet, or list as many subnets as it has addresses."
            yield self._listing(summary, self._outcome.subnets[: len(addresses.elastic)])

    def _about_addresses(self, failure: Failed) -> Fix:
        if failure.code is Error.ADDRESS_NOT_ALLOWED:
            return advice(f"Remove the addresses that this {self._request.question.scheme} load balancer cannot have.")
        blocks = ", ".join(f"{each.id} ({each.cidr})" for each in self._outcome.subnets)
        return advice(f"Give one address of the right sort for each of its subnets: {blocks}.")


def frontend_at_fault(assignment: Assignment, outcome: Resolution) -> Sequence[Setting]:
    """An ALB that fails though it has its subnets does so for those of the NLB in front."""
    return assignment.frontend_at if outcome.failure and outcome.subnets else ()


def _as_written(at: Setting, ids: tuple[str, ...]) -> object:
    if at.is_annotation:
        return ",".join(ids)
    return [{"identifier": each} for each in ids] if at.holder.kind is k.CONFIGURATION else {"ids": list(ids)}
