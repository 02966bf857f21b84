"""The question put to a controller, its answer, and the interface that every controller's model has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from kubetag.estate.model import Controller, LoadBalancer, Node, Scheme, Subnet
from kubetag.policy.in_cluster import name_in_tags
from kubetag.tags import Tags, cluster_key

MIN_FREE_ADDRESSES = 8
"""ELB refuses a subnet with fewer."""


class Question(NamedTuple):
    """Where would this cluster's controller put a new load balancer of this kind?"""

    cluster: str
    controller: Controller
    kind: str
    scheme: Scheme
    dualstack: bool = False
    flags: tuple[str, ...] = ()
    """The controller's, each as `--name=value`."""

    @property
    def name_in_tags(self) -> str:
        """The name that the controller looks for."""
        return name_in_tags(self.flags, self.cluster) if self.flags else self.cluster

    @property
    def install(self) -> Controller:
        """As a cluster lists it."""
        return self.controller._replace(flags=self.flags)

    @property
    def asker(self) -> str:
        """The controller, in words that tell it from another install."""
        other = self.name_in_tags != self.cluster
        return f"{self.controller} --cluster-name={self.name_in_tags}" if other else str(self.controller)

    def pairs(self, flag: str) -> dict[str, str]:
        """The value of a flag of the form `--flag=a=1,b=2`."""
        values = (each.partition("=")[2] for each in self.flags if each.startswith(f"{flag}="))
        parts = (pair.partition("=") for value in values for pair in value.split(",") if pair)
        return {key.strip(): value.strip() for key, _, value in parts}

    def __str__(self) -> str:
        kind = "load balancer" if self.kind == "classic" else self.kind.upper()
        family = "dual-stack " if self.dualstack else ""
        return f"{self.scheme} {family}{kind} ({self.asker})"


class Failure(StrEnum):
    NO_SUBNET = "no-subnet"
    TOO_FEW_ZONES = "too-few-zones"
    MIXED_LOCALES = "mixed-locales"


class SubnetVerdict(StrEnum):
    """Why a subnet that was a candidate did not win, or why it never was one."""

    NO_ROLE = "no-role"
    WRONG_ROUTE = "wrong-route"
    OTHER_CLUSTER = "other-cluster"
    NO_CLUSTER_TAG = "no-cluster-tag"
    FEW_ADDRESSES = "few-addresses"
    NO_IPV6 = "no-ipv6"
    EDGE_ZONE = "edge-zone"


class Pool(StrEnum):
    """Where the candidates come from."""

    USUAL = "usual"
    FALLBACK = "fallback"
    """No subnet has the role, so the controller goes by route tables."""
    SELECTED = "selected"
    """An object's own selector matched them."""


class Steps(NamedTuple):
    """How a controller judges each subnet on its own. Naming the cluster must never make a subnet do worse."""

    is_candidate: Callable[[Subnet], bool]
    filters: Mapping[SubnetVerdict, Callable[[Subnet], bool]]
    """In order. A candidate that fails one is dropped with its verdict."""
    rank: Callable[[Subnet], Any]
    """The lowest wins its zone, and then the lowest id."""

    def rivals(self, subnets: Iterable[Subnet]) -> list[Subnet]:
        left = filter(self.is_candidate, subnets)
        for test in self.filters.values():
            left = filter(test, left)
        return list(left)

    def dropped(self, subnets: Iterable[Subnet]) -> dict[SubnetVerdict, list[Subnet]]:
        dropped: dict[SubnetVerdict, list[Subnet]] = {}
        for subnet in filter(self.is_candidate, subnets):
            for verdict, test in self.filters.items():
                if not test(subnet):
                    dropped.setdefault(verdict, []).append(subnet)
                    break
        return {verdict: dropped[verdict] for verdict in self.filters if verdict in dropped}

    def winners(self, subnets: Iterable[Subnet]) -> tuple[Subnet, ...]:
        best: dict[str, Subnet] = {}
        for subnet in sorted(self.rivals(subnets), key=lambda subnet: (self.rank(subnet), subnet.id)):
            best.setdefault(subnet.zone, subnet)
        return tuple(sorted(best.values(), key=lambda subnet: subnet.id))


