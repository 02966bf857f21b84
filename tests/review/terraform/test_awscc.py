"""The awscc provider's resources are judged like the aws provider's."""

import pytest

from kubetag.tags import ELB
from tests.builders import PUBLIC, tagged
from tests.review.terraform.networks import EMPTY, Plan
from tests.review.terraform.recorded import blocked, unjudged, worse

LIVE = tagged().eks("blue").snapshot
ROLE, COST = {"key": ELB, "value": "1"}, {"key": "Cost", "value": "1"}
SUBNET = {"id": PUBLIC[0], "tags": [ROLE]}
LEFT_OUT = dict.fromkeys(("tags", "gateway_id", "nat_gateway_id", "transit_gateway_id", "ipv_6_cidr_block"), True)


def updated(tags, marks=False):
    return Plan().add("awscc_ec2_subnet.a", SUBNET | {"tags": tags}, "update", SUBNET, {"tags": marks})


def test_a_subnets_tags_are_judged(judge):
    assert worse(judge(updated([COST]), LIVE))["tag-stripped"] == ["awscc_ec2_subnet.a"]
    for healthy in (updated([ROLE, COST], [{}, {}]), updated([ROLE, {"key": "Cost"}], [{}, {"value": True}])):
        assert (worse(judge(healthy, LIVE)), unjudged(judge(healthy, LIVE))) == ({}, {})


@pytest.mark.parametrize(
    ("tags", "marks"),
    [
        (None, True),
        ([{"key": ELB}], [{"value": True}]),
        ([ROLE, {"value": "1"}], [{}, {"key": True}]),
        ([None], [True]),
    ],
)
def test_tags_that_are_unknown_are_no_pass(judge, tags, marks):
    assert blocked(judge(updated(tags, marks), LIVE)) == {"awscc_ec2_subnet.a": PUBLIC[:1]}


def test_what_the_code_leaves_out_is_unknown_only_if_it_has_a_value_to_lose(judge):
    def check(before):
        return blocked(judge(Plan().add("awscc_ec2_subnet.a", {"id": PUBLIC[0]}, "update", before, LEFT_OUT), LIVE))

    assert (check({"id": PUBLIC[0]}), check(SUBNET)) == ({}, {"awscc_ec2_subnet.a": PUBLIC[:1]})


@pytest.mark.parametrize(
    ("kind", "before"),
    [
        ("subnet", SUBNET),
        ("route", {"route_table_id": "rtb-igw", "destination_cidr_block": "0.0.0.0/0"}),
        ("subnet_route_table_association", {"route_table_id": "rtb-igw", "subnet_id": PUBLIC[0]}),
        ("vpc_gateway_attachment", {"internet_gateway_id": "igw-1", "vpc_id": "vpc-1"}),
    ],
)
def test_deleting_a_way_in_is_judged(judge, kind, before):
    address = f"awscc_ec2_{kind}.x"
    assert worse(judge(Plan().add(address, None, "delete", before), LIVE))["discovery-degrades"] == [address]


@pytest.mark.parametrize(("target", "is_public"), [("gateway_id", True), ("nat_gateway_id", False)])
def test_a_new_network_is_judged(judge, target, is_public):
    plan, vpc, table = Plan(), "awscc_ec2_vpc.x", "awscc_ec2_route_table.x"
    plan.add(vpc, unknown=LEFT_OUT).add("awscc_ec2_internet_gateway.x").add(table, unknown=LEFT_OUT, vpc_id=vpc)
    way_out, through = {"destination_cidr_block": "0.0.0.0/0"}, {target: "awscc_ec2_internet_gateway.x"}
    plan.add("awscc_ec2_route.x", way_out, unknown=LEFT_OUT, route_table_id=table, **through)
    for n, zone in enumerate("ab"):
        plan.add(f"awscc_ec2_subnet.x[{n}]", {"availability_zone": f"us-east-1{zone}", "tags": [ROLE]}, vpc_id=vpc)
        link = f"awscc_ec2_subnet_route_table_association.x[{n}]"
        plan.add(link, subnet_id="awscc_ec2_subnet.x", route_table_id=table)
    result = judge(plan, EMPTY)
    assert ("role-route-mismatch" not in worse(result), unjudged(result)) == (is_public, {})
