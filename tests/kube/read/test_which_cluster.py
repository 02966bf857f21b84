"""Whose the objects are, which of them are the controller, and what stands in for those that were not given."""

import pytest

from kubetag import api
from tests.builders import tagged
from tests.kube.manifests import S, gateway, ingress, ingress_class, lbc, made, network, patched, service

MIRRORED = lbc(image="registry.example.com/mirror/alb:v2.7.1")
LABELLED = patched(MIRRORED, {"metadata": {"labels": {"app.kubernetes.io/name": "aws-load-balancer-controller"}}})


def only(survey, **options):
    (found,) = api.why(survey, **options).answers
    return found


def with_second_vpc(net):
    net.snapshot["Vpcs"].append({"VpcId": "vpc-2"})
    return net


@pytest.mark.parametrize(
    ("deployment", "controller"),
    [(LABELLED, "lbc@2.7.1"), (MIRRORED, "None"), (patched(lbc(), {"spec": None}), "None")],
)
def test_a_renamed_image_is_the_controller_only_with_its_label(answer, deployment, controller):
    assert str(answer(service(), deployment).controller) == controller


@pytest.mark.parametrize(("owner", "controller"), [("provider-aws", "ccm@1.30.0"), ("cloud-provider-gcp", "ccm")])
def test_only_the_aws_cloud_controller_manager_gives_its_version(answer, owner, controller):
    manager = lbc(image=f"registry.k8s.io/{owner}/cloud-controller-manager:v1.30.0")
    assert str(answer(service(cls=None), manager).controller) == controller


def test_a_cluster_that_aws_does_not_show_is_in_the_vpc_that_its_controller_names(survey):
    assert (
        only(survey([service(), lbc("3.5.0", "--aws-vpc-id=vpc-1")], net=with_second_vpc(tagged()))).verdict == "works"
    )
    with pytest.raises(api.BadInput, match=r"could be in vpc-1 .* and vpc-2"):
        survey([service(), lbc()], net=with_second_vpc(tagged()))


def test_a_subnet_of_another_vpc_blocks_and_is_no_part_of_the_fix(answer):
    net = with_second_vpc(network()).subnet("far-a", "main", VpcId="vpc-2")
    found = answer(service({"subnets": "subnet-far-a"}), lbc(), net=net)
    assert [each.code for each in found.blockers] == ["other-vpc"] and "far" not in found.fixes[0].manifest()


def test_a_mistyped_name_is_refused_where_aws_shows_a_cluster(survey):
    with pytest.raises(api.BadInput, match="blue"):
        survey([service(), lbc()], cluster="bleu")


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({"objects": ["o"], "context": "c"}, "cannot be combined"),
        ({"objects": ["o"], "kubeconfig": "k"}, "cannot be combined"),
        ({"cluster": "blue"}, "so it needs"),
    ],
)
def test_sources_that_make_no_sense_together_are_refused(save, source, said):
    with pytest.raises(api.BadInput, match=said):
        api.read(snapshots=[save("account.json", network().snapshot)], objects=api.ObjectSource(**source))


@pytest.mark.parametrize(
    ("manifests", "entry", "verdict"),
    [
        ([service()], "", "works"),
        ([service()], "controllers: [ccm]", "blocked"),
        ([service()], "controllers: [lbc@2.3]", "blocked"),
        ([service(), lbc("2.3.0")], "", "blocked"),
        ([service({"additional-resource-tags": "team=a"})], "external_tags: [team]", "fails"),
        ([service(status={})], "", "works"),
        ([service(cls=None, type="ClusterIP")], "", "ignored"),
        ([ingress(cls="nginx")], "", "ignored"),
        ([ingress(cls="alb-edge")], "", "fails"),
        (gateway()[:1], "", "unknown"),
    ],
)
def test_manifests_alone_meet_the_install_that_they_or_the_policy_give(survey, manifests, entry, verdict):
    assert only(survey(None, manifests, policy=f"clusters: [{{name: blue, {entry}}}]")).verdict == verdict


def test_a_snapshots_objects_stay_under_manifests_and_give_way_to_newer_ones(survey, save):
    def stored(*objects):
        return survey(objects, net=network().eks("green"), cluster="blue").readings[0].snapshot

    def again(snapshot, **source):
        return api.read(snapshots=[save("again.json", snapshot)], objects=api.ObjectSource(**source))

    old, front = stored(lbc("2.7.1")), [save("front.json", service())]
    assert str(only(again(old, manifests=front)).controller) == "lbc@2.7.1"
    assert only(again(old, objects=front, cluster="blue")).verdict == "blocked"
    both = again(stored(service(), lbc()), objects=front, cluster="green")
    assert [only(both, cluster=name).verdict for name in ("blue", "green")] == ["works", "blocked"]
    for name, said in ((None, "choose with --cluster"), ("red", "no objects of red")):
        with pytest.raises(api.BadInput, match=said):
            api.why(both, cluster=name)


def test_a_manifest_keeps_the_group_that_its_ingress_is_in(survey):
    held = patched(
        ingress({"group.name": "all"}, "leaver"), {"metadata": {"finalizers": ["group.ingress.k8s.aws/all"]}}
    )
    cluster = [ingress({"group.name": "all"}), held, ingress_class(), lbc()]
    answers = api.why(survey(cluster, [ingress({"group.name": "all"}, "leaver", "alb-gone")])).answers
    assert {each.subject.name: each.verdict for each in answers} == {"leaver": "fails", "shop": "fails"}


@pytest.mark.parametrize(
    ("objects", "version", "effect"),
    [
        ([service(), lbc()], "2.3.0", "breaks"),
        ([service(), lbc("2.3.0")], "3.5.0", "starts-to-work"),
        ([service({"subnets": "subnet-gone"}), lbc()], "2.3.0", "still-fails"),
        (
            [
                service({"type": "nlb-ip"}, cls=None),
                lbc("3.5.0", "--aws-vpc-tags=a=b", status={"availableReplicas": 1}),
            ],
            "3.4.0",
            "breaks",
        ),
    ],
)
def test_another_version_is_judged_without_what_the_running_one_proves(survey, objects, version, effect):
    assert [each.effect for each in api.why(survey(objects), lbc_version=version).differences] == [effect]


@pytest.mark.parametrize(("namespace", "controller"), [("web", "lbc"), ("other", "ccm")])
def test_the_webhook_gives_a_new_service_its_class_only_in_the_namespaces_that_it_selects(
    survey, namespace, controller
):
    hook = {
        "name": "mservice.elbv2.k8s.aws",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    hooks = made("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "lbc", webhooks=[hook])
    assert only(survey([lbc(), hooks], [service(cls=None)])).controller.name == controller


def test_the_json_of_an_answer_has_null_for_what_it_lacks(survey):
    fails, ignored = api.why(
        survey([service({"subnets": "subnet-gone"}), service(name="db", cls="other"), lbc()])
    ).to_json()["workloads"]
    said = {
        "version": "3.5.0",
        "scheme": "internal",
        "scheme_from": "the controller's default",
        "subnets_from": f"its annotation {S}subnets",
    }
    assert said.items() <= fails.items() and "'subnet-gone' does not exist" in fails["message"]
    assert {ignored[key] for key in (*said, "message", "unknown")} == {None}
