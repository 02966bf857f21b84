"""A value of the wrong type, at any place in a plan or a template, is judged or refused by name."""

import json
import re
from copy import deepcopy

import pytest

from kubetag import api
from kubetag.errors import BadInput
from kubetag.tags import ELB
from tests.builders import BLUE, PRIVATE, tag_list
from tests.review.cloudformation.shop import NET, cluster, deployed, ref, resource
from tests.review.terraform.networks import Plan, network

PYTHONS_WORDS = re.compile(
    r"object (has|is)|unhashable|NoneType|not supported|operand|indices|unpack|expected str|'(int|str|list|dict|bool)'"
)


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, each in inner:
        yield (*path, key)
        yield from places(each, (*path, key))


def replaced(document, path, value):
    copy = holder = deepcopy(document)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return copy


def plan():
    role, tag = {"tags": {ELB: "1"}, "tags_all": {ELB: "1"}}, {"key": BLUE, "value": "owned"}
    route = {"cidr_block": "0.0.0.0/0", "gateway_id": "igw-1"}
    auto_mode = {"kubernetes_network_config": [{"elastic_load_balancing": [{"enabled": True}]}]}
    result = network([{ELB: "1"}], [], hide=["vpc"], within='net["a"]')
    result.add("aws_subnet.old", {"id": PRIVATE[0]}, "update", {"id": PRIVATE[0]} | role, {"tags_all": True})
    result.add("aws_route_table.old", {"route": [route]}, "update", {"id": "rtb-nat", "route": []}, {"route": [{}]})
    result.add("aws_ec2_tag.x", tag, "delete create", tag | {"resource_id": PRIVATE[0]}, resource_id="module.net.id")
    result.add("aws_eks_cluster.x", auto_mode | {"name": "green", "vpc_config": [{"subnet_ids": PRIVATE}]})
    result.add(
        "aws_autoscaling_group.x", {"vpc_zone_identifier": PRIVATE, "tag": [tag], "launch_template": [{"id": "x"}]}
    )
    result.add("awscc_ec2_subnet.x", {"tags": [tag]}, "update", {"id": PRIVATE[1], "tags": [tag]}, {"tags": [{}]})
    result.add("data.aws_vpc.x", actions="read", id="var.id")
    result.module(["net"])["outputs"] = {"id": {"expression": {"references": ["var.id"]}}}
    result.call(result.module([]), "net")["expressions"] = {"id": {"references": ["each.value"]}}
    result.module([])["variables"] = {"id": {"sensitive": True}}
    defaults = {"expressions": {"default_tags": [{"tags": {"constant_value": {"Team": "web"}}}]}}
    result["configuration"]["provider_config"] = {"": defaults}
    state = {"root_module": {"resources": [{"address": "a.b", "values": {}}], "child_modules": [{}]}}
    deferred = [{"resource_change": {"address": "a.b"}}]
    return dict(result, planned_values=state, variables={"id": {"value": "x"}}, deferred_changes=deferred)


def template():
    specifications = {"TagSpecifications": [{"ResourceType": "instance", "Tags": tag_list({BLUE: "owned"})}]}
    group = {"VPCZoneIdentifier": [ref("PrivA")], "LaunchTemplate": {"LaunchTemplateId": ref("Launch")}}
    output = {"Fn::GetStackOutput": {"StackName": "base", "OutputName": "Id"}}
    result = NET.without("PubB", "PubBLink", "PrivB", "PrivBLink").put(
        Cluster=cluster("green", [output]),
        Launch=resource("LaunchTemplate", LaunchTemplateData=specifications),
        Group=resource("AWS::AutoScaling::AutoScalingGroup", **group),
        Inner=resource("AWS::CloudFormation::Stack", TemplateURL="gone.json", Parameters={"A": "b"}),
        **{"Fn::ForEach::X": ["X", ["a"], {"T${X}": resource("Custom::Tags", Key=ELB)}]},
    )
    result = result.tag(
        ["PubA"], {"Fn::Join": ["/", ["a", ref("Open")]]}, {"Fn::If": ["Is", {"Fn::Sub": "${Open}"}, "b"]}
    )
    result = result.set("PrivateRoute", RouteTableId={"Fn::ImportValue": "x"}).mark("Nat", Condition="Is")
    return result.having(
        Parameters={"Open": {"Type": "String"}},
        Conditions={"Is": {"Fn::Equals": [ref("Open"), "a"]}, "Yes": {"Fn::Equals": ["a", "a"]}},
        Outputs={"Id": {"Value": "x", "Condition": "Is", "Export": {"Name": "y"}}},
    )


WRONG = [7, "x", True, None, [7], [[]], {"a": 7}]
CASES = [(plan, value) for value in WRONG] + [(template, value) for value in (*WRONG, {"Condition": "Yes"})]


@pytest.mark.parametrize(("make", "value"), CASES, ids=[f"{make.__name__} {value}" for make, value in CASES])
def test_no_wrong_type_ends_in_a_traceback_or_in_pythons_words(tmp_path, make, value):
    (tmp_path / "account.json").write_text(json.dumps(deployed().snapshot))
    survey, path = api.read(api.parse_policy(""), snapshots=[tmp_path / "account.json"]), tmp_path / "change.json"
    document, refused, faults = make(), 0, []
    for place in places(document):
        path.write_text(json.dumps(replaced(document, place, value)))
        try:
            api.review(survey, api.read_plan(path) if make is plan else api.read_templates(path, "net")).to_json()
        except BadInput as error:
            refused += 1
            faults += [(place, str(error))] if PYTHONS_WORDS.search(str(error)) else []
        except Exception as error:
            faults.append((place, repr(error)))
    assert refused and not faults, "\n".join(map(str, faults))


def test_the_message_names_the_resource_and_the_attribute(tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps(Plan().add("aws_subnet.a", {"availability_zone": 1})))
    with pytest.raises(BadInput, match=r"aws_subnet\.a: availability_zone must be text"):
        api.read_plan(tmp_path / "plan.json")
