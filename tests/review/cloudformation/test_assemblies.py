"""Which stacks of a cloud assembly are judged, where, and with what they take from each other."""

import pytest

from kubetag.tags import ELB
from tests.builders import ACCOUNT, GREEN, REGION
from tests.review.cloudformation.shop import NET, Template, cluster, deployed, empty_account, ref, resource
from tests.review.terraform.recorded import blocked, unjudged, worse

HARMFUL, QUEUE = NET.tag(["PubA", "PubB"], GREEN, "shared"), Template(Resources={"Q": resource("AWS::SQS::Queue")})


@pytest.fixture
def assembly(save):
    """Each stack is a template, and what else its artifact has."""

    def write(folder, **stacks):
        artifacts = {}
        for name, (template, more) in stacks.items():
            save(f"{folder}/{name}.json", template)
            properties = {"templateFile": f"{name}.json"} | more.get("properties", {})
            artifacts[name] = {"type": "aws:cloudformation:stack"} | more | {"properties": properties}
        save(f"{folder}/manifest.json", {"artifacts": artifacts})
        return folder

    return write


@pytest.fixture
def check(cli, save):
    def run(folder, *words, account=None):
        snapshot = save("account.json", (account or deployed()).snapshot)
        return cli("check", "--cloudformation", folder, *words, "--snapshot", snapshot, "--format", "json")

    return run


@pytest.mark.parametrize(("name", "harms"), [("app", True), ("Shop/Net", True), ("jobs", False)])
def test_a_stack_is_judged_with_those_that_it_depends_on(assembly, check, name, harms):
    stacks = {
        "net": (HARMFUL, {"displayName": "Shop/Net"}),
        "app": (QUEUE, {"dependencies": ["net"]}),
        "jobs": (QUEUE, {}),
    }
    assert bool(worse(check(assembly("out", **stacks), "--stack", name))) == harms
    assert "has no stack nett" in check("out", "--stack", "nett").err


def test_a_stage_is_followed(assembly, check, save):
    assembly("out/stage", net=(HARMFUL, {}))
    save(
        "out/manifest.json",
        {"artifacts": {"s": {"type": "cdk:cloud-assembly", "properties": {"directoryName": "stage"}}}},
    )
    assert "discovery-fails" in worse(check("out"))


@pytest.mark.parametrize("place", [f"{ACCOUNT}/eu-west-1", f"210987654321/{REGION}"])
def test_a_stack_for_another_place_is_not_laid_over_this_one(assembly, check, place):
    away = {"environment": f"aws://{place}"}
    alone = check(assembly("out", net=(HARMFUL, away)))
    assert (alone.status, alone.json["findings"]) == (2, []) and place.replace("/", " ") in unjudged(alone)["net"]
    beside = check(assembly("out", net=(HARMFUL, away), jobs=(QUEUE, away), app=(QUEUE, {})))
    assert list(blocked(beside)) == list(unjudged(beside)) == ["net"]
    assert blocked(check("out", "--previous", "out")) == blocked(check("out", "--allow-unjudged")) == {}
    emptied = check(assembly("new", net=(QUEUE, away)), "--previous", "out")
    assert emptied.status == 2


def test_each_stack_has_its_own_previous_template_and_tags(assembly, check):
    tagged = {"properties": {"tags": {GREEN: "shared"}}}
    assembly("old", jobs=(QUEUE, {}), net=(NET, {}))
    assert worse(check(assembly("new", net=(NET.tag(["PubA"], ELB, None), {})), "--previous", "old"))["tag-stripped"]
    assert "discovery-fails" in worse(check(assembly("tagged", net=(NET, tagged)), "--previous", "old"))
    assert worse(check("tagged", "--previous", "tagged")) == {}


@pytest.mark.parametrize(("condition", "known"), [("true", True), ("false", False)])
def test_an_import_finds_the_export_of_a_stack_beside_it(assembly, check, condition, known):
    output = {"Value": ref("PrivA"), "Export": {"Name": "a"}, "Condition": "Shared"}
    net = NET.having(Outputs={"A": output}, Conditions={"Shared": {"Fn::Equals": ["true", condition]}})
    app = Template(Resources={"Cluster": cluster("shop", [{"Fn::ImportValue": "a"}])})
    result = check(assembly("out", jobs=(QUEUE, {}), net=(net, {}), app=(app, {})), account=empty_account())
    assert ("Cluster" not in unjudged(result)) == known


def test_an_export_that_cdk_named_is_found_in_the_snapshots_tags(judge):
    imported = {"Fn::ImportValue": "network:ExportsOutputRefPubA0123ABCD"}
    link = resource("SubnetRouteTableAssociation", SubnetId=imported, RouteTableId="rtb-nat")
    assert "role-route-mismatch" in worse(judge(QUEUE.put(Link=link), previous=QUEUE, account=deployed("network")))


@pytest.mark.parametrize(
    ("words", "said"), [((), "holds no stack"), (("--previous-parameter", "A=1"), "goes with --previous")]
)
def test_nothing_to_judge_and_a_flag_with_no_effect_are_refused(assembly, check, words, said):
    result = check(assembly("out", **({"net": (NET, {})} if words else {})), *words)
    assert result.status == 2 and said in result.err
