"""Builds, reroutes and tears down a network one call at a time, while the real handlers watch.

`python -m tests.reliability.networks 2000` runs that many schedules. docs/reliability.md has the method.
"""

import sys
from collections import Counter
from contextlib import suppress
from itertools import count
from random import Random

from kubetag import api
from kubetag.errors import BadInput
from kubetag.sandbox.calls import TERRAFORM
from kubetag.state.lag import USUAL_LAG
from kubetag.tags import ELB, INTERNAL_ELB
from tests.reliability.memory_cloud import VPC, memory_cloud

POLICY = """
mode: enforce
subnets: [{match: {tags: {Tier: public}}, roles: [elb]}, {match: {tags: {Tier: private}}, roles: [internal-elb]}]
"""
SHORT_PAUSES = (0, 0, 1, 5, 30, 120, 280, 299)
LONG_PAUSES = (0, 5, 120, 400, 900, 4000)
ROLE = {"public": ELB, "private": INTERNAL_ELB}
TARGET = {"public": "igw-0a", "private": "nat-0a"}
WRONG, REPLACED, UNFINISHED, UNREPORTED = "wrong tag", "replaced a value", "wrong at the end", "a mistake in silence"


class Tool:
    """Each method makes one call, and returns the event that kubetag is sent, if it subscribes to that call."""

    def __init__(self, world):
        self._world, self._links = world, count()
        self.typed = set()

    def gateway(self, id):
        self._world.gateways.add(id)
        if id.startswith("igw"):
            return TERRAFORM.event("ec2", "AttachInternetGateway", {"internetGatewayId": id, "vpcId": VPC})
        made = {"CreateNatGatewayResponse": {"natGateway": {"natGatewayId": id, "vpcId": VPC}}}
        return TERRAFORM.event("ec2", "CreateNatGateway", {}, made)

    def table(self, id):
        self._world.tables[id] = None
        return TERRAFORM.event("ec2", "CreateRouteTable", {"vpcId": VPC}, {"routeTable": {"routeTableId": id}})

    def route(self, table, target):
        name = "DeleteRoute" if target is None else "ReplaceRoute" if self._world.tables[table] else "CreateRoute"
        self._world.tables[table] = target
        via = {"gatewayId" if target.startswith("igw") else "natGatewayId": target} if target else {}
        return TERRAFORM.event("ec2", name, {"routeTableId": table, "destinationCidrBlock": "0.0.0.0/0"} | via)

    def subnet(self, id, tags):
        self._world.subnets[id] = id[-1]
        self._world.tags[id] = {"Name": id, **tags}
        return TERRAFORM.create_subnet(VPC, id)

    def link(self, subnet, table):
        old = next((id for id, link in self._world.links.items() if link[0] == subnet), None)
        self._world.links.pop(old, None)
        if table is None:
            return TERRAFORM.event("ec2", "DisassociateRouteTable", {"associationId": old})
        self._world.links[new := f"rtbassoc-{next(self._links)}"] = subnet, table
        if old:
            request = {"associationId": old, "routeTableId": table}
            return TERRAFORM.event("ec2", "ReplaceRouteTableAssociation", request, {"newAssociationId": new})
        request = {"subnetId": subnet, "routeTableId": table}
        return TERRAFORM.event("ec2", "AssociateRouteTable", request, {"associationId": new})

    def tag(self, subnet, key, value):
        if value is None:
            self._world.tags[subnet].pop(key, None)
            self.typed.discard((subnet, key))
            return TERRAFORM.delete_tags(subnet, key)
        self._world.tags[subnet][key] = value
        self.typed.add((subnet, key))
        return TERRAFORM.create_tags(subnet, {key: value})

    def cluster(self, name, exists):
        (self._world.clusters.add if exists else self._world.clusters.discard)(name)
        return TERRAFORM.cluster("CreateCluster" if exists else "DeleteCluster", name, VPC)

    def delete(self, id):
        world = self._world
        world.gateways.discard(id)
        world.tables.pop(id, None)
        if world.subnets.pop(id, None):
            return TERRAFORM.event("ec2", "DeleteSubnet", {"subnetId": id})
        return None


