"""The further reads that a teardown preview needs. Only the command line makes them."""

from collections.abc import Collection, Iterator
from typing import Any

from kubetag import tags as t
from kubetag.aws import sdk, trim
from kubetag.aws.clients import AWS_ERRORS, Aws, error_of, ignoring
from kubetag.aws.collect import by_id, collect
from kubetag.estate import owners
from kubetag.estate.model import Source
from kubetag.estate.shapes import TARGETS_READ_IN

_VALUES_PER_KEY = 20
_TARGET_GROUP_FIELDS = ("TargetGroupArn", "TargetGroupName", "VpcId", "TargetType", "LoadBalancerArns")


def read_deletable(aws: Aws, snapshot: dict[str, Any], names: Collection[str], vpcs: Collection[str]) -> None:
    """Adds whatever is tagged for these clusters, and the network interfaces of these VPCs."""
    collect(snapshot, Source.TAGGED, lambda: _tagged(aws, sorted(names)))
    collect(snapshot, Source.INTERFACES, lambda: _interfaces(aws, vpcs))


def read_targets(aws: Aws, snapshot: dict[str, Any], vpcs: Collection[str]) -> None:
    """Adds the region's target groups, which ELB cannot filter by VPC, and the targets of those in these VPCs."""
    pages = aws.pages("elbv2", "describe_target_groups", Source.TARGET_GROUPS, 400)
    trimmed = ([trim.fields(each, *_TARGET_GROUP_FIELDS) for each in page] for page in pages)
    groups = collect(snapshot, Source.TARGET_GROUPS, lambda: trimmed)
    if Source.TARGET_GROUPS in snapshot:
        arns = [each["TargetGroupArn"] for each in groups if each.get("VpcId") in vpcs]
        collect(snapshot, Source.TARGETS, lambda: (_targets(aws, arn) for arn in arns))
        snapshot[TARGETS_READ_IN] = sorted(vpcs)


def denied_target_read(aws: Aws) -> str | None:
    """The first IAM action of `read_targets` that is seen to be denied."""
    try:
        for group in aws.client("elbv2").describe_target_groups(PageSize=1)[Source.TARGET_GROUPS][:1]:
            _targets(aws, group["TargetGroupArn"])
    except AWS_ERRORS as error:
        why = error_of(error)
        return f"elasticloadbalancing:{why.operation}" if why.denied else None
    return None


def _targets(aws: Aws, arn: str) -> list[Any]:
    """The call takes one group and has no pages. Its answer does not say which group it is about."""
    with ignoring("TargetGroupNotFound"):  # It was deleted after the listing.
        found = aws.client("elbv2").describe_target_health(TargetGroupArn=arn)[Source.TARGETS]
        return [{"TargetGroupArn": arn} | trim.fields(each, "Target", "TargetHealth") for each in found]
    return []


def _tagged(aws: Aws, names: list[str]) -> Iterator[list[Any]]:
    # A resource must match every filter of a call, and a key takes no wildcard, so each key is a call.
    filters: list[dict[str, Any]] = [
        {"Key": prefix + name} for name in names for prefix in (t.CLUSTER_PREFIX, t.CAPA_CLUSTER_PREFIX)
    ]
    for start in range(0, len(names), _VALUES_PER_KEY):
        values = names[start : start + _VALUES_PER_KEY]
        filters += [{"Key": key, "Values": values} for key in (t.LEGACY, owners.LBC_CLUSTER, owners.AUTO_MODE_CLUSTER)]
        filters.append({"Key": owners.STACK_NAME, "Values": [f"eksctl-{name}-cluster" for name in values]})
    if names:
        filters.append({"Key": owners.OPENSHIFT_ID})
    seen: set[str] = set()
    for each in filters:
        for page in aws.pages("resourcegroupstaggingapi", "get_resources", Source.TAGGED, 100, TagFilters=[each]):
            yield [trim.fields(item, "ResourceARN", "Tags") for item in page if item["ResourceARN"] not in seen]
            seen.update(item["ResourceARN"] for item in page)


def _interfaces(aws: Aws, vpcs: Collection[str]) -> Iterator[list[Any]]:
    for filters in by_id("vpc-id", vpcs):
        query = {"Filters": filters, **sdk.managed_too(aws.client("ec2"))}
        for page in aws.pages("ec2", "describe_network_interfaces", Source.INTERFACES, 1000, **query):
            yield list(map(trim.interface, page))
