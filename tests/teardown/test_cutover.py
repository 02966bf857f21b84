"""Blue is deleted while green, in the same VPC, may still depend on something of blue's."""

import json
from pathlib import Path

import pytest

from kubetag import api
from kubetag.policy.in_cluster import UNREAD_NAME
from kubetag.sandbox.network import Network
from kubetag.tags import LEGACY
from tests.builders import ACCOUNT, BLUE, GREEN, REGION, arn, ccm_tags, lbc_tags, tag_list, tagged
from tests.explain.snapshots import saved

OF_BLUE, OF_GREEN = "i-1", "i-2"
EKSCTL = {"alpha.eksctl.io/cluster-name": "blue"}
STACK = {"aws:cloudformation:stack-name": "eksctl-blue-cluster"}
ALB, CLASSIC = arn("front", "application"), arn("front")
POD = "10.0.2.77"
JSON = ("--format", "json")


@pytest.fixture
def run(cli, tmp_path):
    return lambda net, *words: cli("teardown", "blue", "--snapshot", saved(tmp_path, net.snapshot), *words)


@pytest.fixture
def lost(run):
    """What green would lose. The status must agree."""

    def ask(net, *words):
        result = run(net, *JSON, *words)
        found = {item["resource"] for item in result.json["teardowns"][0]["deleted"] if item["used_by"] == ["green"]}
        assert result.status == (1 if found else 0)
        return found

    return ask


def both(tags=EKSCTL):
    return tagged().eks("blue", ["priv-a"], tags=tags).eks("green", ["priv-a"])


def classic(net, *instances, tags=None, **fields):
    return net.balancer("front", tags or ccm_tags(), Instances=[{"InstanceId": each} for each in instances], **fields)


def group_arn(name="web"):
    return f"arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:targetgroup/{name}/01"


def target_group(net, *targets, name="web", fronts=(ALB,), tags=None, state="healthy", kind="instance"):
    group = {"TargetGroupArn": group_arn(name)}
    net.snapshot["TargetGroups"].append(group | {"VpcId": "vpc-1", "TargetType": kind, "LoadBalancerArns": fronts})
    for each in targets:
        net.snapshot["TargetHealthDescriptions"].append(
            group | {"Target": {"Id": each}, "TargetHealth": {"State": state}}
        )
    if tags:
        net.snapshot["ResourceTagMappingList"].append({"ResourceARN": group_arn(name), "Tags": tag_list(tags)})
    return net


def alb(net, *targets, **options):
    net.balancer("front", lbc_tags(), kind="application")
    return target_group(net, *targets, **{"tags": lbc_tags()} | options)


def interface(net, **fields):
    net.snapshot["NetworkInterfaces"].append({"NetworkInterfaceId": "eni-1", "VpcId": "vpc-1"} | fields)
    return net


def without(net, *keys):
    net.snapshot = {key: value for key, value in net.snapshot.items() if key not in keys}
    return net


@pytest.mark.parametrize("tags", [EKSCTL, {}])
def test_a_classic_load_balancer_serves_the_nodes_behind_it(lost, tags):
    assert lost(classic(both(tags), OF_BLUE, OF_GREEN)) == {CLASSIC}
    assert lost(classic(both(tags), OF_BLUE, "i-stranger")) == set()


@pytest.fixture
def goes_by(tmp_path):
    """The words for a policy in which a cluster's controller runs under another --cluster-name."""

    def words(cluster, name="shop"):
        entry = {"name": cluster, "controllers": ["lbc"], "flags": [f"--cluster-name={name}"]}
        (tmp_path / "policy.yaml").write_text(json.dumps({"clusters": [entry]}))
        return "--policy", tmp_path / "policy.yaml"

    return words


@pytest.mark.parametrize(("name", "harmed"), [("shop", True), (UNREAD_NAME, True), ("other", False)])
def test_a_load_balancer_is_greens_under_any_name_that_its_controller_goes_by(lost, goes_by, name, harmed):
    net = classic(both().group("edge", {BLUE: "owned"}), OF_BLUE, SecurityGroups=["sg-edge"])
    net.balancer("next", lbc_tags("shop"), kind="application", SecurityGroups=["sg-edge"])
    assert lost(net, *goes_by("green", name)) == ({"sg-edge"} if harmed else set())


