"""Nothing in the files is passed over: patches, second versions of an object, lists, and values of the wrong type."""

import copy

import pytest
import yaml

from tests.builders import PRIVATE
from tests.kube.manifests import S, gateway, ingress, ingress_class, lbc, made, node_class, params, patched, service

GOOD, BAD = service({"subnets": ",".join(PRIVATE)}), service({"subnets": "subnet-gone"})
LABEL = patched(made("v1", "Service", "front", "web"), {"metadata": {"labels": {"team": "a"}}})
BREAKING = made("v1", "Service", "front", "web", {S + "subnets": "subnet-gone"})
POINTER = "/metadata/annotations/" + S.replace("/", "~1") + "subnets"
SERVICES = {"kind": "Service"}


@pytest.fixture
def why(run, tmp_path):
    """On a folder of these files, or on one path in it."""

    def command(files, path=".", **options):
        for name, document in files.items():
            (tmp_path / "app" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "app" / name).write_text(yaml.safe_dump(document))
        return run("why", "-f", tmp_path / "app" / path, "-o", "json", **options)

    return command


def overlaid(base, patch=None, folder="live", **fields):
    return {
        "base/service.yaml": base,
        "base/kustomization.yaml": {"resources": ["service.yaml"]},
        f"{folder}/kustomization.yaml": {"resources": ["../base"], **fields},
        f"{folder}/patch.yaml": patch,
    }


def inline(patch, **target):
    return {"patches": [{"patch": yaml.safe_dump(patch), **({"target": target} if target else {})}]}


def operation(path, op="replace"):
    return [{"op": op, "path": path, "value": "x"}]


@pytest.mark.parametrize("folder", ["a-first", "live"])
@pytest.mark.parametrize(
    ("patch", "fields"),
    [
        (LABEL, {"patches": [{"path": "patch.yaml"}]}),
        (LABEL, {"patchesStrategicMerge": ["patch.yaml"]}),
        (operation("/spec/ports/0/name"), {"patchesJson6902": [{"path": "patch.yaml", "target": SERVICES}]}),
        (None, inline(operation("/spec/type"), kind="Deployment")),
        (None, {"commonAnnotations": {"team": "a"}, "images": [{"name": "app", "newTag": "2"}]}),
        (None, {"replacements": [{"targets": [{"select": {"kind": "Job"}}]}]}),
    ],
)
def test_the_base_is_judged_where_the_overlay_changes_nothing_that_is_read(why, folder, patch, fields):
    assert [why(overlaid(base, patch, folder, **fields)).status for base in (GOOD, BAD)] == [0, 1]


@pytest.mark.parametrize(
    ("patch", "fields", "said"),
    [
        (BREAKING, {"patches": [{"path": "patch.yaml"}]}, "the patch patch.yaml may change how a Service is judged"),
        (LABEL | {"$patch": "delete"}, {"patchesStrategicMerge": ["patch.yaml"]}, "the patch patch.yaml"),
        (None, {"patchesStrategicMerge": [yaml.safe_dump(BREAKING)]}, "an inline patch"),
        (operation(POINTER), {"patchesJson6902": [{"path": "patch.yaml", "target": SERVICES}]}, "the patch"),
        (None, inline(operation("/metadata/annotations", "remove"), kind="Service"), "an inline patch"),
        (None, inline(operation("/spec/type"), name="front"), "an inline patch"),
        (None, inline(BREAKING | {"kind": "Any"}, kind="Serv.*"), "an inline patch"),
        (None, {"patches": [{"path": "../../elsewhere.yaml"}]}, "is not among the files"),
        (None, {"commonAnnotations": {S + "scheme": "x"}}, "commonAnnotations"),
        (None, {"replacements": [{"targets": [{"select": SERVICES}]}]}, "a replacement"),
        (None, {"helmCharts": [{"name": "app"}]}, "helmCharts"),
        (None, {"components": ["https://example.com/app"]}, "components[0] is not among the files"),
    ],
)
def test_an_overlay_that_changes_what_is_read_has_to_be_built(why, patch, fields, said):
    result = why(overlaid(GOOD, patch, **fields))
    assert result.status == 2 and said in result.err and "kubectl kustomize" in result.err


def test_an_overlay_without_its_base_is_not_an_empty_pass(why):
    result = why(overlaid(BAD), "live")
    assert result.status == 2 and "resources[0] is not among the files" in result.err


def test_a_new_image_counts_only_for_a_controller(why):
    images = {"images": [{"name": "app", "newTag": "2"}]}
    assert [why(overlaid(base, **images)).status for base in ([GOOD], [GOOD, lbc()])] == [0, 2]


