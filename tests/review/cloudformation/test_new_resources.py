"""What the controllers make of the subnets, routes and groups that a template adds."""

import pytest

from kubetag.tags import INTERNAL_ELB
from tests.builders import BLUE, PRIVATE, lbc_tags, tag_list
from tests.review.cloudformation.shop import NET, Template, cluster, deployed, empty_account, ref, resource, subnet
from tests.review.terraform.recorded import unjudged, worse

NONE, SIX = ref("AWS::NoValue"), "2001:db8::/64"


def instead_of_b(**properties):
    """The second private zone is c, in a new subnet."""
    link = resource("SubnetRouteTableAssociation", SubnetId=ref("New"), RouteTableId=ref("PrivateTable"))
    return NET.without("PrivB").put(New=subnet("c", 4, {INTERNAL_ELB: "1"}), PrivBLink=link).set("New", **properties)


@pytest.mark.parametrize(
    ("properties", "serves"),
    [
        ({}, True),
        ({"AvailabilityZone": NONE, "AvailabilityZoneId": "use1-az3"}, True),
        ({"AvailabilityZone": NONE, "AvailabilityZoneId": "use1-az1"}, False),
        ({"CidrBlock": NONE, "Ipv4IpamPoolId": "ipam-pool-1"}, True),
        ({"CidrBlock": "10.0.4.0/29"}, False),
        ({"CidrBlock": NONE, "Ipv6Native": True, "Ipv6CidrBlock": SIX}, False),
        ({"OutpostArn": "arn:aws:outposts:us-east-1:123456789012:outpost/op-1"}, False),
    ],
)
def test_a_new_subnet_serves_albs_only_with_addresses_in_another_ordinary_zone(judge, properties, serves):
    account = deployed()
    account.snapshot["AvailabilityZones"] = empty_account().snapshot["AvailabilityZones"]
    assert ("discovery-fails" not in worse(judge(instead_of_b(**properties), account=account))) == serves


BLOCK = resource("SubnetCidrBlock", SubnetId=ref("PrivB"), Ipv6CidrBlock=SIX)


@pytest.mark.parametrize(
    ("before", "after", "breaks"),
    [
        (NET.put(Six=BLOCK), NET, True),
        (NET.put(Six=BLOCK), NET.put(Renamed=BLOCK), False),
        (NET.set("PrivB", Ipv6CidrBlock=SIX), NET, True),
    ],
)
def test_a_dual_stack_load_balancer_needs_its_subnets_blocks(judge, before, after, breaks):
    account = deployed().balancer("front", lbc_tags(), PRIVATE, "application", "internal", IpAddressType="dualstack")
    for each in PRIVATE:
        account[each]["Ipv6CidrBlockAssociationSet"] = [{"Ipv6CidrBlockState": {"State": "associated"}}]
    assert bool(worse(judge(after, previous=before, account=account))) == breaks


def test_a_route_that_changes_its_destination_leaves_the_old_one(judge):
    assert (
        "PublicRoute" in worse(judge(NET.set("PublicRoute", DestinationCidrBlock="192.0.2.0/24")))["discovery-degrades"]
    )


def test_a_target_that_is_unknown_is_judged_by_its_kind(judge):
    result = judge(NET.set("PublicRoute", GatewayId=NONE, NatGatewayId={"Fn::ImportValue": "nat"}))
    assert "PublicRoute" in worse(result)["role-route-mismatch"]


@pytest.mark.parametrize("kind", ["SecurityGroup", "InternetGateway", "NatGateway"])
def test_the_tags_of_any_new_part_of_the_network_are_judged(judge, kind):
    new = resource(
        kind,
        Tags=tag_list({BLUE: "Owned"}),
        **({"SubnetId": ref("PubA")} if kind == "NatGateway" else {"VpcId": ref("Vpc")}),
    )
    template = NET.put(New=new)
    if kind == "InternetGateway":
        template = template.put(Second=resource("VPCGatewayAttachment", VpcId=ref("Vpc"), InternetGatewayId=ref("New")))
    assert worse(judge(template)) == {"cluster-tag-value": ["New"]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, subnet("c", 4, {}, "vpc-2")),
        (None, resource("RouteTable", VpcId="vpc-2")),
        (None, cluster("green", ["subnet-far"])),
        (None, resource("SubnetCidrBlock", SubnetId="subnet-far")),
        (resource("SubnetCidrBlock", SubnetId="subnet-far"), None),
        (subnet("c", 4, {}, "vpc-2"), None),
    ],
)
def test_a_change_only_to_a_network_that_was_not_read_is_no_pass(judge, before, after):
    old, new = (Template(Resources={"X": each} if each else {}) for each in (before, after))
    result = judge(new, previous=old, account=deployed("other"))
    assert result.status == 2 and "none of the template's networks" in result.err
    assert (
        "not in what was read"
        in unjudged(judge(NET.put(**new["Resources"]), previous=NET.put(**old["Resources"])))["X"]
    )


def test_a_custom_resource_counts_only_if_it_may_write_tags_and_changes(judge):
    def tagger(value):
        return resource("Custom::AWS", Create='{"action":"createTags"}', Value=value)

    before = NET.put(Same=tagger("a"), Changed=tagger("a"))
    assert list(unjudged(judge(before.put(Changed=tagger("b"), Other=resource("Custom::Seed")), previous=before))) == [
        "Changed"
    ]
