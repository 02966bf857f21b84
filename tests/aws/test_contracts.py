"""Reads where AWS answers otherwise than moto, and those that are made only on demand."""

import copy
import json
from urllib.parse import quote

import boto3
import botocore.session
import pytest
from botocore.loaders import Loader

from kubetag.aws.deletable import read_deletable
from kubetag.aws.read_access import try_reads
from kubetag.estate.model import Source
from kubetag.plan import make_plan
from kubetag.policy.model import Policy
from kubetag.rules.book import coverage
from kubetag.rules.memory import NOTHING
from tests.aws.wire import ACCOUNT, Wire
from tests.builders import BLUE, NOW, Network, tag_list, tagged
from tests.keys import ELB, LEGACY

NEWER = {
    "Subnet": ("NetworkFirewallConnectivityType", "BlockPublicAccessStates"),
    "DescribeInstancesRequest": ("IncludeManagedResources",),
}
ROLE = f"arn:aws:iam::{ACCOUNT}:role/masters"


def serving(net, **options):
    wire = Wire(**options)
    for key in ("Vpcs", "Subnets", "RouteTables", "SecurityGroups", "AutoScalingGroups"):
        wire.items[key] = net.snapshot[key]
    wire.cluster("blue")
    return wire


@pytest.fixture
def wire():
    return serving(tagged().group("nodes", {BLUE: "owned"}))


@pytest.fixture(scope="module")
def old_sdk():
    """A session whose model of EC2 lacks the newer fields."""

    class OldLoader(Loader):
        def load_service_model(self, service_name, type_name, api_version=None):
            model = super().load_service_model(service_name, type_name, api_version)
            if (service_name, type_name) != ("ec2", "service-2"):
                return model
            shapes = dict(model["shapes"])
            for shape, fields in NEWER.items():
                shapes[shape] = copy.deepcopy(shapes[shape])
                for field in fields:
                    del shapes[shape]["members"][field]
            return model | {"shapes": shapes}

    session = botocore.session.Session()
    session.register_component("data_loader", OldLoader())
    return boto3.Session(botocore_session=session)


def plan(wire):
    return make_plan(wire.read().vpcs[0], Policy(), NOW, NOTHING)


def auto_mode_node(wire):
    wire.instance(1, {"eks:eks-cluster-name": "blue"})
    wire.managed["Reservations"].append(wire.items["Reservations"].pop())


def test_the_hidden_instances_of_auto_mode_are_asked_for(wire):
    auto_mode_node(wire)
    assert [node.id for node in wire.read().vpcs[0].clusters[0].nodes] == ["i-1"]
    assert "SdkLacks" not in wire.snapshot


def test_an_old_sdk_reads_what_it_can_infers_no_elb_and_says_so(old_sdk):
    net = tagged().subnet("pub-c", "igw")
    assert [change.resource for change in plan(serving(net)).changes] == ["subnet-pub-c"]
    wire = serving(net, session=old_sdk)
    auto_mode_node(wire)
    made = plan(wire)
    assert (made.changes, made.vpc.nodes, made.vpc.read.failed) == ([], (), {})
    assert {finding.rule: finding.severity for finding in made.findings}["sdk-too-old"] == "warning"
    assert wire.snapshot["SdkLacks"] == ["inbound-blocking", "managed-instances"]


@pytest.mark.parametrize(
    ("net", "expected"),
    [
        (tagged().eks(), ["info"]),
        (tagged(), []),
        (Network().subnet("priv-a", "transit").eks(), []),
        (Network().subnet("priv-a", "transit").eks(auto_mode=True), ["info"]),
    ],
)
def test_an_old_sdk_is_reported_only_where_it_may_hide_something(net, expected):
    net.snapshot["SdkLacks"] = ["inbound-blocking", "managed-instances"]
    assert [finding.severity for finding in net.findings("sdk-too-old")] == expected


def blocking(mode):
    return {"BlockPublicAccessStates": {"InternetGatewayBlockMode": mode}}


@pytest.mark.parametrize(
    ("subnet", "vpc", "drops"),
    [
        ({"NetworkFirewallConnectivityType": "outbound-only"}, {}, True),
        (blocking("block-ingress"), {}, True),
        (blocking("block-bidirectional"), {}, True),
        ({}, blocking("block-ingress"), True),
        (blocking("off"), blocking("block-ingress"), False),
        ({}, {}, False),
    ],
)
def test_a_subnet_that_drops_inbound_connections_gets_no_elb_whatever_its_routes(subnet, vpc, drops):
    net = tagged().subnet("pub-c", "igw", **subnet)
    net["vpc-1"].update(vpc)
    written = [(change.resource, change.key) for change in plan(serving(net)).changes]
    assert written == ([] if drops else [("subnet-pub-c", ELB)])


@pytest.mark.parametrize(
    ("message", "failed"),
    [
        (f"Account {ACCOUNT} is not authorized to use this service", set()),
        (f"User: {ROLE} is not authorized to perform: eks:ListFargateProfiles on resource: blue", {Source.FARGATE}),
    ],
)
def test_a_region_without_fargate_is_no_failure_but_a_denial_is(wire, message, failed):
    wire.fail("eks.ListFargateProfiles", "AccessDeniedException", message=message)
    assert wire.read(everything=True).read.failed.keys() == failed
    assert bool(try_reads(wire.aws).errors["eks:ListFargateProfiles"]) == bool(failed)