def test_each_overlay_puts_the_base_in_its_own_namespace(why):
    files = overlaid(GOOD, folder="dev", namespace="dev") | overlaid(GOOD, folder="live", namespace="live")
    result = why(files, objects=[lbc("3.5.0", "--watch-namespace=live")])
    assert [(each["namespace"], each["verdict"]) for each in result.json["workloads"]] == [
        ("dev", "blocked"),
        ("live", "works"),
    ]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("versions", "said"),
    [
        ([BAD, LABEL], "Service web/front differs from the one in"),
        ([service(namespace=None), BREAKING], "Service web/front has no spec"),
        ([BAD, GOOD], "Service web/front differs from the one in"),
        ([BAD, LABEL | {"spec": {"ports": []}}], "differs from the one in"),
        ([params(scheme="internal"), params()], "IngressClassParams edge differs"),
    ],
)
def test_no_version_of_an_object_shadows_another(why, versions, said, order):
    result = why(dict(zip(("a.yaml", "b.yaml"), versions[::order], strict=True)))
    assert result.status == 2 and said in result.err


@pytest.mark.parametrize(("manifest", "status"), [(GOOD, 0), (BAD, 1)])
def test_the_same_object_twice_is_judged_once(why, manifest, status):
    result = why({"a.yaml": manifest, "b.yaml": patched(manifest, LABEL)})
    assert (result.status, len(result.json["workloads"])) == (status, 1)


def listed(kind, *items, version="v1"):
    return {"apiVersion": version, "kind": kind, "items": list(items)}


@pytest.mark.parametrize(
    "wrap",
    [
        *(lambda item, kind=kind: listed(kind, item) for kind in ("list", "LIST", "Lists", "servicelist", "Services")),
        lambda item: listed("ServiceList", patched(item, {"apiVersion": None, "kind": None})),
        lambda item: listed("List", listed("list", [listed("ServiceList", item)])),
        lambda item: listed("Bundle", item, version="example.com/v1"),
    ],
)
def test_a_list_of_any_kind_is_unpacked(judge, wrap):
    assert [judge(wrap(each)).status for each in (GOOD, BAD)] == [0, 1]


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (listed("List") | {"items": BAD}, "must be a list"),
        ({"apiVersion": "v1", "kind": "List", "Items": [BAD]}, "must have `items`"),
        ({"apiVersion": "v1", "kind": "ServiceList", "item": [BAD]}, "must have `items`"),
        (listed("List", patched(ingress(), {"apiVersion": None})), "whose apiVersion is networking.k8s.io/v1"),
        (BAD | {"apiVersion": "apps/v1"}, "whose apiVersion is v1"),
    ],
)
def test_what_would_hide_an_object_is_refused(judge, document, said):
    result = judge(document)
    assert result.status == 2 and said in result.err


def test_an_empty_list_and_another_group_s_namesake_pass(judge):
    strangers = (
        made("networking.istio.io/v1", "Gateway", "x"),
        listed("AllowList", "10.0.0.0/8", version="example.com/v1"),
    )
    assert judge(listed("List"), listed("List") | {"items": None}, *strangers).status == 0


def with_each_value(value, wrong):
    """Copies, each with one value replaced; and the keys that lead to it."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for inner, path in ((wrong, ()), *with_each_value(value[key], wrong)):
            changed = copy.copy(value)
            changed[key] = inner
            yield changed, (key, *path)


def only_read(document, spec):
    return document | {"spec": spec}


CONTAINER = {"image": "aws-load-balancer-controller:v3.5.0", "args": ["--x"], "env": [{"name": "A", "value": "b"}]}
READ = [
    patched(only_read(GOOD, {"type": "LoadBalancer"}), LABEL),
    only_read(ingress({"scheme": "internal"}), {"ingressClassName": "alb"}),
    ingress_class(params="edge"),
    params(group={"name": "all"}, subnets={"tags": {"tier": ["web"]}}),
    *gateway(own={"loadBalancerSubnets": [{"identifier": "subnet-priv-a"}]}),
    node_class({"tier": "web"}),
    only_read(lbc(), {"template": {"spec": {"containers": [CONTAINER]}}}),
]


@pytest.mark.parametrize("wrong", [False, 1.5])
@pytest.mark.parametrize("document", READ, ids=lambda each: each["kind"])
def test_a_value_of_the_wrong_type_is_refused_by_name(judge, document, wrong):
    for changed, path in with_each_value(document, wrong):
        assert_refused(judge(changed), path)


@pytest.mark.parametrize("wrong", [False, 1.5])
def test_so_is_one_in_a_kustomization(why, wrong):
    kustomization = {"resources": ["a.yaml"], "namespace": "web", **inline(LABEL, kind="Service")}
    for changed, path in with_each_value(kustomization, wrong):
        assert_refused(why({"a.yaml": GOOD, "kustomization.yaml": changed}), path)


def assert_refused(result, path):
    field = next(key for key in reversed(path) if isinstance(key, str))
    assert result.status == 2 and field in result.err and "Traceback" not in result.err, path
