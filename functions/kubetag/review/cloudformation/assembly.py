"""The stacks to be deployed: one template, or those of a cloud assembly, which is CDK's `cdk.out` folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from kubetag.errors import BadInput
from kubetag.files import MIB, json_values, read_text
from kubetag.review.cloudformation.template import Template, is_no_echo, load_template
from kubetag.wording import listing

MAX_MANIFEST_BYTES = 64 * MIB
_MAX_STAGES = 10


class StackCode(NamedTuple):
    name: str
    template: Template
    parameters: Mapping[str, str] = {}
    tags: Mapping[str, str] | None = None
    """None keeps those that the stack has."""
    account: str | None = None
    region: str | None = None
    construct_paths: Mapping[str, str] = {}
    """By logical id, for an app that leaves them out of its templates."""
    cdk_names: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    previous: "StackCode | None" = None


def read_stacks(
    path: Path,
    name: str | None,
    parameters: Mapping[str, str],
    previous: Path | None,
    previous_parameters: Mapping[str, str],
) -> list[StackCode]:
    if path.is_dir():
        every = list(_assembly(path, 0))
        stacks = _chosen(every, name, path) if name else every
    elif name:
        stacks = [StackCode(name, load_template(path))]
    else:
        load_template(path)
        raise BadInput(f"{path}: pass --stack, the name that it is deployed under")
    if not stacks:
        raise BadInput(f"{path}: holds no stack")
    stacks = _with_parameters(stacks, parameters, "--parameter")
    if previous is None:
        if previous_parameters:
            raise BadInput("--previous-parameter goes with --previous")
        return stacks
    if previous.is_dir():
        earlier = list(_assembly(previous, 0))
    elif name or len(stacks) == 1:
        earlier = [stacks[0]._replace(template=load_template(previous), parameters={}, tags=None, construct_paths={})]
    else:
        raise BadInput(
            f"{previous}: is one template, and {path} has several stacks; pass --stack, or an earlier cdk.out"
        )
    earlier = _with_parameters(earlier, previous_parameters, "--previous-parameter")
    return [each._replace(previous=next((old for old in earlier if _is_same(old, each)), None)) for each in stacks]


def nested_file(parent: Template, url: object, metadata: Mapping[str, Any]) -> Path | None:
    """Where a nested stack's template is: by CDK's records, or a path as `aws cloudformation package` takes it."""
    if parent.file is None:
        return None
    folder, names = parent.file.parent, [metadata.get("aws:asset:path")]
    if isinstance(url, str) and "://" not in url:
        names.append(url)
    elif asset := re.search(r"([0-9a-f]{64})\.json", str(url)):
        for manifest in sorted(folder.glob("*.assets.json")):
            with suppress(KeyError, TypeError):
                names.append(_json(manifest)["files"][asset[1]]["source"]["path"])
    with suppress(OSError):  # A name that is too long is no file.
        return next((folder / name for name in names if isinstance(name, str) and (folder / name).is_file()), None)
    return None


def _is_same(one: StackCode, other: StackCode) -> bool:
    """An account or region that either leaves open is no difference."""
    places = (one.account, other.account), (one.region, other.region)
    return one.name == other.name and all(None in pair or pair[0] == pair[1] for pair in places)


def _chosen(stacks: Sequence[StackCode], name: str, folder: Path) -> list[StackCode]:
    """The stack first, and then those that it depends on, which `cdk deploy` deploys with it."""
    chosen = [each for each in stacks if name in (each.name, *each.cdk_names)]
    if not chosen:
        raise BadInput(f"{folder}: has no stack {name}; it has {listing((each.name for each in stacks), 20) or 'none'}")
    for stack in chosen:
        chosen += [each for each in stacks if each.cdk_names[0] in stack.needs and each not in chosen]
    return chosen


def _with_parameters(stacks: Sequence[StackCode], given: Mapping[str, str], flag: str) -> list[StackCode]:
    """A key goes to every stack that has it, or with `STACK:KEY` to one."""
    result, used = [], set()
    declarations = [pair for stack in stacks for pair in stack.template.section("Parameters").items()]
    secret = {key for key, declared in declarations if is_no_echo(declared)}
    for stack in stacks:
        values = dict(stack.parameters)
        for key, declared in stack.template.section("Parameters").items():
            for spelling in (each for each in (key, f"{stack.name}:{key}") if each in given):
                used.add(spelling)
                values[key] = given[spelling]
                _check_allowed(stack.template, key, declared, given[spelling], key in secret)
        result.append(stack._replace(parameters=values))
    known = sorted({key for key, _ in declarations})
    for number, spelling in enumerate(given, 1):
        if spelling not in used:
            # A value in base64 that was given without its key looks like a key without a value.
            which = f"{flag} {spelling}" if given[spelling].strip("=") else f"{flag} number {number}"
            raise BadInput(f"{which}: no template has that parameter; there are {listing(known, 20) or 'none'}")
    return result


def _check_allowed(template: Template, key: str, declared: Any, value: str, secret: bool) -> None:
    if not isinstance(declared, dict) or "List" in str(declared.get("Type")):
        return
    allowed = declared.get("AllowedValues")
    if isinstance(allowed, list) and value not in allowed:
        shown, choices = ("the value", "its AllowedValues") if secret else (repr(value), listing(map(str, allowed), 20))
        raise template.error(f"Parameters.{key}", f"{shown} is not among {choices}")


def _assembly(folder: Path, depth: int) -> Iterator[StackCode]:
    path = folder / "manifest.json"
    if not path.exists():
        raise BadInput(f"{folder}: has no manifest.json; pass a template, or the cdk.out folder that `cdk synth` makes")
    if depth > _MAX_STAGES:
        raise BadInput(f"{path}: has stages more than {_MAX_STAGES} deep")
    manifest, place = _json(path), "artifacts"
    try:
        if missing := [each["key"] for each in manifest.get("missing") or ()]:
            raise BadInput(f"{path}: holds dummy values for {listing(missing)}; run `cdk synth` with credentials")
        for key, artifact in (manifest.get("artifacts") or {}).items():
            place = f"artifacts.{key}"
            if artifact["type"] == "aws:cloudformation:stack":
                yield _stack(folder, key, artifact)
            elif artifact["type"] == "cdk:cloud-assembly":
                yield from _assembly(folder / artifact["properties"]["directoryName"], depth + 1)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise BadInput(f"{path}: {place}: is not as `cdk synth` writes it: {cause}") from None


def _stack(folder: Path, key: str, artifact: Mapping[str, Any]) -> StackCode:
    properties = artifact["properties"]
    account, region = artifact.get("environment", "aws://unknown/unknown").removeprefix("aws://").split("/")
    metadata = artifact.get("metadata") or {}
    if "additionalMetadataFile" in artifact:
        metadata |= _json(folder / artifact["additionalMetadataFile"])
    paths: dict[str, str] = {}
    for path, entries in metadata.items():
        for entry in (entry for entry in entries if entry["type"] == "aws:cdk:logicalId"):
            # Nested stacks are listed here too, and may use the same id.
            paths[entry["data"]] = "" if entry["data"] in paths else path.lstrip("/")
    return StackCode(
        name=str(properties.get("stackName", key)),
        template=load_template(folder / properties["templateFile"]),
        parameters=_texts(properties.get("parameters")),
        tags=_texts(properties.get("tags")),
        account=None if account.startswith("unknown") else account,
        region=None if region.startswith("unknown") else region,
        construct_paths=paths,
        cdk_names=(key, artifact.get("displayName", key)),
        needs=tuple(artifact.get("dependencies") or ()),
    )


def _texts(mapping: Any) -> dict[str, str]:
    return {key: str(value) for key, value in (mapping or {}).items()}


def _json(path: Path) -> Any:
    return json_values(read_text(path, MAX_MANIFEST_BYTES), path)[0]
