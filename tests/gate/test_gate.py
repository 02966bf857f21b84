import pytest

from kubetag.findings import Change, applied
from kubetag.gate.admit import Gate
from kubetag.refusal import Reason, Refusal
from kubetag.rules.protected import DECLARABLE
from kubetag.tags import CNI, ELB, INTERNAL_ELB, LEGACY, SERVICE_NAME, UNMANAGED, cluster_key
from tests.builders import (
    BLUE,
    GREEN,
    NOW,
    ODD,
    PRIVATE,
    PUBLIC,
    Network,
    arn,
    bare,
    ccm_tags,
    declare,
    harms_between,
    lbc_tags,
    policy_of,
    tagged,
)

SHARED = "clusters: [{name: blue, network: shared}]"


def add(resources, key, value="1"):
    return [Change(each, key, None, value) for each in resources]


def gate(net, changes, policy=""):
    return Gate(net.vpc(policy), policy_of(policy), NOW).admit(changes)


def refusal(net, changes, policy=""):
    admission = gate(net, changes, policy)
    assert admission.changes == []
    return str(admission.refusals[changes[0]])


def harms_of(net, changes):
    vpc = net.vpc()
    return harms_between(vpc, applied(vpc, changes), policy_of(""))


@pytest.mark.parametrize(
    "change",
    [
        Change("igw-1", BLUE, None, "owned"),
        Change("igw-1", BLUE, "owned", None),
        Change("igw-1", BLUE, "owned", "shared"),
        Change("igw-1", cluster_key("shoot--team--prod"), None, "1"),
        *(Change("subnet-pub-a", key, None, "x") for key in (LEGACY, "Name", UNMANAGED, "karpenter.sh/nodepool")),
        *(Change("subnet-pub-a", key, None, "x", inferred=True) for key in DECLARABLE),
        *(Change("subnet-pub-a", key, "x", "y") for key in DECLARABLE),
        *(Change(resource, CNI, None, "1") for resource in ("igw-1", arn("web"))),
        Change("subnet-pub-a", ELB, None, ""),
        *(Change(arn("web"), key, None, "x") for key in (SERVICE_NAME, GREEN, "elbv2.k8s.aws/cluster", "AWS:x")),
        *(Change(arn("web"), key, None, "1") for key in ("k8s.io/role/master", "kops.k8s.io/instancegroup")),
        Change(arn("web"), "team", None, "a,b"),
        Change("sg-nodes", BLUE, None, "shared"),
        Change("i-1", BLUE, None, "shared"),
        Change("subnet-x-a", ELB, None, "1"),
        Change("nat-1", BLUE, "shared", None),
    ],
    ids=lambda change: f"{change.slot} {change.new}",
)
def test_what_is_protected_is_never_written_or_removed(change):
    net = tagged().subnet("x-a", "igw", {UNMANAGED: "true"}).tag("nat-1", {BLUE: "shared", LEGACY: "blue"})
    harmless = Change("eipalloc-1", BLUE, None, "shared")
    admission = gate(net.group("nodes").balancer("web", {}), [change, harmless])
    assert (list(admission.refusals), admission.changes) == ([change], [harmless])
    assert admission.refusals[change].reason is not Reason.HARM and "None" not in str(admission.refusals[change])


def test_a_discovery_that_worked_may_not_fail():
    reason = refusal(bare().eks(), add(["subnet-pub-a"], ELB))
    assert "cluster blue" in reason and "too-few-zones" in reason and "subnet-pub-b" in reason


def test_a_zone_may_be_lost_only_if_its_subnet_is_declared_to_have_no_role():
    net = bare().subnet("db-c", "none", ODD).eks()
    reason = refusal(net, add(PRIVATE, INTERNAL_ELB))
    assert "lose us-east-1c (subnet-db-c)" in reason and "roles: []" in reason
    assert gate(net, add(PRIVATE, INTERNAL_ELB), declare("")).refusals == {}


