import pytest

from tests.builders import BLUE, GREEN, Network, bare, ccm_tags, lbc_tags
from tests.keys import CAPA_CLUSTER_PREFIX, LEGACY


def kinds(net, policy=""):
    return {cluster.name: cluster.kind for cluster in net.vpc(policy).clusters}


def owner_of(tags):
    (balancer,) = bare().balancer("web", tags).vpc().balancers
    return balancer.owner, balancer.cluster


@pytest.mark.parametrize(
    ("tags", "kind"),
    [
        ({BLUE: "owned", LEGACY: "blue", "k8s.io/role/node": "1"}, "kops"),
        ({BLUE: "owned", CAPA_CLUSTER_PREFIX + "blue": "owned"}, "capa"),
        ({BLUE: "owned", "red-hat-managed": "true"}, "rosa"),
        ({BLUE: "owned", "openshiftClusterID": "u-1"}, "openshift"),
        ({BLUE: "owned", "ClusterType": "rke2"}, "rke2"),
        ({BLUE: "member"}, "kubespray"),
        ({"aws:eks:cluster-name": "blue", GREEN: "owned"}, "eks"),
        ({LEGACY: "blue"}, "self-managed"),
    ],
)
def test_a_cluster_is_found_by_an_instance_or_by_a_group_scaled_to_zero(tags, kind):
    assert kinds(bare().instance("priv-a", tags)) == kinds(bare().scaling_group(["priv-a"], tags)) == {"blue": kind}


def test_an_eks_cluster_with_no_vpc_id_is_placed_by_its_subnets():
    assert kinds(bare().eks(resourcesVpcConfig={"subnetIds": ["subnet-priv-a"]})) == {"blue": "eks"}
    assert kinds(bare().eks(resourcesVpcConfig=None)) == {}


def test_a_declared_cluster_is_placed_by_its_vpc_or_by_tags_unless_it_lives_elsewhere():
    named = bare().tag("subnet-pub-a", {BLUE: "shared"})
    assert kinds(bare(), "clusters: [{name: blue}]") == kinds(named, "clusters: [{name: 'b*'}]") == {}
    assert kinds(bare(), "clusters: [{name: blue, vpc: vpc-1}]") == {"blue": "declared"}
    assert kinds(named, "clusters: [{name: blue}]") == {"blue": "declared"}
    assert kinds(named.eks(vpc="vpc-2"), "clusters: [{name: blue}]") == {}


def test_a_subnet_whose_association_has_ended_is_back_on_the_main_table():
    net = Network(main="igw").subnet("x-a", "nat")
    assert not net.vpc().subnets[0].public
    net["rtb-nat"]["Associations"][0]["AssociationState"] = {"State": "disassociated"}
    assert (net.vpc().subnets[0].public, net.vpc().subnets[0].associated) == (True, False)


@pytest.mark.parametrize(
    ("tags", "owner"),
    [
        ({"eks:eks-cluster-name": "blue"}, "auto-mode"),
        (lbc_tags() | {LEGACY: "blue"}, "lbc"),
        ({BLUE: "owned", "kubernetes.io/ingress-name": "web"}, "alb-ingress"),
        (ccm_tags() | {LEGACY: "blue", GREEN: "shared"}, "ccm"),
        ({CAPA_CLUSTER_PREFIX + "blue": "owned", BLUE: "owned"}, "capa"),
        ({LEGACY: "blue", BLUE: "owned"}, "kops"),
        ({BLUE: "owned"}, "installer"),
    ],
)
def test_a_load_balancers_owner_is_the_first_whose_tags_it_has(tags, owner):
    assert owner_of(tags) == (owner, "blue")


def test_a_shared_tag_does_not_make_a_load_balancer_a_clusters():
    assert owner_of({BLUE: "shared"}) == (None, None)
