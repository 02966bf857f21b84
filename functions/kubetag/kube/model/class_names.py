"""Whose class an Ingress or Gateway seems to name, where no object says."""

import re

_AWS = frozenset({"alb", "aws"})
_OTHERS = re.compile(
    "agentgateway|ambassador|apisix|azure|caddy|cilium|cloudflare|consul|(project)?contour|eg|emissary|envoy(proxy)?|"
    "gce|gke|gloo|haproxy|higress|istio|kgateway|kong(hq)?|kuma|lattice|nginx|ngrok|openshift|pomerium|skipper|"
    "tailscale|tigera|traefik|tyk"
)


def _words(name: str) -> list[str]:
    return re.split(r"[-._/]", name.lower())


def is_for_aws(name: str) -> bool:
    return not _AWS.isdisjoint(_words(name)) and not is_for_another(name)


def is_for_another(name: str) -> bool:
    """Whether the name of a class, or the domain of an annotation, is that of a well-known other controller."""
    return any(map(_OTHERS.fullmatch, _words(name)))


def is_another_s_annotation(key: str) -> bool:
    domain, slash, _ = key.partition("/")
    return bool(slash) and is_for_another(domain)
