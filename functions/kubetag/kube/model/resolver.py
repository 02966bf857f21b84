"""The subnets that a controller gives to a request: listed, selected, kept or discovered. Then its addresses."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from ipaddress import IPv4Address, IPv6Address, ip_network
from typing import NamedTuple

from kubetag.controllers import lbc
from kubetag.controllers.discovery import Discovery, model_of
from kubetag.controllers.placement import MIN_FREE_ADDRESSES, Failure, Placement, Question
from kubetag.estate.model import Region, Scheme, Subnet
from kubetag.kube.model.assignment import Addresses, Error, Failed, Request
from kubetag.policy.in_cluster import filter_matches


class ChosenBy(StrEnum):
    LISTED = "listed"
    SELECTOR = "selector"
    EXISTING = "existing"
    DISCOVERY = "discovery"


class Resolution(NamedTuple):
    source: ChosenBy
    subnets: tuple[Subnet, ...] = ()
    """Sorted by id. They stay when only the addresses fail."""
    failure: Failed | None = None
    placement: Placement | None = None
    """Where the controller chose among candidates."""


class Resolver:
    """Works out each distinct request once."""

    def __init__(self, region: Region) -> None:
        self._in_vpc = {vpc.id: vpc.subnets for vpc in region.vpcs}
        self.by_id = {subnet.id: subnet for vpc in region.vpcs for subnet in vpc.subnets}
        self.vpc_of = {subnet.id: vpc.id for vpc in region.vpcs for subnet in vpc.subnets}
        self._discoveries: dict[tuple[str, bool], Discovery] = {}
        self._outcomes: dict[object, Resolution] = {}

    def subnets(self, vpc: str) -> Sequence[Subnet]:
        return self._in_vpc.get(vpc, ())

    def outcome(self, request: Request) -> Resolution:
        key = request.key
        if key not in self._outcomes:
            self._outcomes[key] = self._work_out(request)
        return self._outcomes[key]

    def _work_out(self, request: Request) -> Resolution:
        outcome = Resolution(_source(request))
        try:
            if outcome.source is ChosenBy.DISCOVERY or (request.selector and not request.selector.ids):
                placement = self._choose(request)
                outcome = outcome._replace(placement=placement)
                if placement.error:
                    raise Failed(placement.error, placement.message)
                subnets: Sequence[Subnet] = placement.winners
            else:
                subnets = self._given(request, outcome.source)
            outcome = self._unless_fixed(request, outcome._replace(subnets=tuple(sorted(subnets, key=lambda s: s.id))))
            _check_addresses(request.addresses, request.question, outcome.subnets)
            if request.frontend is not None:
                self._listed(request.frontend, request.vpc, request.question._replace(kind="nlb", dualstack=False))
        except Failed as failure:
            return outcome._replace(failure=failure)
        return outcome

    def _choose(self, request: Request) -> Placement:
        question, subnets = request.question, self.subnets(request.vpc)
        if request.selector:
            return lbc.choose([each for each in subnets if request.selector.matches(each.id, each.tags)], question)
        # Before 2.13 the LBC counted no free addresses for an internal NLB that was given its own.
        uncounted = question.scheme is Scheme.INTERNAL and request.addresses.private is not None
        uncounted = uncounted and not question.controller.since(2, 13)
        if (request.vpc, uncounted) not in self._discoveries:
            roomy = (each._replace(free_ips=max(each.free_ips, MIN_FREE_ADDRESSES)) for each in subnets)
            self._discoveries[request.vpc, uncounted] = Discovery(list(roomy) if uncounted else subnets)
        return self._discoveries[request.vpc, uncounted].place(question)

    def _given(self, request: Request, source: ChosenBy) -> Sequence[Subnet]:
        if source is ChosenBy.LISTED:
            return self._listed(request.named or (), request.vpc, request.question)
        ids = request.selector.ids if request.selector else request.existing.subnets if request.existing else ()
        if source is ChosenBy.EXISTING and request.question.kind == "alb":
            return self._known(ids)
        return self._listed(ids, request.vpc, request.question)

    def _unless_fixed(self, request: Request, outcome: Resolution) -> Resolution:
        """The CCM looks for subnets at each sync, but never changes those of an NLB."""
        existing, controller = request.existing, request.question.controller
        if existing and request.question.kind == "classic" and not model_of(controller).moves(controller, existing):
            return Resolution(ChosenBy.EXISTING, self._known(existing.subnets))
        return outcome

    def _known(self, ids: Sequence[str]) -> tuple[Subnet, ...]:
        return tuple(self.by_id[each] for each in ids if each in self.by_id)

    def _listed(self, words: Sequence[str], vpc: str, question: Question) -> list[Subnet]:
        ids = [word for word in words if is_id(word)]
        names = [word for word in words if not is_id(word)]
        if missing := [each for each in ids if each not in self.by_id]:
            message = f"InvalidSubnetID.NotFound: The subnet ID '{missing[0]}' does not exist"
            raise Failed(Error.UNKNOWN_SUBNET_ID, message)
        by_id = [self.by_id[each] for each in dict.fromkeys(ids)]
        if question.kind == "classic":
            return _counted(words, [*by_id, *self._matching(names, vpc)])
        controller = question.controller
        by_name = self._each_mention(names, vpc) if controller.since(3, 2) else self._matching(names, vpc)
        found = [*by_id, *by_name]
        if controller.since(2, 13):
            literal = not controller.since(3) or set(names) <= {each.tags["Name"] for each in by_name}
            complete = literal and (len(by_id), len(by_name)) == (len(ids), len(names))
        else:
            complete = len(found) == len(words)
        if not complete:
            seen = " ".join(each.id for each in found)
            message = f"couldn't find all subnets, want: [{' '.join(words)}], found: [{seen}]"
            raise Failed(Error.SUBNET_NAME_MISMATCH, message)
        _check_listed(found, question)
        return found

    def _matching(self, names: Sequence[str], vpc: str) -> list[Subnet]:
        """As EC2's filter finds them."""
        named = (each for each in self.subnets(vpc) if "Name" in each.tags) if names else ()
        return [each for each in named if any(filter_matches(name, each.tags["Name"]) for name in names)]

    def _each_mention(self, names: Sequence[str], vpc: str) -> list[Subnet]:
        """Each mention of a name takes the next subnet that has exactly that name."""
        found = []
        for name, mentions in Counter(names).items():
            found += [each for each in self.subnets(vpc) if each.tags.get("Name") == name][:mentions]
        if missing := sorted(set(names) - {each.tags["Name"] for each in found}):
            raise Failed(Error.SUBNET_NAME_MISMATCH, f"couldn't find all subnets, missing names: [{' '.join(missing)}]")
        return found


