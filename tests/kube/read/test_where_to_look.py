"""The account and region that are read for an EKS context."""

import pytest

from kubetag import api
from tests.builders import ACCOUNT, policy_of
from tests.kube.read.test_live import server  # noqa: F401
from tests.kube.server import kubeconfig

MEMBER = "222222222222"
COVERED = f"accounts: ['{MEMBER}']"


class Started(Exception):
    """Has the places that were about to be read."""


@pytest.fixture
def places(server, cloud, save, monkeypatch):  # noqa: F811
    def stop(scope, *_):
        raise Started(scope.places())

    def read(account, only_this_cluster, policy="", **named):
        config = save("config", kubeconfig(server.url, cluster=f"arn:aws:eks:eu-west-1:{account}:cluster/blue"))
        source = api.ObjectSource(kubeconfig=config, only_this_cluster=only_this_cluster)
        with pytest.raises(Started) as started:
            api.read(policy_of(policy), objects=source, **named)
        return started.value.args[0]

    monkeypatch.setattr("kubetag.survey.scope.Scope.survey", stop)
    return read


@pytest.mark.parametrize(
    ("only_this_cluster", "options", "region"),
    [
        (True, {"policy": "regions: [us-west-2]"}, "eu-west-1"),
        (True, {"regions": ["us-west-2"]}, "us-west-2"),
        (False, {}, "eu-west-1"),
        (False, {"policy": "regions: [us-west-2]"}, "us-west-2"),
    ],
)
def test_its_region_gives_way_to_a_named_one_and_in_a_check_to_the_policy(places, only_this_cluster, options, region):
    assert places(ACCOUNT, only_this_cluster, **options) == [(ACCOUNT, region)]


@pytest.mark.parametrize(
    ("only_this_cluster", "options", "accounts"),
    [(True, {}, {MEMBER}), (True, {"accounts": [ACCOUNT]}, {ACCOUNT}), (False, {}, {ACCOUNT, MEMBER})],
)
def test_its_account_is_read_alone_only_for_a_question_about_it(places, only_this_cluster, options, accounts):
    assert {account for account, _ in places(MEMBER, only_this_cluster, COVERED, **options)} == accounts
