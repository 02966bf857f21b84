"""Which inferred roles need approval, and the nearest setups that need none."""

import pytest

from kubetag.planner import WhyWithheld
from kubetag.rules.memory import Memory
from kubetag.tags import ELB, INTERNAL_ELB, KARPENTER_DISCOVERY, LEGACY
from tests.builders import BLUE, GREEN, ODD, PRIVATE, PUBLIC, Network, bare, ccm_tags, declare, tagged

UNATTENDED = Memory(unattended=True)
KARPENTER = {BLUE: "owned", "karpenter.sh/nodepool": "default"}
CLASS = "{{name: {}/default, terms: [{{tags: {{pool: [a]}}}}]}}"


def classes(*kinds):
    return f"clusters: [{{name: blue, selectors: [{', '.join(map(CLASS.format, kinds))}]}}]"


def private_only():
    return bare().tag(PRIVATE, {INTERNAL_ELB: "1"}).eks()


def third(**options):
    return tagged().subnet("priv-c", "nat", ODD).eks(**options)


def asked(net, policy=""):
    """The subnets that wait. A person's plan holds them, and the functions' plan holds the rest."""
    whole, unattended = net.plan(policy), net.plan(policy, UNATTENDED)
    assert whole.changes and whole.approvals == unattended.approvals
    assert set(unattended.changes) == set(whole.changes) - unattended.withheld(WhyWithheld.APPROVAL)
    assert unattended.withheld(WhyWithheld.APPROVAL) >= whole.approvals.keys()
    assert {f.command for f in whole.findings if f.approval} == {f.command for f in unattended.findings if f.approval}
    return sorted(change.resource for change in whole.approvals)


@pytest.mark.parametrize(
    "net",
    [
        private_only(),
        private_only().tag(PUBLIC, {ELB: "true"}),
        private_only().balancer("theirs", {"Name": "another team's"}),
        private_only().balancer("api", {LEGACY: "blue"}),
        private_only().balancer("inner", ccm_tags(), PRIVATE, scheme="internal"),
        private_only().subnet("other-c", "igw", {ELB: "1", GREEN: "shared"}),
    ],
    ids=["no role", "an invalid value", "a stranger's", "the API server's", "an internal one", "a hidden subnet"],
)
def test_the_first_public_role_needs_approval(net):
    assert asked(net) == PUBLIC
    (finding,) = [each for each in net.findings(memory=UNATTENDED) if each.approval]
    assert "may become public" in finding.approval and finding.approval in finding.fix
    assert finding.command.startswith("kubetag apply --finding ") and finding.message.endswith(finding.command)


@pytest.mark.parametrize(
    ("net", "policy"),
    [
        (private_only().balancer("web", ccm_tags()), ""),
        (private_only().tag(PUBLIC, ODD), declare("elb")),
        (private_only().tag(PUBLIC[0], ODD), declare("elb")),
        (private_only(), "infer_roles: Always"),
        (tagged().subnet("pub-c", "igw").subnet("priv-c", "nat").eks(), ""),
        (bare().tag(PUBLIC, {ELB: "1"}).eks(), ""),
        (third(auto_mode=True), declare("internal-elb")),
        (third(auto_mode=True), classes("NodeClass")),
        (third().instance("priv-a", KARPENTER), classes("EC2NodeClass")),
        (Network(main="nat").subnets({"a": "main", "b": "main"}).eks(), ""),
    ],
    ids=[
        "a public load balancer",
        "declared",
        "declared in one zone",
        "always",
        "a third zone",
        "the first internal role",
        "declared beside Auto Mode",
        "Auto Mode's classes are declared",
        "Karpenter's classes are declared",
        "one route table",
    ],
)
def test_routine_writes_need_none(net, policy):
    net.snapshot["RouteTables"] = [each for each in net.snapshot["RouteTables"] if each["Associations"]]
    assert asked(net, policy) == []


@pytest.mark.parametrize(
    ("net", "policy", "program"),
    [
        (third(auto_mode=True), "", "EKS Auto Mode"),
        (third(auto_mode=True), classes("EC2NodeClass"), "EKS Auto Mode"),
        (third().instance("priv-a", KARPENTER), "", "Karpenter"),
        (third().instance("priv-a", KARPENTER), classes("NodeClass"), "Karpenter"),
        (third().group("nodes", {KARPENTER_DISCOVERY: "blue"}), "", "Karpenter"),
    ],
)
def test_a_role_beside_unknown_node_classes_needs_approval(net, policy, program):
    assert asked(net, policy) == ["subnet-priv-c"]
    (reason,) = net.plan(policy).approvals.values()
    assert reason.startswith(f"{program} runs in cluster blue") and "`kubetag sync`" in reason


def test_only_the_subnet_on_the_main_table_waits_and_the_other_zone_is_written():
    net = tagged(main="nat").subnet("priv-c", "main").subnet("priv-d", "nat").eks()
    assert asked(net) == ["subnet-priv-c"]
    assert net.writes(memory=UNATTENDED) == {"subnet-priv-d": {INTERNAL_ELB: "1"}}


def test_half_a_first_set_is_not_written_while_the_rest_waits():
    net = Network(main="nat").subnets({"priv-a": "nat", "priv-b": "main"}).eks()
    assert (asked(net), net.writes(memory=UNATTENDED)) == (["subnet-priv-b"], {})


def test_a_cluster_tag_waits_with_its_role():
    net = private_only().tag(PRIVATE, {BLUE: "shared"})
    plan = net.plan("clusters: [{name: blue, network: shared}]", UNATTENDED)
    assert (plan.calls, {change.key for change in plan.withheld(WhyWithheld.APPROVAL)}) == ([], {ELB, BLUE})


def test_nobody_is_asked_to_approve_what_the_gate_refuses():
    selector = f"{{name: NodeClass/x, terms: [{{tags: {{{ELB}: ['1']}}}}]}}"
    (finding,) = private_only().findings(
        "role-missing", f"clusters: [{{name: blue, selectors: [{selector}]}}]", memory=UNATTENDED
    )
    assert (finding.approval, finding.command, "would also select" in finding.refusal) == (None, "", True)


def test_waiting_for_approval_lets_nothing_past_the_cap():
    plan = bare().eks().plan("limits: {max_changes: 3}", UNATTENDED)
    assert (plan.calls, "too-many-changes" in {each.rule for each in plan.findings}) == ([], True)


def test_a_role_that_was_there_is_restored_unasked():
    memory = UNATTENDED._replace(had_role=frozenset(f"{each} {ELB}" for each in PUBLIC))
    assert list(private_only().writes(memory=memory)) == PUBLIC


def test_a_request_for_approval_is_not_folded_under_a_cause():
    net = private_only().tag(PUBLIC, {"kubernetes.io/role/ELB": "1"})
    assert [each.cause for each in net.findings("role-missing", "infer_roles: always")] != [None]
    assert [(each.cause, bool(each.approval)) for each in net.findings("role-missing")] == [(None, True)]


def test_a_role_waits_while_the_groups_that_may_show_karpenter_are_unread():
    assert (asked(third()), asked(third().unreadable("SecurityGroups"))) == ([], ["subnet-priv-c"])
