"""What is not judged keeps a template from passing only if it could change a subnet that is in use."""

import pytest

from kubetag.tags import ELB, INTERNAL_ELB, cluster_key
from tests.builders import ACCOUNT, BLUE, PRIVATE, PUBLIC, tag_list, tagged
from tests.review.cloudformation.shop import IDS, NET, Template, cluster, deployed, empty_account, ref, resource, subnet
from tests.review.cloudformation.test_expressions import DECLARED, nested
from tests.review.terraform.recorded import blocked, remedies, unjudged, worse

IMPORTED, NOTHING = {"Fn::ImportValue": "elsewhere"}, ref("AWS::NoValue")
COST = {"Key": "Cost", "Value": "1"}
TAGGER = '{"action":"createTags","Resources":["%s"]}'
RISKS = {
    "a label's value": (NET.tag(["PubA"], "Cost", IMPORTED), []),
    "the end of a label's key": (DECLARED.tag(["PubA"], {"Fn::Sub": "team/${Open}"}, "1"), []),
    "the end of a cluster's key": (DECLARED.tag(["PubA"], {"Fn::Sub": "kubernetes.io/cl${Open}"}, "1"), PUBLIC[:1]),
    "whether there is a label": (
        DECLARED.set("PubA", Tags=[{"Key": ELB, "Value": "1"}, {"Fn::If": ["IsOpen", COST, NOTHING]}]),
        [],
    ),
    "whether there is a role": (
        DECLARED.set("PubA", Tags=[{"Fn::If": ["IsOpen", {"Key": ELB, "Value": "1"}, NOTHING]}]),
        PUBLIC[:1],
    ),
    "whether a subnet stays": (DECLARED.mark("PubA", Condition="IsOpen"), PUBLIC[:1]),
    "whether the gateway stays": (DECLARED.mark("Gateway", Condition="IsOpen"), PUBLIC),
    "whether it stays attached": (DECLARED.mark("Attachment", Condition="IsOpen"), PUBLIC),
    "which of two tables": (
        DECLARED.set("PubALink", RouteTableId={"Fn::If": ["IsOpen", ref("PublicTable"), ref("PrivateTable")]}),
        PUBLIC[:1],
    ),
    "which of two private tables": (
        DECLARED.set("PrivALink", RouteTableId={"Fn::If": ["IsOpen", "rtb-main", ref("PrivateTable")]}),
        [],
    ),
    "a peer's block": (
        NET.put(
            X=resource(
                "Route", RouteTableId=ref("PublicTable"), DestinationCidrBlock=IMPORTED, TransitGatewayId="tgw-1"
            )
        ),
        [],
    ),
    "a macro": (NET.having(Transform="Rewrite"), PRIVATE + PUBLIC),
    "a tagger of a subnet": (NET.put(X=resource("Custom::AWS", Create=TAGGER % PUBLIC[1])), PUBLIC[1:]),
    "a tagger of a group": (NET.put(X=resource("Custom::AWS", Create=TAGGER % "sg-1")), []),
    "a tagger of anything": (NET.put(X=resource("Custom::Tags", Ids=IMPORTED, Key=ELB)), PRIVATE + PUBLIC),
    "a tagger given the VPC": (NET.put(X=resource("Custom::Tags", Vpc=ref("Vpc"), Key=ELB)), PRIVATE + PUBLIC),
    "a tagger's function": (NET.put(X=resource("Custom::Tags", ServiceToken=IMPORTED, Id="sg-1", Key=ELB)), []),
    "a call that replaces a route": (NET.put(X=resource("Custom::AWS", Do="replaceRoute", In="rtb-igw")), PUBLIC),
    "which arm of the tags": (
        DECLARED.set("PubA", Tags={"Fn::If": ["IsOpen", tag_list({ELB: "1"}), [*tag_list({ELB: "1"}), COST]]}),
        [],
    ),
    "a nested stack given a table": (NET.put(X=nested("gone.json")).set("X", Parameters={"T": "rtb-igw"}), PUBLIC),
    "a new nested stack": (NET.put(X=nested("gone.json")).set("X", Parameters={"Subnet": ref("PubA")}), []),
}


