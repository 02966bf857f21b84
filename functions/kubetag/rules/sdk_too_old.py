"""**Finds** a VPC that kubetag read with an AWS SDK too old to show all that matters there.

**Breaks:** it cannot see which subnets drop inbound connections, so it infers no `elb`; or it cannot see EKS Auto
Mode's nodes.

**Fix:** upgrade boto3 and botocore, and deploy again.
"""

from collections.abc import Iterator

from kubetag.estate.evidence import AUTO_MODE
from kubetag.estate.model import SdkFeature
from kubetag.findings import Finding, Severity
from kubetag.rules.base import Context, Rule
from kubetag.tags import ELB
from kubetag.wording import listing

NAME = "sdk-too-old"


def check(context: Context) -> Iterator[Finding]:
    vpc, lacks = context.vpc, context.vpc.read.sdk_lacks
    if not (lacks and context.clusters):
        return
    public = [subnet for subnet in vpc.subnets if subnet.public]
    unseen, withheld = [], False
    if SdkFeature.INBOUND in lacks and public:
        unseen.append("which subnets drop inbound connections")
        withheld = bool({each.zone for each in public} - {each.zone for each in public if ELB in each.tags})
    if SdkFeature.MANAGED_INSTANCES in lacks and any(AUTO_MODE in each.controllers for each in context.clusters):
        unseen.append("the nodes of EKS Auto Mode")
    if unseen:
        yield Finding(
            NAME,
            vpc.id,
            (vpc.id,),
            f"{vpc.label} was read with an AWS SDK too old to show {listing(unseen)}.",
            f"A zone lacks {ELB}, and kubetag will not infer it." if withheld else "Findings about them are missed.",
            "Upgrade boto3 and botocore where kubetag is installed. For the functions, then deploy again.",
            Severity.WARNING if withheld else Severity.INFO,
        )


RULE = Rule(NAME, check)