def test_such_a_load_balancer_needs_the_target_group_that_it_forwards_to(lost, goes_by):
    net = target_group(both().balancer("front", lbc_tags("shop"), kind="application"), OF_BLUE, tags=lbc_tags())
    assert (lost(net, *goes_by("green")), lost(net)) == ({group_arn()}, set())


def test_what_blues_controller_made_under_another_name_goes_with_blue(lost, goes_by):
    net = target_group(both().balancer("front", lbc_tags("shop"), kind="application"), OF_GREEN, tags=lbc_tags("shop"))
    assert (lost(net, *goes_by("blue")), lost(net)) == ({ALB, group_arn()}, set())


def test_that_name_is_not_blues_in_another_vpc(run, goes_by):
    net = both().eks("shop", vpc="vpc-2").balancer("front", lbc_tags("shop"), [], "application")
    net.snapshot["Vpcs"].append({"VpcId": "vpc-2"})
    net.snapshot["LoadBalancers"][0]["VpcId"] = "vpc-2"
    result = run(net, *JSON, *goes_by("blue"))
    assert (result.status, ALB in result.out) == (0, False)


def test_a_load_balancer_that_stays_is_no_loss(lost):
    assert lost(classic(both(), OF_BLUE, OF_GREEN, tags={"team": "edge"})) == set()
    assert lost(classic(both(), OF_BLUE, OF_GREEN, tags=ccm_tags("green"))) == set()


@pytest.mark.parametrize(("tags", "listed"), [(EKSCTL, "deleted"), ({}, "left")])
def test_one_that_serves_no_other_goes_only_if_eksctl_made_the_cluster(run, tags, listed):
    (found,) = run(classic(both(tags), OF_BLUE), *JSON).json["teardowns"]
    assert [key for key in ("deleted", "left") if CLASSIC in str(found[key])] == [listed]


@pytest.mark.parametrize(("tags", "harmed"), [({GREEN: "owned"}, True), ({BLUE: "owned"}, False)])
def test_an_auto_scaling_group_is_behind_its_load_balancers_even_with_no_instance(lost, tags, harmed):
    net = alb(classic(both())).scaling_group(
        ["priv-a"], tags, LoadBalancerNames=["front"], TargetGroupARNs=[group_arn()]
    )
    assert lost(net) == ({CLASSIC, ALB, group_arn()} if harmed else set())


def test_blues_own_group_is_not_taken_for_greens_by_a_second_tag(lost):
    fields = {"LoadBalancerNames": ["front"], "Instances": [{"InstanceId": OF_BLUE}]}
    assert lost(classic(both(), OF_BLUE).scaling_group(["priv-a"], {BLUE: "owned", GREEN: "shared"}, **fields)) == set()


def test_only_the_target_group_that_holds_greens_nodes_is_named_with_its_load_balancer(lost):
    net = target_group(alb(both(), OF_BLUE), OF_GREEN, name="next", tags=lbc_tags())
    assert lost(net) == {ALB, group_arn("next")}
    assert lost(alb(both(), OF_BLUE)) == set()


@pytest.mark.parametrize(("state", "harmed"), [("initial", True), ("unhealthy", True), ("draining", False)])
def test_a_target_counts_until_it_is_deregistered(lost, state, harmed):
    assert bool(lost(alb(both(), OF_GREEN, state=state))) == harmed


def test_a_target_group_that_no_controller_made_stays_unless_the_ccm_has_its_nlb(lost):
    assert lost(alb(both(), OF_GREEN, tags=None)) == {ALB}
    nlb = arn("front", "network")
    net = target_group(both().balancer("front", ccm_tags(), kind="network"), OF_GREEN, fronts=[nlb])
    assert lost(net) == {nlb, group_arn()}


def test_a_target_group_goes_alone_from_behind_a_load_balancer_that_stays(lost):
    def net(target, tags):
        shared = tagged().kops().eks("green", ["priv-a"]).balancer("front", tags, kind="application")
        return target_group(shared, target, tags={LEGACY: "blue"})

    assert lost(net(OF_GREEN, {})) == lost(net(OF_BLUE, lbc_tags("green"))) == {group_arn()}
    assert lost(net(OF_BLUE, {})) == set()


