"""The tag keys as Kubernetes spells them, so that a slip in kubetag's own copy fails a test."""

ELB = "kubernetes.io/role/elb"
INTERNAL_ELB = "kubernetes.io/role/internal-elb"
UNMANAGED = "kubernetes.io/cluster/unmanaged"
LEGACY = "KubernetesCluster"
OWNED = "owned"
SERVICE_NAME = "kubernetes.io/service-name"
KARPENTER_DISCOVERY = "karpenter.sh/discovery"
CAPA_PREFIX = "sigs.k8s.io/cluster-api-provider-aws/"
CAPA_CLUSTER_PREFIX = f"{CAPA_PREFIX}cluster/"


def cluster_key(name):
    return f"kubernetes.io/cluster/{name}"
