"""What is read from CloudFormation itself: the deployed template, parameters, tags, exports and nested stacks."""

import json

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from kubetag.tags import ELB
from tests.builders import BLUE, GREEN
from tests.review.cloudformation.shop import NET, PUBLIC, Template, cluster, deploy_to_moto, ref, resource
from tests.review.terraform.recorded import blocked, unjudged, worse

DEPLOYED = NET.tag(PUBLIC, {"Fn::Sub": "kubernetes.io/cluster/${Name}"}, "shared").having(
    Parameters={"Name": {"Type": "String", "Default": "other"}},
    Outputs={name: {"Value": ref(name), "Export": {"Name": f"net-{name}"}} for name in PUBLIC},
)


@pytest.fixture
def check(cloud, cli, save):
    deploy_to_moto(DEPLOYED, Name="blue")

    def run(template, *words, stack="net"):
        return cli("check", "--cloudformation", save("t.json", template), "--stack", stack, "--format", "json", *words)

    return run


@pytest.fixture
def calls(check, monkeypatch):
    """The operations made from here on. One that is in `calls.denied` fails."""

    class Calls(list):
        denied = ()

    made, real = Calls(), BaseClient._make_api_call

    def call(client, operation, parameters):
        made.append(operation)
        if operation in made.denied:
            raise ClientError({"Error": {"Code": "AccessDenied", "Message": "no"}}, operation)
        return real(client, operation, parameters)

    monkeypatch.setattr(BaseClient, "_make_api_call", call)
    return made


def test_a_parameter_keeps_its_deployed_value_and_the_check_only_reads(check, calls):
    assert (worse(check(DEPLOYED)), unjudged(check(DEPLOYED))) == ({}, {})
    assert worse(check(DEPLOYED, "--parameter", "Name=green"))["discovery-fails"] == PUBLIC
    assert "GetTemplate" in calls and all(each.startswith(("Describe", "List", "Get")) for each in calls)


def test_the_deployed_template_says_which_tags_go(check):
    assert worse(check(DEPLOYED.tag(["PubA"], ELB, None)))["tag-stripped"] == ["PubA"]


def test_a_new_stack_imports_the_subnets_of_a_deployed_one(check):
    stack = Template(Resources={"Green": cluster("green", [{"Fn::ImportValue": f"net-{name}"} for name in PUBLIC])})
    result = check(stack, stack="green")
    assert worse(result)["discovery-fails"] == ["Green"] and GREEN in result.out


def test_a_systems_manager_parameter_is_looked_up(check, calls):
    boto3.client("ssm").put_parameter(Name="/key", Value=GREEN, Type="String")
    stored = {"Key": {"Type": "AWS::SSM::Parameter::Value<String>", "Default": "/key"}}
    template = DEPLOYED.having(Parameters=DEPLOYED["Parameters"] | stored).tag(["PrivA", "PrivB"], ref("Key"), "shared")
    assert "PrivA" in worse(check(template))["cluster-tag-missing"] and BLUE in check(template).out
    calls.denied = ["GetParameter"]
    assert list(blocked(check(template))) == ["PrivA", "PrivB"]


def test_a_nested_template_is_read_from_s3(check):
    inner = NET.tag(["PrivA"], "kubernetes.io/role/internal_elb", "1")
    boto3.client("s3").create_bucket(Bucket="code")
    boto3.client("s3").put_object(Bucket="code", Key="v 2/net.json", Body=json.dumps(inner))

    def outer(url):
        return check({"Resources": {"Inner": resource("AWS::CloudFormation::Stack", TemplateURL=url)}}, stack="outer")

    for url in (
        "https://code.s3.us-east-1.amazonaws.com/v%202/net.json",
        "https://s3.amazonaws.com/code/v%202/net.json",
    ):
        assert "key-typo" in [each["rule"] for each in outer(url).json["findings"]]
    assert "could not be read" in unjudged(outer("https://code.s3.amazonaws.com/gone.json"))["Inner"]


@pytest.mark.parametrize("operation", ["DescribeStacks", "GetTemplate", "ListStackResources"])
def test_a_stack_that_may_not_be_read_is_not_taken_for_a_new_one(check, calls, operation):
    calls.denied = [operation]
    result = check(DEPLOYED)
    assert result.status == 2 and "the stack net in 123456789012 us-east-1 could not be read" in result.err


def test_an_output_of_another_stack_is_looked_up(check):
    outputs = {"Resources": {}, "Outputs": {"Key": {"Value": GREEN}}}
    boto3.client("cloudformation").create_stack(StackName="base", TemplateBody=json.dumps(outputs))

    def tagged_by(stack):
        key = {"Fn::GetStackOutput": {"StackName": stack, "OutputName": "Key"}}
        return check(DEPLOYED.tag(["PrivA", "PrivB"], key, "shared"))

    assert "PrivA" in worse(tagged_by("base"))["cluster-tag-missing"]
    assert list(blocked(tagged_by("gone"))) == ["PrivA", "PrivB"]
