"""A NoEcho parameter, and whatever is made from one, is in no format. The verdict is the same as without NoEcho."""

import pytest

from kubetag.tags import ELB
from tests.review.cloudformation.shop import IDS, NET, cluster, deploy_to_moto, deployed, ref, resource, subnet

SECRET = "marmalade"
CODE = ref("Code")
WRONG = NET.tag(["PubA"], ELB, "wrong")


def declaring(template, no_echo=True, **fields):
    return template.having(Parameters={"Code": {"Type": "String", "NoEcho": no_echo} | fields})


@pytest.fixture
def hidden(judge):
    """Shows that the template gives the secret away, and no longer once its parameter is NoEcho."""

    def check(template, *words, previous=NET, declared=None, **options):
        def run(no_echo, output="json"):
            new, old = (declaring(each, no_echo, **declared or {}) for each in (template, previous))
            return judge(new, *words, previous=old, output=output, **options)

        plain = run(False)
        assert SECRET in "".join(run(False, "text")[1:])
        for output in ("text", "markdown", "json"):
            result = run(True, output)
            assert SECRET not in result.out + result.err and result.status == plain.status
        assert not result.out or result.json["verdict"] == plain.json["verdict"]
        return result

    return check


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (CODE, SECRET),
        ({"Fn::Sub": "x${Code}x"}, SECRET),
        ({"Fn::Sub": [SECRET[:-2] + "${End}", {"End": CODE}]}, SECRET[-2:]),
        ({"Fn::Join": ["", [SECRET[:-2], CODE]]}, SECRET[-2:]),
        ({"Fn::Select": [1, {"Fn::Split": [":", CODE]}]}, f"user:{SECRET}"),
    ],
)
@pytest.mark.parametrize("key", [ELB, "Name"])
def test_a_tag_that_is_made_from_one_is_hidden(hidden, key, expression, value):
    template = NET.put(Edge=subnet("c", 9, {ELB: "wrong"} | {key: expression}))
    assert "Edge" in hidden(template, "--parameter", f"Code={value}").out


def test_a_default_and_an_item_of_a_list_are_hidden(hidden):
    declared = {"Type": "CommaDelimitedList", "Default": f"first, {SECRET}"}
    hidden(NET.tag(["PubA"], ELB, {"Fn::Select": [1, CODE]}), declared=declared)


def test_one_that_was_run_together_with_another_parameter_is_hidden(judge):
    parameters = {"Role": {"Type": "String"}, "Code": {"Type": "String", "NoEcho": "True"}}
    template = NET.tag(["PubA"], ELB, ref("Role")).having(Parameters=parameters)
    result = judge(template, "--parameter", f"Role=1,Code={SECRET}")
    assert "'1,Code=(sensitive)'" in result.out and SECRET not in result.out


@pytest.mark.parametrize(
    "template",
    [
        NET.tag(["PubA"], {"Fn::Sub": "kubernetes.io/cluster/${Code}"}, "shared"),
        NET.put(Eks=cluster(CODE, [ref("PrivA")])).tag(["PubA", "PubB"], "kubernetes.io/cluster/blue", "shared"),
    ],
)
def test_a_cluster_s_name_is_hidden(hidden, template):
    result = hidden(template, "--parameter", f"Code={SECRET}")
    assert not any("(sensitive)" in each["fix"] for each in result.json["findings"])


@pytest.mark.parametrize(
    ("name", "expression"),
    [
        ("CidrBlock", CODE),
        ("AvailabilityZone", CODE),
        ("CidrBlock", {"Fn::Select": [0, {"Fn::Cidr": [CODE, 1, 8]}]}),
        ("CidrBlock", {"Fn::FindInMap": ["Blocks", CODE, "A"]}),
    ],
)
def test_an_error_gives_the_property_and_not_the_value(hidden, name, expression):
    result = hidden(NET.set("PubA", **{name: expression}), "--parameter", f"Code={SECRET}")
    assert f"Resources.PubA.Properties.{name}: " in result.err


def test_a_long_value_in_the_wrong_place_is_not_quoted_in_part(judge):
    template = declaring(NET.set("PubA", CidrBlock={"Fn::Select": [0, CODE]}))
    result = judge(template, "--parameter", f"Code={SECRET * 20}")
    assert "CidrBlock: text stands where a list belongs" in result.err


@pytest.mark.parametrize(
    ("words", "declared"),
    [([], {}), ([], {"Default": ""}), (["--parameter", "Code=next"], {}), (["--previous-parameter", "Code=x1"], {})],
)
@pytest.mark.parametrize("expression", [CODE, {"Fn::Sub": "net-${Code}"}])
@pytest.mark.parametrize("name", ["PubA", "Vpc"])
def test_the_value_that_is_deployed_is_hidden_though_it_was_not_given(hidden, name, expression, words, declared):
    old, new = (each.tag([name], "Name", expression) for each in (NET, WRONG))
    account = deployed()
    account.tag(IDS[name], {"Name": SECRET})
    hidden(new.tag(["PubA"], ELB, None), *words, previous=old, declared=declared, account=account)


@pytest.mark.parametrize(("store", "shown"), [("secretsmanager", False), ("ssm-secure", False), ("ssm", True)])
def test_what_a_dynamic_reference_to_a_secret_deployed_is_hidden(judge, store, shown):
    old, new = (each.tag(["PubA"], "Name", f"{{{{resolve:{store}:name}}}}") for each in (NET, WRONG))
    account = deployed()
    account.tag(IDS["PubA"], {"Name": SECRET})
    result = judge(new, previous=old, account=account)
    assert (result.status, SECRET in result.out) == (1, shown)


def test_it_stays_hidden_in_a_nested_stack_that_does_not_mark_it(hidden, save):
    role = {"Fn::Select": [1, {"Fn::Split": [":", ref("Plain")]}]}
    child = {"Parameters": {"Plain": {"Type": "String"}}, "Resources": {"Edge": subnet("c", 9, {ELB: role}, "vpc-1")}}
    nested = resource("AWS::CloudFormation::Stack", TemplateURL=save("child.json", child), Parameters={"Plain": CODE})
    hidden(NET.put(Child=nested), "--parameter", f"Code=user:{SECRET}")


def test_a_logical_id_that_a_loop_makes_from_one_is_hidden(hidden):
    loop = ["Item", CODE, {"Edge&{Item}": subnet("c", 9, {ELB: "wrong"})}]
    declared = {"Type": "CommaDelimitedList"}
    hidden(NET.put(**{"Fn::ForEach::Edges": loop}), "--parameter", f"Code={SECRET}-x", declared=declared)


def test_a_live_stack_s_value_is_hidden(cloud, cli, save):
    old = declaring(NET.tag(["PubA"], "Name", CODE))
    deploy_to_moto(old, Code=SECRET)
    result = cli("check", "--cloudformation", save("new.json", old.tag(["PubA"], ELB, "wrong")), "--stack", "net")
    assert result.status == 1 and "(sensitive)" in result.out and SECRET not in result.out + result.err
