"""What a plan marks as sensitive is in no format, and the verdict is the one that the unmarked plan gets."""

import json
from copy import deepcopy

import pytest

from kubetag.tags import ELB, KARPENTER_DISCOVERY
from tests.review.terraform.recorded import (
    PUBLIC,
    add,
    change,
    id_of,
    quiet,
    recorded,
    retag,
    snapshot,
    with_new_cluster,
)
from tests.review.terraform.tofu import add_cluster, moto_server, shop

SECRET = "marmalade"
SUBNET = PUBLIC[0]
WITHHELD = "The exact fix is not shown"


def mark(plan, address, side="after", **marks):
    change(plan, address)[f"{side}_sensitive"] = marks
    return plan


def named(address, name, tagged=False):
    """The account, with this Name on a resource."""
    account = snapshot(tagged)
    (raw,) = [r for r in account["Subnets"] + account["Vpcs"] if r.get("SubnetId", r["VpcId"]) == id_of(address)]
    raw["Tags"] = [*(tag for tag in raw["Tags"] if tag["Key"] != "Name"), {"Key": "Name", "Value": name}]
    return account


def misvalued(**tags):
    return retag(quiet(), SUBNET, {ELB: "wrong"} | tags)


@pytest.fixture
def hidden(judge):
    """`hidden(plan, edit)` shows that the plan gives the secret away, and no longer once `edit` has marked it."""

    def check(plan, edit, **options):
        options["flags"] = ["--list-unjudged"]
        plain, marked = judge(plan, **options), deepcopy(plan)
        assert SECRET in "".join(judge(plan, output="text", **options)[1:])
        edit(marked)
        for output in ("text", "markdown", "json"):
            result = judge(marked, output=output, **options)
            assert SECRET not in result.out + result.err and result.status == plain.status
            assert "((sensitive))" not in result.out
        if result.out:
            outlines = [[(f["rule"], f["severity"]) for f in each.json["findings"]] for each in (plain, result)]
            assert result.json["verdict"] == plain.json["verdict"] and outlines[0] == outlines[1]
            assert not any("(sensitive)" in each["fix"] for each in result.json["findings"])
        return result

    return check


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("marks", [{"tags": {"Name": True}}, {"tags_all": {"Name": True}}, {"tags": True}, True])
def test_a_mark_on_either_side_hides_the_new_name_and_the_one_in_the_account(hidden, side, marks):
    plan, account = misvalued(Name=f"new-{SECRET}"), named(SUBNET, f"drifted-{SECRET}")
    result = hidden(plan, lambda p: change(p, SUBNET).update({f"{side}_sensitive": marks}), account=account)
    assert f"{id_of(SUBNET)} (sensitive)" in result.out and ELB in result.out and SUBNET in result.out


@pytest.mark.parametrize("value", [SECRET, f" {SECRET} ", f"{SECRET}'s\n\"é\\ ${{x}}", f"{SECRET} " * 20])
@pytest.mark.parametrize("key", [ELB, "kubernetes.io/cluster/blue", KARPENTER_DISCOVERY])
def test_a_value_that_is_at_fault_is_hidden_however_it_is_quoted(hidden, key, value):
    hidden(retag(quiet(), SUBNET, {key: value}), lambda p: mark(p, SUBNET, tags={key: True}))


@pytest.mark.parametrize("key", ["kubernetes.io/cluster/", "kubernetes.io/clusters/"])
def test_the_keys_of_a_sensitive_map_are_hidden_but_not_a_live_cluster(hidden, key):
    plan = retag(quiet(), SUBNET, {key + SECRET: "shared", "Environment": "blue"})
    result = hidden(plan, lambda p: mark(p, SUBNET, tags=True))
    assert "blue" in {each["cluster"] for each in result.json["findings"]}


@pytest.mark.parametrize("section", ["planned_values", "prior_state", "resource_drift"])
def test_a_mark_in_another_part_of_the_plan_counts(hidden, section):
    marks = {"tags": {"Name": True}}
    state = {"root_module": {"child_modules": [{"resources": [{"address": SUBNET, "sensitive_values": marks}]}]}}
    drift = [{"address": SUBNET, "change": {"before_sensitive": marks}}]
    parts = {"planned_values": state, "prior_state": {"values": state}, "resource_drift": drift}
    hidden(misvalued(Name=SECRET), lambda p: p.update({section: parts[section]}))


@pytest.mark.parametrize(
    ("value", "references"), [(f"x{SECRET}x", ["local.tags"]), (f"{SECRET}-in-part", ["var.code"])]
)
def test_default_tags_made_from_a_sensitive_variable_are_hidden_with_their_old_value(hidden, value, references):
    plan = misvalued()
    vpc = change(plan, "aws_vpc.this")
    for side in ("before", "after"):
        vpc[side] |= {"tags": {}, "tags_all": {"Name": value}}
    plan["variables"]["code"] = {"value": SECRET if "local.tags" in references else f"{SECRET}-in-part-only"}
    plan["configuration"]["provider_config"]["aws"]["expressions"]["default_tags"] = [
        {"tags": {"references": references}}
    ]
    hidden(
        plan,
        lambda p: p["configuration"]["root_module"]["variables"].update(code={"sensitive": True}),
        account=named("aws_vpc.this", f"old-{SECRET}"),
    )


def test_a_single_tag_resource_hides_the_value_that_it_replaces(hidden):
    tag = {"resource_id": id_of("aws_vpc.this"), "key": "Name", "value": "next"}
    plan = add(misvalued(), "aws_ec2_tag.name", ["create"], after=tag)
    hidden(plan, lambda p: mark(p, "aws_ec2_tag.name", value=True), account=named("aws_vpc.this", SECRET))


