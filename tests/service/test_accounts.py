"""The hub's handlers over several accounts and regions."""

import boto3
import pytest

from kubetag.api import KubetagError
from kubetag.aws.clients import Accounts
from kubetag.sandbox.calls import TERRAFORM
from kubetag.sandbox.cloud import ACCOUNT as HUB
from kubetag.sandbox.network import Network, tag_list
from tests.builders import lbc_tags
from tests.keys import ELB, INTERNAL_ELB
from tests.service.rig import BLUE, HOUR, QUIET, healthy, said, settled_sweep, sweeps, told

MEMBER, CLOSED = "222222222222", "333333333333"
EAST, WEST = "us-east-1", "eu-west-1"
THREE = f"""
mode: enforce
regions: [{EAST}, {WEST}]
accounts: ["{MEMBER}", "{CLOSED}"]
organization: {{stack_set: false}}
"""


@pytest.fixture
def hub(start):
    """`hub(policy)`, where an organisation trail covers every account and region."""

    def deploy(policy=THREE):
        stack, wire = start(policy)
        trail = {"TrailARN": f"arn:aws:cloudtrail:{EAST}:{HUB}:trail/audit", "IsMultiRegionTrail": True}
        wire.edit["DescribeTrails"] = lambda _, answer: answer.update(trailList=[trail])
        wire.intercept["GetTrailStatus"] = lambda call: call.reply({"IsLogging": True})
        return stack, wire

    return deploy


def inside(stack, account, region=EAST):
    return Accounts(stack.aws, "admin").reach(account, region)


def drifted(stack, account, region=EAST):
    net = healthy(inside(stack, account, region))
    net.subnet("public-c", "c", "public")
    return net


def repaired(net):
    return ELB in net.tags(net.subnets["public-c"])


def creation(net):
    caller = TERRAFORM._replace(account=net.aws.account, region=net.aws.region)
    return caller.create_subnet(net.vpc, net.subnets["public-c"])


def test_three_accounts_in_two_regions_are_swept_and_one_that_denies_the_role_is_one_finding(hub):
    stack, wire = hub()
    places = [(account, region) for account in (HUB, MEMBER) for region in (EAST, WEST)]
    nets, closed = [drifted(stack, *place) for place in places], drifted(stack, CLOSED)
    wire.deny("AssumeRole", when=lambda call: CLOSED in call.body)
    settled_sweep(stack)
    assert (list(map(repaired, nets)), repaired(closed)) == ([True] * 4, False)
    assert (stack.invocations["work"], stack.waiting) == (6 + 4, [])
    assert sum(call.name == "AssumeRole" and CLOSED in call.body for call in wire.calls) == 2
    assert {(entry.account, entry.region) for entry in stack.table.entries()} == set(places)
    assert {(call.account, call.region) for call in wire.calls if call.service in ("dynamodb", "sns")} == {(HUB, EAST)}
    sweeps(stack, 1)
    alerts = [(alert["account"], alert["region"], said(alert)) for alert in stack.alerts()]
    expected = [(*place, ["fixed role-missing"]) for place in places] + [(CLOSED, None, ["opened account-unreachable"])]
    assert sorted(alerts) == sorted(expected)
    del wire.intercept["AssumeRole"]
    sweeps(stack, 1)
    stack.run(QUIET)
    assert told(stack) == [["resolved account-unreachable"], ["fixed role-missing"]]


def test_events_of_an_unreachable_account_are_dropped_and_hold_up_no_others(hub):
    stack, wire = hub()
    closed, member = drifted(stack, CLOSED), drifted(stack, MEMBER, WEST)
    wire.deny("AssumeRole", when=lambda call: CLOSED in call.body)
    stack.hear(creation(closed), creation(member))
    stack.run(QUIET)
    assert (repaired(closed), repaired(member), stack.waiting) == (False, True, [])


def test_the_account_and_region_come_from_the_envelope_and_not_the_body(hub):
    stack, wire = hub()
    net = drifted(stack, HUB)
    stack.hear(creation(net) | {"account": MEMBER, "region": WEST})
    stack.run(HOUR)
    assert not repaired(net)
    assert {(call.account, call.region) for call in wire.calls if call.service == "ec2"} == {(MEMBER, WEST)}


def test_the_member_roles_own_writes_cause_no_work(hub):
    stack, wire = hub()
    stack.hear(TERRAFORM._replace(role="kubetag-member", account=MEMBER).create_tags("subnet-0a", {ELB: "1"}))
    assert wire.calls == []


def test_a_members_credentials_are_reused_and_renewed_before_they_expire(hub):
    stack, wire = hub()
    net = drifted(stack, MEMBER)
    for seconds, assumed in ((0, 1), (600, 1), (HOUR - 900, 2)):
        stack.run(seconds)
        stack.hear(creation(net))
        assert wire.count("AssumeRole") == assumed


