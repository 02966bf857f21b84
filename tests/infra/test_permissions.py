import json

import pytest

from kubetag.api import BadInput, parse_policy
from kubetag.rules.book import RULES
from kubetag_cdk.member import member_template
from tests.infra.iam import Request, Role, ec2_arn
from tests.infra.policies import MEMBER, POLICIES, ROOT, hub_role, member_stack, synthesize, synthesized
from tests.infra.template import HUB, REGION, Template, listed, queue_arn
from tests.keys import ELB, INTERNAL_ELB, LEGACY, UNMANAGED, cluster_key

BLUE, GREEN, GONE = map(cluster_key, ("blue", "green", "gone"))
MEMBER_ROLE = f"arn:aws:iam::{MEMBER}:role/kubetag-member"
NETWORK = ("igw-1", "dopt-1", "nat-1", "eipalloc-1")
BALANCERS = ("loadbalancer/classic", "loadbalancer/app/web/50dc6c495c0c9188", "loadbalancer/net/web/50dc6c495c0c9188")


def may_tag(role, resource, tags, action="CreateTags", region=REGION, **more):
    return role.may(Request(f"ec2:{action}", ec2_arn(resource, role.account, region), tags, region=region, **more))


def may_untag(role, resource, tags, **more):
    return may_tag(role, resource, tags, "DeleteTags", **more)


def may_label(role, tags, resource=BALANCERS[1], action="AddTags"):
    arn = f"arn:aws:elasticloadbalancing:{REGION}:{role.account}:{resource}"
    return role.may(Request(f"elasticloadbalancing:{action}", arn, tags))


def member_role(text):
    parameters = {"HubAccount": HUB, "HubRegion": REGION}
    return Role.at(Template(member_template(parse_policy(text)), MEMBER, REGION, parameters), MEMBER_ROLE)


def actions(role):
    return {
        action for each in role.policies for statement in each["Statement"] for action in listed(statement["Action"])
    }


@pytest.fixture(params=["on_event", "worker", "member"])
def role(request):
    """With every fix turned on, which is the most that a role is ever granted."""
    if request.param == "member":
        return Role.at(member_stack(), MEMBER_ROLE)
    return Role.of(synthesized("everything").template, request.param)


def test_one_call_may_carry_role_keys_and_several_cluster_keys(role):
    tags = {ELB: "1", INTERNAL_ELB: "1", BLUE: "shared", GREEN: "shared", cluster_key("ci-42"): "shared"}
    assert may_tag(role, "subnet-1", tags)


@pytest.mark.parametrize(
    "tags",
    [
        {BLUE: "owned"},
        {BLUE: "shared", GREEN: "owned"},
        {cluster_key("ci-own"): "owned"},
        {cluster_key("red"): "shared"},
        {"Name": "x"},
        {ELB: "1", "Name": "x"},
        {ELB: "0"},
        {ELB.upper(): "1"},
        {LEGACY: "blue"},
        {"kubernetes.io/role/cni": "1"},
        {"karpenter.sh/discovery": "blue"},
        {},
    ],
    ids=str,
)
def test_other_keys_and_values_are_denied_on_subnets(role, tags):
    assert not may_tag(role, "subnet-1", tags)


@pytest.mark.parametrize("resource", ["sg-1", "i-1", "vpc-1"])
def test_security_groups_instances_and_vpcs_cannot_be_tagged(role, resource):
    assert not may_tag(role, resource, {BLUE: "shared"})


def test_an_unmanaged_subnet_and_an_uncovered_region_are_out_of_reach(role):
    assert not may_tag(role, "subnet-1", {ELB: "1"}, existing={UNMANAGED: "true"})
    assert not may_tag(role, "subnet-1", {ELB: "1"}, region="ap-south-1")


@pytest.mark.parametrize("resource", NETWORK)
def test_network_resources_take_only_shared_cluster_tags(role, resource):
    assert may_tag(role, resource, {BLUE: "shared", GREEN: "shared"})
    assert not may_tag(role, resource, {BLUE: "owned"})
    assert not may_tag(role, resource, {ELB: "1"})


