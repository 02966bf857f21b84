"""How the AWS Load Balancer Controller chooses subnets, by version and feature gate."""

from collections.abc import Callable, Iterable, Sequence

from kubetag import tags as t
from kubetag.controllers.placement import (
    MIN_FREE_ADDRESSES,
    Failure,
    Model,
    Placement,
    Pool,
    Question,
    Steps,
    SubnetVerdict,
)
from kubetag.estate.model import ORDINARY_ZONE, Controller, Scheme, Subnet
from kubetag.estate.routing import ROLE_OF

CURRENT = "3.5"
_GROUP_TAGS = "--service-target-eni-security-group-tags"


class LoadBalancerController(Model):
    name = "lbc"
    title = "AWS Load Balancer Controller"
    current: str | None = CURRENT
    kinds = ("alb", "nlb")
    needs_role = True
    fallback_since: tuple[int, int] | None = (2, 13)
    makes_dualstack = True
    takes_flags = True
    takes_selectors = True
    takes_group_annotation = True
    stack_domain = "k8s.aws"

    def pool(self, subnets: Sequence[Subnet], question: Question) -> Pool:
        role, since = ROLE_OF[question.scheme], self.fallback_since
        can = since and question.controller.since(*since) and _gate(question, "SubnetDiscoveryByReachability", True)
        return Pool.FALLBACK if can and not any(t.has_role(each.tags, role) for each in subnets) else Pool.USUAL

    def steps(self, question: Question, pool: Pool) -> Steps:
        controller, name = question.controller, question.name_in_tags
        key = t.cluster_key(name)
        filters: dict[SubnetVerdict, Callable[[Subnet], bool]] = {}
        if not controller.since(2, 1, 2):
            filters[SubnetVerdict.NO_CLUSTER_TAG] = lambda subnet: subnet.tags.get(key) in (t.OWNED, t.SHARED)
        elif _gate(question, "SubnetsClusterTagCheck", True) or not controller.since(2, 4, 3):
            filters[SubnetVerdict.OTHER_CLUSTER] = lambda subnet: not t.hidden_from(subnet.tags, name)
        if controller.since(2, 13 if pool is Pool.SELECTED else 3):
            filters[SubnetVerdict.FEW_ADDRESSES] = lambda subnet: subnet.free_ips >= MIN_FREE_ADDRESSES
        if question.dualstack and controller.since(3, 5):
            filters[SubnetVerdict.NO_IPV6] = lambda subnet: subnet.ipv6
        return Steps(_candidate_test(question.scheme, pool), filters, lambda subnet: key not in subnet.tags)

    def failure(self, winners: Sequence[Subnet], question: Question, pool: Pool) -> Failure | None:
        if not winners:
            return Failure.NO_SUBNET
        locales = _locales(winners, question.controller)
        if len(locales) > 1:
            return Failure.MIXED_LOCALES
        if question.kind == "alb" and locales == [ORDINARY_ZONE] and len(winners) < 2:
            # Until 2.13, discovery for an Ingress did not pass this gate on.
            heeded = question.controller.since(2, 7 if pool is Pool.SELECTED else 13)
            return None if heeded and _gate(question, "ALBSingleSubnet", False) else Failure.TOO_FEW_ZONES
        return None

    def message(self, placement: Placement) -> str:
        question = placement.question
        if placement.error is Failure.NO_SUBNET:
            text = _no_subnet(placement)
        elif placement.error is Failure.MIXED_LOCALES:
            text = f"subnets in multiple locales: [{' '.join(_locales(placement.winners, question.controller))}]"
        else:
            text = "subnets count less than minimal required count: 1 < 2"
        discovered = question.kind == "alb" and placement.pool is not Pool.SELECTED
        return f"couldn't auto-discover subnets: {text}" if discovered else text

    def rediscovers(self, controller: Controller) -> bool:
        return not controller.since(2, 3)

    def is_cluster_group(self, tags: t.Tags, question: Question) -> bool:
        return super().is_cluster_group(tags, question) and question.pairs(_GROUP_TAGS).items() <= tags.items()

    def group_tag(self, question: Question, tagged: Iterable[t.Tags]) -> str:
        key = super().group_tag(question, tagged)
        further = ",".join(map("=".join, question.pairs(_GROUP_TAGS).items()))
        return f"{key} together with {further} ({_GROUP_TAGS})" if further else key

    def group_error(self, question: Question, tagged: int) -> str | None:
        return f"expected exactly one securityGroup tagged with {t.cluster_key(question.name_in_tags)}"


MODEL = LoadBalancerController()
choose = MODEL.choose


def validate(listed: Sequence[Subnet], question: Question) -> tuple[Failure | None, str]:
    """The checks of locale and count on subnets that an object lists, one for each zone."""
    error = MODEL.failure(listed, question, Pool.SELECTED)
    return error, Placement(question, tuple(listed), error, Pool.SELECTED, listed, MODEL).message


def _gate(question: Question, name: str, default: bool) -> bool:
    value = question.pairs("--feature-gates").get(name) if question.flags else None
    return default if value is None else value.lower() in ("1", "t", "true")


def _candidate_test(scheme: Scheme, pool: Pool) -> Callable[[Subnet], bool]:
    if pool is Pool.SELECTED:
        return lambda subnet: True
    if pool is Pool.FALLBACK:
        public = scheme is Scheme.INTERNET_FACING
        return lambda subnet: subnet.table is not None and subnet.table.public == public
    role = ROLE_OF[scheme]
    return lambda subnet: subnet.tags.get(role) in t.ROLE_VALUES


def _locales(subnets: Sequence[Subnet], controller: Controller) -> list[str]:
    """A release takes a locale that it does not know for an ordinary zone."""
    known_since = {subnet.locale: (2, 0, 1) if subnet.locale == "outpost" else (2, 2) for subnet in subnets}
    return sorted({locale if controller.since(*since) else ORDINARY_ZONE for locale, since in known_since.items()})


def _no_subnet(placement: Placement) -> str:
    question, controller = placement.question, placement.question.controller
    if not controller.since(2, 5):
        return "unable to discover at least one subnet"
    text, dropped = "unable to resolve at least one subnet", placement.dropped
    if not controller.since(2, 6):
        return text
    seen = sum(map(len, dropped.values()))
    if not controller.since(2, 13):
        role = "" if placement.pool is Pool.SELECTED else f": [{ROLE_OF[question.scheme]}]"
        return f"{text} ({seen} match VPC and tags{role})"
    complaints = {
        SubnetVerdict.OTHER_CLUSTER: "are tagged for other clusters",
        SubnetVerdict.FEW_ADDRESSES: "have insufficient available IP addresses",
    }
    if question.dualstack and controller.since(3, 5):
        complaints[SubnetVerdict.NO_IPV6] = (
            "don't have an associated IPv6 CIDR block, which is required for IPv6-enabled proxies"
        )
    *counts, last = (f"{len(dropped.get(verdict, ()))} {words}" for verdict, words in complaints.items())
    return f"{text}. Evaluated {seen} subnets: {', '.join(counts)}, and {last}"
