import json

import pytest

from kubetag import api
from tests.builders import policy_of
from tests.kube.manifests import network, patched


@pytest.fixture
def save(tmp_path):
    """`save(name, JSON)` gives the file."""

    def write(name, data):
        (tmp_path / name).write_text(json.dumps(data))
        return tmp_path / name

    return write


@pytest.fixture
def survey(save):
    """Of a cluster's objects, or None if it is not read, and of manifests."""

    def read(objects, manifests=None, net=None, policy="", **source):
        files = {
            name: [save(f"{name}.json", {"apiVersion": "v1", "kind": "List", "items": items})]
            for name, items in (("objects", objects), ("manifests", manifests))
            if items is not None
        }
        snapshot = save("account.json", (net or network()).snapshot)
        return api.read(policy_of(policy), snapshots=[snapshot], objects=api.ObjectSource(**files, **source))

    return read


@pytest.fixture
def answer(survey):
    """For the first of the objects."""

    def ask(*objects, **options):
        first = objects[0]
        name = f"{first['kind']}/{first['metadata']['name']}"
        (found,) = api.why(survey(objects, **options), name, first["metadata"].get("namespace")).answers
        return found

    return ask


@pytest.fixture
def after_fix(answer):
    """The answer once the edits of the first fix have been made."""

    def ask(*objects, **options):
        edits = answer(*objects, **options).fixes[0].edits
        assert edits
        objects = list(objects)
        for edit in edits:
            names = [(each["kind"], each["metadata"]["name"]) for each in objects]
            n = names.index((edit.setting.holder.kind.name, edit.setting.holder.name))
            objects[n] = patched(objects[n], edit.patch)
        return answer(*objects, **options)

    return ask


@pytest.fixture
def judge(run, save):
    """`why -f` on these manifests, as JSON unless another `output` is given."""

    def command(*manifests, output="json", **options):
        return run("why", "-f", save("manifests.json", list(manifests)), "-o", output, **options)

    return command


@pytest.fixture
def run(cli, save):
    """Runs a command on a snapshot, with these objects as the cluster."""

    def command(*words, objects=None, net=None, **options):
        given = [] if objects is None else ["--objects", save("objects.json", objects)]
        return cli(*words, "--snapshot", save("account.json", (net or network()).snapshot), *given, **options)

    return command
