"""Parameters, mappings, conditions, intrinsic functions, nested stacks and imports."""

import pytest

from kubetag.tags import ELB
from tests.builders import GREEN
from tests.review.cloudformation.shop import IDS, NET, PUBLIC, Template, cluster, deployed, empty_account, ref, resource
from tests.review.terraform.recorded import blocked, remedies, unjudged, worse

DECLARED = NET.having(
    Parameters={
        "Name": {"Type": "String", "Default": "red", "AllowedValues": ["red", "pink"]},
        "Names": {"Type": "CommaDelimitedList", "Default": "one, two"},
        "Open": {"Type": "String"},
    },
    Mappings={"ByRegion": {"us-east-1": {"Name": "east"}}},
    Conditions={
        "IsRed": {"Fn::Equals": [ref("Name"), "red"]},
        "IsOpen": {"Fn::Equals": [ref("Open"), "yes"]},
        "Either": {"Fn::Or": [{"Condition": "IsOpen"}, {"Condition": "IsRed"}]},
        "Both": {"Fn::And": [{"Condition": "IsOpen"}, {"Fn::Not": [{"Condition": "IsRed"}]}]},
    },
)


def naming(expression):
    return DECLARED.tag(PUBLIC, {"Fn::Join": ["/", ["kubernetes.io/cluster", expression]]}, "shared")


def named(result):
    """The cluster that the template's tags turn out to name."""
    return [each["cluster"] for each in result.json["findings"] if each["rule"] == "stale-cluster-tag"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (ref("Name"), "red"),
        ({"Fn::Sub": "${AWS::StackName}-${Name}-${AWS::Region}"}, "net-red-us-east-1"),
        ({"Fn::Sub": ["${A}-${PubA.AvailabilityZone}", {"A": ref("AWS::AccountId")}]}, "123456789012-us-east-1a"),
        ({"Fn::Select": [1, ref("Names")]}, "two"),
        ({"Fn::Select": ["0", {"Fn::Split": ["|", "left|right"]}]}, "left"),
        ({"Fn::FindInMap": ["ByRegion", ref("AWS::Region"), "Name"]}, "east"),
        ({"Fn::FindInMap": ["ByRegion", "mars", "Name", {"DefaultValue": "other"}]}, "other"),
        ({"Fn::If": ["Either", "yes", "no"]}, "yes"),
        ({"Fn::If": ["Both", "yes", "no"]}, "no"),
        ({"Fn::Select": [2, {"Fn::Cidr": ["10.0.0.0/16", 4, 8]}]}, "10.0.2.0/24"),
        ({"Fn::GetAtt": ["PrivA", "SubnetId"]}, IDS["PrivA"]),
    ],
)
def test_an_expression_has_the_value_that_cloudformation_gives_it(judge, expression, value):
    assert named(judge(naming(expression))) == [value]


def test_a_parameter_is_passed_and_checked(judge):
    assert named(judge(naming(ref("Name")), "--parameter", "Name=pink")) == ["pink"]
    for word, message in [
        ("Name=blue", "Parameters.Name: 'blue' is not among red and pink"),
        ("name=pink", "no template has that parameter; there are Name, Names and Open"),
        ("ParameterKey=Name,ParameterValue=pink", "is not of the form KEY=VALUE"),
    ]:
        result = judge(DECLARED, "--parameter", word)
        assert result.status == 2 and message in result.err


def test_a_condition_that_turns_false_deletes_the_resource(judge):
    template = DECLARED.mark("PublicRoute", Condition="IsRed")
    assert worse(judge(template, previous=template)) == {}
    assert worse(judge(template, "--parameter", "Name=pink", previous=template))["discovery-fails"] == ["PublicRoute"]


def test_an_unknown_condition_is_judged_only_if_it_is_as_it_was(judge):
    template = DECLARED.mark("PublicRoute", Condition="IsOpen")
    assert "the parameter Open" in unjudged(judge(template))["PublicRoute"]
    assert blocked(judge(template))["PublicRoute"] == [IDS[name] for name in PUBLIC]
    assert unjudged(judge(template, previous=template)) == {}


def test_no_value_drops_a_tag_from_the_list(judge):
    role = {"Fn::If": ["Both", {"Key": ELB, "Value": 1}, ref("AWS::NoValue")]}
    assert worse(judge(DECLARED.set("PubA", Tags=[role])))["tag-stripped"] == ["PubA"]


