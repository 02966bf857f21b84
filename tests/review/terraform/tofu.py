"""Runs the real OpenTofu and AWS provider, from .tools/, against a moto server on loopback."""

import json
import logging
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import boto3

HERE = Path(__file__).parent
TOOLS = HERE.parents[2] / ".tools" / "terraform"


@contextmanager
def moto_server():
    """Every AWS client, in this process and in those that it starts, talks to the server."""
    from moto.moto_api._internal import moto_api_backend
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        with patch.dict(os.environ, AWS_ENDPOINT_URL=f"http://127.0.0.1:{server.get_host_and_port()[1]}"):
            yield
    finally:
        server.stop()
        moto_api_backend.reset()  # The accounts belong to this process, and would outlive the server.


class Tofu:
    def __init__(self, folder):
        assert (TOOLS / "bin" / "tofu").exists(), "OpenTofu is not installed; run `make test-terraform`"
        self.folder = folder
        folder.mkdir(exist_ok=True)
        mirror = json.dumps(str(TOOLS / "plugins"))
        (folder / "tofurc").write_text(
            f"disable_checkpoint = true\nprovider_installation {{\n  filesystem_mirror {{ path = {mirror} }}\n}}\n"
        )

    def run(self, *words):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
        environment |= {"TF_CLI_CONFIG_FILE": str(self.folder / "tofurc"), "TF_IN_AUTOMATION": "1"}
        done = subprocess.run(
            [TOOLS / "bin" / "tofu", words[0], "-no-color", *words[1:]],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def plan(self, *flags, **variables):
        """The path of the plan as JSON. The binary plan is `tfplan`, beside it."""
        self.run(
            "plan", "-out=tfplan", *flags, *(f"-var={name}={json.dumps(value)}" for name, value in variables.items())
        )
        path = self.folder / "plan.json"
        path.write_text(self.run("show", "-json", "tfplan"))
        return path


def shop(folder):
    """The configuration in shop/, initialised and not yet applied."""
    shutil.copytree(HERE / "shop", folder)
    tofu = Tofu(folder)
    tofu.run("init")
    return tofu


def add_cluster(name):
    """An EKS cluster in the shop's private subnets, made outside Terraform."""
    found = boto3.client("ec2").describe_subnets(Filters=[{"Name": "tag:Name", "Values": ["private-*"]}])["Subnets"]
    config = {"subnetIds": [subnet["SubnetId"] for subnet in found]}
    boto3.client("eks").create_cluster(
        name=name, version="1.33", roleArn="arn:aws:iam::123456789012:role/eks", resourcesVpcConfig=config
    )
