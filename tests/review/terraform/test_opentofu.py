"""The whole loop, with the real OpenTofu and AWS provider against a moto server."""

import json

import boto3
import pytest

from kubetag.tags import INTERNAL_ELB
from tests.review.terraform.recorded import HOSTILE, snapshot
from tests.review.terraform.tofu import Tofu, add_cluster, moto_server

pytestmark = pytest.mark.terraform

PROVIDER = """
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}

provider "aws" {
  skip_metadata_api_check = true
  default_tags { tags = { Stack = "shop" } }
}
"""
NETWORK = """
resource "aws_vpc" "this" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "private" {
  for_each          = { a = 0, b = 1 }
  vpc_id            = aws_vpc.this.id
  cidr_block        = "10.0.${each.value}.0/24"
  availability_zone = "us-east-1${each.key}"
  tags              = { Name = "private-${each.key}" }
}
"""
BOTH = ['aws_subnet.private["a"]', 'aws_subnet.private["b"]']


def roles():
    found = boto3.client("ec2").describe_subnets(Filters=[{"Name": "tag-key", "Values": [INTERNAL_ELB]}])["Subnets"]
    return {subnet["AvailabilityZone"][-1]: subnet["SubnetId"] for subnet in found}


def actions(path):
    changes = json.loads(path.read_text())["resource_changes"]
    return {each["address"]: each["change"]["actions"] for each in changes if each["change"]["actions"] != ["no-op"]}


def stripped(result):
    return [sorted(each["addresses"]) for each in result.json["findings"] if each["rule"] == "tag-stripped"]


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    with moto_server():
        tofu = Tofu(tmp_path_factory.mktemp("network"))
        (tofu.folder / "main.tf").write_text(PROVIDER + NETWORK)
        tofu.run("init")
        tofu.run("apply", "-auto-approve")
        add_cluster("blue")
        yield tofu


@pytest.fixture
def untagged(applied):
    """The applied network, as Terraform left it."""
    yield applied
    for path in applied.folder.glob("kubetag*.tf"):
        path.unlink()
    if tagged := list(roles().values()):
        boto3.client("ec2").delete_tags(Resources=tagged, Tags=[{"Key": INTERNAL_ELB}])


@pytest.fixture
def tofu(untagged, cli):
    """The network after kubetag has tagged it."""
    assert cli("apply", "--yes", policy="mode: enforce").status == 0
    assert sorted(roles()) == ["a", "b"]
    return untagged


def test_a_plan_would_strip_our_tag_until_it_has_the_exported_block(tofu, cli):
    plan = tofu.plan()
    assert actions(plan) == {address: ["update"] for address in BOTH}
    checked = cli("check", "--terraform-plan", plan, "--format", "json")
    assert (checked.status, stripped(checked)) == (1, [BOTH])

    binary = cli("check", "--terraform-plan", tofu.folder / "tfplan")
    assert binary.status == 2 and "terraform show -json tfplan" in binary.err
    state = cli("check", "--terraform-plan", tofu.folder / "terraform.tfstate")
    assert state.status == 2 and "is a state file" in state.err

    (tofu.folder / "kubetag_override.tf").write_text(cli("export", "terraform", "--terraform-plan", plan).out)
    plan = tofu.plan()
    assert actions(plan) == {}
    assert cli("check", "--terraform-plan", plan).status == 0

    replacing = cli("check", "--terraform-plan", tofu.plan(f"-replace={BOTH[0]}"), "--format", "json")
    assert (replacing.status, stripped(replacing)) == (1, [BOTH[:1]])


def test_ignore_changes_on_the_keys_does_for_a_module_what_ignore_tags_does(tofu):
    (tofu.folder / "kubetag_override.tf").write_text(
        'resource "aws_subnet" "private" {\n'
        f'  lifecycle {{ ignore_changes = [tags["{INTERNAL_ELB}"], tags_all["{INTERNAL_ELB}"]] }}\n}}\n'
    )
    assert actions(tofu.plan()) == {}


def test_applying_the_exported_tags_leaves_kubetag_nothing_to_find(untagged, cli):
    assert cli("check").status == 1
    code = cli("export", "terraform").out
    ids = {
        each["AvailabilityZone"][-1]: each["SubnetId"]
        for each in boto3.client("ec2").describe_subnets()["Subnets"]
        if each["SubnetId"] in code
    }
    (untagged.folder / "kubetag.tf").write_text(code)
    (untagged.folder / "kubetag_override.tf").write_text(
        'resource "aws_subnet" "private" {\n'
        f'  tags = merge({{ Name = "private-${{each.key}}" }}, local.kubetag_tags[{json.dumps(ids)}[each.key]])\n}}\n'
    )
    untagged.run("apply", "-auto-approve")
    assert roles() == ids
    assert cli("check").status == 0


def test_exported_code_with_hostile_text_is_valid_and_means_the_same_text(tmp_path, cli):
    labels = {"team": "payments", "cost centre/é": "a+b@c", **dict.fromkeys(HOSTILE, "x")}
    policy = json.dumps(
        {"clusters": [{"name": "blue", "labels": labels, "external_tags": list(labels)}]}, ensure_ascii=True
    )
    account = snapshot()
    for subnet in account["Subnets"]:
        subnet["Tags"] = [
            {"Key": "Name", "Value": "\n".join(HOSTILE)},
            *(t for t in subnet.get("Tags", ()) if t["Key"] != "Name"),
        ]
    (tmp_path / "account.json").write_text(json.dumps(account))
    export = ("export", "terraform", "--snapshot", "account.json", "--format", "json")
    declare, ignore = cli(*export, policy=policy).json, cli(*export, "--mode", "enforce").json

    tofu = Tofu(tmp_path / "hostile")
    (tofu.folder / "main.tf").write_text(PROVIDER + 'output "tags" { value = local.kubetag_tags }\n')
    (tofu.folder / "kubetag.tf").write_text(declare["code"])
    (tofu.folder / "kubetag_override.tf").write_text(ignore["code"])
    tofu.run("init")
    tofu.run("validate")
    tofu.run("fmt", "-check", "kubetag.tf")
    with moto_server():
        plan = json.loads(tofu.plan().read_text())

    wanted = {}
    for change in declare["changes"]:
        wanted.setdefault(change["resource"], {})[change["key"]] = change["new"]
    assert {"team": "payments", "cost centre/é": "a+b@c"} in wanted.values()
    assert plan["planned_values"]["outputs"]["tags"]["value"] == wanted
    block = plan["configuration"]["provider_config"]["aws"]["expressions"]["ignore_tags"][0]
    assert block["keys"]["constant_value"] == ignore["ignore_tags"]["keys"]
    assert set(HOSTILE) <= set(ignore["ignore_tags"]["keys"])
