"""`check --cloudformation` on updates of a deployed stack, and on new stacks."""

import pytest

from kubetag.tags import CNI, ELB, INTERNAL_ELB, KARPENTER_DISCOVERY
from tests import builders
from tests.builders import BLUE, GREEN, ccm_tags
from tests.review.cloudformation.shop import (
    IDS,
    NET,
    PRIVATE,
    PUBLIC,
    Template,
    cluster,
    deployed,
    empty_account,
    in_stack,
    ref,
    resource,
    subnet,
)
from tests.review.terraform.recorded import remedies, unjudged, worse

EVERY = [*PUBLIC, *PRIVATE]


def clean(result):
    return (result.status, result.json["findings"], result.json["unjudged"]) == (0, [], [])


def test_the_same_template_and_a_cost_tag_change_nothing(judge):
    assert clean(judge(NET))
    assert clean(judge(NET.tag(["Vpc", *EVERY], "CostCentre", "42")))


def test_a_neighbours_tag_hides_every_subnet_and_the_missing_tag_is_the_cause(judge):
    result = judge(NET.tag(EVERY, GREEN, "shared"))
    assert worse(result) == {"discovery-fails": sorted(EVERY), "cluster-tag-missing": sorted(EVERY)}
    assert {each["cause"] for each in result.json["findings"] if each["rule"] == "discovery-fails"} == {
        "cluster-tag-missing blue"
    }
    assert worse(judge(NET.tag(EVERY, GREEN, "shared").tag(EVERY, BLUE, "shared"))) == {}


def test_an_update_removes_only_the_tags_that_the_previous_template_declared(judge):
    without = NET.tag(["PubA"], ELB, None)
    assert worse(judge(without))["tag-stripped"] == ["PubA"]
    assert clean(judge(without, previous=without))


def test_a_declared_tag_that_someone_removed_is_not_put_back_by_an_unrelated_update(judge):
    both = NET.tag(EVERY, BLUE, "shared")
    assert "discovery-fails" in worse(judge(both.tag(EVERY, GREEN, "shared"), previous=both))


def test_without_the_previous_template_a_tag_that_may_go_is_no_pass(judge):
    assert clean(judge(NET, previous=None))
    result = judge(NET.tag(["PubA"], ELB, None), previous=None)
    assert result.status == 2 and remedies(result)["PubA"] == "Pass --previous."
    assert judge(NET.without("PublicRoute"), previous=None).status == 2
    assert "discovery-fails" in worse(judge(NET.tag(EVERY, GREEN, "shared"), previous=None))


@pytest.mark.parametrize("name", ["PublicRoute", "Attachment"])
def test_taking_away_the_way_out_is_blamed_on_what_was_deleted(judge, name):
    assert worse(judge(NET.without(name)))["discovery-degrades"] == [name]


def test_a_route_that_is_only_renamed_stays(judge):
    assert clean(judge(NET.without("PublicRoute").put(Out=NET["Resources"]["PublicRoute"])))


def test_moving_a_subnet_to_the_private_table_is_caught(judge):
    found = worse(judge(NET.set("PubBLink", RouteTableId=ref("PrivateTable"))))
    assert found["role-route-mismatch"] == found["discovery-degrades"] == ["PubBLink"]


def test_deleting_a_subnet_breaks_albs_unless_it_is_retained(judge):
    smaller = NET.without("PrivB", "PrivBLink")
    assert "PrivB" in worse(judge(smaller))["discovery-fails"]
    kept = NET.mark("PrivB", DeletionPolicy="Retain").mark("PrivBLink", DeletionPolicy="Retain")
    assert clean(judge(smaller, previous=kept))


def test_a_new_block_replaces_a_subnet_which_matters_under_a_load_balancer(judge):
    moved = NET.set("PubB", CidrBlock="10.0.9.0/24")
    assert clean(judge(moved))
    result = judge(moved, account=deployed().balancer("front", ccm_tags()))
    assert "PubB" in worse(result)["lb-placement-drift"] and result.json["findings"][0]["severity"] == "critical"


