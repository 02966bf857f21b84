"""A secret is planted in each input that an error could quote. The error must still give the place and the cause."""

import json

import pytest
import yaml
from botocore.exceptions import EndpointConnectionError, HTTPClientError

from kubetag.aws.clients import error_of
from kubetag.cli import check
from kubetag.files import yaml_fault
from kubetag.sandbox.shop import build_shop
from tests.builders import tagged
from tests.kube.manifests import lbc, service

SECRET = "marmalade42"
HOOK = f"hooks.slack.com/services/T000/B000/{SECRET}"
BAD_YAML = [
    f"!{SECRET}",
    f"!{SECRET}!x y",
    f"*{SECRET}",
    f"[&{SECRET} a, &{SECRET} b]",
    f"!!int {SECRET}",
    f"!!float {SECRET}",
    f"!!bool {SECRET}",
    f"!!binary {SECRET}é",
    f"!!python/name:{SECRET} ''",
    f'"{SECRET}\\q"',
    f"{SECRET}: x",
    f"@{SECRET}",
    f"{{{{{SECRET}}}}}",
    "!!int ''",
]


@pytest.fixture
def refused(cli, tmp_path):
    """Runs a command that must fail, on these files and a snapshot, and gives what it said."""

    def run(*words, **files):
        for name, content in ({"account": tagged().eks("blue").snapshot} | files).items():
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        result = cli(*words)
        assert result.status == 2 and SECRET not in (result.out + result.err).lower()
        return result.err

    return run


@pytest.mark.parametrize("flag", ["-f", "--objects"])
@pytest.mark.parametrize("value", BAD_YAML)
def test_a_manifest_s_yaml_error_gives_the_line(refused, flag, value):
    manifest = f"apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData:\n  password: {value}\n"
    assert "error: chart:5:" in refused("why", flag, "chart", "--snapshot", "account", chart=manifest)


@pytest.mark.parametrize(
    "manifest",
    [f"apiVersion: v1\nkind: Secret\n  password={SECRET}\n", f"metadata:\n  name: db\n    password={SECRET}\n"],
)
def test_a_line_that_joins_a_kind_or_a_name_is_not_quoted(refused, manifest):
    assert "chart: a document has" in refused("why", "-f", "chart", "--snapshot", "account", chart=manifest)


@pytest.mark.parametrize("value", [*BAD_YAML[1:], f"!!timestamp {SECRET}", f"{{{SECRET}, {SECRET}}}"])
def test_a_template_s_yaml_error_gives_the_line(refused, value):
    template = f"Resources: {{}}\nParameters:\n  Password:\n    NoEcho: true\n    Default: {value}\n"
    said = refused("check", "--cloudformation", "net", "--stack", "net", net=template)
    assert "error: net:5: is not valid YAML" in said


@pytest.mark.parametrize("value", BAD_YAML)
def test_the_loader_without_libyaml_quotes_more_and_is_not_quoted_either(value):
    with pytest.raises((yaml.YAMLError, ValueError, LookupError)) as error:
        yaml.safe_load(f"a: 1\nb: {value}\n")
    mark, cause = yaml_fault(error.value)
    assert mark.line == 1 and SECRET not in cause and len(cause) > 10


def test_what_the_parser_expected_is_kept(refused):
    assert "expected ',' or ']'" in refused("why", "-f", "chart", "--snapshot", "account", chart="a: [b}")


@pytest.mark.parametrize(
    "line",
    [
        f"alerts: {{email: ['https://{HOOK}']}}",
        f"alerts: {{slack_webhook_secret: {HOOK}}}",
        f"alerts: {{'https://{HOOK}': true}}",
        f"exceptions: [{{resource: a, rule: key-typo, reason: 'ask https://{HOOK}'}}]",
        f"alerts: {{security_hub: 'https://chat.example/{SECRET}'}}",
        f"alerts: {{'https://chat.example/{SECRET}': true}}",
        f"alerts: {{amazon_q: {{workspace_id: T0, channel_id: xoxb-1-{SECRET * 3}}}}}",
        f"alerts: {{slack_webhook_secret: !{SECRET} }}",
    ],
)
def test_a_credential_anywhere_in_the_policy_is_refused_by_its_line(refused, line):
    assert "error: rules:2:" in refused("check", "--policy", "rules", rules=f"mode: audit\n{line}\n")


