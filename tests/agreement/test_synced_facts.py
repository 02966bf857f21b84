"""What `kubetag sync` stored of a cluster binds every command that judges a live account, as it binds `check`."""

import json

import pytest

from kubetag.tags import INTERNAL_ELB
from tests.kube.manifests import lbc, node_class
from tests.service.rig import healthy


@pytest.fixture
def net(deploy):
    return healthy(deploy("mode: audit").aws)


@pytest.fixture
def sync(cli, tmp_path):
    def run(tags):
        (tmp_path / "objects.json").write_text(json.dumps([lbc(), node_class(tags)]))
        assert cli("sync", "--objects", "objects.json", "--cluster", "blue").status == 0

    return run


def test_an_edit_and_a_plan_may_not_take_a_subnet_from_a_synced_node_class(cli, tmp_path, net, sync):
    subnet = net.subnet("pool-a", "a", "private", {"pool": "a"})
    tags = net.tags(subnet), {key: value for key, value in net.tags(subnet).items() if key != "pool"}
    before, after = ({"id": subnet, "tags": each, "tags_all": each} for each in tags)
    change = {"actions": ["update"], "before": before, "after": after, "after_unknown": {}}
    resource = {"address": "aws_subnet.a", "mode": "managed", "type": "aws_subnet", "name": "a", "change": change}
    (tmp_path / "plan.json").write_text(json.dumps({"format_version": "1.2", "resource_changes": [resource]}))

    def statuses():
        return cli("explain", "--unset", f"{subnet}:pool").status, cli("check", "--terraform-plan", "plan.json").status

    assert statuses() == (0, 0)
    sync({"pool": "a"})
    assert statuses() == (1, 1)


def test_undo_says_that_a_synced_node_class_would_lose_the_subnet(cli, net, sync):
    third = net.subnet("private-c", "c", "private")
    run = cli("apply", "--yes", "--format", "json", policy="mode: enforce").json["run"]
    sync({INTERNAL_ELB: "1"})
    harms = cli("undo", run, "--yes", "--format", "json").json["harms"]
    assert any("EC2NodeClass" in each and third in each for each in harms)
