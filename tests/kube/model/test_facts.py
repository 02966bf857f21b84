"""What a cluster's objects add to the policy, which is all that the gate knows of them."""

import os

import pytest

from kubetag import api
from tests.builders import ACCOUNT, PRIVATE, REGION, tagged
from tests.kube.manifests import FACING, ingress, ingress_class, lbc, network, node_class, params, service
from tests.kube.server import kubeconfig, serving
from tests.kube.test_sync import with_karpenter

LISTED, BROKEN = {"subnets": ",".join(PRIVATE)}, {"subnets": ",".join(PRIVATE), "scheme": "sideways"}
FIXED = {"scheme": FACING, "eip-allocations": "a,b"}
KARPENTER_NODE = {"karpenter.sh/nodepool": "default", "eks:cluster-name": "blue"}


@pytest.fixture
def learnt(survey):
    return lambda *arguments, **options: survey(*arguments, **options).policy.cluster_entry(
        "blue", ACCOUNT, REGION, "vpc-1"
    )


@pytest.mark.parametrize(
    ("of_service", "of_ingress", "pinned"),
    [(LISTED, LISTED, True), (LISTED, {}, False), ({}, LISTED, False), (LISTED, BROKEN, False), ({}, {}, False)],
)
def test_a_name_that_a_service_and_an_ingress_share_is_pinned_only_if_both_are(learnt, of_service, of_ingress, pinned):
    objects = [lbc(), ingress_class(), service(of_service), ingress(of_ingress, "front"), service(LISTED, "back")]
    assert learnt(objects).pinned == ("web/back", "web/front")[: 1 + pinned]


