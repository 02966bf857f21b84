"""`kubetag sync`, and what the functions and the commands then do."""

import json

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from kubetag.kube.model import kinds as k
from kubetag.kube.model.objects import Objects, objects_in
from kubetag.kube.read.source import KubeContext
from kubetag.sandbox.calls import CONSOLE
from kubetag.sandbox.network import Network
from kubetag.tags import ELB, INTERNAL_ELB
from tests.kube.manifests import FACING, lbc, node_class, service
from tests.service.rig import BLUE, DAY, HOUR, damage, healthy, open_rules, service_balancer, sweeps

BY_POOL, BY_ROLE = node_class({"pool": "a"}), node_class({INTERNAL_ELB: "1"})
ENFORCE, JSON = "mode: enforce", ("--format", "json")
SHARED = "{mode: enforce, clusters: [{name: blue, network: shared}]}"


@pytest.fixture
def sync(cli, tmp_path, monkeypatch):
    """From a file; or, given the kinds that are `denied`, from an API server."""

    def run(*objects, denied=None, **options):
        if denied is None:
            (tmp_path / "objects.json").write_text(json.dumps(list(objects)))
            return cli("sync", "--objects", "objects.json", "--cluster", "blue", *JSON, **options)
        listed = Objects(objects_in(objects, "the cluster"), denied), KubeContext("prod", "https://blue", "blue")
        monkeypatch.setattr("kubetag.kube.read.live.read_cluster", lambda *_: listed)
        return cli("sync", *JSON, **options)

    return run


def with_karpenter(stack):
    net = healthy(stack.aws)
    net.node("blue", net.subnets["private-a"], {"karpenter.sh/nodepool": "default", "eks:cluster-name": "blue"})
    return net


def gets_role(stack, net, subnet, key=INTERNAL_ELB):
    stack.sweep()
    stack.run(HOUR)
    return key in net.tags(subnet)


def words(stack):
    return " ".join(alert["text"] for alert in stack.alerts())


def test_manifests_meet_the_controller_that_was_synced(cli, deploy, sync, save):
    healthy(deploy(ENFORCE).aws)

    def version():
        return cli("why", "-f", save("new.json", service()), *JSON).json["workloads"][0]["version"]

    assert version() is None
    assert sync(lbc("2.7.1")).status == 0 and version() == "2.7.1"


def test_facts_permit_a_write_until_they_are_old_and_the_alert_says_so(cli, deploy, sync):
    stack = deploy("{mode: enforce, sync: {max_age: 2d}}")
    net = with_karpenter(stack)
    third = net.subnet("private-c", "c", "private")
    assert not gets_role(stack, net, third) and "has not seen its node classes" in words(stack)
    assert sync(lbc(), BY_POOL).status == 0 and gets_role(stack, net, third)

    def age():
        (cluster,) = cli("status", *JSON).json["clusters"]
        (check,) = (each for each in cli("doctor", *JSON).json["checks"] if each["check"] == "sync")
        return cluster["cluster"], cluster["age_seconds"], cluster["outdated"], check["status"]

    assert age() == ("blue", HOUR, False, "ok")
    stack.run(3 * DAY)
    assert age() == ("blue", 3 * DAY + HOUR, True, "gap") and "3 days ago, too old" in cli("status").out
    assert not gets_role(stack, net, net.subnet("private-d", "d", "private")) and "is too old" in words(stack)


@pytest.mark.parametrize("days", [0, 30])
def test_facts_forbid_at_any_age_in_the_functions_and_the_commands(cli, deploy, sync, days):
    stack = deploy("{mode: enforce, infer_roles: always}")
    net = with_karpenter(stack)
    third = net.subnet("private-c", "c", "private")
    assert cli("check", *JSON).json["changes"]
    sync(lbc(), BY_ROLE)
    stack.run(days * DAY)
    assert not gets_role(stack, net, third) and "EC2NodeClass/default would also select" in words(stack)
    assert cli("check", *JSON).json["changes"] == cli("apply", "--yes", *JSON, policy=ENFORCE).json["changes"] == []
    assert third not in cli("export", "cli").out


