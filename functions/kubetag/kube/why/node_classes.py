"""The subnets and security groups that Karpenter's and Auto Mode's node classes select."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import product

from kubetag import tags as t
from kubetag.controllers.blockers import Block, Blocker
from kubetag.controllers.placement import Failure
from kubetag.estate.evidence import AUTO_MODE
from kubetag.estate.model import Subnet
from kubetag.findings import Change
from kubetag.gate.readers import is_read
from kubetag.kube.model import kinds as k
from kubetag.kube.model.assignment import Error, Failed
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.edits import Fix, advice, field, setting
from kubetag.kube.model.install import KARPENTER
from kubetag.kube.model.node_classes import SUBNET_FIELDS, Selection, selections, terms_of
from kubetag.kube.model.objects import Object
from kubetag.kube.why.answer import Answer
from kubetag.kube.why.tag_fixes import TagFixes
from kubetag.policy.in_cluster import Term, filter_matches
from kubetag.policy.matching import is_glob
from kubetag.wording import listing


def node_class_answer(view: ClusterView, tag_fixes: TagFixes, node_class: Object) -> Answer:
    controller = KARPENTER if node_class.kind is k.EC2_NODE_CLASS else AUTO_MODE
    answer = Answer(node_class, controller, subnets_from=SUBNET_FIELDS[0])
    everywhere = sorted(view.resolver.by_id.values(), key=lambda subnet: subnet.id)
    by_field = {each.field: each for each in selections(view, node_class)}
    notes: list[str] = []
    selected = []
    for name in SUBNET_FIELDS:
        notes += idle_terms(name, terms_of(node_class, name), everywhere)
        selection = by_field.pop(name, None)
        if selection and selection.empty:
            failure = Failed(Failure.NO_SUBNET, "SubnetSelector did not match any Subnets")
            return answer._replace(failure=failure, notes=notes, fixes=_fixes(view, tag_fixes, node_class, name))
        selected.append([each for each in everywhere if selection and each.id in (selection.ids or ())])
    for_nodes, for_pods = selected
    blockers = view.other_vpc_blockers(for_nodes + for_pods, "Narrow the terms, or remove the tag from those subnets.")
    if all(each.cidr and not each.free_ips for each in for_nodes):
        labels, ids = listing(each.label for each in for_nodes), tuple(each.id for each in for_nodes)
        message = f"No node can be launched, as there is no free address in {labels}."
        blockers.append(Blocker(Block.FULL_SUBNET, message, ids, "Free some addresses, or select further subnets."))
    answer = answer._replace(subnets=for_nodes, blockers=blockers, fixes=[advice(each.fix) for each in blockers])
    stored = {each.get("id") for each in node_class.get("status", "subnets") or ()}
    if stored and stored != {subnet.id for subnet in for_nodes}:
        notes.append(f"Its status lists other subnets, {listing(sorted(map(str, stored)))}; it may not have caught up.")
    return _with_groups(view, answer._replace(notes=notes), by_field.values())


def _with_groups(view: ClusterView, answer: Answer, of_groups: Iterable[Selection]) -> Answer:
    for selection in of_groups:
        name = selection.field
        if selection.ids is None:
            return answer._replace(unknown="security groups were not read")
        answer = answer.noting(*(f"No security group matches {term}, of {name}." for term in selection.idle))
        if selection.empty:
            failure = Failed(Error.NO_SECURITY_GROUP, "SecurityGroupSelector did not match any SecurityGroups")
            own = [group.id for group in view.vpc.security_groups if view.cluster.key in group.tags]
            fix = advice(f"Select the nodes' security group in {name}.")
            if len(own) == 1:
                fix = setting("Select the cluster's security group.", [field(answer.subject, name)], [{"id": own[0]}])
            return answer._replace(failure=failure, subnets=(), fixes=[fix])
    return answer


def idle_terms(name: str, terms: Sequence[Term], subnets: Sequence[Subnet]) -> Iterator[str]:
    """Each term that matches nothing, with the tags that come nearest."""
    for term in terms:
        if not any(term.matches(subnet.id, subnet.tags) for subnet in subnets):
            near = [f"{key}={value}" for pairs in _near_misses(term, subnets).values() for key, value in pairs]
            seen = f" Subnets have {listing(near)}." if near else ""
            yield f"No subnet matches {term}, of {name}.{seen}"


def _near_misses(term: Term, subnets: Sequence[Subnet]) -> dict[str, list[tuple[str, str]]]:
    """For each key that no subnet satisfies, the tags that subnets have under that key or one spelt nearly so."""
    present = sorted({pair for subnet in subnets for pair in subnet.tags.items()})
    keys = {key.lower(): key for key, _ in present}
    found = {}
    for key, patterns in term.tags.items():
        if not any(Term(tags={key: patterns}).matches("", subnet.tags) for subnet in subnets):
            close = get_close_matches(key.lower(), keys, 1, 0.9)
            like = [key] if key in keys.values() else [keys[each] for each in close]
            found[key] = [pair for pair in present if pair[0] in like]
    return found


def corrected(term: Term, view: ClusterView) -> dict[str, tuple[str, ...]] | None:
    """The term's tags with each miss put right, if the VPC leaves no doubt how, and no other cluster is meant."""
    tags = dict(term.tags)
    others = view.vpc.read.traces - {view.cluster.name}
    for key, pairs in _near_misses(term, view.vpc.subnets).items():
        wanted = [pattern.lower() for pattern in tags.pop(key)]
        alike = [pair for pair in pairs if any(filter_matches(each, pair[1].lower()) for each in wanted)]
        if len(alike or pairs) != 1:
            return None
        found, value = (alike or pairs)[0]
        # Under a team's own key, another value is another kind of subnet, such as Tier=public for Tier=private.
        if not (alike or is_read(found) or get_close_matches(value.lower(), wanted, 1, 0.85)):
            return None
        if {value, found.removeprefix(t.CLUSTER_PREFIX)} & others:
            return None
        tags[found] = (value,)
    return tags if any(Term(tags=tags).matches("", subnet.tags) for subnet in view.vpc.subnets) and tags else None


def _fixes(view: ClusterView, tag_fixes: TagFixes, node_class: Object, name: str) -> list[Fix]:
    terms, entries = terms_of(node_class, name), list(node_class.get("spec", name) or ())
    for n, term in enumerate(terms):
        if tags := corrected(term, view):
            entries[n] = {"tags": {key: values[0] for key, values in tags.items()}}
            return [setting("Select by the tag that the subnets have.", [field(node_class, name)], entries)]
    private = [each for each in view.vpc.subnets if t.has_role(each.tags, t.INTERNAL_ELB) and not each.public]
    for term, subnets in product(terms, (view.launch_subnets, private)):
        if term.tags.keys() == {t.KARPENTER_DISCOVERY} and not is_glob(value := term.tags[t.KARPENTER_DISCOVERY][0]):
            free = [each for each in subnets if t.KARPENTER_DISCOVERY not in each.tags]
            changes = [Change(each.id, t.KARPENTER_DISCOVERY, None, value) for each in free]
            if fix := tag_fixes.admitted("Tag the subnets that its nodes are to use.", changes):
                return [fix]
    return [advice(f"Make {name} match the subnets that its nodes are to use.")]
