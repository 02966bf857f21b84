import json

import pytest

from tests.review.cloudformation.shop import NET, deployed


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write


@pytest.fixture
def judge(cli, save):
    """Checks a template as an update of the stack `net`, on a snapshot."""

    def run(template, *words, previous=NET, account=None, policy=None, output="json"):
        words = [*words, "--snapshot", save("account.json", (account or deployed()).snapshot), "--format", output]
        words += ["--previous", save("old.template", previous)] if previous else []
        return cli("check", "--cloudformation", save("new.template", template), "--stack", "net", *words, policy=policy)

    return run
