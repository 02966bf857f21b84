"""A write that waits: its one alert, and the command that approves it."""

import json
import shlex

import pytest

from kubetag import api
from kubetag.sandbox.calls import CONSOLE
from kubetag.sandbox.network import Network
from kubetag.tags import ELB, INTERNAL_ELB
from tests.service.rig import BLUE, DAY, HOUR, healthy, said, sweeps, told

PUBLIC = {"public-a": {"elb"}, "public-b": {"elb"}}
PRIVATE = {"private-a": {"internal-elb"}, "private-b": {"internal-elb"}}
KARPENTER = {"karpenter.sh/nodepool": "default", "eks:cluster-name": "blue"}


def request(stack):
    """The words of the one command that alerts have asked for since the last look."""
    (finding,) = (each for alert in stack.alerts() for each in alert["findings"] if each["approval"])
    assert finding["fix"].endswith(finding["command"])
    return shlex.split(finding["command"])[1:]


def settle(stack):
    stack.sweep()
    stack.run(HOUR)


def test_waiting_is_one_alert_and_approving_is_one_command(cli, deploy, bare, roles):
    stack = deploy()
    settle(stack)
    sweeps(stack, 3)
    assert (roles(), stack.dead_letters, stack.waiting, stack.table.holds()) == (PRIVATE, [], [], [])
    words = request(stack)
    assert words[3:] == ["--account", "123456789012", "--region", "us-east-1"]
    refused = cli(*words, answer="n")
    assert (refused.status, roles(), "may become public" in refused.err) == (1, PRIVATE, True)
    done = cli(*words, "--yes", "--format", "json")  # With no policy, and so in audit mode.
    assert (done.status, roles()) == (0, PRIVATE | PUBLIC)
    assert [(each["status"], bool(each["approval"])) for each in done.json["changes"]] == [("written", True)] * 2
    assert len(cli("history", done.json["run"], "--format", "json").json["entries"]) == 1
    sweeps(stack, 2)
    assert told(stack) == [["fixed role-missing"]]
    assert cli(*words, "--yes").status == 2


def test_it_writes_one_finding_and_the_cluster_tags_that_follow(cli, bare, roles):
    policy = "clusters: [{name: blue, network: shared}]"
    checked = cli("check", "--format", "json", policy=policy).json
    assert {(each["key"], bool(each["approval"])) for each in checked["changes"]} == {
        (ELB, True),
        (INTERNAL_ELB, False),
        (BLUE, False),
    }
    (finding,) = (each for each in checked["findings"] if each["approval"])
    assert cli("apply", "--finding", finding["id"], "--yes", policy=policy).status == 0
    assert roles() == PUBLIC
    assert [name for name, id in bare.subnets.items() if BLUE in bare.tags(id)] == list(PUBLIC)


def test_a_command_approves_nothing_that_its_alert_did_not_show(cli, deploy, bare, roles):
    stack = deploy()
    settle(stack)
    old = request(stack)
    bare.subnet("public-c", "c", "public")
    result = cli(*old, "--yes")
    assert (result.status, roles(), "nothing was written" in result.err) == (2, PRIVATE, True)
    settle(stack)
    assert (cli(*request(stack), "--yes").status, len(roles())) == (0, 5)


def test_a_laxer_local_policy_cannot_add_a_subnet_that_the_deployed_one_forbids(cli, deploy, bare, roles):
    bare.subnet("public-c", "c", "public", {"Use": "nat"})
    policy = "{mode: enforce, subnets: [{match: {tags: {Use: nat}}, roles: []}]}"
    stack = deploy(policy)
    settle(stack)
    words = request(stack)
    assert (cli(*words, "--yes").status, roles()) == (2, PRIVATE)
    assert (cli(*words, "--yes", policy=policy).status, roles()) == (0, PRIVATE | PUBLIC)


def test_a_finding_that_was_alerted_before_it_could_be_fixed_asks_again(cli, deploy, bare):
    twin = bare.subnet("twin-b", "b", "public")
    bare.node("blue", bare.subnets["private-b"])
    stack = deploy()
    settle(stack)
    assert not any(each["approval"] for alert in stack.alerts() for each in alert["findings"])
    bare.tag(twin, {"Name": "tgw-b"})
    settle(stack)
    assert cli(*request(stack), "--yes").status == 0


def test_a_pause_binds_an_approval(cli, deploy, bare, roles):
    stack = deploy()
    settle(stack)
    cli("pause")
    assert (cli(*request(stack), "--yes").status, roles()) == (1, PRIVATE)


