"""Which clusters a VPC has, which controllers each runs, and how that is known."""

import pytest

from kubetag.estate.evidence import assumed, with_eks, with_user_agents
from kubetag.estate.model import Controller
from kubetag.policy.model import ClusterPolicy
from tests.builders import BLUE, GREEN, PRIVATE, PUBLIC, ccm_tags, lbc_tags, tagged
from tests.keys import LEGACY, cluster_key


def known(cluster):
    """Each likely controller, with where it and its version came from; and the possible ones."""
    likely = {str(c): (cluster.sources[c.name], cluster.version_sources.get(c.name)) for c in cluster.controllers}
    return likely, [str(each) for each in cluster.possible]


def of(net, policy=""):
    (cluster,) = net.vpc(policy).clusters
    return known(cluster)


def test_eks_runs_the_ccm_of_its_version_and_by_default_an_lbc():
    assert of(tagged().eks(version="1.31")) == ({"lbc": ("default", None), "ccm@1.31": ("eks", "eks")}, [])


def test_auto_mode_adds_a_controller_and_removes_none():
    assert list(of(tagged().eks(auto_mode=True))[0]) == ["lbc", "ccm", "auto-mode"]


def test_another_distribution_runs_the_ccm_until_a_load_balancer_shows_an_lbc():
    net = tagged().kops().balancer("svc", ccm_tags()).balancer("theirs", lbc_tags("green"), kind="application")
    assert of(net) == ({"ccm": ("load-balancer", None)}, ["lbc"])
    assert of(net.balancer("web", lbc_tags(), kind="application"))[0]["lbc"] == ("load-balancer", None)
    assert of(net)[1] == []


def test_a_controller_that_the_policy_leaves_out_but_aws_shows_is_still_protected():
    net = tagged().eks(version="1.31").balancer("web", lbc_tags(), kind="application")
    assert of(net, "clusters: [{name: blue, controllers: [ccm]}]") == ({"ccm@1.31": ("policy", "eks")}, ["lbc"])


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("", {"lbc@2.7.1": ("user-agent", "user-agent")}),
        ("clusters: [{name: blue, controllers: [lbc]}]", {"lbc@2.7.1": ("policy", "user-agent")}),
        ("clusters: [{name: blue, controllers: [lbc@2.4.0]}]", {"lbc@2.4.0": ("policy", "policy")}),
    ],
)
def test_a_user_agent_gives_the_version_unless_the_policy_does(policy, expected):
    (cluster,) = with_user_agents(tagged().kops().vpc(policy), {"blue": Controller.parse("lbc@2.7.1")}).clusters
    assert {name: why for name, why in known(cluster)[0].items() if name != "ccm"} == expected


def test_objects_vouch_for_the_lbc_and_eks_for_what_it_runs_out_of_sight():
    cluster = assumed("blue", "eks", ClusterPolicy("blue", controllers=("lbc@2.8.0", "ccm"), from_objects=True))
    described = {"version": "1.31", "kubernetesNetworkConfig": {"elasticLoadBalancing": {"enabled": True}}}
    assert known(cluster)[0]["ccm"] == ("default", None)
    assert known(with_eks(cluster, described))[0] == {
        "lbc@2.8.0": ("objects", "objects"),
        "ccm@1.31": ("eks", "eks"),
        "auto-mode": ("eks", None),
    }


def names(net, policy=""):
    return [cluster.name for cluster in net.vpc(policy).clusters]


@pytest.mark.parametrize("second", [{BLUE: "owned"}, {LEGACY: "blue"}], ids=str)
@pytest.mark.parametrize(
    "sign",
    [
        lambda net: net.tag("sg-nodes", {GREEN: "owned"}),
        lambda net: net.instance("priv-b", {GREEN: "owned"}),
        lambda net: net.eks("green"),
        lambda net: net.tag(PUBLIC + PRIVATE, {GREEN: "owned"}),
    ],
    ids=["its security group", "another node", "EKS", "the subnets"],
)
def test_a_second_tag_on_a_node_makes_no_second_cluster(sign, second):
    net = sign(tagged().group("nodes").instance("priv-a", {GREEN: "owned"} | second, ["nodes"]))
    assert names(net) == ["green"]
    (finding,) = [each for each in net.findings() if each.severity != "info"]
    assert (finding.rule, GREEN in finding.fix, net.writes()) == ("instance-cluster-tags", True, {})


def test_the_policy_and_then_a_chosen_name_outrank_ranchers_id():
    net = tagged().instance("priv-a", {cluster_key("c-m-a1b2c3d4"): "owned", GREEN: "owned"})
    assert (names(net), names(net, "clusters: [{name: c-m-a1b2c3d4}]")) == (["green"], ["c-m-a1b2c3d4"])


def test_a_kops_node_stays_its_own_clusters_beside_the_tag_of_a_live_neighbour():
    vpc = tagged().kops().tag("i-1", {GREEN: "owned"}).eks("green").vpc()
    assert {cluster.name: len(cluster.nodes) for cluster in vpc.clusters} == {"blue": 1, "green": 0}


def test_two_nodes_with_one_tag_each_are_two_clusters():
    assert names(tagged().instance("priv-a", {BLUE: "owned"}).instance("priv-b", {GREEN: "owned"})) == ["blue", "green"]


def test_a_node_with_the_name_of_an_eks_cluster_in_another_case_is_that_clusters():
    net = tagged().eks().instance("priv-a", {cluster_key("Blue"): "owned"})
    assert names(net) == ["blue"]
    assert [finding.resources for finding in net.findings("node-tag-missing")] == [("i-1",)]
    assert names(net.eks("Blue")) == ["Blue", "blue"]
