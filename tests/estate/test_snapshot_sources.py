"""Snapshots that this release did not make. snapshot-v1.json is as commit 7e92ff5 wrote it: never regenerate it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import boto3
import pytest

from kubetag import api
from kubetag.aws.clients import Aws
from kubetag.estate.model import Source
from kubetag.sandbox.network import Network
from tests.builders import ACCOUNT, REGION, ccm_tags
from tests.infra.deployment import moto_server
from tests.keys import INTERNAL_ELB

V1 = Path(__file__).with_name("snapshot-v1.json")
MANUAL = (Path(__file__).parents[2] / "docs/snapshots.md").read_text(encoding="utf-8")


def test_a_version_1_snapshot_opens_whole_and_gives_the_same_change(cli):
    (region,) = api.read(snapshots=[V1]).regions
    (vpc,) = [each for each in region.vpcs if each.clusters]
    assert [len(each) for each in (vpc.subnets, vpc.nodes, vpc.balancers)] == [5, 1, 1]
    (third,) = [each.id for each in vpc.subnets if each.tags["Name"] == "private-c"]
    result = cli("check", "--snapshot", V1, "--format", "json")
    assert [(each["resource"], each["key"]) for each in result.json["changes"]] == [(third, INTERNAL_ELB)]
    assert (result.status, result.json["skipped"]) == (1, [])


def test_a_failed_read_that_version_1_recorded_in_words_is_still_a_failure(tmp_path):
    words = "UnauthorizedOperation on DescribeDhcpOptions: no"
    snapshot = json.loads(V1.read_text()) | {"Unreadable": {"DhcpOptions": words}}
    del snapshot["DhcpOptions"]
    (tmp_path / "s.json").write_text(json.dumps(snapshot))
    (region,) = api.read(snapshots=[tmp_path / "s.json"]).regions
    assert {source: str(why) for source, why in region.read.failed.items()} == {Source.DHCP_OPTIONS: words}


def test_the_manual_lists_every_key():
    assert [source for source in Source if f"`{source}`" not in MANUAL] == []


@pytest.mark.skipif(not (shutil.which("aws") and shutil.which("jq")), reason="needs the AWS CLI and jq")
def test_the_manuals_recipe_makes_a_snapshot_that_can_show_a_write_safe(cli):
    recipe = re.findall(r"```sh\n(.*?)```", MANUAL, re.S)[1]
    with moto_server() as endpoint:
        network = Network("shop", Aws(boto3.Session(), ACCOUNT, REGION, {"endpoint_url": endpoint}))
        subnets = [network.subnet(zone, zone, "private", {INTERNAL_ELB: "1"}) for zone in "ab"]
        third = network.subnet("c", "c", "private")
        network.node("blue", subnets[0], {"aws:eks:cluster-name": "blue"})
        for kind in ("classic", "network"):
            network.balancer(kind, kind, [*subnets, third], ccm_tags(), "internal")
        subprocess.run(["bash", "-c", recipe], env=os.environ | {"AWS_ENDPOINT_URL": endpoint}, check=True)
    (region,) = api.read(snapshots=["snapshot.json"]).regions
    assert [each.cluster for vpc in region.vpcs for each in vpc.balancers] == ["blue", "blue"]
    changes = cli("check", "--snapshot", "snapshot.json", "--format", "json").json["changes"]
    assert [each["resource"] for each in changes] == [third]
