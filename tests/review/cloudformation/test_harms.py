"""Which cluster a change harms, and that a review of half an account passes nothing."""

import pytest

from kubetag.tags import ELB
from tests.builders import BLUE, PRIVATE, PUBLIC, arn, ccm_tags, tagged
from tests.review.cloudformation.shop import NET, Template, deployed, in_stack, ref, resource
from tests.review.cloudformation.test_expressions import DECLARED, nested
from tests.review.cloudformation.test_updates import node_class
from tests.review.terraform.recorded import unjudged, worse

REPLACED = NET.set("PubB", CidrBlock="10.0.9.0/24")


@pytest.mark.parametrize("source", ["RouteTables", "Clusters", "LoadBalancers"])
def test_a_change_to_what_was_read_in_part_is_no_pass(judge, source):
    result = judge(NET.tag(["PubA"], BLUE, "shared"), account=deployed().unreadable(source))
    assert (result.status, result.json["findings"]) == (2, [])


def test_a_deleted_subnet_is_a_harm_to_the_cluster_whose_load_balancer_it_holds(judge):
    account = (
        deployed().eks("green").balancer("front", ccm_tags()).balancer("back", ccm_tags(), PRIVATE, scheme="internal")
    )
    (found,) = [each for each in judge(REPLACED, account=account).json["findings"] if each["severity"] == "critical"]
    assert (found["cluster"], found["resources"]) == ("blue", [PUBLIC[1], arn("front")])


@pytest.mark.parametrize(("deleted", "harms"), [(["One"], True), (["One", "Two"], False)])
def test_a_self_managed_cluster_goes_with_its_last_node_and_not_with_its_tags(judge, deleted, harms):
    account = in_stack(in_stack(tagged().kops("blue", ["priv-a", "priv-b"])), ids={"One": "i-1", "Two": "i-2"})
    node = resource("Instance", Tags=[tag for tag in account["i-1"]["Tags"] if not tag["Key"].startswith("aws:")])
    before = NET.put(One=node, Two=node)
    after = before.set("Two", Tags=[]).without(*deleted, "PublicRoute")
    found = judge(after, previous=before, account=account).json["findings"]
    assert any(each["cluster"] == "blue" and each["rule"].startswith("discovery") for each in found) == harms


def test_a_selector_by_tags_needs_no_new_id(judge, save):
    objects = save("objects.json", node_class({"tags": {ELB: "1"}}))
    assert unjudged(judge(REPLACED, "--objects", objects)) == {}


def test_a_new_route_leaves_the_others_of_its_table(judge):
    peer = {"DestinationCidrBlock": "192.0.2.0/24", "VpcPeeringConnectionId": "pcx-1"}
    result = judge(NET.put(Peer=resource("Route", RouteTableId=ref("PublicTable"), **peer)))
    assert (worse(result), unjudged(result)) == ({}, {})


def test_a_deleted_gateway_is_blamed_for_the_route_that_outlives_it(judge):
    before = NET.without("PublicRoute", "Attachment")
    assert worse(judge(before.without("Gateway"), previous=before))["role-route-mismatch"] == ["Gateway"]


def test_a_nested_stack_whose_condition_is_unknown_gives_no_finding(judge, save):
    inner = Template(
        Resources={"Link": resource("SubnetRouteTableAssociation", SubnetId=PUBLIC[0], RouteTableId="rtb-nat")}
    )
    part = nested(save("inner.json", inner))
    assert "role-route-mismatch" in worse(judge(DECLARED.put(Part=part | {"Condition": "IsRed"})))
    maybe = judge(DECLARED.put(Part=part | {"Condition": "IsOpen"}), "--allow-unjudged")
    assert worse(maybe) == {} and "its condition" in unjudged(maybe)["Part"]


def test_an_unknown_value_matters_for_any_key_that_a_selector_reads(judge):
    policy = "clusters: [{name: blue, selectors: [{name: EC2NodeClass/main, terms: [{tags: {Tier: nodes}}]}]}]"
    template = NET.tag(["PrivA"], "Tier", {"Fn::ImportValue": "tier"})
    assert unjudged(judge(template)) == {} and "PrivA" in unjudged(judge(template, policy=policy))


def test_an_unknown_value_matters_for_a_key_that_the_clusters_own_objects_read(judge, save):
    objects = save("objects.json", node_class({"tags": {"Tier": "nodes"}}))
    assert "PrivA" in unjudged(judge(NET.tag(["PrivA"], "Tier", {"Fn::ImportValue": "tier"}), "--objects", objects))