def test_a_selector_in_the_policy_holds_though_the_cluster_has_none_like_it(deploy, sync):
    selector = f"{{name: planned, terms: [{{tags: {{{INTERNAL_ELB}: ['1']}}}}]}}"
    stack = deploy(f"{{mode: enforce, clusters: [{{name: blue, selectors: [{selector}]}}]}}")
    net = with_karpenter(stack)
    sync(lbc(), BY_POOL)
    assert not gets_role(stack, net, net.subnet("private-c", "c", "private"))


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(("selector", "written"), [(BY_ROLE, False), (BY_POOL, True)])
def test_no_write_lets_a_node_class_into_another_vpc(deploy, sync, declared, selector, written):
    entry = ", subnets: [{match: {tags: {Tier: app}}, roles: [internal-elb]}]" if declared else ""
    stack = deploy(f"{{mode: enforce{entry}}}")
    with_karpenter(stack)
    sync(lbc(), selector)
    office = Network("office")
    subnets = [office.subnet(f"app-{zone}", zone, "private", {"Tier": "app"}) for zone in "ab"]
    office.eks("green")
    stack.hear(CONSOLE.cluster("CreateCluster", "green", office.vpc))
    stack.run(HOUR)
    assert [INTERNAL_ELB in office.tags(each) for each in subnets] == [written] * 2
    assert ("outside the cluster's own VPC" in words(stack)) is not written


def test_a_kind_that_is_denied_or_left_out_is_unknown_and_what_was_known_still_forbids(deploy, sync):
    stack = deploy()
    net = with_karpenter(stack)
    third = net.subnet("private-c", "c", "private")
    denied = sync(lbc(), denied=[k.EC2_NODE_CLASS])
    assert (denied.status, denied.json["unknown"]) == (2, [k.EC2_NODE_CLASS.resource])
    assert not gets_role(stack, net, third) and "could not read its node classes" in words(stack)
    assert sync(lbc(), BY_ROLE).json["selectors"]
    for again in (sync(lbc()), sync(lbc(), denied=[k.EC2_NODE_CLASS])):
        assert [each["name"] for each in again.json["selectors"]] == ["EC2NodeClass/default"]
    assert sync(lbc(), BY_POOL, denied=[]).json["unknown"] == [] and gets_role(stack, net, third)


def test_a_denied_kind_stops_no_routine_write(deploy, sync):
    stack = deploy()
    net = healthy(stack.aws)
    assert sync(denied=[k.DEPLOYMENT, k.GATEWAY]).json["controllers"] is None
    assert gets_role(stack, net, net.subnet("private-c", "c", "private"))


def test_what_could_not_be_read_is_unknown_and_the_policy_fills_it_in(cli, deploy, sync):
    healthy(deploy().aws)
    hidden = lbc("3.5.0", "--feature-gates=$(GATES)", "--external-managed-tags=$(KEYS)")
    hidden["spec"]["template"]["spec"]["containers"][0]["image"] = "aws-load-balancer-controller@sha256:" + "0" * 64
    stored = sync(hidden).json
    assert [each.partition(" of ")[0] for each in stored["unknown"]] == [
        "the version",
        "--feature-gates",
        "--external-managed-tags",
    ]
    assert (stored["controllers"][0]["controller"], stored["external_tags"]) == ("lbc", None)
    (cluster,) = cli("check", *JSON, policy="clusters: [{name: blue, controllers: [lbc@2.4.0]}]").json["clusters"]
    assert cluster["controllers"][0] == {
        "controller": "lbc",
        "version": "2.4.0",
        "source": "objects",
        "version_source": "policy",
    }


@pytest.mark.parametrize(("flags", "written"), [("", False), (", flags: [--cluster-name=blue]", True)])
def test_an_unread_cluster_name_may_be_any_until_the_policy_gives_it(deploy, sync, flags, written):
    stack = deploy(SHARED.replace("shared", f"shared{flags}"))
    net = healthy(stack.aws)
    sync(lbc(cluster="$(NAME)"))
    assert gets_role(stack, net, net.subnets["public-a"], BLUE) is written
    net.balancer("web", "network", [net.subnets["public-a"]], {"elbv2.k8s.aws/cluster": "edge"})
    stack.sweep()
    (orphan,) = (
        f for record in stack.table.records().values() for f, _ in record.open_findings() if f.cluster == "edge"
    )
    assert (orphan.severity, "delete it" in orphan.fix) == (("warning", True) if written else ("info", False))


def test_each_install_is_stored_with_its_own_flags(deploy, sync):
    stack = deploy(SHARED)
    net = healthy(stack.aws)
    edge = lbc(cluster="edge")
    edge["metadata"]["name"] = "edge"
    assert [each["flags"] for each in sync(lbc(), edge).json["controllers"]] == [["--cluster-name=edge"], [], []]
    assert not gets_role(stack, net, net.subnets["public-a"], BLUE)


