"""Which scheme a subnet's routes plainly suit. Stricter than the controllers' own test, because writes rest on it."""

from kubetag.estate.model import Exit, Reach, Scheme, SdkFeature, Vpc
from kubetag.tags import ELB, INTERNAL_ELB

ROLE_OF = {Scheme.INTERNET_FACING: ELB, Scheme.INTERNAL: INTERNAL_ELB}


def plain_schemes(vpc: Vpc) -> dict[str, Scheme]:
    """The scheme of each subnet that is plainly routed for one."""
    firewalled = any(table.firewalled for table in vpc.tables)
    isolated = all(table.exit is Exit.NONE for table in vpc.tables)
    inbound_known = SdkFeature.INBOUND not in vpc.read.sdk_lacks
    schemes = {}
    for subnet in vpc.subnets:
        table = subnet.table
        if table is None:
            continue
        if subnet.reach is Reach.OPEN and not firewalled and inbound_known:
            schemes[subnet.id] = Scheme.INTERNET_FACING
        elif not table.public and (table.exit is Exit.PRIVATE or isolated):
            schemes[subnet.id] = Scheme.INTERNAL
    return schemes
