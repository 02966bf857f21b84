"""The smallest change of tags that makes a failing discovery work and passes the gate, or why there is none."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers.blockers import is_unreachable, subnet_blocks
from kubetag.controllers.discovery import discover, model_of
from kubetag.controllers.effect import between, exposure
from kubetag.controllers.folding import folded
from kubetag.controllers.placement import MIN_FREE_ADDRESSES, Question, SubnetVerdict
from kubetag.controllers.usage import node_zones
from kubetag.estate.clusters import described
from kubetag.estate.model import ORDINARY_ZONE, Cluster, Exit, Reach, Scheme, Subnet, Vpc
from kubetag.estate.routing import ROLE_OF
from kubetag.findings import Change, applied, retagged
from kubetag.gate.admit import Gate
from kubetag.gate.order import Call, as_command
from kubetag.policy.model import Policy
from kubetag.rules.inference import is_for_pods
from kubetag.rules.roles import is_named_otherwise
from kubetag.wording import listing

_TRIED_IN_A_ZONE = 3
_WAYS_TO_COVER = 81
_PUT_TO_THE_GATE = 12
_PRIVATE = "private"


class Remedy(NamedTuple):
    """For one cluster and scheme."""

    calls: list[Call]
    """In the order that the gate found safe."""
    mends: list[Question]
    obstacles: dict[Question, str]
    """Why no change is offered for the other failures."""
    notes: list[str]

    @property
    def changes(self) -> list[Change]:
        return [change for call in self.calls for change in call]

    def commands(self, region: str) -> list[str]:
        return [as_command(call, region) for call in self.calls]


def remedy(vpc: Vpc, policy: Policy, failing: Sequence[Question], gate: Gate | None = None) -> Remedy:
    """Fixes one cluster's questions in turn, each on top of the last. An ALB asks the most, so it comes first.

    Give the VPC's `gate` when asking for several clusters.
    """
    start = state = gate or Gate(vpc, policy)
    calls, obstacles = [], {}
    for question in sorted(failing, key=lambda question: (question.dualstack, question.kind != "alb")):
        if discover(state.vpc.subnets, question).error:
            found = _search(state, question)
            if isinstance(found, str):
                obstacles[question] = found
            else:
                calls += found
                state = Gate(applied(state.vpc, (change for call in found for change in call)), policy)
    mends = [question for question in failing if not discover(state.vpc.subnets, question).error]
    obstacles = {question: why for question, why in obstacles.items() if question not in mends}
    changes = [change for call in calls for change in call]
    return Remedy(calls, mends, obstacles, _notes(start, changes, mends) if calls else [])


def _notes(gate: Gate, changes: list[Change], mends: list[Question]) -> list[str]:
    after = gate.simulation.after(changes)
    found = between(gate.simulation.placements, after.placements)
    notes = list(filter(None, [exposure(found)]))
    fixed = [discover(after.vpc.subnets, question) for question in mends]
    inward = [each for each in fixed if each.question.scheme is Scheme.INTERNAL]
    if public := sorted({subnet.id for placement in inward for subnet in placement.winners if subnet.public}):
        notes.append(f"Internal load balancers would then go in the public {listing(public)}, with private addresses.")
    served = set.intersection(*({subnet.zone for subnet in placement.winners} for placement in fixed))
    if missed := sorted(node_zones(gate.vpc, _asker(gate, mends[0])) - served):
        notes.append(f"No safe fix was found for {listing(missed)}, so the nodes there would get no traffic.")
    if others := sorted({each.question.cluster for each in found} - {question.cluster for question in mends}):
        notes.append(f"It also changes where {listing(others)} would put new load balancers; --set shows how.")
    return [*notes, *map(str, gate.widenings(after.vpc))]


def _asker(gate: Gate, question: Question) -> Cluster:
    known = next((each for each in gate.clusters if each.name == question.cluster), None)
    return known or described(question.cluster, "declared", gate.vpc, gate.policy)


def _search(gate: Gate, question: Question) -> list[Call] | str:
    """A fix for every zone with nodes that has a usable subnet; failing that, any fix."""
    vpc = gate.vpc
    unfit = {subnet.id: _unfit(subnet, vpc, gate.policy, question) for subnet in vpc.subnets}
    fit = [subnet for subnet in vpc.subnets if not unfit[subnet.id]]
    coverable = node_zones(vpc, _asker(gate, question)) & {subnet.zone for subnet in fit}
    refusal = None

    def works(changes: Call, zones: set[str]) -> bool:
        placement = discover(retagged(vpc.subnets, changes), question)
        covered = zones <= {subnet.zone for subnet in placement.winners}
        return covered and not placement.error and not subnet_blocks(question, placement.winners)

    for zones, pool in product([coverable, set()] if coverable else [coverable], _pools(fit, question.scheme)):
        for proposals in _proposals(gate, pool, question, zones):
            for changes in islice((each for each in proposals if works(each, zones)), _PUT_TO_THE_GATE):
                admission = gate.admit(changes)
                if not admission.refusals:
                    return admission.calls
                what = listing(f"{change.describe()} on {change.resource}" for change in changes)
                why = admission.refusals[min(admission.refusals, key=lambda change: change.slot)]
                refusal = refusal or f"No safe fix was found. The gate refuses {what}: {why}"
    return refusal or _shortage(vpc, fit, unfit, question)


def _pools(fit: list[Subnet], scheme: Scheme) -> list[list[Subnet]]:
    """An internal load balancer works in a public subnet too, but that is the last resort."""
    if scheme is Scheme.INTERNET_FACING:
        return [fit]
    private = [subnet for subnet in fit if not subnet.public or t.has_role(subnet.tags, t.INTERNAL_ELB)]
    zones = {subnet.zone for subnet in private}
    filled = [*private, *(subnet for subnet in fit if subnet.zone not in zones)]
    return [group[0] for group in folded([private, filled, fit], len)]


def _proposals(gate: Gate, fit: list[Subnet], question: Question, wanted: set[str]) -> Iterator[list[Call]]:
    """First changes to a subnet or two, or to one in each wanted zone; then to one in every zone, for when ending the
    fallback costs a zone."""
    role, needs_role = ROLE_OF[question.scheme], model_of(question.controller).needs_role
    rivals = discover(gate.vpc.subnets, question).rivals if needs_role else []
    edges = [subnet for subnet in rivals if subnet.locale != ORDINARY_ZONE and t.has_role(subnet.tags, role)]
    removals = tuple(Change(subnet.id, role, subnet.tags[role], None) for subnet in edges)
    cluster = _asker(gate, question)
    launch_subnets = cluster.launch_subnets
    few, everywhere = [], []
    for with_role in (False, True) if needs_role else (False,):
        needs = {subnet.id: _needs(subnet, question, with_role) for subnet in fit}
        ranked = sorted(fit, key=lambda s: (is_for_pods(s), len(needs[s.id]), s.id not in launch_subnets))
        zones = [group[:_TRIED_IN_A_ZONE] for group in folded(ranked, lambda subnet: subnet.zone)]
        ids = {subnet.id for group in zones for subnet in group}
        tried = [subnet for subnet in ranked if subnet.id in ids]
        pairs = [pair for pair in combinations(tried, 2) if pair[0].zone != pair[1].zone]
        covers = islice(product(*(group for group in zones if group[0].zone in wanted)), _WAYS_TO_COVER)
        for chosen in [(), *((subnet,) for subnet in tried), *pairs, *covers]:
            few.append(removals + tuple(change for subnet in chosen for change in needs[subnet.id]))
        everywhere.append(removals + tuple(change for group in zones for change in needs[group[0].id]))
    for proposals in (few, everywhere):
        yield sorted(filter(None, dict.fromkeys(proposals)), key=_size)


def _size(changes: Call) -> tuple[int, int]:
    """Of two that are equally long, the one that moves into fewer of another cluster's subnets is the smaller."""
    return len(changes), sum(change.key not in t.ROLE_KEYS for change in changes)


