"""**Finds** a cluster's Auto Scaling group that cannot launch because tags are allowed in instance metadata, by its
launch template or by the account's default. Critical if it has no instance.

**Breaks:** EC2 then refuses any tag key with a slash, and every cluster tag has one.

**Fix:** set `InstanceMetadataTags` to `disabled` in the launch template.
"""

import re
from collections.abc import Iterator

from kubetag.estate.model import NETWORK, TRACES, ScalingGroup, Source
from kubetag.estate.owners import member_of
from kubetag.findings import Finding, Severity
from kubetag.rules.base import Context, Rule
from kubetag.wording import count

NAME = "group-launch-rejected"

_FIT_FOR_METADATA = re.compile(r"[0-9a-zA-Z\-_+=,.@:]+")


def check(context: Context) -> Iterator[Finding]:
    by_default = context.vpc.read.metadata_tags
    names = {cluster.name for cluster in context.clusters}
    for group in context.vpc.scaling_groups:
        cluster = min(member_of(group.tags) & names, default=None)
        if not (cluster and group.missing):
            continue
        unfit = (key for key in group.tags.keys() - group.withheld if not _FIT_FOR_METADATA.fullmatch(key))
        if group.rejected_key:
            yield _finding(cluster, group, f"EC2 refuses its tag key {group.rejected_key}", by_default)
        # A launch template can override the default, so any launch that went further clears the group.
        elif by_default and group.last_status is None and (key := min(unfit, default=None)):
            refusal = f"unless its launch template overrides the account's default, EC2 refuses its tag key {key}"
            finding = _finding(cluster, group, refusal, by_default)
            yield finding._replace(severity=Severity.INFO if group.running else Severity.WARNING)


def _finding(cluster: str, group: ScalingGroup, refusal: str, by_default: bool) -> Finding:
    setting = "The account's default allows" if by_default else "Its launch template or the account's default allows"
    return Finding(
        NAME,
        group.name,
        (group.name,),
        f"The Auto Scaling group {group.name} of {cluster} is short of {count(group.missing, 'instance')}: {refusal}.",
        f"{setting} tags in instance metadata, where a key may not hold a slash, so no node launches.",
        "Set MetadataOptions.InstanceMetadataTags to disabled in the group's launch template, which overrides the "
        "account's default. Keep the tags: the cluster needs them.",
        Severity.WARNING if group.running else Severity.CRITICAL,
        cluster,
    )


RULE = Rule(
    NAME,
    check,
    NETWORK | {Source.SCALING_GROUPS},
    uses=TRACES | {Source.ACTIVITIES, Source.METADATA_DEFAULTS},
    follows_nodes=True,
    wants=lambda _: [Source.ACTIVITIES],
)
