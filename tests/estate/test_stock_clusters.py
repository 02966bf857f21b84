"""A cluster as its tool makes it, in three zones or one, raises no warning and gets no write."""

import pytest

from tests.builders import Network, ccm_tags
from tests.keys import CAPA_CLUSTER_PREFIX, CAPA_PREFIX, ELB, INTERNAL_ELB, LEGACY, cluster_key


class Stock(Network):
    def __init__(self, zones, name, public, private=None, rest=None):
        """Public subnets sort first, so they win every tie. With `private` None there are no private ones."""
        super().__init__()
        self.name, self.zones = name, zones
        self.subnets({f"dmz-{zone}": "igw" for zone in zones}, public)
        if private is not None:
            self.subnets({f"priv-{zone}": "nat" for zone in zones}, private)
        self.tier = "dmz" if private is None else "priv"
        gateways = [] if private is None else ["nat-1", "eipalloc-1", "rtb-nat"]
        self.tag(["vpc-1", "igw-1", "rtb-igw", *gateways], rest or {})

    def machines(self, tags, groups, **fields):
        for zone in self.zones:
            self.instance(f"{self.tier}-{zone}", tags, groups, **fields)
        return self

    def public_balancer(self, name, tags, kind="classic"):
        return self.balancer(name, tags, [f"subnet-dmz-{zone}" for zone in self.zones], kind)

    def with_service(self):
        return self.group("elb", {cluster_key(self.name): "owned"}).public_balancer("a1b2", ccm_tags(self.name))


def kops(zones, private=True):
    name = "shop.example.com"
    own = {cluster_key(name): "owned", LEGACY: name}
    public = own | {ELB: "1"} | ({} if private else {INTERNAL_ELB: "1"})
    net = Stock(zones, name, public, own | {INTERNAL_ELB: "1"} if private else None, own).tag("dopt-1", own)
    for role in ("control-plane", "node"):
        tags = own | {f"k8s.io/role/{role}": "1", "aws:autoscaling:groupName": role}
        net.group(role, own).machines(tags, [role])
        net.scaling_group([f"{net.tier}-{zone}" for zone in zones], tags, role)
    net.group("bastion", own).instance("dmz-a", own | {"k8s.io/role/bastion": "1"}, ["bastion"])
    return net.public_balancer("api", own | {"Name": f"api.{name}"}, "network")


def kops_with_public_topology(zones):
    return kops(zones, private=False)


def openshift(zones, extra=None):
    name = "shop-x7k2p"
    own = {cluster_key(name): "owned"} | (extra or {})
    net = Stock(zones, name, own, own | {INTERNAL_ELB: ""}, own)
    for role in ("master", "worker"):
        net.group(role, own).machines(own | {"Name": f"{name}-{role}-0"}, [role])
    net.balancer(f"{name}-int", own, [f"subnet-priv-{zone}" for zone in zones], "network", "internal")
    return net.public_balancer(f"{name}-ext", own, "network")


def rosa(zones):
    return openshift(zones, {"red-hat-managed": "true", "red-hat-clustertype": "rosa"})


def rosa_with_a_hosted_control_plane(zones):
    name = "2a8c1f0e9d7b6a5c4e3f2a1b0c9d8e7f"
    own, shared = {cluster_key(name): "owned", "red-hat-managed": "true"}, {cluster_key(name): "shared"}
    net = Stock(zones, name, shared | {ELB: "1"}, shared | {INTERNAL_ELB: "1"})
    return net.group("default", own).machines(own | {CAPA_CLUSTER_PREFIX + name: "owned"}, ["default"])


def rke2(zones):
    own, shared = {cluster_key("shop-k3x"): "owned", "ClusterType": "rke2"}, {cluster_key("shop-k3x"): "shared"}
    net = Stock(zones, "shop-k3x", shared | {ELB: "1"}, shared | {INTERNAL_ELB: "1"})
    net.group("cluster", own).group("server", {"ClusterType": "rke2"}).machines(own, ["cluster", "server"])
    return net.machines(own, ["cluster"])