@pytest.mark.parametrize(
    ("tags", "kind", "controllers", "refused"),
    [
        (ccm_tags(), "classic", "[lbc, ccm]", True),
        (ccm_tags(), "network", "[lbc, ccm]", True),
        (ccm_tags(), "classic", "[lbc]", True),
        ({SERVICE_NAME: "shop/web"}, "classic", "[lbc, ccm]", True),
        (lbc_tags(), "application", "[lbc@2.2.0]", True),
        (lbc_tags(), "application", "[lbc@2.3.0]", False),
        ({"Name": "intranet"}, "classic", "[lbc, ccm]", False),
    ],
)
def test_a_subnet_keeps_its_place_under_a_load_balancer_that_would_follow(tags, kind, controllers, refused):
    net = tagged().subnet("new-a", "igw").eks().balancer("web", tags, kind=kind)
    admission = gate(net, add(["subnet-new-a"], ELB), f"clusters: [{{name: blue, controllers: {controllers}}}]")
    assert ["live load balancer web" in str(each) for each in admission.refusals.values()] == [True] * refused
    assert bool(admission.changes) is not refused


def test_an_internet_facing_winner_may_not_become_private_but_may_be_behind_a_firewall():
    assert "no route to an internet gateway" in refusal(tagged().eks(), add(["subnet-priv-a"], ELB))
    assert gate(tagged().subnet("dmz-a", "firewall").eks(), add(["subnet-dmz-a"], ELB)).refusals == {}


def test_a_subnet_may_not_be_hidden_from_a_cluster_whose_nodes_are_in_it():
    changes = add(["subnet-work-a"], BLUE, "shared")
    assert gate(tagged().subnet("work-a", "nat").eks().eks("green"), changes).refusals == {}
    reason = refusal(tagged().subnet("work-a", "nat").eks().eks("green", nodes=["work-a"]), changes)
    assert "cluster green" in reason and "hidden" in reason


@pytest.mark.parametrize(("name", "counts"), [("other", True), ("bleu", False), ("unmanaged", False), ("${x}", False)])
def test_a_cluster_that_is_only_named_in_a_subnets_tags_is_protected_too(name, counts):
    net = tagged().subnet("data-a", "none", {cluster_key(name): "shared"}).eks()
    assert bool(net.writes(SHARED)) is not counts


def test_a_declared_cluster_and_one_known_by_its_load_balancer_are_protected():
    assert tagged().eks().writes("clusters: [{name: blue, network: shared}, {name: green, vpc: vpc-1}]") == {}
    assert tagged().eks().balancer("web", lbc_tags("green"), kind="network").writes(SHARED) == {}


def test_the_removal_of_a_stale_tag_is_judged_for_the_others_and_not_for_the_stale_cluster():
    gone = cluster_key("gone")
    net = tagged().tag(PUBLIC + PRIVATE, {BLUE: "shared", gone: "shared"}).eks()
    assert gate(net, [Change(each, gone, "shared", None, "stale-cluster-tag") for each in PUBLIC]).refusals == {}
    assert "for cluster gone" in refusal(net, [Change(each, gone, "shared", None, "tag-forbidden") for each in PUBLIC])
    net.subnet("edge-lz", "igw", {ELB: "1", gone: "shared"})
    assert "mixed-locales" in refusal(net, [Change("subnet-edge-lz", gone, "shared", None, "stale-cluster-tag")])


def test_a_refused_group_is_tried_once_more_without_the_subnets_that_were_named():
    net = bare().subnet("edge-lz", "igw").subnet("pub-c", "igw").tag(PUBLIC, {ELB: "1"}).eks()
    admission = gate(net, add(["subnet-edge-lz", "subnet-pub-c"], ELB) + add(PRIVATE, INTERNAL_ELB))
    assert [change.resource for change in admission.refusals] == ["subnet-edge-lz"]
    assert {change.resource for change in admission.changes} == {"subnet-pub-c", *PRIVATE}


def test_subnets_that_get_the_same_tags_share_a_call_and_load_balancers_do_not():
    net = bare().eks().balancer("one", lbc_tags(), kind="network").balancer("two", lbc_tags(), kind="network")
    calls = net.plan("clusters: [{name: blue, network: shared, labels: {team: a}, external_tags: [team]}]").calls
    resources = [sorted({change.resource for change in call}) for call in calls]
    assert resources == [PRIVATE, PUBLIC, [arn("one", "network")], [arn("two", "network")]]


