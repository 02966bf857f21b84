"""Policies, Kubernetes objects and templates are held to the same limits, in the same words."""

import json
import time

import pytest

from tests.builders import tagged

SECRET = "marmalade42"
SERVICE = "apiVersion: v1\nkind: Service\n"
TEMPLATE = ("check", "--stack", "net", "--cloudformation")
OBJECTS_AND_TEMPLATES = pytest.mark.parametrize(
    "words", [("why", "-f"), ("check", "--objects"), TEMPLATE], ids=" ".join
)
EVERY_READER = pytest.mark.parametrize("words", [("check", "--policy"), ("why", "-f"), TEMPLATE], ids=" ".join)


@pytest.fixture
def run(cli, tmp_path):
    def command(words, text):
        (tmp_path / "account").write_text(json.dumps(tagged().eks("blue").snapshot))
        (tmp_path / "in").write_text(text)
        return cli(*words, "in", "--snapshot", "account")

    return command


@EVERY_READER
@pytest.mark.parametrize(
    ("text", "line", "first"),
    [
        ("a:\n  b: 1\nc: 2\na:\n  d: 3\n", 4, 1),
        ("a:\n- b: {c: 1}\n  d: [b]\n  b: {c: 1}\n", 4, 2),
        ("a: 1\n'a': 1\n", 2, 1),
        ("a: &base {b: 1}\nc:\n  <<: *base\n  d: 1\n  d: 2\n", 5, 4),
        ("a: &name b\nb: 1\n*name : 2\n", 3, 2),
        ("a:\r\n\r\nb:\r\na:\r\n", 4, 1),
        (f"a:\n  b: {{{SECRET}, {SECRET}}}\n", 2, 2),
    ],
    ids=["block", "in a list", "quoted", "beside a merge", "alias", "windows", "secret"],
)
def test_a_repeated_key_is_an_error_with_both_lines(run, words, text, line, first):
    result = run(words, text)
    said = f"error: in:{line}: is not valid YAML: a key is given twice, first on line {first}\n"
    assert (result.status, result.err) == (2, said)


@OBJECTS_AND_TEMPLATES
@pytest.mark.parametrize(
    ("text", "line", "first"),
    [
        ('{"a": {"b": 1},\n"b": "}\\"b\\": {",\n"c": [{"b": 1}],\n"b"\n: 2}', 4, 2),
        ('{"a": 1}\n{"a": 1,\n"\\u0061": 2}', 3, 2),
        (f'{{\n\t"a": {{"{SECRET}": 1, "{SECRET}": 1}}}}', 2, 2),
    ],
    ids=["among look-alikes", "second document", "secret"],
)
def test_so_it_is_in_json(run, words, text, line, first):
    result = run(words, text)
    assert (result.status, result.err) == (2, f"error: in:{line}: a key is given twice, first on line {first}\n")


@pytest.mark.parametrize(
    "metadata",
    [
        "x: &base {name: back, namespace: web}\nmetadata: {<<: *base, name: front}",
        "x: [&a {name: front}, &b {name: back, namespace: web}]\nmetadata: {<<: [*a, *b]}",
        "metadata: {name: front, namespace: web, labels: {name: name, Name: name, namespace: labels}}",
        f"metadata: {{name: front, namespace: web}}\n---\n{SERVICE}metadata: {{name: back}}",
    ],
    ids=["override", "list of merges", "values and inner keys", "documents"],
)
def test_what_only_looks_like_a_repeated_key_is_read(run, metadata):
    result = run(("why", "svc/front", "-n", "web", "-f"), SERVICE + metadata)
    assert (result.status, "web/front" in result.out) == (0, True)


@OBJECTS_AND_TEMPLATES
def test_the_first_of_two_merges_is_not_dropped(run, words):
    result = run(words, "a:\n  <<: {b: 1}\n  <<: {c: 1}\n")
    assert result.status == 2 and "in:3:" in result.err and "<<: [*a, *b]" in result.err


def test_a_template_may_override_what_it_merges(run):
    text = "Resources:\n  A: &topic {Type: AWS::SQS::Queue}\n  B: {<<: *topic, Type: AWS::SNS::Topic}\n"
    assert run(TEMPLATE, text).status == 0


def chain(length, link):
    return "a0: &a0 {x: x}\n" + "".join(f"a{n + 1}: &a{n + 1} {link.replace('@', f'*a{n}')}\n" for n in range(length))


DEEP, ALIASED = "is nested more than 100 levels deep", "its aliases stand for more than 1,000,000 values"
PAST_A_LIMIT = {
    "doubling": (chain(60, "[@, @]"), ALIASED),
    "doubling merges": (chain(60, "{<<: [@, @]}"), ALIASED),
    "long text": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", ALIASED),
    "loop": ("a: &loop [*loop]", ALIASED),
    "merge loop": ("a: &loop {<<: *loop}", ALIASED),
    "deep by aliases": (chain(99, "[@]"), DEEP),
    "one too deep": ("a: " + "[" * 100 + "]" * 100, DEEP),
    "json": ('{"a": ' + "[" * 100 + "]" * 100 + "}", DEEP),
    "unclosed": ("a: " + "[ x, " * 100_000, DEEP),
    "dashes": ("- " * 500_000, DEEP),
}


@EVERY_READER
@pytest.mark.parametrize(("text", "said"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_quickly(run, words, text, said):
    start = time.process_time()
    result = run(words, text)
    assert (result.status, result.err) == (2, f"error: in: {said}\n")
    assert time.process_time() - start < 5


@pytest.mark.parametrize("more", [chain(98, "[@]"), "a: " + "[" * 99 + "]" * 99], ids=["aliases", "brackets"])
def test_input_at_the_limit_is_read(run, more):
    assert run(("why", "-f"), f"{SERVICE}metadata: {{name: front}}\n{more}").status == 0
    assert run(TEMPLATE, f"Resources: {{}}\n{more}").status == 0
