import json
from pathlib import Path

import pytest

from kubetag import clock
from kubetag.review.terraform import planfile
from tests.review.terraform.recorded import change, recorded


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04\xff\x00", "is a binary plan; run `terraform show -json plan.json"),
        (
            {"version": 4, "lineage": "x", "serial": 1, "resources": []},
            "is a state file, not a plan; run `terraform plan",
        ),
        ({"format_version": "1.0", "values": {"root_module": {}}}, "is a state file"),
        ({"format_version": "1.0"}, "is a state file"),
        (b'{"@level":"info"}\n{"@level":"info"}\n', "is the log of `terraform plan -json`"),
        ({"lineage": "x", "encrypted_data": "AA=="}, "is encrypted"),
        ([1], "is not a Terraform plan"),
        (b"", "is empty"),
        (b"Terraform will perform the following actions:", "is not valid JSON"),
        (b'{"a": "\xe9"}', "is not UTF-8"),
        ({"format_version": "2.0", "resource_changes": []}, "has format version '2.0'"),
        ({"planned_values": {}, "errored": True}, "ended in an error"),
        ({"resource_changes": [{"address": "a.b", "type": "a"}]}, "resource_changes[0] lacks change"),
        pytest.param(b"[" * 100_000, "is nested too deeply", id="deep"),
        ({"resource_changes": "none"}, "is not as `terraform show -json` writes it"),
    ],
)
def test_what_is_not_a_plan_gets_one_message(judge, content, message):
    result = judge(content)
    assert (result.status, result.out) == (2, "")
    assert message in result.err and len(result.err.splitlines()) == 1


def test_a_value_of_the_wrong_kind_gets_one_message(judge):
    plan = recorded("default-tags")
    change(plan, "aws_subnet.public[0]")["after"]["tags_all"] = ["x"]
    result = judge(plan)
    assert result.status == 2 and "is not as `terraform show -json` writes it" in result.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_saved_on_windows_reads_the_same(judge, encoding, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: 1_800_000_000)
    saved = json.dumps(recorded("no-route"), indent=1).replace("\n", "\r\n").encode(encoding)
    assert judge(saved).json == judge(recorded("no-route")).json


def test_a_plan_with_no_resources_passes(judge):
    assert judge({"format_version": "1.2", "planned_values": {"root_module": {}}}).status == 0


def test_a_plan_past_the_limit_is_refused(judge, monkeypatch):
    monkeypatch.setattr("kubetag.review.terraform.planfile.MAX_BYTES", 2**20)
    assert "larger than the limit of 1 MiB" in judge(b" " * (2**20 + 1)).err


def test_an_address_splits_only_outside_its_keys():
    address = 'module.a["x.y\\"].z"].module.b[0].aws_subnet.c["module.d"]'
    resource = planfile.Planned(address, "aws_subnet", (), {}, {}, {})
    assert (resource.modules, resource.block) == ((("a", '["x.y\\"].z"]'), ("b", "[0]")), "aws_subnet.c")


def test_a_snapshot_and_events_that_powershell_saved_read_the_same(cli, tmp_path):
    event = (Path(__file__).parents[3] / "events" / "01-create-subnet.json").read_text()
    for words, text, field in (
        (("check", "--snapshot"), json.dumps(recorded("snapshot")), "findings"),
        (("replay",), event, "events"),
    ):
        answers = []
        for encoding in ("utf-8", "utf-16"):
            (tmp_path / "saved.json").write_text(text, encoding, newline="\r\n")
            answers.append(cli(*words, "saved.json", "--format", "json").json[field])
        assert answers[0] and answers[0] == answers[1]
