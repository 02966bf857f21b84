import ast
import os
import subprocess
import sys
from pathlib import Path

import aws_lambda_powertools
import boto3
import pytest

from kubetag.api import parse_policy
from kubetag_cdk.bundle import build_bundle, choose_runtime, find_interpreter
from tests.infra.lambda_runtime import HANDLERS, import_handlers, run
from tests.infra.policies import POLICIES

RUNNING = f"{sys.version_info.major}.{sys.version_info.minor}"
POLICY = parse_policy(POLICIES["everything"])


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    umask = os.umask(0o077)
    try:
        return build_bundle(POLICY, tmp_path_factory.mktemp("bundle"), RUNNING)
    finally:
        os.umask(umask)


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_every_handler_imports_with_only_the_bundle(bundle):
    assert import_handlers(bundle) == HANDLERS


def test_powertools_is_shipped_as_it_is_installed(bundle):
    def sources(root):
        return {name: content for name, content in contents(root).items() if name.suffix != ".pyc"}

    assert sources(bundle / "aws_lambda_powertools") == sources(Path(aws_lambda_powertools.__file__).parent)


def test_its_sdk_knows_the_fields_that_old_ones_drop(bundle):
    program = """
import boto3
shape = boto3.client("ec2", "us-east-1").meta.service_model.shape_for
print(*shape("Subnet").members, *shape("DescribeInstancesRequest").members)
"""
    fields = {"NetworkFirewallConnectivityType", "BlockPublicAccessStates", "IncludeManagedResources"}
    assert fields <= set(run(bundle, program, {}).split())


def test_its_sdk_describes_each_service_that_the_handlers_may_call(bundle):
    program = "import sys, kubetag.handlers.{}; print(*(m.__file__ for n, m in sys.modules.items() if 'kubetag' in n))"
    files = {file for name in HANDLERS for file in run(bundle, program.format(name), {}).split()}
    calls = [
        node
        for file in files
        for node in ast.walk(ast.parse((bundle / file).read_bytes()))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args
    ]
    named = {getattr(call.args[0], "value", None) for call in calls if call.func.attr in ("client", "items", "pages")}
    called = named & set(boto3.Session().get_available_services())
    described = run(bundle, "import boto3; print(*boto3.Session().get_available_services())", {}).split()
    assert {"ec2", "securityhub"} <= called <= set(described)
    assert "s3" not in described


def test_the_policy_travels_as_json(bundle):
    assert parse_policy((bundle / "policy.json").read_text()) == POLICY


def test_the_commands_packages_are_left_out(bundle):
    packages = {path.name for path in (bundle / "kubetag").iterdir()}
    assert not packages & {"api", "check", "cli", "export", "kube", "operate", "report", "review", "sandbox"}


def test_it_holds_no_library_but_powertools_the_sdk_and_what_those_require(bundle):
    libraries = {path.name.partition("-")[0] for path in bundle.glob("*.dist-info")}
    of_the_sdk = {"botocore", "jmespath", "python_dateutil", "s3transfer", "six", "tzdata", "urllib3"}
    assert libraries - of_the_sdk == {"aws_lambda_powertools", "boto3", "typing_extensions"}


def test_it_holds_no_compiled_extension_so_it_runs_on_any_architecture(bundle):
    assert not [path for path in bundle.rglob("*") if path.suffix in (".so", ".pyd", ".dylib")]


def test_every_module_has_bytecode_that_is_used_unchecked(bundle):
    sources = list(bundle.rglob("*.py"))
    cached = [path.parent / "__pycache__" / f"{path.stem}.{sys.implementation.cache_tag}.pyc" for path in sources]
    assert {path.read_bytes()[4:8] for path in cached} == {b"\x01\0\0\0"}  # PEP 552: by hash, not checked


def test_lambda_can_read_it_whatever_the_umask(bundle):
    assert {path.stat().st_mode & 0o777 for path in bundle.rglob("*")} == {0o644, 0o755}


def test_the_same_input_gives_the_same_bytes_so_a_second_deploy_changes_nothing(bundle, tmp_path):
    assert contents(build_bundle(POLICY, tmp_path / "again", RUNNING)) == contents(bundle)


def test_without_the_runtimes_interpreter_it_ships_source_alone(tmp_path):
    bundle = build_bundle(POLICY, tmp_path / "bundle", "3.99")
    assert (bundle / "kubetag/tags.py").exists() and not list(bundle.rglob("*.pyc"))


def test_a_folder_in_use_is_not_overwritten(bundle):
    with pytest.raises(FileExistsError):
        build_bundle(POLICY, bundle)


def test_an_interpreter_counts_only_if_it_runs_and_is_that_version(tmp_path, monkeypatch):
    scripts = {"shim": "exit 127", "other": "echo Python 3.9.1", "real": "echo Python 3.99.0"}
    for folder, script in scripts.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "python3.99").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / folder / "python3.99").chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join(str(tmp_path / folder) for folder in scripts))
    assert Path(find_interpreter("3.99")).parent.name == "real"


@pytest.mark.parametrize(
    ("at_hand", "chosen"), [(["3.12", "3.13", "3.14"], "3.13"), (["3.11", "3.12"], "3.12"), (["3.11"], "3.13")]
)
def test_the_runtime_is_one_that_the_bundle_can_be_compiled_for(monkeypatch, at_hand, chosen):
    monkeypatch.setattr("kubetag_cdk.bundle.find_interpreter", at_hand.__contains__)
    assert choose_runtime.__wrapped__() == chosen


def test_building_does_not_start_the_cdk():
    code = "import sys, kubetag_cdk.bundle, kubetag_cdk.member; sys.exit('jsii' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