def test_a_replacement_loses_a_role_that_no_template_declared(judge):
    undeclared = NET.tag(PUBLIC, ELB, None)
    result = judge(undeclared.set("PubB", CidrBlock="10.0.9.0/24"), previous=undeclared)
    assert worse(result)["tag-stripped"] == ["PubB"] and "by replacing the resource" in result.out


def test_replacing_the_vpc_takes_the_network_from_a_cluster_that_stays(judge):
    assert "discovery-fails" in worse(judge(NET.set("Vpc", CidrBlock="10.0.0.0/17")))


def test_a_network_may_go_together_with_its_cluster(judge):
    account = deployed(tags={"aws:cloudformation:stack-name": "net", "aws:cloudformation:logical-id": "Cluster"})
    with_cluster = NET.put(Cluster=cluster("blue", [ref("PrivA"), ref("PrivB")]))
    nothing = Template(Resources={"Topic": resource("AWS::SNS::Topic")})
    assert worse(judge(nothing, previous=with_cluster, account=account)) == {}
    assert "discovery-fails" in worse(judge(nothing))


def test_a_new_stack_is_judged_with_its_cluster(judge):
    stack = NET.put(Cluster=cluster("shop", [ref("PrivA"), ref("PrivB")]))
    new = {"previous": None, "account": empty_account()}
    assert clean(judge(stack.tag(EVERY, "kubernetes.io/cluster/shop", "shared"), **new))
    wrong = judge(stack.tag(EVERY, "kubernetes.io/cluster/shop-staging", "shared"), **new)
    assert {"Cluster", *EVERY} <= set(worse(wrong)["discovery-fails"])


def test_a_generated_cluster_name_reaches_the_tags_through_ref(judge):
    stack = NET.put(Cluster=cluster(ref("AWS::NoValue"), [ref("PrivA"), ref("PrivB")]))
    stack = stack.tag(PUBLIC, {"Fn::Sub": "kubernetes.io/cluster/${Cluster}"}, "shared")
    assert clean(judge(stack, previous=None, account=empty_account()))


def test_a_new_cluster_in_subnets_that_are_tagged_for_another_fails(judge):
    stack = Template(Resources={"Cluster": cluster("green", builders.PRIVATE)})
    shared = builders.tagged().eks("blue")
    assert worse(judge(stack, previous=None, account=shared)) == {}
    shared.tag([*builders.PUBLIC, *builders.PRIVATE], {BLUE: "shared"})
    assert worse(judge(stack, previous=None, account=shared))["discovery-fails"] == ["Cluster"]


def test_a_finding_that_exists_counts_again_for_each_resource_that_joins_it(judge):
    policy = "infer_roles: false"
    three = NET.put(
        PrivC=subnet("c", 4, {INTERNAL_ELB: "1"}),
        PrivCLink=resource("SubnetRouteTableAssociation", SubnetId=ref("PrivC"), RouteTableId=ref("PrivateTable")),
    )
    account = in_stack(deployed().subnet("priv-c", "nat"), ids={"PrivC": "subnet-priv-c"})
    before = three.tag(["PrivC"], INTERNAL_ELB, None)
    assert len(account.findings("role-missing", policy)) == 1
    assert clean(judge(before, previous=before, account=account, policy=policy))
    result = judge(before.tag(["PrivB"], INTERNAL_ELB, None), previous=before, account=account, policy=policy)
    (finding,) = [each for each in result.json["findings"] if each["rule"] == "role-missing"]
    assert (finding["severity"], finding["resources"]) == ("warning", ["subnet-priv-b"])
    assert "The template adds subnet-priv-b to this." in finding["problem"]


def test_a_teams_own_rules_fail_a_change(judge):
    policy = "forbid: [{match: {vpc: vpc-1}, keys: [Owner]}]"
    assert worse(judge(NET.tag(["PubA"], "Owner", "me"), policy=policy)) == {"tag-forbidden": ["PubA"]}


