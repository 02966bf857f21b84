"""`explain --set` and `--unset`: what an edit would do."""

import pytest

from kubetag.tags import CNI, ELB, KARPENTER_DISCOVERY, LEGACY
from tests.builders import BLUE, GREEN, ODD, PRIVATE, PUBLIC, Network, bare, declare, tagged
from tests.explain.snapshots import NODE_CLASS, pending


def test_an_edit_shows_the_harm_to_a_neighbour_even_when_another_cluster_is_named(explain):
    result = explain(tagged().eks("blue").eks("green"), "green", "--set", f"subnet-pub-a:{GREEN}=shared")
    assert result.status == 1
    assert "BREAKS blue: internet-facing ALB (lbc)" in result.out
    assert "Not safe" in result.out


def test_a_fixing_edit_is_safe_and_the_placements_are_those_after_it(explain):
    result = explain(pending(), "--set", f"subnet-pub-b:{ELB}=", "--format", "json")
    (effect,) = result.json["effects"]
    assert (result.status, effect["harms"], result.json["placements"][0]["subnets"]) == (0, [], PUBLIC)
    assert "pending in blue" in effect["exposure"]


@pytest.mark.parametrize(
    ("flag", "text", "key", "old", "new"),
    [
        ("--set", "team:cost/centre=a=b:c", "team:cost/centre", None, "a=b:c"),
        ("--set", r"x\=y=1", "x=y", None, "1"),
        ("--set", "a=b=new", "a=b", "old", "new"),
        ("--set", " Key = v", " Key ", None, " v"),
        ("--unset", "a=b", "a=b", "old", None),
        ("--unset", f"{ELB}=1", ELB, "1", None),
    ],
)
def test_keys_may_hold_colons_slashes_and_equals_signs(explain, flag, text, key, old, new):
    net = pending().tag("subnet-pub-a", {"a=b": "old"})
    (effect,) = explain(net, flag, f"subnet-pub-a:{text}", "--format", "json").json["effects"]
    assert effect["changes"] == [{"resource": "subnet-pub-a", "key": key, "old": old, "new": new}]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--set", f"subnet-pub-a:{ELB}"], "KEY= gives the empty value"),
        (["--set", "vpc-1:a=b"], "SUBNET:KEY=VALUE"),
        (["--set", "subnet-pub-aa:a=b"], "did you mean subnet-pub-a?"),
        (["--set", f"subnet-pub-a:{'k' * 129}=1"], "128 characters"),
        (["--set", "subnet-pub-a:aws:x=1"], "only AWS"),
        (["--unset", "subnet-pub-a:role/elb"], f"did you mean {ELB}?"),
        (["--set", f"subnet-pub-a:{ELB}=", "--unset", f"subnet-pub-a:{ELB}"], "edited twice"),
    ],
)
def test_a_bad_edit_gets_one_clear_error(explain, words, complaint):
    result = explain(pending(), *words)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert complaint in result.err


def test_an_edit_is_not_called_safe_when_load_balancers_could_not_be_read(explain):
    result = explain(pending().unreadable("LoadBalancers"), "--set", f"subnet-pub-b:{ELB}=1")
    assert (result.status, "Safe" in result.out, "nothing can be shown safe" in result.out) == (2, False, True)


def test_an_edit_that_arms_a_teardown_is_pointed_out(explain):
    net = tagged().eks("blue").tag("subnet-pub-a", {LEGACY: "blue", BLUE: "shared"})
    assert "could then delete subnet-pub-a" in explain(net, "--unset", f"subnet-pub-a:{BLUE}").out


@pytest.mark.parametrize("source", ["LoadBalancers", "LoadBalancerDescriptions", "Reservations"])
def test_an_edit_is_not_called_safe_in_a_snapshot_that_lacks_what_is_live(explain, source):
    net, edit = pending(), ("--set", f"subnet-pub-b:{ELB}=1")
    assert explain(net, *edit).status == 0
    del net.snapshot[source]
    result = explain(net, *edit)
    assert (result.status, "Safe" in result.out, f"Unknown: the snapshot has no {source}" in result.out) == (
        2,
        False,
        True,
    )
    assert explain(net, *edit, "--format", "json").json["effects"][0]["safe"] is False


def test_an_edit_that_only_turns_a_failure_into_a_blocker_fixes_nothing(explain):
    net = Network().subnet("pub-a", "igw", {GREEN: "shared"}, free=7).eks("blue")
    words, policy = ("--set", f"subnet-pub-a:{BLUE}=shared"), "clusters: [{name: blue, controllers: [ccm]}]"
    out = explain(net, *words, policy=policy).out
    assert ("BLOCKED blue" in out, "FIXES" in out, "subnet-pub-a has 7" in out) == (True, False, True)
    (effect,) = explain(net, *words, "--format", "json", policy=policy).json["effects"]
    assert {each["blockers"][0]["code"] for each in effect["differences"]} == {"full-subnet"}


@pytest.mark.parametrize(
    ("controller", "infer", "doubted", "restored"),
    [("lbc", "true", True, True), ("lbc", "false", True, False), ("lbc@2.13", "true", False, False)],
)
def test_removing_the_last_roles_is_safe_only_for_a_release_known_to_go_by_routes(
    explain, controller, infer, doubted, restored
):
    edits = [word for subnet in PUBLIC for word in ("--unset", f"{subnet}:{ELB}")]
    policy = f"{{infer_roles: {infer}, clusters: [{{name: blue, controllers: [{controller}]}}]}}"
    result = explain(tagged().eks("blue"), *edits, policy=policy)
    assert (result.status, "Safe:" in result.out) == (doubted, not doubted)
    assert ("in a release before 2.13" in result.out, "would put it back" in result.out) == (doubted, restored)