def test_route_tables_are_tagged_only_for_clusters_without_cloud_routes(role):
    assert may_tag(role, "rtb-1", {BLUE: "shared"})
    assert not may_tag(role, "rtb-1", {GREEN: "shared"})


@pytest.mark.parametrize("resource", ["subnet-1", "vpc-1", "rtb-1", *NETWORK])
def test_only_named_cluster_tags_and_roles_can_be_removed(role, resource):
    assert may_untag(role, resource, {GONE: "shared"})
    assert not may_untag(role, resource, {})
    assert not may_untag(role, resource, {GONE: "shared", "Name": None})
    assert may_untag(role, resource, {ELB: "1"}) is (resource == "subnet-1")
    assert not may_untag(role, resource, {BLUE: "owned"})
    assert not may_untag(role, resource, {UNMANAGED: None})
    assert not may_untag(role, resource, {GONE: "shared"}, existing={LEGACY: "gone"})


@pytest.mark.parametrize("resource", BALANCERS)
def test_load_balancers_take_declared_and_inherited_labels(role, resource):
    assert may_label(role, {"team": "payments", "CostCenter": "anything"}, resource)
    assert may_label(role, {"team": "search"}, resource)
    assert not may_label(role, {"team": "another"}, resource)


def test_labels_never_identify_a_resource_even_if_the_policy_asks(role):
    assert not may_label(role, {"Name": "web"})
    assert not may_label(role, {"elbv2.k8s.aws/cluster": "blue"})
    assert not may_label(role, {"team": None}, action="RemoveTags")


def test_labels_cannot_go_on_target_groups_or_listeners(role):
    """Read from the statement, because the evaluator knows no other resource type for AddTags."""
    statements = [each for document in role.policies for each in document["Statement"]]
    (statement,) = [each for each in statements if "elasticloadbalancing:AddTags" in each["Action"]]
    assert listed(statement["Resource"]) == [f"arn:aws:elasticloadbalancing:*:{role.account}:loadbalancer/*"]


def test_audit_mode_holds_no_write_to_the_estate():
    template = synthesized("audit").template
    roles = [Role.at(template, template.arn(id)) for id in template.all("IAM::Role")]
    own = ("logs:", "sqs:", "dynamodb:", "sns:Publish")
    for each in [*roles, member_role(POLICIES["audit"])]:
        outside = [action.partition(":")[2] for action in actions(each) if not action.startswith(own)]
        assert all(verb.startswith(("Describe", "List", "Get", "Simulate")) for verb in outside)
        assert not may_tag(each, "subnet-1", {ELB: "1"})


def test_enforce_mode_grants_only_the_default_fixes():
    role = Role.of(synthesized("enforce").template, "worker")
    assert may_tag(role, "subnet-1", {ELB: "1", BLUE: "shared"})
    assert not may_tag(role, "igw-1", {BLUE: "shared"})
    assert may_untag(role, "subnet-1", {ELB: "1"})
    assert not any(may_untag(role, "subnet-1", tags) for tags in ({}, {ELB: ""}, {BLUE: "shared"}))


@pytest.mark.parametrize(
    ("rules", "allowed"),
    [
        ("{role-missing: alert}", [True, True, True]),
        ("{role-missing: alert, role-value: ignore}", [False, True, True]),
        ("{cluster-tag-missing: alert}", [True, False, True]),
        ("{lb-label-missing: ignore}", [True, True, False]),
    ],
)
def test_a_rule_that_does_not_fix_loses_its_write(rules, allowed):
    role = member_role(f"{POLICIES['enforce']}rules: {rules}")
    subnets = [may_tag(role, "subnet-1", tags) for tags in ({ELB: "1"}, {BLUE: "shared"})]
    assert [*subnets, may_label(role, {"team": "search"})] == allowed


REQUIRED = """
mode: enforce
clusters: [{name: blue, network: shared, labels: {team: payments}}]
require:
  - {match: {tags: {Name: "*-private-*"}}, tags: {karpenter.sh/discovery: blue, Tier: "a*"}}
  - {resource: vpc, match: {tags: {Name: shop}}, tags: {Owner: platform}}
  - {resource: load-balancer, match: {tags: {team: payments}}, tags: {Audit: pci}}
"""


