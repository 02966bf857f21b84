"""**Finds** `karpenter.sh/discovery` on public subnets; in only some zones; on subnets or security groups alone; on two
groups with the cluster tag; naming no cluster here; or visible only to a shared subnet's owner. Info where that may be
intended.

**Breaks:** Karpenter launches misplaced nodes, or none.

**Fix:** tag the nodes' private subnets and security group. Karpenter replaces nodes when these change. The key is a
convention: `--context` shows whether a node class reads it, and the finding then names each that selects nothing.
"""

from collections.abc import Iterable, Iterator

from kubetag import tags as t
from kubetag.estate.model import ORDINARY_ZONE, TRACES, Cluster, Part, Reach, Scheme, Source, Subnet, Vpc
from kubetag.estate.owners import launched_by_karpenter
from kubetag.estate.typos import intended_key
from kubetag.findings import Finding, Severity, edits
from kubetag.policy.in_cluster import EmptySelector, filter_matches
from kubetag.rules import key_typo
from kubetag.rules.base import Context, Rule
from kubetag.rules.inference import is_for_pods
from kubetag.rules.node_class_selects_nothing import empty_selectors
from kubetag.rules.roles import is_named_otherwise
from kubetag.tags import KARPENTER_DISCOVERY as KEY
from kubetag.wording import listing

NAME = "karpenter-discovery"


def check(context: Context) -> Iterator[Finding]:
    """A finding that explains why a node class selects nothing is a warning, and names the class."""
    untold = [(each, _possible_causes(context.vpc, each)) for each in empty_selectors(context)]
    for finding in _faults(context):
        if stuck := [each for each, causes in untold if finding.subject in causes]:
            untold = [pair for pair in untold if pair[0] not in stuck]
            classes = tuple(each.resource for each in stuck)
            fields = listing(f"{each.field} of {each.node_class}" for each in stuck)
            finding = finding._replace(
                resources=(*finding.resources, *classes),
                related=classes,
                problem=f"{finding.problem} Nothing matches the {fields}.",
                severity=Severity.WARNING,
            )
        yield finding


def _possible_causes(vpc: Vpc, empty: EmptySelector) -> set[str]:
    """As subjects: the value that it wants is on the other kind alone, or only the owner's; or its kind has another."""
    patterns = [pattern for term in empty.terms for pattern in term.tags.get(KEY, ())]
    on_subnets, on_groups = _values(vpc.subnets), _values(vpc.security_groups)
    own, other = (on_subnets, on_groups) if empty.of_subnets else (on_groups, on_subnets)
    owners = {each.owner_tags[KEY] for each in vpc.subnets if empty.of_subnets and KEY in each.owner_tags}
    wanted = {value for value in own | other | owners if any(filter_matches(each, value) for each in patterns)}
    return {
        *(f"{value} {empty.noun}" for value in wanted & other),
        *(f"{value} owner" for value in wanted & owners),
        *(f"{value} name" for value in own if patterns and wanted.isdisjoint(own)),
    }


def half_tagged(vpc: Vpc) -> set[str]:
    """The keys of the findings that say a value is on subnets alone, or on security groups alone."""
    on_subnets, on_groups = _values(vpc.subnets), _values(vpc.security_groups)
    return {
        f"{NAME} {value} {'subnet' if value in on_groups else 'security group'}" for value in on_subnets ^ on_groups
    }


def _values(resources: Iterable[Subnet | Part]) -> set[str]:
    return {each.tags[KEY] for each in resources if KEY in each.tags}


def _faults(context: Context) -> Iterator[Finding]:
    vpc = context.vpc
    if context.clusters and not any(map(_may_read_key, context.clusters)):
        return
    subnets: dict[str, list[Subnet]] = {}
    groups: dict[str, list[Part]] = {}
    unseen: dict[str, list[Subnet]] = {}
    for subnet in vpc.subnets:
        if KEY in subnet.tags:
            subnets.setdefault(subnet.tags[KEY], []).append(subnet)
        elif KEY in subnet.owner_tags and context.clusters:
            unseen.setdefault(subnet.owner_tags[KEY], []).append(subnet)
    for group in vpc.security_groups:
        if KEY in group.tags:
            groups.setdefault(group.tags[KEY], []).append(group)
    values = sorted({*subnets, *groups, *unseen} - context.leaving)
    strays = {value: _stray(context, value, subnets.get(value, []), groups.get(value, [])) for value in values}
    for value in values:
        ours, their_groups = subnets.get(value, []), groups.get(value, [])
        yield from _on_public_subnets(context, value, ours)
        yield from filter(None, [strays[value]])
        if value in unseen:
            yield _only_the_owners(context, value, unseen[value], value in context.names or value in groups)
        elif context.clusters:
            other_side = subnets if their_groups else groups
            # A wrong value on either side is the cause, and has its own finding.
            explained = other_side and any(map(strays.get, [value, *other_side]))
            if not explained and Source.SECURITY_GROUPS not in vpc.read.absent:
                yield from _one_sided(context, value, ours, their_groups, bool(other_side))
            yield from _in_some_zones(context, value, ours)
        yield from _on_rival_groups(context, value, their_groups)


