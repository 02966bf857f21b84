"""The same random template is checked with its parameters and without them. Knowing less must not say more."""

import os
from collections import Counter
from random import Random

import pytest

from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import BLUE, GREEN
from tests.review.cloudformation.shop import NET, cluster, deployed, empty_account, ref, resource, subnet

ROLES = {"PubA": ELB, "PubB": ELB, "PrivA": INTERNAL_ELB, "PrivB": INTERNAL_ELB}
SEEDS = range(int(os.environ.get("KUBETAG_TEST_TEMPLATES", "120")))


class Change:
    """A few edits to the shop's stack, most of which take their value from a parameter."""

    def __init__(self, seed, new_subnets):
        self.random, self.values, self.conditions = Random(seed), {}, {}
        template = NET
        for n in range(self.random.randint(0, new_subnets)):
            template = self.with_subnet(template, n)
        for name in self.random.sample(list(ROLES), self.random.randint(1, 3)):
            template = self.edited(template, name)
        declared = {name: {"Type": "String"} for name in self.values}
        self.template = template.having(Parameters=declared, Conditions=self.conditions)
        self.words = [word for name, each in self.values.items() for word in ("--parameter", f"{name}={each}")]

    def value(self, *options):
        chosen = self.random.choice(options)
        if self.random.random() < 0.25:
            return chosen
        self.values[name := f"P{len(self.values)}"] = chosen
        return ref(name)

    def condition(self):
        self.conditions[name := f"C{len(self.conditions)}"] = {"Fn::Equals": [self.value("yes", "yes", "no"), "yes"]}
        return name

    def table(self):
        return {"Fn::If": [self.condition(), *map(ref, self.random.sample(["PublicTable", "PrivateTable"], 2))]}

    def with_subnet(self, template, n):
        link = resource("SubnetRouteTableAssociation", SubnetId=ref(f"New{n}"), RouteTableId=self.table())
        tags = [{"Key": self.value(ELB, INTERNAL_ELB, "Name"), "Value": "1"}]
        zone = self.value("us-east-1a", "us-east-1b", "us-east-1c")
        template = template.put(**{f"New{n}": subnet("a", 10 + n, {}), f"New{n}Link": link})
        return template.set(f"New{n}", Tags=tags, AvailabilityZone=zone)

    def edited(self, template, name):
        match self.random.choice(["value", "key", "cluster", "table", "zone", "condition", "route"]):
            case "value":
                return template.tag([name], ROLES[name], self.value("1", "1", "true"))
            case "key":
                return template.set(name, Tags=[{"Key": self.value(ROLES[name], ROLES[name], "Name"), "Value": "1"}])
            case "cluster":
                return template.tag([name], self.value(BLUE, GREEN), "shared")
            case "table":
                return template.set(f"{name}Link", RouteTableId=self.table())
            case "zone":
                return template.set(name, AvailabilityZone=self.value("us-east-1a", "us-east-1b"))
            case "condition" if name != "PubA":
                holds = self.condition()
                return template.mark(name, Condition=holds).mark(f"{name}Link", Condition=holds)
        return template.mark("PublicRoute", Condition=self.condition())


@pytest.fixture
def statuses(judge):
    """The seeds for each pair of a status without the values and a status with them."""

    def run(new_subnets, edit=lambda template: template, **options):
        seeds = {}
        for seed in SEEDS:
            change = Change(seed, new_subnets)
            pair = tuple(judge(edit(change.template), *words, **options).status for words in ([], change.words))
            seeds.setdefault(pair, []).append(seed)
        print(Counter({pair: len(each) for pair, each in seeds.items()}))
        return seeds

    return run


def test_an_update_that_passes_or_fails_without_its_values_does_so_with_them(statuses):
    seeds = statuses(new_subnets=0)
    assert seeds.keys() == {(0, 0), (1, 1), (2, 0), (2, 1)}, seeds


def test_an_update_with_new_subnets_raises_no_false_alarm(statuses):
    seeds = statuses(new_subnets=2)
    assert (1, 1) in seeds and not seeds.get((1, 0))


@pytest.mark.parametrize("more", [{}, {"Cluster": cluster("green", [ref("PubA")])}], ids=["alone", "with a cluster"])
@pytest.mark.parametrize("account", [empty_account(), deployed("other")], ids=["empty", "beside a live cluster"])
def test_a_new_network_is_never_held_up_and_raises_no_false_alarm(statuses, more, account):
    seeds = statuses(2, lambda template: template.put(**more), previous=None, account=account)
    assert seeds.keys() == {(0, 0), (0, 1), (1, 1)}, seeds
