import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import fastjsonschema
import pytest

from kubetag.policy.load import load_policy, parse_policy
from kubetag.sandbox.shop import build_shop
from tests.review.terraform.recorded import HOSTILE, snapshot


def test_the_file_lists_the_clusters_and_each_choice_works_when_uncommented(cloud, cli, tmp_path):
    shop = build_shop()
    rivals = [shop.subnet(name, "c", "private") for name in ("apps-c", "batch-c")]
    assert "1 cluster found, 1 choice" in cli("init").out
    policy, text = load_policy(), (tmp_path / "kubetag.yaml").read_text()
    assert (policy.mode, [each.name for each in policy.clusters], policy.subnets) == ("audit", ["blue"], ())
    for subnet in rivals:
        chosen = text.replace(f"# - {{match: {{ids: [{subnet}]", f"- {{match: {{ids: [{subnet}]")
        changes = cli("check", "--format", "json", policy=chosen).json["changes"]
        assert [(each["resource"], each["key"]) for each in changes] == [(subnet, "kubernetes.io/role/internal-elb")]


def test_an_empty_account_gets_a_policy_too(cloud, cli):
    assert cli("init").status == 0
    assert load_policy().mode == "audit"


def test_a_file_is_overwritten_only_with_force(offline, tmp_path):
    refused = offline("init", policy="not: [a policy")
    assert refused.status == 2 and "--force" in refused.err
    assert parse_policy(offline("init", "--policy", "-").out).clusters
    assert (tmp_path / "kubetag.yaml").read_text() == "not: [a policy"
    assert offline("init", "--force").status == 0
    assert load_policy().clusters


def test_an_incomplete_read_writes_nothing(offline, tmp_path):
    assert offline("init", account=snapshot() | {"Unreadable": {"Clusters": "AccessDenied"}}).status == 2
    assert not (tmp_path / "kubetag.yaml").exists()


def test_the_file_loads_whatever_the_names_hold(offline):
    account, fit = snapshot(), ["0042", "a:b", "blue", "no", "null"]
    name = [{"Key": "Name", "Value": "".join(HOSTILE) + "\nmode: enforce\n\ufffe\ud800"}]
    account["Subnets"] += [each | {"SubnetId": each["SubnetId"] + "0"} for each in account["Subnets"]]
    for each in (*account["Vpcs"], *account["Subnets"]):
        each["Tags"] = name
    account["Clusters"] = [
        account["Clusters"][0] | {"name": each} for each in (*fit, *HOSTILE, "ci-*", "a\n", "x" * 200)
    ]
    assert offline("init", account=account).status == 0
    policy = load_policy()
    assert (policy.mode, [each.name for each in policy.clusters], policy.subnets) == ("audit", fit, ())


def test_the_schema_accepts_a_policy_and_refuses_a_typo(cli):
    validate = fastjsonschema.compile(json.loads(cli("schema").out))
    assert validate({"mode": "enforce"})["mode"] == "enforce"
    with pytest.raises(fastjsonschema.JsonSchemaException):
        validate({"mood": "enforce"})


def test_version_is_the_installed_one(cli):
    assert cli("--version")[:2] == (0, f"kubetag {version('kubetag')}\n")


@pytest.mark.parametrize(
    ("line", "offered"), [("kubetag exp", ["explain", "export"]), ("kubetag check --terr", ["--terraform-plan"])]
)
def test_the_completion_script_completes_in_bash(line, offered):
    script = f"""
        eval "$(kubetag --show-completion)"
        COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}
        _kubetag_completion kubetag; echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == offered, done.stderr