@pytest.mark.parametrize(("template", "at_risk"), RISKS.values(), ids=RISKS)
def test_it_is_no_pass_exactly_if_a_subnet_in_use_is_at_risk(judge, template, at_risk):
    assert sorted({each for ids in blocked(judge(template)).values() for each in ids}) == at_risk
    assert judge(template, "--allow-unjudged").status == judge(template, previous=template).status == 0


def test_a_nested_stack_that_holds_the_network_and_cannot_be_read_is_no_pass_if_it_changes(judge):
    old, new = (Template(Resources={"Net": nested(f"https://code.s3.amazonaws.com/{n}.json")}) for n in "12")
    account = deployed("net-Net-1ABCDEFGHIJKL")
    assert blocked(judge(new, previous=old, account=account)) == {"Net": PRIVATE + PUBLIC}
    assert blocked(judge(old, previous=old, account=account)) == {}


def test_the_output_says_which_parameter_to_pass(judge):
    template = DECLARED.tag(["PubA"], ELB, ref("Open"))
    assert remedies(judge(template)) == {"PubA": "Pass --parameter Open=VALUE."}
    assert [judge(template, "--parameter", f"Open={value}").status for value in ("1", "no")] == [0, 1]


def test_a_required_tag_that_an_update_may_strip_counts_like_a_role(judge):
    account = deployed().tag([*PRIVATE, "vpc-1"], {"Tier": "apps"})
    policy = "require: [{match: {ids: [subnet-priv-a]}, tags: {Tier: apps}}]"
    options = {"previous": None, "account": account, "policy": policy}
    assert blocked(judge(NET, previous=None, account=account)) == {}
    assert blocked(judge(NET, **options)) == {"PrivA": PRIVATE[:1]}
    assert judge(NET, "--allow-unjudged", **options).status == 0
    assert blocked(judge(NET.tag(["PrivA"], "Tier", "apps"), **options)) == {}


def output(name, **more):
    return {"Fn::GetStackOutput": {"StackName": "base", "OutputName": name} | more}


def reroute(table):
    return Template(Resources={"X": resource("SubnetRouteTableAssociation", SubnetId=PUBLIC[0], RouteTableId=table)})


def test_a_weak_reference_of_cdks_is_followed_in_a_snapshot(judge):
    def check(table, **more):
        template = reroute(output(f"PublishOutputRef{table}0123ABCD", **more))
        return judge(template, previous=None, account=deployed("base"))

    assert worse(check("PrivateTable", Region="us-east-1"))["role-route-mismatch"] == ["X"]
    assert worse(check("PublicTable", RoleArn=f"arn:aws:iam::{ACCOUNT}:role/read")) == {}
    for elsewhere in ({"Region": "eu-west-1"}, {"RoleArn": "arn:aws:iam::210987654321:role/read"}):
        assert blocked(check("PublicTable", **elsewhere)) == {"X": PUBLIC[:1]}
    assert "the output PublishOutputRefOther0123ABCD of the stack base" in unjudged(check("Other"))["X"]


@pytest.mark.parametrize(("table", "status"), [("PublicTable", 0), ("PrivateTable", 1)])
def test_a_weak_reference_is_followed_to_another_stack_of_the_assembly(cli, save, table, status):
    stacks = {"base": NET.having(Outputs={"Table": {"Value": ref(table)}}), "edge": reroute(output("Table"))}
    kind = "aws:cloudformation:stack"
    artifacts = {name: {"type": kind, "properties": {"templateFile": f"{name}.json"}} for name in stacks}
    for name, content in {"manifest": {"artifacts": artifacts}, **stacks}.items():
        save(f"out/{name}.json", content)
    result = cli("check", "--cloudformation", "out", "--snapshot", save("a.json", deployed("base").snapshot))
    assert result.status == status and "0 things not judged" in result.out


ZONES = {"Parameters": {"Zones": {"Type": "List<AWS::EC2::AvailabilityZone::Name>"}, "Name": {"Type": "String"}}}


def by_parameter(a=0, b=1):
    template = NET.having(**ZONES)
    for name, index in {"PubA": a, "PubB": b, "PrivA": 0, "PrivB": 1}.items():
        template = template.set(name, AvailabilityZone={"Fn::Select": [index, ref("Zones")]})
    return template


