"""`init` with a cluster's objects, and `check` once the cluster has changed."""

import errno
import os

import pytest

from kubetag.policy.load import load_policy
from tests.builders import GREEN, PRIVATE, ccm_tags
from tests.kube.manifests import FACING, lbc, network, node_class, service

FLAGS = ("--feature-gates=ALBSingleSubnet=true,Other=true", "--external-managed-tags=team")
OBJECTS = [
    lbc("2.13.4", *FLAGS),
    node_class({"pool": "*"}),
    service({"subnets": ",".join(PRIVATE)}, "pinned"),
    service({"scheme": FACING, "eip-allocations": "a,b"}, "fixed"),
]


def described(entry):
    selectors = [each.name for each in entry.selectors]
    fixed = [each.name for each in entry.fixed_addresses]
    return entry.controllers, entry.flags, entry.external_tags, selectors, entry.pinned, fixed


DESCRIBED = (
    ("lbc@2.13.4", "ccm"),
    ("--feature-gates=ALBSingleSubnet=true",),
    ("team",),
    ["EC2NodeClass/default"],
    ("web/pinned",),
    ["web/fixed"],
)


def test_a_new_policy_has_what_the_functions_need(run):
    assert run("init", objects=OBJECTS).status == 0
    (entry,) = load_policy().clusters
    assert (described(entry), entry.vpc, entry.while_live) == (DESCRIBED, "vpc-1", True)


@pytest.mark.parametrize("objects", [None, [lbc(cluster="green")]])
def test_the_policy_does_not_keep_a_cluster_alive(run, objects):
    def orphans(net):
        found = run("check", "--format", "json", net=net).json["findings"]
        return [each for each in found if each["rule"] == "orphaned-load-balancer"]

    def left_behind():
        return network().tag(PRIVATE, {GREEN: "shared"}).balancer("old", ccm_tags("green"))

    assert run("init", objects=objects, net=left_behind().eks("green")).status == 0
    assert not orphans(left_behind().eks("green")) and orphans(left_behind())
    older = run("check", net=left_behind(), policy="clusters: [{name: green}]")
    assert "while_live: true" in older.err


@pytest.mark.parametrize("objects", [None, OBJECTS])
def test_a_policy_that_exists_is_left_whole(run, tmp_path, objects):
    result = run("init", objects=objects, policy="# ours")
    assert (result.status, "kubetag sync" in result.err, (tmp_path / "kubetag.yaml").read_text()) == (2, True, "# ours")


def test_force_replaces_the_file_whole_or_not_at_all(run, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    real = tmp_path / "policies" / "prod.yaml"
    real.parent.mkdir()
    real.write_text("# ours")
    real.chmod(0o640)
    (tmp_path / "kubetag.yaml").symlink_to(real)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert (run("init", "--force").status, real.read_text()) == (2, "# ours")
    assert run("init", "--force").status == 0 and "mode: audit" in real.read_text()
    assert (real.stat().st_mode & 0o777, list(real.parent.iterdir())) == (0o640, [real])


def test_several_installs_keep_their_own_flags(run):
    edge = lbc("2.7.1", cluster="edge")
    edge["metadata"]["name"] = "edge"
    assert run("init", objects=[lbc(), edge]).status == 0
    (entry,) = load_policy().clusters
    assert {each[:2] for each in entry.installs} == {("lbc@3.5.0", ()), ("lbc@2.7.1", ("--cluster-name=edge",))}
    assert "no longer matches" not in run("check", objects=[lbc(), edge]).err


def test_manifests_are_judged_by_the_controller_that_the_policy_describes(run, save):
    run("init", objects=[lbc("2.13.4", "--ingress-class=alb", f"--default-load-balancer-scheme={FACING}")])
    (found,) = run("why", "-f", save("new.json", service(cls=None)), "-o", "json").json["workloads"]
    assert (found["controller"], found["version"], found["scheme"]) == ("lbc", "2.13.4", FACING)


@pytest.mark.parametrize(
    ("now", "said"),
    [
        (OBJECTS, ""),
        ([*OBJECTS, service(name="ordinary")], ""),
        ([*OBJECTS[1:], lbc("3.5.0", *FLAGS)], "controllers lacks lbc@3.5.0 and still has lbc@2.13.4"),
        ([*OBJECTS, node_class({"pool": "gpu"})], "selectors has changed in EC2NodeClass/default"),
        ([*OBJECTS, service(name="pinned")], "pinned still has web/pinned"),
    ],
)
def test_check_says_when_the_policy_no_longer_matches(run, now, said):
    run("init", objects=OBJECTS)
    notes = run("check", objects=now).err
    assert ("no longer matches cluster blue" in notes) == bool(said) and said in notes
    run("init", "--force", objects=now)
    assert "no longer matches" not in run("check", objects=now).err
