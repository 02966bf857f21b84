"""The commands beside a deployment of another release: the pause always works, and the rest works or says why not."""

import json
import zlib
from pathlib import Path

import pytest

from tests.kube.manifests import lbc

PARAMETER = "/kubetag/deployment"
FIRST = json.loads((Path(__file__).parents[1] / "api/deployment-v1.json").read_bytes())
RELEASES = {"first": FIRST, "second": FIRST | {"regions": []}, "later": {"version": 2, "table": "", "queues": {}}}
JSON = ("--format", "json")
ENFORCE = "{mode: enforce, infer_roles: always}"


@pytest.fixture
def stack(deploy, bare, monkeypatch):
    made = deploy(ENFORCE)
    monkeypatch.setattr("time.sleep", made.run)
    return made


@pytest.fixture
def release(stack):
    """Gives the deployment the parameter of that release, with the sandbox's own names in it."""
    ssm = stack.aws.client("ssm")
    own = json.loads(ssm.get_parameter(Name=PARAMETER)["Parameter"]["Value"])

    def become(name):
        fields = {key: value if key == "version" else own.get(key, value) for key, value in RELEASES[name].items()}
        ssm.put_parameter(Name=PARAMETER, Type="String", Value=json.dumps(fields), Overwrite=True)

    return become


def items(stack):
    return stack.aws.client("dynamodb").scan(TableName="kubetag")["Items"]


@pytest.mark.parametrize("name", RELEASES)
def test_pause_stores_the_item_that_every_release_obeys_and_resume_removes_it(cli, stack, release, name):
    release(name)
    assert cli("pause", "--reason", "freeze").status == 0
    (item,) = items(stack)
    body = json.loads(zlib.decompress(item.pop("body")["B"]))
    assert item == {"pk": {"S": "control"}, "sk": {"S": "pause"}, "version": {"N": "1"}}
    assert (body.keys(), body["reason"]) == ({"by", "since", "reason"}, "freeze")
    assert (cli("resume").status, items(stack)) == (0, [])


@pytest.mark.parametrize("value", ["{", "[]", '{"version": 1, "table": 7}'])
def test_pause_claims_nothing_when_the_parameter_names_no_table(cli, stack, value):
    stack.aws.client("ssm").put_parameter(Name=PARAMETER, Type="String", Value=value, Overwrite=True)
    result = cli("pause")
    assert (result.status, result.out, PARAMETER in result.err) == (2, "", True)


@pytest.mark.parametrize("command", ["status", "holds", "history", "sweep", "apply --yes"])
def test_nothing_else_guesses_at_a_later_release(cli, release, roles, command):
    release("later")
    result = cli(*command.split(), policy=ENFORCE)
    assert (result.status, "format version is 2" in result.err, roles()) == (2, True, {})


@pytest.mark.parametrize("command", ["sweep", "apply --yes"])
def test_nothing_is_sent_to_functions_that_could_not_open_it(cli, stack, release, roles, command):
    release("first")
    result = cli(*command.split(), policy=ENFORCE)
    stack.run(600)
    assert (result.status, "deploy this release first" in result.err) == (2, True)
    assert (items(stack), roles()) == ([], {})
    release("second")
    assert cli(*command.split()).status != 2
    stack.run(600)
    assert len(roles()) == 4


@pytest.mark.parametrize("name", ["first", "second"])
def test_sync_stores_nothing_for_functions_that_would_not_read_it(cli, stack, release, name):
    release(name)
    Path("objects.json").write_text(json.dumps([lbc()]))
    result = cli("sync", "--objects", "objects.json", "--cluster", "blue")
    assert (result.status, "deploy this release first" in result.err, items(stack)) == (2, True, [])


def test_what_the_first_release_stored_is_shown_and_undo_waits_for_the_upgrade(cli, stack, release, roles):
    stack.sweep()
    stack.run(600)
    release("first")
    assert [cli(command).status for command in ("check", "holds", "history")] == [0, 0, 0]
    status = cli("status", *JSON)
    assert (status.status, len(status.json["sweeps"]), "whether events arrive is unknown" in status.err) == (2, 1, True)
    undo = "undo", cli("history", *JSON).json["entries"][0]["run"], "--yes"
    assert ("deploy this release first" in cli(*undo).err, len(roles())) == (True, 4)
    release("second")
    assert (cli("status").status, cli(*undo).status, roles()) == (0, 0, {})


@pytest.mark.parametrize(("name", "gaps"), [("first", ["deployment", "test-event"]), ("second", ["deployment"])])
def test_doctor_asks_for_this_release_and_waits_for_no_event_that_would_not_be_noted(cli, stack, release, name, gaps):
    release(name)
    started, checks = stack.now, cli("doctor", "--test-event", "--wait", 10, *JSON).json["checks"]
    assert [each["check"] for each in checks if "Deploy this release first" in (each["fix"] or "")] == gaps
    assert (stack.now > started) == (name == "second")
