"""Turns policy YAML into JSON data, typed by the schema and never by YAML's guesses.

YAML would read the label `0042` as 34 and `no` as false. Here a scalar is the text that was typed unless the schema
wants a number or a switch. Policy keywords may be in any letter case; tag keys and values are left exactly as they are.
"""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from kubetag.errors import BadInput
from kubetag.spelling import suggestion
from kubetag.yaml_reader import Loader, read_yaml

ROOT = "data"

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_URL = re.compile(r"""\w+://[^\s'"]*[^\s'":]""")
_WEBHOOK = re.compile(r"hooks\.slack(-gov)?\.com/\w+/\w+/\w", re.IGNORECASE)
_NO_WEBHOOK = "holds a Slack webhook URL; store it in Secrets Manager, and give its name as alerts.slack_webhook_secret"
Schema = Mapping[str, Any]


class Document:
    """The data of one policy file, and the line of each place in it."""

    def __init__(self, text: str, source: str, schema: Schema) -> None:
        self._source = source
        self._lines: dict[str, int] = {}
        # PyYAML may drop all but a mapping's last `<<`, but `_entries` applies each.
        root = read_yaml(text, source, lambda text: yaml.compose(text, Loader), may_repeat="<<")
        self.data: Any = {} if root is None else self._convert(root, schema, ROOT)

    def error(self, place: str, problem: str) -> BadInput:
        """No URL belongs in a policy, and one that was pasted there may be a credential."""
        name = place.removeprefix(ROOT).lstrip(".")
        words = _URL.sub("(a URL)", f"{name}: {problem}" if name else problem)
        return BadInput(f"{self._source}:{self.line(place)}: {words}")

    def line(self, place: str) -> int:
        return self._lines.get(place, 1)

    def _text(self, node: yaml.ScalarNode) -> str:
        """A webhook URL that passed as a label or a reason would be copied to tags, reports and the deployed stack."""
        if _WEBHOOK.search(node.value):
            raise BadInput(f"{self._source}:{node.start_mark.line + 1}: {_NO_WEBHOOK}")
        return str(node.value)

    def _convert(self, node: yaml.Node, schema: Schema, place: str) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        if not node.tag.startswith("tag:yaml.org,2002:"):
            raise self.error(place, "a word that starts with ! is a YAML tag; put the value in quotes")
        if schema["type"] == "object":
            return self._mapping(node, schema, place)
        if schema["type"] == "array":
            items = node.value if isinstance(node, yaml.SequenceNode) else [] if _is_blank(node) else [node]
            return [self._convert(item, schema["items"], f"{place}[{n}]") for n, item in enumerate(items)]
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(place, "must be a single value, not a list or a mapping")
        if _is_blank(node):
            raise self.error(place, "has no value" if "enum" in schema else 'has no value; write "" for an empty one')
        return _scalar(self._text(node), schema)

    def _mapping(self, node: yaml.Node, schema: Schema, place: str) -> dict[str, Any]:
        known = schema.get("properties")
        result = {}
        for key, (key_node, value) in self._entries(node, known is not None, place).items():
            inner = f"{place}.{key}"
            self._lines[inner] = key_node.start_mark.line + 1
            if known is not None and key not in known:
                raise self.error(inner, f"unknown key; {suggestion(key, known)}")
            wanted = known[key] if known is not None else schema["additionalProperties"]
            if _is_blank(value) and key in schema.get("required", ()):
                raise self.error(inner, "has no value" + ("; write [] for none" if wanted["type"] == "array" else ""))
            result[key] = self._convert(value, wanted, inner)
        return result

    def _entries(self, node: yaml.Node, keywords: bool, place: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's entries with `<<` merges applied. `Mode` beside `mode` is a repeated keyword."""
        if _is_blank(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self.error(place, "must be a mapping of keys to values")
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key_node, value in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self.error(place, "a key must be plain text")
            if key_node.tag.endswith(":merge"):
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(base, keywords, place) | merged
                continue
            key = self._text(key_node).lower() if keywords else self._text(key_node)
            if key in own:
                self._lines[f"{place}.{key}"] = key_node.start_mark.line + 1
                raise self.error(f"{place}.{key}", f"is given twice, first on line {own[key][0].start_mark.line + 1}")
            own[key] = key_node, value
        return merged | own


def _is_blank(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.value == "" and not node.style


def _scalar(text: str, schema: Schema) -> Any:
    if "boolean" in schema["type"] and text.lower() in _SWITCHES:
        return _SWITCHES[text.lower()]
    if schema["type"] == "integer":
        return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else text
    is_keyword = "enum" in schema or "examples" in schema or "duration" in schema.get("title", "")
    return text.strip().lower() if is_keyword else text
