"""Seeded random VPCs in tiers, with live load balancers, controllers' flags and nodes in several security groups."""

import json
import random
from typing import NamedTuple

from kubetag import api
from kubetag.policy.model import Policy
from kubetag.tags import ELB, INTERNAL_ELB, LEGACY, UNMANAGED, cluster_key
from tests.builders import ROUTES, Network, ccm_tags, lbc_tags

GROUP_FLAG = "--service-target-eni-security-group-tags=lb=yes"
ALIAS = "store"
ROLES = {"internet-facing": ELB, "internal": INTERNAL_ELB}

_DEAD = {"State": "blackhole"}
_TABLES = {
    "outpost": [{"DestinationCidrBlock": "0.0.0.0/0", "LocalGatewayId": "lgw-1", "State": "active"}],
    "deadigw": [ROUTES["igw"][0] | _DEAD],
    "deadcarrier": [ROUTES["carrier"][0] | _DEAD],
}
_FACING = ("igw", "igw6", "carrier", "firewall", *_TABLES)
_CONTROLLERS = [["lbc", "ccm"], ["lbc"], ["ccm"], ["lbc@2.8"], ["lbc@2.8"], ["auto-mode"], ["lbc@2.1.1", "ccm@1.20"]]


class Sample(NamedTuple):
    seed: int
    net: Network
    policy: dict
    subnets: dict[str, str]
    """The route of each, by id."""

    def survey(self, folder, objects=None):
        (folder / "snapshot.json").write_text(json.dumps(self.net.snapshot))
        source = None
        if objects:
            (folder / "objects.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
            source = api.ObjectSource(objects=[folder / "objects.json"], cluster="blue")
        return api.read(Policy.from_document(self.policy), snapshots=[folder / "snapshot.json"], objects=source)

    def tags(self, resource):
        return {tag["Key"]: tag["Value"] for tag in self.net[resource]["Tags"]}


def sample(seed, role_rates, oddness):
    """`oddness` is the chance of each thing that blocks a load balancer in a subnet."""
    dice, net = random.Random(seed), Network()
    for name, routes in _TABLES.items():
        net.table(name, routes)
    names = ["blue", "green"][: dice.choice([1, 1, 2])]
    tiers, subnets = _tiers(dice, net, names, dice.choice(role_rates), oddness)
    policy = {"clusters": [_cluster(dice, net, name, tiers, subnets) for name in names]}
    if dice.random() < 0.2:
        tier = dice.randrange(len(tiers))
        role = "elb" if subnets[f"subnet-{tiers[tier][0]}"] in _FACING else "internal-elb"
        policy["subnets"] = [{"match": {"tags": {"Tier": f"t{tier}"}}, "roles": dice.choice([[], [role]])}]
    return Sample(seed, net, policy, subnets)


def _tiers(dice, net, clusters, role_rate, oddness):
    routes = ["igw", "nat", *dice.sample(["igw", "igw", "nat", "transit", "none"], dice.randrange(3))]
    zones, tiers, subnets = "abc"[: dice.choice([2, 3])], [], {}
    dice.shuffle(routes)
    for number, usual in enumerate(routes):
        owner = dice.choice([None] * 6 + [*clusters, "gone"])
        tiers.append([f"{number}-{zone}" for zone in zones] + [f"{number}-wl"] * (dice.random() < 0.07))
        for name in tiers[-1]:
            route = "carrier" if name.endswith("wl") else usual
            route = dice.choice([*_FACING, "nat", "none"]) if dice.random() < oddness * 3 else route
            chances = [
                (role_rate, ELB if usual == "igw" else INTERNAL_ELB, dice.choice(["1"] * 6 + ["", "true", "0"])),
                (0.85 * bool(owner), cluster_key(owner or ""), "shared"),
                (0.03, LEGACY, dice.choice(clusters)),
                (0.02, UNMANAGED, "true"),
                (0.03, "Name", "shop-db"),
                (1, "Tier", f"t{number}"),
            ]
            tags = {key: value for chance, key, value in chances if dice.random() < chance}
            closed = {"NetworkFirewallConnectivityType": "outbound-only"} if dice.random() < oddness else {}
            net.subnet(name, route, tags, free=dice.choice([7, 8]) if dice.random() < 2 * oddness else 200, **closed)
            subnets[f"subnet-{name}"] = route
    return [[name for name in tier if not name.endswith("wl")] for tier in tiers], subnets


def _cluster(dice, net, name, tiers, routes):
    controllers = dice.choice(_CONTROLLERS)
    entry = {"name": name, "controllers": controllers} | ({"network": "shared"} if dice.random() < 0.35 else {})
    flags = [flag for flag in (GROUP_FLAG, f"--cluster-name={ALIAS}-{name}") if dice.random() < 0.25]
    entry |= {"flags": flags} if flags and controllers[0].startswith("lbc") else {}
    alias = f"{ALIAS}-{name}" if any(ALIAS in flag for flag in entry.get("flags", ())) else name
    net.eks(name)
    _nodes(dice, net, name, alias, dice.choice(tiers)[: dice.randrange(4)])
    for number in range(dice.choice([0, 1, 1, 2])):
        tier, classic = dice.choice(tiers), controllers == ["ccm"]
        public = routes[f"subnet-{tier[0]}"] in _FACING
        tags = {"ccm": ccm_tags(name), "auto-mode": {"eks:eks-cluster-name": name}}.get(controllers[0], lbc_tags(alias))
        scheme = "internet-facing" if public == (dice.random() < 0.9) else "internal"
        subnets = [f"subnet-{each}" for each in tier]
        net.balancer(f"{name}{number}", tags, subnets, "classic" if classic else "application", scheme)
    return entry


def _nodes(dice, net, cluster, alias, subnets):
    marks = [(0.5, cluster_key(cluster), "owned"), (0.25, LEGACY, cluster), (0.4, "lb", "yes")]
    groups = [f"{cluster}{number}" for number in range(3)]
    for group in groups:
        chances = [*marks, (0.3, cluster_key(alias), "owned")]
        net.group(group, {key: value for chance, key, value in chances if dice.random() < chance})
    for subnet in subnets:
        interfaces = [dice.sample(groups, dice.choice([1, 1, 2])) for _ in range(dice.choice([1, 1, 2]))]
        attached = [{"Groups": [{"GroupId": f"sg-{group}"} for group in each]} for each in interfaces]
        role = {"k8s.io/role/control-plane": "1"} if dice.random() < 0.2 else {}
        net.instance(subnet, {cluster_key(cluster): "owned"} | role, NetworkInterfaces=attached)


def warnings(report, *rules):
    return [each for each in report["findings"] if each["rule"] in rules and each["severity"] != "info"]
