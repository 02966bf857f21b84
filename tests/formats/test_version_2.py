"""version-2.json holds what commit 00adbd4 wrote, with its part size lowered. Never edit or regenerate it."""

import json
from base64 import b64decode
from pathlib import Path

from kubetag import api
from kubetag.operate.journal_files import JournalFile
from kubetag.sandbox.network import Network
from kubetag.tags import ELB, INTERNAL_ELB
from tests.service.rig import sweeps

SAVED = json.loads(Path(__file__).with_name("version-2.json").read_text())


def test_items_in_parts_open_and_their_guess_is_reported_but_not_removed(deploy):
    """That release also marked as guesses the tags that it took over from the first."""
    stack = deploy()
    stack.now = 1790001000.0
    for item in SAVED["items"]:
        body = {"body": {"B": b64decode(item["body"]["B"])}} if "body" in item else {}
        stack.aws.client("dynamodb").put_item(TableName="kubetag", Item=item | body)
    net = Network("shop", stack.aws, {"vpc": "vpc-0a000001"})
    for zone in "ab":
        net.subnet(f"public-{zone}", zone, "public", {ELB: "1"}, f"subnet-0{zone}000001")
    for zone in "ab":
        net.subnet(f"private-{zone}", zone, "private", {INTERNAL_ELB: "1"}, f"subnet-0{zone}000002")
    third = net.subnet("third", "c", "private", {ELB: "1"}, "subnet-0c000001")
    net.eks("blue")
    sweeps(stack, 3)
    (finding,) = (each for alert in stack.alerts() for each in alert["findings"] if each["status"] == "opened")
    assert "own mistake" in finding["problem"] and "delete-tags" in finding["command"]
    assert (ELB in net.tags(third), stack.table.damaged) == (True, {})
    assert [change.resource for change in list(stack.table.entries())[-1].changes] == [third]


def test_a_journal_still_matches_its_checksums(tmp_path):
    (tmp_path / "journal").write_text(SAVED["journal"])
    journal = JournalFile(tmp_path / "journal")
    (entry,) = journal.entries()
    assert (entry.outcome, journal.intact) == ("written", {(entry.run, 0)})


def test_a_snapshot_keeps_its_objects_and_the_policy_still_describes_them(tmp_path):
    (tmp_path / "snapshot.json").write_text(SAVED["snapshot"])
    policy = api.parse_policy(SAVED["policy"])
    (entry,) = policy.clusters
    assert (entry.pinned, entry.external_tags, len(entry.selectors)) == (("web/pinned",), ("team",), 1)
    assert [each.name for each in entry.fixed_addresses] == ["web/fixed"]
    survey = api.read(policy, snapshots=[tmp_path / "snapshot.json"])
    assert (list(survey.notes), survey.problems()) == ([], [])
    assert sorted(each.subject.name for each in api.why(survey).answers) == ["default", "fixed", "pinned"]
