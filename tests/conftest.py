import io
import json
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from botocore.loaders import JSONFileLoader

from kubetag.policy.load import parse_policy
from kubetag.sandbox.cloud import sandbox
from kubetag.sandbox.network import Network
from kubetag.survey.scope import Scope

OFFLINE = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_DISABLE_VERSION_CHECK": "true",
    "CHECKPOINT_DISABLE": "1",
}

# Set at import, so that session fixtures and the programs that tests start are offline too.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(OFFLINE)

# Every boto3 session parses AWS's service models anew, which would be most of the suite's time.
# botocore edits S3's in place, and moto cannot route with the result, so that one is not shared.
_parse = JSONFileLoader().load_file
_parse_once = cache(_parse)
JSONFileLoader.load_file = staticmethod(lambda path: (_parse if "s3" in Path(path).parts else _parse_once)(path))


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Default journals go to a scratch folder."""
    monkeypatch.setenv("KUBETAG_HOME", str(tmp_path / "kubetag-home"))


@pytest.fixture
def cloud():
    """An empty moto account, in this process."""
    with sandbox():
        yield


@pytest.fixture
def deploy(cloud):
    """`deploy(policy YAML)` gives the real handlers, with queues, a topic, a table and a clock that the test moves."""
    from kubetag.sandbox.stack import deployed

    with ExitStack() as undo:
        yield lambda text="mode: enforce", **options: undo.enter_context(deployed(parse_policy(text), **options))


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """`cli("check", "--format", "json", policy=YAML, answer="y")` runs the command in a scratch folder."""
    from kubetag.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*words, policy=None, answer=""):
        if policy is not None:
            (tmp_path / "kubetag.yaml").write_text(policy)
        monkeypatch.setattr("sys.stdin", io.StringIO(answer and f"{answer}\n"))
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        return Result(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def few_regions(monkeypatch, request):
    """With no deployment, a write first asks every region for one, and moto has dozens."""
    if "every_region" not in request.fixturenames:
        monkeypatch.setattr(Scope, "enabled_regions", lambda *_: ["us-east-1", "eu-west-1"])


@pytest.fixture
def every_region():
    """Turns `few_regions` off."""


@pytest.fixture
def bare(cloud):
    """A VPC with the cluster blue, and four subnets that lack their roles."""
    network = Network("bare")
    for route in ("public", "private"):
        for zone in "ab":
            network.subnet(f"{route}-{zone}", zone, route)
    network.eks("blue")
    return network


@pytest.fixture
def roles(bare):
    """The role tags of each subnet of `bare` that has any."""

    def read():
        found = {
            name: {k.rpartition("/")[2] for k in bare.tags(id) if "/role/" in k} for name, id in bare.subnets.items()
        }
        return {name: keys for name, keys in found.items() if keys}

    return read


@pytest.fixture
def before_call(monkeypatch):
    """`before_call("CreateTags", action)` runs the action before each such call; a text stands for that error code."""
    actions, real = {}, BaseClient._make_api_call

    def call(client, operation, parameters):
        action = actions.get(operation)
        if isinstance(action, str):
            raise ClientError({"Error": {"Code": action, "Message": "no"}}, operation)
        if action:
            action()
        return real(client, operation, parameters)

    monkeypatch.setattr(BaseClient, "_make_api_call", call)
    return actions.__setitem__
