"""Reads one template, as JSON or as YAML with short forms, within stated limits."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from cfnlint.decode import cfn_yaml  # type: ignore[import-untyped]

from kubetag.errors import BadInput
from kubetag.files import MIB, json_values, read_text, yaml_fault

MAX_BYTES = 4 * MIB
MAX_DEPTH = 100
MAX_VALUES = 250_000
"""With each YAML alias counted as what it stands for."""

_SECTIONS = ("Parameters", "Mappings", "Conditions", "Resources", "Outputs")


class Template(NamedTuple):
    origin: str
    """What to call it in a message."""
    body: Mapping[str, Any]
    """Every scalar is text, as CloudFormation takes it."""
    file: Path | None = None

    def section(self, name: str) -> Mapping[str, Any]:
        return self.body.get(name) or {}

    def error(self, place: str, cause: str) -> BadInput:
        return BadInput(f"{self.origin}: {place}: {cause}")


def is_no_echo(parameter: object) -> bool:
    return isinstance(parameter, dict) and str(parameter.get("NoEcho")).lower() == "true"


def load_template(path: Path) -> Template:
    return parse_template(read_text(path, MAX_BYTES), str(path))._replace(file=path.resolve())


def parse_template(text: str, origin: str) -> Template:
    document, *more = json_values(text, Path(origin)) if text.lstrip().startswith("{") else [_yaml(text, origin)]
    if more:
        raise BadInput(f"{origin}: holds several JSON documents; pass one template")
    if isinstance(document, dict) and "TemplateBody" in document:
        # As `aws cloudformation get-template` prints it.
        document = document["TemplateBody"]
        if isinstance(document, str):
            return parse_template(document, origin)
    return template_of(document, origin)


def template_of(document: object, origin: str) -> Template:
    keys = document.keys() if isinstance(document, dict) else set()
    if keys & {"resource_changes", "planned_values"}:
        raise BadInput(f"{origin}: is a Terraform plan; pass it with --terraform-plan")
    if "artifacts" in keys:
        raise BadInput(f"{origin}: is a cloud assembly's manifest; pass its folder")
    # CDK writes no Resources for a stack that has none.
    if not keys & {"Resources", "Parameters", "AWSTemplateFormatVersion"}:
        raise BadInput(f"{origin}: is not a CloudFormation template: it has no Resources")
    template = Template(origin, _as_text(document, origin, 0))
    for name in _SECTIONS:
        if not isinstance(template.section(name), dict):
            raise template.error(name, "must be a mapping of names")
    if "Resources" not in keys and (near := [key for key in template.body if key.lower().startswith("resource")]):
        raise template.error(near[0], "must be spelt Resources")
    return template


def _yaml(text: str, origin: str) -> object:
    try:
        _check_limits(text, origin)
        return cfn_yaml.loads(text, origin)
    except (cfn_yaml.CfnParseError, yaml.YAMLError) as error:
        # cfn-lint wraps most errors, and then puts them all on line 1.
        raise _not_yaml(error.__cause__ or error, origin) from None


def _not_yaml(error: BaseException, origin: str) -> BadInput:
    mark, cause = yaml_fault(error)
    line = error.matches[-1].linenumber if isinstance(error, cfn_yaml.CfnParseError) else mark and mark.line + 1
    return BadInput(f"{origin}{f':{line}' if line else ''}: is not valid YAML: {cause}")


def _check_limits(text: str, origin: str) -> None:
    """From the parser's events, because building the document is what takes the time and the stack."""
    total, sizes, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(text, Loader=cfn_yaml.FastLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
            continue
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH:
            raise _too_deep(origin)
        if total > MAX_VALUES:
            raise BadInput(f"{origin}: has more than {MAX_VALUES:,} values once its aliases are expanded")


def _as_text(value: Any, origin: str, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise _too_deep(origin)
    if isinstance(value, dict):
        return {_as_text(key, origin, depth): _as_text(inner, origin, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_text(inner, origin, depth + 1) for inner in value]
    if isinstance(value, bool):
        return "true" if value else "false"
    return None if value is None else str(value)


def _too_deep(place: str) -> BadInput:
    return BadInput(f"{place}: is nested more than {MAX_DEPTH} deep")
