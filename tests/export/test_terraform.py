import json
import shlex

from kubetag.tags import ELB, INTERNAL_ELB
from tests.review.terraform.recorded import HOSTILE, id_of, quiet, snapshot

SHARED = "clusters: [{name: blue, network: shared, labels: {team: pay ments}, external_tags: [team]}]"
BLUE = "kubernetes.io/cluster/blue"


def ignored(offline, policy, *words, account=None):
    result = offline(
        "export", "terraform", "--format", "json", *words, policy=f"mode: enforce\n{policy}", account=account
    )
    return result.json["ignore_tags"], result.json["code"]


def written_by(script):
    """Each (resource, key, value) that the script's commands write, in order."""
    for words in filter(None, (shlex.split(line, comments=True) for line in script.splitlines()[3:])):
        assert words[0] == "aws"
        at = words.index("--tags")
        listed = words[at + 1 : -2]
        tags = (
            json.loads(listed[0]) if listed[0][0] == "[" else [dict(p.split("=") for p in w.split(",")) for w in listed]
        )
        yield {(resource, tag["Key"], tag["Value"]) for resource in words[4:at] for tag in tags}


def test_the_commands_are_the_gates_changes_in_its_order(offline):
    changes = offline("check", "--format", "json", policy=SHARED).json["changes"]
    wanted = [(each["resource"], each["key"], each["new"]) for each in changes]
    result = offline("export", "cli")
    calls = list(written_by(result.out))
    assert result.status == 0 and len(calls) > 1
    for call in calls:
        assert set(wanted[: len(call)]) == call
        del wanted[: len(call)]
    assert not wanted


def test_the_cap_does_not_hold_back_an_export(offline):
    assert offline("check", "--format", "json", policy="limits: {max_changes: 1}").json["changes"] == []
    assert len(offline("export", "cli", "--format", "json").json["changes"]) == 2


def test_a_fix_that_the_gate_refuses_is_left_out_and_named(offline):
    account, full = snapshot(), id_of('aws_subnet.private["a"]')
    subnet = next(each for each in account["Subnets"] if each["SubnetId"] == full)
    subnet["Tags"] += [{"Key": f"k{n}", "Value": ""} for n in range(48)]
    for target in ("cli", "terraform"):
        result = offline("export", target, account=account)
        assert full not in result.out
        assert f"on {full} is left out: the resource has no room" in result.err


def test_a_name_cannot_leave_its_comment(offline):
    account = snapshot()
    for each in (*account["Vpcs"], *account["Subnets"]):
        each["Tags"] = [
            {"Key": "Name", "Value": "\n".join(HOSTILE)},
            *(t for t in each.get("Tags", ()) if t["Key"] != "Name"),
        ]
    for target in ("cli", "terraform"):
        plain, hostile = (offline("export", target, account=each).out.splitlines() for each in (None, account))
        assert [line for line in hostile if not line.lstrip().startswith("#")] == [
            line for line in plain if not line.lstrip().startswith("#")
        ]


def test_audit_mode_declares_and_ignores_nothing(offline):
    code = offline("export", "terraform").out
    private = id_of('aws_subnet.private["a"]')
    assert f'    # private-a\n    "{private}" = {{\n      "{INTERNAL_ELB}" = "1"\n' in code
    assert "ignore_tags {" not in code


def test_with_nothing_to_fix_the_code_is_a_comment(offline):
    for target in ("cli", "terraform"):
        assert offline("export", target, account=snapshot(tagged=True)).out.startswith("# There is no")


def test_enforce_mode_ignores_exactly_the_keys_that_its_fixes_write(offline):
    block, code = ignored(offline, SHARED)
    assert block == {"keys": [ELB, INTERNAL_ELB, BLUE, "team"], "key_prefixes": []}
    assert "locals" not in code
    assert ignored(offline, f"{SHARED}\nrules: {{role-missing: alert, role-value: ignore, lb-label-missing: alert}}")[
        0
    ]["keys"] == [BLUE]
    assert ignored(offline, "clusters: [{name: blue, labels: {Name: x}}]")[0]["keys"] == [ELB, INTERNAL_ELB]


def test_a_glob_becomes_a_prefix_only_where_that_is_exact(offline):
    assert ignored(offline, "clusters: [{name: b*, network: shared}]")[0]["key_prefixes"] == ["kubernetes.io/cluster/b"]
    for clusters in ("{name: '*', network: shared}", "{name: black}, {name: b*, network: shared}"):
        assert ignored(offline, f"clusters: [{clusters}]")[0] == {"keys": [ELB, INTERNAL_ELB, BLUE], "key_prefixes": []}


def test_a_key_that_the_code_declares_is_declared_and_not_ignored(offline, tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps(quiet()))
    account, public = snapshot(), id_of("aws_subnet.public[0]")
    next(each for each in account["Subnets"] if each["SubnetId"] == public)["Tags"] = []
    block, code = ignored(offline, "", "--terraform-plan", "plan.json", account=account)
    assert block["keys"] == [INTERNAL_ELB]
    declared = code.partition("locals {")[2]
    assert f'"{ELB}" = "1"' in declared and INTERNAL_ELB not in declared


def test_a_label_that_the_network_has_too_is_not_ignored(offline):
    block, code = ignored(offline, "clusters: [{name: blue, labels: {Stack: shop}}]")
    assert "Stack" not in block["keys"] and "# Left out: Stack." in code


def test_an_incomplete_read_is_exit_status_2(offline):
    result = offline("export", "cli", account=snapshot() | {"Unreadable": {"Clusters": "AccessDenied"}})
    assert result.status == 2 and "aws ec2" not in result.out


def test_a_required_key_is_ignored_only_if_kubetag_writes_it_and_the_code_does_not(offline):
    required = "require: [{match: {tags: {Name: private-*}}, tags: {karpenter.sh/discovery: blue, Stack: shop}}]"
    assert ignored(offline, required)[0]["keys"] == [ELB, INTERNAL_ELB]
    block, code = ignored(offline, f"{required}\nrules: {{tag-required: fix, stale-cluster-tag: fix}}")
    assert block == {"keys": [ELB, INTERNAL_ELB, "karpenter.sh/discovery"], "key_prefixes": []}
    assert "# Left out: Stack." in code