@pytest.mark.parametrize(
    ("tags", "groups", "kept"),
    [
        ({BLUE: "owned"}, [], True),
        ({}, ["sg-nodes"], True),
        ({"aws:autoscaling:groupName": "pool"}, [], True),
        ({"aws:autoscaling:groupName": "web"}, ["sg-web"], False),
    ],
)
def test_an_instance_is_kept_only_if_something_ties_it_to_a_cluster(wire, tags, groups, kept):
    group(wire, running=1)
    wire.instance(1, tags, groups)
    wire.read()
    assert bool(wire.snapshot["Reservations"]) == kept


def group(wire, running):
    instances = [{"InstanceId": "i-1"}] * running
    fields = {"VPCZoneIdentifier": "subnet-priv-a", "DesiredCapacity": 1, "Instances": instances}
    wire.items["AutoScalingGroups"].append({"AutoScalingGroupName": "pool", "Tags": tag_list({BLUE: "owned"})} | fields)
    refusal = {"StatusCode": "Failed", "StatusMessage": f"'{BLUE}' is not a valid tag key."}
    wire.items["Activities"] = [{"AutoScalingGroupName": "pool"} | refusal] * 3
    wire.metadata_defaults = {"InstanceMetadataTags": "enabled"}


LAUNCH_READS = {
    "autoscaling.DescribeScalingActivities": Source.ACTIVITIES,
    "ec2.GetInstanceMetadataDefaults": Source.METADATA_DEFAULTS,
}


@pytest.mark.parametrize(("running", "calls", "rules"), [(1, 0, []), (0, 1, ["group-launch-rejected"])])
def test_why_a_group_launches_nothing_is_read_only_when_it_is_short(wire, running, calls, rules):
    group(wire, running)
    assert [finding.rule for finding in plan(wire).findings] == rules
    assert [len(wire.queries(call)) for call in LAUNCH_READS] == [calls, calls]
    assert wire.snapshot.get("AccountLevel") == (wire.metadata_defaults if calls else None)


@pytest.mark.parametrize(("call", "source"), LAUNCH_READS.items())
def test_a_denied_read_of_launches_leaves_that_rule_unknown_and_doctor_names_it(wire, call, source):
    group(wire, running=0)
    wire.fail(call, "AccessDenied")
    read = wire.read().read
    assert (read.failed.keys(), coverage(read, Policy()).unknown.keys()) == ({source}, {"group-launch-rejected"})
    assert [action for action, error in try_reads(wire.aws).errors.items() if error] == [call.replace(".", ":")]


def test_a_group_deleted_after_the_listing_does_not_fail_the_read(wire):
    group(wire, running=0)
    wire.fail("autoscaling.DescribeScalingActivities", "ValidationError")
    assert wire.read().read.failed == {}


def control_plane(wire, decision):
    profile = {"Arn": f"arn:aws:iam::{ACCOUNT}:instance-profile/masters"}
    wire.instance(1, {LEGACY: "shop", "k8s.io/role/master": "1"}, IamInstanceProfile=profile)
    wire.items["InstanceProfiles"] = [profile | {"Roles": [{"Arn": ROLE}]}]
    wire.items["EvaluationResults"] = [{"EvalActionName": "ec2:DescribeSubnets", "EvalDecision": decision}]


@pytest.mark.parametrize(("decision", "listed"), [("allowed", 0), ("implicitDeny", 2)])
def test_roles_are_listed_only_after_a_denial_and_only_a_controllers_is_kept(wire, decision, listed):
    control_plane(wire, decision)
    trust = {"Action": "sts:AssumeRoleWithWebIdentity", "Condition": "kube-system:aws-cloud-controller-manager"}
    wire.items["Roles"] = [{"Arn": f"{ROLE}{n}"} for n in range(1000)]
    wire.items["Roles"].append({"Arn": f"{ROLE}.sa.shop", "AssumeRolePolicyDocument": quote(json.dumps(trust))})
    assert "missing-permission" not in {finding.rule for finding in plan(wire).findings}
    assert (len(wire.queries("iam.ListRoles")), len(wire.snapshot.get("Roles", ()))) == (listed, min(listed, 1))


@pytest.mark.parametrize("call", ["iam.ListInstanceProfiles", "iam.SimulatePrincipalPolicy", "iam.ListRoles"])
def test_a_denied_read_of_iam_leaves_only_that_rule_unknown(wire, call):
    control_plane(wire, "implicitDeny")
    wire.fail(call, "AccessDenied")
    assert coverage(wire.read().read, Policy()).unknown.keys() == {"missing-permission"}


def test_a_teardown_finds_each_resource_once_by_any_of_the_clusters_tags_and_hidden_interfaces_too(wire):
    tags = [{BLUE: "owned", LEGACY: "blue"}] * 101 + [{LEGACY: "blue"}, {"elbv2.k8s.aws/cluster": "blue"}]
    wire.items[Source.TAGGED] = [
        {"ResourceARN": f"arn:{n}", "Tags": tag_list(each)} for n, each in enumerate([*tags, {LEGACY: "green"}])
    ]
    wire.managed[Source.INTERFACES] = [{"NetworkInterfaceId": "eni-1", "VpcId": "vpc-1"}]
    wire.items[Source.INTERFACES] = [{"NetworkInterfaceId": "eni-2", "VpcId": "vpc-2"}]
    snapshot = {}
    read_deletable(wire.aws, snapshot, ["blue"], ["vpc-1"])
    assert [each["ResourceARN"] for each in snapshot[Source.TAGGED]] == [f"arn:{n}" for n in range(103)]
    assert snapshot[Source.INTERFACES] == [{"NetworkInterfaceId": "eni-1", "VpcId": "vpc-1"}]
