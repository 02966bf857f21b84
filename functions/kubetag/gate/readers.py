"""Harm to the other readers of subnet tags: selectors in a cluster, Karpenter and the VPC CNI."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kubetag import tags as t
from kubetag.controllers import cni
from kubetag.controllers.discovery import MODELS, model_of, questions
from kubetag.controllers.placement import Question
from kubetag.estate.model import Cluster, Reach, Subnet, Vpc
from kubetag.estate.owners import launched_by_karpenter
from kubetag.findings import Change
from kubetag.policy.in_cluster import KARPENTER, Selector
from kubetag.policy.model import ClusterPolicy
from kubetag.refusal import Harm, HarmKind
from kubetag.wording import listing

Retagged = Sequence[tuple[Subnet, Subnet]]
"""Each subnet whose tags differ, before and after."""


class Widening(NamedTuple):
    """A reader that would use more subnets. That is allowed of a declared change."""

    cluster: str | None
    reader: str
    subnets: tuple[str, ...]

    def __str__(self) -> str:
        whose = f" of cluster {self.cluster}" if self.cluster else ""
        return f"With these changes, {self.reader}{whose} also selects {listing(self.subnets)}."


class _Selection(NamedTuple):
    matched: frozenset[str]
    chosen: dict[str, str]
    """For load balancers, the zone of each subnet that the controller then picks. Empty if it fails."""


class Readers:
    def __init__(self, vpc: Vpc, clusters: Sequence[Cluster], elsewhere: Iterable[ClusterPolicy] = ()) -> None:
        """`elsewhere` has the entries of the clusters in other VPCs."""
        self._vpc, self._clusters = vpc, clusters
        self._elsewhere = [(entry.name, each) for entry in elsewhere for each in entry.selectors if each.programs]
        self._selectors = [
            (cluster, selector, asker)
            for cluster in clusters
            for selector in cluster.settings.selectors
            for asker in _askers(cluster, selector)
        ]

    def harms(self, before: Vpc, after: Vpc, retagged: Retagged, inferred: Iterable[Change]) -> Iterator[Harm]:
        hidden = self._shut_out(retagged, t.hidden_from)
        yield from _harms(HarmKind.HIDES_NODES, hidden, "{}, where it has nodes, would be hidden from it")
        yield from self._pods(retagged)
        for cluster, selector, asker in self._selectors:
            old, new = _select(asker, selector, before), _select(asker, selector, after)
            if old != new:
                yield from self._narrowed(cluster, selector, old, new)
                yield from _widened(cluster, selector, old, new, inferred)
                yield from _namesakes(cluster, selector, new.matched - old.matched, after)
        yield from self._drawn_in(retagged)
        yield from self._karpenter(retagged, after)
        yield from self._karpenter_in_public(retagged, before)
        if after.security_groups is not before.security_groups:
            yield from self._karpenter_groups(before, after)

    def widenings(self, before: Vpc, after: Vpc) -> list[Widening]:
        found = [
            Widening(cluster.name, selector.name, tuple(sorted(gained)))
            for cluster, selector, asker in self._selectors
            if (gained := _gained(_select(asker, selector, before), _select(asker, selector, after)))
        ]
        old, conventional = {subnet.id: subnet.tags for subnet in before.subnets}, dict[str, list[str]]()
        for subnet in after.subnets:
            was, value = old.get(subnet.id, {}), subnet.tags.get(t.KARPENTER_DISCOVERY)
            if value not in (None, was.get(t.KARPENTER_DISCOVERY)) and not any(subnet.id in w.subnets for w in found):
                reader = f"a node class that goes by {t.KARPENTER_DISCOVERY}={value}"
                conventional.setdefault(reader, []).append(subnet.id)
            if subnet.tags.get(t.CNI, "0") != "0" and was.get(t.CNI, "0") == "0":
                conventional.setdefault("the VPC CNI", []).append(subnet.id)
        return [*dict.fromkeys(found), *(Widening(None, reader, tuple(ids)) for reader, ids in conventional.items())]

    @cached_property
    def _residents(self) -> dict[str, list[Cluster]]:
        """The clusters with nodes in each subnet."""
        residents: dict[str, list[Cluster]] = {}
        for cluster in self._clusters:
            for subnet in cluster.node_subnets:
                residents.setdefault(subnet, []).append(cluster)
        return residents

    def _drawn_in(self, retagged: Retagged) -> Iterator[Harm]:
        """A node class's terms match in every VPC of the region, and its nodes work in one."""
        for cluster, selector in self._elsewhere:
            matches = selector.matches
            gained = sorted(new.id for old, new in retagged if matches(new.id, new.tags) > matches(old.id, old.tags))
            if gained:
                effect = f"{selector.name} would also select {listing(gained)}, outside the cluster's own VPC"
                yield Harm(HarmKind.OTHER_VPC, cluster, effect, frozenset(gained))

    def _shut_out(self, retagged: Retagged, shuts_out: Callable[[t.Tags, str], bool]) -> Iterator[tuple[str, str]]:
        """Each cluster, with each subnet where it has nodes and whose new tags shut it out."""
        for old, new in retagged:
            for cluster in self._residents.get(new.id, ()):
                if shuts_out(new.tags, cluster.name) and not shuts_out(old.tags, cluster.name):
                    yield cluster.name, new.id

    def _pods(self, retagged: Retagged) -> Iterator[Harm]:
        effect = "the VPC CNI would give pods no addresses in {}, where it has nodes"
        yield from _harms(HarmKind.POD_SUBNETS, self._shut_out(retagged, cni.barred), effect)
        withdrawn = (
            (cluster.name, new.id)
            for old, new in retagged
            if t.CNI in old.tags
            for other in self._vpc.subnets
            if other.zone == old.zone and other.id != old.id
            for cluster in self._residents.get(other.id, ())
            if cni.offered(old.tags, cluster.name) - cni.offered(new.tags, cluster.name)
        )
        yield from _harms(HarmKind.POD_SUBNETS, withdrawn, "the VPC CNI would stop taking pod addresses from {}")

    def doubts(self, retagged: Retagged) -> Iterator[str]:
        """Where Karpenter plainly selects by something other than the usual tag, and it is not known by what."""
        for cluster in self._with_unknown_classes:
            with_nodes = {node.subnet for node in launched_by_karpenter(cluster.nodes)}
            stripped = [
                old.id
                for old, new in retagged
                if old.id in with_nodes
                and t.KARPENTER_DISCOVERY not in old.tags
                and old.tags.items() - new.tags.items()
            ]
            if stripped:
                yield (
                    f"Karpenter launched nodes of {cluster.name} in {listing(stripped)} without "
                    f"{t.KARPENTER_DISCOVERY}, so it may select by the tags that change there; --context shows that."
                )

    @cached_property
    def _with_unknown_classes(self) -> list[Cluster]:
        """Their node classes, if they have any, are taken to select by the usual tag."""
        return [cluster for cluster in self._clusters if not _classes_are_known(cluster)]

    def _karpenter_groups(self, before: Vpc, after: Vpc) -> Iterator[Harm]:
        """Karpenter replaces its nodes when the set of selected security groups shrinks or grows."""
        key = t.KARPENTER_DISCOVERY
        old, new = ({g.id: g.tags[key] for g in vpc.security_groups if key in g.tags} for vpc in (before, after))
        for cluster in self._clusters:
            values = {
                old[group] for node in launched_by_karpenter(cluster.nodes) for group in node.groups if group in old
            }
            if changed := sorted({group for group, value in old.items() ^ new.items() if value in values}):
                effect = f"Karpenter would replace its nodes if it selects security groups by {key}"
                cause = f"that tag would change on {listing(changed)}"
                yield Harm(HarmKind.DESELECTS, cluster.name, effect, frozenset(changed), cause)

    def _karpenter(self, retagged: Retagged, after: Vpc) -> Iterator[Harm]:
        key, replaced, emptied = t.KARPENTER_DISCOVERY, [], []
        for old, new in retagged:
            value = old.tags.get(key)
            if value in (None, new.tags.get(key)):
                continue
            last = not any(each.zone == old.zone and each.tags.get(key) == value for each in after.subnets)
            for cluster in self._with_unknown_classes:
                if old.id in cluster.node_subnets and not self._is_correction(cluster, old, new):
                    replaced.append((cluster.name, old.id))
                elif last and value == cluster.name:
                    emptied.append((cluster.name, old.id))
        reader = f"a Karpenter node class that selects by {key}"
        yield from _harms(HarmKind.DESELECTS, replaced, f"{reader} would lose {{}}, and replace its nodes there")
        yield from _harms(HarmKind.DESELECTS, emptied, f"{reader} would lose {{}}, and with it a zone")

    def _karpenter_in_public(self, retagged: Retagged, before: Vpc) -> Iterator[Harm]:
        """A value that selected only private subnets would select a public one too."""
        key, exposed = t.KARPENTER_DISCOVERY, []
        for old, new in retagged:
            value = new.tags.get(key)
            if new.reach is Reach.OPEN and value not in (None, old.tags.get(key)):
                selected = [each for each in before.subnets if each.tags.get(key) == value]
                if selected and all(each.reach is Reach.NO_ROUTE for each in selected):
                    exposed += [(each.name, new.id) for each in self._with_unknown_classes if each.name == value]
        effect = f"a Karpenter node class that selects by {key} would launch nodes in the public {{}}"
        return _harms(HarmKind.PUBLIC_NODES, exposed, f"{effect}, where they are exposed or cannot join")

    def _is_correction(self, cluster: Cluster, old: Subnet, new: Subnet) -> bool:
        """A value that names no cluster, and by which no node was launched, becomes this cluster's name."""
        launched = any(node.subnet == old.id for node in launched_by_karpenter(cluster.nodes))
        named = any(each.name == old.tags[t.KARPENTER_DISCOVERY] for each in self._clusters)
        return new.tags.get(t.KARPENTER_DISCOVERY) == cluster.name and not launched and not named

    def _narrowed(self, cluster: Cluster, selector: Selector, old: _Selection, new: _Selection) -> Iterator[Harm]:
        left = old.chosen.keys() - new.chosen.keys()
        lost = (old.matched - new.matched) | {each for each in left if old.chosen[each] not in new.chosen.values()}
        if lost:
            effect = f"{selector.name} would lose {listing(sorted(lost))}"
            if selector.selects == "nodes" and lost & cluster.node_subnets:
                effect += ", and the nodes that it launched there would be replaced"
            yield Harm(HarmKind.DESELECTS, cluster.name, effect, lost)
        displaced = left - lost
        for balancer in self._vpc.balancers if displaced else ():
            under = displaced.intersection(balancer.subnets)
            follows = (model := MODELS.get(balancer.owner or "")) and model.takes_selectors
            if under and follows and balancer.cluster in cluster.names and selector.may_place(balancer.tags):
                effect = (
                    f"{selector.name} would move the live load balancer {balancer.name} out of {listing(sorted(under))}"
                )
                yield Harm(HarmKind.MOVES, cluster.name, effect, frozenset(under | _gained(old, new)))