def test_fixed_addresses_refuse_a_third_zone_but_not_the_return_of_a_second(deploy, sync):
    stack = deploy()
    net = healthy(stack.aws)
    sync(lbc(), service({"scheme": FACING, "eip-allocations": "a,b"}))
    net.untag(net.subnets["public-b"], ELB)
    assert gets_role(stack, net, net.subnets["public-b"], ELB)
    assert not gets_role(stack, net, net.subnet("public-c", "c", "public"), ELB)


def test_facts_go_with_their_cluster_or_when_asked(cli, deploy, sync):
    stack = deploy()
    net = healthy(stack.aws)
    sync(lbc())
    assert (cli("sync", "--forget", "green").status, cli("sync", "--forget", "blue").status) == (2, 0)
    assert stack.table.facts() == []
    sync(lbc())
    sweeps(stack, 1)
    assert len(stack.table.facts()) == 1
    net.aws.client("eks").delete_cluster(name="blue")
    sweeps(stack, 1)
    assert stack.table.facts() == []


def test_damaged_facts_are_reported_and_stop_their_vpc_until_the_next_sync(deploy, sync):
    stack = deploy()
    net = healthy(stack.aws)
    third = net.subnet("private-c", "c", "private")
    damage(stack, "cluster", f"{stack.aws.account}#{stack.aws.region}#{net.vpc}#blue")
    assert not gets_role(stack, net, third) and "state-unreadable" in open_rules(stack)
    sync(lbc())
    assert gets_role(stack, net, third) and open_rules(stack) == []


def test_with_no_deployment_it_says_so(bare, sync):
    result = sync(lbc())
    assert (result.status, "no deployment was found" in result.err) == (2, True)


def test_the_manuals_permissions_are_enough(deploy, sync, monkeypatch, pytestconfig):
    stack = deploy()
    with_karpenter(stack)
    page, real = (pytestconfig.rootpath / "docs/sync.md").read_text(), BaseClient._make_api_call

    def call(client, operation, params):
        if operation != "GetCallerIdentity" and f':{operation}"' not in page:
            raise ClientError({"Error": {"Code": "AccessDenied", "Message": operation}}, operation)
        return real(client, operation, params)

    with monkeypatch.context() as patch:
        patch.setattr(BaseClient, "_make_api_call", call)
        assert sync(lbc(), BY_POOL).status == 0
    assert [each.node_classes for each in stack.table.facts()] == [("karpenter",)]


@pytest.mark.parametrize(
    ("objects", "denied"), [([lbc()], [k.SERVICE]), ([service()], [k.DEPLOYMENT]), ([lbc()], None), ([service()], None)]
)
def test_fixed_addresses_outlast_a_sync_that_could_not_see_them(deploy, sync, objects, denied):
    healthy(deploy().aws)
    sync(lbc(), service({"scheme": FACING, "eip-allocations": "a,b"}))
    assert sync(*objects, denied=denied).json["fixed_addresses"]
    assert not sync(lbc(), denied=[]).json["fixed_addresses"]


def test_age_does_not_bring_back_a_pin_that_the_cluster_contradicted(deploy, sync):
    entry = "{name: blue, pinned: [shop/web]}"
    stack = deploy(
        f"{{mode: enforce, clusters: [{entry}], subnets: [{{match: {{tags: {{Tier: edge}}}}, roles: [elb]}}]}}"
    )
    net = healthy(stack.aws)
    service_balancer(net, "web")
    sync(lbc(), service(name="web", namespace="shop", cls=None))
    stack.run(30 * DAY)
    assert not gets_role(stack, net, net.subnet("edge-a", "a", "public", {"Tier": "edge"}, "subnet-00000000"), ELB)


def test_a_new_cluster_inherits_no_permission_from_its_namesake(deploy, sync):
    stack = deploy()
    net = with_karpenter(stack)
    sync(lbc(), BY_POOL)
    net.aws.client("eks").delete_cluster(name="blue")
    net.eks("blue")
    assert not gets_role(stack, net, net.subnet("private-c", "c", "private"))


def test_a_role_that_a_node_class_goes_by_is_restored(deploy, sync):
    stack = deploy()
    net = with_karpenter(stack)
    sync(lbc(), BY_ROLE)
    stack.sweep()
    net.untag(net.subnets["private-b"], INTERNAL_ELB)
    assert gets_role(stack, net, net.subnets["private-b"])
