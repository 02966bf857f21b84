"""Builds a VPC and what is in it, with ordinary API calls."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import boto3
from botocore import xform_name

from kubetag.aws.balancers import read_tags
from kubetag.aws.clients import Aws
from kubetag.estate.shapes import classic_arn, tags_of
from kubetag.sandbox.cloud import ACCOUNT, REGION, next_id
from kubetag.tags import OWNED, Tags, cluster_key
from kubetag.wording import short_id


def tag_list(tags: Tags) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


class Network:
    """A VPC with an internet gateway, a `public` route table, and a `private` one that gets a NAT gateway when used."""

    def __init__(self, name: str, aws: Aws | None = None, ids: Mapping[str, str] | None = None) -> None:
        """`ids` fixes the ids of `vpc`, `igw`, `nat`, `public` and `private`."""
        self.aws = aws or Aws(boto3.Session(), ACCOUNT, REGION)
        self.ec2, self._ids, self._blocks = self.aws.client("ec2"), ids or {}, count()
        self.ec2.describe_regions()  # moto makes its default VPC at the first call, and must not take our ids for it.
        self.vpc = self.create("Vpc", self._ids.get("vpc"), CidrBlock="10.0.0.0/16")
        self.tag(self.vpc, {"Name": name})
        self.igw = self.create("InternetGateway", self._ids.get("igw"))
        self.ec2.attach_internet_gateway(InternetGatewayId=self.igw, VpcId=self.vpc)
        self.tables = {
            route: self.create("RouteTable", self._ids.get(route), VpcId=self.vpc) for route in ("public", "private")
        }
        self.ec2.create_route(RouteTableId=self.tables["public"], DestinationCidrBlock="0.0.0.0/0", GatewayId=self.igw)
        self.nat: str | None = None
        self.subnets: dict[str, str] = {}
        """Ids by name."""

    def subnet(self, name: str, zone: str, route: str | None, tags: Tags | None = None, id: str | None = None) -> str:
        """`zone` is a letter. With no `route` the subnet stays on the main table, which leads nowhere."""
        block, place = f"10.0.{next(self._blocks)}.0/24", self.aws.region + zone
        self.subnets[name] = subnet = self.create("Subnet", id, VpcId=self.vpc, CidrBlock=block, AvailabilityZone=place)
        self.tag(subnet, {"Name": name, **(tags or {})})
        if route:
            self.associate(subnet, route)
        return subnet

    def associate(self, subnet: str, route: str) -> str:
        if route == "private" and self.nat is None:
            address = self.ec2.allocate_address(Domain="vpc")["AllocationId"]
            home = next(iter(self.subnets.values()))
            self.nat = self.create("NatGateway", self._ids.get("nat"), SubnetId=home, AllocationId=address)
            self.ec2.create_route(
                RouteTableId=self.tables[route], DestinationCidrBlock="0.0.0.0/0", NatGatewayId=self.nat
            )
        return str(self.ec2.associate_route_table(RouteTableId=self.tables[route], SubnetId=subnet)["AssociationId"])

    def eks(self, name: str, tags: Tags | None = None) -> None:
        config, role = {"subnetIds": list(self.subnets.values())[-2:]}, f"arn:aws:iam::{self.aws.account}:role/eks"
        self.aws.client("eks").create_cluster(
            name=name, roleArn=role, version="1.33", resourcesVpcConfig=config, **({"tags": tags} if tags else {})
        )
        from moto.eks.models import eks_backends

        # AWS reports a cluster's VPC, and moto does not.
        if cluster := eks_backends[self.aws.account][self.aws.region].clusters.get(name):
            cluster.resources_vpc_config["vpcId"] = self.vpc

    def node(self, cluster: str, subnet: str, tags: Tags | None = None, groups: Sequence[str] = ()) -> str:
        marks = [{"ResourceType": "instance", "Tags": tag_list({cluster_key(cluster): OWNED, **(tags or {})})}]
        made = self.ec2.run_instances(
            ImageId="ami-12345678",
            MinCount=1,
            MaxCount=1,
            SubnetId=subnet,
            SecurityGroupIds=list(groups),
            TagSpecifications=marks,
        )
        return str(made["Instances"][0]["InstanceId"])

    def balancer(
        self, name: str, kind: str, subnets: Sequence[str], tags: Tags, scheme: str = "internet-facing"
    ) -> str:
        """`kind` is `classic`, `application` or `network`. Returns the ARN."""
        common = {"Subnets": list(subnets), "Scheme": scheme} | ({"Tags": tag_list(tags)} if tags else {})
        if kind != "classic":
            made = self.aws.client("elbv2").create_load_balancer(Name=name, Type=kind, **common)
            return str(made["LoadBalancers"][0]["LoadBalancerArn"])
        listeners = [{"Protocol": "tcp", "LoadBalancerPort": 443, "InstancePort": 30443}]
        self.aws.client("elb").create_load_balancer(LoadBalancerName=name, Listeners=listeners, **common)
        return classic_arn(name, self.aws.account, self.aws.region)

    def tag(self, resource: str, tags: Tags) -> None:
        self.ec2.create_tags(Resources=[resource], Tags=tag_list(tags))

    def untag(self, resource: str, *keys: str) -> None:
        self.ec2.delete_tags(Resources=[resource], Tags=[{"Key": key} for key in keys])

    def tags(self, resource: str) -> dict[str, str]:
        if resource.startswith("arn:"):
            found = read_tags(self.aws, [resource if resource.count("/") > 1 else short_id(resource)])
            return tags_of(found[0])
        return tags_of(self.ec2.describe_tags(Filters=[{"Name": "resource-id", "Values": [resource]}]))

    def create(self, kind: str, id: str | None, **query: Any) -> str:
        """Calls EC2's Create<kind>, and returns the new id. That is `id`, if one is given."""
        with next_id(id):
            made = getattr(self.ec2, xform_name(f"Create{kind}"))(**query)
        return str(made[kind][f"{kind}Id"])
