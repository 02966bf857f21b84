"""What Karpenter's and Auto Mode's node classes select."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubetag.estate.model import Part, Resource, Source
from kubetag.kube.model import kinds as k
from kubetag.kube.model.cluster import ClusterView
from kubetag.kube.model.objects import Object
from kubetag.policy.in_cluster import EmptySelector, Term, filter_matches

SUBNET_FIELDS = ("subnetSelectorTerms", "podSubnetSelectorTerms")
GROUP_FIELDS = ("securityGroupSelectorTerms", "podSecurityGroupSelectorTerms")


class Selection(NamedTuple):
    """What one field selects."""

    field: str
    ids: set[str] | None
    """None where the security groups were not read."""
    idle: tuple[str, ...] = ()
    """The terms that match nothing, in words."""

    @property
    def empty(self) -> bool:
        return self.ids == set()


def selections(view: ClusterView, node_class: Object) -> Iterator[Selection]:
    """For each field that it has or must have, subnets first. Karpenter has no filter by VPC."""
    subnets = view.resolver.by_id.values()
    groups = [group for vpc in view.region.vpcs for group in vpc.security_groups]
    for field in (*SUBNET_FIELDS, *GROUP_FIELDS):
        entries, terms = node_class.get("spec", field) or (), terms_of(node_class, field)
        if field in SUBNET_FIELDS and (terms or field == SUBNET_FIELDS[0]):
            yield _selection(field, [_by_term(term, subnets) for term in terms])
        elif terms and Source.SECURITY_GROUPS in view.vpc.read.unread:
            yield Selection(field, None)
        elif terms:
            pairs = zip((entry.get("name") for entry in entries), terms, strict=True)
            found = [
                _by_name(name, groups) if name and not term.ids else _by_term(term, groups) for name, term in pairs
            ]
            yield _selection(field, found)


def _by_term(term: Term, resources: Iterable[Resource]) -> tuple[str, set[str]]:
    return str(term), {each.id for each in resources if term.matches(each.id, each.tags)}


def _by_name(name: str, groups: Iterable[Part]) -> tuple[str, set[str]]:
    return name, {each.id for each in groups if filter_matches(name, each.name)}


def _selection(field: str, found: list[tuple[str, set[str]]]) -> Selection:
    return Selection(field, {each for _, ids in found for each in ids}, tuple(term for term, ids in found if not ids))


def empty_selectors_in(view: ClusterView) -> Iterator[EmptySelector]:
    """Of each node class that selects nothing, the first field that does."""
    for each in view.objects.seen(*k.NODE_CLASSES):
        if empty := next((selection for selection in selections(view, each) if selection.empty), None):
            name, terms = f"{each.kind.name}/{each.name}", tuple(terms_of(each, empty.field))
            yield EmptySelector(
                view.cluster.name, name, empty.field, empty.field in SUBNET_FIELDS, terms, " or ".join(empty.idle)
            )


def terms_of(node_class: Object, name: str) -> list[Term]:
    """An id makes a term's tags moot."""
    return [
        Term(ids=(each["id"],))
        if each.get("id")
        else Term(tags={key: (value,) for key, value in each.get("tags", {}).items()})
        for each in node_class.get("spec", name) or ()
    ]