class Placement(NamedTuple):
    question: Question
    winners: tuple[Subnet, ...]
    """The best subnet of each zone, by id. With an error they are what was found, and no load balancer is made."""
    error: Failure | None
    pool: Pool
    among: Sequence[Subnet]
    """Every subnet that the controller saw. `rivals`, `dropped` and `message` go through them at each use."""
    model: "Model"

    @property
    def subnets(self) -> tuple[str, ...]:
        """The subnets that a new load balancer gets: none when there is an error."""
        return () if self.error else tuple(subnet.id for subnet in self.winners)

    @property
    def answer(self) -> Failure | tuple[str, ...]:
        """What two placements must share to be the same to a user."""
        return self.error or self.subnets

    @property
    def by_routes(self) -> bool:
        return self.pool is Pool.FALLBACK

    @property
    def failing_before(self) -> str | None:
        """If this answer needs the fallback on routes and the version is not known, the first release that has it."""
        since = self.model.fallback_since if self.by_routes and self.question.controller.version is None else None
        return ".".join(map(str, since)) if since else None

    @property
    def rivals(self) -> list[Subnet]:
        """Every subnet that passed all filters, winners included."""
        return self.model.steps(self.question, self.pool).rivals(self.among)

    @property
    def dropped(self) -> dict[SubnetVerdict, list[Subnet]]:
        """Candidates that a filter removed. A subnet in neither this nor `rivals` lacked the role or the route."""
        return self.model.steps(self.question, self.pool).dropped(self.among)

    @property
    def message(self) -> str:
        """The error as `kubectl describe` shows it."""
        return self.model.message(self) if self.error else ""


class Model(ABC):
    """One program that places load balancers. Its name is also the `Owner` of those that it makes."""

    name: str
    title: str
    current: str | None
    """The release that is modelled when no version is known."""
    kinds: tuple[str, ...]
    """The kinds of load balancer that it places differently. Any other is placed like the last."""
    needs_role: bool
    """Its candidates are the subnets with the role. Otherwise it goes by routes, and the role only breaks ties."""
    fallback_since: tuple[int, int] | None = None
    """The first release that goes by routes when no subnet has the role."""
    makes_dualstack = False
    takes_flags = False
    takes_selectors = False
    takes_group_annotation = False
    stack_domain = ""
    """In the key of the tag that names a load balancer's object, as in `ingress.DOMAIN/stack`."""
    closed_source = False

    def choose(self, selected: Sequence[Subnet], question: Question) -> Placement:
        """The choice among subnets that a selector matched."""
        return self.place(selected, question, Pool.SELECTED)

    def place(
        self, subnets: Sequence[Subnet], question: Question, pool: Pool, shortlist: Iterable[Subnet] | None = None
    ) -> Placement:
        """A `shortlist` saves time, and must hold every subnet that could win."""
        winners = self.steps(question, pool).winners(subnets if shortlist is None else shortlist)
        return Placement(question, winners, self.failure(winners, question, pool), pool, subnets, self)

    def pool(self, subnets: Sequence[Subnet], question: Question) -> Pool:
        """Of the subnets' tags, this may read the roles alone."""
        return Pool.USUAL

    @abstractmethod
    def steps(self, question: Question, pool: Pool) -> Steps: ...

    @abstractmethod
    def failure(self, winners: Sequence[Subnet], question: Question, pool: Pool) -> Failure | None: ...

    @abstractmethod
    def message(self, placement: Placement) -> str: ...

    def has_cluster_tag(self, tags: Tags, cluster: str) -> bool:
        return cluster_key(cluster) in tags

    def rediscovers(self, controller: Controller) -> bool:
        """Whether it runs discovery again for load balancers that exist, and acts on the answer."""
        return False

    def moves(self, controller: Controller, balancer: LoadBalancer) -> bool:
        """Whether another answer changes this load balancer's subnets."""
        return self.rediscovers(controller)

    def groups_of(self, node: Node) -> Sequence[tuple[str, ...]]:
        """The security groups of each of a node's interfaces that it looks at."""
        return node.interfaces

    def is_cluster_group(self, tags: Tags, question: Question) -> bool:
        """Whether it takes a node's security group for the one to open to load balancers."""
        return self.has_cluster_tag(tags, question.name_in_tags)

    def group_tag(self, question: Question, tagged: Iterable[Tags]) -> str:
        """In words, the tag by which it knows the cluster's security group. `tagged` has the tags of such groups."""
        return cluster_key(question.name_in_tags)

    def group_error(self, question: Question, tagged: int) -> str | None:
        """Its error, if any, when none of a node's several security groups is tagged, or more than one."""
        return None