def test_a_required_tag_is_granted_with_its_value_on_its_type_of_resource():
    role = member_role(REQUIRED + "rules: {tag-required: fix}")
    assert may_tag(role, "subnet-1", {"karpenter.sh/discovery": "blue", "Tier": "a*", INTERNAL_ELB: "1"})
    assert may_tag(role, "vpc-1", {"Owner": "platform"}) and may_label(role, {"Audit": "pci", "team": "payments"})
    for tags in ({"karpenter.sh/discovery": "green"}, {"Tier": "ab"}, {"Owner": "platform"}):
        assert not may_tag(role, "subnet-1", tags)
    assert not may_tag(role, "subnet-1", {"Tier": "a*"}, existing={UNMANAGED: "true"})
    assert not may_tag(role, "vpc-1", {BLUE: "shared"}) and not may_untag(role, "subnet-1", {"Tier": "a*"})


def test_a_required_tag_that_only_alerts_is_not_granted():
    role = member_role(REQUIRED)
    assert not may_tag(role, "subnet-1", {"karpenter.sh/discovery": "blue"})
    assert not may_tag(role, "vpc-1", {"Owner": "platform"}) and not may_label(role, {"Audit": "pci"})


def test_a_role_holds_every_kind_of_write_within_iams_ten_managed_policies():
    text = REQUIRED.replace("clusters: [", "clusters: [{name: green, network: shared, cloud_routes: false}, ")
    rules = {rule.name: "fix" for rule in RULES if rule.writes}
    _inline, *managed = member_role(f"{text}rules: {json.dumps(rules)}").policies
    assert 5 <= len(managed) <= 8  # While CloudFormation swaps old for new, the role holds both.


def test_the_deployment_names_no_rule():
    sources = "".join(path.read_text() for path in (ROOT / "infra").rglob("*.py"))
    assert [rule.name for rule in RULES if rule.name in sources] == []


def test_the_manual_gives_the_permissions_of_exactly_the_rules_that_write():
    page = (ROOT / "docs/deployment.md").read_text()
    assert [rule.name for rule in RULES if f"`{rule.name}`" in page] == [rule.name for rule in RULES if rule.writes]


def test_a_glob_of_everything_still_excludes_the_unmanaged_marker():
    role = member_role("{mode: enforce, clusters: [{name: '*', network: shared}]}")
    assert may_tag(role, "subnet-1", {BLUE: "shared"})
    assert not may_tag(role, "subnet-1", {UNMANAGED: "shared"})


def test_labels_are_text_and_not_iam_syntax():
    role = member_role("""
mode: enforce
clusters:
  - {name: a, labels: {team: one, "*": x, owner: Zoë, tier: gold}}
  - {name: b, labels: {Team: two}}
inherit_labels: [tier]
""")
    assert json.dumps(role.policies, ensure_ascii=False).isascii()
    assert all(may_label(role, tags) for tags in ({"team": "one"}, {"Team": "two"}, {"owner": "Zoë"}, {"tier": "any"}))
    assert not may_label(role, {"Name": "x"})
    assert not may_label(role, {"owner": "Zorro"})


def test_the_largest_accepted_policy_fits_iams_limits_and_one_more_cluster_is_refused():
    def policy(count):
        clusters = "".join(f"  - {{name: cluster-{n:03}, network: shared}}\n" for n in range(count))
        return POLICIES["organisation"].replace("clusters:\n", f"clusters:\n{clusters}")

    with pytest.raises(BadInput, match=r"clusters: .* characters of IAM policy"):
        for count in range(200):
            member_template(parse_policy(policy(count)))
    hub = synthesize(policy(count - 1)).template
    sizes = [len(json.dumps(each, separators=(",", ":"))) for each in Role.of(hub, "worker").policies]
    assert 5800 < max(sizes) <= 6144
    assert len(hub.one("CloudFormation::StackSet", StackSetName="kubetag-units")["TemplateBody"]) <= 51_200