class Operator:
    """Approves whatever an alert asks for, without a thought."""

    def __init__(self, cloud, tally):
        self._cloud, self._tally, self._read = cloud, tally, 0

    def wait(self, seconds):
        cloud = self._cloud
        cloud.stack.run(seconds)
        alerts, self._read = cloud.alerts[self._read :], len(cloud.alerts)
        for finding in (each for alert in alerts for each in alert["findings"]):
            if finding["approval"] and finding["status"] not in ("fixed", "resolved"):
                with suppress(BadInput):  # The network has moved on, and another alert will follow.
                    api.apply(api.read(cloud.policy, everything=False), finding=finding["command"].split()[3])
                    self._tally["approvals"] += 1


def subnet_id(tier, zone):
    return f"subnet-{tier}-{zone}"


def building(tiers, random, declared):
    """The calls that make these subnets, each with the calls that it depends on and no others."""
    calls = {}
    for tier, zone in tiers:
        subnet, table = subnet_id(tier, zone), f"rtb-{tier}-{zone}"
        calls[made := ("subnet", subnet, (("Tier", tier),) if declared else ())] = []
        calls["table", table] = []
        calls["link", subnet, table] = [made, ("table", table)]
        if tier in TARGET:
            calls["route", table, TARGET[tier]] = [("table", table), ("gateway", TARGET[tier])]
            if random.random() < 0.2:  # Someone sets the role by a call of its own, to the other valid value.
                calls["tag", subnet, ROLE[tier], ""] = [made]
    return calls


def whole_network(zones, random, declared):
    tiers = [(tier, zone) for tier in ("public", "private", *random.choice([(), ("db",)])) for zone in zones]
    calls = building(tiers, random, declared)
    subnets = {call[1]: call for call in calls if call[0] == "subnet"}
    calls["gateway", "igw-0a"] = []
    calls["gateway", "nat-0a"] = [subnets["subnet-public-a"]]
    calls["cluster", "blue", True] = [subnets["subnet-private-a"], subnets["subnet-private-b"]]
    return calls, {(subnet_id(tier, zone), ROLE[tier]) for tier, zone in tiers if tier in ROLE}


def rerouting(random, old, new):
    """Moves zone c's only subnet to the other tier, in each of the ways that the tools have."""
    subnet, table = subnet_id(old, "c"), f"rtb-{old}-c"
    steps = random.choice(
        [
            [("link", subnet, f"rtb-{new}-a")],
            [("link", subnet, None), ("link", subnet, f"rtb-{new}-a")],
            [("route", table, TARGET[new])],
            [("route", table, None), ("route", table, TARGET[new])],
        ]
    )
    return {step: steps[:n] for n, step in enumerate(steps)} | {("tag", subnet, ROLE[old], None): []}


def undoing(calls):
    """Each call's opposite, which waits for the opposites of all that depended on the call."""

    def opposite(call):
        return (*call[:2], None) if call[0] in ("link", "route", "cluster") else ("delete", call[1])

    made = {call: needs for call, needs in calls.items() if call[0] != "tag"}
    return {opposite(call): [opposite(other) for other, needs in made.items() if call in needs] for call in made}


def in_some_order(calls, random):
    left = dict(calls)
    while left:
        call = random.choice([call for call, needs in left.items() if not any(each in left for each in needs)])
        del left[call]
        yield call


def story(random):
    """The calls that made the old network, those that change it, and the roles that each should have."""
    kind = random.choice(["build", "build", "extend", "reroute", "reroute", "tear down"])
    declared = kind in ("build", "extend") and random.random() < 0.25
    calls, roles = whole_network("abc" if kind == "build" and random.random() < 0.5 else "ab", random, declared)
    if kind == "build":
        return kind, {}, calls, set(), roles
    if kind == "tear down":
        return kind, calls, undoing(calls), roles, set()
    if kind == "extend":
        more = {(subnet_id(tier, "c"), key) for tier, key in ROLE.items()}
        return kind, calls, building([(tier, "c") for tier in ROLE], random, declared), roles, roles | more
    old, new = random.sample(sorted(ROLE), 2)
    calls |= building([(old, "c")], random, declared)
    moved = subnet_id(old, "c")
    return kind, calls, rerouting(random, old, new), roles | {(moved, ROLE[old])}, roles | {(moved, ROLE[new])}


