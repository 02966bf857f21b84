import json

import pytest

from tests.review.cloudformation.shop import NET, Template, ref, resource


def key(expression):
    return NET.tag(["PubA"], expression, "1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is not a CloudFormation template"),
        ('{"Resources": {\n"A": }}', "new.template:2:6: is not valid JSON"),
        ("Resources:\n  A: [\n", "new.template:3: is not valid YAML"),
        ("Resources:\n  yes: {Type: x}\n  ~: {Type: y}\n", "new.template:3: is not valid YAML: Null key"),
        ("Resources: {}\n---\nResources: {}\n", "is not valid YAML"),
        ("Resources:\n  A: !Nonsense [", "is not valid YAML"),
        (b"Resources: {\xe9: 1}", "is not UTF-8"),
        ({"planned_values": {}}, "is a Terraform plan; pass it with --terraform-plan"),
        ({"version": "1", "artifacts": {}}, "is a cloud assembly's manifest; pass its folder"),
        ({"Parameters": {}, "resources": {}}, "resources: must be spelt Resources"),
        ({"Resources": ["A"]}, "Resources: must be a mapping"),
        ({"Resources": {"A": {}}}, "Resources.A: has no Type"),
        (NET.set("PubA", Tags={"a": "b"}), "Resources.PubA.Properties.Tags: must be a list of Key and Value"),
        (NET.set("PubA", CidrBlock="ten"), "Resources.PubA.Properties.CidrBlock: 'ten' is not an address block"),
        (NET.set("PubA", AvailabilityZone="eu-west-1a"), "eu-west-1a is not in us-east-1"),
        (NET.mark("PubA", Condition="Gone"), "Resources.PubA.Condition: there is no condition Gone"),
        (key(ref("Gone")), "Resources.PubA.Properties.Tags: there is no parameter or resource Gone"),
        (key({"Fn::Select": [3, ["a"]]}), "asks for item 3 of a list of 1"),
        (key({"Fn::Join": ["a"]}), "takes 2 arguments"),
        (key({"Fn::FindInMap": ["A", "B", "C"]}), "Mappings has no A.B.C"),
        (NET.having(Conditions={"A": {"Condition": "A"}}).mark("Vpc", Condition="A"), "it refers to itself"),
        ("Resources: " + "!If [" * 60 + "]" * 60, "is nested more than 100 levels deep"),
        pytest.param(f"a: &a [{'x,' * 500}]\nb: [{'*a,' * 500}]", "more than 250,000 values", id="many"),
        pytest.param(" " * (4 * 2**20 + 1), "larger than the limit of 4 MiB", id="large"),
        (Template(Resources={"Me": resource("AWS::CloudFormation::Stack", TemplateURL="new.template")}), "10 deep"),
    ],
)
def test_bad_input_gets_one_message_that_names_the_file(judge, content, message):
    result = judge(content)
    assert (result.status, result.out) == (2, "")
    assert message in result.err and "new.template" in result.err and len(result.err.splitlines()) == 1


def test_a_loop_of_loops_is_refused(judge):
    loop = {"R${A}${B}${C}": resource("AWS::SNS::Topic")}
    for name in "ABC":
        loop = {f"Fn::ForEach::{name}": [name, [f"{name}{n}" for n in range(200)], loop]}
    assert "more than 5,000 entries" in judge({"Resources": loop}).err


def test_what_get_template_prints_is_read(judge):
    for body in (NET, json.dumps(NET)):
        assert judge(NET.without("PublicRoute"), previous={"TemplateBody": body}).status == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--cloudformation", "net.json"], "pass --stack"),
        (["--cloudformation", "."], "has no manifest.json"),
        (["--cloudformation", "net.json", "--terraform-plan", "net.json"], "not both"),
        (["--stack", "net"], "go with --cloudformation"),
        (["--cloudformation", "net.json", "--stack", "net", "--format", "html"], "has no html form"),
    ],
)
def test_flags_that_do_not_go_together(cli, save, words, message):
    save("net.json", NET)
    result = cli("check", *words)
    assert result.status == 2 and message in result.err
