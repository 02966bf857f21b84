"""**Finds** a kops, Cluster API or OpenShift control plane whose instance role may not make the Describe calls that
discovery needs, by `iam:SimulatePrincipalPolicy`. Silent if the cloud controller manager has a role of its own (IRSA).
Info if it seems to, or if the denial comes from a service control policy, whose conditions the simulator cannot see.

**Breaks:** discovery fails, however right the tags are.

**Fix:** add the finding's statement to the role.
"""

import json
from collections.abc import Iterator

from kubetag.estate.distributions import DISTRIBUTIONS
from kubetag.estate.model import BALANCERS, NETWORK, TRACES, Cluster, Owner, Permission, Source
from kubetag.estate.permissions import control_plane_profiles
from kubetag.findings import Finding, Severity
from kubetag.rules.base import Context, Rule
from kubetag.wording import listing

NAME = "missing-permission"
_LIST_BALANCERS = "elasticloadbalancing:DescribeLoadBalancers"
_CONTROLLER_ONLY = {"ec2:DescribeRouteTables", "ec2:DescribeSecurityGroups", _LIST_BALANCERS}


def check(context: Context) -> Iterator[Finding]:
    read = context.vpc.read
    for cluster in context.clusters:
        if cluster.name in read.controller_roles:
            continue
        unused = DISTRIBUTIONS[cluster.kind].unused_actions
        for permission in filter(None, map(read.permissions.get, control_plane_profiles(cluster))):
            denied = [action for action in permission.denied if not action.startswith(unused)]
            blocked = [action for action in permission.by_organization if not action.startswith(unused)]
            if denied:
                yield _denied(context, cluster, permission, denied)
            elif blocked:
                yield _finding(cluster, permission, blocked)._replace(
                    impact="The simulator blames a service control policy. That may rest on a condition that it was "
                    "not given, such as the source VPC, and real calls may pass.",
                    fix="Look for these calls among the role's denials in CloudTrail. If they are there, change the "
                    "service control policy.",
                    severity=Severity.INFO,
                )


def _finding(cluster: Cluster, permission: Permission, actions: list[str]) -> Finding:
    statement = json.dumps({"Effect": "Allow", "Action": actions, "Resource": "*"})
    return Finding(
        NAME,
        f"{cluster.name} {permission.role}",
        (permission.role,),
        f"{permission.role}, the control plane role of {cluster.name}, may not call {listing(actions, 10)}.",
        "Controllers that use this role cannot read the tags, however right they are, so discovery fails.",
        f"Add this statement to the role: {statement}",
        cluster=cluster.name,
    )


def _denied(context: Context, cluster: Cluster, permission: Permission, denied: list[str]) -> Finding:
    finding = _finding(cluster, permission, denied)
    if permission.explicit:
        return finding._replace(fix=f"An explicit Deny forbids it and must be lifted first. {finding.fix}")
    if sign := _sign_of_own_role(context, cluster, denied):
        return finding._replace(
            impact=f"Its controllers probably have roles of their own (IRSA), because {sign}.",
            fix=f"Nothing, if they do. Otherwise: {finding.fix}",
            severity=Severity.INFO,
        )
    return finding


def _sign_of_own_role(context: Context, cluster: Cluster, denied: list[str]) -> str | None:
    if cluster.kind == "kops" and _CONTROLLER_ONLY.issubset(denied) and "ec2:DescribeInstances" not in denied:
        return "kops leaves just these calls out of the role when it sets that up"
    made = (each.name for each in context.vpc.balancers if each.cluster == cluster.name and each.owner is Owner.CCM)
    if _LIST_BALANCERS in denied and (balancer := next(made, None)):
        return f"this role could not have made the load balancer {balancer}"
    return None


RULE = Rule(
    NAME,
    check,
    NETWORK | {Source.INSTANCES, Source.PERMISSIONS},
    uses=TRACES | BALANCERS | {Source.ROLES},
    follows_nodes=True,
    wants=lambda _: [Source.PERMISSIONS],
)
