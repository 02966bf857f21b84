"""Compares a VPC before and after a change, and says what would get worse."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from kubetag import tags as t
from kubetag.controllers.blockers import Block, group_blockers, is_unreachable, subnet_blocks
from kubetag.controllers.discovery import questions, questions_for, rediscovers
from kubetag.controllers.placement import Failure, Placement, Question
from kubetag.estate.clusters import entries_elsewhere
from kubetag.estate.model import ORDINARY_ZONE, Cluster, LoadBalancer, Reach, Subnet, Vpc
from kubetag.estate.routing import ROLE_OF
from kubetag.findings import Change
from kubetag.gate.readers import Readers, Retagged, retagged_between
from kubetag.gate.simulation import Simulation
from kubetag.policy.model import Policy
from kubetag.refusal import Harm, HarmKind
from kubetag.wording import listing


class Judge:
    """Compares simulations of one VPC's subnets, for the same clusters."""

    def __init__(self, vpc: Vpc, clusters: Sequence[Cluster], policy: Policy) -> None:
        self._vpc, self._policy = vpc, policy
        self.clusters = clusters
        self._clusters = {cluster.name: cluster for cluster in clusters}
        self.readers = Readers(vpc, clusters, entries_elsewhere(vpc, policy))

    def harms(self, before: Simulation, after: Simulation, inferred: Iterable[Change] = ()) -> Iterator[Harm]:
        """Everything that works in `before` and is worse in `after`. Nobody declared the `inferred` changes."""
        pairs = []
        if before.placements is not after.placements:
            both = ((old, after.placements[question]) for question, old in before.placements.items())
            pairs = [(old, new) for old, new in both if old is not new]
        retagged = retagged_between(before.vpc, after.vpc)
        for old, new in pairs:
            yield from self._lost(old, new, before.vpc, retagged)
            yield from self._unusable(old, new)
        for old, new in pairs:
            yield from self._moves(old, new)
            yield from self._fixed_addresses(old, new)
        yield from self._closed_to_the_internet(retagged)
        if after.vpc.tables is not before.vpc.tables:
            yield from self._route_lost(before.vpc, after.vpc)
        if after.vpc.security_groups is not before.vpc.security_groups:
            yield from self._security_groups(before.vpc, after.vpc)
        yield from self.readers.harms(before.vpc, after.vpc, retagged, inferred)

    def _to_new(
        self, kind: HarmKind, question: Question, effect: str, subnets: Iterable[Subnet], cause: str = ""
    ) -> Harm:
        """A harm to the load balancers that are yet to be made."""
        likely = question.install in self._clusters[question.cluster].controllers
        what = f"a new {question}" if likely else f"a new {question}, if it runs that controller,"
        return Harm(kind, question.cluster, f"{what} {effect}", _ids(subnets), cause, question, likely)

    def _lost(self, old: Placement, new: Placement, vpc: Vpc, retagged: Retagged) -> Iterator[Harm]:
        question = old.question
        serving = [subnet for subnet in old.winners if not _is_dispensable(subnet, question, retagged)]
        if old.error or not serving:
            return
        if new.error:
            if new.error is Failure.MIXED_LOCALES:
                verb, named = "add", [subnet for subnet in new.winners if subnet.locale != ORDINARY_ZONE]
            else:
                verb, named = "lose", [subnet for subnet in old.winners if subnet.id not in _ids(new.winners)]
            cause = f"it would {verb} {_named(named)}" if named else ""
            yield self._to_new(HarmKind.FAILS, question, f"would fail ({new.error})", named, cause)
            return
        zones = {subnet.zone for subnet in new.winners}
        if gone := [each for each in serving if each.zone not in zones and not self._is_given_up(each.id, vpc)]:
            effect = f"would lose {listing(f'{each.zone} ({each.id})' for each in gone)}"
            yield self._to_new(HarmKind.LOSES_ZONE, question, effect, gone)
        if new.failing_before and not old.by_routes:
            effect = f"would fail in a release before {new.failing_before}"
            cause = f"no subnet would have {ROLE_OF[question.scheme]}"
            yield self._to_new(HarmKind.FAILS, question, effect, serving, cause)._replace(likely=False)

    def _is_given_up(self, subnet: str, vpc: Vpc) -> bool:
        tags = next(each.tags for each in vpc.subnets if each.id == subnet)
        intent = self._policy.intent(subnet, vpc.id, tags)
        return intent is not None and not intent.roles

    def _unusable(self, old: Placement, new: Placement) -> Iterator[Harm]:
        question = old.question
        if new.error:
            return
        had = {} if old.error else subnet_blocks(question, old.winners)
        blocks = subnet_blocks(question, new.winners)
        known = _ids(had.get(Block.UNREACHABLE, ()))
        if closed := [subnet for subnet in blocks.pop(Block.UNREACHABLE, ()) if subnet.id not in known]:
            why = "with no route to an internet gateway"
            if all(subnet.drops_inbound for subnet in closed):
                why = "where inbound connections are dropped"
            yield self._to_new(HarmKind.NOT_PUBLIC, question, f"would be put in {_named(closed)}, {why}", closed)
        # A discovery that failed is no worse off, and nor is one that was blocked in the same way.
        for code, refused in blocks.items():
            if not old.error and code not in had:
                kind, why = HarmKind.BLOCKED, f"which ELB refuses ({code})"
                if code is Block.BLACKHOLE:
                    kind, why = HarmKind.NOT_PUBLIC, "whose default route is a blackhole"
                yield self._to_new(kind, question, f"would be put in {_named(refused)}, {why}", refused)

    def _moves(self, old: Placement, new: Placement) -> Iterator[Harm]:
        question = old.question
        leaving = [each for each in old.winners if not old.error and each.id not in new.subnets]
        for balancer in self._discovered.get(question, ()) if leaving and rediscovers(question.controller) else ():
            if lost := [each for each in leaving if each.id in balancer.subnets]:
                zones = {each.zone for each in lost}
                successors = [each.id for each in new.winners if each.zone in zones and not new.error]
                place = f"its place to {listing(successors)}" if successors else "its place"
                effect = (
                    f"{_named(lost)}, under the live load balancer {balancer.name}, would lose "
                    f"{place}, and {question.controller} acts on that at its next sync"
                )
                yield Harm(HarmKind.MOVES, question.cluster, effect, _ids(lost).union(successors), question=question)

    def _fixed_addresses(self, old: Placement, new: Placement) -> Iterator[Harm]:
        """One whose addresses do not fit its subnets today may be put right."""
        question, asker = old.question, old.question.controller.name
        if question.kind == "alb" or old.error or new.error or old.subnets == new.subnets:
            return
        services = self._clusters[question.cluster].settings.fixed_addresses if not question.dualstack else ()
        fixed = {s.name: s.subnets for s in services if (s.controller, s.scheme) == (asker, question.scheme)}
        fixed |= {
            f"the live load balancer {balancer.name}": balancer.subnets
            for balancer in self._discovered.get(question, ())
            if balancer.kind == "nlb" and balancer.elastic_ips
        }
        for name, subnets in fixed.items():
            had, wanted, gets = len(old.subnets), len(subnets), len(new.subnets)
            if not subnets or (had == wanted and subnets != new.subnets) or had < wanted < gets:
                effect = f"the fixed addresses of {name} would no longer match its subnets"
                differing = _ids(new.winners) ^ set(subnets or old.subnets)
                cause = f"it would get {listing(new.subnets)}"
                yield Harm(HarmKind.FIXED_ADDRESSES, question.cluster, effect, differing, cause, question)

    @cached_property
    def _discovered(self) -> dict[Question, list[LoadBalancer]]:
        """The live load balancers that may have their subnets from the answer to each question."""
        named: dict[str | None, list[Cluster]] = {None: list(self._clusters.values())}  # Untagged, it is anybody's.
        for cluster in self._clusters.values():
            for name in cluster.names:
                named.setdefault(name, []).append(cluster)
        found: dict[Question, list[LoadBalancer]] = {}
        for balancer in self._vpc.balancers:
            for cluster in named.get(balancer.cluster, ()):
                for question in () if cluster.pins(balancer) else questions_for(balancer, cluster):
                    found.setdefault(question, []).append(balancer)
        return found

    def _security_groups(self, before: Vpc, after: Vpc) -> Iterator[Harm]:
        later = {cluster.name: cluster for cluster in after.clusters}
        for name, cluster in self._clusters.items():
            asked = {question.install: question for question in questions(cluster, False, possible=True)}
            for question in asked.values():
                had = {blocker.resources for blocker in group_blockers(before, cluster, question)}
                for blocker in group_blockers(after, later.get(name, cluster), question):
                    if blocker.resources not in had:
                        effect = f"{question.controller} would fail with {blocker.message.removesuffix('.')}"
                        likely = question.install in cluster.controllers
                        yield Harm(HarmKind.BLOCKED, name, effect, frozenset(blocker.resources), likely=likely)

    def _closed_to_the_internet(self, retagged: Retagged) -> Iterator[Harm]:
        """Whether or not it wins its zone today."""
        closed = [
            new
            for old, new in retagged
            if new.drops_inbound and t.has_role(new.tags, t.ELB) > t.has_role(old.tags, t.ELB)
        ]
        for name in self._clusters if closed else ():
            effect = f"{_named(closed)}, where inbound connections are dropped, would have {t.ELB}"
            yield Harm(HarmKind.NOT_PUBLIC, name, effect, _ids(closed))

    def _route_lost(self, before: Vpc, after: Vpc) -> Iterator[Harm]:
        """Controllers take any route to an internet gateway for a way in, even a dead one or one for IPv6 alone."""
        worked = {each.id for each in before.subnets if each.reach is Reach.OPEN}
        meant = [each for each in after.subnets if t.has_role(each.tags, t.ELB)] or after.subnets
        closed = (each.id for each in meant if each.reach in (Reach.PARTIAL, Reach.BLACKHOLE))
        if ids := frozenset(worked.intersection(closed)):
            effect = (
                f"{listing(sorted(ids))} would still pass for public, but 0.0.0.0/0 would reach no internet gateway"
            )
            yield from (Harm(HarmKind.NOT_PUBLIC, name, effect, ids) for name in self._clusters)


def _is_dispensable(subnet: Subnet, question: Question, retagged: Retagged) -> bool:
    """Roles may be put right at the cost of a subnet that no traffic can reach. No neighbour may hide it, though, as
    it may be opened later."""
    name = question.name_in_tags
    return is_unreachable(subnet, question.scheme) and not any(
        new.id == subnet.id and t.hidden_from(new.tags, name) and not t.hidden_from(old.tags, name)
        for old, new in retagged
    )


def _ids(subnets: Iterable[Subnet]) -> frozenset[str]:
    return frozenset(subnet.id for subnet in subnets)


def _named(subnets: Iterable[Subnet]) -> str:
    return listing(subnet.id for subnet in subnets)
