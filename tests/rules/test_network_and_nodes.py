"""deletion-risk, network-tag-missing, and the rules about nodes, their groups, routes and role."""

import pytest

from kubetag.tags import KARPENTER_DISCOVERY, LEGACY
from tests.builders import BLUE, GREEN, PRIVATE, PUBLIC, tagged

SHARED = "clusters: [{name: blue, network: shared}]"
PARTS, TABLES = {"igw-1", "dopt-1", "nat-1", "eipalloc-1"}, {"rtb-igw", "rtb-nat"}
KARPENTER = {KARPENTER_DISCOVERY: "blue"}


def test_shared_beside_the_legacy_tag_is_no_risk():
    assert tagged().tag("igw-1", {LEGACY: "blue", BLUE: "shared"}).kops().eks("green").findings("deletion-risk") == []


def test_owning_what_no_neighbour_uses_is_only_info():
    net = tagged().subnet("own-a", "nat", {BLUE: "owned"}).kops(nodes=["own-a"]).eks("green")
    assert [finding.severity for finding in net.findings("deletion-risk")] == ["info"]


def test_an_eks_clusters_owned_tag_is_a_warning_since_nothing_of_eks_deletes_by_it():
    net = tagged().tag("vpc-1", {BLUE: "owned"}).eks().eks("green")
    assert [finding.severity for finding in net.findings("deletion-risk")] == ["warning"]


@pytest.mark.parametrize(("legacy", "severity"), [({}, "warning"), ({LEGACY: "blue"}, "critical")])
def test_kops_takes_an_owned_subnet_only_with_the_legacy_tag(legacy, severity):
    net = tagged().tag("subnet-priv-a", {BLUE: "owned"} | legacy).kops().eks("green", nodes=["priv-a"])
    assert [finding.severity for finding in net.findings("deletion-risk")] == [severity]


def test_the_network_behind_a_self_managed_cluster_should_have_its_tag():
    findings = tagged().kops().findings()
    assert {(finding.rule, finding.severity) for finding in findings} == {("network-tag-missing", "info")}
    assert {each for finding in findings for each in finding.resources} == PARTS | TABLES
    assert tagged().tag(PARTS | TABLES, {BLUE: "shared"}).kops().findings() == []
    assert tagged().eks().findings() == []


@pytest.mark.parametrize(
    ("settings", "written"),
    [
        ("network: shared, cloud_routes: false", PARTS | TABLES),
        ("network: shared, cloud_routes: true", PARTS),
        ("network: shared", PARTS),
        ("cloud_routes: false", set()),
    ],
)
def test_only_a_shared_network_is_tagged_and_its_route_tables_only_without_cloud_routes(settings, written):
    net = tagged().tag(PUBLIC + PRIVATE, {BLUE: "shared"}).kops()
    clusters = f"clusters: [{{name: blue, {settings}}}]"
    assert net.writes(f"{clusters}\nrules: {{network-tag-missing: fix}}") == {
        each: {BLUE: "shared"} for each in written
    }
    assert net.writes(clusters) == {}


def test_in_an_owned_vpc_the_finding_gives_the_command_for_owned_but_not_for_dhcp_options():
    command = tagged().tag("vpc-1", {BLUE: "owned"}).kops().findings("network-tag-missing")[0].command
    assert f"--resources eipalloc-1 igw-1 nat-1 --tags Key={LEGACY},Value=blue Key={BLUE},Value=owned" in command


@pytest.mark.parametrize(("first", "second", "fires"), [(1, 1, True), (0, 0, True), (1, 0, False)])
def test_exactly_one_of_a_nodes_groups_must_have_the_cluster_tag(first, second, fires):
    net = tagged().group("a", {BLUE: "owned"} if first else {}).group("b", {BLUE: "owned"} if second else {GREEN: ""})
    findings = net.eks(nodes=["priv-a", "priv-b"], groups=["a", "b"]).findings("security-group-ambiguous")
    assert [finding.resources for finding in findings] == [("sg-a", "sg-b", "i-1", "i-2")] * fires


@pytest.mark.parametrize("groups", [["a"], ["a", "from-another-vpc"]], ids=str)
def test_a_lone_group_needs_no_tag_and_an_unread_one_may_have_it(groups):
    assert tagged().group("a").eks(nodes=["priv-a"], groups=groups).findings() == []


@pytest.mark.parametrize(
    ("tables", "named"), [([], [("vpc-1",)]), (["rtb-nat"], []), (["rtb-igw", "rtb-nat"], [("rtb-igw", "rtb-nat")])]
)
def test_cloud_routes_need_exactly_one_tagged_route_table(tables, named):
    net = tagged().tag(tables, {BLUE: "shared"}).kops()
    findings = net.findings("route-table-ambiguous", "clusters: [{name: blue, cloud_routes: true}]")
    assert [finding.resources for finding in findings] == named
    assert net.findings("route-table-ambiguous") == []


@pytest.mark.parametrize(
    ("tags", "error"),
    [({GREEN: "shared"}, "Found multiple cluster tags"), ({LEGACY: "green"}, "clusterID tags did not match")],
)
def test_a_node_must_name_one_cluster(tags, error):
    net = tagged().kops()
    assert net.findings("instance-cluster-tags") == []
    (finding,) = net.tag("i-1", tags).findings("instance-cluster-tags")
    assert (finding.resources, finding.severity) == (("i-1",), "critical")
    assert error in finding.impact


@pytest.mark.parametrize(
    ("holders", "named"),
    [
        ([*PRIVATE, "sg-nodes"], []),
        (["subnet-pub-a", *PRIVATE, "sg-nodes"], [("subnet-pub-a",)]),
        (PRIVATE, [tuple(PRIVATE)]),
        (["sg-nodes"], [("sg-nodes",)]),
    ],
)
def test_karpenters_tag_belongs_on_private_subnets_and_a_security_group(holders, named):
    findings = tagged().group("nodes").tag(holders, KARPENTER).eks().findings("karpenter-discovery")
    assert [(finding.resources, finding.severity) for finding in findings] == [(each, "warning") for each in named]


def test_subnets_that_clusters_select_by_a_common_value_are_only_info():
    net = tagged().tag(PRIVATE, {KARPENTER_DISCOVERY: "platform"}).group("nodes", KARPENTER).eks()
    assert {finding.severity for finding in net.findings()} == {"info"}


def test_a_missing_permission_names_the_role_the_action_and_the_statement():
    assert tagged().kops().findings("missing-permission") == []
    (finding,) = tagged().kops(denied=["ec2:DescribeTags"]).findings("missing-permission")
    assert finding.resources == ("arn:aws:iam::123456789012:role/masters.blue",)
    assert '{"Effect": "Allow", "Action": ["ec2:DescribeTags"], "Resource": "*"}' in finding.fix


def test_a_denial_that_rests_on_missing_context_proves_nothing():
    net = tagged().kops(denied=["ec2:DescribeTags"])
    net.snapshot["InstanceProfiles"][0]["EvaluationResults"][0]["MissingContextValues"] = ["aws:SourceVpc"]
    assert net.findings("missing-permission") == []


@pytest.mark.parametrize(("action", "count"), [("autoscaling:DescribeTags", 0), ("ec2:DescribeTags", 1)])
def test_openshift_needs_no_auto_scaling_permission(action, count):
    net = tagged().kops("shop-x7k2p", denied=[action])
    net.tag("i-1", {LEGACY: None, "k8s.io/role/control-plane": None, "Name": "shop-x7k2p-master-0"})
    assert len(net.findings("missing-permission")) == count
