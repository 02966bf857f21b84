"""What exactly the first fix changes, and that it is offered only where it is safe and works."""

import json
import shlex

import pytest

from kubetag import api
from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import BLUE, PRIVATE, PUBLIC, Network, tagged
from tests.kube.manifests import FACING, A, S, gateway, ingress, ingress_class, lbc, network, params, patched, service
from tests.kube.why.test_exposure import ELSEWHERE, OLD_CLASS, PUBLIC_DEFAULT, without_roles

NGINX = ingress_class("nginx", controller="k8s.io/ingress-nginx")
IN_PRIVATE = {"subnets": ",".join(PRIVATE)}


def edits(fix):
    return {edit.setting.name.removeprefix(S).removeprefix(A): edit.value for edit in fix.edits}


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([service({"scheme": "public"})], {"scheme": FACING}),
        ([service({"ip-address-type": "ipv6"})], {"ip-address-type": "dualstack"}),
        ([service({"ip-address-type": "Dual-Stack"})], {"ip-address-type": "dualstack"}),
        ([service({"ip-address-type": "IPv4"})], {"ip-address-type": "ipv4"}),
        ([service({"type": "external"}, cls=None)], {"nlb-target-type": "instance"}),
        ([service({"type": "external", "nlb-target-type": "IP"}, cls=None)], {"nlb-target-type": "ip"}),
        ([service({"internal": "yes"})], {"scheme": "internal"}),
        ([service({"subnets": "subnet-priv-a,subnet-gone"})], IN_PRIVATE),
        ([service({"scheme": FACING, "subnets": "subnet-pub-a,subnet-priv-b"})], {"subnets": ",".join(PUBLIC)}),
        (
            [service({"scheme": FACING, "subnets": "subnet-pub-a,subnet-gone", "eip-allocations": "a"})],
            {"subnets": PUBLIC[0]},
        ),
        ([service({"private-ipv4-addresses": "10.0.3.9"})], {"subnets": PRIVATE[1]}),
        ([service({"private-ipv4-addresses": "10.9.9.9"})], {}),
        ([service(IN_PRIVATE, cls=None)], {"internal": "true"}),
        ([ingress({"group.order": "-2000"}), ingress_class()], {"group.order": "-1000"}),
        ([ingress({"group.name": "***"}), ingress_class()], {"group.name": None}),
        ([ingress({"scheme": "internal"}, cls=None), NGINX], {"spec.ingressClassName": "alb"}),
        (
            [ingress({"scheme": FACING}, cls=None), ingress_class("edge", "edge"), params(scheme=FACING)],
            {"spec.ingressClassName": "edge"},
        ),
        (
            [
                *gateway(
                    "nlb", {"loadBalancerSubnets": [{"identifier": "subnet-gone", "privateIPv4Allocation": "10.0.2.9"}]}
                )
            ],
            {},
        ),
    ],
)
def test_the_first_fix_edits_exactly_this(answer, objects, expected):
    assert edits(answer(*objects, lbc()).fixes[0]) == expected


def test_auto_mode_gets_a_class_of_its_own_and_the_old_annotation_goes(answer):
    fix = answer(ingress({OLD_CLASS: "alb"}, cls=None), net=tagged().eks("blue", auto_mode=True)).fixes[0]
    assert edits(fix) == {"spec.ingressClassName": "auto-mode", OLD_CLASS: None}
    assert "controller: eks.amazonaws.com/alb" in fix.text


def test_the_class_annotation_is_corrected_to_the_controllers_own(answer):
    found = answer(ingress({OLD_CLASS: "alb"}, cls=None), lbc("3.5.0", "--ingress-class=edge"))
    assert edits(found.fixes[0]) == {OLD_CLASS: "edge"}


def test_a_field_is_patched_by_its_full_resource_and_a_wrong_key_is_removed(answer):
    selecting = params(subnets={"tags": {"Tier": ["apps"]}})
    net = network().tag(PRIVATE, {"tier": "apps"})
    (command,) = answer(ingress(), ingress_class(params="edge"), selecting, lbc(), net=net).fixes[0].commands()
    *words, patch = shlex.split(command)
    assert words == ["kubectl", "patch", "ingressclassparams.elbv2.k8s.aws/edge", "--type", "merge", "-p"]
    assert json.loads(patch) == {"spec": {"subnets": {"tags": {"Tier": None, "tier": ["apps"]}}}}


def test_no_command_edits_a_manifest_or_a_class_that_cannot_change(answer, survey):
    (manifest,) = api.why(survey([lbc()], [service({"scheme": "public"})])).answers
    for fix in (manifest.fixes[0], answer(service(cls="service.k8s.aws/alb"), lbc()).fixes[0]):
        assert fix.edits and not fix.commands()


def test_a_controller_that_looks_in_another_vpc_is_told_this_one(answer):
    for net in (network(), network().tag(PUBLIC, {ELB: None})):
        (fix,) = answer(service({"scheme": FACING}), lbc("2.7.1", "--aws-vpc-id=vpc-2"), net=net).fixes
        assert fix.text == "--aws-vpc-id=vpc-1\n"


def test_a_stopped_controller_blocks_and_is_the_first_fix_of_what_also_fails(answer):
    down = lbc(status={"unavailableReplicas": 1})
    for annotations in ({}, {"scheme": "public"}, {"subnets": "subnet-gone"}):
        found = answer(service(annotations), down)
        assert found.blockers[0].code == "controller-stopped" and "Scale it up" in found.fixes[0].summary


def member(scheme, cls="alb", **annotations):
    return ingress(
        {"group.name": "all", "scheme": scheme} | annotations if scheme else {"group.name": "all"}, "other", cls
    )


