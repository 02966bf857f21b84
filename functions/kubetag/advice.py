"""How to stop another tool from removing a tag. Rules, alerts and `kubetag export` all give this same advice."""

import re
from collections.abc import Sequence

from kubetag.estate.model import Cluster, LoadBalancer, Owner
from kubetag.wording import listing

TOOL_OF_OWNER = {
    Owner.LBC: "the AWS Load Balancer Controller",
    Owner.ALB_INGRESS: "the ALB Ingress Controller",
    Owner.KOPS: "kops",
    Owner.CAPA: "Cluster API",
}
"""The owners that remove keys they do not know from their load balancers."""

_HCL_SPECIAL = re.compile(r"[\x00-\x1f\x7f-\x9f]|[$%](?=[$%]*\{)")


def hcl_string(text: str) -> str:
    """A quoted HCL string that stands for exactly this text: nothing in it is interpolated."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    # An escaped `$` or `%` cannot start a template sequence, and needs no doubling.
    return '"' + _HCL_SPECIAL.sub(lambda match: f"\\u{ord(match[0]):04x}", escaped) + '"'


def removed_by(balancer: LoadBalancer, cluster: Cluster | None, key: str) -> str:
    """The tool that would remove this key from the load balancer again; empty if none would."""
    spared = cluster is not None and balancer.owner is Owner.LBC and key in cluster.settings.external_tags
    return TOOL_OF_OWNER.get(balancer.owner, "") if balancer.owner and not spared else ""


def if_stripped(tool: str, keys: Sequence[str]) -> str:
    return f"kubetag does not write it, because {tool} would remove it again. {lasting_fix(tool, keys)}"


def lasting_fix(tool: str, keys: Sequence[str]) -> str:
    named = listing(keys)
    if tool == "Terraform":
        return (
            f"Declare {named} in the resource's tags, or add "
            f"ignore_tags {{ keys = [{', '.join(map(hcl_string, keys))}] }} "
            "to the root module's aws provider. A reusable module needs lifecycle ignore_changes on the keys instead. "
            "Never both declare and ignore a key. `kubetag export terraform` prints the code."
        )
    fixes = {
        "CloudFormation": f"Add {named} to the resource's Tags in the template, or with Tags.of() in CDK.",
        "kops": f"Add {named} to spec.cloudLabels in the kops cluster spec, and run `kops update cluster`.",
        "Cluster API": f"Add {named} to spec.additionalTags of the AWSCluster.",
        "the AWS Load Balancer Controller": (
            f"Set {named} with the controller's --default-tags; or list it in --external-managed-tags, and in the "
            "cluster's external_tags in the policy so that kubetag writes it."
        ),
        "the ALB Ingress Controller": f"Set {named} in the Ingress's alb.ingress.kubernetes.io/tags annotation.",
    }
    return fixes.get(tool, f"Declare {named} in whatever manages the resource, or add an exception to the policy.")