@pytest.mark.parametrize("flag", ["--parameter", "--previous-parameter"])
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([f"ParameterKey=Password,ParameterValue={SECRET}"], "number 1 is not of the form KEY=VALUE"),
        ([f"ParameterValue={SECRET},ParameterKey=Password"], "number 1 is not of the form KEY=VALUE"),
        ([json.dumps([{"ParameterKey": "Password", "ParameterValue": f"{SECRET}=x"}])], "number 1 is not of the form"),
        ([f"Password:{SECRET}"], "number 1 is not of the form KEY=VALUE"),
        ([f"Password {SECRET}=x"], "number 1 is not of the form KEY=VALUE"),
        ([f"{SECRET}=="], "number 1: no template has that parameter; there are Password"),
        ([f"Pasword={SECRET}"], "Pasword: no template has that parameter"),
        ([f"Password={SECRET}"], "Parameters.Password: the value is not among its AllowedValues"),
        (["Password", SECRET], "1 unexpected extra argument, from word 9"),
        (["A=b", f"Password={SECRET}", "C=d"], "2 unexpected extra arguments, from word 9"),
    ],
)
def test_a_parameter_in_the_wrong_form_is_named_by_its_place(refused, flag, words, said):
    template = {"Parameters": {"Password": {"Type": "String", "NoEcho": True, "AllowedValues": [f"old-{SECRET}"]}}}
    start = ("check", "--cloudformation", "net", "--stack", "net", "--previous", "net")
    assert said in refused(*start, flag, *words, net=template)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"Tags": [{"Key": "a", "Value": [SECRET]}]}, "Subnets[1].Tags[0].Value is not in the shape of AWS's"),
        ({"AvailableIpAddressCount": SECRET}, "Subnets[1].AvailableIpAddressCount is not in the shape of AWS's"),
    ],
)
def test_a_snapshot_s_wrong_value_is_named_by_its_place(refused, fields, said):
    account = tagged().snapshot
    account["Subnets"][1] |= fields
    assert said in refused("check", "--snapshot", "account", account=account)


@pytest.mark.parametrize(
    ("words", "content", "said"),
    [
        (["check", "--snapshot"], {"Version": {"token": SECRET}}, "has format version a mapping"),
        (["check", "--terraform-plan"], {"format_version": SECRET, "planned_values": {}}, "has format version"),
        (["undo"], {"version": SECRET}, "other:1: is not a kubetag journal entry"),
        (["undo"], {"version": 1, "number": 0, "changes": {"token": SECRET}}, "changes is a mapping"),
        (["replay"], {"token": SECRET}, "other: event 1 is not a CloudTrail event"),
        (["replay"], f'{{"token": {SECRET}}}', "other:1:11: is not valid JSON"),
    ],
)
def test_a_file_of_another_kind_is_not_quoted(refused, words, content, said):
    assert said in refused(*words, "other", other=content)


def test_a_snapshot_keeps_no_secret_of_the_cluster(cloud, cli, tmp_path):
    build_shop()
    controller, front = lbc(), service()
    container = controller["spec"]["template"]["spec"]["containers"][0]
    container["args"] += [f"--aws-api-endpoints=https://u:{SECRET}@x", "--token", "$(TOKEN)"]
    container["env"] = [{"name": "TOKEN", "value": SECRET}]
    front["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = SECRET
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": SECRET}}
    (tmp_path / "objects").write_text(json.dumps([controller, front, secret]))
    result = cli("snapshot", "--objects", "objects")
    assert "KubernetesObjects" in result.json and SECRET not in result.out + result.err


def test_a_traceback_has_the_frames_and_not_the_values(refused, monkeypatch):
    def bug(*_):
        try:
            return int(SECRET)
        except ValueError as error:
            raise KeyError(SECRET) from error

    monkeypatch.setattr(check, "policy_with_cap", bug)
    said = refused("check")
    assert all(words in said for words in ("Traceback", "in bug", "\nValueError\n", "\nKeyError\n"))


def test_the_sdk_s_errors_hold_no_credential():
    header = HTTPClientError(error=ValueError(f"Invalid header value b'{SECRET}\\n'"))
    endpoint = EndpointConnectionError(endpoint_url=f"http://me:{SECRET}@localhost:1/")
    assert SECRET not in f"{error_of(header)} {error_of(endpoint)}" and "localhost:1" in str(error_of(endpoint))
