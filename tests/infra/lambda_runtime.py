"""Runs a bundle as Lambda would: in a fresh interpreter that has the bundle and nothing else."""

import json
import subprocess
import sys
from pathlib import Path

HANDLERS = ["amazon_q", "on_event", "security_hub", "slack", "sweep", "worker"]
_IMPORT_ALL = """
import importlib, json, pkgutil, kubetag
names = {each.name for each in pkgutil.walk_packages(kubetag.__path__, "kubetag.")}
names -= {"kubetag.policy.document", "kubetag.policy.load", "kubetag.yaml_reader"}
modules = map(importlib.import_module, sorted(names))
print(json.dumps(sorted(each.__name__.rpartition(".")[2] for each in modules if hasattr(each, "handler"))))
"""


def import_handlers(bundle: Path) -> list[str]:
    """Imports every module but the readers of YAML, with no settings, and names those that have a handler."""
    return json.loads(run(bundle, _IMPORT_ALL, {}))


def invoke(bundle: Path, handler: str, environment: dict[str, str], event: dict) -> dict:
    """Returns the handler's `result`, the `calls` that it made to AWS, and its `log` lines."""
    program = Path(__file__).with_name("invocation.py").read_text()
    *log, outcome = run(bundle, program, environment, json.dumps([handler, event])).splitlines()
    return json.loads(outcome) | {"log": log}


def run(bundle: Path, program: str, environment: dict[str, str], given: str = "") -> str:
    variables = {"LAMBDA_TASK_ROOT": str(bundle), "AWS_EC2_METADATA_DISABLED": "true", **environment}
    command = [sys.executable, "-S", "-B", "-c", program]
    result = subprocess.run(command, input=given, env=variables, cwd=bundle, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
