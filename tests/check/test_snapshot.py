import json
from pathlib import Path

import pytest

from tests.builders import Network, tagged

JSON = ("--format", "json")
LEAST = ("Account", "Region", "AvailabilityZones", "Vpcs", "Subnets", "RouteTables")


@pytest.fixture
def taken(cli, bare):
    return cli("snapshot").json


def check(cli, snapshot, **options):
    Path("s.json").write_text(json.dumps(snapshot))
    return cli("check", "--snapshot", "s.json", *JSON, **options)


def test_a_snapshot_gives_the_live_answer_without_credentials(cli, taken, monkeypatch, before_call):
    live = cli("check", *JSON)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    before_call("GetCallerIdentity", "NoCredentials")
    again = check(cli, taken)
    assert (again.status, again.json | {"checked": None}) == (live.status, live.json | {"checked": None})
    assert live.json["changes"]


def test_rules_that_need_an_absent_key_are_skipped_and_named(cli, bare, taken):
    result = check(cli, {key: taken[key] for key in LEAST}, policy=f"clusters: [{{name: blue, vpc: {bare.vpc}}}]")
    assert result.status == 1
    assert {"stale-cluster-tag", "lb-label-missing"} <= {each["rule"] for each in result.json["skipped"]}


def test_a_failed_read_stays_unknown_in_the_snapshot(cli, bare, before_call):
    before_call("DescribeRouteTables", "UnauthorizedOperation")
    taken = cli("snapshot")
    assert (taken.status, check(cli, taken.json).status) == (2, 2)


def test_a_file_may_hold_several_regions(cli, bare):
    taken = cli("snapshot", "--region", "us-east-1,eu-west-1").json
    assert [each["Region"] for each in taken] == ["us-east-1", "eu-west-1"]
    assert len(check(cli, taken).json["changes"]) == 4


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ({"Version": 2}, "format version 2"),
        ({"Subnets": {"Subnets": []}}, "Subnets must be a list"),
        ({"Subnets": [{"SubnetId": "subnet-1", "VpcId": "vpc-1"}]}, "lacks 'AvailabilityZone'"),
        ({"Vpcs": [{"VpcId": "vpc-1", "Tags": [{"Key": "a", "Value": 1}]}]}, "1 is not text"),
        ({"Account": 123456789012}, "is not text"),
        (Network().subnet("x-a", "nat", free=float("inf")).snapshot, "AvailableIpAddressCount is inf"),
        ({"AccountLevel": []}, "AccountLevel must be an object"),
        *(({key: None}, f"{key} is null") for key in LEAST),
        ({"RouteTables": [{"RouteTableId": "rtb-1", "VpcId": "vpc-1", "Routes": None}]}, "Routes of rtb-1 is null"),
        *(({key: "2"}, "one page of several") for key in ("NextToken", "nextToken", "NextMarker", "PaginationToken")),
    ],
)
def test_a_damaged_snapshot_gets_one_message(cli, damage, said):
    result = check(cli, tagged().snapshot | damage)
    assert result.status == 2
    assert said in result.err


def test_the_empty_token_of_a_last_page_is_no_fault(cli):
    assert check(cli, tagged().eks().snapshot | {"NextToken": None, "PaginationToken": ""}).status == 0


@pytest.mark.parametrize("key", ["LoadBalancerDescriptions", "LoadBalancers", "TagDescriptions", "Reservations"])
def test_an_absent_or_null_list_is_unknown_and_an_empty_one_is_empty(cli, key):
    whole = tagged().subnet("priv-c", "nat").eks().balancer("web", {}).snapshot
    assert len(check(cli, whole).json["changes"]) == 1
    for partial in (whole | {key: None}, {name: items for name, items in whole.items() if name != key}):
        result = check(cli, partial)
        assert (result.status, result.json["changes"]) == (1, [])
        assert key in result.json["findings"][0]["refusal"]


def test_a_read_that_only_a_teardown_needs_leaves_a_check_complete(cli, bare, before_call):
    before_call("GetResources", "AccessDeniedException")
    taken = cli("snapshot")
    assert (taken.status, "ResourceTagMappingList could not be read" in taken.err) == (0, True)
    assert check(cli, taken.json).status == 1
    preview = cli("teardown", "blue", "--snapshot", "s.json", *JSON)
    assert (preview.status, "volumes" in preview.json["teardowns"][0]["not_looked_at"]) == (2, True)
