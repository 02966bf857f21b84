"""lb-tag-damaged, and deletion-risk for each tool."""

import pytest

from kubetag.tags import CAPA_CLUSTER_PREFIX, LEGACY, SERVICE_NAME, cluster_key
from tests.builders import BLUE, PRIVATE, PUBLIC, arn, ccm_tags, lbc_tags, tagged

CLUSTER, STACK, RESOURCE = "elbv2.k8s.aws/cluster", "ingress.k8s.aws/stack", "ingress.k8s.aws/resource"
EKSCTL = {"aws:cloudformation:stack-name": "eksctl-blue-cluster", "alpha.eksctl.io/cluster-name": "blue"}
NETWORK = ["vpc-1", "igw-1", "nat-1", *PUBLIC, *PRIVATE]
OWNED, CAPA, OPENSHIFT = {BLUE: "owned"}, {CAPA_CLUSTER_PREFIX + "blue": "owned"}, {"openshiftClusterID": "u-1"}
KOPS = {LEGACY: "blue", "k8s.io/role/node": "1"}


def warnings(net, policy=""):
    return [finding for finding in net.findings(policy=policy) if finding.severity != "info"]


@pytest.mark.parametrize(
    ("tags", "repair"),
    [
        (lbc_tags("Blue"), f"Key={CLUSTER},Value=blue"),
        ({"Elbv2.k8s.aws/cluster": "blue", STACK: "web"}, f"Key={CLUSTER},Value=blue"),
        ({CLUSTER: "blue", "Ingress.K8s.Aws/Stack": "web"}, f"Key={STACK},Value=web"),
        (lbc_tags() | {RESOURCE: "loadbalancer"}, f"Key={RESOURCE},Value=LoadBalancer"),
    ],
    ids=str,
)
def test_a_load_balancer_with_a_tag_in_another_case_is_damaged_and_no_orphan(tags, repair):
    (finding,) = warnings(tagged().eks().balancer("web", tags, kind="application"))
    assert (finding.rule, finding.cluster) == ("lb-tag-damaged", "blue")
    assert f"--resource-arns {arn('web', 'application')} --tags {repair}" in finding.command


@pytest.mark.parametrize(
    "tags",
    [
        ccm_tags("Blue"),
        {"Kubernetes.io/cluster/blue": "owned", SERVICE_NAME: "a/b"},
        {BLUE: "owned", "Kubernetes.io/Service-Name": "a/b"},
    ],
    ids=str,
)
def test_the_ccms_keys_in_another_case_are_one_finding_and_no_orphan(tags):
    (finding,) = warnings(tagged().eks().balancer("web", tags))
    assert (finding.rule, finding.resources) == ("key-typo", (arn("web"),))


def test_a_name_in_another_case_is_right_if_such_a_cluster_exists_or_is_declared():
    net = tagged().eks().balancer("web", lbc_tags("Blue") | {RESOURCE: "LoadBalancer"}, kind="application")
    assert warnings(net, "clusters: [{name: Blue}]") == []
    assert warnings(net.eks("Blue")) == []


def test_a_miscased_copy_beside_the_right_key_does_no_harm():
    assert warnings(tagged().eks().balancer("web", lbc_tags() | {CLUSTER.upper(): "blue"}, kind="application")) == []


def test_a_second_cluster_in_a_network_of_eksctls_stack_is_at_risk():
    net = tagged().tag(NETWORK, EKSCTL).eks(nodes=["priv-a"])
    assert net.findings("deletion-risk") == net.findings("deletion-risk", "clusters: [{name: blue, network: shared}]")
    assert net.findings() == []
    (finding,) = net.eks("green", nodes=["priv-b"]).findings()
    assert (finding.rule, finding.severity, set(finding.resources)) == ("deletion-risk", "critical", set(NETWORK))
    assert "eksctl-blue-cluster" in finding.problem and "green would lose" in finding.impact