def _may_read_key(cluster: Cluster) -> bool:
    """Unless its objects were read, and no selector has the key."""
    terms = (term for selector in cluster.settings.selectors for term in selector.terms)
    return not cluster.settings.from_objects or any(KEY in term.tags for term in terms)


def _in_use(context: Context, resources: Iterable[str]) -> bool:
    """Whether Karpenter has put a node in one of these subnets or security groups."""
    ids = set(resources)
    launched = launched_by_karpenter(context.vpc.nodes)
    return any(node.subnet in ids or not ids.isdisjoint(node.groups) for node in launched)


def _on_public_subnets(context: Context, value: str, subnets: list[Subnet]) -> Iterator[Finding]:
    if public := [each for each in subnets if each.reach is Reach.OPEN and each.id not in context.memory.unsettled]:
        ids = tuple(each.id for each in public)
        only_choice = all(each.public for each in context.vpc.subnets)
        yield Finding(
            NAME,
            f"{value} public",
            ids,
            f"{KEY}={value} is on public subnets: {context.named(ids)}.",
            "Karpenter may launch nodes there, where they are exposed or, without a public address, cannot join.",
            "Nothing, if the nodes are meant to be public. Otherwise add private subnets, and move the tag to them."
            if only_choice
            else "Remove it, knowing that Karpenter then replaces the nodes in those subnets.",
            Severity.INFO if only_choice else Severity.WARNING,
            by_hand=() if only_choice else edits(public, {KEY: None}),
        )


def _one_sided(
    context: Context, value: str, subnets: list[Subnet], groups: list[Part], other_value: bool
) -> Iterator[Finding]:
    if bool(subnets) == bool(groups):
        return
    ids = tuple(each.id for each in groups) or tuple(each.id for each in subnets)
    lacking = "subnet" if groups else "security group"
    fix = f"Put {KEY}={value} on the nodes' {lacking}s. If they are selected another way, add an exception."
    if other_value:
        fix = f"The {lacking}s have another value, and a tag holds only one. Select them by that, or by another key."
    # Nodes that Karpenter launched with these show that it finds the other half some other way.
    works = _in_use(context, ids)
    yield Finding(
        NAME,
        f"{value} {lacking}",
        ids,
        f"{KEY}={value} is on {context.named(ids)}, but on no {lacking} in the VPC.",
        f"An EC2NodeClass that selects both by this tag finds no {lacking}, and launches no nodes.",
        fix,
        Severity.INFO if other_value or works else Severity.WARNING,
        cause=key_typo.behind(context, (), KEY),
    )


def _on_rival_groups(context: Context, value: str, groups: list[Part]) -> Iterator[Finding]:
    """Karpenter attaches every group that matches, and controllers want one with the cluster tag on a node."""
    for cluster in _readers(context, value):
        rivals = [group for group in groups if cluster.name in t.named_clusters(group.tags)]
        ids, nodes = tuple(group.id for group in rivals), launched_by_karpenter(cluster.nodes)
        if len(rivals) < 2 or (nodes and not any(set(ids) <= set(node.groups) for node in nodes)):
            continue
        yield Finding(
            NAME,
            f"{value} groups {cluster.name}",
            ids,
            f"{KEY}={value} is on {context.named(ids)}, which each have {cluster.key}.",
            "Karpenter attaches them all to its nodes. Controllers then cannot tell which group to open, so load "
            "balancer targets stay unhealthy.",
            f"Leave {KEY} on only the one that is meant for nodes. Karpenter then replaces its nodes.",
            cluster=cluster.name,
        )


def _readers(context: Context, value: str) -> list[Cluster]:
    return [each for each in context.clusters if each.name == value] or context.clusters


