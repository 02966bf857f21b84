"""What is not judged keeps a plan from passing only if it could change a subnet that is in use."""

import json

import pytest

from kubetag import api
from kubetag.tags import ELB, KARPENTER_DISCOVERY
from tests.builders import ACCOUNT, BLUE, GREEN, PRIVATE, PUBLIC, REGION, tagged
from tests.review.terraform.networks import Plan
from tests.review.terraform.recorded import blocked, recorded, snapshot, unjudged, worse

WAY_OUT = {"route_table_id": "rtb-igw", "destination_cidr_block": "0.0.0.0/0"}
INTERNET = WAY_OUT | {"gateway_id": "igw-1"}
PUB_A = {"id": "subnet-pub-a", "tags": {ELB: "1"}}
IN_STACK = {"aws:cloudformation:stack-name": "net-Inner-1ABCDEFGHIJKL"}


def account():
    return tagged().eks("blue").subnet("spare-a", "none").tag(PUBLIC, IN_STACK)


@pytest.fixture
def check(judge):
    return lambda plan, network=None, **options: judge(plan, (network or account()).snapshot, **options)


def late():
    """With a data source that finds something during apply."""
    return Plan().add("data.aws_route_table.x", actions="read")


def with_unknown_tags(resource, kind="aws_subnet"):
    same = {"id": resource}
    return Plan().add(f"{kind}.x", same, "update", same, tags="local.tags", tags_all="local.tags")


def stripped(plan):
    return plan.add("aws_subnet.a", PUB_A | {"tags": {}}, "update", PUB_A)


FOUND = "data.aws_route_table.x"
PEERING = {"destination_cidr_block": "192.0.2.0/24", "vpc_peering_connection_id": "pcx-1"}
RISKS = {
    "a subnet's tags": (with_unknown_tags("subnet-pub-a"), PUBLIC[:1]),
    "an unused subnet's tags": (with_unknown_tags("subnet-spare-a"), []),
    "a table's tags": (with_unknown_tags("rtb-igw", "aws_route_table"), []),
    "a VPC's tags": (with_unknown_tags("vpc-1", "aws_vpc"), []),
    "a role's value": (Plan().add("aws_ec2_tag.x", {"resource_id": PUBLIC[0], "key": ELB}, value="var.x"), PUBLIC[:1]),
    "a key": (Plan().add("aws_ec2_tag.x", {"resource_id": PUBLIC[0], "value": "1"}, key="var.x"), PUBLIC[:1]),
    "which subnet gets a role": (late().add("aws_ec2_tag.x", {"key": GREEN}, resource_id=FOUND), PRIVATE + PUBLIC),
    "which subnet gets a label": (late().add("aws_ec2_tag.x", {"key": "Cost"}, resource_id=FOUND), []),
    "which new cluster's group gets a tag": (
        Plan().cluster().add("aws_ec2_tag.x", {"key": KARPENTER_DISCOVERY}, resource_id="aws_eks_cluster.main"),
        [],
    ),
    "the gateway": (late().add("aws_route.x", WAY_OUT, "update", INTERNET, gateway_id=FOUND), PUBLIC),
    "which table gets a way out": (
        late().add("aws_route.x", WAY_OUT | {"transit_gateway_id": "tgw-1"}, route_table_id=FOUND),
        PUBLIC,
    ),
    "which table gets a peering route": (late().add("aws_route.x", PEERING, route_table_id=FOUND), []),
    "where a peering route goes": (
        late().add(
            "aws_route.x", {"route_table_id": "rtb-igw", "transit_gateway_id": "tgw-1"}, destination_cidr_block=FOUND
        ),
        [],
    ),
    "a table's routes": (Plan().add("aws_route_table.x", {}, "update", {"id": "rtb-igw"}, route="local.x"), PUBLIC),
    "a subnet's table": (
        late().add("aws_route_table_association.x", {"subnet_id": PUBLIC[1]}, route_table_id=FOUND),
        PUBLIC[1:],
    ),
    "an unused subnet's table": (
        late().add("aws_route_table_association.x", {"subnet_id": "subnet-spare-a"}, route_table_id=FOUND),
        [],
    ),
    "which subnet gets a table": (
        late().add("aws_route_table_association.x", {"route_table_id": "rtb-nat"}, subnet_id=FOUND),
        PUBLIC,
    ),
    "the main table": (late().add("aws_main_route_table_association.x", {"vpc_id": "vpc-1"}, route_table_id=FOUND), []),
    "a stack that holds subnets": (Plan().add("aws_cloudformation_stack.x", {}, "update", {"name": "net"}), PUBLIC),
    "another stack": (Plan().add("aws_cloudformation_stack.x", {}, "update", {"name": "ne"}), []),
    "a stack that is given a table": (
        Plan().add("aws_cloudformation_stack.x", {"parameters": {"T": "rtb-igw"}}),
        PUBLIC,
    ),
    "a stack that is given a subnet": (Plan().add("aws_cloudformation_stack.x", {"parameters": {"S": PUBLIC[0]}}), []),
    "a table that is passed on": (
        Plan()
        .add("time_sleep.x")
        .add("aws_route_table.new", {"vpc_id": "vpc-1"})
        .add(
            "aws_route.x", {"destination_cidr_block": "0.0.0.0/0", "gateway_id": "igw-1"}, route_table_id="time_sleep.x"
        ),
        PRIVATE,
    ),
    "a subnet from a stored parameter": (
        Plan()
        .add("data.aws_ssm_parameter.x", actions="read")
        .add("aws_ec2_tag.x", {"key": GREEN}, resource_id="local.x"),
        PRIVATE + PUBLIC,
    ),
    "whether a tag comes back": (
        late().add(
            "aws_ec2_tag.x", {"key": ELB}, "delete create", {"key": ELB, "resource_id": PUBLIC[0]}, resource_id=FOUND
        ),
        PRIVATE + PUBLIC,
    ),
    "a new stack": (Plan().add("aws_cloudformation_stack.x", {"name": "net"}), []),
    "a subnet through Cloud Control": (
        Plan().add("aws_cloudcontrolapi_resource.x", {}, "update", {"id": PUBLIC[0]}),
        PUBLIC[:1],
    ),
}


