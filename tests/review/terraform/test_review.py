"""`check --terraform-plan` on plans that OpenTofu made, and on variations of them."""

import json

import pytest

from kubetag.tags import ELB, INTERNAL_ELB
from tests.review.terraform.recorded import (
    NET,
    PRIVATE,
    PUBLIC,
    add,
    blocked,
    change,
    delete,
    id_of,
    quiet,
    recorded,
    retag,
    snapshot,
    unjudged,
    update,
    with_classic,
    with_new_cluster,
    worse,
)

LABELS = "clusters: [{name: blue, labels: {team: payments}, external_tags: [team]}]"


def block(plan, address):
    module = plan["configuration"]["root_module"]["module_calls"]["network"]["module"]
    return next(each for each in module["resources"] if each["address"] == address)


def fix_for(result, rule):
    (fix,) = [each["fix"] for each in result.json["findings"] if each["rule"] == rule]
    return fix


def test_what_was_wrong_before_does_not_fail_a_plan(judge, offline):
    assert offline("check").status == 1
    result = judge(retag(quiet(), PRIVATE[0], {"Owner": "shop"}))
    assert (result.status, result.json["findings"], result.json["unjudged"]) == (0, [], [])


def test_tags_that_the_rules_would_put_back_are_ours_without_any_journal(judge):
    result = judge(recorded("strip"), snapshot(tagged=True), LABELS)
    assert worse(result) == {"tag-stripped": ["aws_lb.api", *PRIVATE]}
    assert any(f'ignore_tags {{ keys = ["{INTERNAL_ELB}"] }}' in each["fix"] for each in result.json["findings"])


def test_a_label_that_the_policy_does_not_want_is_not_ours(judge):
    assert worse(judge(recorded("strip"), snapshot(tagged=True))) == {"tag-stripped": PRIVATE}


def test_a_role_that_the_policy_has_given_up_may_be_stripped(judge):
    policy = "subnets: [{match: {tags: {Name: private-*}}, roles: []}]"
    assert worse(judge(recorded("strip"), snapshot(tagged=True), policy)) == {}


def test_a_key_that_terraform_ignores_survives_an_update(judge):
    assert worse(judge(retag(quiet(), PRIVATE[0], {"Owner": "shop"}), snapshot(tagged=True))) == {}


def test_putting_back_a_value_that_kubetag_corrected_is_reported(judge):
    assert worse(judge(retag(quiet(), PUBLIC[0], {ELB: "true"})))["tag-stripped"] == PUBLIC[:1]


def test_deleting_the_route_to_the_internet_breaks_discovery(judge):
    route = [f"{NET}aws_route.internet[0]"]
    rules = ("discovery-fails", "discovery-degrades", "role-route-mismatch")
    assert worse(judge(recorded("no-route"))) == dict.fromkeys(rules, route)


def test_deleting_an_association_drops_the_subnet_on_the_main_table(judge):
    address = f"{NET}aws_route_table_association.public[1]"
    assert worse(judge(delete(quiet(), address))) == {"discovery-degrades": [address], "role-route-mismatch": [address]}


def test_a_tag_edit_that_would_do_harm_is_warned_of_before_it_is_advised(judge):
    result = judge(delete(quiet(), f"{NET}aws_route_table_association.public[1]"))
    assert fix_for(result, "role-route-mismatch").startswith("Changing only the tags is not safe: for cluster blue")


def test_a_safe_tag_edit_is_spelt_as_in_the_code_with_no_warning(judge):
    fix = fix_for(judge(recorded("default-tags")), "cluster-tag-missing")
    assert fix.endswith('In the code: "kubernetes.io/cluster/blue" = "shared".')
    assert "not safe" not in fix


def test_a_new_main_table_carries_the_subnets_that_have_no_association(judge):
    plan = delete(recorded("rewire"), "aws_route_table_association.public[1]")
    assert list(worse(judge(plan))) == ["deletion-risk"]


def test_deleting_a_main_association_brings_back_the_original_table(judge):
    account, vpc, public = snapshot(), id_of("aws_vpc.this"), id_of("aws_route_table.public")
    for table in (each for each in account["RouteTables"] if each["VpcId"] == vpc):
        if any(each.get("Main") for each in table["Associations"]):
            original, table["Associations"] = table["RouteTableId"], []
        elif table["RouteTableId"] == public:
            table["Associations"] = [{"Main": True}]
    before = {"vpc_id": vpc, "route_table_id": public, "original_route_table_id": original}
    plan = add(quiet(), "aws_main_route_table_association.main", ["delete"], before)
    assert worse(judge(plan, account))["discovery-fails"] == ["aws_main_route_table_association.main"]