def is_id(word: str) -> bool:
    return word.startswith("subnet-")


def _source(request: Request) -> ChosenBy:
    if request.selector:
        return ChosenBy.SELECTOR
    if request.named is not None:
        return ChosenBy.LISTED
    controller, existing = request.question.controller, request.existing
    if existing and existing.scheme is request.question.scheme and not model_of(controller).rediscovers(controller):
        return ChosenBy.EXISTING
    return ChosenBy.DISCOVERY


def _counted(words: Sequence[str], found: list[Subnet]) -> list[Subnet]:
    """The CCM checks nothing but the number."""
    if not words:
        raise Failed(Failure.NO_SUBNET, "unable to resolve empty subnet slice")
    if len(found) != len(words):
        raise Failed(Error.SUBNET_NAME_MISMATCH, f"expected to find {len(words)}, but found {len(found)} subnets")
    return found


def _check_listed(subnets: Sequence[Subnet], question: Question) -> None:
    if not subnets:
        raise Failed(Failure.NO_SUBNET, "unable to resolve at least one subnet")
    zone, number = Counter(each.zone for each in subnets).most_common(1)[0]
    if number > 1:
        rivals = " ".join(each.id for each in subnets if each.zone == zone)
        raise Failed(Error.SAME_ZONE, f"multiple subnets in same Availability Zone {zone}: [{rivals}]")
    error, message = lbc.validate(subnets, question)
    if error:
        raise Failed(error, message)
    lacking = " ".join(each.id for each in subnets if not each.ipv6)
    if lacking and question.dualstack and question.controller.since(3, 5):
        needed = "which is required for dualstack load balancers"
        raise Failed(Error.NO_IPV6, f"subnets [{lacking}] do not have an associated IPv6 CIDR block, {needed}")


def _check_addresses(addresses: Addresses, question: Question, subnets: Sequence[Subnet]) -> None:
    sorts = (
        (addresses.elastic, "EIP allocations", "internet facing", question.scheme is Scheme.INTERNET_FACING),
        (addresses.private, "private IPv4 addresses", "internal", question.scheme is Scheme.INTERNAL),
        (addresses.ipv6, "IPv6 addresses", "dualstack", question.dualstack),
    )
    only_counts = question.kind == "classic"
    for listed, what, meant_for, allowed in sorts:
        if listed is None:
            continue
        if not (allowed or only_counts):
            raise Failed(Error.ADDRESS_NOT_ALLOWED, f"{what} can only be set for {meant_for} load balancers")
        if len(listed) != len(subnets):
            both = f"{what} ({len(listed)}) and subnets ({len(subnets)})"
            text = f"Must have same number of {both}" if only_counts else f"count of {both} must match"
            raise Failed(Error.ADDRESS_COUNT, text)
    for subnet in () if only_counts else subnets:
        for listed, what, ipv6 in ((addresses.private, "private IPv4", False), (addresses.ipv6, "IPv6", True)):
            if listed is not None and len(addresses_in(subnet, listed, ipv6)) != 1:
                message = f"expect one {what} address configured for subnet: {subnet.id}"
                raise Failed(Error.ADDRESS_OUTSIDE_SUBNET, message)


def addresses_in(subnet: Subnet, addresses: Sequence[str], ipv6: bool) -> list[str]:
    blocks = [ip_network(each, strict=False) for each in (subnet.ipv6_cidrs if ipv6 else [subnet.cidr]) if each]
    inside = []
    for text in addresses:
        try:
            address = IPv6Address(text) if ipv6 else IPv4Address(text)
        except ValueError:
            family = "IPv6" if ipv6 else "IPv4"
            raise Failed(Error.BAD_ADDRESS, f"{family} addresses must be valid IP address: {text}") from None
        if any(address in block for block in blocks):
            inside.append(text)
    return inside