def test_replay_shows_the_reason_and_asks_at_a_terminal(cli, bare, roles, tmp_path, monkeypatch):
    (tmp_path / "event.json").write_text(json.dumps(CONSOLE.create_subnet(bare.vpc, bare.subnets["public-a"])))
    words = "replay", "event.json", "--live"
    assert "may become public" in cli(*words, policy="mode: enforce").out and roles() == {}
    monkeypatch.setattr("kubetag.cli.replay.is_interactive", lambda: True)
    assert "Needs approval" in cli(*words, policy="mode: enforce", answer="y").err
    assert roles() == PUBLIC | PRIVATE


@pytest.mark.parametrize(("days", "restored"), [(0, True), (8, False)])
def test_roles_that_someone_removes_come_back_unasked_for_a_week(cli, deploy, days, restored):
    stack = deploy()
    net = healthy(stack.aws)
    net.node("blue", net.subnets["private-a"], KARPENTER)
    stack.sweep()
    for name in PUBLIC:
        net.untag(net.subnets[name], ELB)
    stack.run(days * DAY)
    settle(stack)
    assert all(ELB in net.tags(net.subnets[name]) for name in PUBLIC) is restored


def test_to_remove_a_tag_that_never_was_there_restores_nothing(deploy, bare, roles):
    stack = deploy()
    stack.hear(*(CONSOLE.delete_tags(bare.subnets[name], ELB) for name in PUBLIC))
    stack.run(HOUR)
    assert roles() == PRIVATE


@pytest.mark.parametrize("trigger", ["event", "sweep"])
@pytest.mark.parametrize(
    ("neighbour", "waits"), [("karpenter", True), ("auto", True), ("plain", False), ("third", False)]
)
def test_a_first_role_waits_for_a_node_class_in_another_vpc(deploy, trigger, neighbour, waits):
    from moto.eks.models import eks_backends

    stack = deploy()
    shop, net = healthy(stack.aws), Network("office")
    if neighbour in ("karpenter", "third"):
        shop.node("blue", shop.subnets["private-a"], KARPENTER)
    if neighbour == "auto":
        cluster = eks_backends[stack.aws.account][stack.aws.region].clusters["blue"]
        cluster.kubernetes_network_config = {"elasticLoadBalancing": {"enabled": True}}
    if neighbour == "third":
        healthy(stack.aws, "red")
    subnets = [net.subnet(f"private-{zone}", zone, "private") for zone in "ab"]
    net.eks("green")
    stack.sweep() if trigger == "sweep" else stack.hear(CONSOLE.cluster("CreateCluster", "green", net.vpc))
    stack.run(HOUR)
    (alert,) = stack.alerts()
    assert said(alert) == ["opened role-missing" if waits else "fixed role-missing"]
    assert [INTERNAL_ELB in net.tags(each) for each in subnets] == [not waits] * 2
    assert (f"cluster blue of {shop.vpc}" in alert["text"]) is waits


def test_a_program_approves_only_by_a_confirm_of_its_own(bare, roles):
    def apply(**options):
        return api.apply(api.read(api.parse_policy("mode: enforce")), no_deployment=True, **options)

    waiting = apply()
    assert (roles(), [finding.refusal for _, finding in waiting.findings()]) == (PRIVATE, ["it waits for approval."])
    assert (apply(confirm=lambda _: True).status, roles()) == (0, PRIVATE | PUBLIC)


def test_a_command_writes_no_change_that_the_deployed_policy_had_the_gate_refuse(cli, deploy, bare, roles):
    bare.subnet("public-c", "c", "public", {"Pool": "a"})
    selector = f"{{name: edge, selects: load-balancers, terms: [{{tags: {{Pool: [a], {ELB}: ['1']}}}}]}}"
    policy = f"{{mode: enforce, clusters: [{{name: blue, controllers: [lbc@2.7], selectors: [{selector}]}}]}}"
    stack = deploy(policy)
    settle(stack)
    words = request(stack)
    assert (cli(*words, "--yes").status, roles()) == (2, PRIVATE)
    cli(*words, "--yes", policy=policy)
    assert roles() == PRIVATE | PUBLIC


def test_a_role_goes_on_waiting_when_karpenter_has_no_nodes_for_a_while(deploy):
    stack = deploy()
    net = healthy(stack.aws)
    node, third = net.node("blue", net.subnets["private-a"], KARPENTER), net.subnet("private-c", "c", "private")
    settle(stack)
    net.ec2.terminate_instances(InstanceIds=[node])
    sweeps(stack, 3)
    assert (INTERNAL_ELB in net.tags(third), told(stack)) == (False, [["opened role-missing"]])


def test_an_export_says_what_its_code_could_expose(cli, bare):
    assert "may become public" in cli("export", "cli").err