@pytest.mark.parametrize(("plan", "at_risk"), RISKS.values(), ids=RISKS)
def test_it_is_no_pass_exactly_if_a_subnet_in_use_is_at_risk(check, plan, at_risk):
    result = check(plan)
    assert sorted({each for ids in blocked(result).values() for each in ids}) == at_risk and unjudged(result)
    assert all(
        each["fix"]
        for each in result.json["unjudged"]
        if each["address"] in blocked(result) and each["at_risk"] and "depends" not in each["reason"]
    )
    assert check(plan, flags=["--allow-unjudged"]).status == check(plan, tagged().subnet("spare-a", "none")).status == 0


@pytest.mark.parametrize(
    ("tags", "policy", "is_used"),
    [
        ({ELB: "1"}, None, True),
        ({KARPENTER_DISCOVERY: "blue"}, None, True),
        ({BLUE: "shared"}, None, True),
        ({"Tier": "db"}, "require: [{match: {tags: {Tier: db}}, tags: {Tier: db}}]", True),
        ({ELB: "1", GREEN: "shared"}, None, False),
        ({KARPENTER_DISCOVERY: "green"}, None, False),
    ],
)
def test_a_subnet_is_in_use_if_a_live_cluster_would_discover_it_or_a_tag_is_required(check, tags, policy, is_used):
    network = tagged().eks("blue").subnet("spare-a", "igw", tags)
    assert bool(blocked(check(with_unknown_tags("subnet-spare-a"), network, policy=policy))) == is_used


def test_a_cluster_that_the_plan_deletes_uses_nothing(check):
    plan = with_unknown_tags(PUBLIC[0]).add("aws_eks_cluster.x", None, "delete", {"name": "blue"})
    assert blocked(check(plan)) == {}


def test_every_subnet_is_taken_to_be_in_use_if_the_clusters_were_not_read(check):
    network = tagged()
    del network.snapshot["Clusters"]
    assert blocked(check(with_unknown_tags(PUBLIC[0]), network)) == {"aws_subnet.x": PUBLIC[:1]}


def test_what_is_known_of_a_subnets_tags_is_judged_beside_what_is_not(check):
    after = {"id": PUBLIC[0], "tags": {BLUE: None}}
    plan = Plan().add("aws_subnet.a", after, "update", PUB_A, unknown={"tags": {BLUE: True}, "tags_all": True})
    assert worse(check(plan))["tag-stripped"] == ["aws_subnet.a"]


@pytest.mark.parametrize(("after", "blocks"), [({"tags": {}}, True), ({"tags": {ELB: "1", "Cost": "1"}}, False)])
def test_a_role_that_changes_in_a_network_that_was_not_read_is_no_pass(check, after, blocks):
    far = {"id": "subnet-far", "tags": {ELB: "1"}}
    plan = Plan().add("aws_subnet.a", PUB_A, "no-op", PUB_A).add("aws_subnet.far", far | after, "update", far)
    assert blocked(check(plan)) == ({"aws_subnet.far": ["subnet-far"]} if blocks else {})


