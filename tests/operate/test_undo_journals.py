"""`undo` reverts all of a journal, or exits 2 with the line and the cause."""

import json
import re
from pathlib import Path

import pytest

from kubetag.sandbox.network import Network

ENFORCE = "mode: enforce"
APPLY = ("apply", "--yes", "--journal", "j.jsonl")


def edited(edit, checksums=False):
    """Saves the journal with each line edited, or left out where the edit gives None."""
    lines = map(json.loads, Path("j.jsonl").read_text().splitlines())
    lines = (edit({key: line[key] for key in line if checksums or key != "checksum"}) for line in lines)
    Path("e.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines if line))
    return "e.jsonl"


def changed(**fields):
    return lambda line: line | {"changes": [change | fields for change in line["changes"]]}


def test_a_journal_that_cannot_be_placed_is_exit_2_with_its_line(cli, roles):
    cli(*APPLY, "--no-deployment", policy=ENFORCE)
    other = Network("other").vpc
    for edit, said in [
        (lambda line: line | {"region": "us-west-2"}, "is not in account 123456789012, us-west-2"),
        (lambda line: line | {"account": "999999999999"}, "is not in account 999999999999, us-east-1"),
        (lambda line: line | {"vpc": other}, f"is not in {other}"),
        (changed(resource="subnet-0bad"), "subnet-0bad is not in vpc-"),
        (changed(key="Name"), "kubetag never makes this change"),
        (lambda line: line if line["number"] else None, "call 0 is missing"),
    ]:
        result = cli("undo", edited(edit), "--yes", "--no-deployment")
        assert (result.status, len(roles())) == (2, 4)
        assert re.search("e.jsonl:[24]: ", result.err)
        assert said in result.err


def test_an_account_that_cannot_be_reached_is_named_with_its_line(cli, roles, before_call):
    cli(*APPLY, "--no-deployment", policy=ENFORCE)
    before_call("AssumeRole", "AccessDenied")
    result = cli("undo", edited(lambda line: line | {"account": "999999999999"}), "--yes")
    assert (result.status, "e.jsonl:2: is about account 999999999999" in result.err) == (2, True)


def test_a_file_is_compared_with_the_deployments_journal(cli, deploy, roles):
    stack = deploy()
    cli(*APPLY, policy=ENFORCE)
    for edit in (changed(new="2"), lambda line: line | {"outcome": "failed"}):
        result = cli("undo", edited(edit), "--yes")
        assert (result.status, len(roles()), stack.table.holds()) == (2, 4, [])
        assert "e.jsonl:2: differs from the deployment's journal" in result.err


def test_an_edited_value_is_not_taken_for_someones_later_change(cli, roles):
    cli(*APPLY, "--no-deployment", policy=ENFORCE)
    for edit in (changed(new="2"), lambda line: line | {"changes": line["changes"][:1]}):
        result = cli("undo", edited(edit, checksums=True), "--yes", "--no-deployment")
        assert (result.status, len(roles()), "e.jsonl:1: was edited" in result.err) == (2, 4, True)


def test_calls_that_are_missing_from_the_end_of_a_file_are_taken_from_the_deployment(cli, deploy, roles):
    deploy()
    cli(*APPLY, policy=ENFORCE)
    result = cli("undo", edited(lambda line: None if line["number"] else line), "--yes")
    assert (result.status, roles(), "lacks 1 call" in result.err) == (0, {}, True)


@pytest.mark.parametrize(("deployed", "checksums", "status"), [(True, False, 0), (False, True, 0), (False, False, 2)])
def test_a_deleted_subnet_stops_no_other_and_is_an_error_unless_the_journal_is_known_to_be_right(
    cli, deploy, bare, roles, deployed, checksums, status
):
    if deployed:
        deploy()
    cli(*APPLY, policy=ENFORCE)
    bare.aws.client("ec2").delete_subnet(SubnetId=bare.subnets.pop("public-b"))
    assert (cli("undo", edited(dict, checksums), "--yes").status, roles()) == (status, {})


def test_a_cut_line_is_mentioned_and_the_rest_reverted(cli, roles):
    cli(*APPLY, "--no-deployment", policy=ENFORCE)
    Path("j.jsonl").write_text(Path("j.jsonl").read_text() + '{"version": 1, ')
    result = cli("undo", "j.jsonl", "--yes", "--no-deployment")
    assert (result.status, roles(), "j.jsonl:5: was cut short" in result.err) == (0, {}, True)


def test_a_damaged_default_journal_is_named_when_its_run_is_asked_for(cli, roles):
    done = cli("apply", "--yes", "--no-deployment", "--format", "json", policy=ENFORCE).json
    Path(done["journal"]).write_text(Path(done["journal"]).read_text() + "hello\n")
    result = cli("undo", done["run"], "--yes", "--no-deployment")
    assert (result.status, len(roles()), ".jsonl:5: is not valid JSON" in result.err) == (2, 4, True)


def test_a_required_tag_is_undone_like_any_other(cli, bare):
    key, subnet = "karpenter.sh/discovery", bare.subnets["private-a"]
    required = f"require: [{{match: {{tags: {{Name: private-*}}}}, tags: {{{key}: blue}}}}]"
    cli(*APPLY, "--no-deployment", policy=f"{ENFORCE}\nrules: {{tag-required: fix}}\n{required}")
    assert bare.tags(subnet)[key] == "blue"
    assert (cli("undo", "j.jsonl", "--yes", "--no-deployment").status, key in bare.tags(subnet)) == (0, False)


def test_an_intact_journal_about_a_vpc_that_is_not_here_is_no_success(cli, cloud):
    Path("j.jsonl").write_text(
        json.loads((Path(__file__).parents[1] / "formats/version-2.json").read_text())["journal"]
    )
    result = cli("undo", "j.jsonl", "--yes")
    assert (result.status, "j.jsonl:2: vpc-0a000001 is not in account" in result.err) == (2, True)


def test_a_journal_that_powershell_saved_again_is_undone_and_never_added_to(cli, roles):
    cli(*APPLY, policy=ENFORCE)
    Path("j.jsonl").write_bytes(saved := Path("j.jsonl").read_text().encode("utf-16"))
    assert (cli("undo", "j.jsonl", "--yes").status, roles()) == (0, {})
    assert (cli(*APPLY).status, roles(), Path("j.jsonl").read_bytes()) == (2, {}, saved)


def test_a_damaged_entry_in_the_table_stops_its_runs_undo_and_not_the_history(cli, deploy, roles):
    stack = deploy()
    run = cli(*APPLY, "--format", "json", policy=ENFORCE).json["run"]
    item = {"pk": {"S": "journal"}, "sk": {"S": f"{run}#000001"}, "version": {"N": "1"}, "body": {"B": b"x"}}
    stack.aws.client("dynamodb").put_item(TableName="kubetag", Item=item)
    undone, listed = cli("undo", run, "--yes"), cli("history")
    assert (undone.status, len(roles()), f"{run}#000001" in undone.err) == (2, 4, True)
    assert (run in listed.out, f"{run}#000001" in listed.err) == (True, True)
    assert (cli("undo", "j.jsonl", "--yes").status, roles()) == (0, {})


def test_a_saved_history_or_an_array_is_refused_with_the_way_to_make_a_journal_of_it(cli, roles):
    cli(*APPLY, "--no-deployment", policy=ENFORCE)
    history = cli("history", "--journal", "j.jsonl", "--format", "json").json
    for saved, how in ((history, ".entries | reverse[]"), (history["entries"], ".[]")):
        Path("h.json").write_text(json.dumps(saved))
        result = cli("undo", "h.json", "--yes")
        assert (result.status, f"h.json:1: is a list; `jq -c '{how}'`" in result.err) == (2, True)
    Path("h.jsonl").write_text("\n".join(map(json.dumps, reversed(history["entries"]))))
    assert (cli("undo", "h.jsonl", "--yes").status, roles()) == (0, {})