def test_the_previous_parameters_say_what_an_update_removes(judge):
    template = DECLARED.tag(PUBLIC, {"Fn::Sub": "kubernetes.io/cluster/${Open}"}, "shared")
    account = deployed().tag([IDS[name] for name in PUBLIC], {"kubernetes.io/cluster/blue": "shared", "Team": "x"})
    words = ("--parameter", "Open=green")
    told = judge(template, *words, "--previous-parameter", "Open=blue", previous=template, account=account)
    assert worse(told)["discovery-fails"] == PUBLIC
    untold = judge(template, *words, previous=template, account=account)
    assert untold.status == 2 and remedies(untold)["PubA"] == "Pass --previous-parameter."


SHORT = """
Transform: AWS::LanguageExtensions
Parameters:
  Name: {Type: String, Default: shop}
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Fn::ForEach::Subnets:
    - N
    - ["0", "1"]
    - Private${N}:
        Type: AWS::EC2::Subnet
        Properties:
          VpcId: !Ref Vpc
          AvailabilityZone: !Select [!Ref N, !GetAZs ""]
          CidrBlock: !Select [!Ref N, !Cidr [!GetAtt Vpc.CidrBlock, 2, 8]]
          Tags:
            - {Key: kubernetes.io/role/internal-elb, Value: 1}
            - {Key: !Sub "kubernetes.io/cluster/${Name}", Value: shared}
  Cluster:
    Type: AWS::EKS::Cluster
    Properties:
      Name: shop
      ResourcesVpcConfig: {SubnetIds: [!Ref Private0, !Ref Private1]}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_with_short_forms_and_a_loop_as_any_editor_saves_it(judge, encoding):
    saved, new = SHORT.replace("\n", "\r\n").encode(encoding), {"previous": None, "account": empty_account()}
    right = judge(saved, **new)
    assert (right.status, right.json["findings"], unjudged(right)) == (0, [], {})
    assert "Private1" in worse(judge(saved, "--parameter", "Name=shop-staging", **new))["discovery-fails"]


def nested(url, **parameters):
    return resource("AWS::CloudFormation::Stack", TemplateURL=url, Parameters=parameters)


def test_a_nested_stacks_outputs_and_exports_reach_its_sibling(judge, save):
    inner = NET.tag(PUBLIC, {"Fn::Sub": "kubernetes.io/cluster/${Name}"}, "shared").having(
        Parameters={"Name": {"Type": "String"}, "Other": {"Type": "String"}},
        Outputs={
            "A": {"Value": ref("PrivA")},
            "B": {"Value": ref("PrivB"), "Export": {"Name": {"Fn::Sub": "${AWS::StackName}-b"}}},
            "Stack": {"Value": ref("AWS::StackName")},
        },
    )
    subnets = [{"Fn::GetAtt": "Network.Outputs.A"}, {"Fn::ImportValue": {"Fn::Sub": "${Network.Outputs.Stack}-b"}}]

    def outer(name):
        network = nested(save("parts/network.json", inner), Name=name, Other={"Fn::ImportValue": "elsewhere"})
        return Template(Resources={"Network": network, "Cluster": cluster("shop", subnets)})

    new = {"previous": None, "account": empty_account()}
    right = judge(outer("shop"), **new)
    assert (worse(right), unjudged(right)) == ({}, {})
    wrong = judge(outer("shop-staging"), **new)
    assert {"Cluster", "PubA"} <= set(worse(wrong)["discovery-fails"])
    assert wrong.json["findings"][0]["stacks"] == ["Network"]


def test_an_update_of_a_nested_stack_is_tied_to_its_resources(judge, save):
    account = deployed("net-Network-1A2B3C4D5E6F")
    before = Template(Resources={"Network": nested(save("old/network.json", NET))})
    after = Template(Resources={"Network": nested(save("network.json", NET.tag(["PubA"], ELB, None)))})
    assert worse(judge(after, previous=before, account=account))["tag-stripped"] == ["PubA"]
    # With one file for both versions, nothing says what it held before.
    assert judge(after, previous=after, account=account).status == 2


def test_a_nested_stacks_tags_reach_its_resources(judge, save):
    before = Template(Resources={"Network": nested(save("network.json", NET))})
    after = before.set("Network", Tags=[{"Key": GREEN, "Value": "shared"}])
    assert "discovery-fails" in worse(judge(after, previous=before, account=deployed("net-Network-1A2B3C4D5E6F")))
