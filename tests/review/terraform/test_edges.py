"""`check --terraform-plan` on gateways, clusters, and what launches nodes: judged, or else listed as not judged."""

import pytest

from kubetag.tags import ELB, INTERNAL_ELB, KARPENTER_DISCOVERY
from tests.builders import BLUE, GREEN, PRIVATE, bare, ccm_tags, tagged
from tests.review.terraform.recorded import add, blocked, unjudged, with_new_cluster, worse

ATTACHED = {"internet_gateway_id": "igw-1", "vpc_id": "vpc-1"}


def plan_of(*changes):
    plan = {"resource_changes": []}
    for address, actions, *sides in changes:
        add(plan, address, actions.split(), *sides)
    return plan


@pytest.fixture
def check(judge):
    return lambda *changes, account=None: judge(plan_of(*changes), (account or tagged().eks("blue")).snapshot)


def eks(auto_mode):
    return {"name": "blue", "kubernetes_network_config": [{"elastic_load_balancing": [{"enabled": auto_mode}]}]}


def group(**tag):
    return {"name": "nodes", "tag": [{"key": BLUE, "value": "owned", "propagate_at_launch": True} | tag]}


def launch(tags, metadata="disabled"):
    return {"tag_specifications": [{"tags": tags}], "metadata_options": [{"instance_metadata_tags": metadata}]}


def retagged(address, key, before, after):
    return address, "update", {"id": key, "tags": before}, {"id": key, "tags": after}


def test_detaching_the_gateway_cuts_off_the_public_subnets(check):
    address = "aws_internet_gateway_attachment.main"
    assert worse(check((address, "delete", ATTACHED))) == {
        "role-route-mismatch": [address],
        "discovery-degrades": [address],
    }
    assert worse(check((address, "delete create", ATTACHED, ATTACHED))) == {}
    hidden = check((address, "delete create", ATTACHED, {"vpc_id": "vpc-1"}, {"internet_gateway_id": True}))
    assert blocked(hidden)[address] == ["subnet-pub-a", "subnet-pub-b"]


def test_a_gateway_that_moves_to_another_vpc_is_detached(check):
    here = {"id": "igw-1", "vpc_id": "vpc-1"}
    assert "discovery-degrades" in worse(
        check(("aws_internet_gateway.main", "update", here, here | {"vpc_id": "vpc-2"}))
    )
    assert worse(check(("aws_internet_gateway.main", "update", here, here | {"tags": {"Cost": "1"}}))) == {}


def test_deleting_an_association_that_was_already_replaced_changes_nothing(check):
    old = {"subnet_id": "subnet-pub-a", "route_table_id": "rtb-nat"}
    assert worse(check(("aws_route_table_association.a", "delete", old))) == {}


def test_auto_mode_needs_the_role_tags(check):
    switch = ("aws_eks_cluster.main", "update", eks(False), eks(True))
    assert "aws_eks_cluster.main" in worse(check(switch, account=bare().eks("blue")))["discovery-fails"]
    assert worse(check(switch)) == {}


def test_a_deleted_cluster_may_leave_its_load_balancers(check):
    account = tagged().eks("blue").balancer("front", ccm_tags())
    assert (
        "front"
        in unjudged(check(("aws_eks_cluster.main", "delete", eks(False)), account=account))["aws_eks_cluster.main"]
    )
    assert unjudged(check(("aws_eks_cluster.main", "delete", eks(False)))) == {}


@pytest.mark.parametrize(
    "change",
    [
        ("aws_autoscaling_group.x", "update", group(), group(key="Cost")),
        ("aws_autoscaling_group.x", "update", group(), group(propagate_at_launch=False)),
        ("aws_autoscaling_group_tag.x", "delete", group()),
        ("aws_launch_template.x", "update", launch({BLUE: "owned"}), launch({BLUE: "owned", GREEN: "owned"})),
        ("aws_launch_template.x", "update", launch({}), launch({}, "enabled")),
        ("aws_instance.x", "create", None, {"tags": {BLUE: "owned"}}),
        ("aws_cloudformation_stack.x", "update", {}, {}),
        ("aws_vpc_block_public_access_options.x", "create", None, {}),
        ("awscc_eks_cluster.x", "create", None, {"name": "green"}),
    ],
)
def test_what_is_not_followed_is_counted(check, change):
    result = check(change)
    assert worse(result) == {} and list(unjudged(result)) == [change[0]]


def test_changes_that_no_reader_of_tags_notices_are_not_counted(check):
    result = check(
        ("aws_autoscaling_group.x", "update", group(), group() | {"max_size": 9}),
        ("aws_launch_template.x", "update", launch({BLUE: "owned"}), launch({BLUE: "owned", "Cost": "1"})),
        ("aws_instance.x", "create", None, {"tags": {"Name": "jump"}}),
        ("aws_cloudformation_stack.x", "no-op", {}, {}),
        ("awscc_s3_bucket.x", "create", None, {}),
    )
    assert (worse(result), unjudged(result)) == ({}, {})


@pytest.mark.parametrize("key", ["Cost", KARPENTER_DISCOVERY])
def test_a_tag_on_a_new_clusters_security_group_casts_no_doubt_on_its_subnets(judge, key):
    plan = with_new_cluster("shop-staging")
    add(plan, "aws_ec2_tag.group", ["create"], None, {"key": key, "value": "shop"}, {"resource_id": True})
    (cluster,) = [each["address"] for each in plan["resource_changes"] if each["type"] == "aws_eks_cluster"]
    references = [f"{cluster}.vpc_config[0].cluster_security_group_id"]
    block = {"address": "aws_ec2_tag.group", "expressions": {"resource_id": {"references": references}}}
    plan["configuration"]["root_module"]["resources"].append(block)
    assert "discovery-fails" in worse(judge(plan))


def test_karpenters_tag_may_reach_subnets_before_groups_but_not_leave_the_groups(check):
    role, found = {INTERNAL_ELB: "1"}, {KARPENTER_DISCOVERY: "blue"}
    added = check(*(retagged(f"aws_subnet.s{n}", each, role, role | found) for n, each in enumerate(PRIVATE)))
    assert worse(added) == {} and [each["rule"] for each in added.json["findings"]] == ["karpenter-discovery"]
    account = tagged().eks("blue").tag(PRIVATE, found).group("nodes", found)
    assert "karpenter-discovery" in worse(
        check(retagged("aws_security_group.n", "sg-nodes", found, {}), account=account)
    )


def test_a_tag_that_karpenter_may_select_by_is_not_judged_without_the_objects(check):
    change, account = retagged("aws_subnet.a", PRIVATE[0], {"Tier": "nodes"}, {}), tagged().eks("blue")
    assert unjudged(check(change, account=account.tag(PRIVATE, {"Tier": "nodes"}))) == {}
    account.instance("priv-a", {BLUE: "owned", "karpenter.sh/nodepool": "main"})
    assert "--context" in unjudged(check(change, account=account))["aws_subnet.a"]


@pytest.mark.parametrize(("subnet", "harmful"), [("subnet-pub-a", True), ("subnet-priv-b", False)])
def test_karpenters_tag_may_not_spread_from_private_subnets_to_a_public_one(check, subnet, harmful):
    found, role = {KARPENTER_DISCOVERY: "blue"}, {ELB if harmful else INTERNAL_ELB: "1"}
    account = tagged().eks("blue").tag(["subnet-priv-a"], found).group("nodes", found)
    result = check(retagged("aws_subnet.a", subnet, role, role | found), account=account)
    assert worse(result).get("discovery-degrades") == (["aws_subnet.a"] if harmful else None)
