import json

import pytest

from tests.review.terraform.recorded import snapshot


@pytest.fixture
def offline(cli, tmp_path):
    """Runs a command on a snapshot, the shop's by default."""

    def run(*words, account=None, policy=None):
        (tmp_path / "account.json").write_text(json.dumps(account or snapshot()))
        return cli(*words, "--snapshot", "account.json", policy=policy)

    return run


@pytest.fixture
def judge(offline, tmp_path):
    def run(plan, account=None, policy=None, output="json", flags=()):
        (tmp_path / "plan.json").write_bytes(plan if isinstance(plan, bytes) else json.dumps(plan).encode())
        words = "check", "--terraform-plan", "plan.json", "--format", output, *flags
        return offline(*words, account=account, policy=policy)

    return run
