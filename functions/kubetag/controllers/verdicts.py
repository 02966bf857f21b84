"""Why each subnet won, lost or was never a candidate."""

from collections.abc import Iterable
from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers.placement import MIN_FREE_ADDRESSES, Placement, SubnetVerdict
from kubetag.estate.model import ORDINARY_ZONE, Exit, Reach, Scheme, Subnet
from kubetag.estate.routing import ROLE_OF
from kubetag.estate.typos import intended_key
from kubetag.wording import count, listing

WON, LOST = "won", "lost"


class SubnetReason(NamedTuple):
    subnet: str
    verdict: str
    """`won` its zone, `lost` it, or the `SubnetVerdict` that kept it out."""
    reason: str


def judge(subnets: Iterable[Subnet], placement: Placement) -> list[SubnetReason]:
    question = placement.question
    best = {subnet.zone: subnet for subnet in placement.winners}
    rivals = {subnet.id for subnet in placement.rivals}
    dropped = {subnet.id: verdict for verdict, several in placement.dropped.items() for subnet in several}
    by_routes = placement.by_routes or not placement.model.needs_role

    def judged(subnet: Subnet) -> tuple[str, str]:
        if subnet.id in dropped:
            return dropped[subnet.id], _why_dropped(subnet, dropped[subnet.id], placement)
        if subnet.id not in rivals and by_routes:
            return SubnetVerdict.WRONG_ROUTE, _wrong_route(subnet)
        if subnet.id not in rivals:
            return SubnetVerdict.NO_ROLE, _no_role(subnet, ROLE_OF[question.scheme])
        if best[subnet.zone].id == subnet.id:
            return WON, _why_won(subnet, placement)
        return LOST, _why_lost(subnet, best[subnet.zone], placement)

    return [SubnetReason(subnet.id, *judged(subnet)) for subnet in subnets]


def _short(key: str) -> str:
    return key.removeprefix("kubernetes.io/")


def _why_won(subnet: Subnet, placement: Placement) -> str:
    scheme = placement.question.scheme
    if ROLE_OF[scheme] in subnet.tags and not placement.by_routes:
        reason = f"has {_short(ROLE_OF[scheme])}"
    elif scheme is Scheme.INTERNET_FACING:
        reason = "public, and no rival has the role"
    else:
        reason = "no rival has the role, though it is public" if subnet.public else "no rival has the role"
    if scheme is Scheme.INTERNET_FACING and subnet.reach is Reach.NO_ROUTE:
        reason += ", but no route to an internet gateway"
    elif scheme is Scheme.INTERNET_FACING and subnet.reach is Reach.DROPPED:
        reason += ", but it drops inbound connections"
    return reason if subnet.locale == ORDINARY_ZONE else f"{reason}; its locale is {subnet.locale}"


def _why_lost(subnet: Subnet, winner: Subnet, placement: Placement) -> str:
    role, model = ROLE_OF[placement.question.scheme], placement.model
    ours = [model.has_cluster_tag(each.tags, placement.question.name_in_tags) for each in (winner, subnet)]
    if not model.needs_role and role in winner.tags and role not in subnet.tags:
        edge = _short(role)
    else:
        edge = "the cluster's tag" if ours == [True, False] else "the lower id"
    return f"{winner.id} has {edge}"


def _no_role(subnet: Subnet, role: str) -> str:
    if role in subnet.tags:
        return f"{_short(role)} is {subnet.tags[role]!r}, not 1 or empty"
    typo = next((key for key in subnet.tags if intended_key(key, ()) == role), None)
    return f"no {_short(role)} tag" + (f" ({typo!r} is a near miss)" if typo else "")


def _wrong_route(subnet: Subnet) -> str:
    if subnet.table is None:
        return "its route table is not visible"
    if subnet.public:
        return "public"
    return "routed through a firewall, so not public" if subnet.table.exit is Exit.FIREWALL else "not public"


def _why_dropped(subnet: Subnet, verdict: SubnetVerdict, placement: Placement) -> str:
    if verdict is SubnetVerdict.OTHER_CLUSTER:
        foreign = sorted(_short(key) for key in subnet.tags if key.startswith(t.CLUSTER_PREFIX[:-1]))
        return f"hidden by {listing(foreign, 3)}"
    if verdict is SubnetVerdict.NO_CLUSTER_TAG:
        values = " as owned or shared" if placement.model.needs_role else ""
        return f"this version needs cluster/{placement.question.name_in_tags}{values}"
    if verdict is SubnetVerdict.FEW_ADDRESSES:
        return f"{count(subnet.free_ips, 'free IP')}, and {MIN_FREE_ADDRESSES} are needed"
    return "no IPv6 block" if verdict is SubnetVerdict.NO_IPV6 else f"in a {subnet.zone_type}"
