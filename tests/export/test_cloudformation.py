"""`export cloudformation` and `export cdk`. test_cdk.py runs the exported function in a real app."""

import json

import pytest
import yaml

from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import bare
from tests.review.cloudformation.shop import IDS, PRIVATE, PUBLIC, deployed, in_stack
from tests.review.terraform.recorded import HOSTILE


@pytest.fixture
def export(cli, save):
    def run(*words, account=None, required=None):
        account = account or in_stack(bare().eks("blue"))
        entries = [{"match": {"vpc": "vpc-1"}, "tags": required}] if required else []
        policy = json.dumps({"rules": {"tag-required": "fix"}, "require": entries})
        return cli("export", *words, "--snapshot", save("account.json", account.snapshot), policy=policy)

    return run


def declared(code):
    return [
        {name: {tag["Key"]: tag["Value"] for tag in body["Properties"]["Tags"]} for name, body in resources.items()}
        for resources in (document["Resources"] for document in yaml.safe_load_all(code))
    ]


def test_each_stack_gets_the_tags_of_its_logical_ids(export):
    account = in_stack(in_stack(bare().eks("blue")), "private", {name: IDS[name] for name in PRIVATE})
    result = export("cloudformation", account=account)
    assert declared(result.out) == [
        {name: {ELB: "1"} for name in PUBLIC},
        {name: {INTERNAL_ELB: "1"} for name in PRIVATE},
    ]
    assert result.status == 0 and "# The stack private, in 123456789012 us-east-1" in result.out


@pytest.mark.parametrize("target", ["cloudformation", "cdk"])
def test_what_no_stack_declares_is_named_in_a_comment(export, target):
    lines = export(target, account=bare().eks("blue")).out.splitlines()
    assert all(line.startswith(("# ", "// ")) for line in lines) and "No stack declares subnet-" in lines[-1]
    assert "There is no tag missing" in export(target, account=deployed()).out


def test_values_stay_text_and_one_that_a_deployment_would_expand_is_left_out(export):
    text = {"Quote": HOSTILE[2], "Shell": HOSTILE[0], "Comment": HOSTILE[4], "Tag": "!Ref Vpc", "Flag": "no"}
    required = text | {"Secret": "{{resolve:ssm:/x}}", "Token": "${Token[TOKEN.1]}"}
    code = export("cloudformation", required=required).out
    assert declared(code)[0]["PubA"] == text | {ELB: "1"} and "# Left out: Secret on PubA of net" in code
    rows = [line for line in export("cdk", required=required).out.splitlines() if line.startswith('  ["')]
    assert json.loads(rows[-1].rstrip(",")) == ["123456789012", "us-east-1", "net", "PubB", text | {ELB: "1"}]