def _needs(subnet: Subnet, question: Question, with_role: bool) -> Call:
    """The writes that make a subnet a candidate."""
    role, key = ROLE_OF[question.scheme], t.cluster_key(question.name_in_tags)
    dropped = discover([subnet._replace(tags={**subnet.tags, role: "1"})], question).dropped
    wanted = {role: "1"} if with_role and not t.has_role(subnet.tags, role) else {}
    if SubnetVerdict.OTHER_CLUSTER in dropped or SubnetVerdict.NO_CLUSTER_TAG in dropped:
        wanted[key] = t.SHARED
    return tuple(Change(subnet.id, name, subnet.tags.get(name), value) for name, value in wanted.items())


def _unfit(subnet: Subnet, vpc: Vpc, policy: Policy, question: Question) -> str | None:
    """Why no tag should, or can, put this load balancer in the subnet."""
    role, needs_role = ROLE_OF[question.scheme], model_of(question.controller).needs_role
    intent = policy.intent(subnet.id, vpc.id, subnet.tags)
    chosen = t.has_role(subnet.tags, role) or bool(intent and role in intent.roles)
    firewalled = subnet.table is not None and subnet.table.exit is Exit.FIREWALL
    if question.scheme is Scheme.INTERNET_FACING:
        routed = subnet.public or (chosen and needs_role and not subnet.plainly_not_public)
    else:
        routed = chosen or not (subnet.table is None or firewalled)
    reasons = {
        "with no visible route table": not routed and subnet.table is None,
        "routed through a firewall": not routed and firewalled,
        _PRIVATE: not routed,
        "outside the ordinary zones": subnet.locale != ORDINARY_ZONE,
        "where inbound connections are dropped": is_unreachable(subnet, question.scheme),
        "whose default route is a blackhole": subnet.reach is Reach.BLACKHOLE
        and question.scheme is Scheme.INTERNET_FACING,
        "without an IPv4 block": subnet.cidr is None,
        f"with fewer than {MIN_FREE_ADDRESSES} free IPs": subnet.free_ips < MIN_FREE_ADDRESSES,
        "without an IPv6 block": question.dualstack and not subnet.ipv6,
        f"marked {t.UNMANAGED}": subnet.unmanaged,
        "denied the role by the policy": intent is not None and role not in intent.roles,
        "where the policy forbids the tag": any(
            policy.ban(subnet.id, vpc.id, subnet.tags, change.key)
            for change in (_needs(subnet, question, needs_role) if policy.forbid else ())
        ),
        "opted out by the role tag's value": subnet.tags.get(role, "").lower() in ("0", "false", "no"),
        "named for another purpose": not chosen and is_named_otherwise(subnet),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _shortage(vpc: Vpc, fit: list[Subnet], unfit: dict[str, str | None], question: Question) -> str:
    tier = "public subnet" if question.scheme is Scheme.INTERNET_FACING else "subnet"
    zones = sorted({subnet.zone for subnet in fit})
    if len(zones) >= (2 if question.kind == "alb" else 1):
        return "No change of tags was found that helps. Name the subnets in the Ingress or Service."
    lack = f"only {zones[0]} has a usable {tier}, and an ALB needs two zones" if zones else None
    text = f"No fix by tags: {lack or f'the VPC has no usable {tier}'}."
    ruled_out = [s for s in vpc.subnets if unfit[s.id] not in (None, _PRIVATE) and s.zone not in zones]
    groups = folded(ruled_out, lambda subnet: unfit[subnet.id])
    if not groups:
        return f"{text} Add one in another zone." if zones else f"{text} Add one."
    reasons = (f"{listing((subnet.id for subnet in group), 4)}, {unfit[group[0].id]}" for group in groups)
    return f"{text} Ruled out: {'; '.join(reasons)}."
