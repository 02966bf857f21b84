"""What `explain` and `why` suggest is what `check` plans or names."""

from collections import Counter

import pytest

from kubetag import api
from kubetag.findings import Change
from kubetag.tags import CLUSTER_PREFIX, ROLE_KEYS, cluster_key
from tests.agreement.tiered_vpcs import ROLES, sample, warnings
from tests.kube.manifests import ingress, ingress_class, lbc, service

SEEDS = range(260)


def case_of(seed):
    return sample(seed, role_rates=[0, 0, 0.3, 0.6], oddness=0.015)


def edits(changes):
    return {(each["resource"], each["key"], each["new"]) for each in changes}


def zone(subnet):
    return subnet.rpartition("-")[2]


def asked_by(placement):
    return tuple(placement[field] for field in ("cluster", "controller", "kind", "scheme", "dualstack"))


def working(explained):
    placed = (each for each in explained["placements"] if each["subnets"])
    return {asked_by(each) for each in placed if all(b["code"] == "security-groups" for b in each["blockers"])}


def after(seed, changes, folder):
    case = case_of(seed)
    case.net.write(Change(each["resource"], each["key"], None, each["new"]) for each in changes)
    return api.explain(case.survey(folder)).to_json()


def require_agreement(case, report, scheme, offered, seen):
    role = ROLES[scheme]
    rules = "role-missing", "role-value", "cluster-tag-missing", "discovery-fails"
    named = {resource for each in report["findings"] if each["rule"] in rules for resource in each["resources"]}
    # Of mixed locales, `check` names only the edge subnet; what is hidden elsewhere comes up in its next run.
    hidden = {each for each in case.subnets if cluster_key("gone") in case.tags(each) and "wl" in map(zone, named)}
    assert {resource for resource, _, _ in offered} <= named | hidden, case.seed
    roles = {resource for resource, key, new in offered if key in ROLE_KEYS and new}
    assert {key for _, key, _ in offered if not key.startswith(CLUSTER_PREFIX)} <= {role}, case.seed
    planned = {resource for resource, key, new in edits(report["changes"]) if key == role and new}
    if roles:  # A fix leaves out a role at the edge that would mix locales.
        assert {each for each in planned if zone(each) != "wl"} <= roles, case.seed
    for finding in (each for each in report["findings"] if each["id"] == f"role-missing vpc-1 {scheme}"):
        in_its_zones = {each for each in roles if zone(each) in set(map(zone, finding["resources"]))}
        assert {each for each in in_its_zones if role not in case.tags(each)} <= set(finding["resources"]), case.seed
        asked = finding["fix"].partition("Choose the subnet for ")[2].partition(", and declare")[0]
        assert not [each for each in roles if f"us-east-1{zone(each)}" in asked], case.seed
        seen["a person must choose"] += bool(asked)
        rivals = {each for each, route in case.subnets.items() if any(route == case.subnets[r] for r in roles)} - roles
        seen["live load balancers choose a tier"] += bool(
            rivals and "Going by the clusters' live" in finding["problem"]
        )
    seen["roles as planned"] += bool(roles) and roles == planned
    seen["cluster tags"] += any(key.startswith(CLUSTER_PREFIX) for _, key, _ in offered)
    seen["a role is removed"] += any(new is None for _, _, new in offered)


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("roles"), []
    for seed in SEEDS:
        survey = case_of(seed).survey(folder)
        found.append((seed, api.check(survey).to_json(), api.explain(survey).to_json()))
    return found


def test_explain_suggests_what_check_plans_and_leaves_its_questions_open(answers):
    seen = Counter()
    for seed, report, explained in answers:
        case = case_of(seed)
        for fix in (each for each in explained["fixes"] if each["cluster"] != "gone"):
            require_agreement(case, report, fix["scheme"], edits(fix["changes"]), seen)
    assert len(+seen) == 5, seen
    assert min(seen.values()) >= 3, seen


def test_why_suggests_what_check_plans_for_the_same_objects(tmp_path):
    seen = Counter()
    for seed in SEEDS[::2]:
        case = case_of(seed)
        case.policy["clusters"][0] = {"name": "blue"}
        asking = [make({"scheme": scheme}, scheme) for scheme in ROLES for make in (service, ingress)]
        survey = case.survey(tmp_path, [*asking, ingress_class(), lbc(["2.8.0", "3.5.0"][seed % 3 == 0])])
        report = api.check(survey).to_json()
        for answer in api.why(survey).answers:
            offered = {(each.resource, each.key, each.new) for fix in answer.fixes for each in fix.changes}
            require_agreement(case, report, answer.subject.name, offered, seen)
    assert all(seen[kind] >= 5 for kind in ("a person must choose", "live load balancers choose a tier")), seen
    assert all(seen[kind] >= 5 for kind in ("roles as planned", "cluster tags")), seen


def test_explain_has_a_fix_for_whatever_the_plan_of_check_mends(answers, tmp_path):
    mended = 0
    for seed, report, explained in answers:
        failing = {asked_by(each) for each in explained["placements"] if each["error"] and not each["dualstack"]}
        if report["changes"] and failing:
            by_check = failing & working(after(seed, report["changes"], tmp_path))
            by_explain = {asked_by(each) for fix in explained["fixes"] for each in fix["mends"]}
            left = {each for each in by_check - by_explain if each[0] != "gone"}
            # The fix for one scheme may mend the other too.
            for fix in explained["fixes"] if left else ():
                left -= working(after(seed, fix["changes"], tmp_path))
            assert not left, seed
            mended += bool(by_check)
    assert mended > 50


def test_a_discovery_that_check_warns_of_fails_in_explain(answers):
    warned = 0
    for seed, report, explained in answers:
        failing = {f"discovery-fails {e['cluster']} {e['scheme']}" for e in explained["placements"] if e["error"]}
        found = {each["id"] for each in warnings(report, "discovery-fails")}
        assert found <= failing, seed
        warned += bool(found)
    assert warned > 50
