"""`roles: []` and `forbid` bind every rule, and are judged on the result of the run."""

import pytest

from kubetag.rules.memory import Memory
from kubetag.tags import INTERNAL_ELB
from tests.builders import ODD, tagged

FIX = "rules: {tag-required: fix}\n"
NO_ROLES = "subnets: [{match: {tags: {Use: db}}, roles: []}]\n"
FORBID = "forbid: [{match: {tags: {Use: db}}, keys: [kubernetes.io/role/*]}]\n"
ROLE = f"{{match: {{tags: {{Tier: odd}}}}, tags: {{{INTERNAL_ELB}: '1'}}}}"
MARK = "{match: {tags: {Tier: odd}}, tags: {Use: db}}"


def third(tags):
    return tagged().subnet("x-c", "nat", tags).eks()


@pytest.mark.parametrize("ban", [NO_ROLES, FORBID])
def test_require_writes_no_role_where_one_is_banned_and_names_both_entries(ban):
    policy = f"{FIX}{ban}require: [{ROLE}]"
    (finding,) = third(ODD | {"Use": "db"}).findings("tag-required", policy)
    assert f"require[0] and {ban.partition(':')[0]}[0]" in finding.problem and not finding.command
    assert third(ODD | {"Use": "db"}).writes(policy) == {}
    assert third(ODD | {"Use": "web"}).writes(policy) == {"subnet-x-c": {INTERNAL_ELB: "1"}}


@pytest.mark.parametrize("memory", [Memory(), Memory(unattended=True)])
@pytest.mark.parametrize("required", [[MARK], [ROLE, MARK]], ids=["inferred", "required"])
@pytest.mark.parametrize("ban", [NO_ROLES, FORBID])
def test_a_ban_that_another_write_of_the_run_brings_in_holds(ban, required, memory):
    policy, net = f"{FIX}{ban}require: [{', '.join(required)}]", third(ODD)
    plan = net.plan(policy, memory)
    assert [(change.key, change.new) for change in plan.changes] == [("Use", "db")]
    assert not any(INTERNAL_ELB in finding.command for finding in plan.findings)
    assert net.write(plan.changes).writes(policy) == {}


@pytest.mark.parametrize("ban", [NO_ROLES, FORBID])
def test_a_role_is_not_written_if_it_would_itself_lead_to_its_ban(ban):
    follows = f"{{match: {{ids: ['*'], tags: {{Tier: odd, {INTERNAL_ELB}: '1'}}}}, tags: {{Use: db}}}}"
    assert third(ODD).writes(f"{FIX}{ban}require: [{follows}]") == {}


def test_a_role_that_is_required_now_is_not_taken_back():
    net, slot = tagged().subnet("x-c", "igw", ODD | {INTERNAL_ELB: "1"}).eks(), f"subnet-x-c {INTERNAL_ELB}"
    memory = Memory(written={slot: "1"}, inferred=frozenset([slot]))
    assert net.writes(memory=memory)["subnet-x-c"][INTERNAL_ELB] is None
    assert net.writes(f"{FIX}require: [{ROLE}]", memory=memory) == {}
