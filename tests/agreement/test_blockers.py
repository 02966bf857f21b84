"""A rule's warning and the matching blocker come together.

A blocker is about the subnets that a new load balancer gets. The rules judge those that have the role or a live load
balancer, so the two are compared where both look.
"""

from collections import Counter

import pytest

from kubetag import api
from kubetag.tags import ELB, LEGACY, ROLE_VALUES, cluster_key
from tests.agreement.tiered_vpcs import ALIAS, GROUP_FLAG, sample, warnings
from tests.builders import BLUE, Network, blackholed, lbc_tags, tagged
from tests.explain.snapshots import saved


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """Each VPC, with the report of `check` and the placements of `explain` that found subnets."""
    folder, found = tmp_path_factory.mktemp("blockers"), []
    for seed in range(500):
        case = sample(seed, role_rates=[0, 0.9, 1], oddness=0.07)
        survey = case.survey(folder)
        names = {each["name"] for each in case.policy["clusters"]}
        placements = [p for each in api.explain(survey).explanations for p in each.placements_json()]
        placed = [each for each in placements if each["cluster"] in names and each["subnets"] and not each["dualstack"]]
        found.append((seed, case, api.check(survey).to_json(), placed))
    return found


def blocked(placements, *codes):
    return {r for each in placements for b in each["blockers"] if b["code"] in codes for r in b["resources"]}


def named(findings):
    return {resource for each in findings for resource in each["resources"]}


def under_balancers(case, scheme=None):
    snapshot = case.net.snapshot
    every = [(each["Scheme"], each["Subnets"]) for each in snapshot["LoadBalancerDescriptions"]]
    every += [(e["Scheme"], [zone["SubnetId"] for zone in e["AvailabilityZones"]]) for e in snapshot["LoadBalancers"]]
    return {subnet for own, subnets in every if scheme in (None, own) for subnet in subnets}


def test_a_subnet_is_unreachable_for_both_or_for_neither(answers):
    seen = Counter()
    for seed, case, report, placed in answers:
        public = [each for each in placed if each["scheme"] == "internet-facing"]
        warned = named(warnings(report, "role-route-mismatch", "lb-unreachable"))
        live, stopped = under_balancers(case, "internet-facing"), blocked(public, "unreachable", "blackhole")
        for subnet in {subnet for each in public for subnet in each["subnets"]}:
            if case.tags(subnet).get(ELB) in ROLE_VALUES or subnet in live:
                assert (subnet in warned) == (subnet in stopped), (seed, subnet)
                seen[case.subnets[subnet], subnet in warned] += 1
    reached = {(route, False) for route in ("igw", "igw6", "carrier", "outpost", "firewall")}
    assert seen.keys() >= reached | {(route, True) for route in ("igw", "nat", "none", "deadigw", "deadcarrier")}


def test_a_subnet_is_full_for_both_or_for_neither(answers):
    seen = Counter()
    for seed, case, report, placed in answers:
        warned, stopped = named(warnings(report, "lb-subnet-full")), blocked(placed, "full-subnet")
        for subnet in under_balancers(case) & {subnet for each in placed for subnet in each["subnets"]}:
            assert (subnet in warned) == (subnet in stopped), (seed, subnet)
            seen[case.net[subnet]["AvailableIpAddressCount"], subnet in warned] += 1
    assert seen[7, True] >= 10 and seen[8, False] >= 10


def test_security_groups_are_ambiguous_for_both_or_for_neither(answers):
    seen = Counter()
    for seed, case, report, placed in answers:
        for entry in case.policy["clusters"]:
            name, flags = entry["name"], " ".join(entry.get("flags", ()))
            own = [each for each in placed if each["cluster"] == name]
            found = [each for each in warnings(report, "security-group-ambiguous") if each["cluster"] == name]
            warned, stopped = {r for r in named(found) if r.startswith("sg-")}, blocked(own, "security-groups")
            assert stopped <= warned, (seed, name)
            # A controller that finds no subnet never gets as far as the groups.
            if {each["controller"] for each in own} >= {each.partition("@")[0] for each in entry["controllers"]}:
                assert stopped == warned, (seed, name)
                fixes = {b["fix"] for each in own for b in each["blockers"] if b["code"] == "security-groups"}
                assert all(any(fix in each["fix"] for fix in fixes) for each in found), (seed, name)
                legacy = any(LEGACY in case.tags(f"sg-{name}{number}") for number in range(3))
                kinds = {"flag": GROUP_FLAG in flags, "alias": ALIAS in flags, "legacy": legacy}
                seen.update((kind, bool(warned)) for kind, holds in kinds.items() if holds)
    assert len(seen) == 6 and min(seen.values()) >= 10, seen


