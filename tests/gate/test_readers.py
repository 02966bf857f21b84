"""What the gate protects beyond discovery: selectors, fixed addresses, Karpenter and the VPC CNI."""

import pytest

from kubetag.estate.parse import parse_region
from kubetag.findings import Change, applied
from kubetag.gate.admit import Gate
from kubetag.gate.harm import Judge
from kubetag.gate.readers import is_read
from kubetag.policy.model import Policy
from kubetag.rules.protected import protection
from kubetag.tags import CNI, ELB, INTERNAL_ELB, LEGACY, cluster_key
from kubetag.tags import KARPENTER_DISCOVERY as DISCOVERY
from tests.builders import BLUE, GREEN, NOW, PRIVATE, ccm_tags, harms_between, lbc_tags, tagged

CNI_CLUSTER = "cni.networking.k8s.aws/cluster/"


def gate_of(net, **settings):
    policy = Policy.from_document({"clusters": [{"name": "blue"} | settings]})
    return Gate(parse_region(net.snapshot, policy).vpcs[0], policy, NOW)


def harms(net, subnet, tags, **settings):
    """The kind and subnets of each harm in one edit. The value None removes a tag."""
    gate = gate_of(net, **settings)
    after = applied(gate.vpc, [Change(f"subnet-{subnet}", key, None, value) for key, value in tags.items()])
    return {(str(harm.kind), *sorted(harm.subnets)) for harm in harms_between(gate.vpc, after, gate.policy)}


def selector(tags, selects="nodes", **more):
    return {"selectors": [{"name": "Class/x", "selects": selects, "terms": [{"tags": tags}]} | more]}


def test_an_inferred_role_may_not_widen_a_selector_and_a_declared_one_says_that_it_does():
    gate = gate_of(tagged().subnet("priv-c", "nat").eks(), **selector({INTERNAL_ELB: ["1"]}))
    declared = Change("subnet-priv-c", INTERNAL_ELB, None, "1")
    admission = gate.admit([declared])
    assert (admission.changes, admission.widenings) == ([declared], [("blue", "Class/x", ("subnet-priv-c",))])
    admission = gate.admit([declared._replace(inferred=True)])
    (refusal,) = admission.refusals.values()
    assert ([harm.kind for harm in refusal.harms], admission.widenings) == (["widens"], [])
    assert "Class/x would also select subnet-priv-c" in str(refusal) and "declare" in str(refusal)


def test_an_inferred_role_that_no_selector_reads_is_written_beside_a_declared_tag_that_one_does():
    gate = gate_of(tagged().subnet("priv-c", "nat").eks(), **selector({"pool": ["*"]}))
    changes = [
        Change("subnet-priv-c", INTERNAL_ELB, None, "1", inferred=True),
        Change("subnet-priv-c", "pool", None, "a"),
    ]
    assert gate.admit(changes).refusals == {}


@pytest.mark.parametrize(("value", "found"), [(None, True), ("web", True), ("batch-2", False)])
def test_a_tag_that_a_selector_reads_matters_whatever_its_key(value, found):
    net, expected = tagged().tag(PRIVATE, {"pool": "batch"}).eks(), {("deselects", "subnet-priv-a")}
    assert harms(net, "priv-a", {"pool": value}, **selector({"pool": ["batch*"]})) == (expected if found else set())
    assert harms(net, "priv-a", {"pool": value}) == set()


def test_an_inferred_write_answers_only_for_what_it_adds_to_a_selection_itself():
    net = tagged().subnet("priv-c", "nat").subnet("x-c", "nat").eks()
    gate = gate_of(net, **selector({INTERNAL_ELB: ["1"]}))
    declared = Change("subnet-priv-c", INTERNAL_ELB, None, "1")
    inferred = [Change("subnet-priv-c", BLUE, None, "shared"), Change("subnet-x-c", INTERNAL_ELB, None, "")]
    after, judge = gate.simulation.after([declared, *inferred]), Judge(gate.vpc, gate.clusters, gate.policy)
    assert list(judge.harms(gate.simulation, after, inferred)) == []
    (harm,) = judge.harms(gate.simulation, after, [declared, *inferred])
    assert (harm.cluster, harm.subnets) == ("blue", {"subnet-priv-c"})