def test_an_inline_route_that_makes_private_subnets_public_takes_their_internal_balancers(judge):
    plan = quiet()
    route = change(plan, "aws_route_table.private")["after"]["route"][0]
    route = route | {"nat_gateway_id": "", "gateway_id": id_of("aws_internet_gateway.this")}
    found = worse(judge(update(plan, "aws_route_table.private", route=[route])))
    assert found["discovery-fails"] == [f"{NET}aws_route_table.private"]


def test_default_tags_that_name_another_cluster_hide_every_subnet(judge):
    result = judge(recorded("default-tags"))
    assert worse(result)["discovery-fails"] == PRIVATE + PUBLIC
    assert set(worse(result)) == {"discovery-fails", "cluster-tag-missing"}
    problems = " ".join(each["problem"] for each in result.json["findings"])
    assert "internet-facing ALB" in problems and "internal ALB" in problems


def test_default_tags_are_worked_out_when_tags_all_is_unknown(judge):
    plan = recorded("default-tags")
    for address in PUBLIC:
        del change(plan, address)["after"]["tags_all"]
        change(plan, address)["after_unknown"]["tags_all"] = True
    assert judge(plan).json["findings"] == judge(recorded("default-tags")).json["findings"]


def test_a_single_tag_that_claims_the_gateway_is_a_deletion_risk(judge):
    result = judge(recorded("rewire"))
    assert worse(result) == {"deletion-risk": ["aws_ec2_tag.claim[0]"]}
    assert "aws ec2" not in result.out


def test_deleting_a_single_tag_strips_it(judge):
    before = {"resource_id": id_of(PRIVATE[1]), "key": INTERNAL_ELB, "value": "1"}
    found = worse(judge(add(quiet(), "aws_ec2_tag.role", ["delete"], before), snapshot(tagged=True)))
    assert found["tag-stripped"] == found["discovery-fails"] == ["aws_ec2_tag.role"]


def test_a_misspelt_key_is_caught_before_it_is_applied(judge):
    assert worse(judge(retag(quiet(), PRIVATE[0], {"kubernetes.io/role/internal_elb": "1"}))) == {
        "key-typo": PRIVATE[:1]
    }


def test_a_replaced_subnet_is_not_a_lost_zone(judge):
    result = judge(recorded("replace"))
    assert (worse(result), unjudged(result)) == ({}, {})


def test_a_replacement_loses_the_tags_that_the_code_does_not_declare(judge):
    plan = recorded("replace")
    for tags in ("tags", "tags_all"):
        del change(plan, PUBLIC[0])["after"][tags][ELB]
    result = judge(plan)
    assert worse(result)["tag-stripped"] == PUBLIC[:1]
    assert "by replacing the resource" in result.out


def test_replacing_a_subnet_under_a_live_load_balancer_is_critical(judge):
    result = judge(recorded("replace"), with_classic(snapshot(), *PUBLIC))
    assert set(PUBLIC) <= set(worse(result)["lb-placement-drift"])
    assert [each["severity"] for each in result.json["findings"]] == ["critical"]


def test_deleting_a_subnet_breaks_the_albs_that_need_two_zones(judge):
    found = worse(judge(delete(quiet(), PUBLIC[1], "aws_route_table_association.public[1]")))
    assert PUBLIC[1] in found["discovery-fails"]


def test_new_parts_are_followed_through_modules_variables_count_and_for_each(judge):
    result = judge(recorded("grow"))
    assert (worse(result), unjudged(result)) == ({}, {})
    wishes = [each["resources"] for each in result.json["findings"] if each["rule"] == "role-missing"]
    assert wishes == [[f'{NET}aws_subnet.private["{zone}"]' for zone in "cd"]]


def test_a_new_subnet_with_the_elb_role_and_no_way_out_is_caught(judge):
    plan = recorded("grow")
    plan["resource_changes"].remove(next(r for r in plan["resource_changes"] if "edge[0].aws_route." in r["address"]))
    assert {"aws_subnet.edge[0]", "aws_ec2_tag.edge[0]"} <= set(worse(judge(plan))["discovery-degrades"])


def test_a_tie_with_a_new_id_is_not_guessed(judge):
    result = judge(recorded("grow"), with_classic(snapshot(), *PUBLIC))
    assert worse(result) == {}
    assert all("depends on the id that AWS gives" in why and "storefront" in why for why in unjudged(result).values())
    assert list(unjudged(result)) == [f"{NET}aws_subnet.public[2]"]


def test_a_new_subnet_that_wins_whatever_its_id_moves_the_load_balancer(judge):
    plan = recorded("grow")
    change(plan, "aws_subnet.public[2]")["after"]["tags_all"]["kubernetes.io/cluster/blue"] = "shared"
    found = worse(judge(plan, with_classic(snapshot(), *PUBLIC)))
    assert f"{NET}aws_subnet.public[2]" in found["lb-placement-drift"]


