import json
from pathlib import Path

import pytest

from kubetag.aws.clients import Accounts
from kubetag.operate.journal_files import journal_folder
from kubetag.sandbox.network import Network
from kubetag.state.record import Place
from kubetag.tags import ELB, SERVICE_NAME

ENFORCE = "mode: enforce"
JSON = ("--format", "json")
ALL = {"public-a": {"elb"}, "public-b": {"elb"}, "private-a": {"internal-elb"}, "private-b": {"internal-elb"}}


def test_check_shows_the_changes_and_makes_none(cli, bare, roles):
    result = cli("check", *JSON, policy=ENFORCE)
    change = next(each for each in result.json["changes"] if each["resource"] == bare.subnets["public-a"])
    assert (result.status, change["key"], change["old"], change["new"]) == (1, ELB, None, "1")
    assert {each["rule"] for each in result.json["findings"]} == {"role-missing"}
    assert roles() == {}


def test_apply_writes_and_then_nothing_remains(cli, roles):
    result = cli("apply", "--yes", *JSON, policy=ENFORCE)
    assert (result.status, result.json["findings"], roles()) == (0, [], ALL)
    assert {each["status"] for each in result.json["changes"]} == {"written"}
    again = cli("apply", "--yes", *JSON)
    assert (again.status, again.json["changes"], again.json["journal"]) == (0, [], None)


def test_apply_in_audit_mode_writes_nothing_and_says_why(cli, roles):
    result = cli("apply", "--yes")
    assert (result.status, roles()) == (1, {})
    assert "audit mode" in result.out


@pytest.mark.parametrize(("answer", "status", "written"), [("y", 0, ALL), ("n", 1, {}), ("", 2, {})])
def test_apply_asks_first(cli, roles, answer, status, written):
    result = cli("apply", policy=ENFORCE, answer=answer)
    assert (result.status, roles()) == (status, written)
    assert f"{ELB}=1" in result.err


def test_only_what_was_shown_is_written(cli, bare, roles, monkeypatch):
    monkeypatch.setattr("kubetag.cli.report_view.confirm", lambda *_: bool(bare.subnet("private-c", "c", "public")))
    cli("apply", policy=ENFORCE)
    assert "private-c" not in roles()
    assert "private-a" in roles()


def test_a_write_is_journalled_before_it_is_made(cli, bare, before_call):
    seen = []
    before_call("CreateTags", lambda: seen.append(json.loads(Path("j.jsonl").read_text().splitlines()[-1])))
    cli("apply", "--yes", "--journal", "j.jsonl", policy=ENFORCE)
    assert [(each["version"], each["outcome"], len(each["changes"])) for each in seen] == [(1, "intended", 2)] * 2
    assert "kubetag apply by arn:" in seen[0]["cause"]


def test_apply_says_where_it_put_the_journal(cli, bare):
    said = cli("apply", "--yes", policy=ENFORCE).out.partition("Journal: ")[2].splitlines()[0]
    assert '"written"' in Path(said).read_text()


@pytest.mark.parametrize("target", ["kubetag.yaml", "kubetag.yaml/journal.jsonl"])
def test_nothing_is_written_or_damaged_if_the_journal_is_unusable(cli, roles, target):
    result = cli("apply", "--yes", "--journal", target, policy=ENFORCE)
    assert (result.status, roles(), Path("kubetag.yaml").read_text()) == (2, {}, ENFORCE)


def test_above_the_cap_nothing_is_written_until_it_is_lifted(cli, roles):
    capped = cli("apply", "--yes", *JSON, policy=ENFORCE + "\nlimits: {max_changes: 3}")
    assert "too-many-changes" in {each["rule"] for each in capped.json["findings"]}
    assert roles() == {}
    assert (cli("apply", "--yes", "--max-changes", "4").status, roles()) == (0, ALL)


def test_a_denied_read_is_exit_2_and_writes_nothing(cli, roles, before_call):
    before_call("ListClusters", "AccessDeniedException")
    result = cli(
        "apply", "--yes", *JSON, policy=ENFORCE + "\nsubnets: [{match: {tags: {Name: public-*}}, roles: [elb]}]"
    )
    assert (result.status, roles()) == (2, {})
    assert "role-missing" in {each["rule"] for each in result.json["unknown"]}
    assert "AccessDeniedException on ListClusters" in result.err


def test_a_failed_write_is_in_the_result(cli, bare, before_call):
    before_call("CreateTags", "UnauthorizedOperation")
    result = cli("apply", "--yes", *JSON, policy=ENFORCE)
    assert (result.status, {each["status"] for each in result.json["changes"]}) == (2, {"failed"})
    assert "UnauthorizedOperation" in result.json["findings"][0]["message"]


def test_a_label_that_we_wrote_is_replaced_and_anothers_is_not(cli, bare):
    tags, subnets = {SERVICE_NAME: "a/b", "kubernetes.io/cluster/blue": "owned"}, list(bare.subnets.values())[:2]
    ours, theirs = (
        bare.balancer("ours", "classic", subnets, tags),
        bare.balancer("theirs", "network", subnets, tags | {"team": "0042"}),
    )
    for team in ("0042", "no"):
        cli("apply", "--yes", policy=f"{ENFORCE}\nclusters: [{{name: blue, labels: {{team: {team}}}}}]")
    assert (bare.tags(ours)["team"], bare.tags(theirs)["team"]) == ("no", "0042")


