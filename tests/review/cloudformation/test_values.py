"""Values that come from the account, and the edges of the intrinsic functions."""

import pytest

from tests.review.cloudformation.shop import deployed
from tests.review.cloudformation.test_expressions import named, naming

LOCAL = "-bos-1a"


@pytest.mark.parametrize(
    ("defaults", "expected"), [([], "a b c"), (["c", "b"], "b c"), (["b", LOCAL], "b"), ([LOCAL], "a b c")]
)
def test_get_azs_gives_the_ordinary_zones_with_a_default_subnet_or_else_all(judge, defaults, expected):
    account = deployed()
    account.snapshot["AvailabilityZones"] = [
        {"ZoneName": f"us-east-1{zone}", "ZoneType": "local-zone" if zone == LOCAL else "availability-zone"}
        for zone in ("c", LOCAL, "a", "b")
    ]
    for number, zone in enumerate(defaults):
        account.subnet(f"default-{number}", "main", AvailabilityZone=f"us-east-1{zone}", DefaultForAz=True)
    result = judge(naming({"Fn::Join": ["_", {"Fn::GetAZs": ""}]}), account=account)
    assert named(result) == ["_".join(f"us-east-1{zone}" for zone in expected.split())]