def new_subnet(address, **values):
    after = {"vpc_id": id_of("aws_vpc.this"), "availability_zone": "us-east-1a", "cidr_block": "10.0.99.0/24"}
    return add(quiet(), address, ["create"], after=after | values, unknown={"id": True})


def test_a_for_each_key_that_is_the_secret_is_hidden(hidden):
    address = f'aws_subnet.edge["{SECRET}"]'
    plan = new_subnet(address, tags_all={"Name": SECRET, ELB: "true"})
    result = hidden(plan, lambda p: mark(p, address, tags_all={"Name": True}))
    assert r"aws_subnet.edge[\"(sensitive)\"]" in result.out


def test_an_attribute_is_hidden_in_what_is_not_judged_and_left_out_of_an_error(hidden, judge):
    plan = new_subnet("aws_subnet.edge", vpc_id=f"vpc-{SECRET}")
    assert "aws_subnet.edge" in hidden(plan, lambda p: mark(p, "aws_subnet.edge", vpc_id=True)).out
    error = judge(new_subnet("aws_subnet.edge", cidr_block=SECRET)).err
    assert "aws_subnet.edge: cidr_block must be an address block" in error and SECRET not in error


def test_a_tag_of_the_wrong_kind_is_not_quoted(judge):
    result = judge(new_subnet("aws_subnet.edge", tags_all={"Name": [SECRET]}))
    assert "aws_subnet.edge: tags_all: each value must be text" in result.err and SECRET not in result.err


def test_a_cluster_s_name_is_hidden(hidden):
    plan = with_new_cluster("other")
    change(plan, "aws_eks_cluster.shop")["after"]["name"] = SECRET
    hidden(plan, lambda p: mark(p, "aws_eks_cluster.shop", name=True))


def test_code_that_needs_the_secret_is_left_out_whole(hidden):
    policy = f"require: [{{match: {{ids: [{id_of(SUBNET)}]}}, tags: {{cost-centre: {SECRET}}}}}]"
    account = snapshot()
    next(each for each in account["Subnets"] if each["SubnetId"] == id_of(SUBNET))["Tags"].append(
        {"Key": "cost-centre", "Value": SECRET}
    )
    plan = retag(quiet(), SUBNET, {"cost-centre": "other"})
    result = hidden(plan, lambda p: mark(p, SUBNET, tags=True), account=account, policy=policy)
    (finding,) = result.json["findings"]
    assert "cost-centre=(sensitive)" in finding["problem"] and WITHHELD in finding["fix"]


def test_findings_that_differ_only_in_a_secret_keep_different_ids(hidden):
    plan, key = quiet(), "kubernetes.io/cluster/blue"
    for n, address in enumerate(PUBLIC):
        retag(plan, address, {key: f"{SECRET}-{n}"})
    result = hidden(plan, lambda p: [mark(p, address, tags={key: True}) for address in PUBLIC])
    assert len({each["id"] for each in result.json["findings"] if each["rule"] == "cluster-tag-value"}) == 2


def test_a_short_value_is_hidden_only_where_it_stands_as_a_value(judge):
    plan = mark(retag(quiet(), SUBNET, {ELB: "a"}), SUBNET, tags={ELB: True})
    out = judge(plan, output="text").out
    assert "is '(sensitive)' on" in out and "'a'" not in out and "a new" in out


def test_ordinary_words_under_a_mark_spoil_no_address_key_id_or_fix(judge):
    plan = recorded("strip")
    plain = judge(plan, account=snapshot(tagged=True)).json["findings"]
    words = ["network", "aws_subnet", "internal", "1", "shared", "blue", id_of(SUBNET), "us-east-1a"]
    add(plan, "aws_ssm_parameter.copy", ["create"], after={"value": words})
    marked = judge(mark(plan, "aws_ssm_parameter.copy", value=True), account=snapshot(tagged=True)).json["findings"]
    fields = ("addresses", "resources", "cluster", "fix", "problem")
    assert plain and [[f[k] for k in fields] for f in marked] == [[f[k] for k in fields] for f in plain]


@pytest.mark.parametrize("output", ["text", "json"])
def test_an_export_hides_the_names_in_its_comments(offline, tmp_path, output):
    private = 'aws_subnet.private["a"]'
    plan = retag(quiet(), 'aws_subnet.private["b"]', {"kubernetes.io/role/internal-elb": "1"})
    policy = "subnets: [{match: {tags: {Name: 'private-*'}}, roles: [internal-elb]}]"
    outs = []
    for marks in ({}, {"Name": True}):
        (tmp_path / "plan.json").write_text(json.dumps(mark(plan, private, tags=marks)))
        words = ("export", "terraform", "--mode", "enforce", "--terraform-plan", "plan.json", "--format", output)
        outs.append(offline(*words, account=named(private, f"private-{SECRET}"), policy=policy).out)
    assert SECRET in outs[0] and outs[1] == outs[0].replace(f"private-{SECRET}", "(sensitive)")


@pytest.mark.terraform
def test_opentofu_s_own_marks_are_understood(cli, tmp_path):
    with moto_server():
        tofu = shop(tmp_path / "shop")
        main = tofu.folder / "main.tf"
        main.write_text(
            main.read_text().replace('variable "public_tags" {', 'variable "public_tags" {\n  sensitive = true')
        )
        tofu.plan(public_tags={ELB: "1", "Name": f"old-{SECRET}"})
        tofu.run("apply", "tfplan")
        add_cluster("blue")
        result = cli("check", "--terraform-plan", tofu.plan(public_tags={ELB: SECRET, "Name": f"new-{SECRET}"}))
    assert result.status == 1 and "(sensitive)" in result.out and SECRET not in result.out + result.err
