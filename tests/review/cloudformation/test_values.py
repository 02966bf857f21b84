"""Values that come from the account, and those that cannot be known before deployment."""

import pytest

from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import tag_list
from tests.review.cloudformation.shop import NET, cluster, deployed, empty_account, ref, resource, subnet
from tests.review.cloudformation.test_expressions import DECLARED, named, naming, nested
from tests.review.terraform.recorded import blocked, unjudged, worse

LOCAL = "-bos-1a"
IMPORTED, INCLUDE = {"Fn::ImportValue": "elsewhere"}, {"Fn::Transform": {"Name": "AWS::Include"}}


@pytest.mark.parametrize(
    ("defaults", "expected"), [([], "a b c"), (["c", "b"], "b c"), (["b", LOCAL], "b"), ([LOCAL], "a b c")]
)
def test_get_azs_gives_the_ordinary_zones_with_a_default_subnet_or_else_all(judge, defaults, expected):
    account = deployed()
    account.snapshot["AvailabilityZones"] = [
        {"ZoneName": f"us-east-1{zone}", "ZoneType": "local-zone" if zone == LOCAL else "availability-zone"}
        for zone in ("c", LOCAL, "a", "b")
    ]
    for number, zone in enumerate(defaults):
        account.subnet(f"default-{number}", "main", AvailabilityZone=f"us-east-1{zone}", DefaultForAz=True)
    result = judge(naming({"Fn::Join": ["_", {"Fn::GetAZs": ""}]}), account=account)
    assert named(result) == ["_".join(f"us-east-1{zone}" for zone in expected.split())]


def deciding(condition):
    template = naming({"Fn::If": ["It", "yes", "no"]})
    return template.having(Conditions=template["Conditions"] | {"It": condition})


RED, OPEN, NO = {"Condition": "IsRed"}, {"Condition": "IsOpen"}, {"Fn::Equals": ["a", "b"]}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        (deciding({"Fn::Not": [NO]}), "yes"),
        (deciding({"Fn::And": [RED, NO]}), "no"),
        (deciding({"Fn::And": [RED, RED]}), "yes"),
        (deciding({"Fn::Or": [NO, NO]}), "no"),
        (deciding("false"), "no"),
        (deciding({"Fn::Equals": [{"Fn::Sub": "${!Name}"}, "${Name}"]}), "yes"),
    ],
)
def test_a_value_that_is_known(judge, template, value):
    assert named(judge(template)) == [value]


def test_an_attribute_is_the_accounts_unless_the_resource_is_made_anew(judge):
    template = naming({"Fn::GetAtt": "PrivA.CidrBlock"})
    assert named(judge(template.set("PrivA", CidrBlock=IMPORTED))) == ["10.0.2.0/24"]
    assert named(judge(template.set("PrivA", CidrBlock="10.0.9.0/24"))) == ["10.0.9.0/24"]


def with_subnet(**properties):
    return DECLARED.put(New=subnet("c", 4, {})).set("New", **properties)


def with_cluster(**properties):
    return NET.put(New=cluster("green", [ref("PrivA")])).set("New", **properties)


