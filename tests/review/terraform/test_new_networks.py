"""A network that a plan makes: what is wrong however the unknowns turn out fails it, and nothing else does."""

import pytest

from kubetag.tags import ELB, INTERNAL_ELB, KARPENTER_DISCOVERY, cluster_key
from tests.builders import BLUE, GREEN, PRIVATE, PUBLIC, tagged
from tests.review.terraform.networks import EMPTY, Plan, network
from tests.review.terraform.recorded import blocked, unjudged, worse

ROLE, INTERNAL, SHOP = {ELB: "1"}, {INTERNAL_ELB: "1"}, {cluster_key("shop"): "shared"}
HIDDEN = [(), ("tables",), ("zones",), ("tables", "zones", "vpc")]
LIVE = tagged().eks("blue").snapshot


@pytest.mark.parametrize("hide", HIDDEN, ids=str)
@pytest.mark.parametrize("account", [EMPTY, LIVE], ids=["empty", "beside a live cluster"])
@pytest.mark.parametrize(
    "tiers",
    [
        {},
        {"public": [ROLE | SHOP] * 3, "private": [INTERNAL | SHOP] * 3},
        {"public": [ROLE, ROLE, {}]},
        {"public": [{}] * 3, "private": [{}] * 3},
        {"public": [None] * 3, "private": [None] * 3},
        {"public": [ROLE, None, None]},
    ],
    ids=["roles", "cluster tags", "two zones", "no tags", "unknown tags", "some unknown tags"],
)
def test_a_healthy_network_passes_however_much_is_unknown(judge, tiers, account, hide):
    assert worse(judge(network(**tiers, hide=hide), account)) == {}
    assert worse(judge(network(**tiers, hide=hide).cluster(), account)) == {}


@pytest.mark.parametrize("hide", HIDDEN, ids=str)
@pytest.mark.parametrize("with_cluster", [True, False])
@pytest.mark.parametrize(
    ("public", "rule"),
    [
        ([ROLE, {}, {}], "discovery-fails"),
        ([ROLE, {ELB: "true"}], "role-value"),
        ([{ELB.capitalize(): "1"}] * 3, "key-typo"),
        ([ROLE | {GREEN: "shared"}, ROLE | SHOP], "discovery-fails"),
    ],
    ids=["one zone", "value", "key", "two clusters' tags"],
)
def test_a_mistake_that_no_unknown_can_cure_fails_it(judge, public, rule, with_cluster, hide):
    plan = network(public, hide=hide)
    found = worse(judge(plan.cluster() if with_cluster else plan, EMPTY))
    assert any(address.startswith("aws_subnet.public") for address in found[rule])


def test_a_role_on_a_private_tier_is_a_mistake_only_if_no_table_that_it_may_have_is_public(judge):
    def with_databases(tables):
        plan = network().add("aws_route_table.database", vpc_id="aws_vpc.main")
        plan.add("aws_subnet.database", {"availability_zone": "us-east-1d", "tags": ROLE}, vpc_id="aws_vpc.main")
        return plan.add("aws_route_table_association.database", subnet_id="aws_subnet.database", route_table_id=tables)

    private = judge(with_databases("aws_route_table.database aws_route_table.private"), EMPTY)
    assert "aws_subnet.database" in worse(private)["role-route-mismatch"]
    assert worse(judge(with_databases("aws_route_table.database aws_route_table.public"), EMPTY)) == {}


def test_a_network_with_no_cluster_is_judged_for_the_one_to_come(judge):
    (finding,) = judge(network([ROLE, {}, {}]), EMPTY).json["findings"]
    assert finding["problem"].startswith("The cluster that this network is for cannot place a new internet-facing ALB")
    assert finding["cluster"] is None and "kubetag explain" not in finding["fix"]


@pytest.mark.parametrize(
    ("plan", "policy"),
    [
        (network([ROLE], [INTERNAL]), None),
        (network([{}]), None),
        (network([ROLE | SHOP] * 2, [INTERNAL | SHOP | {GREEN: "shared"}] * 2), None),
        (network([ROLE | SHOP, {}, {}]), "clusters: [{name: shop, controllers: [ccm]}]"),
        (network([ROLE, {}, {}]), "rules: {discovery-fails: ignore}"),
    ],
    ids=[
        "one zone, which is not for EKS",
        "a lone public subnet with no role",
        "a second cluster that is internal",
        "the CCM alone",
        "ignored",
    ],
)
def test_the_cluster_to_come_is_not_taken_to_need_an_alb(judge, plan, policy):
    assert worse(judge(plan, EMPTY, policy)) == {}


def test_a_cluster_that_the_policy_declares_is_judged_in_its_new_network(judge):
    assert "discovery-fails" in worse(judge(network([ROLE | SHOP, {}, {}]), EMPTY, "clusters: [{name: shop}]"))


def test_a_value_that_is_unknown_is_no_mistake(judge):
    plan = network(private=[INTERNAL | {KARPENTER_DISCOVERY: None, "Tier": None}] * 3).cluster()
    for each in plan["resource_changes"]:
        if each["address"].startswith("aws_subnet.private"):
            each["change"]["after_unknown"]["tags"] = {KARPENTER_DISCOVERY: True, "Tier": True}
    policy = "require: [{match: {tags: {kubernetes.io/role/internal-elb: '1'}}, tags: {Tier: apps}}]"
    assert worse(judge(plan, EMPTY, policy)) == {}