def test_the_text_lists_what_blocks_and_counts_the_rest(judge):
    short, full = (judge(recorded("late"), output="text", flags=flags) for flags in ([], ["--list-unjudged"]))
    assert short.out.count("Not judged: ") == 2 and "--list-unjudged shows the 1 other thing" in short.out
    assert "with -target, and plan again" in short.out and "--allow-unjudged" in short.err
    assert full.out.count("Not judged: ") == 3 and "--list-unjudged" not in full.out


def test_the_flag_does_not_make_up_for_input_that_is_missing(judge, offline):
    deferred = {"planned_values": {}, "deferred_changes": [{"resource_change": {"address": "aws_subnet.later"}}]}
    result = judge(deferred, flags=["--allow-unjudged"])
    assert result.status == 2 and "--allow-unjudged" not in result.err
    assert "go with --terraform-plan" in offline("check", "--allow-unjudged").err


def test_the_library_takes_the_flag_too(tmp_path):
    for name, content in (("plan", recorded("late")), ("account", snapshot())):
        (tmp_path / name).write_text(json.dumps(content))
    survey, plan = api.read(api.parse_policy(""), snapshots=[tmp_path / "account"]), api.read_plan(tmp_path / "plan")
    assert (api.review(survey, plan).status, api.review(survey, plan, allow_unjudged=True).status) == (2, 0)


@pytest.mark.parametrize(
    ("where", "is_ours"),
    [
        ({"arn": f"arn:aws:eks:{REGION}:{ACCOUNT}:cluster/blue", "vpc_config": [{"subnet_ids": PRIVATE}]}, True),
        ({"arn": f"arn:aws:eks:eu-west-1:{ACCOUNT}:cluster/blue"}, False),
        ({"arn": f"arn:aws:eks:{REGION}:210987654321:cluster/blue"}, False),
        ({"region": "eu-west-1"}, False),
        ({"vpc_config": [{"subnet_ids": ["subnet-far"]}]}, False),
    ],
)
def test_a_deleted_cluster_is_matched_by_account_region_and_name(check, where, is_ours):
    plan = stripped(Plan()).add("aws_eks_cluster.x", None, "delete", {"name": "blue"} | where)
    assert ("discovery-fails" not in worse(check(plan))) == is_ours


@pytest.mark.parametrize(("region", "is_ours"), [(REGION, True), ("eu-west-1", False)])
def test_so_is_a_deleted_auto_scaling_group(check, region, is_ours):
    network = tagged().instance("priv-a", {BLUE: "owned", "aws:autoscaling:groupName": "nodes"})
    plan = Plan().add("aws_route.x", None, "delete", INTERNET)
    plan.add("aws_autoscaling_group.x", None, "delete", {"name": "nodes", "region": region})
    assert ("discovery-fails" not in worse(check(plan, network))) == is_ours


@pytest.mark.parametrize(("tags", "strips"), [({}, True), ({ELB: "1"}, False)])
def test_a_default_subnet_that_is_adopted_keeps_only_the_tags_in_the_code(check, tags, strips):
    network = account()
    network["subnet-pub-a"]["DefaultForAz"] = True
    plan = Plan().add("aws_default_subnet.a", {"availability_zone": "us-east-1a", "tags": tags, "tags_all": tags})
    assert ("tag-stripped" in worse(check(plan, network))) == strips


@pytest.mark.parametrize(("kind", "blocks"), [("aws_route_tables", True), ("aws_vpc_endpoint_service", False)])
def test_a_local_may_hold_only_what_a_data_source_of_that_kind_finds(check, kind, blocks):
    plan = Plan().add(f"data.{kind}.x", actions="read").add("aws_route_table.new", {"vpc_id": "vpc-1"})
    plan.add("aws_route.x", {"destination_cidr_block": "0.0.0.0/0", "gateway_id": "igw-1"}, route_table_id="local.x")
    assert bool(blocked(check(plan))) == blocks


def test_a_cluster_that_is_replaced_under_an_unknown_name_still_needs_its_network(check):
    plan = Plan().add("aws_route.x", None, "delete", INTERNET)
    assert "discovery-fails" in worse(
        check(plan.add("aws_eks_cluster.x", {}, "delete create", {"name": "blue"}, name="a.b"))
    )


@pytest.mark.parametrize(("zone", "status"), [("us-east-1a", 2), ("us-east-1c", 1)])
def test_a_subnet_whose_vpc_is_unknown_may_replace_only_one_of_its_own_zone(check, zone, status):
    plan = late().add("aws_subnet.a", None, "delete", PUB_A)
    assert (
        check(plan.add("aws_subnet.x", {"availability_zone": zone, "tags": {ELB: "1"}}, vpc_id=FOUND)).status == status
    )
