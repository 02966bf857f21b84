"""**Finds** a subnet with fewer than 8 free addresses that holds a cluster's live load balancer.

**Breaks:** an ALB or classic load balancer cannot scale or replace its nodes, and ELB puts no new one there.

**Fix:** free some addresses, which the VPC CNI often holds, or give load balancers subnets of their own.
"""

from collections.abc import Iterator

from kubetag.controllers.blockers import is_full
from kubetag.controllers.placement import MIN_FREE_ADDRESSES
from kubetag.estate.model import BALANCERS, NETWORK
from kubetag.findings import Finding
from kubetag.rules.base import Context, Rule

NAME = "lb-subnet-full"


def check(context: Context) -> Iterator[Finding]:
    live = [each for cluster in context.clusters for each in context.balancers_of(cluster)]
    for subnet in filter(is_full, context.vpc.subnets):
        if not (balancers := [each for each in live if subnet.id in each.subnets]):
            continue
        ids = tuple(balancer.id for balancer in balancers)
        # A network load balancer keeps its one address in each zone, however it grows.
        scales = any(balancer.kind in ("alb", "classic") for balancer in balancers)
        yield Finding(
            NAME,
            subnet.id,
            (subnet.id, *ids),
            f"{subnet.label}, which holds {context.named(ids)}, has too few free addresses: "
            f"{subnet.free_ips}, where load balancers need {MIN_FREE_ADDRESSES}.",
            "Without addresses it cannot scale or replace its nodes, and clients may get errors or time out."
            if scales
            else "It keeps running, but if its Service is recreated, ELB refuses the subnet or the zone is left out.",
            "Free some addresses, for instance by lowering the VPC CNI's warm targets; or move the load balancers to "
            "subnets of their own.",
            related=ids,
        )


RULE = Rule(NAME, check, NETWORK | BALANCERS, follows_nodes=True)
