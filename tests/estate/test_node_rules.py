"""node-tag-missing and group-launch-rejected."""

import pytest

from tests.builders import BLUE, GREEN, PRIVATE, PUBLIC, tagged
from tests.keys import cluster_key

IN_GROUP = {"aws:autoscaling:groupName": "pool"}
SCALED = {"k8s.io/cluster-autoscaler/blue": "owned", "k8s.io/cluster-autoscaler/enabled": "true"}
PROFILE = {"IamInstanceProfile": {"Arn": "arn:aws:iam::123456789012:instance-profile/p1"}}
REFUSAL = f"'{BLUE}' is not a valid tag key. Tag keys must match pattern ([0-9a-zA-Z]). Launching EC2 instance failed."


@pytest.fixture
def net():
    return tagged().group("nodes", {BLUE: "owned"}).group("other").eks()


def found(net, rule="node-tag-missing"):
    return [(finding.resources, finding.severity) for finding in net.findings(rule)]


@pytest.mark.parametrize(
    ("tags", "groups"),
    [
        ({"Name": "shop-worker"}, ["nodes"]),
        ({BLUE.capitalize(): "owned"}, ["nodes"]),
        (SCALED, ["other"]),
        ({"alpha.eksctl.io/cluster-name": "blue"}, []),
        ({"eks:cluster-name": "blue"}, []),
    ],
    ids=str,
)
def test_a_worker_needs_its_clusters_tag(net, tags, groups):
    assert found(net.instance("priv-a", tags, groups)) == [(("i-1",), "warning")]
    assert net.writes() == {}
    assert found(net.tag("i-1", {BLUE: "owned"})) == []


@pytest.mark.parametrize(("name", "severity"), [("db", "warning"), ("bastion", "info")])
def test_sharing_the_nodes_profile_makes_a_worker_of_all_but_a_bastion(net, name, severity):
    net.instance("priv-a", {BLUE: "owned"}, ["nodes"], **PROFILE).instance(
        "priv-a", {"Name": name}, ["nodes"], **PROFILE
    )
    assert found(net) == [(("i-2",), severity)]


@pytest.mark.parametrize("name", ["admin", "bastion-node", "jenkins-worker", "nodejs-api"])
def test_another_machine_in_the_clusters_security_group_is_only_info(net, name):
    assert found(net.instance("priv-a", {"Name": name}, ["nodes"])) == [(("i-1",), "info")]


@pytest.mark.parametrize("tags", [{"Name": "queue-worker"}, {"eks:eks-cluster-name": "blue"}], ids=str)
def test_a_stranger_and_a_node_of_auto_mode_need_no_tag(net, tags):
    assert found(net.instance("priv-a", tags, ["other"])) == []


def test_a_groups_instances_are_one_finding_whose_key_outlives_them(net):
    net.scaling_group(["priv-a"], SCALED, "pool").instance("priv-a", IN_GROUP)
    (before,) = net.findings("node-tag-missing")
    (after,) = net.instance("priv-b", IN_GROUP).findings("node-tag-missing")
    assert (after.key, after.resources) == (before.key, ("pool", "i-1", "i-2"))
    assert f"Add {BLUE}=owned to pool" in after.fix


def test_a_group_needs_no_tag_if_its_launch_template_gives_it_to_the_instances(net):
    assert found(net.scaling_group(["priv-a"], SCALED, "pool")) == [(("pool",), "info")]
    assert found(net.instance("priv-a", IN_GROUP | {BLUE: "owned"})) == []


def test_a_tag_that_is_not_propagated_is_named_as_that(net):
    assert found(net.scaling_group(["priv-a"], {BLUE: "owned"}, "pool")) == []
    net["pool"]["Tags"][0]["PropagateAtLaunch"] = False
    (finding,) = net.instance("priv-a", IN_GROUP).findings("node-tag-missing")
    assert (finding.severity, finding.fix.startswith("Set PropagateAtLaunch")) == ("warning", True)


@pytest.mark.parametrize(("name", "rule"), [("rke-master-1", "node-tag-missing"), ("bastion", "stale-cluster-tag")])
def test_a_cluster_whose_nodes_all_lack_the_tag_is_not_taken_for_gone(name, rule):
    net = tagged().tag(PUBLIC + PRIVATE, {GREEN: "shared"}).group("nodes", {GREEN: "owned"})
    findings = net.instance("priv-a", {"Name": name}, ["nodes"]).findings()
    assert [(finding.rule, finding.cluster) for finding in findings] == [(rule, "green")]