def test_apply_honours_a_deployments_lease(cli, deploy, bare, roles):
    with deploy().table.lease(Place(bare.aws.account, bare.aws.region, bare.vpc)):
        result = cli("apply", "--yes", policy=ENFORCE)
    assert (result.status, roles()) == (2, {})
    assert "another run is working on" in result.err


def test_apply_stops_if_it_cannot_tell_whether_there_is_a_deployment(cli, roles, before_call):
    before_call("GetParameter", "AccessDeniedException")
    assert cli("check", policy=ENFORCE).status == 1
    assert (cli("apply", "--yes").status, roles()) == (2, {})
    assert (cli("apply", "--yes", "--no-deployment").status, roles()) == (0, ALL)


def test_tag_text_cannot_steer_the_terminal(cli, bare):
    bare.tag(bare.subnets["public-a"], {"Name": "[bold red]x[/] \u009b2J \u202e :smile:"})
    assert r"[bold red]x[/] \x9b2J \u202e :smile:" in cli("check").out


def test_several_accounts_and_regions_are_read(cli, bare):
    other = Network("other", Accounts(bare.aws, "OrganizationAccountAccessRole").reach("222222222222", "eu-west-1"))
    for zone in "ab":
        other.subnet(zone, zone, "public")
    other.eks("blue")
    result = cli("check", *JSON, policy="regions: [us-east-1, eu-west-1]\naccounts: [222222222222]")
    places = {(each["account"], each["region"]) for each in result.json["findings"]}
    assert places == {("123456789012", "us-east-1"), ("222222222222", "eu-west-1")}
    narrowed = cli("check", *JSON, "--account", "222222222222", "--region", "eu-west-1")
    assert {each["vpc"] for each in narrowed.json["findings"]} == {other.vpc}


def test_an_unreachable_account_does_not_hide_the_others(cli, bare, before_call):
    before_call("AssumeRole", "AccessDenied")
    result = cli("check", *JSON, policy="accounts: [222222222222]")
    assert (result.status, len(result.json["changes"])) == (2, 4)
    assert "222222222222:role/OrganizationAccountAccessRole cannot be assumed" in result.err


@pytest.mark.parametrize(
    ("unset", "words", "said"),
    [
        ("AWS_ACCESS_KEY_ID", (), "no AWS credentials"),
        ("AWS_DEFAULT_REGION", (), "no AWS region"),
        ("NOTHING", ("--profile", "nobody"), "(nobody) could not be found"),
        ("NOTHING", ("--region", "Ireland"), "is not a region"),
        ("NOTHING", ("--policy", "absent.yaml"), "absent.yaml: cannot be read"),
    ],
)
def test_bad_input_is_one_message_and_exit_2(cli, monkeypatch, unset, words, said):
    monkeypatch.delenv(unset, raising=False)
    result = cli("check", *words)
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert said in result.err


def test_a_member_account_does_not_write_past_a_hub_that_it_cannot_see(cli, roles):
    result = cli("apply", "--yes", policy=f"{ENFORCE}\naccounts: [123456789012]")
    assert (result.status, roles()) == (2, {})
    assert "the hub's profile" in result.err


def test_ctrl_c_frees_the_lease_and_names_the_journal(cli, deploy, roles, before_call):
    def interrupt_the_second():
        if roles():
            raise KeyboardInterrupt

    deploy()
    before_call("CreateTags", interrupt_the_second)
    assert (
        "stopped part-way. What it wrote is in j.jsonl"
        in cli("apply", "--yes", "--journal", "j.jsonl", policy=ENFORCE).err
    )
    before_call("CreateTags", None)
    assert (cli("apply", "--yes").status, roles()) == (0, ALL)


def test_a_table_that_fails_in_mid_run_still_gives_a_result(cli, deploy, bare, before_call):
    deploy()
    before_call("CreateTags", lambda: before_call("PutItem", "ExpiredTokenException"))
    result = cli("apply", "--yes", *JSON, policy=ENFORCE)
    assert result.status == 2
    assert '"written"' in Path(result.json["journal"]).read_text()


def test_a_stray_file_among_the_journals_is_passed_over(cli, roles):
    journal_folder().mkdir(parents=True)
    (journal_folder() / "other.jsonl").write_text('{"hello": 1}')
    assert "passing over" in cli("apply", "--yes", policy=ENFORCE).err
    assert roles() == ALL


def test_check_notes_policy_entries_that_match_nothing(cli, bare):
    policy = "clusters: [{name: blue}, {name: Blue}]\nsubnets: [{match: {tags: {name: public-a}}, roles: []}]"
    assert [line.split()[3] for line in cli("check", policy=policy).err.splitlines()] == ["subnets[0]", "clusters[1]"]


def test_a_command_stands_on_a_line_of_its_own_even_in_a_narrow_terminal(cli, bare, monkeypatch):
    commands = [each["command"] for each in cli("check", *JSON).json["findings"]]
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "50")
    lines = [line.strip() for line in cli("check").out.splitlines()]
    assert [lines.count(command) for command in commands] == [1, 1]


def test_a_node_group_settles_a_tie_in_a_live_read(cli, bare, roles):
    twin = bare.subnet("twin-b", "b", "private")
    role = "arn:aws:iam::123456789012:role/nodes"
    bare.aws.client("eks").create_nodegroup(clusterName="blue", nodegroupName="a", subnets=[twin], nodeRole=role)
    cli("apply", "--yes", policy=ENFORCE)
    assert roles().keys() == {"public-a", "public-b", "private-a", "twin-b"}
