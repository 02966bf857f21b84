"""Which of the cluster's own events and conditions count against an object, and the notes beside a verdict."""

import pytest

from tests.builders import PRIVATE, PUBLIC, bare
from tests.kube.manifests import (
    ADDRESS,
    FACING,
    event,
    gateway,
    ingress,
    ingress_class,
    lbc,
    made,
    network,
    params,
    patched,
    service,
)

FRONT = patched(service(), {"metadata": {"uid": "1"}})
GATE, GATE_CLASS = gateway()
PATHS = [{"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "front"}}}]}}]
FAILED, DONE = "FailedDeployModel", "SuccessfullyReconciled"


def of_binding(name="front"):
    binding = made("elbv2.k8s.aws/v1beta1", "TargetGroupBinding", f"k8s-web-{name}-0123456789", "web")
    return event(binding, "FailedNetworkReconcile")


def with_condition(name):
    return patched(GATE, {"status": {"addresses": [{"value": "a"}], "conditions": [{"type": name, "status": "False"}]}})


CASES = {
    "its own event": ([FRONT, event(FRONT, FAILED, uid="1")], "reported"),
    "an earlier object's": ([FRONT, event(FRONT, FAILED, uid="0")], "works"),
    "a normal event": ([FRONT, event(FRONT, "Ensuring", type="Normal")], "works"),
    "a success in the same second": ([FRONT, event(FRONT, DONE, type="Normal"), event(FRONT, FAILED)], "works"),
    "its binding's": ([FRONT, of_binding()], "reported"),
    "a binding of either of two": (
        [service(name="storefront-a"), service(name="storefront-b"), of_binding("storefro")],
        "works",
    ),
    "a binding, under the CCM": ([service(cls=None), of_binding()], "works"),
    "a binding of a path's Service": ([patched(ingress(), {"spec": {"rules": PATHS}}), of_binding()], "reported"),
    "a binding of a namesake": ([ingress(name="front"), of_binding()], "works"),
    "a ClusterIP's event": ([service(cls=None, type="ClusterIP"), event(FRONT, FAILED)], "ignored"),
    "no address yet": ([service(status={})], "pending"),
    "none to wait for": ([service({"type": "nlb-ip"}, cls=None, type="NodePort", status={})], "works"),
    "a Gateway that is not programmed": ([with_condition("Programmed"), GATE_CLASS], "reported"),
    "another condition": ([with_condition("Conflicted"), GATE_CLASS], "works"),
}


@pytest.mark.parametrize(("objects", "verdict"), CASES.values(), ids=CASES)
def test_what_the_cluster_says_counts_only_if_it_is_about_this_load_balancer(answer, objects, verdict):
    assert answer(*objects, ingress_class(), lbc()).verdict == verdict


LISTED = {"subnets": ",".join(PUBLIC)}


@pytest.mark.parametrize(
    ("objects", "note"),
    [
        ([service(status=ADDRESS), event(FRONT, DONE, type="Normal")], None),
        ([service({"subnets": "subnet-gone"})], None),
        ([service({"subnets": "subnet-gone"}, status=ADDRESS)], "changes no longer reach"),
        ([service(LISTED)], "the internet cannot reach it"),
        ([service(LISTED | {"scheme": "internal"})], None),
        ([service({"subnets": f"{PUBLIC[0]},{PRIVATE[1]}"})], None),
        ([service(LISTED, cls=None)], None),
        ([service({"sheme": FACING}, cls="service.k8s.aws/alb")], "Did you mean"),
        ([service({"internal": "no"}, cls=None)], "Only false is false"),
        ([service({"internal": "true"}, cls=None)], None),
        ([service({"internal": "true", "scheme": "internal"})], None),
        ([ingress({"kubernetes.io/ingress.class": "alb"})], "its parameters are ignored"),
        ([ingress({"kubernetes.io/ingress.class": "alb"}, cls=None)], None),
    ],
)
def test_a_note_comes_only_where_it_applies(answer, objects, note):
    notes = answer(*objects, lbc()).notes
    assert [bool(note) and note in each for each in notes] == [True] * bool(note)


def test_only_the_subnets_that_a_selector_matches_and_that_lose_are_explained(answer):
    net = bare().eks("blue").tag(PRIVATE, {"tier": "apps"})
    net[PRIVATE[1]]["AvailableIpAddressCount"] = 1

    def notes(value):
        return answer(
            ingress(), ingress_class(params="edge"), params(subnets={"tags": {"tier": [value]}}), lbc(), net=net
        ).notes

    (full,), (idle,) = notes("apps"), notes("other")
    assert full.startswith(f"Ruled out {PRIVATE[1]}:") and "tier" in idle


def test_discovery_is_not_said_to_go_by_a_role_where_it_needs_none(answer):
    assert answer(service(), lbc(), net=bare().eks("blue")).subnets_from == "discovery by routes and tags"
    assert answer(service(cls=None), net=network()).subnets_from == "discovery by routes and tags"
