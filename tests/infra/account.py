"""An account with one of everything that the functions read or write, so that they make every call they can."""

from kubetag.aws.clients import Aws
from kubetag.sandbox.network import Network, tag_list
from tests.keys import ELB, INTERNAL_ELB, OWNED, SERVICE_NAME, cluster_key


def build_eks_network(aws: Aws) -> tuple[Network, list[str]]:
    """The cluster blue, with right role tags and none of its own. Also returns its load balancers."""
    shop = Network("shop", aws)
    options = shop.ec2.create_dhcp_options(DhcpConfigurations=[{"Key": "domain-name", "Values": ["example.com"]}])
    shop.ec2.associate_dhcp_options(DhcpOptionsId=options["DhcpOptions"]["DhcpOptionsId"], VpcId=shop.vpc)
    public = [shop.subnet(f"public-{zone}", zone, "public", {ELB: "1"}) for zone in "ab"]
    private = [shop.subnet(f"private-{zone}", zone, "private", {INTERNAL_ELB: "1"}) for zone in "ab"]
    shop.eks("blue", {"CostCenter": "42"})

    # Only a tie between candidates makes kubetag read node groups and Fargate profiles.
    tied = [shop.subnet(name, "d", "private") for name in ("nodes-d", "spare-d")]
    eks, role = aws.client("eks"), f"arn:aws:iam::{aws.account}:role/nodes"
    eks.create_nodegroup(clusterName="blue", nodegroupName="nodes", subnets=tied[:1], nodeRole=role)
    profile = {"fargateProfileName": "pods", "podExecutionRoleArn": role, "selectors": [{"namespace": "default"}]}
    eks.create_fargate_profile(clusterName="blue", subnets=private, **profile)

    owner = {cluster_key("blue"): OWNED, SERVICE_NAME: "shop/web"}
    return shop, [shop.balancer(kind, kind, public, owner) for kind in ("classic", "network")]


def build_self_managed_cluster(aws: Aws) -> None:
    iam, network = aws.client("iam"), Network("kops", aws)
    iam.create_role(RoleName="masters", AssumeRolePolicyDocument="{}")
    profile = iam.create_instance_profile(InstanceProfileName="masters")["InstanceProfile"]["Arn"]
    iam.add_role_to_instance_profile(InstanceProfileName="masters", RoleName="masters")
    marks = tag_list({cluster_key("kops"): OWNED, "k8s.io/role/control-plane": "1"})
    subnet = network.subnet("masters", "a", None)
    network.ec2.run_instances(
        ImageId="ami-12345678",
        MinCount=1,
        MaxCount=1,
        SubnetId=subnet,
        IamInstanceProfile={"Arn": profile},
        TagSpecifications=[{"ResourceType": "instance", "Tags": marks}],
    )
    network.ec2.create_launch_template(LaunchTemplateName="nodes", LaunchTemplateData={"ImageId": "ami-12345678"})
    aws.client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName="nodes",
        LaunchTemplate={"LaunchTemplateName": "nodes", "Version": "1"},
        MinSize=1,
        MaxSize=1,
        DesiredCapacity=1,
        VPCZoneIdentifier=subnet,
        Tags=tag_list({cluster_key("kops"): OWNED}),
    )


def build_trail(aws: Aws) -> None:
    cloudtrail = aws.client("cloudtrail")
    aws.client("s3").create_bucket(Bucket="trail")
    cloudtrail.create_trail(Name="writes", S3BucketName="trail")
    cloudtrail.put_event_selectors(TrailName="writes", EventSelectors=[{"ReadWriteType": "WriteOnly"}])
    cloudtrail.start_logging(Name="writes")
