"""The plans and snapshots in plans/, which record.py made with the real OpenTofu, and ways to vary them."""

import json
from copy import deepcopy
from pathlib import Path

NET = "module.network."
PUBLIC = [f"{NET}aws_subnet.public[{n}]" for n in range(2)]
PRIVATE = [f'{NET}aws_subnet.private["{zone}"]' for zone in "ab"]
HOSTILE = (
    '${file("x")}',
    "$${a} %{ if b } $$${c} %%{d}",
    'q" = "1", "r\\',
    "two\nlines\r\t\x1b[2J\x7f\x85\u2028\ufeff",
    "*/ # // <<EOT",
    "it's `x` $(x) <b>[a](b) @all | *é日本",
)


def recorded(name):
    return json.loads((Path(__file__).parent / "plans" / f"{name}.json").read_text())


def snapshot(tagged=False):
    return recorded("snapshot-tagged" if tagged else "snapshot")


def change(plan, address):
    """The `change` of the one resource whose address ends so."""
    (found,) = [each for each in plan["resource_changes"] if each["address"].endswith(address)]
    return found["change"]


def quiet():
    """A plan for the shop that changes nothing."""
    plan = recorded("no-route")
    route = change(plan, "aws_route.internet[0]")
    route.update(actions=["no-op"], after=route["before"])
    return plan


def update(plan, address, **values):
    found = change(plan, address)
    found.update(actions=["update"], after=deepcopy(found["after"]) | values)
    return plan


def retag(plan, address, tags):
    """None removes a key."""
    after = change(plan, address)["after"]
    merged = {name: (after[name] or {}) | tags for name in ("tags", "tags_all")}
    return update(plan, address, **{n: {k: v for k, v in m.items() if v is not None} for n, m in merged.items()})


def delete(plan, *addresses):
    for address in addresses:
        change(plan, address).update(actions=["delete"], after=None, after_unknown={})
    return plan


def add(plan, address, actions, before=None, after=None, unknown=None):
    kind, name = address.split(".")
    changed = {"actions": actions, "before": before, "after": after, "after_unknown": unknown or {}}
    plan["resource_changes"].append(
        {"address": address, "mode": "managed", "type": kind, "name": name, "change": changed}
    )
    return plan


def id_of(address):
    return change(quiet(), address)["before"]["id"]


def with_classic(account, *addresses):
    """Adds a load balancer of the cloud controller manager, which follows discovery, in these subnets."""
    account["LoadBalancerDescriptions"].append(
        {
            "LoadBalancerName": "storefront",
            "Scheme": "internet-facing",
            "VPCId": id_of("aws_vpc.this"),
            "Subnets": [id_of(address) for address in addresses],
        }
    )
    tags = {"kubernetes.io/cluster/blue": "owned", "kubernetes.io/service-name": "shop/storefront"}
    account["TagDescriptions"].append(
        {"LoadBalancerName": "storefront", "Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}
    )
    return account


def with_new_cluster(tagged_for):
    """The plan that makes the shop's network, with a cluster in it."""
    plan = recorded("create")
    for address in (*PUBLIC, *PRIVATE):
        change(plan, address)["after"]["tags_all"][f"kubernetes.io/cluster/{tagged_for}"] = "shared"
    subnets = {"subnet_ids": {"references": ["module.network"]}}
    code = {"address": "aws_eks_cluster.shop", "expressions": {"vpc_config": [subnets]}}
    plan["configuration"]["root_module"]["resources"].append(code)
    after, unknown = {"name": "shop", "vpc_config": [{}]}, {"vpc_config": [{"subnet_ids": True}]}
    return add(plan, "aws_eks_cluster.shop", ["create"], after=after, unknown=unknown)


def worse(result):
    """The addresses blamed for each rule, leaving out what is only information."""
    found = {}
    for finding in result.json["findings"]:
        if finding["severity"] != "info":
            found.setdefault(finding["rule"], set()).update(finding["addresses"])
    assert result.status == bool(found), result.err
    return {rule: sorted(addresses) for rule, addresses in found.items()}


def unjudged(result):
    return {each["address"]: each["reason"] for each in result.json["unjudged"]}


def blocked(result):
    """What each address that keeps the change from passing could affect. Nothing is known to get worse."""
    found = {}
    for each in result.json["unjudged"]:
        if each["blocking"]:
            found[each["address"]] = sorted({*found.get(each["address"], ()), *each["at_risk"]})
    assert result.status == (2 if found else 0), result.out + result.err
    return found


def remedies(result):
    return {each["address"]: each["fix"] for each in result.json["unjudged"]}