def test_a_network_in_a_stack_of_its_own_is_safe_for_two_eksctl_clusters():
    net = tagged().tag(NETWORK, EKSCTL | {"aws:cloudformation:stack-name": "network"})
    assert net.eks(nodes=["priv-a"]).eks("green", nodes=["priv-b"]).findings() == []


@pytest.mark.parametrize(("name", "expected"), [("shoot--team--shop", ["critical"]), ("shop", [])])
def test_the_value_1_means_owned_only_to_gardener(name, expected):
    net = tagged().tag("vpc-1", {cluster_key(name): "1"}).instance("priv-a", {cluster_key(name): "1"}).eks()
    assert [finding.severity for finding in net.findings("deletion-risk")] == expected


@pytest.mark.parametrize(
    ("node", "resource", "tags", "severity", "along"),
    [
        (KOPS, "igw-1", {LEGACY: "blue"}, "critical", []),
        (KOPS, "vpc-1", OWNED, "critical", ["igw-1"]),
        (KOPS, "rtb-nat", {LEGACY: "blue"}, "critical", ["nat-1", "eipalloc-1"]),
        (KOPS, "nat-1", OWNED | {LEGACY: "blue"}, "warning", []),
        (KOPS, "vpc-1", CAPA, "warning", []),
        (CAPA, "subnet-priv-a", OWNED, "warning", []),
        (CAPA, "vpc-1", CAPA, "critical", PUBLIC + PRIVATE),
        (OPENSHIFT, "igw-1", {LEGACY: "blue"}, "warning", []),
        (OPENSHIFT, "igw-1", OPENSHIFT, "critical", []),
        (OPENSHIFT, "vpc-1", OWNED, "critical", ["nat-1", "rtb-main", "rtb-igw", "rtb-nat", *PUBLIC, *PRIVATE]),
    ],
    ids=str,
)
def test_a_shared_network_is_at_risk_of_what_the_clusters_own_tool_deletes(node, resource, tags, severity, along):
    net, shared = tagged().instance("priv-a", OWNED | node), "clusters: [{name: blue, network: shared}]"
    assert net.findings("deletion-risk", shared) == []
    assert net.tag(resource, tags).findings("deletion-risk") == []
    for (finding,) in (net.findings("deletion-risk", shared), net.eks("green", ["priv-a"]).findings("deletion-risk")):
        assert (finding.severity, set(finding.resources)) == (severity, {resource, *along})
        assert {change.resource for change in finding.by_hand} == {resource}


def test_no_tool_deletes_a_nat_gateway_for_the_legacy_tag():
    assert tagged().tag("nat-1", {LEGACY: "blue"}).kops().eks("green").findings("deletion-risk") == []


def test_what_the_tool_spares_is_no_part_of_the_critical_finding():
    net = tagged().tag(["rtb-igw", "subnet-priv-a"], OWNED).kops().eks("green", ["priv-a"])
    found = {each.key: (each.severity, each.resources) for each in net.findings("deletion-risk")}
    assert sorted(found.values()) == [("critical", ("rtb-igw",)), ("warning", ("subnet-priv-a",))]


@pytest.mark.parametrize(("flags", "severity"), [("['--cluster-name=shop']", "critical"), ("[]", "info")])
def test_a_subnet_is_used_by_the_cluster_whose_controller_made_the_load_balancer_in_it(flags, severity):
    net = tagged().subnet("own-a", "nat", {LEGACY: "blue"}).kops().eks("green")
    net.balancer("web", lbc_tags("shop"), ["subnet-own-a"], "network")
    policy = f"clusters: [{{name: green, controllers: [lbc], flags: {flags}}}]"
    assert [each.severity for each in net.findings("deletion-risk", policy)] == [severity]


def test_load_balancers_that_one_rewrite_damaged_are_one_finding():
    net = tagged().eks()
    for name in "abcdef":
        net.balancer(name, lbc_tags("Blue"), kind="application")
    (finding,) = net.findings()
    assert (len(finding.resources), len(finding.by_hand), finding.problem.count("=Blue")) == (6, 6, 1)