def kubespray(zones):
    key = cluster_key("shop")
    net = Stock(zones, "shop", {key: "shared", ELB: "1"}, {key: "shared", INTERNAL_ELB: "1"}).group("all")
    net.instance("dmz-a", {"Name": "kubernetes-shop-bastion-0"}, ["all"])
    return net.machines({key: "member", "Name": "kubernetes-shop-worker0"}, ["all"])


def cluster_api(zones):
    made, own = {CAPA_CLUSTER_PREFIX + "shop": "owned"}, {cluster_key("shop"): "owned"}
    net = Stock(zones, "shop", made | own | {ELB: "1"}, made | own | {INTERNAL_ELB: "1"}, made)
    net.group("node", made).group("lb", made | own).group("bastion", made)
    net.instance("dmz-a", made | {CAPA_PREFIX + "role": "bastion"}, ["bastion"])
    for role in ("control-plane", "node"):
        net.machines(made | own | {CAPA_PREFIX + "role": role}, ["node", "lb"])
    return net.public_balancer("shop-apiserver", made | {CAPA_PREFIX + "role": "apiserver"})


def gardener(zones, value="owned", role="1"):
    name = "shoot--team--shop"
    own = {cluster_key(name): value}
    net = Stock(zones, name, own | {ELB: role}, own, own)
    net.subnets({f"utility-{zone}": "nat" for zone in zones}, own | {INTERNAL_ELB: role}).group(f"{name}-nodes", own)
    return net.machines(own | {"kubernetes.io/role/node": "1"}, [f"{name}-nodes"])


def older_gardener(zones):
    return gardener(zones, "1", "use")


TOOLS = {
    kops: "kops",
    kops_with_public_topology: "kops",
    openshift: "openshift",
    rosa: "rosa",
    rosa_with_a_hosted_control_plane: "rosa",
    rke2: "rke2",
    kubespray: "kubespray",
    cluster_api: "capa",
    gardener: "gardener",
    older_gardener: "gardener",
}


def alarms(net):
    plan = net.plan()
    return [*(finding.message for finding in plan.findings if finding.severity != "info"), *plan.changes]


@pytest.mark.parametrize("zones", ["abc", "a"])
@pytest.mark.parametrize("tool", TOOLS)
def test_a_stock_cluster_is_recognised_and_left_in_peace(tool, zones):
    net = tool(zones)
    assert [(each.name, each.kind) for each in net.vpc().clusters] == [(net.name, TOOLS[tool])]
    assert alarms(net) == []
    assert alarms(net.with_service()) == []


def test_a_hibernating_gardener_cluster_is_not_gone():
    net = older_gardener("ab").with_service()
    net.snapshot["Reservations"] = []
    assert alarms(net) == net.findings("stale-cluster-tag") == []
    net.snapshot["SecurityGroups"] = []
    assert {finding.rule for finding in net.findings()} >= {"stale-cluster-tag", "orphaned-load-balancer"}


def test_one_zone_is_a_fault_once_the_cluster_is_known_to_make_albs():
    findings = kops("a").findings("discovery-fails", "clusters: [{name: shop.example.com, controllers: [lbc]}]")
    assert findings and {finding.severity for finding in findings} == {"warning"}


@pytest.mark.parametrize(("tool", "value"), [(gardener, "member"), (kubespray, "1"), (kops, "1")])
def test_one_tools_value_is_wrong_for_another(tool, value):
    net = tool("ab")
    (finding,) = net.tag("subnet-dmz-a", {cluster_key(net.name): value}).findings("cluster-tag-value")
    assert finding.resources == ("subnet-dmz-a",)


def test_kubesprays_own_value_is_right_on_a_subnet_too():
    assert alarms(kubespray("ab").tag("subnet-dmz-a", {cluster_key("shop"): "member"})) == []