@pytest.mark.parametrize(("of_nlb", "of_alb"), [("blue", "green"), ("green", "blue"), ("blue", "blue")])
def test_an_nlb_in_front_of_an_alb_ties_their_clusters(lost, of_nlb, of_alb):
    nlb = arn("edge", "network")
    net = (
        both()
        .balancer("edge", lbc_tags(of_nlb), kind="network")
        .balancer("front", lbc_tags(of_alb), kind="application")
    )
    target_group(net, ALB, fronts=[nlb], kind="alb")
    assert lost(net) == (set() if of_nlb == of_alb else {nlb if of_nlb == "blue" else ALB})


ADDRESSES = [
    (POD, {"PrivateIpAddresses": [{"PrivateIpAddress": "10.0.2.5"}, {"PrivateIpAddress": POD}]}),
    (POD, {"PrivateIpAddress": "10.0.2.5", "Ipv4Prefixes": [{"Ipv4Prefix": "10.0.2.64/28"}]}),
    ("2001:db8:0:0:1:0:0:9", {"Ipv6Prefixes": [{"Ipv6Prefix": "2001:db8:0:0:1::/80"}]}),
]


@pytest.mark.parametrize(("address", "fields"), ADDRESSES)
@pytest.mark.parametrize("node", [OF_BLUE, OF_GREEN])
def test_an_ip_target_is_the_clusters_whose_node_has_the_address(lost, address, fields, node):
    by_interface = interface(alb(both(), address, kind="ip"), Attachment={"InstanceId": node}, **fields)
    by_instance = without(alb(both(), address, kind="ip"), "NetworkInterfaces")
    by_instance[node]["NetworkInterfaces"][0] |= fields
    assert lost(by_interface) == lost(by_instance) == ({ALB, group_arn()} if node == OF_GREEN else set())


@pytest.mark.parametrize(
    ("fields", "harmed"),
    [
        ({"TagSet": tag_list({GREEN: "owned"}), "InterfaceType": "branch"}, True),
        ({"Groups": [{"GroupId": "sg-green"}]}, True),
        ({"Groups": [{"GroupId": "sg-green"}], "Attachment": {"InstanceId": "i-stranger"}}, False),
        ({"TagSet": tag_list({GREEN: "owned"}), "Status": "available"}, False),
        ({"Description": "RDSNetworkInterface"}, False),
    ],
)
def test_a_pod_with_its_own_interface_is_known_by_its_tag_or_its_clusters_group(lost, fields, harmed):
    net = interface(alb(both(), POD, kind="ip"), PrivateIpAddress=POD, **fields)
    net.snapshot["Clusters"][1]["resourcesVpcConfig"]["clusterSecurityGroupId"] = "sg-green"
    assert bool(lost(net)) == harmed


@pytest.mark.parametrize("config", [{"securityGroupIds": ["sg-api"]}, {"clusterSecurityGroupId": "sg-api"}])
@pytest.mark.parametrize("n", [0, 1])
def test_a_security_group_on_a_control_plane_is_used(lost, config, n):
    net = both().group("api", STACK)
    net.snapshot["Clusters"][n]["resourcesVpcConfig"] |= config
    assert lost(net) == ({"sg-api"} if n else set())


@pytest.mark.parametrize(
    ("tags", "on_it", "harmed"),
    [
        ({"elbv2.k8s.aws/cluster": "blue"}, False, True),
        ({BLUE: "owned"}, True, True),
        ({BLUE: "shared"}, True, True),
        ({BLUE: "owned"}, False, False),
        ({}, True, False),
    ],
)
def test_a_group_that_goes_with_blues_service_may_be_on_greens_load_balancer(lost, tags, on_it, harmed):
    net = classic(both().group("edge", tags), OF_BLUE, SecurityGroups=["sg-edge"] * on_it)
    assert lost(net) == set()
    net.balancer("next", lbc_tags("green"), kind="application", SecurityGroups=["sg-edge"])
    assert lost(net) == ({"sg-edge"} if harmed else set())