@pytest.mark.parametrize(
    ("template", "rule"),
    [
        (by_parameter(), None),
        (by_parameter().tag(["PubA", "PubB"], {"Fn::Sub": "kubernetes.io/cluster/${Name}"}, "shared"), None),
        (by_parameter(b=0), "discovery-fails"),
        (by_parameter().tag(["PubB"], ELB, "true"), "role-value"),
        (by_parameter().tag(["PrivA"], ELB, "1"), "role-route-mismatch"),
        (
            by_parameter()
            .tag(["PubB"], ELB, None)
            .tag(["PubB"], {"Fn::Sub": "kubernetes.io/cluster/${Name}"}, "shared"),
            "discovery-fails",
        ),
    ],
    ids=["healthy", "an unknown cluster", "one zone twice", "value", "tier", "a cluster's key is no role"],
)
def test_zones_that_come_from_a_parameter_hide_no_mistake(judge, template, rule):
    found = worse(judge(template, previous=None, account=empty_account()))
    assert rule in found if rule else found == {}


def test_routes_that_a_loop_may_make_are_not_missed(judge):
    link = resource("SubnetRouteTableAssociation", SubnetId={"Ref": "Pub${N}"}, RouteTableId=ref("PublicTable"))
    bare = DECLARED.without("PubALink", "PubBLink")
    looped = bare.put(**{"Fn::ForEach::Links": ["N", ref("Open"), {"Link${N}": link}]})
    assert worse(judge(looped, previous=None, account=empty_account())) == {}
    assert "role-route-mismatch" in worse(judge(bare, previous=None, account=empty_account()))


THIRD = {"Fn::Select": [2, {"Fn::Split": [",", "us-east-1a,us-east-1b"]}]}


@pytest.mark.parametrize(
    "template",
    [
        DECLARED.put(New=subnet("a", 9, {})).set("New", AvailabilityZone={"Fn::If": ["IsOpen", THIRD, "us-east-1a"]}),
        DECLARED.put(New=subnet("a", 9, {})).set("New", AvailabilityZone=THIRD).mark("New", Condition="IsOpen"),
    ],
    ids=["an arm", "a resource"],
)
def test_what_an_unknown_condition_guards_is_not_evaluated_as_if_taken(judge, template):
    result = judge(template)
    assert worse(result) == {} and "the parameter Open" in unjudged(result)["New"]
    assert "asks for item 2" in judge(template, "--parameter", "Open=yes").err


FORGE = tag_list({cluster_key("forge"): "owned"})
GROUP = "AWS::AutoScaling::AutoScalingGroup"


@pytest.mark.parametrize(
    "resources",
    [
        {"X": resource(GROUP, VPCZoneIdentifier=PRIVATE, Tags=FORGE)},
        {
            "X": resource(GROUP, VPCZoneIdentifier=PRIVATE, LaunchTemplate={"LaunchTemplateId": ref("L")}),
            "L": resource(
                "LaunchTemplate",
                LaunchTemplateData={"TagSpecifications": [{"ResourceType": "instance", "Tags": FORGE}]},
            ),
        },
    ],
    ids=["its tag", "its launch template"],
)
def test_a_cluster_that_arrives_as_auto_scaling_groups_is_judged(judge, resources):
    for_blue = tagged().eks("blue").tag([*PUBLIC, *PRIVATE], {BLUE: "shared"})
    assert "X" in worse(judge({"Resources": resources}, previous=None, account=for_blue))["discovery-fails"]
    assert worse(judge({"Resources": resources}, previous=None, account=tagged().eks("blue"))) == {}


@pytest.mark.parametrize(("subnets", "is_ours"), [([IDS["PrivA"]], True), (["subnet-far"], False)])
def test_a_deleted_cluster_in_other_subnets_is_a_namesake(judge, subnets, is_ours):
    result = judge(NET.tag(["PrivA"], INTERNAL_ELB, None), previous=NET.put(Old=cluster("blue", subnets)))
    assert ("discovery-fails" not in worse(result)) == is_ours


