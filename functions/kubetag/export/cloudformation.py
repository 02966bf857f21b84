"""kubetag's fixes as YAML for a template, or as a function for a CDK app. Both go by stack and logical id."""

import json
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

import yaml

from kubetag.estate.owners import STACK_NAME
from kubetag.export.fixes import ExportedFix, comment, joined
from kubetag.review.cloudformation.deployed import LOGICAL_ID
from kubetag.wording import listing, short_id


class Language(StrEnum):
    TYPESCRIPT = "typescript"
    PYTHON = "python"


_ORDER = (
    "A deployment writes tags in no set order. On a live network run `kubetag export cli` first, then declare them."
)
_NOTHING = "There is no tag missing from a resource of a stack."
# Neither has an escape: CloudFormation expands the one, and CDK the other, wherever they stand.
_EXPANDED = re.compile(r"\{\{resolve:|[$#]\{Token\[")

_TYPESCRIPT = """\
import {{ App, CfnResource, Stack, Tags, Token }} from "aws-cdk-lib";

// Account, region, stack, logical id, tags.
const TAGS: [string, string, string, string, Record<string, string>][] = [
{rows}
];

/** Call this once the app has all its stacks. */
export function addKubetagTags(app: App): void {{
  for (const resource of app.node.findAll().filter(CfnResource.isCfnResource)) {{
    const stack = Stack.of(resource);
    for (const [account, region, name, id, tags] of TAGS) {{
      const isHere = allows(stack.account, account) && allows(stack.region, region);
      if (isHere && stack.resolve(resource.logicalId) === id && new RegExp(`^${{pattern(stack)}}$`).test(name)) {{
        Object.entries(tags).forEach(([key, value]) => Tags.of(resource).add(key, value));
      }}
    }}
  }}
}}

function allows(setting: string, value: string): boolean {{
  return Token.isUnresolved(setting) || setting === value;
}}

/** A nested stack is deployed as PARENT-LOGICALID-RANDOM. */
function pattern(stack: Stack): string {{
  const parent = stack.nestedStackParent;
  if (!parent) return stack.stackName;
  return `${{pattern(parent)}}-${{parent.resolve(stack.nestedStackResource!.logicalId)}}-[A-Z0-9]+`;
}}"""

_PYTHON = '''\
import re

from aws_cdk import App, CfnResource, Stack, Tags, Token

# Account, region, stack, logical id, tags.
TAGS = [
{rows}
]


def add_kubetag_tags(app: App) -> None:
    """Call this once the app has all its stacks."""
    for resource in filter(CfnResource.is_cfn_resource, app.node.find_all()):
        stack = Stack.of(resource)
        logical_id = stack.resolve(resource.logical_id)
        for account, region, name, wanted, tags in TAGS:
            is_here = wanted == logical_id and _allows(stack.account, account) and _allows(stack.region, region)
            if is_here and re.fullmatch(_pattern(stack), name):
                for key, value in tags.items():
                    Tags.of(resource).add(key, value)


def _allows(setting: str, value: str) -> bool:
    return Token.is_unresolved(setting) or setting == value


def _pattern(stack: Stack) -> str:
    """A nested stack is deployed as PARENT-LOGICALID-RANDOM."""
    parent = stack.nested_stack_parent
    if parent is None:
        return stack.stack_name
    return f"{{_pattern(parent)}}-{{parent.resolve(stack.nested_stack_resource.logical_id)}}-[A-Z0-9]+"'''


class _Declaration(NamedTuple):
    account: str
    region: str
    stack: str
    logical_id: str
    tags: dict[str, str]


def template_code(fixes: Sequence[ExportedFix]) -> str:
    """One YAML document for each stack."""
    lines = []
    for (account, region, stack), group in groupby(_declarations(fixes), lambda each: each[:3]):
        resources = {
            each.logical_id: {"Properties": {"Tags": [{"Key": k, "Value": v} for k, v in each.tags.items()]}}
            for each in group
        }
        lines += ["---", comment(f"The stack {stack}, in {account} {region}")]
        lines += [yaml.safe_dump({"Resources": resources}, sort_keys=False, width=1000).rstrip("\n")]
    advice = ["Add these to the Tags that each resource has in its template.", _ORDER] if lines else [_NOTHING]
    return joined([*map(comment, [*advice, *_remarks(fixes)]), *lines])


def cdk_code(fixes: Sequence[ExportedFix], language: Language) -> str:
    if language is Language.PYTHON:
        mark, module, rows = "#", _PYTHON, [f"    {tuple(each)!a}," for each in _declarations(fixes)]
    else:
        mark, module, rows = "//", _TYPESCRIPT, [f"  {json.dumps(each)}," for each in _declarations(fixes)]
    advice = (comment(each, mark) for each in [_ORDER if rows else _NOTHING, *_remarks(fixes)])
    return joined([*advice, module.format(rows="\n".join(rows))] if rows else advice)


def _declarations(fixes: Sequence[ExportedFix]) -> list[_Declaration]:
    found = [
        _Declaration(vpc.read.account, vpc.read.region, resource.tags[STACK_NAME], resource.tags[LOGICAL_ID], tags)
        for vpc, resource, added, _ in filter(_is_in_a_stack, fixes)
        if (tags := {key: value for key, value in added.items() if _is_text(key, value)})
    ]
    return sorted(found, key=lambda each: each[:4])


def _remarks(fixes: Sequence[ExportedFix]) -> Iterator[str]:
    if others := [short_id(fix.resource.id) for fix in fixes if not _is_in_a_stack(fix)]:
        yield f"No stack declares {listing(others)}; `kubetag export cli` has those fixes."
    for fix in filter(_is_in_a_stack, fixes):
        where = f"{fix.resource.tags[LOGICAL_ID]} of {fix.resource.tags[STACK_NAME]}"
        if fix.removed:
            yield f"Take {listing(fix.removed, len(fix.removed))} off {where}."
        for key in (key for key, value in fix.added.items() if not _is_text(key, value)):
            yield f"Left out: {key} on {where}, which a deployment would take for a reference."


def _is_in_a_stack(fix: ExportedFix) -> bool:
    return {STACK_NAME, LOGICAL_ID} <= fix.resource.tags.keys()


def _is_text(key: str, value: str) -> bool:
    return not (_EXPANDED.search(key) or _EXPANDED.search(value))