@pytest.mark.parametrize("node", [OF_BLUE, OF_GREEN])
def test_a_shared_load_balancer_needs_its_group_and_subnets_for_whoever_is_behind_it(lost, node):
    net = both().group("edge", STACK).subnet("edge-c", "none", STACK | {BLUE: "owned"}).tag("rtb-none", STACK)
    classic(net, node, tags={"team": "edge"}, subnets=["subnet-edge-c"], SecurityGroups=["sg-edge"])
    assert lost(net) == ({"sg-edge", "subnet-edge-c", "rtb-none"} if node == OF_GREEN else set())


def test_a_subnet_is_used_by_the_control_plane_and_the_pods_in_it(lost):
    def net():
        return both().subnet("far-c", "nat", STACK | {BLUE: "owned"}).group("pods", STACK)

    assert lost(net()) == set()
    plane = net()
    plane.snapshot["Clusters"][1]["resourcesVpcConfig"]["subnetIds"] = ["subnet-far-c"]
    assert lost(plane) == {"subnet-far-c"}
    pods = {"SubnetId": "subnet-far-c", "Groups": [{"GroupId": "sg-pods"}], "TagSet": tag_list({GREEN: "owned"})}
    assert lost(interface(net(), **pods)) == {"subnet-far-c", "sg-pods"}


@pytest.mark.parametrize("cluster", ["blue", "green"])
def test_a_volume_a_launch_template_and_an_address_are_used_by_what_has_them(lost, cluster):
    net = both().balancer("edge", lbc_tags(cluster), kind="network")
    kinds = {"vol-1": "volume", "lt-1": "launch-template", "eipalloc-9": "elastic-ip"}
    net.snapshot["ResourceTagMappingList"] = [
        {"ResourceARN": f"arn:aws:ec2:r:a:{kind}/{each}", "Tags": tag_list(STACK)} for each, kind in kinds.items()
    ]
    net[OF_GREEN if cluster == "green" else OF_BLUE]["BlockDeviceMappings"] = [{"Ebs": {"VolumeId": "vol-1"}}]
    net.scaling_group(["priv-a"], {"eks:cluster-name": cluster}, LaunchTemplate={"LaunchTemplateId": "lt-1"})
    net.snapshot["LoadBalancers"][0]["AvailabilityZones"][0]["LoadBalancerAddresses"] = [{"AllocationId": "eipalloc-9"}]
    assert lost(net) == (set(kinds) if cluster == "green" else set())


def test_the_text_names_every_load_balancer_that_green_would_lose(run):
    net = both()
    for n in range(12):
        net.balancer(f"front-{n}", ccm_tags(), Instances=[{"InstanceId": OF_GREEN}])
    assert run(net).out.count("used by green") == 12


def elsewhere(net):
    net.snapshot["TargetsReadIn"] = ["vpc-2"]
    return net


UNREAD = [
    (lambda net: net.balancer("front", ccm_tags()), "LoadBalancerDescriptions"),
    (lambda net: without(classic(net, OF_BLUE), "Reservations"), "Reservations"),
    (lambda net: without(classic(net, OF_BLUE), "AutoScalingGroups"), "AutoScalingGroups"),
    (lambda net: without(classic(net, OF_BLUE), "TagDescriptions"), "TagDescriptions"),
    (lambda net: without(alb(net), "TargetGroups", "TargetHealthDescriptions"), "TargetGroups"),
    (lambda net: without(target_group(net, tags=lbc_tags()), "TargetGroups"), "TargetGroups"),
    (lambda net: without(alb(net), "TargetHealthDescriptions"), "TargetHealthDescriptions"),
    (lambda net: elsewhere(alb(net)), "TargetHealthDescriptions"),
    (lambda net: alb(net).unreadable("TargetHealthDescriptions"), "TargetHealthDescriptions"),
    (lambda net: without(alb(net, POD, kind="ip"), "NetworkInterfaces"), "NetworkInterfaces"),
    (lambda net: interface(alb(net, POD, kind="ip")), "NetworkInterfaces"),
]