@pytest.mark.parametrize(("others", "status"), [(["kops", "eks"], 1), (["eks", "eks"], 1), (["kops"], 0)])
def test_an_edit_may_not_hand_a_neighbours_subnet_to_a_teardown(explain, others, status):
    net = tagged().tag(PUBLIC, {BLUE: "shared"} | ({GREEN: "shared"} if len(others) > 1 else {}))
    for kind, name in zip(others, ("blue", "green"), strict=False):
        getattr(net, kind)(name)
    result = explain(net, "--set", f"subnet-pub-a:{BLUE}=owned", "--format", "json")
    harms = [(each["kind"], each["cluster"]) for each in result.json["effects"][0]["harms"]]
    assert (result.status, harms) == (status, [("deletable", "green")] * status)


@pytest.mark.parametrize(
    ("tags", "edit", "noted"),
    [({}, "--unset", True), ({}, "--set", False), ({KARPENTER_DISCOVERY: "blue"}, "--unset", False)],
)
def test_karpenter_nodes_in_a_subnet_without_the_usual_tag_cast_doubt_on_removals(explain, tags, edit, noted):
    net = tagged().tag("subnet-priv-a", {"pool": "a"} | tags).eks("blue")
    net.instance("priv-a", {BLUE: "owned", "karpenter.sh/nodepool": "default"})
    out = explain(net, edit, "subnet-priv-a:pool" if edit == "--unset" else "subnet-priv-a:team=a").out
    assert ("it may select by the tags that change" in out) is noted


def test_a_controller_that_a_cluster_only_might_run_fails_nothing_but_is_protected(explain):
    result = explain(bare().tag("subnet-pub-a", {ELB: "1"}).kops("blue"))
    assert (result.status, "FAILS" in result.out, "No sign of lbc" in result.out) == (0, False, True)
    result = explain(bare().kops("blue"), "--set", f"subnet-pub-a:{ELB}=1")
    assert (result.status, "if it runs that controller" in result.out, "May not be safe" in result.out) == (
        0,
        True,
        True,
    )


def test_safe_names_what_it_assumed(explain):
    out = explain(pending(), "--set", f"subnet-pub-b:{ELB}=1").out
    assert all(words in out for words in ("Safe:", "Controller 3.5 (lbc)", "default flags", "Not checked:"))


def test_karpenter_and_the_vpc_cni_read_edits_too(explain):
    net = tagged().tag(PRIVATE, {KARPENTER_DISCOVERY: "blue"}).eks("blue", nodes=["priv-a"])
    assert explain(net, "--unset", f"subnet-priv-a:{KARPENTER_DISCOVERY}").status == 1
    assert explain(net, "--set", f"subnet-priv-a:{CNI}=0").status == 1
    result = explain(net, "--set", f"subnet-pub-a:{CNI}=1")
    assert (result.status, "the VPC CNI also selects subnet-pub-a" in result.out) == (0, True)


@pytest.mark.parametrize("flag", ["--objects", "-f"])
def test_with_objects_any_tag_that_a_selector_reads_matters(explain, tmp_path, flag):
    net, edit = tagged().tag(PRIVATE, {"queue": "long"}).eks("blue").eks("green"), ("--unset", "subnet-priv-a:queue")
    (tmp_path / "class.yaml").write_text(NODE_CLASS)
    assert explain(net, *edit).status == 0
    result = explain(net, *edit, flag, tmp_path / "class.yaml", "--cluster", "green")
    assert (result.status, "cluster green: EC2NodeClass/batch would lose subnet-priv-a" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("holders", "subnet", "status"),
    [(PRIVATE, "subnet-pub-a", 1), (["subnet-pub-b"], "subnet-pub-a", 1), (["subnet-priv-b"], "subnet-priv-a", 0)],
    ids=str,
)
def test_karpenters_tag_is_not_safe_on_a_public_subnet_while_its_nodes_are_private(explain, holders, subnet, status):
    net = tagged().tag(holders, {KARPENTER_DISCOVERY: "blue"}).eks()
    result = explain(net, "--set", f"{subnet}:{KARPENTER_DISCOVERY}=blue")
    assert (result.status, "declare the tag" in result.out) == (status, False)


@pytest.mark.parametrize(("route", "status"), [("nat", 1), ("igw", 0)])
def test_an_edit_that_brings_a_warning_is_not_safe_and_kubetag_does_not_make_it(explain, route, status):
    """The subnet loses its zone to another, so no load balancer would move."""
    net = tagged().subnet("z-a", route, ODD).eks()
    result = explain(net, "--set", f"subnet-z-a:{ELB}=1")
    assert (result.status, "would bring a role-route-mismatch warning" in result.out) == (status, bool(status))
    assert ("subnet-z-a" in net.writes(declare("elb"))) is not bool(status)


def test_what_the_policy_excepts_is_said_and_fails_nothing(explain):
    policy = "exceptions: [{resource: blue, rule: discovery-fails}, {resource: blue, rule: cluster-tag-missing}]"
    net = tagged().eks("blue").eks("green")
    result = explain(net, "--set", f"subnet-pub-a:{GREEN}=shared", policy=policy)
    assert (result.status, "BREAKS blue" in result.out, "Safe:" in result.out) == (0, True, False)


def test_an_edit_is_not_safe_while_a_rule_could_not_run(explain):
    result = explain(pending().unreadable("SecurityGroups"), "--set", f"subnet-pub-b:{ELB}=1", "--format", "json")
    (effect,) = result.json["effects"]
    assert (result.status, effect["safe"], "SecurityGroups" in effect["unknown"]) == (2, False, True)
