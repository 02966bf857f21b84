"""Which findings a change answers for: those that it brings, and those that it makes more severe."""

import json

import pytest

from tests.builders import BLUE, PUBLIC, arn, blackholed, ccm_tags, tagged
from tests.review.cloudformation.shop import NET, cluster, in_stack, ref, resource


@pytest.fixture
def findings(cli, tmp_path):
    """Of one rule, as the severity of each resource."""

    def run(rule, account, before, after):
        for name, content in (("account", account.snapshot), ("old", before), ("new", after)):
            (tmp_path / name).write_text(json.dumps(content))
        words = "check --cloudformation new --previous old --stack net --snapshot account --format json"
        found = (each for each in cli(*words.split()).json["findings"] if each["rule"] == rule)
        return {resource: each["severity"] for each in found for resource in each["resources"]}

    return run


def test_a_finding_that_is_only_information_is_new_once(findings):
    account, wrong = in_stack(tagged().eks("blue")), NET.tag(["PrivA"], "kubernetes.io/cluster/gone", "shared")
    assert findings("stale-cluster-tag", account, NET, wrong) == {"subnet-priv-a": "info"}
    account.tag("subnet-priv-a", {"kubernetes.io/cluster/gone": "shared"})
    assert findings("stale-cluster-tag", account, wrong, wrong.tag(["PrivA"], "Team", "web")) == {}


def test_a_finding_is_new_where_it_grows_more_severe(findings):
    alone, used = NET.without("Attachment"), NET.without("Attachment").put(Blue=cluster("blue", [ref("PrivA")]))
    account = in_stack(blackholed(tagged(), "igw"))
    assert findings("role-route-mismatch", account, alone, used) == dict.fromkeys(PUBLIC, "warning")


def test_a_finding_that_eases_is_not_new(findings):
    account = in_stack(blackholed(tagged().eks("blue"), "igw")).balancer("front", ccm_tags())
    in_stack(account, ids={"Front": arn("front")})
    before = NET.put(Front=resource("AWS::ElasticLoadBalancing::LoadBalancer"))
    assert [each.severity for each in account.findings("role-route-mismatch")] == ["critical"]
    assert findings("role-route-mismatch", account, before, NET) == {}


def test_the_same_fault_under_another_id_is_not_new(findings):
    account = in_stack(tagged().eks("blue")).tag("subnet-priv-a", {BLUE: "Owned"})
    before, after = NET.tag(["PrivA"], BLUE, "Owned"), NET.tag(["PrivA", "PrivB"], BLUE, "OWNED")
    assert findings("cluster-tag-value", account, before, after) == {"subnet-priv-b": "warning"}