@pytest.mark.parametrize(("build", "key"), UNREAD)
@pytest.mark.parametrize("tags", [EKSCTL, {}])
def test_what_was_not_read_behind_a_load_balancer_is_no_all_clear(run, build, key, tags):
    result = run(build(both(tags)), *JSON)
    doubt = result.json["teardowns"][0]["unknown"][0]
    assert (result.status, doubt["may_serve"], doubt["not_read"]) == (2, ["green"], [key])
    out = " ".join(run(build(both(tags))).out.split())
    assert key in out and "may serve green" in out and "no other cluster" not in out


@pytest.mark.parametrize(("build", "key"), UNREAD)
def test_a_cluster_with_the_vpc_to_itself_needs_none_of_those_reads(run, build, key):
    assert run(build(tagged().eks("blue", ["priv-a"], tags=EKSCTL))).status == 0


def test_nor_does_one_whose_load_balancers_are_gone_or_whose_targets_are_outside_aws(run):
    greens = both().balancer("next", lbc_tags("green"), kind="application")
    assert run(greens.unreadable("TargetGroups")).status == 0
    assert run(without(alb(both(), "192.168.0.9", kind="ip"), "NetworkInterfaces")).status == 0


def test_a_loss_that_is_known_outranks_a_key_that_an_older_snapshot_lacks(lost):
    assert lost(without(alb(classic(both(), OF_GREEN)), "TargetGroups")) == {CLASSIC}


@pytest.mark.parametrize("damage", [{"Target": {}}, {"Target": {"Id": "10.0.2"}}, {"TargetHealth": "healthy"}])
def test_a_target_in_another_shape_is_bad_input(run, damage):
    net = alb(both(), POD, kind="ip")
    net.snapshot["TargetHealthDescriptions"][0] |= damage
    result = run(net)
    assert (result.status, "TargetHealthDescriptions" in result.err) == (2, True)


class TestLive:
    @pytest.fixture(autouse=True)
    def estate(self, cloud):
        self.net = net = Network("shop")
        self.subnets = [net.subnet(zone, zone, "public") for zone in "ab"]
        net.eks("blue", EKSCTL)
        net.eks("green")
        self.nodes = {name: net.node(name, self.subnets[0], {"eks:cluster-name": name}) for name in ("blue", "green")}
        self.elbv2 = net.aws.client("elbv2")
        self.alb = net.balancer("front", "application", self.subnets, lbc_tags())
        fields = {"Protocol": "HTTP", "Port": 80}
        made = self.elbv2.create_target_group(Name="web", VpcId=net.vpc, TargetType="ip", **fields)
        self.group = made["TargetGroups"][0]["TargetGroupArn"]
        forward = [{"Type": "forward", "TargetGroupArn": self.group}]
        self.elbv2.create_listener(LoadBalancerArn=self.alb, DefaultActions=forward, **fields)

    def register(self, cluster):
        (found,) = self.net.ec2.describe_instances(InstanceIds=[self.nodes[cluster]])["Reservations"][0]["Instances"]
        self.elbv2.register_targets(TargetGroupArn=self.group, Targets=[{"Id": found["PrivateIpAddress"]}])

    def test_the_cutover_is_seen_live_and_in_a_snapshot(self, cli):
        self.register("blue")
        assert cli("teardown", "blue").status == 0
        self.register("green")
        live = cli("teardown", "blue", *JSON)
        users = {item["resource"]: item["used_by"] for item in live.json["teardowns"][0]["deleted"]}
        assert (live.status, users[self.alb]) == (1, ["green"])
        Path("s.json").write_text(json.dumps(cli("snapshot").json))
        assert cli("teardown", "blue", "--snapshot", "s.json", *JSON).json == live.json

    def test_a_target_group_is_found_under_the_name_that_blues_controller_goes_by(self, cli, goes_by):
        self.elbv2.delete_load_balancer(LoadBalancerArn=self.alb)
        self.elbv2.add_tags(ResourceArns=[self.group], Tags=tag_list(lbc_tags("shop")))
        self.register("green")
        assert [cli("teardown", "blue", *words).status for words in (goes_by("blue"), ())] == [1, 0]

    def test_a_read_that_left_out_a_classic_load_balancers_instances_is_no_all_clear(self):
        self.net.balancer("old", "classic", self.subnets, ccm_tags())
        assert [api.teardown(api.read(everything=each), "blue").status for each in (True, False)] == [0, 2]
