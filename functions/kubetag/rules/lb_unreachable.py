"""**Finds** a cluster's internet-facing load balancer in a subnet that the internet cannot reach. If the subnet has
`elb`, `role-route-mismatch` reports it instead.

**Breaks:** clients that get its address in that zone time out.

**Fix:** name public subnets in the annotation, or recreate the Service or Ingress.
"""

from collections.abc import Iterator

from kubetag.controllers.blockers import is_unreachable
from kubetag.estate.model import BALANCERS, NETWORK, Scheme
from kubetag.findings import Finding
from kubetag.rules.base import Context, Rule
from kubetag.tags import ELB, has_role
from kubetag.wording import listing

NAME = "lb-unreachable"


def check(context: Context) -> Iterator[Finding]:
    closed = {
        subnet.id
        for subnet in context.vpc.subnets
        if is_unreachable(subnet) and not has_role(subnet.tags, ELB) and subnet.id not in context.memory.unsettled
    }
    for cluster in context.clusters:
        public = (each for each in context.balancers_of(cluster) if each.scheme is Scheme.INTERNET_FACING)
        for balancers in context.apart(NAME, (each for each in public if not closed.isdisjoint(each.subnets))):
            ids = tuple(each.id for each in balancers)
            subnets = sorted({subnet for each in balancers for subnet in each.subnets if subnet in closed})
            yield Finding(
                NAME,
                cluster.name,
                (*ids, *subnets),
                f"The internet cannot reach {context.named(subnets)}, where cluster {cluster.name} has the "
                f"internet-facing {context.named(ids)}.",
                f"Clients that get an address in {listing(sorted(context.zones(subnets)))} time out.",
                "Name public subnets in the subnets annotation, or recreate the Service or Ingress. If the subnet is "
                "meant to be public, let traffic in from an internet gateway.",
                cluster=cluster.name,
                related=tuple(subnets),
            )


RULE = Rule(NAME, check, NETWORK | BALANCERS)