def test_a_reference_that_a_local_hides_is_not_guessed(judge):
    plan = recorded("grow")
    block(plan, "aws_route_table_association.public")["expressions"]["subnet_id"] = {"references": ["local.ids"]}
    result = judge(plan)
    assert worse(result) == {}
    assert unjudged(result)[f"{NET}aws_route_table_association.public[2]"] == "its subnet is unknown until apply"


def test_a_local_in_one_instance_of_a_module_is_not_taken_for_another_instances(judge):
    plan = recorded("create")
    inside = json.dumps([each for each in plan["resource_changes"] if each["address"].startswith(NET)])
    plan["resource_changes"] = [r for n in (0, 1) for r in json.loads(inside.replace(NET, f"module.network[{n}]."))]
    wrong = 'module.network[1].aws_subnet.private["a"]'
    change(plan, wrong)["after"]["tags_all"][ELB] = "1"
    result = judge(plan)
    assert wrong in worse(result)["role-route-mismatch"] and unjudged(result) == {}
    assert [each["vpc"] for each in result.json["findings"]] == ["module.network[1].aws_vpc.this"]


def test_a_plan_without_its_configuration_raises_no_false_alarm(judge):
    plan = recorded("replace")
    del plan["configuration"]
    result = judge(plan)
    assert f"{NET}aws_route_table_association.public[0]" in blocked(result)


def test_a_replacement_whose_zone_is_unknown_is_not_judged(judge):
    plan = recorded("replace")
    del change(plan, PUBLIC[0])["after"]["availability_zone"]
    result = judge(plan)
    assert id_of(PUBLIC[0]) in blocked(result)[PUBLIC[0]]
    assert "its zone is unknown until apply" in [each["reason"] for each in result.json["unjudged"]]


def test_unknown_tags_are_named_and_are_no_pass_on_a_subnet_in_use(judge):
    result = judge(recorded("late"))
    assert blocked(result) == {address: [id_of(address)] for address in PRIVATE}
    assert unjudged(result) == dict.fromkeys([*PRIVATE, "aws_subnet.late[0]"], "its tags are unknown until apply")


def test_a_new_vpc_is_judged_too(judge):
    plan = recorded("create")
    assert (worse(judge(plan)), list(unjudged(judge(plan)))) == ({}, ["aws_lb.api"])
    change(plan, PRIVATE[0])["after"]["tags_all"][ELB] = "1"
    assert PRIVATE[0] in worse(judge(plan))["role-route-mismatch"]


def test_tearing_down_the_network_is_fine_only_with_its_cluster(judge):
    plan = quiet()
    delete(plan, *(each["address"] for each in plan["resource_changes"]))
    assert "discovery-fails" in worse(judge(plan))
    assert worse(judge(add(plan, "aws_eks_cluster.blue", ["delete"], {"id": "blue", "name": "blue"}))) == {}


def test_a_self_managed_cluster_needs_nothing_once_the_plan_deletes_its_nodes(judge):
    tags = {"kubernetes.io/cluster/edge": "owned", "aws:autoscaling:groupName": "nodes"}
    node = {"InstanceId": "i-1", "VpcId": id_of("aws_vpc.this"), "SubnetId": id_of(PRIVATE[0])}
    node["Tags"] = [{"Key": key, "Value": value} for key, value in tags.items()]
    account = snapshot() | {"Clusters": [], "ClusterNames": [], "Reservations": [{"Instances": [node]}]}
    account |= {"LoadBalancers": [], "TagDescriptions": []}
    assert "discovery-fails" in worse(judge(recorded("no-route"), account))
    plan = add(recorded("no-route"), "aws_autoscaling_group.nodes", ["delete"], {"id": "nodes", "name": "nodes"})
    assert "discovery-fails" not in worse(judge(plan, account))


def test_a_second_cluster_turns_an_owned_vpc_into_a_deletion_risk(judge):
    account, subnets = snapshot(), [id_of(address) for address in PRIVATE]
    vpc = next(each for each in account["Vpcs"] if each["VpcId"] == id_of("aws_vpc.this"))
    vpc["Tags"].append({"Key": "kubernetes.io/cluster/blue", "Value": "owned"})
    after = {"name": "green", "vpc_config": [{"subnet_ids": subnets}]}
    plan = add(quiet(), "aws_eks_cluster.green", ["create"], after=after)
    assert worse(judge(plan, account)) == {"deletion-risk": ["aws_eks_cluster.green"]}


def test_forgetting_a_resource_leaves_it_as_it_is(judge):
    plan = quiet()
    change(plan, PUBLIC[0]).update(actions=["forget"], after=None)
    assert worse(judge(plan)) == {}