JOINING, UNWATCHED = ingress({"group.name": "all"}), lbc("3.5.0", ELSEWHERE, PUBLIC_DEFAULT)
PUBLIC_CLASS = [ingress_class("edge", "edge", default=True), params(scheme=FACING), lbc("3.5.0", ELSEWHERE)]


@pytest.mark.parametrize(
    ("objects", "exposes"),
    [
        ([JOINING, UNWATCHED], True),
        ([JOINING, member(None), UNWATCHED], True),
        ([JOINING, member("internal"), UNWATCHED], False),
        ([ingress({"scheme": "internal"}), UNWATCHED], False),
        ([JOINING, member(None, cls=None), *PUBLIC_CLASS], True),
        ([JOINING, ingress({"group.name": "all", OLD_CLASS: "alb"}, "other", None), *PUBLIC_CLASS], False),
        ([*gateway(own={"scheme": "internal"}), UNWATCHED], False),
        ([service({"type": "external"}, cls=None), UNWATCHED], True),
        (
            [*(ingress({"group.name": "all", "ip-address-type": each}, each) for each in ("ipv4", "dualstack")), lbc()],
            False,
        ),
    ],
)
def test_a_fix_is_said_to_expose_only_what_it_would(answer, objects, exposes):
    assert answer(*objects, ingress_class()).fixes[-1].exposes == exposes


@pytest.mark.parametrize(
    ("annotations", "doubted"),
    [
        ({"scheme": "Internal", "subnets": "subnet-gone"}, True),
        ({"private-ipv4-addresses": "10.0.2.9", "subnets": "subnet-gone"}, True),
        ({"subnets": "subnet-priv-a,subnet-gone"}, True),
        ({"subnets": "subnet-priv-a,subnet-pub-b"}, False),
        ({"type": "nlb", "subnets": "subnet-gone"}, False),
    ],
)
def test_the_ccm_keeps_internal_what_seems_meant_so(answer, annotations, doubted):
    fixes = answer(service(annotations, cls=None)).fixes
    assert any("internal" in edits(fix) or fix.exposes for fix in fixes) == doubted


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([service(IN_PRIVATE | {"scheme": FACING}), lbc()], {"scheme": "internal"}),
        ([service({"scheme": FACING}), lbc()], {}),
    ],
)
def test_what_asks_to_be_public_is_made_internal_only_in_subnets_that_it_chose(answer, objects, expected):
    net = Network().eks("blue").subnets({"priv-a": "nat", "priv-b": "nat"}, {INTERNAL_ELB: "1"})
    assert edits(answer(*objects, net=net).fixes[0]) == expected


def test_a_list_that_nothing_can_mend_is_pointed_at(answer):
    (fix,) = answer(service({"subnets": "subnet-gone"}), lbc(), net=Network().eks("blue")).fixes
    assert fix.summary.startswith(f"Correct {S}subnets on Service web/front")


def test_an_ingress_that_is_being_deleted_leaves_its_group(answer):
    leaving = patched(member("sideways"), {"metadata": {"deletionTimestamp": "2026-06-01T00:00:00Z"}})
    others = [ingress_class(), lbc()]
    assert [answer(*pair, *others).verdict for pair in ((leaving, JOINING), (JOINING, leaving))] == ["ignored", "works"]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([service({"scheme": FACING, "eip-allocations": "a,b"}), lbc("2.7.1")], {}),
        ([service({"eip-allocations": "a,b"}), lbc("2.7.1")], {"eip-allocations": None}),
    ],
)
def test_elastic_ips_go_with_the_tags_only_where_they_cannot_stay(answer, objects, expected):
    fix = answer(*objects, net=without_roles()).fixes[0]
    assert fix.changes and edits(fix) == expected


@pytest.mark.parametrize(
    ("annotations", "internal"), [({"scheme": "internal", "internal": "false"}, True), ({"internal": "false"}, False)]
)
def test_the_ccm_takes_over_with_the_scheme_that_the_lbc_would_have_given(answer, annotations, internal):
    assert ("internal" in edits(answer(service({"type": "nlb-ip"} | annotations, cls=None)).fixes[1])) == internal


def test_a_gateways_list_is_replaced_only_if_it_holds_no_addresses(answer):
    for more, edited in (({}, True), ({"eipAllocation": "a"}, False)):
        listed = [{"identifier": each} | more for each in ("subnet-pub-a", "subnet-priv-b")]
        fix = answer(*gateway("nlb", {"scheme": FACING, "loadBalancerSubnets": listed}), lbc()).fixes[0]
        assert bool(fix.edits) == edited


def test_of_two_default_classes_the_one_to_keep_exposes_nothing(answer):
    public = [ingress_class("edge", "edge", default=True), params(scheme=FACING)]
    (fix,) = answer(ingress(cls=None), *public, ingress_class("nginx", None, True, "nginx"), lbc()).fixes
    assert [edit.setting.holder.name for edit in fix.edits] == ["edge"]


def test_a_removal_is_pasted_as_kubectl_spells_it(answer):
    fix = answer(service({"eip-allocations": "a,b"}), lbc()).fixes[0]
    assert fix.commands() == [f"kubectl annotate service/front -n web {S}eip-allocations-"]
    assert fix.manifest() == f"# Service web/front: remove {S}eip-allocations\n"


def test_a_second_security_group_needs_its_own_fix_beside_that_of_the_subnets(answer):
    net = tagged().group("a", {BLUE: "owned"}).group("b", {BLUE: "owned"}).eks("blue", ["priv-a"], ["a", "b"])
    found = answer(service({"scheme": FACING, "subnets": "subnet-pub-a,subnet-priv-b"}), lbc(), net=net)
    assert [fix.kind for fix in found.fixes] == ["annotation", "advice"]
    assert found.fixes[1].summary == found.blockers[1].fix
