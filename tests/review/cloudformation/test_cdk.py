"""Real CDK apps: synthesized, deployed to moto, changed, and checked."""

import json

import aws_cdk as cdk
import boto3
import pytest
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_eks as eks
from aws_cdk import aws_lambda

from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import ACCOUNT, GREEN, REGION, bare
from tests.review.cloudformation.shop import deploy_to_moto, empty_account, in_stack
from tests.review.terraform.recorded import HOSTILE, unjudged, worse

SUBNETS = [f"net/Vpc/{kind}Subnet{n}/Subnet" for kind in ("Private", "Public") for n in (1, 2)]


def new_app(folder):
    synthesizer = cdk.DefaultStackSynthesizer(generate_bootstrap_version_rule=False)
    return cdk.App(outdir=str(folder), default_stack_synthesizer=synthesizer)


def network(scope, roles=True):
    vpc = ec2.Vpc(scope, "Vpc", max_azs=2, nat_gateways=1)
    for subnets, key in ((vpc.public_subnets, ELB), (vpc.private_subnets, INTERNAL_ELB)) if roles else ():
        for subnet in subnets:
            cdk.Tags.of(subnet).add(key, "1")
    return vpc


def synthesized(folder, tags):
    app = new_app(folder)
    vpc = network(cdk.Stack(app, "net"))
    for key, value in tags.items():
        cdk.Tags.of(vpc).add(key, value)
    app.synth()
    return folder


def paths(result, rule):
    return sorted(path for each in result.json["findings"] if each["rule"] == rule for path in each["construct_paths"])


def test_a_harmless_change_passes_and_a_harmful_one_fails_with_the_constructs_path(cloud, cli, tmp_path):
    deploy_to_moto(json.loads((synthesized(tmp_path / "deployed", {}) / "net.template.json").read_text()))
    assert cli("check").status == 0

    harmless = cli("check", "--cloudformation", synthesized(tmp_path / "cost", {"CostCentre": "42"}))
    assert (harmless.status, harmless.out) == (0, "The template makes nothing worse (0 things not judged).\n")

    folder = synthesized(tmp_path / "neighbour", {GREEN: "shared"})
    harmful = cli("check", "--cloudformation", folder, "--format", "json")
    assert harmful.status == 1 and paths(harmful, "discovery-fails") == SUBNETS
    assert "VpcPublicSubnet1Subnet5C2D37C4" in worse(harmful)["discovery-fails"]
    assert (
        "net/Vpc/PublicSubnet1/Subnet (VpcPublicSubnet1Subnet5C2D37C4)" in cli("check", "--cloudformation", folder).out
    )
    assert boto3.client("cloudformation").list_change_sets(StackName="net")["Summaries"] == []


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A network whose tags name the cluster shop; in a stage, a cluster in it; and a stack for another region."""
    folder = tmp_path_factory.mktemp("cdk.out")
    app = new_app(folder)
    stage = cdk.Stage(app, "prod")
    vpc = network(cdk.Stack(stage, "net"), roles=False)
    cdk.Tags.of(vpc).add("kubernetes.io/cluster/shop", "shared")
    stack = cdk.Stack(stage, "cluster")
    layer = aws_lambda.LayerVersion.from_layer_version_arn(stack, "K", f"arn:aws:lambda:{REGION}:{ACCOUNT}:layer:k:1")
    name = cdk.CfnParameter(stack, "Name", default="shop").value_as_string
    eks.Cluster(stack, "Eks", cluster_name=name, vpc=vpc, version=eks.KubernetesVersion.V1_33, kubectl_layer=layer)
    network(cdk.Stack(app, "far", env=cdk.Environment(region="eu-west-1")))
    app.synth()
    return folder


def test_the_cluster_that_cdk_makes_is_judged_with_the_network_of_another_stack(shop, cli, save):
    words = ("check", "--cloudformation", shop, "--format", "json", "--snapshot", save("a", empty_account().snapshot))
    right = cli(*words, "--allow-unjudged")
    assert worse(right) == {} and unjudged(right) == {"far": "the stack is for eu-west-1, which was not read"}
    wrong = cli(*words, "--stack", "prod/cluster", "--parameter", "prod-cluster:Name=shop-2")
    assert wrong.status == 1 and unjudged(wrong) == {}
    assert {"prod/cluster/Eks/Resource/Resource/Default", f"prod/{SUBNETS[0]}"} <= set(paths(wrong, "discovery-fails"))
    assert cli(*words, "--stack", "far").status == 2
    assert "has no stack near; it has" in cli(*words, "--stack", "near").err


def test_an_assembly_with_dummy_lookups_is_refused(cli, save):
    save("cdk.out/manifest.json", {"missing": [{"key": "vpc-provider:account=1"}], "artifacts": {}})
    result = cli("check", "--cloudformation", "cdk.out")
    assert result.status == 2 and "holds dummy values for vpc-provider" in result.err


def tags_in(template, key):
    return {
        name: tag["Value"]
        for name, body in template["Resources"].items()
        for tag in body.get("Properties", {}).get("Tags", ())
        if tag["Key"] == key
    }


def test_the_exported_function_tags_those_resources_and_no_others(cli, save, tmp_path):
    app = new_app(tmp_path / "out")
    net = cdk.Stack(app, "net")
    inner = cdk.NestedStack(net, "Inner")
    away = cdk.Stack(app, "away", stack_name="net", env=cdk.Environment(region="eu-west-1"))
    for scope in (net, inner, away):
        network(scope, roles=False)

    public = {"VpcPublicSubnet1Subnet5C2D37C4": "subnet-pub-a", "VpcPublicSubnet2Subnet691E08A3": "subnet-pub-b"}
    private = {"VpcPrivateSubnet1Subnet536B997A": "subnet-priv-a", "VpcPrivateSubnet2Subnet3788AAA1": "subnet-priv-b"}
    account = in_stack(bare().eks("blue"), "net", public)
    in_stack(account, f"net-{net.resolve(inner.nested_stack_resource.logical_id)}-1A2B3C4D5E6F", private)
    policy = {"rules": {"tag-required": "fix"}, "require": [{"match": {"vpc": "vpc-1"}, "tags": {"Note": HOSTILE[2]}}]}
    words = ("export", "cdk", "--language", "python", "--snapshot", save("a", account.snapshot))
    module = {}
    exec(cli(*words, policy=json.dumps(policy)).out, module)

    module["add_kubetag_tags"](app)
    app.synth()
    net, inner, away = (json.loads((tmp_path / "out" / each.template_file).read_text()) for each in (net, inner, away))
    assert (tags_in(net, ELB), tags_in(net, INTERNAL_ELB)) == (dict.fromkeys(public, "1"), {})
    assert (tags_in(inner, ELB), tags_in(inner, INTERNAL_ELB)) == ({}, dict.fromkeys(private, "1"))
    assert tags_in(net, "Note") == dict.fromkeys(public, HOSTILE[2]) and tags_in(away, ELB) == {}