def _stray(context: Context, value: str, subnets: list[Subnet], groups: list[Part]) -> Finding | None:
    """For a value that names no cluster here, and that no node class is seen to select."""
    elsewhere = value in context.vpc.read.eks_names
    if value in context.names or not (subnets or groups) or not (elsewhere or context.clusters):
        return None
    selectors = [selector for cluster in context.clusters for selector in cluster.settings.selectors]
    ids = (*(each.id for each in subnets), *(each.id for each in groups))
    in_use = _in_use(context, ids) or any(
        selector.matches(each.id, each.tags) for selector in selectors for each in subnets
    )
    if in_use and not elsewhere:
        return None
    names = listing(sorted(context.names))
    if elsewhere:
        problem = f"the cluster {value} runs in another VPC"
        impact = (
            f"Karpenter searches the whole region, so that of {value} may pick these and fail: "
            '"Security group and subnet belong to different networks".'
        )
    else:
        problem = f"no cluster has that name; this VPC has {names}"
        impact = "An EC2NodeClass that selects by its cluster's name does not find these, and launches no nodes there."
    mistaken = elsewhere or intended_key(t.cluster_key(value), context.names) or _costs_a_zone(context, subnets)
    return Finding(
        NAME,
        f"{value} name",
        ids,
        f"{KEY}={value} is on {context.named(ids)}, but {problem}.",
        impact,
        "Make the value the one that this VPC's node classes select, and that no other VPC uses.",
        Severity.WARNING if mistaken and not in_use else Severity.INFO,
    )


def _costs_a_zone(context: Context, subnets: list[Subnet]) -> bool:
    """Whether these hold a cluster's nodes, in a zone that lacks the value which its other zones have."""
    for cluster in context.clusters:
        zones = {each.zone for each in context.vpc.subnets if each.tags.get(KEY) == cluster.name}
        launch_subnets = cluster.launch_subnets
        if zones and any(each.id in launch_subnets and each.zone not in zones for each in subnets):
            return True
    return False


def _in_some_zones(context: Context, value: str, subnets: list[Subnet]) -> Iterator[Finding]:
    private = [each for each in subnets if context.plain.get(each.id) is Scheme.INTERNAL]
    clusters = _readers(context, value)
    if not private or context.memory.unsettled:
        return
    zones = {each.zone for each in subnets}
    launch_subnets = {subnet for each in clusters for subnet in each.launch_subnets}
    left_out = [
        each
        for each in context.vpc.subnets
        if each.zone not in zones and each.locale == ORDINARY_ZONE and context.plain.get(each.id) is Scheme.INTERNAL
        if KEY not in each.tags and (each.id in launch_subnets or _is_like(each, private[0]))
    ]
    if not left_out:
        return
    with_nodes = [each for each in left_out if each.id in launch_subnets]
    ids, missed = tuple(each.id for each in left_out), sorted({each.zone for each in left_out})
    yield Finding(
        NAME,
        f"{value} zones",
        ids,
        f"{KEY}={value} is on subnets in {listing(sorted(zones))}, but not on {context.named(ids)}.",
        f"Karpenter launches no nodes in {listing(missed)} and replaces those that it has there, so pods with a "
        "volume there stay pending.",
        "Unless those zones are left out on purpose, tag the nodes' subnet in each.",
        Severity.WARNING if with_nodes or len(zones) == 1 else Severity.INFO,
        by_hand=edits(left_out if len(left_out) == len(missed) else with_nodes, {KEY: value}),
    )


def _is_like(subnet: Subnet, tagged: Subnet) -> bool:
    """Whether it seems to be of the same tier as a tagged subnet."""
    same_role = (t.INTERNAL_ELB in subnet.tags) == (t.INTERNAL_ELB in tagged.tags)
    same_clusters = t.named_clusters(subnet.tags) == t.named_clusters(tagged.tags)
    return (
        same_role
        and same_clusters
        and subnet.cidr is not None
        and not (is_named_otherwise(subnet) or is_for_pods(subnet))
    )


def _only_the_owners(context: Context, value: str, subnets: list[Subnet], ours: bool) -> Finding:
    ids = tuple(each.id for each in subnets)
    return Finding(
        NAME,
        f"{value} owner",
        ids,
        f"{KEY}={value} is on {context.named(ids)} only in the account that shares them, {subnets[0].owner}.",
        "Tags are not shared with a subnet, so Karpenter in this account finds none of these by that tag.",
        "Add the tag from this account too, or select the subnets by id.",
        Severity.WARNING if ours else Severity.INFO,
        by_hand=edits(subnets, {KEY: value}),
    )


RULE = Rule(NAME, check, uses=TRACES | {Source.SECURITY_GROUPS, Source.OWNER_SUBNETS}, follows_nodes=True)
