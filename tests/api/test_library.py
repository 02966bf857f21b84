"""The library, as its page of the manual describes it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kubetag import api
from kubetag.sandbox.network import Network
from tests.keys import ELB

PAGE = (Path(__file__).parents[2] / "docs/library.md").read_text()
ENFORCE = api.parse_policy("mode: enforce")


@pytest.fixture
def half_tagged(deploy):
    """Only one zone has the role, so an ALB of blue stays pending."""
    deploy()
    network = Network("shop")
    network.subnet("a", "a", "public", {ELB: "1"})
    network.subnet("b", "b", "public")
    network.eks("blue")
    return network


def test_the_manuals_example_finds_explains_and_fixes(half_tagged):
    said, subnet = [], half_tagged.subnets["b"]
    exec(re.search("```python\n(.*?)```", PAGE, re.DOTALL)[1], {"print": lambda *words: said.append(words)})
    assert any(words[1:2] == ("role-missing",) and subnet in words[2] for words in said)
    assert ("a new load balancer of blue would stay pending",) in said
    assert ("deleting blue would harm:", []) in said
    assert half_tagged.tags(subnet)[ELB] == "1"
    assert [change.resource for change in api.undo(said[-1][1]).held] == [subnet]
    assert ELB not in half_tagged.tags(subnet)


def test_it_prints_nothing_and_each_result_is_the_commands(half_tagged, cli, capsys):
    survey = api.read(ENFORCE)
    results = {
        ("check",): api.check(survey),
        ("explain",): api.explain(survey),
        ("teardown", "blue"): api.teardown(survey, "blue"),
        ("doctor",): api.doctor(ENFORCE),
        ("snapshot",): api.snapshot(survey),
    }
    assert not api.apply(survey, confirm=lambda _: False).run
    assert capsys.readouterr() == ("", "")
    for words, result in results.items():
        command = cli(*words, "--format", "json", policy="mode: enforce")
        assert (command.status, command.json.keys()) == (result.status, result.to_json().keys())


def test_an_operator_pauses_reads_the_history_and_releases_holds(half_tagged):
    operator, subnet = api.Operator(), half_tagged.subnets["b"]
    assert operator.pause("freeze")["reason"] == "freeze"
    assert api.apply(api.read(ENFORCE)).paused
    operator.resume()
    run = api.apply(api.read(ENFORCE)).run
    assert [entry.run for entry in operator.history(subnet).entries] == [run]
    api.undo(run)
    assert operator.history(limit=1).more
    with pytest.raises(api.BadInput, match="no such hold"):
        operator.release("")
    assert [hold.resource for hold in operator.release(subnet, ELB)] == [subnet]
    assert operator.holds() == []


def test_an_operators_status_is_the_commands(deploy, cli):
    stack = deploy("mode: audit")
    network = Network("shop")
    network.subnet("a", "a", "public", {ELB: "1"})
    network.subnet("b", "b", "public")
    network.eks("blue")
    operator = api.Operator()
    assert (operator.status().sweeps, operator.status().status) == ([], 0)
    stack.sweep()
    operator.pause("freeze")
    result, command = operator.status(), cli("status", "--format", "json")
    assert (network.vpc, "role-missing") in [(each.place.vpc, each.finding.rule) for each in result.findings]
    assert [(each.region, each.complete) for each in result.sweeps] == [("us-east-1", True)]
    assert (result.paused["reason"], result.status) == ("freeze", 1)
    assert (command.status, command.json) == (result.status, result.to_json())


def test_a_lone_name_or_path_is_a_list_of_one(half_tagged, tmp_path):
    survey = api.read(regions="us-east-1", accounts="123456789012")
    saved = tmp_path / "s.json"
    saved.write_text(json.dumps(api.snapshot(survey).to_json(), default=str))
    for path in (str(saved), saved):
        assert half_tagged.vpc in [vpc.id for vpc in api.read(snapshots=path).vpcs]


def test_a_require_or_forbid_entry_that_matches_nothing_is_noted(half_tagged):
    policy = api.parse_policy("""
    require:
      - {match: {tags: {Name: "shop*"}}, resource: vpc, tags: {team: a}}
      - {match: {tags: {name: "*"}}, tags: {team: a}}
    forbid:
      - {match: {vpc: "*"}, resource: load-balancer, keys: [temp]}
      - {match: {tags: {Name: a}}, keys: [temp]}
    """)
    assert [note.split()[2] for note in api.check(api.read(policy)).remarks] == ["require[1]", "forbid[0]"]


def test_a_snapshot_cannot_be_applied(half_tagged, cli):
    Path("s.json").write_text(cli("snapshot").out)
    with pytest.raises(api.BadInput, match="a snapshot cannot be written to"):
        api.apply(api.read(ENFORCE, snapshots=["s.json"]))


def test_no_part_of_it_loads_typer_or_rich():
    code = "import sys; from kubetag import api; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "kubetag.operate.sweep" in loaded
    assert loaded.isdisjoint({"typer", "rich", "kubetag.cli"})


def test_the_manual_has_every_function():
    assert [name for name in api.__all__ if name.islower() and not re.search(rf"[`.]{name}[(`]", PAGE)] == []