def test_removing_the_tags_of_a_cluster_that_is_gone_is_a_clean_up(judge):
    plan, account = quiet(), snapshot()
    both = {f"kubernetes.io/cluster/{name}": "shared" for name in ("blue", "old")}
    for address in PUBLIC:
        subnet = next(each for each in account["Subnets"] if each["SubnetId"] == id_of(address))
        subnet["Tags"] += [{"Key": key, "Value": value} for key, value in both.items()]
        change(plan, address)["before"]["tags_all"] |= both
        retag(plan, address, {"kubernetes.io/cluster/blue": "shared"})
    assert worse(judge(plan, account)) == {}


@pytest.mark.parametrize(
    "policy",
    ["rules: {discovery-fails: ignore}", "exceptions: [{resource: blue, rule: discovery-fails, reason: retiring}]"],
)
def test_the_policy_can_accept_a_regression(judge, policy):
    assert list(worse(judge(recorded("no-route"), policy=policy))) == ["role-route-mismatch"]


def test_the_smallest_snapshot_is_enough_for_a_declared_cluster(judge):
    keys = ("Account", "Region", "AvailabilityZones", "Vpcs", "Subnets", "RouteTables")
    policy = f"clusters: [{{name: blue, vpc: {id_of('aws_vpc.this')}}}]"
    result = judge(recorded("no-route"), {key: snapshot()[key] for key in keys}, policy)
    assert "discovery-fails" in worse(result) and result.json["skipped"]


def test_a_plan_for_another_account_is_an_error_and_not_a_pass(judge):
    result = judge(recorded("no-route"), snapshot() | {"Vpcs": [], "Subnets": [], "RouteTables": []}, output="text")
    assert result.status == 2
    assert "none of the plan's networks is in 123456789012 us-east-1" in result.err
    assert "nothing worse" not in result.out


def test_a_failed_read_is_not_a_pass(judge):
    account = snapshot() | {"Unreadable": {"RouteTables": "AccessDenied"}}
    del account["RouteTables"]
    assert judge(recorded("no-route"), account).status == 2


def test_the_text_names_the_address_and_ends_with_the_verdict(judge):
    lines = judge(recorded("no-route"), output="text").out.splitlines()
    assert lines[0].startswith(f"{NET}aws_route.internet[0]  in vpc-")
    assert lines[-1].startswith("The plan makes things worse")


def test_a_cluster_and_its_subnets_in_one_plan_are_judged_together(judge):
    right = judge(with_new_cluster("shop"))
    assert (worse(right), list(unjudged(right))) == ({}, ["aws_lb.api"])
    assert {"aws_eks_cluster.shop", *PUBLIC} <= set(worse(judge(with_new_cluster("shop-staging")))["discovery-fails"])


def test_a_cluster_whose_subnets_a_local_hides_is_still_placed_in_the_only_new_vpc(judge):
    plan = with_new_cluster("shop-staging")
    code = plan["configuration"]["root_module"]["resources"][-1]
    code["expressions"]["vpc_config"][0]["subnet_ids"]["references"] = ["local.subnets"]
    assert "aws_eks_cluster.shop" in worse(judge(plan))["discovery-fails"]


def test_deferred_changes_are_no_pass_and_a_targeted_plan_says_so(judge):
    deferred = [{"reason": "provider_config_unknown", "resource_change": {"address": "aws_subnet.later"}}]
    result = judge(quiet() | {"complete": False, "deferred_changes": deferred})
    assert result.status == 2 and "deferred" in unjudged(result)["aws_subnet.later"]
    assert result.json["verdict"] == "the plan could not be judged in full (1 thing not judged)"
    assert judge(recorded("no-route") | {"deferred_changes": deferred}).status == 1
    assert "only part of the code" in unjudged(judge(quiet() | {"complete": False}))["plan.json"]


def test_deleting_the_internet_gateway_leaves_a_route_to_nowhere(judge):
    result, blamed = judge(delete(quiet(), "aws_internet_gateway.this")), [f"{NET}aws_internet_gateway.this"]
    assert worse(result) == {"role-route-mismatch": blamed, "discovery-degrades": blamed}
    harm, cause = result.json["findings"]
    assert harm["cause"] == cause["id"]


def test_a_plan_is_judged_for_the_selectors_of_the_clusters_objects(offline, tmp_path):
    spec = {"subnetSelectorTerms": [{"tags": {"Name": "private-*"}}]}
    objects = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "a"}, "spec": spec}
    (tmp_path / "objects.json").write_text(json.dumps(objects))
    (tmp_path / "plan.json").write_text(json.dumps(retag(quiet(), PRIVATE[0], {"Name": "apps-a"})))
    words = ("check", "--terraform-plan", "plan.json", "--format", "json")
    assert worse(offline(*words)) == {}
    assert worse(offline(*words, "--objects", "objects.json")) == {"discovery-degrades": PRIVATE[:1]}
