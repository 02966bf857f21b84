"""The templates deployed outside the hub's stack. `python -m kubetag_cdk.member [POLICY]` prints the member's."""

import argparse
import json
import sys

from kubetag.aws.wiring import FORWARDING_RULE
from kubetag.errors import KubetagError
from kubetag.policy.load import load_policy
from kubetag.policy.model import Policy
from kubetag_cdk import names
from kubetag_cdk.patterns import Json, local_pattern
from kubetag_cdk.permissions import FINDINGS, WHY_EVERY_REGION, WHY_READ_ALL, WHY_WRITE_ALL, reads, write_statements

_HUB_BUS = "arn:${AWS::Partition}:events:${HubRegion}:${HubAccount}:event-bus/" + names.BUS
_HUB_PARAMETERS = {
    "HubAccount": {"Type": "String", "AllowedPattern": "[0-9]{12}", "Description": "The account of the kubetag stack"},
    "HubRegion": {"Type": "String", "AllowedPattern": "[a-z0-9-]+", "Description": "The region of the kubetag stack"},
}


def member_template(policy: Policy) -> Json:
    """For each region of another account. The role is global, so only the stack in the hub's region makes it."""
    roles = _member_role(policy) | _findings_role(policy)
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "Lets a kubetag hub receive this account's network changes and keep its kubernetes.io/* tags",
        "Parameters": _HUB_PARAMETERS,
        "Conditions": {
            # A hub inside a covered unit is sent this template too, and covers itself already.
            "IsMember": {"Fn::Not": [{"Fn::Equals": [{"Ref": "AWS::AccountId"}, {"Ref": "HubAccount"}]}]},
            "HoldsRole": {
                "Fn::And": [{"Condition": "IsMember"}, {"Fn::Equals": [{"Ref": "AWS::Region"}, {"Ref": "HubRegion"}]}]
            },
        },
        "Resources": {
            **{id: resource | {"Condition": "HoldsRole"} for id, resource in roles.items()},
            "ForwardingRole": _forwarding_role() | {"Condition": "IsMember"},
            "ForwardingRule": _forwarding_rule(policy, {"Fn::GetAtt": ["ForwardingRole", "Arn"]})
            | {"Condition": "IsMember"},
        },
    }


def region_template(policy: Policy) -> Json:
    """For the other regions of the hub's own account, where the functions use their own roles."""
    return {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "Forwards this region's network changes to the account's kubetag hub",
        "Parameters": _HUB_PARAMETERS | {"ForwardingRole": {"Type": "String"}},
        "Resources": {"ForwardingRule": _forwarding_rule(policy, {"Ref": "ForwardingRole"})},
    }


def _member_role(policy: Policy) -> dict[str, Json]:
    """The role and its managed policies, by logical id."""
    read = {"Effect": "Allow", "Action": reads(trails=True), "Resource": "*"}
    role = _role(_trust("on-event", "worker"), [read]) | _wildcards_because(WHY_READ_ALL)
    role["Properties"]["RoleName"] = policy.organization.member_role
    return {"MemberRole": role} | {
        statement["Sid"]: {
            "Type": "AWS::IAM::ManagedPolicy",
            "Properties": {"PolicyDocument": _document([statement]), "Roles": [{"Ref": "MemberRole"}]},
            **_wildcards_because(WHY_WRITE_ALL),
        }
        for statement in write_statements(policy, policy.regions or [{"Ref": "HubRegion"}], _sub)
    }


def _findings_role(policy: Policy) -> dict[str, Json]:
    """Security Hub takes a finding only from the account that it is about."""
    if not policy.alerts.security_hub:
        return {}
    statements = [{"Effect": "Allow", "Action": action, "Resource": _sub(arn)} for action, arn in FINDINGS.items()]
    role = _role(_trust("security-hub"), statements) | _wildcards_because(WHY_EVERY_REGION)
    role["Properties"]["RoleName"] = names.findings_role(policy.organization.member_role)
    return {"FindingsRole": role}


def _trust(*functions: str) -> Json:
    """A role named as the principal is stored by its id, and would lose the trust if it were ever recreated."""
    hub = "arn:${AWS::Partition}:iam::${HubAccount}:"
    roles = [_sub(f"{hub}role/{names.hub_role(function, '${HubRegion}')}") for function in functions]
    return {"Principal": {"AWS": _sub(hub + "root")}, "Condition": {"ArnEquals": {"aws:PrincipalArn": roles}}}


def _wildcards_because(reason: str) -> Json:
    return {"Metadata": {"cdk_nag": {"rules_to_suppress": [{"id": "AwsSolutions-IAM5", "reason": reason}]}}}


def _forwarding_role() -> Json:
    send = {"Effect": "Allow", "Action": "events:PutEvents", "Resource": _sub(_HUB_BUS)}
    return _role({"Principal": {"Service": "events.amazonaws.com"}}, [send])


def _forwarding_rule(policy: Policy, role: Json) -> Json:
    return {
        "Type": "AWS::Events::Rule",
        "Properties": {
            "Name": FORWARDING_RULE.name,
            "Description": "Sends network and tag changes to the kubetag hub",
            "EventPattern": local_pattern(policy.regions, _sub),
            "Targets": [{"Id": "hub", "Arn": _sub(_HUB_BUS), "RoleArn": role}],
        },
    }


def _role(trust: Json, statements: list[Json]) -> Json:
    return {
        "Type": "AWS::IAM::Role",
        "Properties": {
            "AssumeRolePolicyDocument": _document([{"Effect": "Allow", "Action": "sts:AssumeRole", **trust}]),
            "Policies": [{"PolicyName": "kubetag", "PolicyDocument": _document(statements)}],
        },
    }


def _document(statements: list[Json]) -> Json:
    return {"Version": "2012-10-17", "Statement": statements}


def _sub(text: str) -> Json:
    return {"Fn::Sub": text}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m kubetag_cdk.member", description="Prints the CloudFormation template for member accounts."
    )
    parser.add_argument("policy", nargs="?", help="the hub's policy file (default: ./kubetag.yaml)")
    try:
        print(json.dumps(member_template(load_policy(parser.parse_args().policy)), indent=2))
    except KubetagError as error:
        print(f"kubetag: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