def test_a_cluster_entry_applies_only_in_its_account_and_region(hub):
    stack, _ = hub(THREE + f'clusters: [{{name: blue, account: "{MEMBER}", region: {WEST}, network: shared}}]')
    nets = [healthy(inside(stack, *place)) for place in ((MEMBER, WEST), (MEMBER, EAST), (HUB, WEST))]
    stack.sweep()
    assert [BLUE in net.tags(net.subnets["public-a"]) for net in nets] == [True, False, False]


class Organisation:
    def __init__(self):
        self.client = boto3.client("organizations")
        self.id = self.client.create_organization()["Organization"]["Id"]
        self.root = self.client.list_roots()["Roots"][0]["Id"]

    def unit(self, parent):
        return self.client.create_organizational_unit(ParentId=parent, Name="unit")["OrganizationalUnit"]["Id"]

    def account(self, unit):
        made = self.client.create_account(AccountName="member", Email="member@example.com")
        account = made["CreateAccountStatus"]["AccountId"]
        self.client.move_account(AccountId=account, SourceParentId=self.root, DestinationParentId=unit)
        return account

    def policy(self, *units):
        return f"{{organizational_units: [{', '.join(units)}], organization: {{id: {self.id}}}}}"


def swept(stack, wire):
    wire.calls.clear()
    sweeps(stack, 1)
    return sorted(call.account for call in wire.calls if call.name == "DescribeVpcs")


def test_active_accounts_under_a_unit_are_swept_at_any_depth_and_as_they_join(cloud, hub):
    company = Organisation()
    covered, other = company.unit(company.root), company.unit(company.root)
    nested = company.unit(company.unit(covered))
    members = [company.account(covered), company.account(nested)]
    company.account(other)
    company.client.close_account(AccountId=company.account(covered))
    stack, wire = hub(company.policy(covered, nested))
    assert swept(stack, wire) == sorted([HUB, *members])
    members.append(company.account(nested))
    assert swept(stack, wire) == sorted([HUB, *members])


def test_a_unit_that_cannot_be_listed_fails_the_schedule_but_the_rest_are_swept(cloud, hub):
    company = Organisation()
    gone, kept = company.unit(company.root), company.unit(company.root)
    member = company.account(kept)
    company.client.delete_organizational_unit(OrganizationalUnitId=gone)
    stack, wire = hub(company.policy(gone, kept))
    with pytest.raises(KubetagError, match=f"under {gone} could not be listed"):
        stack.sweep()
    stack.run()
    assert {call.account for call in wire.calls if call.name == "DescribeVpcs"} == {HUB, member}


@pytest.fixture
def shared(hub):
    """A member's cluster in another member's subnets. moto has no sharing, so the answers are edited to show it."""
    stack, wire = hub()
    net = Network("shared", inside(stack, MEMBER))
    for zone in "ab":
        net.subnet(f"edge-{zone}", zone, "public")
    net.subnet("spare-a", "a", "public")
    net.eks("blue")
    owner_tags = {net.subnets[name]: {ELB: "1"} for name in ("edge-a", "edge-b")}

    def share(call, answer):
        if call.account == MEMBER:
            for subnet in answer["Subnets"]:
                subnet["OwnerId"] = CLOSED if subnet["VpcId"] == net.vpc else MEMBER
        elif call.account == CLOSED and "subnet-id" in call.body:
            answer["Subnets"] = [{"SubnetId": id, "Tags": tag_list(tags)} for id, tags in owner_tags.items()]

    wire.edit["DescribeSubnets"] = share
    return stack, wire, net


def roles(net):
    found = {name: net.tags(subnet) for name, subnet in net.subnets.items()}
    return {name: [key for key in (ELB, INTERNAL_ELB) if key in tags] for name, tags in found.items()}


@pytest.mark.parametrize("by_event", [True, False])
def test_shared_subnets_get_their_owners_roles_in_the_clusters_account(shared, by_event):
    stack, wire, net = shared
    net.balancer("web", "network", [net.subnets["edge-a"]], lbc_tags())  # The first public role would need approval.
    if by_event:
        stack.hear(TERRAFORM._replace(account=MEMBER).cluster("CreateCluster", "blue", net.vpc))
    else:
        stack.sweep()
    stack.run(QUIET)
    assert roles(net) == {"edge-a": [ELB], "edge-b": [ELB], "spare-a": []}
    assert {call.account for call in wire.calls if call.name == "CreateTags"} == {MEMBER}


def test_shared_subnets_are_judged_by_their_routes_when_the_owner_is_out_of_reach(shared):
    stack, wire, net = shared
    wire.deny("AssumeRole", when=lambda call: CLOSED in call.body)
    settled_sweep(stack)
    (alert,) = (each for each in stack.alerts() if each["vpc"] == net.vpc)
    tie = {net.subnets["edge-a"], net.subnets["spare-a"]}
    assert any(tie <= set(finding["resources"]) for finding in alert["findings"])
    assert wire.writes == 0


def test_no_role_is_guessed_while_a_read_of_the_owners_subnets_is_failing(shared):
    stack, wire, _ = shared
    wire.fail("DescribeSubnets", "RequestLimitExceeded", 503, when=lambda call: call.account == CLOSED)
    settled_sweep(stack)
    assert wire.writes == 0
