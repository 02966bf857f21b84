"""Which of a change's addresses a finding names, and which findings stand while something else is unknown."""

import pytest

from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import BLUE, PRIVATE, ccm_tags, declare
from tests.review.cloudformation.shop import NET, PUBLIC, cluster, deployed, ref, resource, subnet
from tests.review.terraform.recorded import blocked, unjudged, worse

UNKNOWN = {"Fn::ImportValue": "elsewhere"}
PEER = resource("Route", RouteTableId=ref("PublicTable"), DestinationCidrBlock="192.0.2.0/24", TransitGatewayId="tgw-1")
BUSY = NET.tag(["PrivB"], BLUE, "shared").tag(PUBLIC, "Team", "web")
"""Two edits that do blue no harm: a key that controllers read, and a label."""
WITH_GREEN = BUSY.put(Green=cluster("green", [ref("PrivA")]))
STRIPPED = NET.tag(["PubA"], ELB, None)


def link(name, table):
    return resource("SubnetRouteTableAssociation", SubnetId=ref(name), RouteTableId=ref(table))


@pytest.mark.parametrize(
    ("template", "rule", "blamed"),
    [
        (BUSY.without("PublicRoute"), "role-route-mismatch", ["PublicRoute"]),
        (BUSY.without("PublicRoute"), "discovery-fails", ["PublicRoute"]),
        (BUSY.put(Peer=PEER).tag(["PubA"], BLUE, "Shared"), "cluster-tag-value", ["PubA"]),
        (WITH_GREEN, "cluster-tag-missing", ["PrivB"]),
        (WITH_GREEN, "discovery-fails", ["Green", "PrivB"]),
    ],
)
def test_only_what_causes_a_finding_is_blamed(judge, template, rule, blamed):
    assert worse(judge(template))[rule] == blamed


def test_where_an_untouched_subnet_takes_over_the_change_in_its_zone_is_blamed(judge):
    account = deployed().subnet("spare-a", "nat", {ELB: "1"})
    template = BUSY.tag(["PubA"], ELB, None).tag(["PrivA"], "Team", "web")
    assert worse(judge(template, account=account))["discovery-degrades"] == ["PubA"]


def test_a_label_is_blamed_only_if_no_controller_reads_any_change(judge):
    labelled = NET.tag(["Vpc"], "Team", "web")
    account = deployed().tag("vpc-1", {BLUE: "owned"})
    assert worse(judge(labelled.put(Green=WITH_GREEN["Resources"]["Green"]), account=account)) == {
        "deletion-risk": ["Green"]
    }
    (found,) = judge(labelled.tag(["PubA"], "Tier", "odd"), policy=declare("internal-elb")).json["findings"]
    assert found["addresses"] == ["PubA"]


@pytest.mark.parametrize(
    ("template", "sure"),
    [
        (STRIPPED.put(Other=resource("VPC"), New=subnet("a", 9, {ELB: UNKNOWN}, ref("Other"))), {"fails", "degrades"}),
        (STRIPPED.put(New=subnet("c", 9, {ELB: UNKNOWN}), Link=link("New", "PublicTable")), {"degrades"}),
    ],
    ids=["another VPC", "another zone"],
)
def test_an_unknown_holds_back_only_the_findings_that_it_could_undo(judge, template, sure):
    assert worse(judge(template)).keys() == {"tag-stripped", *(f"discovery-{each}" for each in sure)}


def test_a_zone_that_is_lost_wherever_a_route_leads_is_reported(judge):
    assert worse(judge(STRIPPED.set("PublicRoute", GatewayId=UNKNOWN))).keys() == {
        "discovery-fails",
        "discovery-degrades",
    }


@pytest.mark.parametrize("table", ["PublicTable", "PrivateTable"])
def test_a_role_that_may_or_may_not_move_to_a_new_subnet_is_no_pass(judge, table):
    result = judge(STRIPPED.put(New=subnet("a", 9, {ELB: UNKNOWN}), Link=link("New", table)))
    assert blocked(result)["New"] == ["subnet-pub-a"]


def test_a_vpc_that_may_be_replaced_puts_its_subnets_at_risk(judge):
    at_risk = blocked(judge(NET.set("Vpc", CidrBlock=UNKNOWN), account=deployed().subnet("spare-a", "main")))
    assert at_risk == {"Vpc": [*PRIVATE, "subnet-pub-a", "subnet-pub-b"]}


@pytest.mark.parametrize(("role", "table"), [(ELB, "PublicTable"), (INTERNAL_ELB, "PrivateTable")])
def test_of_two_new_subnets_only_the_one_that_wins_whatever_its_id_is_blamed(judge, role, table):
    account = deployed().balancer("front", ccm_tags()).balancer("back", ccm_tags(), PRIVATE, scheme="internal")
    template = NET.put(
        Ties=subnet("a", 8, {role: "1"}),
        TiesLink=link("Ties", table),
        Wins=subnet("b", 9, {ELB: "1", BLUE: "shared"}),
        WinsLink=link("Wins", "PublicTable"),
    )
    result = judge(template, account=account)
    assert worse(result) == {"lb-placement-drift": ["Wins", "WinsLink"]} and list(unjudged(result)) == ["Ties"]
    assert [each["resources"] for each in result.json["findings"]] == [["Wins", "subnet-pub-b"]]


def test_a_harm_if_one_id_sorts_first_and_another_if_one_sorts_last_are_both_doubts(judge):
    template = NET.set("PubB", CidrBlock="10.0.9.0/24").put(Ties=subnet("a", 8, {ELB: "1"}))
    result = judge(template, account=deployed().subnet("spare-b", "nat", {ELB: "1"}))
    assert "discovery-degrades" not in worse(result) and unjudged(result).keys() == {"Ties", "PubB"}