def test_a_data_source_that_looks_into_the_new_vpc_hides_nothing(judge):
    plan = network([ROLE, {}, {}], hide=["vpc"]).add("data.aws_vpc.main", actions="read", id="local.vpc_id")
    assert "discovery-fails" in worse(judge(plan, LIVE))
    plan = network([ROLE, {}, {}], hide=["vpc"]).add("data.aws_vpc.main", actions="read")
    del plan["resource_changes"][0]  # The VPC is not its own.
    result = judge(plan, LIVE)
    assert worse(result) == {} and unjudged(result)["aws_subnet.public[0]"] == "its VPC is unknown until apply"


def test_a_subnet_whose_vpc_is_unknown_is_judged_for_its_own_tags(judge):
    def subnet(tags):
        after = {"availability_zone": "us-east-1a", "tags": tags}
        return Plan().add("data.aws_vpc.x", actions="read").add("aws_subnet.x", after, vpc_id="data.aws_vpc.x")

    assert worse(judge(subnet({ELB: "yes"}), LIVE)) == {"role-value": ["aws_subnet.x"]}
    assert blocked(judge(subnet(ROLE), LIVE)) == {}


def test_a_network_for_a_region_that_was_not_read_is_no_pass(judge):
    plan = network([ROLE, {}, {}])
    for each in plan["resource_changes"]:
        each["change"]["after"] = each["change"]["after"] | {"region": "eu-west-1"}
    result = judge(plan, EMPTY)
    assert result.status == 2 and "eu-west-1" in unjudged(result)["aws_vpc.main"]


def test_a_cluster_in_a_module_takes_the_subnets_of_the_instance_with_its_key(judge):
    plan = Plan()
    for key, public in (("good", [ROLE | SHOP] * 3), ("bad", [ROLE | {GREEN: "shared"}] * 3)):
        network(public, plan=plan, within=f'net["{key}"]')
        plan.cluster("shop" if key == "good" else "other", "var.subnets", within=f'eks["{key}"]')
    plan.module(["net"])["outputs"] = {"private": {"expression": {"references": ["aws_subnet.private"]}}}
    plan.call(plan.module([]), "eks")["expressions"] = {"subnets": {"references": ["module.net", "each.key"]}}
    failing = [each for each in judge(plan, EMPTY).json["findings"] if each["rule"] == "discovery-fails"]
    assert [(each["cluster"], each["vpc"]) for each in failing] == [("other", 'module.net["bad"].aws_vpc.main')]


FORGE = {"key": cluster_key("forge"), "value": "owned", "propagate_at_launch": True}
GROUP = {"name": "nodes", "vpc_zone_identifier": PRIVATE}
BY_TEMPLATE = {"tag_specifications": [{"resource_type": "instance", "tags": {FORGE["key"]: "owned"}}]}


@pytest.mark.parametrize(
    "plan",
    [
        Plan().add("aws_autoscaling_group.x", GROUP | {"tag": [FORGE]}),
        Plan()
        .add("aws_launch_template.x", BY_TEMPLATE)
        .add("aws_autoscaling_group.x", GROUP, launch_template="aws_launch_template.x"),
        Plan()
        .add("aws_autoscaling_group.x", GROUP)
        .add("aws_autoscaling_group_tag.x", {"autoscaling_group_name": "nodes", "tag": [FORGE]}),
    ],
    ids=["its tag", "its launch template", "a tag resource"],
)
def test_a_cluster_that_arrives_as_auto_scaling_groups_is_judged(judge, plan):
    for_blue = tagged().eks("blue").tag([*PUBLIC, *PRIVATE], {BLUE: "shared"})
    assert "aws_autoscaling_group.x" in worse(judge(plan, for_blue.snapshot))["discovery-fails"]
    assert worse(judge(plan, LIVE)) == {}


def test_a_new_group_of_a_live_cluster_is_not_blamed_for_what_was_wrong_before(judge):
    broken = tagged().eks("blue").tag(PUBLIC, {GREEN: "shared"}).snapshot
    assert worse(judge(Plan().add("aws_autoscaling_group.x", GROUP | {"tag": [FORGE | {"key": BLUE}]}), broken)) == {}


@pytest.mark.parametrize(("keys", "is_judged"), [("abc", True), ("ab", False)])
def test_as_many_equal_tags_as_subnets_are_one_for_each(judge, keys, is_judged):
    plan = network([{}] * 3)
    for key in keys:
        plan.add(f'aws_ec2_tag.role["{key}"]', {"key": ELB, "value": "true"}, resource_id="aws_subnet.public each.key")
    result = judge(plan, EMPTY)
    assert ("role-value" in worse(result), not unjudged(result)) == (is_judged, is_judged)


def test_each_key_picks_the_instance_with_that_key(judge):
    plan = Plan().add("aws_vpc.main")
    for zone in "abc":
        plan.add(f'aws_subnet.x["{zone}"]', {"availability_zone": f"us-east-1{zone}"}, vpc_id="aws_vpc.main")
    plan.add('aws_ec2_tag.role["b"]', {"key": INTERNAL_ELB, "value": "1"}, resource_id="aws_subnet.x each.key")
    (finding,) = judge(plan, EMPTY).json["findings"]
    assert (finding["rule"], finding["resources"]) == ("discovery-fails", ['aws_subnet.x["a"]', 'aws_subnet.x["c"]'])
