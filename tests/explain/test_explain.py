"""`explain`: where new load balancers would go."""

import pytest

from kubetag import api
from kubetag.explain.command import explain as explain_survey
from kubetag.sandbox.shop import build_shop
from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import GREEN, Network, bare, blackholed, lbc_tags, tagged
from tests.explain.snapshots import NODE_CLASS, copies, pending, saved


def test_a_pending_alb_gets_its_error_a_verdict_for_each_subnet_and_a_fix(explain):
    result = explain(pending(), "blue")
    facing = result.out.partition("A new internal")[0]
    assert result.status == 1
    assert "FAILS  ALB (lbc): couldn't auto-discover subnets: subnets count less than minimal" in facing
    assert all(f"  subnet-{name}  " in facing for name in ("pub-a", "pub-b", "priv-a", "priv-b"))
    assert f"--resources subnet-pub-b --tags Key={ELB},Value=1" in facing
    assert "Controller 3.5 (lbc)" in result.out
    assert "IngressClassParams" in result.out


def test_kinds_with_one_answer_share_a_line_and_ipv4_vpcs_see_nothing_of_dual_stack(explain):
    result = explain(tagged().eks("blue"))
    assert result.status == 0
    assert "works  ALB and NLB (lbc), Classic or NLB (ccm): subnet-pub-a, subnet-pub-b" in result.out
    assert "dual-stack" not in result.out


def test_dual_stack_is_shown_once_the_vpc_has_ipv6(explain):
    out = explain(tagged().eks("blue").subnet("pub-c", "igw", {ELB: "1"}, ipv6=True)).out
    assert "FAILS  dual-stack ALB (lbc)" in out
    assert "lbc dual-stack: no IPv6 block" in out


def test_a_private_vpc_is_not_at_fault_for_having_no_public_subnet(explain):
    result = explain(Network().subnets({"priv-a": "nat", "priv-b": "nat"}).eks("blue"))
    assert (result.status, "no usable public subnet" in result.out) == (0, True)


def test_json_names_the_controller_and_its_version_apart(explain):
    policy = "clusters: [{name: blue, controllers: [lbc@2.12.0, ccm, auto-mode]}]"
    data = explain(pending(), "--format", "json", policy=policy).json
    versions = {(each["controller"], each["version"]) for each in data["placements"]}
    assert versions == {("lbc", "2.12.0"), ("ccm", "1.35"), ("auto-mode", None)}
    assert len(data["placements"]) == 8 + 2 + 8
    assert (data["placements"][0]["error"], data["placements"][0]["subnets"]) == ("too-few-zones", [])
    assert all(len(each["verdicts"]) == 4 for each in data["placements"])
    assert data["fixes"][0]["changes"] == [{"resource": "subnet-pub-b", "key": ELB, "old": None, "new": "1"}]


@pytest.mark.parametrize("name", ["bleu", "BLUE", "arn:aws:eks:us-east-1:123456789012:cluster/blue"])
def test_an_unknown_cluster_gets_the_nearest_name_and_how_to_declare_it(explain, name):
    result = explain(pending(), name)
    assert (result.status, result.out) == (2, "")
    assert "Did you mean 'blue'?" in result.err
    assert "clusters: [{name: NAME, vpc: VPC}]" in result.err


def test_unread_route_tables_give_an_error_and_no_guess(explain):
    result = explain(pending().unreadable("RouteTables"), "--format", "json")
    assert (result.status, result.json["placements"]) == (2, [])
    assert "RouteTables could not be read" in result.err


def test_a_snapshot_without_load_balancers_says_what_the_gate_could_not_see(explain):
    net = pending()
    del net.snapshot["LoadBalancers"]
    assert "The snapshot has no LoadBalancers" in explain(net).out


@pytest.mark.parametrize("blind", [False, True])
def test_what_hides_whether_the_internet_can_reach_a_subnet_is_named(explain, blind):
    net = tagged().eks("blue")
    if blind:
        net.snapshot |= {"RouteTables": [], "SdkLacks": ["inbound-blocking"]}
    out = explain(net).out
    assert ("No route table is visible for subnet-priv-a" in out, "SDK was too old" in out) == (blind, blind)


def test_a_subnet_that_drops_inbound_connections_blocks_only_internet_facing_load_balancers(explain):
    net = tagged().subnet("x-c", "igw", {ELB: "1"}, NetworkFirewallConnectivityType="outbound-only").eks("blue")
    result = explain(net)
    facing, _, internal = result.out.partition("A new internal")
    assert (result.status, "works" in facing, "BLOCKED" in internal) == (1, False, False)
    assert "has role/elb, but it drops inbound connections" in facing


def test_a_name_is_explained_in_every_account_and_region_that_has_it(cli, tmp_path):
    path = saved(tmp_path, copies(pending(), 2), copies(pending(), 1, "210987654321", "eu-west-1"))
    data = cli("explain", "blue000", "--snapshot", path, "--format", "json").json
    assert [fix["commands"][0].split()[-1] for fix in data["fixes"]] == ["us-east-1", "eu-west-1"]


def test_many_clusters_are_listed_without_verdicts_and_summed_up(cli, tmp_path):
    out = cli("explain", "--snapshot", saved(tmp_path, copies(pending(), 5))).out
    assert "5 clusters; a new load balancer fails or is blocked for blue000" in out
    assert " won " not in out


