import json
from pathlib import Path

import pytest

from kubetag.api import BadInput
from kubetag.aws.cloudtrail import WATCHED, parse_event
from kubetag.sandbox.calls import TERRAFORM, Caller

SAMPLES = {
    path.name: json.loads(path.read_text()) for path in sorted((Path(__file__).parents[2] / "events").glob("*.json"))
}
BALANCERS = "elasticloadbalancing"


def test_there_is_a_sample_for_each_call_that_is_heard():
    sampled = {(event["source"].removeprefix("aws."), event["detail"]["eventName"]) for event in SAMPLES.values()}
    assert sampled == {(service, name) for service, names in WATCHED.items() for name in names}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_names_a_resource_and_its_caller(name):
    hint = parse_event(SAMPLES[name])
    assert (hint.ignored, hint.account, hint.region) == (None, "123456789012", "us-east-1")
    assert hint.resources
    assert hint.actor.who.startswith("arn:aws:sts::")


@pytest.mark.parametrize("junk", [None, {}, [], "text", 7, {"omitted": "true"}, {"resourcesSet": {"items": [None, 1]}}])
def test_parameters_of_any_shape_are_survived(junk):
    for event in SAMPLES.values():
        record = event["detail"] | {"requestParameters": junk, "responseElements": junk, "userIdentity": junk}
        assert parse_event(record).resources == ()


@pytest.mark.parametrize("tag_set", [{}, {"tagSet": None}, {"tagSet": {}}])
def test_a_delete_with_no_keys_touches_every_tag(tag_set):
    event = TERRAFORM.event("ec2", "DeleteTags", {"resourcesSet": {"items": [{"resourceId": "subnet-1"}]}} | tag_set)
    hint = parse_event(event)
    assert hint.ignored is None
    assert hint.touches("subnet-1", "kubernetes.io/role/elb")


def test_a_classic_load_balancer_is_named_by_its_arn_in_the_events_partition():
    event = Caller("a", "b", region="cn-north-1").event(BALANCERS, "CreateLoadBalancer", {"loadBalancerName": "web"})
    assert parse_event(event).resources == ("arn:aws-cn:elasticloadbalancing:cn-north-1:123456789012:loadbalancer/web",)


def test_the_account_and_region_come_from_the_envelope():
    event = TERRAFORM.create_subnet("vpc-1", "subnet-1")
    event["detail"] |= {"recipientAccountId": "999999999999", "awsRegion": "eu-west-1"}
    assert parse_event(event)[1:3] == ("123456789012", "us-east-1")


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (TERRAFORM.create_tags("i-1", {"a": "b"}), "type of resource"),
        (TERRAFORM.create_tags("subnet-1", {"aws:cloudformation:stack-name": "b"}), "AWS's own"),
        (
            TERRAFORM.event(BALANCERS, "AddTags", {"resourceArns": ["arn:aws:x:r:1:targetgroup/a/1"]}),
            "type of resource",
        ),
        (TERRAFORM.event("elasticfilesystem", "CreateTags", {}), "does not change"),
        (TERRAFORM.event("ecs", "CreateCluster", {"name": "blue"}), "does not change"),
        (TERRAFORM.event("ec2", "AllocateAddress", None, {"allocationId": "eipalloc-1"}), "yet"),
        (TERRAFORM.create_subnet("vpc-1", "subnet-1")["detail"] | {"errorCode": "Client.DryRunOperation"}, "failed"),
        (Caller("kubetag-worker", "Boto3").create_tags("subnet-1", {"a": "b"}), "own write"),
    ],
)
def test_what_cannot_change_the_answer_is_ignored(event, reason):
    assert reason in parse_event(event, ["arn:aws:iam::123456789012:role/kubetag-worker"]).ignored


def test_a_caller_cannot_pass_for_kubetag_by_its_user_agent():
    event = Caller("someone", "Boto3 kubetag").create_tags("subnet-1", {"a": "b"})
    assert parse_event(event, ["arn:aws:iam::123456789012:role/kubetag-worker"]).ignored is None


@pytest.mark.parametrize("event", [None, [], {"detail": 3}, {"eventName": "CreateSubnet"}])
def test_what_is_no_event_is_refused(event):
    with pytest.raises(BadInput, match="not a CloudTrail event"):
        parse_event(event)