ASSOCIATION = resource("SubnetRouteTableAssociation", SubnetId=ref("PubA"), RouteTableId="rtb-elsewhere")
UNKNOWN = {
    "a condition": (deciding({"Fn::And": [RED, OPEN]}), "PubA"),
    "a list": (naming({"Fn::Select": [0, {"Fn::Split": [",", IMPORTED]}]}), "PubA"),
    "an index": (naming({"Fn::Select": [ref("Open"), ["a"]]}), "PubA"),
    "another region's zones": (naming({"Fn::Select": [0, {"Fn::GetAZs": "eu-west-1"}]}), "PubA"),
    "included mappings": (naming({"Fn::FindInMap": ["a", "b", "c"]}).having(Mappings=INCLUDE), "PubA"),
    "a macro's resource": (naming(ref("Made")).having(Transform="AWS::Serverless-2016-10-31"), "PubA"),
    "a macro's attribute": (naming({"Fn::GetAtt": "Made.Id"}).having(Transform="AWS::Serverless-2016-10-31"), "PubA"),
    "a generated id": (naming(ref("Topic")).put(Topic=resource("AWS::SNS::Topic")), "PubA"),
    "a missing output": (naming({"Fn::GetAtt": "In.Outputs.Id"}).put(In=nested("gone.json")), "PubA"),
    "all tags": (NET.set("PubA", Tags=IMPORTED), "PubA"),
    "one tag": (DECLARED.set("PubA", Tags=[{"Fn::If": ["IsOpen", {"Key": ELB}, {"Key": "b"}]}]), "PubA"),
    "all properties": (NET.mark("PubA", Properties=INCLUDE), "PubA"),
    "a new subnet's VPC": (with_subnet(VpcId=IMPORTED), "New"),
    "its zone": (with_subnet(AvailabilityZone=IMPORTED), "New"),
    "its role": (with_subnet(Tags=tag_list({ELB: IMPORTED})), "New"),
    "its key": (with_subnet(Tags=[{"Key": IMPORTED, "Value": "1"}]), "New"),
    "its condition": (with_subnet().mark("New", Condition="IsOpen"), "New"),
    "a cluster's name": (with_cluster(Name=IMPORTED), "New"),
    "its subnets": (with_cluster(ResourcesVpcConfig={"SubnetIds": IMPORTED}), "New"),
    "Auto Mode": (with_cluster(KubernetesNetworkConfig={"ElasticLoadBalancing": {"Enabled": IMPORTED}}), "New"),
    "a route table": (NET.put(PubALink=ASSOCIATION), "PubALink"),
}


@pytest.mark.parametrize(("template", "address"), UNKNOWN.values(), ids=UNKNOWN)
def test_what_is_unknown_is_neither_guessed_nor_passed_over(judge, template, address):
    account = deployed()
    account.snapshot["AvailabilityZones"] = empty_account().snapshot["AvailabilityZones"]
    result = judge(template, account=account)
    assert address in unjudged(result) and (address in blocked(result)) == (address != "New")


@pytest.mark.parametrize("edit", [{"AvailabilityZone": IMPORTED}, {"Tags": IMPORTED}, {"Condition": "IsOpen"}])
def test_a_subnet_that_is_unknown_may_be_what_takes_the_place_of_another(judge, edit):
    template = with_subnet(AvailabilityZone="us-east-1b", Tags=tag_list({INTERNAL_ELB: "1"})).without("PrivB")
    template = template.set("PrivBLink", SubnetId=ref("New"))
    result = judge(template.mark("New", **edit) if "Condition" in edit else template.set("New", **edit))
    assert "subnet-priv-b" in blocked(result)["New"]


def test_properties_may_be_chosen_whole_by_a_condition(judge):
    plain = NET["Resources"]["PubA"]["Properties"]
    for condition, stripped in (("IsRed", False), ("Both", True)):
        chosen = DECLARED.mark("PubA", Properties={"Fn::If": [condition, plain, plain | {"Tags": []}]})
        assert ("tag-stripped" in worse(judge(chosen))) == stripped


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (naming({"Fn::Select": [1, ["a"]]}), "asks for item 1 of a list of 1"),
        (naming({"Fn::Select": ["-1", ["a"]]}), "where a number belongs"),
        (naming({"Fn::Select": [0, {"Fn::Split": ["", "a"]}]}), "needs a delimiter"),
        (naming({"Fn::if": ["IsRed", "a", "b"]}), "must be spelt If"),
        (naming(ref("Name")).having(Parameters={"Name": "red"}), "must be a mapping with a Type"),
        (NET.mark("PubA", Properties=["a"]), "Properties: must be a mapping"),
        (with_subnet(VpcId=["vpc-1"]), "VpcId: must be text"),
        (with_cluster(Name=["green"]), "Name: must be text"),
        (NET.set("PublicRoute", GatewayId=ref("AWS::NoValue")), "a route needs a destination and a target"),
        (NET.set("PublicRoute", DestinationCidrBlock=ref("AWS::NoValue")), "a route needs a destination and a target"),
    ],
)
def test_what_cloudformation_would_refuse_is_bad_input(judge, template, message):
    result = judge(template)
    assert result.status == 2 and message in result.err