def test_a_subnet_that_is_selected_by_its_id_may_lose_its_tags_but_not_be_deleted():
    net = tagged().subnet("x-a", "nat", {"pool": "a"}).eks()
    gate = gate_of(net, selectors=[{"name": "Class/x", "terms": [{"ids": ["subnet-x-a"]}, {"tags": {"pool": ["a"]}}]}])
    assert gate.admit([Change("subnet-x-a", "pool", "a", None)]).refusals == {}
    without = gate.vpc._replace(subnets=gate.vpc.subnets[:-1])
    assert [harm.kind for harm in harms_between(gate.vpc, without, gate.policy)] == ["deselects"]


def test_a_selector_of_load_balancers_is_protected_where_its_controller_only_might_run():
    net = tagged().subnets({"x-a": "igw", "x-b": "igw"}, {"tier": "edge"}).kops()
    assert harms(net, "x-a", {GREEN: "shared"}, **selector({"tier": ["edge"]}, "load-balancers"))


def edge():
    return tagged().subnets({"x-a": "igw", "x-b": "igw"}, {"tier": "edge"}).subnet("w-a", "igw").eks()


def test_a_neighbours_tag_hides_a_subnet_from_a_selector_of_load_balancers_but_not_of_nodes():
    lost = harms(edge(), "x-a", {GREEN: "shared"}, **selector({"tier": ["edge"]}, "load-balancers"))
    assert lost == {("deselects", "subnet-x-a", "subnet-x-b")}
    assert harms(edge(), "x-a", {GREEN: "shared"}, **selector({"tier": ["edge"]})) == set()


def test_an_inferred_removal_of_a_stale_tag_may_not_change_what_a_class_chooses():
    gone = cluster_key("gone")
    net = edge().tag("subnet-w-a", {"tier": "edge", gone: "shared"})
    gate = gate_of(net, **selector({"tier": ["edge"]}, "load-balancers"))
    removal = Change("subnet-w-a", gone, "shared", None)
    assert [bool(gate.admit([removal._replace(inferred=each)]).refusals) for each in (False, True)] == [False, True]


@pytest.mark.parametrize(
    ("tags", "kind", "placed", "moves"),
    [
        (lbc_tags(), "application", {}, True),
        (lbc_tags(), "application", {"balancers": ["shop/web"]}, True),
        (lbc_tags(), "application", {"balancers": ["shop/other"]}, False),
        (lbc_tags("green"), "application", {}, False),
        (ccm_tags(), "network", {}, False),
    ],
)
def test_a_wider_selection_may_not_move_a_live_load_balancer(tags, kind, placed, moves):
    net = edge().balancer("web", tags, ["subnet-x-a", "subnet-x-b"], kind)
    found = harms(
        net, "w-a", {"tier": "edge"}, pinned=["shop/web"], **selector({"tier": ["edge"]}, "load-balancers", **placed)
    )
    assert found == ({("moves", "subnet-w-a", "subnet-x-a")} if moves else set())


def test_a_second_subnet_may_not_take_a_name_that_an_annotation_gives():
    net, named = edge().tag("subnet-x-a", {"Name": "one"}), selector({"Name": ["one", "two"]}, "load-balancers")
    assert harms(net, "w-a", {"Name": "one"}, **named) == {("moves", "subnet-w-a")}
    assert harms(net, "x-b", {"Name": "two"}, **named) == set()
    assert harms(net, "w-a", {"Name": "one"}, **selector({"Name": ["one"]})) == set()


@pytest.mark.parametrize(
    ("controller", "scheme", "breaks"),
    [("lbc", "internet-facing", True), ("lbc", "internal", False), ("ccm", "internet-facing", False)],
)
def test_a_further_zone_breaks_a_service_with_fixed_addresses(controller, scheme, breaks):
    fixed = [{"name": "shop/web", "controller": controller, "scheme": scheme}]
    found = harms(tagged().subnet("pub-c", "igw").eks(), "pub-c", {ELB: "1"}, fixed_addresses=fixed)
    assert found == ({("fixed-addresses", "subnet-pub-c")} if breaks else set())


