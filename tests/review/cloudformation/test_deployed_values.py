"""What was deployed is taken from CloudFormation, though the code in S3 or a stored value has changed since."""

import json

import boto3
import pytest
import yaml
from botocore.client import BaseClient

from kubetag.tags import ELB
from tests.review.cloudformation.shop import PUBLIC, Template, deploy_to_moto, resource
from tests.review.cloudformation.test_live import DEPLOYED
from tests.review.terraform.recorded import unjudged, worse


@pytest.fixture
def amend(cloud, monkeypatch):
    """`amend(operation, edit)` puts into each answer what AWS gives and moto does not."""
    edits, real = {}, BaseClient._make_api_call

    def call(client, operation, parameters):
        answer = real(client, operation, parameters)
        if operation in edits:
            edits[operation](answer)
        return answer

    deploy_to_moto(DEPLOYED, Name="blue")
    monkeypatch.setattr(BaseClient, "_make_api_call", call)
    return edits.__setitem__


@pytest.fixture
def check(cli, save):
    return lambda template, stack="net": cli(
        "check", "--cloudformation", save("t.json", template), "--stack", stack, "--format", "json"
    )


def test_a_nested_stack_is_compared_with_its_own_deployed_template_and_parameters(amend, check):
    def outer(name):
        url = "https://code.s3.amazonaws.com/net.json"
        return Template(Resources={"Net": resource("AWS::CloudFormation::Stack", TemplateURL=url, Parameters=name)})

    def upload(template):
        boto3.client("s3").put_object(Bucket="code", Key="net.json", Body=json.dumps(template))

    def template(answer):
        if not answer["TemplateBody"]["Resources"]:
            answer["TemplateBody"] = outer({"Name": {"Fn::ImportValue": "name"}})

    def members(answer):
        nested = {"LogicalResourceId": "Net", "PhysicalResourceId": "net", "ResourceStatus": "CREATE_COMPLETE"}
        answer["StackResourceSummaries"] = answer["StackResourceSummaries"] or [nested]

    boto3.client("cloudformation").create_stack(StackName="outer", TemplateBody='{"Resources": {}}')
    boto3.client("s3").create_bucket(Bucket="code")
    subnets = [each["SubnetId"] for each in boto3.client("ec2").describe_subnets()["Subnets"]]
    boto3.client("ec2").create_tags(Resources=subnets, Tags=[{"Key": "Team", "Value": "web"}])
    amend("GetTemplate", template)
    amend("ListStackResources", members)
    upload(DEPLOYED.tag(["PubA"], ELB, None))
    assert worse(check(outer({"Name": "blue"}), "outer"))["tag-stripped"] == ["PubA"]
    upload(DEPLOYED)
    assert worse(check(outer({"Name": "green"}), "outer"))["discovery-fails"] == PUBLIC


def test_a_systems_manager_value_that_changed_since_the_deployment_changes_the_same_template(amend, check):
    stored = DEPLOYED.having(Parameters={"Name": {"Type": "AWS::SSM::Parameter::Value<String>"}})
    given = [{"ParameterKey": "Name", "ParameterValue": "/name", "ResolvedValue": "blue"}]
    amend("GetTemplate", lambda answer: answer.update(TemplateBody=yaml.safe_dump(json.loads(json.dumps(stored)))))
    amend("DescribeStacks", lambda answer: answer["Stacks"][0].update(Parameters=given))
    boto3.client("ssm").put_parameter(Name="/name", Value="blue", Type="String")
    same = check(stored)
    assert (worse(same), unjudged(same)) == ({}, {})
    boto3.client("ssm").put_parameter(Name="/name", Value="green", Type="String", Overwrite=True)
    assert worse(check(stored))["discovery-fails"] == PUBLIC


def test_a_stack_that_was_rolled_back_is_made_anew(amend, check):
    amend("DescribeStacks", lambda answer: answer["Stacks"][0].update(StackStatus="ROLLBACK_COMPLETE"))
    result = check(DEPLOYED.without("PublicRoute", "PubALink", "PubBLink").tag(PUBLIC, ELB, None))
    assert worse(result) == {} and "judged as new" in result.out + result.err