def retagged_between(before: Vpc, after: Vpc) -> Retagged:
    """A subnet that is deleted has lost its tags."""
    now = {subnet.id: subnet for subnet in after.subnets}
    pairs = ((old, now.get(old.id) or old._replace(tags={})) for old in before.subnets)
    return [(old, new) for old, new in pairs if old.tags != new.tags]


def is_read(key: str, clusters: Iterable[Cluster] = ()) -> bool:
    """Whether a controller goes by this key on a subnet, or a selector of one of these clusters does."""
    prefixes = t.ROLE_PREFIX, t.CLUSTER_PREFIX[:-1], cni.CLUSTER_PREFIX
    if key.startswith(prefixes) or key in (t.LEGACY, t.KARPENTER_DISCOVERY):
        return True
    return any(key in term.tags for each in clusters for selector in each.settings.selectors for term in selector.terms)


def _askers(cluster: Cluster, selector: Selector) -> Iterable[Question | None]:
    """A question for each install that may choose among what the selector matches."""
    asked = questions(cluster, dualstack=False, possible=True) if selector.selects != "nodes" else ()
    choosing = [question for question in asked if model_of(question.controller).takes_selectors]
    return {question.install: question for question in reversed(choosing)}.values() or [None]


def _select(asker: Question | None, selector: Selector, vpc: Vpc) -> _Selection:
    matched = [subnet for subnet in vpc.subnets if selector.matches(subnet.id, subnet.tags)]
    placement = asker and model_of(asker.controller).choose(matched, asker)
    chosen = {subnet.id: subnet.zone for subnet in placement.winners} if placement and not placement.error else {}
    return _Selection(frozenset(subnet.id for subnet in matched), chosen)