def test_fixed_addresses_are_protected_where_one_zone_is_too_few_for_an_alb():
    net = tagged().tag("subnet-pub-b", {ELB: None}).eks()
    fixed = [{"name": "shop/web", "controller": "lbc", "scheme": "internet-facing"}]
    assert harms(net, "pub-b", {ELB: "1"}, fixed_addresses=fixed) == {("fixed-addresses", "subnet-pub-b")}
    assert harms(net.tag("subnet-pub-a", {GREEN: "shared"}), "pub-b", {ELB: "1"}, fixed_addresses=fixed) == set()


@pytest.mark.parametrize(("pinned", "moves"), [(["shop/other"], True), (["shop/web"], False)])
def test_a_pinned_load_balancer_blocks_no_write(pinned, moves):
    net = tagged().subnet("new-a", "igw").eks().balancer("web", ccm_tags())
    assert bool(harms(net, "new-a", {ELB: "1"}, pinned=pinned)) is moves


def karpenter(value="blue"):
    return tagged().tag([*PRIVATE, "subnet-pub-a"], {DISCOVERY: value}).eks(nodes=["priv-a"])


@pytest.mark.parametrize(
    ("value", "subnet", "new", "harmful"),
    [
        ("blue", "priv-a", None, True),
        ("blue", "priv-a", "other", True),
        ("blue", "priv-b", None, True),
        ("blue", "pub-a", None, False),
        ("blue", "pub-b", "blue", False),
        ("shared-net", "priv-a", None, True),
        ("shared-net", "priv-b", None, False),
        ("sample", "priv-a", "blue", False),
    ],
)
def test_karpenter_may_lose_neither_a_subnet_with_nodes_nor_a_zone(value, subnet, new, harmful):
    assert harms(karpenter(value), subnet, {DISCOVERY: new}) == (
        {("deselects", f"subnet-{subnet}")} if harmful else set()
    )


def test_karpenter_minds_only_its_own_tag_and_on_any_of_the_edited_subnets():
    gate, other = gate_of(karpenter()), Change("subnet-priv-a", "team", None, "a")
    assert gate.admit([other]).refusals == {}
    after = applied(gate.vpc, [other, Change("subnet-priv-b", DISCOVERY, "blue", None)])
    assert [harm.subnets for harm in harms_between(gate.vpc, after, gate.policy)] == [{"subnet-priv-b"}]


def test_a_reader_is_said_to_gain_only_subnets_that_it_did_not_have_and_once():
    net = karpenter().tag("subnet-priv-a", {CNI: "1"}).subnet("more-b", "nat")
    changes = [Change("subnet-priv-a", "team", None, "a"), Change("subnet-more-b", DISCOVERY, None, "blue")]
    said = "With these changes, {} also selects subnet-more-b."
    assert list(map(str, gate_of(net).admit(changes).widenings)) == [
        said.format(f"a node class that goes by {DISCOVERY}=blue")
    ]
    known = gate_of(net, **selector({DISCOVERY: ["blue"]}))
    assert list(map(str, known.admit(changes).widenings)) == [said.format("Class/x of cluster blue")]


def test_a_value_is_not_corrected_if_it_launched_nodes_or_names_a_neighbour():
    launched = karpenter("sample").instance("priv-a", {BLUE: "owned", "karpenter.sh/nodepool": "default"})
    assert harms(launched, "priv-a", {DISCOVERY: "blue"})
    assert harms(karpenter("green").eks("green"), "priv-a", {DISCOVERY: "blue"})


@pytest.mark.parametrize(
    ("group", "value", "node_tag", "harmful"),
    [
        ("sg-nodes", None, "karpenter.sh/nodepool", True),
        ("sg-spare", "blue", "karpenter.sh/provisioner-name", True),
        ("sg-spare", "green", "karpenter.sh/nodepool", False),
        ("sg-nodes", None, "team", False),
    ],
)
def test_karpenters_nodes_are_replaced_when_their_security_groups_change(group, value, node_tag, harmful):
    net = karpenter().group("nodes", {DISCOVERY: "blue"}).group("spare")
    before = net.instance("priv-a", {BLUE: "owned", node_tag: "default"}, ["nodes"]).vpc()
    found = harms_between(before, net.tag(group, {DISCOVERY: value}).vpc(), Policy())
    assert [(harm.kind, harm.cluster, harm.subnets) for harm in found] == [("deselects", "blue", {group})] * harmful