def test_escape_codes_in_a_name_are_shown_and_not_obeyed(explain):
    assert r"(\x1b[2J[red]x)" in explain(pending().tag("subnet-pub-a", {"Name": "\x1b[2J[red]x"})).out


def test_a_live_account_is_explained_and_previewed_and_left_as_it_was(cloud, cli):
    shop = build_shop()
    subnet = shop.subnets["shop-public-b"]
    assert "BREAKS blue" in cli("explain", "--unset", f"{subnet}:{ELB}").out
    assert "storefront" in cli("teardown", "blue").out
    assert shop.tags(subnet)[ELB] == "1"


@pytest.mark.parametrize(("free", "status"), [(7, 1), (8, 0)])
def test_a_blocked_placement_does_not_work_and_keeps_the_controllers_own_error(explain, free, status):
    net = tagged().subnet("pub-c", "igw", {ELB: "1"}, free=free).eks("blue")
    result = explain(net)
    assert (result.status, "BLOCKED Classic or NLB (ccm)" in result.out) == (status, bool(status))
    blocked = [each for each in explain(net, "--format", "json").json["placements"] if each["blockers"]]
    found = {(each["controller"], each["error"], *each["blockers"][0]["resources"]) for each in blocked}
    assert found == ({("ccm", None, "subnet-pub-c")} if status else set())


@pytest.mark.parametrize(("nodes", "missed"), [(["priv-a", "priv-c"], ["us-east-1c"]), (["priv-a"], [])])
def test_a_placement_that_works_names_the_zones_with_nodes_that_it_misses(explain, nodes, missed):
    net = tagged().subnet("priv-c", "nat", {INTERNAL_ELB: "1"}).eks("blue", nodes=nodes)
    result = explain(net)
    assert (result.status, result.out.count("no traffic to the nodes in us-east-1c")) == (0, len(missed))
    placements = explain(net, "--format", "json").json["placements"]
    found = {each["scheme"]: each["missed_zones"] for each in placements if not each["dualstack"]}
    assert found == {"internet-facing": missed, "internal": []}


def test_the_commands_of_one_fix_stop_at_the_first_that_fails(explain):
    net = bare().tag("subnet-pub-a", {GREEN: "shared"}).eks("blue")
    out = explain(net, "blue", policy="clusters: [{name: blue, controllers: [lbc@2.12]}]").out
    commands = [line for line in out.partition("A new internal")[0].splitlines() if "create-tags" in line]
    assert [line.endswith(" &&") for line in commands] == [True, False]


@pytest.mark.parametrize(("controller", "said"), [("lbc", True), ("lbc@2.13", False)])
def test_a_placement_that_works_only_by_routes_says_which_releases_fail(explain, controller, said):
    out = explain(bare().eks("blue"), policy=f"clusters: [{{name: blue, controllers: [{controller}]}}]").out
    assert ("lbc goes by route tables" in out, "those before 2.13 fail" in out) == (True, said)


def test_an_old_controllers_dual_stack_pick_is_a_fault_only_in_a_vpc_with_ipv6(explain):
    old = "clusters: [{name: blue, controllers: [lbc@2.12.0]}]"
    assert explain(tagged().eks("blue"), policy=old).status == 0
    result = explain(tagged().eks("blue").subnet("six-a", "igw", {ELB: "1"}, ipv6=True), policy=old)
    assert (result.status, "BLOCKED dual-stack ALB and dual-stack NLB" in result.out) == (1, True)


def test_the_output_says_where_each_controller_and_version_came_from(explain):
    net = tagged().eks("blue", version="1.31").balancer("web", lbc_tags(), kind="network")
    assert "lbc 3.5 (from a live load balancer; version assumed), ccm 1.31 (from EKS)" in explain(net).out
    policy = "clusters: [{name: blue, controllers: [lbc@2.13.0]}]"
    data = explain(net, "--format", "json", policy=policy).json
    assert {(each["source"], each["version_source"]) for each in data["placements"]} == {("policy", "policy")}
    assert not any("3.5" in each for each in data["assumptions"])


def test_objects_without_a_load_balancer_controller_say_that_none_runs(explain, tmp_path):
    (tmp_path / "class.yaml").write_text(NODE_CLASS)
    result = explain(pending(), "--objects", tmp_path / "class.yaml")
    assert (result.status, "lbc" in result.out, "--context" in result.out) == (0, False, False)


def test_the_library_gives_values_and_prints_nothing(tmp_path, capsys):
    survey = api.read(snapshots=[saved(tmp_path, pending().snapshot)])
    (blue,) = explain_survey(survey, "blue").explanations
    assert [change.resource for fix in blue.fixes.values() for change in fix.changes] == ["subnet-pub-b"]
    assert explain_survey(survey, sets=[f"subnet-pub-b:{ELB}=1"]).effects[0].safe
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("table", "status"), [("igw", 1), ("nat", 0)])
def test_a_blackhole_blocks_only_an_internet_facing_load_balancer(explain, table, status):
    result = explain(blackholed(tagged().eks(), table))
    assert (result.status, "default route is a blackhole" in result.out) == (status, bool(status))