@pytest.mark.parametrize(("group", "severity"), [("batch", "warning"), ("ci-runners", "info")])
def test_a_scaling_group_in_the_clusters_security_group_is_taken_for_workers(net, group, severity):
    assert found(net.instance("priv-a", {"aws:autoscaling:groupName": group}, ["nodes"])) == [
        ((group, "i-1"), severity)
    ]


def test_a_bastion_with_eksctls_tag_is_only_info(net):
    assert found(net.instance("pub-a", {"Name": "bastion", "alpha.eksctl.io/cluster-name": "blue"})) == [
        (("i-1",), "info")
    ]


@pytest.mark.parametrize(("name", "nodes"), [("blue-bastion-0", 0), ("BastionHost", 0), ("bastion-prod-worker", 1)])
def test_a_bastion_with_the_clusters_tag_is_no_node(net, name, nodes):
    (cluster,) = net.instance("pub-a", {"Name": name, BLUE: "shared"}).vpc().clusters
    assert len(cluster.nodes) == nodes


def self_managed():
    return tagged().tag(PUBLIC + PRIVATE, {BLUE: "owned"}).group("nodes", {BLUE: "owned"}).group("other").kops()


@pytest.mark.parametrize(
    ("eks", "name", "group"),
    [(True, "Blue", "other"), (True, "green", "nodes"), (False, "BLUE", "other"), (False, "bleu", "nodes")],
)
def test_a_mistaken_name_on_a_worker_makes_no_cluster_and_must_go(net, eks, name, group):
    net = (net if eks else self_managed()).instance("priv-a", {cluster_key(name): "owned"}, [group])
    (finding,) = [each for each in net.findings() if each.severity != "info"]
    assert (finding.rule, finding.cluster) == ("node-tag-missing", "blue")
    assert f"Remove {cluster_key(name)}" in finding.fix


def test_a_second_cluster_may_use_the_security_group_of_the_first(net):
    def names(net, policy=""):
        return [cluster.name for cluster in net.vpc(policy).clusters]

    assert names(self_managed().instance("priv-a", {GREEN: "owned"}, ["nodes"])) == ["blue", "green"]
    net.instance("priv-a", {GREEN: "owned"}, ["nodes"])
    assert names(net, "clusters: [{name: green}]") == ["blue", "green"]
    assert names(net.tag("sg-other", {GREEN: "owned"})) == ["blue", "green"]


def test_a_rejected_launch_counts_in_a_snapshot_that_lists_no_members(net):
    launching(net, 0, [("Failed", REFUSAL)])
    del net["pool"]["Instances"]
    assert found(net, "group-launch-rejected") == [(("pool",), "critical")]


def launching(net, running, activities=(), default=None, tags=None):
    """A group that wants two instances. `activities` are each a status and a message, the newest first."""
    instances = [{"InstanceId": f"i-{n}"} for n in range(running)]
    net.scaling_group(["priv-a"], tags or {BLUE: "owned"}, "pool", DesiredCapacity=2, Instances=instances)
    net.snapshot["AccountLevel"] = {"InstanceMetadataTags": default} if default else {}
    net.snapshot["Activities"] = [
        {"AutoScalingGroupName": "pool", "StatusCode": status, "StatusMessage": message}
        for status, message in activities
    ]
    return [finding.severity for finding in net.findings("group-launch-rejected")]


@pytest.mark.parametrize(
    ("running", "activities", "default", "expected"),
    [
        (0, [("Failed", REFUSAL)], None, ["critical"]),
        (1, [("Failed", REFUSAL)], None, ["warning"]),
        (2, [("Failed", REFUSAL)], "enabled", []),
        (0, [("InProgress", ""), ("Failed", REFUSAL)], "enabled", []),
        (0, [("Failed", "We currently do not have sufficient capacity.")], "enabled", []),
        (0, [], "enabled", ["warning"]),
        (1, [], "enabled", ["info"]),
        (0, [], "disabled", []),
    ],
)
def test_a_group_that_is_short_because_tags_are_allowed_in_metadata(net, running, activities, default, expected):
    assert launching(net, running, activities, default) == expected


def test_the_accounts_default_spares_a_group_with_no_slash_in_a_key(net):
    assert launching(net, 0, default="enabled", tags={"KubernetesCluster": "blue"}) == []


def test_a_group_of_no_cluster_is_not_ours_to_report(net):
    assert launching(net, 0, [("Failed", REFUSAL)], tags={"team/name": "x"}) == []


def test_an_empty_group_with_a_misspelt_cluster_tag_is_noted(net):
    assert found(net.scaling_group(["priv-a"], {cluster_key("Blue"): "owned"}, "pool")) == [(("pool",), "info")]