@pytest.mark.parametrize(
    "unread",
    [NET.having(Transform="Rewrite"), NET.put(X=nested("gone.json")).set("X", Parameters={"T": ref("PublicTable")})],
)
def test_code_that_was_not_read_excuses_no_edit_that_was(judge, unread):
    assert "discovery-fails" in worse(judge(unread.without("PublicRoute"), "--allow-unjudged"))


def test_a_nested_stack_that_is_given_only_the_vpc_hides_no_mistake_in_a_new_network(judge):
    template = NET.tag(["PubA"], ELB, None).put(X=nested("gone.json")).set("X", Parameters={"Vpc": ref("Vpc")})
    assert "discovery-fails" in worse(judge(template, previous=None, account=empty_account()))


def test_a_role_that_neither_arm_has_is_stripped(judge):
    assert "tag-stripped" in worse(judge(DECLARED.set("PubA", Tags={"Fn::If": ["IsOpen", [COST], NOTHING]})))


def either(yes, no):
    return {"Fn::If": ["IsOpen", yes, no]}


ARMS = {
    "of a value": lambda key, *values: [{"Key": key, "Value": either(*values)}],
    "within an arm": lambda key, yes, no: [{"Key": key, "Value": either(yes, either(yes, no))}],
    "of a tag": lambda key, *values: [either(*({"Key": key, "Value": each} for each in values))],
    "of the list": lambda key, *values: either(*(tag_list({key: each}) for each in values)),
}


@pytest.mark.parametrize("tags", ARMS.values(), ids=ARMS)
@pytest.mark.parametrize(
    ("key", "other", "rule"),
    [
        (ELB, "yes", "role-value"),
        (ELB, "1", None),
        (ELB, "", None),
        (ELB, IMPORTED, None),
        (BLUE, "yes", "cluster-tag-value"),
        (BLUE, "owned", None),
        (BLUE, "member", None),
    ],
)
def test_a_value_fails_only_if_it_is_wrong_in_every_arm(judge, tags, key, other, rule):
    template = DECLARED.put(New=subnet("a", 9, {})).set("New", Tags=tags(key, "true", other))
    result = judge(template, previous=None, account=empty_account())
    assert rule in worse(result) if rule else result.status == 0


def test_a_value_that_was_wrong_in_every_arm_already_is_not_new(judge):
    template = DECLARED.tag(["PubA"], ELB, either("true", "yes"))
    assert judge(template, previous=template, account=deployed().tag(PUBLIC[:1], {ELB: "yes"})).status == 0


def test_a_route_that_leaves_an_unknown_table_is_no_pass(judge):
    old = Template(Resources={"X": NET["Resources"]["PublicRoute"]}).set("X", RouteTableId=IMPORTED, GatewayId="igw-1")
    assert blocked(judge(old.set("X", RouteTableId="rtb-main"), previous=old, account=deployed("base"))) == {
        "X": PUBLIC
    }


@pytest.mark.parametrize(("table", "at_risk"), [("rtb-nat", {"X": PUBLIC[:1]}), ("rtb-igw", {})])
def test_a_nested_stack_is_judged_though_its_condition_is_unknown(judge, save, table, at_risk):
    template = DECLARED.put(X=nested(save("inner.json", reroute(table)))).mark("X", Condition="IsOpen")
    assert blocked(judge(template)) == at_risk


def test_a_loop_over_unknown_subnets_that_gives_them_routes_is_no_pass(judge):
    def check(body):
        loop = {"Fn::ForEach::X": ["N", ref("Open"), {"X${N}": body}]}
        return blocked(judge(DECLARED.having(Resources=loop), previous=None, account=deployed("base")))

    assert check(reroute("rtb-nat")["Resources"]["X"]) == {"Fn::ForEach::X": PRIVATE + PUBLIC}
    assert check(resource("AWS::SNS::Topic")) == {}


def test_a_link_that_goes_beside_a_loop_is_no_pass(judge):
    new = DECLARED.having(Resources={"Fn::ForEach::X": ["N", ref("Open"), {"T${N}": resource("AWS::SNS::Topic")}]})
    old = new.put(**reroute("rtb-igw")["Resources"])
    assert blocked(judge(new, previous=old, account=deployed("base"))) == {"Fn::ForEach::X": PUBLIC[:1]}