def test_a_role_goes_on_all_its_subnets_at_once_even_when_their_other_tags_differ():
    net = Network().subnet("pub-a", "igw", {BLUE: "shared"}).subnet("pub-b", "igw").eks()
    calls = [[(change.resource, change.key) for change in call] for call in net.plan(SHARED).calls]
    assert sorted(calls) == [[("subnet-pub-a", ELB), ("subnet-pub-b", ELB)], [("subnet-pub-b", BLUE)]]


def test_a_subnet_with_no_room_counts_as_not_written():
    net = bare().tag("subnet-pub-b", {f"note-{n}": "" for n in range(49)}).eks()
    assert len(gate(net, add(PUBLIC, ELB)).changes) == 2
    assert "too-few-zones" in refusal(net.tag("subnet-pub-b", {"last": ""}), add(PUBLIC, ELB))


@pytest.mark.parametrize("source", ["LoadBalancerDescriptions", "TagDescriptions", "Reservations", "Clusters"])
def test_nothing_is_admitted_when_a_read_that_the_simulation_needs_failed(source):
    assert f"{source} could not be read" in refusal(bare().eks().unreadable(source), add(PUBLIC, ELB))


def test_above_the_cap_no_network_tag_is_written_but_labels_are():
    net = bare().eks().balancer("web", ccm_tags())
    labels = "clusters: [{name: blue, labels: {team: a}}]\n"
    assert len(net.writes(labels + "limits: {max_changes: 4}")) == 5
    assert net.writes(labels + "limits: {max_changes: 3}") == {arn("web"): {"team": "a"}}
    (finding,) = net.findings("too-many-changes", "limits: {max_changes: 3}")
    assert "--max-changes 4" in finding.fix


def test_a_plan_says_when_it_lets_a_pending_internet_facing_load_balancer_be_created():
    assert bare().eks().plan().notes == ()
    (note,) = bare().eks(auto_mode=True).plan().notes
    assert "pending in blue" in note and "roles: []" in note


@pytest.mark.parametrize("source", ["LoadBalancerDescriptions", "LoadBalancers", "TagDescriptions", "Reservations"])
def test_a_snapshot_without_what_is_live_gets_no_subnet_write_and_is_told_what_it_lacks(source):
    net, other = bare().eks().balancer("web", ccm_tags()), Change("igw-1", BLUE, None, "shared")
    del net.snapshot[source]
    admission = gate(net, [*add(PUBLIC, ELB), other])
    assert admission.changes == [other]
    assert set(admission.refusals.values()) == {Refusal(Reason.NOT_IN_SNAPSHOT, sources=(source,))}


def test_a_snapshot_with_no_load_balancer_in_its_lists_needs_no_tags_of_them():
    net = bare().eks()
    del net.snapshot["TagDescriptions"]
    assert gate(net, add(PUBLIC, ELB)).refusals == {}


OUTBOUND_ONLY = {"NetworkFirewallConnectivityType": "outbound-only"}


@pytest.mark.parametrize("name", ["x-a", "x-c"])
def test_elb_on_a_subnet_that_drops_inbound_connections_is_harm_whether_or_not_it_wins(name):
    net, changes = tagged().subnet(name, "igw", **OUTBOUND_ONLY).eks(), add([f"subnet-{name}"], ELB)
    assert f"drops inbound connections, so it is no place for {ELB}" in refusal(net, changes)
    assert {(harm.kind, *harm.subnets) for harm in harms_of(net, changes)} == {("not-public", f"subnet-{name}")}
    assert gate(net, add([f"subnet-{name}"], INTERNAL_ELB)).refusals == {}


def test_a_closed_subnet_that_has_elb_already_may_get_other_tags():
    net = tagged().subnet("x-a", "igw", {ELB: "1"}, **OUTBOUND_ONLY).eks()
    assert harms_of(net, add(["subnet-x-a"], "team")) == []