@pytest.mark.parametrize(
    ("from_objects", "selects", "launched", "assumed"),
    [
        (True, "nodes", True, False),
        (True, "load-balancers", False, False),
        (True, "load-balancers", True, True),
        (False, "nodes", False, True),
    ],
)
def test_only_a_clusters_own_objects_replace_the_assumption_about_karpenter(from_objects, selects, launched, assumed):
    net = karpenter().instance("priv-a", {BLUE: "owned"} | ({"karpenter.sh/nodepool": "x"} if launched else {}))
    gate = gate_of(net, **selector({INTERNAL_ELB: ["1"]}, selects))
    clusters = [each._replace(settings=each.settings._replace(from_objects=from_objects)) for each in gate.clusters]
    after = applied(gate.vpc, [Change("subnet-priv-a", DISCOVERY, "blue", None)])
    assert bool(harms_between(gate.vpc._replace(clusters=clusters), after, gate.policy)) is assumed


@pytest.mark.parametrize(
    ("subnet", "tags", "harmful"),
    [
        ("pods-a", {CNI: None}, True),
        ("pods-a", {CNI: "0"}, True),
        ("pods-a", {CNI: ""}, True),
        ("pods-a", {CNI: "yes"}, False),
        ("pods-a", {GREEN: "shared"}, True),
        ("pods-a", {GREEN: "shared", BLUE: "shared"}, False),
        ("pods-a", {CNI_CLUSTER + "green": "1"}, True),
        ("pods-a", {CNI_CLUSTER + "blue": "1"}, False),
        ("pods-b", {CNI: None}, False),
        ("off-a", {CNI: None}, False),
        ("priv-a", {CNI: "0"}, True),
        ("priv-a", {CNI_CLUSTER + "green": "1"}, True),
        ("priv-a", {CNI: None}, False),
        ("priv-b", {CNI: "0"}, False),
    ],
)
def test_the_vpc_cni_may_not_lose_a_subnet_that_it_can_use(subnet, tags, harmful):
    net = tagged().subnets({"pods-a": "nat", "pods-b": "nat"}, {CNI: "1"}).subnet("off-a", "nat", {CNI: "0"})
    found = harms(net.tag("subnet-priv-a", {CNI: "1"}).eks(nodes=["priv-a"]), subnet, tags)
    assert found == ({("pod-subnets", f"subnet-{subnet}")} if harmful else set())


@pytest.mark.parametrize(("key", "kinds"), [(CNI, ["pod-subnets"]), ("team", [])])
def test_a_deleted_subnet_is_lost_to_its_readers(key, kinds):
    before = tagged().subnet("x-a", "nat", {key: "1"}).eks(nodes=["priv-a"]).vpc()
    found = harms_between(before, before._replace(subnets=before.subnets[:-1]), Policy())
    assert [harm.kind for harm in found] == kinds


@pytest.mark.parametrize("key", [CNI, DISCOVERY, "cost-centre"])
def test_a_declared_tag_is_added_and_can_be_taken_back(key):
    changes = [Change(each, key, None, "blue" if key == DISCOVERY else "1") for each in ("vpc-1", *PRIVATE)]
    admission = gate_of(tagged().eks()).admit(changes)
    assert (set(admission.changes), admission.refusals) == (set(changes), {})
    assert [each.subnets for each in admission.widenings] == [tuple(PRIVATE)] * (key != "cost-centre")
    undone = [Change(each.resource, key, each.new, None) for each in changes]
    assert not any(protection(change, {key: change.old}) for change in undone)


def test_one_harmful_key_does_not_hold_back_another():
    harmful, harmless = Change("subnet-priv-a", CNI, None, "0"), Change("subnet-priv-a", "team", None, "a")
    admission = gate_of(tagged().eks(nodes=["priv-a"])).admit([harmful, harmless])
    assert (admission.changes, list(admission.refusals)) == ([harmless], [harmful])


def test_which_keys_are_read():
    clusters = gate_of(tagged().eks(), **selector({"pool": ["a"]})).clusters
    assert all(is_read(key, clusters) for key in (ELB, CNI, BLUE, LEGACY, DISCOVERY, CNI_CLUSTER + "a", "pool"))
    assert not is_read("pool") and not is_read("team", clusters)