@pytest.fixture
def serve(save, monkeypatch):
    """Gives the kubeconfig of an API server, which refuses the plurals that are `denied`."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def start(objects, *denied):
        server.objects, server.fault = objects, lambda plural, _: 403 if plural in denied else None
        return save("config", kubeconfig(server.url))

    with serving() as server:
        yield start


@pytest.fixture
def listed(learnt, serve):
    return lambda objects, *denied, **options: learnt(None, kubeconfig=serve(objects, *denied), **options)


def names(items):
    return [each.name for each in items]


def test_the_gate_protects_the_cluster_both_with_the_manifests_and_without(learnt):
    now = [lbc(), node_class({"pool": "a"}), service(FIXED, "old"), service(LISTED), service(LISTED, "kept")]
    coming = [node_class({"pool": "b"}), service(FIXED, "new"), service(FIXED | LISTED, "old"), service()]
    entry = learnt(now, coming)
    assert [dict(each.terms[0].tags) for each in entry.selectors] == [{"pool": ("a",)}, {"pool": ("b",)}]
    assert (names(entry.fixed_addresses), entry.pinned) == (["web/new", "web/old"], ("web/kept",))


@pytest.mark.parametrize(
    ("annotations", "kept"),
    [
        (FIXED, True),
        ({}, False),
        (FIXED | {"eip-allocations": "a"}, False),
        (FIXED | {"subnets": "subnet-pub-a,subnet-pub-b"}, False),
    ],
)
def test_addresses_are_protected_only_where_they_rest_on_discovery_that_works(learnt, annotations, kept):
    assert names(learnt([lbc(), service(annotations)]).fixed_addresses) == ["web/front"] * kept


@pytest.mark.parametrize(
    ("objects", "selected"),
    [
        ([service({"subnets": "one,subnet-priv-a"})], ["one"]),
        ([service({"subnets": "one", "scheme": "sideways"})], ["one"]),
        ([ingress({"subnets": "one", "scheme": "sideways"}), ingress_class()], ["one"]),
        ([ingress({"enable-frontend-nlb": "true", "frontend-nlb-subnets": "one"}), ingress_class()], ["one"]),
        ([service({"subnets": "one"}, cls="other.example.com/lb")], []),
        ([service(LISTED)], []),
        ([ingress(), ingress_class(params="edge"), params(subnets={"ids": PRIVATE})], []),
    ],
)
def test_a_subnet_that_is_listed_by_name_is_selected_by_its_name_tag(learnt, objects, selected):
    assert [each.terms[0].tags["Name"][0] for each in learnt([lbc(), *objects]).selectors] == selected


def test_a_selector_names_the_load_balancers_that_it_places_and_a_node_class_none(learnt):
    classes = [ingress_class(params="edge"), params(subnets={"tags": {"tier": ["a"]}}), node_class({"pool": "a"})]
    found = learnt([lbc(), ingress(), *classes, params("idle", subnets={"tags": {"tier": ["b"]}})]).selectors
    assert {each.name.split("/")[1]: each.balancers for each in found} == {
        "default": None,
        "edge": ("web/shop",),
        "idle": (),
    }


@pytest.mark.parametrize(("other", "spared"), [("blue", ("b",)), ("green", ("a", "b"))])
def test_a_tag_is_external_only_if_every_install_of_the_cluster_spares_it(learnt, other, spared):
    second = lbc("3.5.0", "--external-managed-tags=b,c", cluster=other)
    second["metadata"]["name"] = "second"
    assert learnt([lbc("3.5.0", "--external-managed-tags=a,b"), second]).external_tags == spared


@pytest.mark.parametrize(("auto_mode", "others"), [(False, ["ccm"]), (True, ["ccm", "auto-mode"])])
def test_the_controllers_that_eks_runs_out_of_sight_count_too(learnt, auto_mode, others):
    assert learnt([lbc()], net=tagged().eks("blue", auto_mode=auto_mode)).controllers == ("lbc@3.5.0", *others)


@pytest.mark.parametrize(
    ("objects", "denied", "pinned"),
    [
        ([], (), ()),
        ([node_class("subnet-priv-a")], None, ("web/front",)),
        ([service()], None, ()),
        ([service()], ("ingresses",), ("web/front",)),
        ([service()], ("events", "mutatingwebhookconfigurations"), ()),
    ],
)
def test_what_the_policy_pins_is_overruled_only_by_a_full_read(learnt, listed, objects, denied, pinned):
    policy, objects = "clusters: [{name: blue, pinned: [web/front]}]", [lbc(), *objects]
    assert (
        learnt(objects, policy=policy) if denied is None else listed(objects, *denied, policy=policy)
    ).pinned == pinned


@pytest.mark.parametrize(
    ("objects", "denied", "has_nodes", "known"),
    [
        ([], (), False, True),
        ([], (), True, False),
        ([node_class("subnet-priv-a")], (), True, True),
        ([], ("ec2nodeclasses",), False, False),
        ([], None, False, False),
    ],
)
def test_having_no_node_class_is_believed_of_a_full_list_and_no_karpenter_node(
    learnt, listed, objects, denied, has_nodes, known
):
    net = network().instance("priv-a", KARPENTER_NODE) if has_nodes else network()
    entry = learnt([lbc()], net=net) if denied is None else listed([lbc(), *objects], *denied, net=net)
    assert ("karpenter" in entry.node_classes) == known


def test_sync_says_what_it_could_not_read(cli, deploy, serve):
    with_karpenter(deploy())
    unread = lbc("latest", "--feature-gates=$(GATES)")
    result = cli("sync", "--kubeconfig", serve([unread], "services"), "--format", "json")
    of_lbc = [f"{each} of Deployment kube-system/lbc" for each in ("the version", "--feature-gates")]
    assert (result.status, result.json["unknown"]) == (2, ["services", "ec2nodeclasses.karpenter.k8s.aws", *of_lbc])


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("controllers: [lbc@3.5, ccm], pinned: [web/front]", None),
        ("controllers: [lbc@3.5, ccm]", ": pinned lacks web/front."),
        ("controllers: [lbc@3.5, ccm], pinned: [web/front, web/old]", ": pinned still has web/old."),
        ("controllers: [lbc@2.7, ccm], pinned: [web/front]", ": controllers lacks lbc@3.5.0 and still has lbc@2.7."),
    ],
)
def test_a_policy_that_no_longer_matches_is_told_where(survey, entry, said):
    notes = survey([lbc(), service(LISTED)], policy=f"clusters: [{{name: blue, {entry}}}]").notes
    assert [bool(said) and said in note for note in notes] == [True] * bool(said)


def test_an_ingress_whose_class_is_hidden_may_be_in_any_named_group(survey, serve):
    old = {"kubernetes.io/ingress.class": "alb"}
    objects = [lbc(), ingress(), ingress(old, "alone"), ingress(old | {"group.name": "all"}, "grouped")]
    answers = api.why(survey(None, kubeconfig=serve(objects, "ingressclasses"))).answers
    assert {each.subject.name: each.verdict for each in answers} == {
        "shop": "unknown",
        "grouped": "unknown",
        "alone": "works",
    }
