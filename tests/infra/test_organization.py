import json
import subprocess
import sys

import pytest

from kubetag.api import BadInput, parse_policy
from kubetag_cdk.footprint import Footprint
from tests.infra.iam import Request, Role
from tests.infra.policies import MEMBER, POLICIES, member_stack, synthesize, synthesized
from tests.infra.template import HUB, REGION

BUS = f"arn:aws:events:{REGION}:{HUB}:event-bus/kubetag"
SEND = Request("events:PutEvents", BUS)


@pytest.fixture
def hub():
    return synthesized("organisation").template


def stack_set(hub, name):
    found = hub.one("CloudFormation::StackSet", StackSetName=name)
    (group,) = found["StackInstancesGroup"]
    return found | group


def forwarder(stack, roles=None):
    (target,) = stack.one("Events::Rule")["Targets"]
    assert target["Arn"] == BUS
    return Role.at(roles or stack, target["RoleArn"])


def test_units_are_followed_and_listed_accounts_get_one_stack_each(hub):
    units, accounts = stack_set(hub, "kubetag-units"), stack_set(hub, "kubetag-accounts")
    assert units["AutoDeployment"] == {"Enabled": True, "RetainStacksOnAccountRemoval": False}
    assert accounts["AutoDeployment"] == {"Enabled": False}
    assert [each["DeploymentTargets"] for each in (units, accounts)] == [
        {"OrganizationalUnitIds": ["ou-ab12-cd34ef56"], "Accounts": [MEMBER], "AccountFilterType": "DIFFERENCE"},
        {"OrganizationalUnitIds": ["r-ab12"], "Accounts": [MEMBER], "AccountFilterType": "INTERSECTION"},
    ]
    for each in (units, accounts):
        assert (each["PermissionModel"], each["CallAs"]) == ("SERVICE_MANAGED", "DELEGATED_ADMIN")
        assert each["Regions"] == [REGION, "eu-west-1", "af-south-1"]


def test_the_member_role_is_made_once_and_every_region_forwards(hub):
    stacks = [member_stack(region=region) for region in stack_set(hub, "kubetag-units")["Regions"]]
    named = [role["RoleName"] for stack in stacks for role in stack.all("IAM::Role").values() if "RoleName" in role]
    assert named == ["kubetag-member", "kubetag-member-findings"]
    assert all(forwarder(stack).may(SEND, hub.one("Events::EventBus")["Policy"]) for stack in stacks)


def test_a_hub_inside_a_covered_unit_gets_nothing_from_the_member_template():
    assert member_stack(account=HUB).resources == {}


def test_the_bus_admits_the_organisation_and_no_stranger(hub):
    policy, sender = hub.one("Events::EventBus")["Policy"], forwarder(member_stack(account="333333333333"))
    assert sender.may(SEND, policy, {"aws:PrincipalOrgID": "o-a1b2c3d4e5"})
    assert not sender.may(SEND, policy, {"aws:PrincipalOrgID": "o-9999999999"})
    assert not sender.may(SEND, policy)


def test_the_hubs_other_regions_forward_without_the_organisation(hub):
    regions = stack_set(hub, "kubetag-regions")
    assert (regions["PermissionModel"], regions["DeploymentTargets"]) == ("SELF_MANAGED", {"Accounts": [HUB]})
    assert regions["Regions"] == ["eu-west-1", "af-south-1"]
    forwarding = forwarder(hub.stack_instance("kubetag-regions", HUB, "eu-west-1"), roles=hub)
    assert forwarding.may(SEND)

    administration = Role.at(hub, regions["AdministrationRoleARN"])
    execution = Role.at(hub, f"arn:aws:iam::{HUB}:role/{regions['ExecutionRoleName']}")
    trust, services = (hub.by_arn(role.arn)["AssumeRolePolicyDocument"] for role in (execution, administration))
    assert administration.may(Request("sts:AssumeRole", execution.arn), trust)
    assert {"Service": "cloudformation.af-south-1.amazonaws.com"} in [
        each["Principal"] for each in services["Statement"]
    ]
    assert execution.may(Request("iam:PassRole", forwarding.arn))
    assert not execution.may(Request("iam:PassRole", hub.function("worker")["Role"]))
    rules = f"arn:aws:events:eu-west-1:{HUB}:rule/"
    assert execution.may(Request("events:PutTargets", rules + "kubetag-forward"))
    assert not execution.may(Request("events:PutTargets", rules + "another"))


def test_the_event_function_scales_with_the_sweep_in_an_organisation(hub):
    assert hub.mapping("on_event")["ScalingConfig"] == {"MaximumConcurrency": 5}


def test_a_hub_outside_the_covered_regions_with_members_deployed_by_hand():
    hub = synthesize(f"""
hub_region: {REGION}
regions: [eu-west-1]
accounts: ["{MEMBER}"]
organization: {{stack_set: false}}
""").template
    assert [each["StackSetName"] for each in hub.all("CloudFormation::StackSet").values()] == ["kubetag-regions"]
    rules = [each["Name"] for each in hub.all("Events::Rule").values()]
    assert rules == ["kubetag-forwarded", "kubetag-deployed", "kubetag-sweep"]
    (admitted,) = hub.one("Events::EventBus")["Policy"]["Statement"]
    assert admitted["Principal"] == {"AWS": [f"arn:aws:iam::{MEMBER}:root"]}


@pytest.mark.parametrize(
    ("text", "region", "message"),
    [
        ("regions: [eu-west-1]", None, "set hub_region"),
        ("hub_region: eu-west-1", REGION, "env must name that region"),
        (f"accounts: ['{MEMBER}']", REGION, "needs organization.root"),
        (f"{{accounts: {[f'{n:012}' for n in range(241)]}, organization: {{root: r-ab12}}}}", REGION, "lists 241"),
    ],
    ids=["no-region", "wrong-region", "no-root", "too-many"],
)
def test_a_reach_that_cannot_be_deployed_says_what_to_set(text, region, message):
    with pytest.raises(BadInput, match=message):
        Footprint(parse_policy(text), HUB, region)


def test_listing_only_the_hubs_own_account_and_region_adds_nothing():
    assert not Footprint(parse_policy(f"{{accounts: ['{HUB}'], regions: [{REGION}]}}"), HUB, REGION).is_wide


def write_out(policy):
    return subprocess.run([sys.executable, "-m", "kubetag_cdk.member", policy], capture_output=True, text=True)


def test_the_written_out_template_is_the_one_in_the_stack_set(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICIES["organisation"])
    assert json.loads(write_out(policy).stdout) == member_stack().raw


def test_writing_out_a_bad_policy_gives_one_message(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("mode: enforc")
    result = write_out(policy)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "policy.yaml:1" in result.stderr
