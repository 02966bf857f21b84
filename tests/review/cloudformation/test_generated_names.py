"""Which cluster a template means where CloudFormation chose the name."""

import pytest

from tests.builders import tagged
from tests.review.cloudformation.shop import NET, PUBLIC, Template, in_stack, ref, resource

KIND = "AWS::EKS::Cluster"
OWN, OTHER = "Cluster-a1B2c3", "Cluster-d4E5f6"
NAMELESS = NET.put(Cluster=resource(KIND, ResourcesVpcConfig={"SubnetIds": [ref("PrivA")]}))
CLAIMED = NAMELESS.tag(PUBLIC, {"Fn::Sub": "kubernetes.io/cluster/${Cluster}"}, "shared")
IN_STACK = {"aws:cloudformation:stack-name": "net", "aws:cloudformation:logical-id": "Cluster"}


def failing(result):
    return {each["cluster"] for each in result.json["findings"] if each["rule"] == "discovery-fails"}


@pytest.mark.parametrize("previous", [NAMELESS, None])
@pytest.mark.parametrize(("tags", "other"), [({}, "blue"), (IN_STACK, OTHER)])
def test_the_cluster_is_known_by_its_tags_or_as_the_only_one_named_after_it(judge, tags, other, previous):
    account = in_stack(tagged().eks(other).eks(OWN, tags=tags))
    assert failing(judge(CLAIMED, previous=previous, account=account)) == {other}


def test_of_two_that_could_be_the_deleted_cluster_neither_is_taken_to_go(judge):
    account = in_stack(tagged().eks(OWN).eks(OTHER))
    assert failing(judge(NET.without("PublicRoute"), previous=NAMELESS, account=account)) == {OWN, OTHER}


@pytest.mark.parametrize("is_new", [True, False])
def test_only_a_stack_that_had_the_cluster_takes_it_for_its_own(judge, is_new):
    account = tagged().eks(OWN).tag(["subnet-pub-a", "subnet-pub-b"], {f"kubernetes.io/cluster/{OWN}": "shared"})
    alone = Template(Resources={"Cluster": resource(KIND, ResourcesVpcConfig={"SubnetIds": ["subnet-priv-a"]})})
    result = judge(alone, previous=None if is_new else alone, account=account)
    assert (result.status, failing(result)) == ((1, {"${Cluster}"}) if is_new else (0, set()))