def test_the_sweep_only_sends_work_and_stores_what_is_covered():
    template = synthesized("everything").template
    sweep, variables = Role.of(template, "sweep"), template.environment("sweep")
    assert actions(sweep) == {"sqs:SendMessage", "dynamodb:PutItem", "logs:CreateLogStream", "logs:PutLogEvents"}
    assert sweep.may(Request("sqs:SendMessage", queue_arn(variables["KUBETAG_WORK_QUEUE"])))
    assert not sweep.may(Request("sqs:SendMessage", queue_arn(variables["KUBETAG_EVENT_QUEUE"])))


@pytest.mark.parametrize("action", ["ListAccountsForParent", "ListOrganizationalUnitsForParent"])
@pytest.mark.parametrize("parent", ["root/o-a1b2c3d4e5/r-ab12", "ou/o-a1b2c3d4e5/ou-ab12-99999999"])
def test_the_sweep_lists_the_organisation(action, parent):
    sweep = Role.of(synthesized("organisation").template, "sweep")
    assert sweep.may(Request(f"organizations:{action}", f"arn:aws:organizations::{HUB}:{parent}"))


def test_the_slack_function_reads_one_secret_and_defers_its_own_messages():
    template = synthesized("everything").template
    slack, secrets = Role.of(template, "slack"), f"arn:aws:secretsmanager:{REGION}:{HUB}:secret:"
    assert slack.may(Request("secretsmanager:GetSecretValue", secrets + "kubetag/slack-AbC123"))
    assert not slack.may(Request("secretsmanager:GetSecretValue", secrets + "kubetag/slack-admin-AbC123"))
    assert slack.may(Request("sqs:ChangeMessageVisibility", queue_arn(template.environment("slack")["KUBETAG_QUEUE"])))


def test_the_amazon_q_function_publishes_to_its_own_topic_only():
    template = synthesized("everything").template
    role = Role.of(template, "amazon_q")
    assert role.may(Request("sns:Publish", template.environment("amazon_q")["KUBETAG_CHAT_TOPIC"]))
    assert not role.may(Request("sns:Publish", template.environment("worker")["KUBETAG_TOPIC"]))


def test_only_the_hubs_two_roles_can_assume_the_member_role():
    hub, assume = synthesized("organisation").template, Request("sts:AssumeRole", MEMBER_ROLE)
    trust = member_stack().by_arn(MEMBER_ROLE)["AssumeRolePolicyDocument"]
    worker = Role.of(hub, "worker")
    assert worker.may(assume, trust) and Role.of(hub, "on_event").may(assume, trust)
    for other in (hub_role("sweep"), worker.arn.replace(HUB, "999999999999"), worker.arn.replace(HUB, MEMBER)):
        assert not worker._replace(arn=other).may(assume, trust)
    assert not worker.may(Request("sts:AssumeRole", f"arn:aws:iam::{MEMBER}:role/admin"), trust)


def findings_requests(account, region="eu-west-1"):
    hub = f"arn:aws:securityhub:{region}:{account}:"
    return [
        Request("securityhub:BatchImportFindings", f"{hub}product/{account}/default", region=region),
        Request("securityhub:GetFindings", f"{hub}hub/default", region=region),
    ]


def test_the_security_hub_function_sends_findings_in_each_account_and_can_change_nothing_else():
    function = Role.of(synthesized("organisation").template, "security_hub")
    member = Role.at(member_stack(), f"{MEMBER_ROLE}-findings")
    for role in (function, member):
        assert all(map(role.may, findings_requests(role.account)))
        assert not may_tag(role, "subnet-1", {ELB: "1"})
    assert {action for action in actions(function) if "dynamodb" in action} == {"dynamodb:GetItem", "dynamodb:Query"}
    for arn, allowed in ((member.arn, True), (MEMBER_ROLE, False)):
        trust = member_stack().by_arn(arn)["AssumeRolePolicyDocument"]
        assert function.may(Request("sts:AssumeRole", arn), trust) is allowed


def test_a_single_account_assumes_no_role():
    assert "sts:AssumeRole" not in actions(Role.of(synthesized("everything").template, "worker"))
