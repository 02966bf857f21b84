"""Records plans/ from OpenTofu, for the tests that run without it: `python -m tests.review.terraform.record`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401  (sets dummy credentials)
from tests.review.terraform.tofu import HERE, add_cluster, moto_server, shop

POLICY = """
mode: enforce
clusters: [{name: blue, labels: {team: payments}, external_tags: [team]}]
"""
BEFORE_TAGGING = {
    "no-route": {"internet": False},
    "default-tags": {"default_tags": {"Stack": "shop", "kubernetes.io/cluster/green": "shared"}},
    "replace": {"public_blocks": ["10.0.2.0/24", "10.0.3.0/24"]},
    "grow": {
        "edge": True,
        "public_blocks": [f"10.0.{n}.0/24" for n in range(4)],
        "private_blocks": {zone: f"10.0.1{n}.0/24" for n, zone in enumerate("abcd")},
    },
    "late": {"late": True, "public_tags": {"kubernetes.io/role/elb": ""}},
    "rewire": {"rewire": True},
}


def save(name, data):
    (HERE / "plans" / f"{name}.json").write_text(json.dumps(data, separators=(",", ":")) + "\n")


def save_plan(name, path):
    """Whole sections that kubetag does not read are emptied, to keep the files small."""
    plan = json.loads(path.read_text())
    save(
        name,
        {
            key: {} if key in ("planned_values", "prior_state") else value
            for key, value in plan.items()
            if key != "resource_drift"
        },
    )


def main(folder):
    def kubetag(*words):
        command = [Path(sys.executable).with_name("kubetag"), *words]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout

    tofu = shop(folder / "shop")
    save_plan("create", tofu.plan())
    tofu.run("apply", "tfplan")
    add_cluster("blue")
    save("snapshot", json.loads(kubetag("snapshot")))
    for name, variables in BEFORE_TAGGING.items():
        save_plan(name, tofu.plan(**variables))
    (folder / "kubetag.yaml").write_text(POLICY)
    print(kubetag("apply", "--yes", "--journal", "journal.jsonl"))
    save("snapshot-tagged", json.loads(kubetag("snapshot")))
    save_plan("strip", tofu.plan())


if __name__ == "__main__":
    with moto_server(), tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
