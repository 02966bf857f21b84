"""Tries each read that kubetag makes, with the smallest call that needs its permission."""

from typing import Any, NamedTuple

from kubetag.aws.clients import AWS_ERRORS, Aws, error_of
from kubetag.aws.eks import means_no_fargate
from kubetag.errors import AwsError

_ABSENT = "kubetag-doctor"
"""A name that nothing has. AWS checks the permission first, so "not found" shows that it is granted."""
_NOT_FOUND = ("ResourceNotFoundException", "LoadBalancerNotFound")
_IAM_PREFIXES = {"elb": "elasticloadbalancing", "resourcegroupstaggingapi": "tag"}
_PAGED_EC2 = (
    "dhcp_options",
    "instances",
    "internet_gateways",
    "nat_gateways",
    "network_interfaces",
    "route_tables",
    "security_groups",
    "subnets",
    "vpcs",
)


class ReadAccess(NamedTuple):
    errors: dict[str, AwsError | None]
    """By IAM action; None where the call is allowed."""
    untried: list[str]
    """What the account has nothing to try on."""


def try_reads(aws: Aws) -> ReadAccess:
    found = ReadAccess({}, [])

    def call(service: str, operation: str, **query: Any) -> Any:
        client = aws.client(service)
        prefix = _IAM_PREFIXES.get(service, service)
        action = f"{prefix}:{client.meta.method_to_api_mapping[operation]}"
        found.errors[action] = None
        try:
            return getattr(client, operation)(**query)
        except AWS_ERRORS as error:
            why = error_of(error)
            found.errors[action] = None if why.code in _NOT_FOUND or means_no_fargate(why) else why
            return {}

    call("ec2", "describe_availability_zones")
    call("ec2", "describe_addresses", Filters=[{"Name": "allocation-id", "Values": [_ABSENT]}])
    for kind in _PAGED_EC2:
        call("ec2", f"describe_{kind}", MaxResults=5)
    call("resourcegroupstaggingapi", "get_resources", TagFilters=[{"Key": _ABSENT}], ResourcesPerPage=1)
    call("elb", "describe_load_balancers", PageSize=1)
    call("elb", "describe_tags", LoadBalancerNames=[_ABSENT])

    if groups := call("autoscaling", "describe_auto_scaling_groups", MaxRecords=1).get("AutoScalingGroups"):
        name = groups[0]["AutoScalingGroupName"]
        call("autoscaling", "describe_scaling_activities", AutoScalingGroupName=name, MaxRecords=1)
        call("ec2", "get_instance_metadata_defaults")
    else:
        found.untried.append("the reads of an Auto Scaling group")

    if clusters := call("eks", "list_clusters", maxResults=1).get("clusters"):
        call("eks", "describe_cluster", name=clusters[0])
        call("eks", "list_nodegroups", clusterName=clusters[0], maxResults=1)
        call("eks", "describe_nodegroup", clusterName=clusters[0], nodegroupName=_ABSENT)
        call("eks", "list_fargate_profiles", clusterName=clusters[0], maxResults=1)
        call("eks", "describe_fargate_profile", clusterName=clusters[0], fargateProfileName=_ABSENT)
    else:
        found.untried.append("the reads of an EKS cluster")

    call("iam", "list_roles", MaxItems=1)
    profiles = call("iam", "list_instance_profiles", MaxItems=20).get("InstanceProfiles", ())
    if role := next((role["Arn"] for profile in profiles for role in profile["Roles"]), None):
        call("iam", "simulate_principal_policy", PolicySourceArn=role, ActionNames=["ec2:DescribeTags"])
    else:
        found.untried.append("iam:SimulatePrincipalPolicy")
    return found