def play(cloud, seed, pauses, tally):
    """Returns what went wrong."""
    random, stack = Random(seed), cloud.stack
    cloud.reset()
    stack.waiting.clear()
    kind, before, calls, old, finished = story(random)
    tool, operator = Tool(cloud.world), Operator(cloud, tally)

    def make(call):
        event = getattr(tool, call[0])(*call[1:2], *([dict(call[2])] if call[0] == "subnet" else call[2:]))
        cloud.changed()
        return event

    for call in in_some_order(before, random):
        make(call)
    stack.sweep()
    operator.wait(900)
    # Reads that lag far behind can be caught only by events, so those schedules lose none.
    far_behind = kind != "tear down" and random.random() < 0.15
    cloud.lag = lambda: random.choice([0, 0, random.uniform(0, 240 if far_behind else USUAL_LAG)])
    for call in in_some_order(calls, random):
        # Nothing can protect a value from a write that is due at once, if neither a read nor an event shows it.
        racing = call[0] == "tag" and "Tier" in cloud.world.tags[call[1]]
        fate = "on time" if far_behind or racing else random.choice(["on time", "on time", "lost", "late", "twice"])
        if event := make(call):
            tally[fate] += 1
            for delay in {"on time": [0], "lost": [], "late": [None], "twice": [0, None]}[fate]:
                stack.put(event)
                late = random.uniform(1, 900) if delay is None else 0
                stack.waiting[-1] = stack.waiting[-1]._replace(due=stack.now + late)
        if random.random() < 0.15:
            stack.sweep()
        operator.wait(random.choice(pauses))
    for seconds in (1800, 900):
        operator.wait(seconds)
        stack.sweep()
    operator.wait(900)
    tally.update({kind: 1, "calls": len(calls), "writes": len(cloud.writes), "reads far behind": far_behind})
    return _judge(cloud, tool, old, finished, tally)


def _judge(cloud, tool, old, finished, tally):
    tags = {(subnet, key) for subnet in cloud.world.subnets for key in cloud.world.tags[subnet] if key in ROLE.values()}
    written = {(subnet, key) for subnet, key, _, _ in cloud.writes}
    mistakes = (tags & written) - finished - tool.typed
    tally.update({"wrong tags left": len(mistakes), "taken back": len(cloud.removals)})
    reported = {}
    for finding in (finding for alert in cloud.alerts for finding in alert["findings"]):
        reported[finding["id"]] = finding["resources"] if finding["status"] not in ("fixed", "resolved") else []
    problems = {
        WRONG: written - old - finished,
        REPLACED: [write for write in cloud.writes if write[2] not in (None, write[3])],
        UNFINISHED: finished ^ tags,
        UNREPORTED: [each for each in mistakes if not any(each[0] in named for named in reported.values())],
    }
    return {name: sorted(found) for name, found in problems.items() if found}


def simulate(seeds, pauses=SHORT_PAUSES, policy=POLICY):
    """What went wrong by seed, and a count of what happened."""
    tally = Counter()
    with memory_cloud(policy) as cloud:
        problems = {seed: found for seed in seeds if (found := play(cloud, seed, pauses, tally))}
        assert cloud.stack.dead_letters == []
    return problems, tally


if __name__ == "__main__":
    total = int(sys.argv[1])
    for title, arguments in {
        "short pauses": (range(total),),
        "long pauses": (range(total // 4), LONG_PAUSES),
        "long pauses, no approval": (range(total // 4), LONG_PAUSES, POLICY + "infer_roles: always"),
        "no wait": (range(total // 4), SHORT_PAUSES, POLICY + "alerts: {settle: 0s}"),
    }.items():
        problems, tally = simulate(*arguments)
        kinds = Counter(name for found in problems.values() for name in found)
        print(title, dict(kinds), "first seeds:", sorted(problems)[:10], dict(sorted(tally.items())), flush=True)