def test_nothing_is_lost_with_a_subnet_that_the_internet_cannot_reach():
    assert gate(bare().subnet("app-c", "igw", **OUTBOUND_ONLY).eks(), add(PUBLIC, ELB)).refusals == {}
    removals = [Change(each, ELB, "1", None) for each in PRIVATE]
    wrong = Network().subnets({"priv-a": "nat", "priv-b": "nat"}, {ELB: "1"}).eks()
    assert gate(wrong, removals).refusals == {}


def test_a_neighbour_may_not_hide_a_subnet_that_is_closed_to_the_internet_for_now():
    net = Network().subnets({"pub-a": "igw", "pub-b": "igw"}, {ELB: "1"}, **OUTBOUND_ONLY).subnet("a-a", "nat")
    net.subnet("a-b", "nat").eks()
    assert "NLB (lbc) would lose us-east-1a" in str(harms_of(net, add(PUBLIC[:1], GREEN, "shared")))


def test_no_subnet_is_written_while_a_clusters_selectors_could_not_be_listed():
    vpc, other = bare().eks().vpc(), Change("igw-1", BLUE, None, "shared")
    (blue,) = vpc.clusters
    denied = vpc._replace(clusters=(blue._replace(settings=blue.settings._replace(objects_denied=True)),))
    admission = Gate(denied, policy_of(""), NOW).admit([*add(PUBLIC, ELB), other])
    assert (admission.changes, set(admission.refusals.values())) == ([other], {Refusal(Reason.UNREAD_OBJECTS)})


@pytest.mark.parametrize(("free", "others_free", "refused"), [(7, 200, True), (8, 200, False), (7, 7, False)])
def test_a_discovery_that_worked_may_not_be_led_to_a_subnet_that_elb_refuses(free, others_free, refused):
    net = (
        Network()
        .subnets({"pub-a": "igw", "pub-b": "igw"}, {ELB: "1"}, free=others_free)
        .subnet("a-a", "igw", free=free)
    )
    admission = gate(net.eks(), add(["subnet-a-a"], ELB))
    assert [harm.kind for each in admission.refusals.values() for harm in each.harms] == ["blocked"] * refused


def test_a_discovery_that_is_blocked_in_one_way_may_not_be_blocked_in_another():
    net = Network().subnet("pub-a", "igw", free=7).subnet("x-lz", "igw", {GREEN: "shared"}).eks()
    admission = gate(net, add(["subnet-x-lz"], BLUE, "shared"), "clusters: [{name: blue, controllers: [ccm@1.25]}]")
    assert "which ELB refuses (edge-zone)" in str(*admission.refusals.values())


def test_a_second_tagged_security_group_is_harm_unless_it_was_there_before():
    net = tagged().group("a", {BLUE: "owned"}).group("b").eks(nodes=["priv-a"], groups="ab")
    before, after, policy = net.vpc(), net.tag("sg-b", {BLUE: "owned"}).vpc(), policy_of("")
    assert {(h.kind, *sorted(h.subnets)) for h in harms_between(before, after, policy)} == {("blocked", "sg-a", "sg-b")}
    assert harms_between(after, net.vpc(), policy) == []


def test_a_controller_that_a_cluster_only_might_run_is_protected_unless_the_policy_rules_it_out():
    net, changes = bare().kops(), add(["subnet-pub-a"], ELB)
    assert "if it runs that controller" in refusal(net, changes)
    assert gate(net, changes, "clusters: [{name: blue, controllers: [ccm]}]").refusals == {}


def test_only_a_change_that_follows_a_role_waits_for_one():
    net, change = tagged().subnet("db-a", "none").eks(), Change("subnet-db-a", BLUE, None, "shared")
    follower = change._replace(follows_role=True)
    assert gate(net, [change]).refusals == {}
    assert gate(net, [follower]).refusals == {follower: Refusal(Reason.NO_ROLE)}
    assert gate(net, [follower, *add(["subnet-db-a"], INTERNAL_ELB)]).refusals == {}