def _gained(old: _Selection, new: _Selection) -> frozenset[str]:
    return (new.matched - old.matched) | (new.chosen.keys() - old.chosen.keys())


def _widened(
    cluster: Cluster, selector: Selector, old: _Selection, new: _Selection, inferred: Iterable[Change]
) -> Iterator[Harm]:
    keys, gained = {key for term in selector.terms for key in term.tags}, _gained(old, new)
    unasked = frozenset(
        change.resource
        for change in inferred
        if change.resource in gained
        and (change.key in keys or (new.chosen and change.key.startswith(t.CLUSTER_PREFIX)))
    )
    if unasked:
        yield Harm(
            HarmKind.WIDENS, cluster.name, f"{selector.name} would also select {listing(sorted(unasked))}", unasked
        )


def _namesakes(cluster: Cluster, selector: Selector, gained: frozenset[str], after: Vpc) -> Iterator[Harm]:
    """An annotation that gives subnets by name fails, or takes another subnet, once two have the same name."""
    if selector.selects == "nodes" or any(term.tags.keys() != {"Name"} for term in selector.terms):
        return
    names = Counter(subnet.tags.get("Name") for subnet in after.subnets)
    if twins := sorted(s.id for s in after.subnets if s.id in gained and names[s.tags.get("Name")] > 1):
        effect = f"{selector.name} would find a second subnet of the same name in {listing(twins)}"
        yield Harm(HarmKind.MOVES, cluster.name, effect, frozenset(twins))


def _classes_are_known(cluster: Cluster) -> bool:
    """A policy or a manifest may leave some out, and so did objects that hold none although Karpenter has nodes."""
    settings = cluster.settings
    return settings.from_objects and (KARPENTER in settings.node_classes or not launched_by_karpenter(cluster.nodes))


def _harms(kind: HarmKind, pairs: Iterable[tuple[str, str]], effect: str) -> Iterator[Harm]:
    """One harm for each cluster, from pairs of a cluster and a subnet."""
    subnets: dict[str, set[str]] = {}
    for cluster, subnet in pairs:
        subnets.setdefault(cluster, set()).add(subnet)
    for cluster, ids in subnets.items():
        yield Harm(kind, cluster, effect.format(listing(sorted(ids))), frozenset(ids))
