"""Reads one template, as JSON or as YAML with short forms, within stated limits."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from cfnlint.decode import cfn_yaml  # type: ignore[import-untyped]

from kubetag.errors import BadInput
from kubetag.files import MIB, check_depth, read_text, strict_json_values
from kubetag.yaml_reader import read_yaml

MAX_BYTES = 4 * MIB
MAX_VALUES = 250_000
"""In YAML, as cfn-lint's reader takes most of a kilobyte for each."""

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
    if text.lstrip().startswith("{"):
        document, *more = strict_json_values(text, origin)
    else:
        document, more = read_yaml(text, origin, _with_short_forms, max_values=MAX_VALUES), []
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
    check_depth([document], origin)  # Each short form adds a level.
    template = Template(origin, _as_text(document))
    for name in _SECTIONS:
        if not isinstance(template.section(name), dict):
            raise template.error(name, "must be a mapping of names")
    if "Resources" not in keys and (near := [key for key in template.body if key.lower().startswith("resource")]):
        raise template.error(near[0], "must be spelt Resources")
    return template


def _with_short_forms(text: str) -> object:
    try:
        return cfn_yaml.loads(text, "")
    except cfn_yaml.CfnParseError as error:
        # cfn-lint wraps most errors, and then puts them all on line 1.
        match = error.matches[-1]
        mark = yaml.Mark("", 0, match.linenumber - 1, match.columnnumber - 1, None, 0)
        raise error.__cause__ or yaml.MarkedYAMLError(problem=match.message, problem_mark=mark) from None


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {_as_text(key): _as_text(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_text(inner) for inner in value]
    if isinstance(value, bool):
        return "true" if value else "false"
    return None if value is None else str(value)
