"""When an update replaces a resource, and what becomes of the old one."""

import pytest

from kubetag.tags import ELB
from tests.review.cloudformation.shop import NET
from tests.review.terraform.recorded import worse

UNTAGGED = NET.tag(["PubB"], ELB, None).without("PubBLink")


@pytest.mark.parametrize(
    ("policies", "deleted"),
    [
        ({}, True),
        ({"UpdateReplacePolicy": "Delete"}, True),
        ({"DeletionPolicy": "Retain"}, True),
        ({"UpdateReplacePolicy": "Retain"}, False),
    ],
)
def test_a_replaced_subnet_stays_only_by_its_update_replace_policy(judge, policies, deleted):
    result = judge(UNTAGGED.set("PubB", CidrBlock="10.0.9.0/24").mark("PubB", **policies), previous=UNTAGGED)
    assert ("discovery-fails" in worse(result)) == deleted
