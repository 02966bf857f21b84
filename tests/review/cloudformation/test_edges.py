"""`check --cloudformation` on clusters, ways in, and what launches nodes: judged, or else listed as not judged."""

import pytest

from kubetag.tags import ELB, INTERNAL_ELB
from tests import builders
from tests.builders import BLUE, GREEN, ccm_tags, tag_list
from tests.review.cloudformation.shop import NET, PRIVATE, PUBLIC, Template, cluster, deployed, in_stack, ref, resource
from tests.review.terraform.recorded import remedies, unjudged, worse

WITH_CLUSTER = NET.put(Cluster=cluster("blue", [ref("PrivA"), ref("PrivB")]))
AUTO_MODE = {"KubernetesNetworkConfig": {"ElasticLoadBalancing": {"Enabled": True}}}


def group(tags):
    return resource("AWS::AutoScaling::AutoScalingGroup", Tags=tag_list(tags))


def launch(tags, **data):
    return resource("LaunchTemplate", LaunchTemplateData={"TagSpecifications": [{"Tags": tags}], **data})


def test_auto_mode_needs_the_role_tags(judge):
    before = WITH_CLUSTER.tag(PUBLIC, ELB, None).tag(PRIVATE, INTERNAL_ELB, None)
    result = judge(before.set("Cluster", **AUTO_MODE), previous=before, account=in_stack(builders.bare().eks("blue")))
    assert "Cluster" in worse(result)["discovery-fails"]
    assert worse(judge(WITH_CLUSTER.set("Cluster", **AUTO_MODE), previous=WITH_CLUSTER)) == {}


def test_a_deleted_cluster_may_leave_its_load_balancers(judge):
    given = {"previous": WITH_CLUSTER, "account": deployed().balancer("front", ccm_tags())}
    assert "front" in unjudged(judge(NET, **given))["Cluster"]
    assert unjudged(judge(NET.put(Renamed=WITH_CLUSTER["Resources"]["Cluster"]), **given)) == {}


def test_a_cdk_cluster_with_a_generated_name_is_known_by_its_logical_id(judge):
    config = {"resourcesVpcConfig": {"subnetIds": builders.PRIVATE}}
    stack = Template(Resources={"Eks": resource("Custom::AWSCDK-EKS-Cluster", Config=config)})
    account = builders.tagged().eks("Eks-1a2b").balancer("front", ccm_tags("Eks-1a2b"))
    assert "Eks-1a2b leaves" in unjudged(judge(stack.without("Eks"), previous=stack, account=account))["Eks"]
    hidden = builders.tagged().eks("blue").tag([*builders.PUBLIC, *builders.PRIVATE], {BLUE: "shared"})
    assert "kubernetes.io/cluster/${Eks}" in judge(stack, previous=None, account=hidden).out


def test_a_route_for_ipv6_alone_is_no_way_in(judge):
    six = resource("Route", RouteTableId=ref("PublicTable"), DestinationIpv6CidrBlock="::/0", GatewayId=ref("Gateway"))
    assert worse(judge(NET.put(Six=six))) == {}
    assert "PublicRoute" in worse(judge(NET.put(Six=six).without("PublicRoute")))["discovery-degrades"]


def test_without_the_previous_template_an_attachment_or_a_nested_stack_that_may_go_is_no_pass(judge):
    detached = judge(NET.without("Attachment"), previous=None)
    assert detached.status == 2 and remedies(detached)["Gateway"] == "Pass --previous."
    emptied = judge(Template(Resources={}), previous=None, account=deployed("net-Inner-1ABCDEFGHIJKL"))
    assert emptied.status == 2 and remedies(emptied)["Inner"] == "Pass --previous."


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (group({BLUE: "owned"}), group({})),
        (launch(tag_list({BLUE: "owned"})), launch(tag_list({BLUE: "owned", GREEN: "owned"}))),
        (launch([]), launch([{"Key": {"Fn::ImportValue": "key"}, "Value": "owned"}])),
        (launch([]), launch({"Fn::Transform": {"Name": "AWS::Include"}})),
        (launch([]), launch([], MetadataOptions={"InstanceMetadataTags": "enabled"})),
        (None, resource("AWS::ElasticLoadBalancingV2::LoadBalancer", Tags=tag_list(ccm_tags()))),
        (None, resource("Shop::Net::Subnets::MODULE")),
        (None, resource("VPCBlockPublicAccessOptions", InternetGatewayBlockMode="block-ingress")),
        (resource("Custom::AWS", Delete='{"action":"deleteTags"}'), None),
    ],
)
def test_what_is_not_followed_is_counted(judge, before, after):
    result = judge(NET.put(X=after) if after else NET, previous=NET.put(X=before) if before else NET)
    assert worse(result) == {} and list(unjudged(result)) == ["X"]


def test_changes_that_no_reader_of_tags_notices_are_not_counted(judge):
    before = NET.put(Group=group({BLUE: "owned"}), Launch=launch([]), Part=resource("Shop::Net::Subnets::MODULE"))
    unknown = {"Fn::ImportValue": "shared"}
    after = before.put(Group=group({BLUE: "owned", "Cost": unknown}), Launch=launch([], ImageId=unknown))
    assert unjudged(judge(after, previous=before)) == {}


def test_an_earlier_assembly_is_matched_though_only_it_names_the_account(cli, save):
    stack = {"type": "aws:cloudformation:stack", "properties": {"templateFile": "net.json"}}
    save("old/manifest.json", {"artifacts": {"net": stack | {"environment": "aws://123456789012/us-east-1"}}})
    save("old/net.json", NET)
    words = ["--cloudformation", save("new.json", NET.tag(["PubA"], ELB, None)), "--stack", "net", "--previous", "old"]
    result = cli("check", *words, "--snapshot", save("account.json", deployed().snapshot), "--format", "json")
    assert worse(result)["tag-stripped"] == ["PubA"]


def test_a_nested_template_whose_name_no_file_could_have_is_not_read(judge):
    result = judge(NET.put(Inner=resource("AWS::CloudFormation::Stack", TemplateURL="x" * 5000)))
    assert "could not be read" in unjudged(result)["Inner"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (NET.mark("PubA", Type="AWS::EC2::subnet"), "Resources.PubA.Type: must be spelt AWS::EC2::Subnet"),
        (NET.mark("PubA", deletionPolicy="Retain"), "Resources.PubA.deletionPolicy: must be spelt DeletionPolicy"),
        (NET.set("PubA", VpcId={"Fn::ref": "Vpc"}), "VpcId: ref must be spelt Ref"),
        (
            NET.without("Gateway").having(Conditions={"No": {"Fn::Equals": ["a", "b"]}}).mark("Nat", Condition="No"),
            "there is no parameter or resource Gateway",
        ),
        ("Resources: {}\n\n---\nResources: {}\n", "new.template:3: is not valid YAML: expected a single document"),
    ],
)
def test_a_slip_that_cloudformation_would_refuse_is_named(judge, template, message):
    result = judge(template)
    assert result.status == 2 and message in result.err
