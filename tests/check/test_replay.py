import gzip
import json
from pathlib import Path

import pytest

from kubetag.check import event_files
from kubetag.sandbox.calls import TERRAFORM
from kubetag.tags import INTERNAL_ELB

SAMPLES = sorted((Path(__file__).parents[2] / "events").glob("*.json"))
FAILED = sorted((SAMPLES[0].parent / "failed").glob("*.json"))
JSON = ("--format", "json")
EVENT = json.loads(SAMPLES[0].read_text())
RECORD = EVENT["detail"]
FORMS = {
    "envelope": json.dumps(EVENT).encode(),
    "record": json.dumps(RECORD).encode(),
    "array": json.dumps([EVENT]).encode(),
    "lines": f"\n{json.dumps(EVENT)}\r\n\r\n".encode(),
    "trail": gzip.compress(json.dumps({"Records": [RECORD]}).encode()),
    "lookup": json.dumps({"Events": [{"CloudTrailEvent": json.dumps(RECORD)}], "NextToken": "x"}).encode(),
    "windows": json.dumps(RECORD, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
}


def test_every_sample_replays_with_no_account(cli, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("AWS_PROFILE", "production")
    result = cli("replay", *SAMPLES, *JSON, policy="mode: enforce")
    assert [each["ignored"] for each in result.json["events"]] == [None] * len(SAMPLES)
    written = {(each["resource"], each["key"]) for each in result.json["changes"] if each["status"] == "written"}
    assert ("subnet-0c220002", INTERNAL_ELB) in written
    assert [each["rule"] for each in result.json["findings"]].count("lb-owner-tag-missing") == 1


@pytest.mark.parametrize("form", FORMS)
def test_events_are_read_as_people_have_them(form, tmp_path):
    (tmp_path / "e").write_bytes(FORMS[form])
    assert [each.get("detail", each) for each in event_files.load_events(tmp_path / "e")] == [RECORD]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b'{"a": 1}\n{"b": }', "e.json:2:7: is not valid JSON"),
        (b"", "is empty"),
        (FORMS["envelope"] + b'\n{"hello": 1}', "event 2 is not a CloudTrail event"),
        (FORMS["trail"][:-20], "damaged gzip"),
        (b"[" * 200_000, "nested too deeply"),
        (gzip.compress(b" " * (event_files.MAX_BYTES + 1), 1), "larger than the limit of 64 MiB"),
    ],
    ids=["json", "empty", "other", "gzip", "depth", "size"],
)
def test_one_bad_file_stops_everything_before_any_write(cli, bare, roles, data, said):
    Path("good.json").write_text(json.dumps(TERRAFORM.create_subnet(bare.vpc, bare.subnets["public-a"])))
    Path("e.json").write_bytes(data)
    result = cli("replay", "good.json", "e.json", "--live", "--yes", policy="mode: enforce")
    assert (result.status, roles()) == (2, {})
    assert said in result.err


@pytest.mark.parametrize(("words", "written"), [((), 0), (("--yes",), 4)])
def test_live_writes_only_with_yes(cli, bare, roles, words, written):
    Path("e.json").write_text(json.dumps(TERRAFORM.associate(bare.tables["public"], bare.subnets["public-a"])))
    result = cli("replay", "e.json", "--live", *words, *JSON, policy="mode: enforce")
    assert (len(result.json["changes"]), len(roles())) == (4, written)


def test_live_says_why_an_event_led_nowhere(cli, bare):
    elsewhere = TERRAFORM._replace(region="eu-west-1").create_subnet(bare.vpc, "subnet-1")
    Path("e.json").write_text(json.dumps([elsewhere, TERRAFORM.create_tags("subnet-0bad", {"a": "b"})]))
    result = cli("replay", "e.json", "--live", *JSON)
    assert [each["ignored"][:15] for each in result.json["events"]] == ["it is from 1234", "what it names w"]
    assert result.json["changes"] == []


@pytest.mark.parametrize("words", [(), ("--live",)])
def test_a_controllers_failed_call_is_one_finding_however_often_it_is_retried(cli, request, words):
    if words:
        request.getfixturevalue("cloud")
    result = cli("replay", *FAILED, *FAILED, *words, *JSON)
    assert (result.status, [each["rule"] for each in result.json["findings"]]) == (1, ["controller-call-failed"] * 3)
    assert "failed to call CreateLoadBalancer: InvalidSubnet" in cli("replay", *FAILED, *words).out


@pytest.mark.parametrize(
    "policy",
    ["rules: {controller-call-failed: ignore}", "exceptions: [{rule: controller-call-failed, resource: 'arn:*'}]"],
)
def test_the_policy_can_silence_a_failed_call(cli, cloud, policy):
    assert cli("replay", *FAILED, "--live", policy=policy).status == 0
