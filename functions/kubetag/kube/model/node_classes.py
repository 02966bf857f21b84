"""The terms by which Karpenter's and Auto Mode's node classes select."""

from kubetag.kube.model.objects import Object
from kubetag.policy.in_cluster import Term

SUBNET_FIELDS = ("subnetSelectorTerms", "podSubnetSelectorTerms")
GROUP_FIELDS = ("securityGroupSelectorTerms", "podSecurityGroupSelectorTerms")


def terms_of(node_class: Object, name: str) -> list[Term]:
    """An id makes a term's tags moot."""
    return [
        Term(ids=(each["id"],))
        if each.get("id")
        else Term(tags={key: (value,) for key, value in each.get("tags", {}).items()})
        for each in node_class.get("spec", name) or ()
    ]