@pytest.fixture
def verdicts(cli, tmp_path):
    """The warnings of `check` by rule, and the codes of the blockers in `explain`."""

    def ask(net, settings="controllers: [lbc]"):
        words, policy = (
            ("--snapshot", saved(tmp_path, net.snapshot), "--format", "json"),
            f"clusters: [{{name: blue, {settings}}}]",
        )
        report, explained = (cli(command, *words, policy=policy).json for command in ("check", "explain"))
        found = {each["rule"]: each for each in report["findings"] if each["severity"] != "info"}
        return found, {each["code"] for placement in explained["placements"] for each in placement["blockers"]}

    return ask


@pytest.mark.parametrize("target", [{"CarrierGatewayId": "cagw-1"}, {"LocalGatewayId": "lgw-1"}], ids=str)
def test_a_gateway_at_the_edge_lets_clients_in_until_it_is_gone(verdicts, target):
    net = Network().table("edge", [{"DestinationCidrBlock": "0.0.0.0/0", "State": "active"} | target])
    net.subnet("x-wl", "edge", {ELB: "1"}).eks()
    assert verdicts(net) == ({}, set())
    found, codes = verdicts(blackholed(net, "edge"))
    assert (list(found), codes) == (["role-route-mismatch"], {"unreachable"})


OURS, CHOSEN, OLD = {BLUE: "owned"}, {"lb": "yes"}, {LEGACY: "blue"}
FLAGGED, RENAMED = (f"controllers: [lbc], flags: [{flag}]" for flag in (GROUP_FLAG, f"--cluster-name={ALIAS}"))


@pytest.mark.parametrize(
    ("settings", "a", "b", "fix"),
    [
        (FLAGGED, OURS | CHOSEN, OURS, None),
        (FLAGGED, OURS, {}, f"Put {BLUE} together with lb=yes"),
        (f"controllers: [lbc, ccm], flags: [{GROUP_FLAG}]", OURS | CHOSEN, OURS, f"Leave {BLUE} on"),
        (RENAMED, {cluster_key(ALIAS): "owned"}, {}, None),
        (RENAMED, OURS, {}, f"Put {cluster_key(ALIAS)} on"),
        ("controllers: [lbc]", OURS, OLD, None),
        ("controllers: [lbc]", OLD, {}, f"Put {BLUE} on"),
        ("controllers: [ccm]", OLD, {}, None),
        ("controllers: [ccm]", OURS, OLD, f"Leave {BLUE} or {LEGACY}=blue on"),
        ("controllers: [auto-mode]", OURS, OURS, None),
    ],
)
def test_security_groups_are_judged_by_what_each_controller_looks_for(verdicts, settings, a, b, fix):
    found, codes = verdicts(tagged().group("a", a).group("b", b).eks(nodes=["priv-a"], groups="ab"), settings)
    assert ("security-group-ambiguous" in found, "security-groups" in codes) == (bool(fix), bool(fix))
    assert fix is None or found["security-group-ambiguous"]["fix"].startswith(fix)


def test_a_control_plane_beside_workers_is_no_target(verdicts):
    net = tagged().group("a", OURS).group("b", OURS).eks(nodes=["priv-a"], groups="a")
    assert verdicts(net.instance("priv-a", OURS | {"k8s.io/role/control-plane": "1"}, "ab")) == ({}, set())


@pytest.mark.parametrize(
    ("subnet", "rules"),
    [({}, set()), ({"free": 7}, {"lb-subnet-full"}), ({"route": "nat"}, {"lb-unreachable"})],
    ids=str,
)
def test_a_load_balancer_under_the_controllers_other_name_is_the_clusters(verdicts, subnet, rules):
    net = tagged().subnet("x-b", **{"route": "igw"} | subnet).eks()
    net.balancer("web", lbc_tags(ALIAS), ["subnet-pub-a", "subnet-x-b"], "application")
    assert verdicts(net, RENAMED)[0].keys() == rules