def test_karpenter_loses_a_subnet_where_it_has_nodes(judge):
    before = NET.tag(PRIVATE, KARPENTER_DISCOVERY, "blue")
    account = deployed(nodes=["priv-a"]).tag(builders.PRIVATE, {KARPENTER_DISCOVERY: "blue"})
    result = judge(before.tag(["PrivA"], KARPENTER_DISCOVERY, None), previous=before, account=account)
    assert worse(result)["discovery-degrades"] == ["PrivA"] and "Karpenter" in result.out


@pytest.mark.parametrize("edit", [lambda each: each.tag(["Pods"], CNI, None), lambda each: each.without("Pods")])
def test_the_cni_loses_the_subnet_of_its_pods(judge, edit):
    before = NET.put(Pods=subnet("a", 4, {CNI: "1"}))
    account = deployed(nodes=["priv-a"]).subnet("pods-a", "main", {CNI: "1"})
    in_stack(account, ids={"Pods": "subnet-pods-a"})
    result = judge(edit(before), previous=before, account=account)
    assert worse(result)["discovery-degrades"] == ["Pods"] and "VPC CNI" in result.out


def node_class(term):
    spec = {"subnetSelectorTerms": [term], "securityGroupSelectorTerms": []}
    return {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "main"}, "spec": spec}


def test_a_tag_that_only_a_selector_reads_matters_once_the_objects_are_known(judge, save):
    before = NET.tag(PRIVATE, "Tier", "nodes")
    given = {"previous": before, "account": deployed().tag(builders.PRIVATE, {"Tier": "nodes"})}
    objects = save("objects.json", node_class({"tags": {"Tier": "nodes"}}))
    after = before.tag(["PrivB"], "Tier", "apps")
    assert clean(judge(after, **given))
    assert worse(judge(after, "--objects", objects, **given)) == {"discovery-degrades": ["PrivB"]}


def test_a_selector_that_names_a_replaced_subnet_by_id_is_pointed_out(judge, save):
    objects = save("objects.json", node_class({"id": IDS["PrivB"]}))
    result = judge(NET.set("PrivB", CidrBlock="10.0.9.0/24"), "--objects", objects)
    assert "must be given its replacement's id" in unjudged(result)["PrivB"]


def test_a_mistyped_stack_name_is_said_to_be_taken_for_a_new_stack(judge):
    assert judge(NET, previous=None).json["notes"] == []
    result = judge(NET, previous=None, account=deployed("network"), output="markdown")
    assert "judged as new" in result.err and "judged as new" in result.out


def test_a_template_for_another_account_is_no_pass(judge):
    result = judge(NET.tag(EVERY, GREEN, "shared"), account=empty_account())
    assert result.status == 2 and "none of the template's networks is in" in result.err


@pytest.mark.parametrize(
    ("template", "address", "reason"),
    [
        (NET.tag(["PubA"], ELB, "{{resolve:ssm:role}}"), "PubA", "a dynamic reference"),
        (NET.set("PublicRoute", GatewayId={"Fn::ImportValue": "edge"}), "PublicRoute", "the export edge"),
        (NET.having(Transform="Rewrite"), "Transform", "the macro Rewrite"),
        (NET.put(Tagger=resource("Custom::AWS", Create='{"action":"createTags"}')), "Tagger", "may write tags"),
        (NET.put(Inner=resource("AWS::CloudFormation::Stack", TemplateURL="gone.yaml")), "Inner", "could not be read"),
    ],
)
def test_what_cannot_be_known_is_listed_and_counted(judge, template, address, reason):
    result = judge(template, "--allow-unjudged")
    assert worse(result) == {} and reason in unjudged(result)[address]
    assert result.json["verdict"].endswith("that can be known before deployment (1 thing not judged)")


def test_a_name_stays_text_in_markdown(judge):
    marked = NET.tag(["PubA"], ELB, None).mark("PubA", Metadata={"aws:cdk:path": "net/`x` [a](b) @all"})
    assert "  - In: `` net/`x` [a](b) @all (PubA) ``\n" in judge(marked, output="markdown").out
