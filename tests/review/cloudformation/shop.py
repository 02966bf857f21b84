"""The stack `net`: a template, and the snapshot of an account where it is deployed and the cluster blue uses it."""

import json
from copy import deepcopy

import boto3

from kubetag.tags import ELB, INTERNAL_ELB
from tests.builders import ACCOUNT, tag_list, tagged

PUBLIC, PRIVATE = ["PubA", "PubB"], ["PrivA", "PrivB"]
IDS = {
    "Vpc": "vpc-1",
    "Gateway": "igw-1",
    "Nat": "nat-1",
    "Address": "eipalloc-1",
    "PublicTable": "rtb-igw",
    "PrivateTable": "rtb-nat",
    "PubA": "subnet-pub-a",
    "PubB": "subnet-pub-b",
    "PrivA": "subnet-priv-a",
    "PrivB": "subnet-priv-b",
}


def ref(name):
    return {"Ref": name}


def resource(kind, **properties):
    return {"Type": kind if "::" in kind else f"AWS::EC2::{kind}", "Properties": properties}


def subnet(zone, number, tags, vpc=None):
    return resource(
        "Subnet",
        VpcId=vpc or ref("Vpc"),
        AvailabilityZone=f"us-east-1{zone}",
        CidrBlock=f"10.0.{number}.0/24",
        Tags=tag_list(tags),
    )


def cluster(name, subnets):
    return resource("AWS::EKS::Cluster", Name=name, ResourcesVpcConfig={"SubnetIds": subnets})


class Template(dict):
    """Each method gives an edited copy."""

    def put(self, **resources):
        return self.having(Resources=self["Resources"] | resources)

    def having(self, **sections):
        return Template(deepcopy(self | sections))

    def without(self, *names):
        return self.having(Resources={name: body for name, body in self["Resources"].items() if name not in names})

    def set(self, name, **properties):
        body = self["Resources"][name]
        return self.put(**{name: body | {"Properties": body["Properties"] | properties}})

    def mark(self, name, **attributes):
        return self.put(**{name: self["Resources"][name] | attributes})

    def tag(self, names, key, value):
        """The value None removes the tag."""
        edited = self
        for name in names:
            others = [tag for tag in self["Resources"][name]["Properties"].get("Tags", ()) if tag["Key"] != key]
            edited = edited.set(name, Tags=others if value is None else [*others, {"Key": key, "Value": value}])
        return edited


def _network():
    way_out = {"DestinationCidrBlock": "0.0.0.0/0"}
    resources = {
        "Vpc": resource("VPC", CidrBlock="10.0.0.0/16"),
        "Gateway": resource("InternetGateway"),
        "Attachment": resource("VPCGatewayAttachment", VpcId=ref("Vpc"), InternetGatewayId=ref("Gateway")),
        "Address": resource("EIP", Domain="vpc"),
        "Nat": resource("NatGateway", SubnetId=ref("PubA"), AllocationId={"Fn::GetAtt": ["Address", "AllocationId"]}),
        "PublicTable": resource("RouteTable", VpcId=ref("Vpc")),
        "PrivateTable": resource("RouteTable", VpcId=ref("Vpc")),
        "PublicRoute": resource("Route", RouteTableId=ref("PublicTable"), GatewayId=ref("Gateway"), **way_out),
        "PrivateRoute": resource("Route", RouteTableId=ref("PrivateTable"), NatGatewayId=ref("Nat"), **way_out),
    }
    for number, name in enumerate([*PUBLIC, *PRIVATE]):
        role, table = (ELB, "PublicTable") if name in PUBLIC else (INTERNAL_ELB, "PrivateTable")
        resources[name] = subnet(name[-1].lower(), number, {role: "1"})
        resources[f"{name}Link"] = resource("SubnetRouteTableAssociation", SubnetId=ref(name), RouteTableId=ref(table))
    return Template(Resources=resources)


NET = _network()


def in_stack(network, stack="net", ids=IDS):
    for name, key in ids.items():
        network.tag(key, {"aws:cloudformation:stack-name": stack, "aws:cloudformation:logical-id": name})
    return network


def deployed(stack="net", **cluster_options):
    return in_stack(tagged().eks("blue", **cluster_options), stack)


def deploy_to_moto(template, **parameters):
    """Deploys it as `net`, with the cluster blue in its subnets."""
    client = boto3.client("cloudformation")
    given = [{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()]
    client.create_stack(StackName="net", TemplateBody=json.dumps(template), Parameters=given)
    members = client.describe_stack_resources(StackName="net")["StackResources"]
    ids, subnets = {each["LogicalResourceId"]: each.get("PhysicalResourceId") for each in members}, []
    # moto accepts these resources, but associates no subnet.
    for body in template["Resources"].values():
        if body["Type"] == "AWS::EC2::SubnetRouteTableAssociation":
            link = {name: ids[value["Ref"]] for name, value in body["Properties"].items()}
            boto3.client("ec2").associate_route_table(**link)
            subnets.append(link["SubnetId"])
    role = f"arn:aws:iam::{ACCOUNT}:role/eks"
    boto3.client("eks").create_cluster(
        name="blue", version="1.33", roleArn=role, resourcesVpcConfig={"subnetIds": subnets}
    )


def empty_account():
    network = tagged()
    for key, items in network.snapshot.items():
        if isinstance(items, list):
            network.snapshot[key] = []
    network.snapshot["AvailabilityZones"] = [
        {"ZoneName": f"us-east-1{zone}", "ZoneId": f"use1-az{n}", "ZoneType": "availability-zone"}
        for n, zone in enumerate("abc", 1)
    ]
    return network
