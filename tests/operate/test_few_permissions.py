"""Someone whose credentials lack the reads that only some commands need."""

import pytest

JSON = ("--format", "json")
OPTIONAL_READS = (
    "ListTargetsByRule",
    "DescribeRegions",
    "GetResources",
    "DescribeNetworkInterfaces",
    "DescribeScalingActivities",
    "GetInstanceMetadataDefaults",
    "ListRoles",
)


@pytest.fixture(autouse=True)
def denied(bare, before_call, every_region):
    for operation in OPTIONAL_READS:
        before_call(operation, "AccessDeniedException")


def test_with_a_deployment_writing_and_operating_work(cli, deploy, roles):
    deploy()
    applied = cli("apply", "--yes", *JSON, policy="mode: enforce")
    assert (applied.status, len(roles())) == (0, 4)
    assert [cli(command).status for command in ("check", "status", "history", "holds")] == [0, 0, 0, 0]
    assert (cli("undo", applied.json["run"], "--yes").status, roles()) == (0, {})


def test_without_one_a_write_names_the_call_and_the_history_is_this_machines(cli, roles):
    stopped = cli("apply", "--yes", policy="mode: enforce")
    assert (stopped.status, roles(), "ListTargetsByRule" in stopped.err) == (2, {}, True)
    run = cli("apply", "--yes", "--no-deployment", *JSON).json["run"]
    history = cli("history", *JSON)
    assert (history.status, {entry["run"] for entry in history.json["entries"]}) == (0, {run})
    assert "ListTargetsByRule" in history.err


def test_a_history_whose_deployment_may_not_be_asked_for_is_not_called_empty(cli, deploy, before_call):
    deploy()
    before_call("GetParameter", "AccessDeniedException")
    result = cli("history", *JSON)
    assert (result.status, result.out) == (2, "")


def test_a_snapshot_records_those_reads_as_unknown_and_fails_only_for_others(cli, bare, before_call):
    taken = cli("snapshot")
    assert (taken.status, set(taken.json["Unreadable"])) == (0, {"ResourceTagMappingList", "NetworkInterfaces"})
    assert "NetworkInterfaces could not be read, and is recorded as unknown" in taken.err
    before_call("DescribeInstances", "UnauthorizedOperation")
    assert cli("snapshot").status == 2
