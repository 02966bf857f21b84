import pytest

from kubetag.estate.typos import intended_key
from tests.keys import ELB, INTERNAL_ELB, KARPENTER_DISCOVERY, LEGACY, SERVICE_NAME, cluster_key


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("kubernetes.io/role/ELB", ELB),
        (" kubernetes.io/role/elb", ELB),
        ("kubernetes.io/roles/elb", ELB),
        ("kuberentes.io/role/elb", ELB),
        ("k8s.io/role/elb", ELB),
        ("kubernetes.io/role/internal_elb", INTERNAL_ELB),
        ("kubernetes.io/role/elb-internal", INTERNAL_ELB),
        ("kubernetes.io/servicename", SERVICE_NAME),
        ("karpenter.sh/discover", KARPENTER_DISCOVERY),
        ("karpenter.sh/discovery ", KARPENTER_DISCOVERY),
        ("kubernetescluster", LEGACY),
        *(
            (key, cluster_key("blue"))
            for key in (
                "Kubernetes.io/cluster/blue",
                "kubernetes.io/clusters/blue",
                "kubernetes.io/cluster/blue ",
                *map(cluster_key, ("Blue", "bleu", "", "${var.name}", "{{ name }}", "<cluster-name>", "$CLUSTER")),
            )
        ),
    ],
)
def test_a_near_miss_is_recognised(key, meant):
    assert intended_key(key, {"blue"}) == meant


@pytest.mark.parametrize(
    "key",
    [
        ELB,
        "kubernetes.io/role/cni",
        "kubernetes.io/role/alb-ingress",
        "kubernetes.io/role/worker",
        "kubernetes.io/kops/role",
        "kubernetes.io/namespace",
        "kubernetes.io/service-port",
        "k8s.io/cluster-autoscaler/blue",
        "k8s.io/role/node",
        "cni.networking.k8s.aws/cluster/blue",
        "elbv2.k8s.aws/cluster",
        "karpenter.sh/discovery/qa",
        "karpenter.sh/nodepool",
        "karpenter-discovery",
        "kubernetes-cluster",
        "KubernetesServiceName",
        "alpha.eksctl.io/cluster-name",
    ],
)
def test_a_real_or_unrelated_key_is_no_typo(key):
    assert intended_key(key, {"blue"}) is None


@pytest.mark.parametrize(
    ("name", "live"),
    [("ci-4711", "ci-4712"), ("prod2", "prod"), ("prod-a", "prod-b"), ("eksa", "eksb"), ("app-eu", "app-us")],
)
def test_a_sibling_is_no_typo(name, live):
    assert intended_key(cluster_key(name), {live}) is None
