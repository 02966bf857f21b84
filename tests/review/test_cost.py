"""Ten times the input costs about ten times as much, and what could never end does."""

import json
import sys

import pytest

from kubetag.tags import ELB
from tests.builders import GREEN
from tests.review.cloudformation.shop import NET, cluster, ref, resource
from tests.review.terraform.networks import EMPTY, Plan, network


@pytest.fixture
def check(cli, tmp_path):
    def run(change):
        (tmp_path / "account.json").write_text(json.dumps(EMPTY))
        (tmp_path / "change.json").write_text(json.dumps(change))
        flags = ["--terraform-plan"] if isinstance(change, Plan) else ["--stack", "net", "--cloudformation"]
        return cli("check", "--snapshot", "account.json", "--format", "json", *flags, "change.json")

    return run


def calls_of(run):
    """Counts calls, as a clock would make the test depend on the machine's load."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        result = run()
    finally:
        sys.setprofile(None)
    assert result.status == 1
    return calls


def modules(count, hide=()):
    plan = Plan()
    for n in range(count):
        network([{ELB: "1", GREEN: "shared"}] * 2, hide=hide, plan=plan, within=f'net["{n}"]')
        plan.cluster(f"shop{n}", within=f'net["{n}"]')
    return plan


def one_template(count):
    bodies = NET.tag(["PubA"], ELB, None).put(Cluster=cluster(ref("AWS::NoValue"), [ref("PrivA")]))["Resources"]
    text = json.dumps(bodies)
    for name in bodies:
        text = text.replace(f'"{name}"', f'"{name}@"')
    return {"Resources": {k: v for n in range(count) for k, v in json.loads(text.replace("@", str(n))).items()}}


@pytest.mark.parametrize("make", [modules, lambda count: modules(count, ("tables", "zones", "vpc")), one_template])
def test_ten_times_the_networks_cost_at_most_twelve_times_as_much(check, make):
    check(make(1))
    base, small, large = (calls_of(lambda count=count: check(make(count))) for count in (1, 7, 61))
    assert large - base < 12 * (small - base)


def chain(levels, outputs):
    """Each module takes the one before it whole, and passes on every value."""
    plan = Plan().add("aws_vpc.main")
    subnet = {"availability_zone": "us-east-1a", "tags": {ELB: "yes"}}
    plan.add("aws_subnet.a", subnet, vpc_id=f"module.m{levels - 1} each.key")
    for n in range(levels):
        values = {f"o{k}": {"expression": {"references": [f"var.net.o{k}", "var.net"]}} for k in range(outputs)}
        given = [f"module.m{n - 1}", "each.key"] if n else ["aws_vpc.main"]
        plan.module([f"m{n}"])["outputs"] = values
        plan.call(plan.module([]), f"m{n}")["expressions"] = {"net": {"references": given}}
    return plan


def tree(levels):
    """Each module refers to two instances of the one inside it, so the paths double at every level."""
    plan = Plan().add("aws_vpc.main")
    plan.add("aws_subnet.a", {"availability_zone": "us-east-1a", "tags": {ELB: "yes"}}, vpc_id="module.m.id")
    for n in range(levels):
        references = ["module.m[0].id", "module.m[1].id", "aws_vpc.main"]
        plan.module(["m"] * (n + 1))["outputs"] = {"id": {"expression": {"references": references}}}
    return plan


@pytest.mark.parametrize("plan", [chain(12, 20), chain(500, 3), tree(40)], ids=["wide", "long", "doubling"])
def test_a_chain_of_modules_is_followed_or_taken_for_anything(check, plan):
    (finding,) = (each for each in check(plan).json["findings"] if each["rule"] == "role-value")
    assert finding["vpc"] == "aws_vpc.main"


def looped(body, levels, items):
    for name in "ABCDEF"[:levels]:
        body = {f"Fn::ForEach::{name}": [name, ref("Items"), {f"Key${{{name}}}": body}]}
    parameters = {"Items": {"Type": "CommaDelimitedList", "Default": ",".join(items)}}
    return {"Parameters": parameters, "Resources": {"Nodes": resource("LaunchTemplate", LaunchTemplateData=body)}}


@pytest.mark.parametrize(
    "template",
    [looped({"Value": "x"}, 4, map(str, range(100))), looped({"Value": "${B}" * 20_000}, 2, ["${A}" * 20_000])],
    ids=["many values", "long text"],
)
def test_loops_in_a_property_are_refused_at_the_limit(check, template):
    result = check(template)
    assert (
        result.status == 2
        and "Resources.Nodes.Properties.LaunchTemplateData: it takes more than the limit" in result.err
    )
    assert check(looped({"Value": "x"}, 2, map(str, range(50)))).status == 0
