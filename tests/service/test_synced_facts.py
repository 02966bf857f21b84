"""A sweep deletes what `sync` stored of a cluster that is gone."""

import json
from pathlib import Path

import pytest

from tests.kube.manifests import lbc
from tests.service.rig import HOUR, healthy


@pytest.fixture
def synced(start, cli):
    stack, wire = start("mode: audit")
    net = healthy(stack.aws)
    Path("objects.json").write_text(json.dumps([lbc()]))

    def sync():
        assert cli("sync", "--objects", "objects.json", "--cluster", "blue").status == 0

    def stored():
        return [each["cluster"] for each in cli("status", "--format", "json").json["clusters"]]

    sync()
    stack.run(HOUR)
    return stack, wire, net, sync, stored


def test_a_sweep_reads_them_once_and_keeps_those_of_a_live_cluster(synced):
    stack, wire, _, _, stored = synced
    stack.sweep()
    assert sum(call.name == "Query" and '{"S": "cluster"}' in call.body for call in wire.calls) == 1
    assert stored() == ["blue"]


@pytest.mark.parametrize("made_again", [False, True])
def test_they_go_with_their_cluster_unless_its_successor_is_synced_during_the_sweep(synced, made_again):
    stack, wire, net, sync, stored = synced
    stack.aws.client("eks").delete_cluster(name="blue")

    def successor(_):
        net.eks("blue")
        sync()

    if made_again:
        wire.once("DescribeTrails", successor)
    stack.sweep()
    assert stored() == ["blue"] * made_again
