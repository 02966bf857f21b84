"""Whether CloudTrail is logging the write events that EventBridge needs a trail for."""

from enum import Enum, auto
from typing import Any

from botocore.exceptions import ClientError

from kubetag.aws.clients import AWS_ERRORS, Aws, error_code, error_of

_NOT_OURS = ("TrailNotFoundException", "CloudTrailARNInvalidException", "NotOrganizationMasterAccountException")


class Logging(Enum):
    NOTHING = auto()
    WRITES = auto()
    FOR_ORGANIZATION = auto()
    """An organization's trail is running, and a member account is not told which events it selects."""


def logging(aws: Aws) -> Logging:
    """Raises if no trail was seen to log and one could not be inspected, because then the answer is unknown."""
    best, doubt = Logging.NOTHING, None
    for trail in aws.client("cloudtrail").describe_trails(includeShadowTrails=True)["trailList"]:
        if not (trail.get("IsMultiRegionTrail") or trail.get("HomeRegion") == aws.region):
            continue
        try:
            running = _ask(aws, trail, "get_trail_status", Name=trail["TrailARN"])["IsLogging"]
            found = _selected(trail, aws) if running else Logging.NOTHING
        except AWS_ERRORS as error:
            doubt = error
            continue
        if found is Logging.WRITES:
            return found
        if found is Logging.FOR_ORGANIZATION:
            best = found
    if doubt and best is Logging.NOTHING:
        raise doubt
    return best


def _selected(trail: Any, aws: Aws) -> Logging:
    try:
        return Logging.WRITES if _records_writes(trail, aws) else Logging.NOTHING
    except ClientError as error:
        anothers = trail.get("IsOrganizationTrail") and trail["TrailARN"].split(":")[4] != aws.account
        if anothers and (error_code(error) in _NOT_OURS or error_of(error).denied):
            return Logging.FOR_ORGANIZATION
        raise


def _ask(aws: Aws, trail: Any, operation: str, **query: str) -> Any:
    """Some calls know a multi-region trail only in its home region. That is tried second, as it may be forbidden."""
    try:
        return getattr(aws.client("cloudtrail"), operation)(**query)
    except ClientError as error:
        if error_code(error) != "TrailNotFoundException" or trail.get("HomeRegion", aws.region) == aws.region:
            raise
    return getattr(aws.in_region(trail["HomeRegion"]).client("cloudtrail"), operation)(**query)


def _records_writes(trail: Any, aws: Aws) -> bool:
    if not trail.get("HasCustomEventSelectors"):
        return True
    found = _ask(aws, trail, "get_event_selectors", TrailName=trail["TrailARN"])
    basic = (
        each.get("IncludeManagementEvents", True) and each.get("ReadWriteType", "All") != "ReadOnly"
        for each in found.get("EventSelectors", ())
    )
    fields = (
        {field["Field"]: field.get("Equals") for field in each["FieldSelectors"]}
        for each in found.get("AdvancedEventSelectors", ())
    )
    return any(basic) or any(
        each.get("eventCategory") == ["Management"] and each.get("readOnly") != ["true"] for each in fields
    )
