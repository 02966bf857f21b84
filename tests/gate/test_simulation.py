"""The gate's shortcuts give the answers of a plain simulation, which asks every question of every subnet each time."""

import random
from itertools import permutations

import pytest

from kubetag.controllers.discovery import Discovery, all_clusters, discover, questions
from kubetag.findings import Change, applied
from kubetag.gate import order, simulation
from kubetag.gate.admit import Gate
from kubetag.gate.simulation import Simulation
from kubetag.tags import ELB, INTERNAL_ELB, LEGACY, cluster_key
from tests.builders import BLUE, GREEN, NOW, Network, policy_of
from tests.gate.random_vpcs import random_case

FLAGS = [
    (),
    (),
    ("--cluster-name=green",),
    ("--feature-gates=SubnetsClusterTagCheck=false",),
    ("--feature-gates=SubnetDiscoveryByReachability=false,ALBSingleSubnet=true",),
]
EDITS = [
    *((key, value) for key in (ELB, INTERNAL_ELB) for value in ("1", "0", None)),
    *((cluster_key(name), value) for name in ("blue", "green", "gone") for value in ("shared", "", None, None)),
    *((LEGACY, value) for value in ("blue", "green", None)),
    *(("kubernetes.io/cluster-name", value) for value in ("blue", None)),
    ("team", "a"),
]


def plainly(vpc, clusters):
    asked = (question for cluster in clusters for question in questions(cluster, possible=True))
    return Simulation(vpc, {question: discover(vpc.subnets, question) for question in asked})


def outcomes(state):
    return {q: (each.error, each.pool, [s.id for s in each.winners]) for q, each in state.placements.items()}


def flagged(seed):
    case, dice = random_case(seed), random.Random(seed)
    vpc = case.vpc()
    clusters = all_clusters(vpc, case.policy)
    return vpc, [each._replace(settings=each.settings._replace(flags=dice.choice(FLAGS))) for each in clusters], dice


def test_the_index_gives_each_cluster_the_whole_of_its_plain_answer():
    for seed in range(150):
        vpc, clusters, _ = flagged(seed)
        discovery = Discovery(vpc.subnets)
        for question, placement in plainly(vpc, clusters).placements.items():
            assert discovery.place(question) == placement, f"seed {seed}"


@pytest.mark.parametrize("few", [1, 20])
def test_a_simulation_that_follows_any_edits_equals_one_made_afresh(monkeypatch, few):
    monkeypatch.setattr(simulation, "_FEW", few)
    for seed in range(80):
        vpc, clusters, dice = flagged(seed)
        state = Simulation.of(vpc, clusters)
        for _ in range(12):
            edited = dice.choices(vpc.subnets, k=dice.randint(1, 3))
            call = [Change(each.id, key, None, value) for each in edited for key, value in [dice.choice(EDITS)]]
            vpc, state = applied(vpc, call), state.after(call)
            assert (state.vpc, outcomes(state)) == (vpc, outcomes(plainly(vpc, clusters))), f"seed {seed}"


def test_a_winner_that_gained_the_clusters_tag_keeps_its_lead():
    vpc = Network().subnet("x-a", "igw", {ELB: "1"}).subnet("y-a", "igw", {ELB: "1"}).eks().vpc()
    state = Simulation.of(vpc, vpc.clusters)
    for subnet in ("subnet-x-a", "subnet-y-a"):
        state = state.after([Change(subnet, BLUE, None, "shared")])
    assert outcomes(state) == outcomes(plainly(state.vpc, vpc.clusters))


def test_the_gate_admits_orders_and_refuses_as_it_does_on_plain_simulations(monkeypatch):
    cases = [(case.vpc(), case.ungated(), case.policy) for case in map(random_case, range(150))]
    fast = [Gate(vpc, policy, NOW).admit(changes) for vpc, changes, policy in cases]
    assert sum(bool(each.refusals) and len(each.calls) > 1 for each in fast) > 15

    def after(state, changes):
        vpc = applied(state.vpc, changes)
        return Simulation(vpc, {question: discover(vpc.subnets, question) for question in state.placements})

    monkeypatch.setattr(Simulation, "of", plainly)
    monkeypatch.setattr(Simulation, "after", after)
    assert [Gate(vpc, policy, NOW).admit(changes) for vpc, changes, policy in cases] == fast


def safe_order(changes, safe):
    return order.ordered(changes, (), lambda done, call: done + call if safe(done, call) else None)


def test_the_search_finds_the_first_safe_order_whenever_there_is_one():
    changes = [Change(f"subnet-{n}", f"key-{n}", None, "1") for n in range(5)]
    found = 0
    for seed in range(200):

        def safe(done, call, seed=seed):
            return random.Random(f"{seed} {sorted(done)} {call}").random() < 0.5

        orders = permutations(order.by_tags(changes))
        works = (list(each) for each in orders if all(safe(sum(each[:n], ()), each[n]) for n in range(5)))
        expected = next(works, None)
        found += expected is not None
        assert safe_order(changes, safe) == expected, f"seed {seed}"
    assert 20 < found < 180


def test_the_search_gives_up_after_a_bounded_number_of_dead_ends():
    changes, steps = [Change(f"subnet-{n}", f"key-{n}", None, "1") for n in range(12)], []
    assert safe_order(changes, lambda done, call: steps.append(call) or len(done) < 11) is None
    assert len(steps) < 12 * order.MAX_DEAD_ENDS


def test_thousands_of_calls_can_be_ordered():
    changes = [Change(f"subnet-{n:04}", f"key-{n}", None, "1") for n in range(1500)]
    assert order.ordered(changes, 0, lambda made, call: made + 1) == [(change,) for change in changes]


def test_a_cluster_tag_on_a_claimed_subnet_redoes_only_that_clusters_discoveries():
    vpc = Network().subnets({"pub-a": "igw", "pub-b": "igw"}, {ELB: "1", GREEN: "shared"}).eks().eks("green").vpc()
    before = Simulation.of(vpc, vpc.clusters)
    after = before.after([Change("subnet-pub-a", BLUE, None, "shared")])
    assert {q.cluster for q, each in after.placements.items() if each is not before.placements[q]} == {"blue"}


def test_a_caller_can_bound_the_work():
    def spend(units):
        spent.append(units)
        if len(spent) > 2:
            raise TimeoutError

    spent, vpc = [], Network().subnets({f"{n}-a": "igw" for n in range(5)}).eks().vpc()
    changes = [Change(each.id, f"team-{each.id}", None, "a") for each in vpc.subnets]
    with pytest.raises(TimeoutError):
        Gate(vpc, policy_of(""), NOW, spend).admit(changes)
    assert spent == [5 + 10] * 3
