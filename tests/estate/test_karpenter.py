"""karpenter-discovery, beyond public subnets and a tag on one side only."""

import pytest

from kubetag.rules.karpenter_discovery import half_tagged
from kubetag.tags import INTERNAL_ELB
from kubetag.tags import KARPENTER_DISCOVERY as KEY
from tests.builders import BLUE, GREEN, PRIVATE, tag_list, tagged

LAUNCHED = {BLUE: "owned", "karpenter.sh/nodepool": "default"}


def healthy(value="blue", **options):
    return tagged(**options).group("nodes", {BLUE: "owned"}).tag([*PRIVATE, "sg-nodes"], {KEY: value}).eks()


def found(net, policy=""):
    return {each.subject: each.severity for each in net.findings("karpenter-discovery", policy)}


def test_the_usual_setup_is_silent():
    assert healthy().instance("priv-a", LAUNCHED, ["nodes"]).findings() == []


@pytest.mark.parametrize(("value", "severity"), [("Blue", "warning"), ("blu", "warning"), ("platform", "info")])
def test_a_value_that_names_no_cluster_is_a_warning_if_it_nearly_does(value, severity):
    assert found(healthy(value)) == {f"{value} name": severity}
    assert found(healthy(value).instance("priv-a", LAUNCHED, ["nodes"])) == {}


def test_a_value_that_a_known_node_class_selects_needs_no_cluster():
    policy = f"clusters: [{{name: blue, selectors: [{{name: n, terms: [{{tags: {{{KEY}: [Blue]}}}}]}}]}}]"
    assert found(healthy("Blue"), policy) == {}


@pytest.mark.parametrize("holders", [PRIVATE, ["sg-old"]], ids=str)
def test_the_name_of_a_cluster_in_another_vpc_draws_its_nodes_here(holders):
    net = tagged().group("old").tag(holders, {KEY: "blue"})
    assert found(net) == {}
    (finding,) = net.eks(vpc="vpc-2").findings()
    assert (finding.severity, finding.resources) == ("warning", tuple(holders))


def test_a_tag_left_in_one_zone_gives_the_command_for_the_other():
    (finding,) = healthy().tag("subnet-priv-b", {KEY: None}).findings()
    assert (finding.severity, finding.resources) == ("warning", ("subnet-priv-b",))
    assert f"--resources subnet-priv-b --tags Key={KEY},Value=blue" in finding.command


def test_a_third_zone_is_a_warning_only_if_the_cluster_has_nodes_there():
    net = healthy().subnet("priv-c", "nat", {INTERNAL_ELB: "1"})
    assert found(net) == {"blue zones": "info"}
    assert found(net.instance("priv-c", {BLUE: "owned"})) == {"blue zones": "warning"}


@pytest.mark.parametrize(
    "tags", [{}, {INTERNAL_ELB: "1", "Name": "shop-db-c"}, {INTERNAL_ELB: "1", GREEN: "shared"}], ids=str
)
def test_a_zone_with_only_another_tier_or_another_clusters_subnet_is_not_left_out(tags):
    assert found(healthy().subnet("x-c", "nat", tags)) == {}


def test_a_tag_that_only_the_owner_of_a_shared_subnet_sees_does_not_count():
    net = healthy(owner="999999999999")
    net.snapshot["OwnerSubnets"] = [{"SubnetId": each, "Tags": tag_list({KEY: "blue"})} for each in PRIVATE]
    assert found(net) == {}
    (finding,) = net.tag(PRIVATE, {KEY: None}).findings()
    assert (finding.severity, finding.resources) == ("warning", tuple(PRIVATE))
    assert "999999999999" in finding.problem


@pytest.mark.parametrize("bare", [PRIVATE, ["sg-nodes"]], ids=str)
def test_a_tag_on_one_side_is_only_info_once_karpenter_has_launched_with_it(bare):
    net = healthy().tag(bare, {KEY: None})
    assert list(found(net).values()) == ["warning"]
    assert list(found(net.instance("priv-a", LAUNCHED, ["nodes"])).values()) == ["info"]


def test_two_discovered_groups_may_not_both_have_the_cluster_tag():
    net = healthy().group("primary", {KEY: "blue"})
    assert found(net) == {}
    (finding,) = net.tag("sg-primary", {BLUE: "owned"}).findings()
    assert (finding.severity, finding.resources) == ("warning", ("sg-nodes", "sg-primary"))


def test_nodes_with_both_groups_are_a_consequence_and_nodes_with_one_clear_them():
    def launched_with(*groups):
        return healthy().group("primary", {KEY: "blue", BLUE: "owned"}).instance("priv-a", LAUNCHED, groups).findings()

    by_rule = {finding.rule: finding for finding in launched_with("nodes", "primary")}
    assert by_rule["security-group-ambiguous"].cause == by_rule["karpenter-discovery"].key
    assert launched_with("nodes") == []


@pytest.mark.parametrize("side", [PRIVATE, ["sg-nodes"]], ids=str)
@pytest.mark.parametrize(("value", "severity"), [("Blue", "warning"), ("platform", "info")])
def test_a_wrong_value_on_one_side_is_one_finding(side, value, severity):
    assert found(healthy().tag(side, {KEY: value})) == {f"{value} name": severity}


def test_a_wrong_value_is_a_warning_where_it_costs_the_cluster_a_zone():
    net = healthy().subnet("gpu-a", "nat", {KEY: "gpu"}).instance("gpu-a", {BLUE: "owned"})
    assert found(net) == {"gpu name": "info"}
    net = healthy().tag("subnet-priv-b", {KEY: "gpu"}).instance("priv-b", {BLUE: "owned"})
    assert found(net) == {"gpu name": "warning"}


def test_a_misspelt_key_is_the_cause_of_a_tag_on_one_side():
    findings = healthy().tag(PRIVATE, {KEY: None, KEY.capitalize(): "blue"}).findings()
    by_rule = {finding.rule: finding for finding in findings}
    assert by_rule["karpenter-discovery"].cause == by_rule["key-typo"].key


def test_subnets_are_judged_in_a_snapshot_without_security_groups():
    net = healthy()
    del net.snapshot["SecurityGroups"]
    assert found(net) == {}
    assert found(net.tag("subnet-pub-a", {KEY: "blue"})) == {"blue public": "warning"}


@pytest.mark.parametrize("untagged", [PRIVATE, ["sg-nodes"], []], ids=str)
def test_half_tagged_gives_the_keys_of_the_findings_about_one_side(untagged):
    net = healthy().tag(untagged, {KEY: None})
    keys = {each.key for each in net.findings()}
    assert half_tagged(net.vpc()) == keys and len(keys) == bool(untagged)
