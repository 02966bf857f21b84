import pytest

from kubetag import api
from kubetag.sandbox.network import Network
from kubetag.tags import KARPENTER_DISCOVERY as DISCOVERY
from tests.builders import BLUE, PRIVATE, tag_list
from tests.kube.manifests import network, node_class
from tests.kube.model.test_services import outcome


def net(value="blue"):
    return network().tag(PRIVATE, {DISCOVERY: value}).tag("subnet-priv-a", {"pool": "gpu"})


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([{DISCOVERY: "blue"}], PRIVATE),
        ([{DISCOVERY: "b?u*"}], PRIVATE),
        ([{DISCOVERY: "blue", "pool": "*"}], ["subnet-priv-a"]),
        ([{"pool": "gpu"}, "subnet-priv-b"], PRIVATE),
        (["subnet-gone"], "no-subnet"),
    ],
)
def test_terms_are_ored_and_their_tags_anded(answer, terms, expected):
    assert outcome(answer(node_class(*terms), net=net())) == expected


def test_a_term_that_matches_nothing_is_noted_beside_one_that_does(answer):
    found = answer(node_class({DISCOVERY: "blue"}, {"pool": "GPU"}), net=net())
    assert found.verdict == "works" and "pool=GPU" in found.notes[0] and "pool=gpu" in found.notes[0]
    assert answer(node_class({DISCOVERY: "blue"}, {"pool": "gpu"}), net=net()).notes == []


def test_a_selector_is_corrected_to_the_value_that_the_subnets_have(after_fix):
    assert outcome(after_fix(node_class({DISCOVERY: "blue"}), net=net("sample"))) == PRIVATE


def test_a_selector_is_never_pointed_at_another_cluster_s_subnets(answer):
    found = answer(node_class({DISCOVERY: "blue"}), net=net("green").eks("green"), cluster="blue")
    assert [fix.kind for fix in found.fixes] == ["advice"]


def test_untagged_subnets_with_nodes_get_the_tag(answer):
    untagged = network()
    untagged.write(answer(node_class({DISCOVERY: "blue"}), net=untagged).fixes[0].changes)
    assert outcome(answer(node_class({DISCOVERY: "blue"}), net=untagged)) == PRIVATE


def test_a_match_in_another_vpc_blocks_it(answer):
    both = net().subnet("far-a", "none", {DISCOVERY: "blue"}, VpcId="vpc-2")
    both.snapshot["Vpcs"].append({"VpcId": "vpc-2"})
    (blocker,) = answer(node_class({DISCOVERY: "blue"}), net=both).blockers
    assert (blocker.code, blocker.resources) == ("other-vpc", ("subnet-far-a",))


def test_security_groups_are_selected_by_their_own_name_or_tags(answer, after_fix):
    def subject(term):
        return node_class({DISCOVERY: "blue"}, securityGroupSelectorTerms=[term])

    groups = net().group("nodes", {BLUE: "owned"})
    assert answer(subject({"name": "node*"}), net=groups).verdict == "works"
    assert outcome(answer(subject({"tags": {"Name": "nodes"}}), net=groups)) == "no-security-group"
    assert after_fix(subject({"name": "gone"}), net=groups).verdict == "works"
    del groups.snapshot["SecurityGroups"]
    assert answer(subject({"name": "nodes"}), net=groups).verdict == "unknown"


@pytest.mark.parametrize(("has", "kind"), [("public", "advice"), ("Private", "field"), ("privat", "field")])
def test_a_term_is_corrected_only_to_a_value_that_means_the_same(answer, has, kind):
    found = answer(node_class({"Tier": "private"}), net=network().tag(PRIVATE, {"Tier": has}))
    assert [fix.kind for fix in found.fixes] == [kind]


NOTHING = "node-class-selects-nothing"
BY_TAG = node_class({DISCOVERY: "blue"}, securityGroupSelectorTerms=[{"tags": {DISCOVERY: "blue"}}])
STUCK = node_class({"pool": "GPU"}, name="batch")


def usual(subnets="blue", group="blue"):
    return net(subnets).group("nodes").tag("sg-nodes", {DISCOVERY: group})


@pytest.fixture
def check(survey):
    def findings(objects, manifests=None, net=None, **options):
        return api.check(survey(objects, manifests, net or usual(), **options)).to_json()["findings"]

    return findings


def test_check_is_silent_on_a_class_that_selects_something(check):
    assert check([BY_TAG, node_class({"pool": "GPU"}, {"pool": "gpu"}, name="batch")]) == []


