"""Builds the functions' code from the installed packages. It needs no Docker, network or CDK."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import kubetag
from kubetag.policy.model import Policy

RUNTIME = "3.13"
_RUNTIMES = (RUNTIME, "3.14", "3.12")

# Pure Python, as is all that they require, so one bundle suits any architecture. The runtime has a boto3 too, but
# of no stated version, and an old one silently drops the fields that say a subnet blocks inbound connections.
_LIBRARIES = ("aws-lambda-powertools", "boto3")
SERVICES = (
    "autoscaling",
    "cloudtrail",
    "dynamodb",
    "ec2",
    "eks",
    "elb",
    "elbv2",
    "iam",
    "organizations",
    "secretsmanager",
    "securityhub",
    "sns",
    "sqs",
    "sts",
)
"""Those that the functions call. The SDK's descriptions of the others are most of its size."""
_PACKAGES = ("alerts", "aws", "controllers", "estate", "gate", "handlers", "policy", "rules", "service", "state")
"""The enforcer's own, beside the modules at the top of `kubetag`."""


def build_bundle(policy: Policy, out_dir: Path | str, runtime: str = RUNTIME) -> Path:
    """Fills `out_dir`, which must be new or empty, for the given minor version of Python."""
    root = Path(out_dir)
    root.mkdir(parents=True, exist_ok=True)
    if any(root.iterdir()):
        raise FileExistsError(f"{root} is not empty")
    for name, source in (*_library_files(), *_own_files()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, root / name)
    (root / "policy.json").write_text(json.dumps(policy.document), encoding="utf-8")
    if python := find_interpreter(runtime):
        # Lambda cannot cache bytecode, as /var/task is read-only, and zipping resets the times that would validate it.
        options = ["-q", "--invalidation-mode", "unchecked-hash", "-d", "/var/task"]
        subprocess.run([python, "-I", "-m", "compileall", *options, str(root)], check=True)
    for path in root.rglob("*"):  # Lambda reads the files as another user, whatever the builder's umask.
        path.chmod(0o755 if path.is_dir() else 0o644)
    return root


@cache
def choose_runtime() -> str:
    """A version that this machine can compile for, if there is one: from source, the SDK starts three times slower."""
    return next(filter(find_interpreter, _RUNTIMES), RUNTIME)


def find_interpreter(version: str) -> str | None:
    """A Python of this minor version. One on PATH is tried first, as it may be a version manager's dead shim."""
    if version == f"{sys.version_info.major}.{sys.version_info.minor}":
        return sys.executable
    for folder in os.get_exec_path():
        if python := shutil.which(f"python{version}", path=folder):
            try:
                answer = subprocess.run([python, "--version"], capture_output=True, text=True, timeout=30, check=False)
            except (OSError, subprocess.TimeoutExpired):
                continue
            if answer.stdout.startswith(f"Python {version}."):
                return python
    return None


def _own_files() -> Iterator[tuple[Path, Path]]:
    """Each as its path in the bundle and its source."""
    package = Path(kubetag.__file__).parent
    for folder in (package, *(package / name for name in _PACKAGES)):
        yield from (("kubetag" / source.relative_to(package), source) for source in folder.glob("*.py"))


def _library_files() -> Iterator[tuple[Path, Path]]:
    for library in {each for name in _LIBRARIES for each in _with_requirements(name)}:
        files = distribution(library).files
        if not files:
            raise FileNotFoundError(f"the bundle needs the files of {library}; install it with pip")
        yield from ((Path(file), Path(file.locate())) for file in files if _is_needed(Path(file)))


def _with_requirements(library: str) -> Iterator[str]:
    yield canonicalize_name(library)
    for requirement in map(Requirement, distribution(library).requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": "", "python_version": RUNTIME}):
            yield from _with_requirements(requirement.name)


def _is_needed(file: Path) -> bool:
    match file.parts:
        case ("botocore" | "boto3", "data", service, _, *_):
            return service in SERVICES
        case (folder, *_) if folder.endswith(".dist-info"):
            # The licences and the version stay. The rest describes this machine's installation.
            return file.name.upper().startswith(("LICEN", "NOTICE", "METADATA"))
        case _:
            return file.suffix != ".pyc" and ".." not in file.parts