def test_by_hand_a_protected_tag_may_be_written_but_not_to_do_harm():
    net, owned = tagged().eks(), Change("subnet-pub-a", BLUE, None, "owned")
    assert Gate(net.vpc(), policy_of(""), NOW).admit([owned], by_hand=True).changes == [owned]
    assert Gate(net.eks("green").vpc(), policy_of(""), NOW).admit([owned], by_hand=True).refusals[owned].harms


def test_removing_the_last_tags_of_a_cluster_that_is_gone_harms_nobody():
    gone = cluster_key("gone")
    vpc = tagged().tag(PUBLIC, {BLUE: "shared", gone: "shared"}).eks().vpc()
    one, both = ([Change(each, gone, "shared", None) for each in subnets] for subnets in (PUBLIC[:1], PUBLIC))
    assert harms_between(vpc, applied(vpc, both), policy_of("")) == []
    assert {harm.cluster for harm in harms_between(vpc, applied(vpc, one), policy_of(""))} == {"gone"}


@pytest.mark.parametrize("blind", [lambda net: net.unreadable("Clusters"), lambda net: net.snapshot.pop("Clusters")])
def test_a_cluster_is_not_taken_to_be_gone_when_clusters_were_not_read(blind):
    net = tagged().tag(PUBLIC, {BLUE: "shared", GREEN: "shared"}).kops()
    blind(net)
    vpc, removals = net.vpc(), [Change(each, GREEN, "shared", None) for each in PUBLIC]
    assert {harm.cluster for harm in harms_between(vpc, applied(vpc, removals), policy_of(""))} == {"green"}


def test_a_subnet_that_replaces_another_goes_by_its_id():
    def vpc(name):
        net = Network().subnets({name: "igw", "pub-b": "igw"}, {ELB: "1"})
        return net.eks().balancer("web", ccm_tags()).vpc()

    before, after, policy = vpc("pub-a"), vpc("new-a"), policy_of("")
    assert {harm.kind for harm in harms_between(before, after, policy)} == {"moves"}
    assert harms_between(before, after, policy, names={"subnet-new-a": "subnet-pub-a"}) == []


def test_a_subnet_that_was_unreachable_already_does_not_hold_back_another_zone():
    net = tagged().subnet("x-c", "nat", {ELB: "1"}).subnet("x-d", "igw").eks()
    assert gate(net, add(["subnet-x-d"], ELB)).refusals == {}


def test_a_live_load_balancer_is_no_obstacle_in_zones_that_keep_their_subnet():
    net = tagged().subnets({"pub-c": "igw"}, {ELB: "1"}).subnet("new-c", "igw").eks().balancer("web", ccm_tags())
    assert gate(net, add(["subnet-new-c"], ELB)).refusals == {}


def test_a_role_with_a_value_that_no_controller_accepts_supports_no_cluster_tag():
    follower = Change("subnet-db-a", BLUE, None, "shared", follows_role=True)
    admission = gate(tagged().subnet("db-a", "none").eks(), [follower, *add(["subnet-db-a"], ELB, "0")])
    assert admission.refusals[follower] == Refusal(Reason.NO_ROLE)


def nearly_full(room):
    return tagged().subnet("x-a", "igw", {f"note-{n}": "" for n in range(50 - room)}).eks()


def test_the_last_room_on_a_subnet_goes_to_its_role():
    other, role = Change("subnet-x-a", "a", None, "1"), Change("subnet-x-a", ELB, None, "1")
    admission = gate(nearly_full(1), [other, role])
    assert (admission.changes, admission.refusals) == ([role], {other: Refusal(Reason.NO_ROOM)})


@pytest.mark.parametrize(("by_hand", "new", "fits"), [(True, None, True), (False, None, False), (True, "x", False)])
def test_only_a_removal_by_hand_makes_room(by_hand, new, fits):
    changes = [Change("subnet-x-a", "note-0", "", new), Change("subnet-x-a", ELB, None, "1")]
    admission = Gate(nearly_full(0).vpc(), policy_of(""), NOW).admit(changes, by_hand)
    assert (changes[1] in admission.changes) is fits
