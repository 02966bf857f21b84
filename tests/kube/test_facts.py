"""What a cluster's objects add to the policy, which is all that the gate knows of them."""

import pytest

from tests.builders import ACCOUNT, PRIVATE, REGION
from tests.kube.manifests import ingress, ingress_class, lbc, service

LISTED, BROKEN = {"subnets": ",".join(PRIVATE)}, {"subnets": ",".join(PRIVATE), "scheme": "sideways"}


@pytest.fixture
def learnt(survey):
    return lambda *arguments, **options: survey(*arguments, **options).policy.cluster_entry(
        "blue", ACCOUNT, REGION, "vpc-1"
    )


@pytest.mark.parametrize(
    ("of_service", "of_ingress", "pinned"),
    [(LISTED, LISTED, True), (LISTED, {}, False), ({}, LISTED, False), (LISTED, BROKEN, False), ({}, {}, False)],
)
def test_a_name_that_a_service_and_an_ingress_share_is_pinned_only_if_both_are(learnt, of_service, of_ingress, pinned):
    objects = [lbc(), ingress_class(), service(of_service), ingress(of_ingress, "front"), service(LISTED, "back")]
    assert learnt(objects).pinned == ("web/back", "web/front")[: 1 + pinned]