def test_check_says_nothing_of_security_groups_that_were_not_read(check):
    unread = net()
    del unread.snapshot["SecurityGroups"]
    assert check([BY_TAG], net=unread) == []
    assert [each["rule"] for each in check([BY_TAG, STUCK], net=unread)] == [NOTHING]


def test_classes_with_the_same_terms_are_one_finding(check):
    (finding,) = check([BY_TAG, STUCK, node_class({"pool": "GPU"}, name="spot")])
    assert finding["resources"] == ["blue/EC2NodeClass/batch", "blue/EC2NodeClass/spot"]
    assert "pool=GPU" in finding["problem"] and "`kubetag why EC2NodeClass/batch`" in finding["fix"]


def test_check_judges_a_class_as_the_manifests_leave_it(check):
    cured = node_class({"pool": "gpu"}, name="batch")
    assert (len(check([cured], [STUCK])), len(check([STUCK], [cured]))) == (1, 0)


def shared():
    account = usual(subnets=None)
    account.snapshot["OwnerSubnets"] = [{"SubnetId": s, "Tags": tag_list({DISCOVERY: "blue"})} for s in PRIVATE]
    return account


@pytest.mark.parametrize(
    ("account", "subject"),
    [
        (usual(group=None), "blue security group"),
        (usual(subnets=None), "blue subnet"),
        (usual(subnets="platform"), "platform name"),
        (usual(group="blu"), "blu name"),
        (shared(), "blue owner"),
    ],
)
def test_a_fault_in_the_discovery_tag_stays_one_finding_which_names_the_class(check, account, subject):
    (finding,) = check([BY_TAG], net=account)
    assert (finding["id"], finding["severity"]) == (f"karpenter-discovery {subject}", "warning")
    assert "EC2NodeClass/default" in finding["problem"]
    (finding,) = check([BY_TAG], net=account, policy="rules: {karpenter-discovery: ignore}")
    assert finding["rule"] == NOTHING


def test_a_stray_value_is_not_blamed_for_another_mistake(check):
    stray = usual().group("old", {DISCOVERY: "platform"})
    terms = [{"tags": {DISCOVERY: "blue", "Tier": "nodes"}}]
    found = check([node_class({DISCOVERY: "blue"}, securityGroupSelectorTerms=terms)], net=stray)
    assert {each["rule"] for each in found if each["severity"] != "info"} == {NOTHING}


@pytest.mark.parametrize(
    "policy",
    [
        f"rules: {{{NOTHING}: ignore}}",
        *(f"exceptions: [{{resource: {it}, rule: {NOTHING}}}]" for it in ("blue/EC2NodeClass/batch", "blue", "vpc-1")),
    ],
)
def test_the_policy_can_silence_it(check, policy):
    assert check([STUCK], policy=policy) == []


def test_without_objects_the_rule_is_not_said_to_have_run_nor_its_exception_to_be_unused(survey):
    policy = f"exceptions: [{{resource: blue/EC2NodeClass/batch, rule: {NOTHING}}}]"
    for objects in (None, [BY_TAG]):
        report = api.check(survey(objects, net=usual(), policy=policy)).to_json()
        assert (NOTHING in report["checked"]["places"][0]["rules"]) == bool(report["idle_exceptions"]) == bool(objects)


def test_a_missing_tag_is_named_as_the_cause_and_writing_it_ends_both_findings(cloud, cli, save):
    account = Network("shop")
    account.subnet("app-a", "a", "private", {"Tier": "app"})
    account.eks("blue")
    objects = ("--objects", save("objects.json", [node_class({"pool": "app"})]), "--format", "json")
    policy = "mode: enforce\nrules: {tag-required: fix}\nrequire: [{match: {tags: {Tier: app}}, tags: {pool: app}}]"

    def causes(*words):
        return {each["rule"]: each["cause"] for each in cli(*words, *objects, policy=policy).json["findings"]}

    assert causes("check")[NOTHING].startswith("tag-required")
    assert not {NOTHING, "tag-required"} & causes("apply", "--yes").keys()


def test_the_tag_is_offered_for_every_zone_even_if_nodes_are_in_one(answer):
    one_zone = network().instance("priv-a", {BLUE: "owned", "eks:cluster-name": "blue"})
    (fix,) = answer(node_class({DISCOVERY: "blue"}), net=one_zone).fixes
    assert [change.resource for change in fix.changes] == PRIVATE
