"""The resource types that a review follows."""

VPC, SUBNET, TABLE = "AWS::EC2::VPC", "AWS::EC2::Subnet", "AWS::EC2::RouteTable"
GATEWAY, NAT, GROUP = "AWS::EC2::InternetGateway", "AWS::EC2::NatGateway", "AWS::EC2::SecurityGroup"
NESTED, SCALING_GROUP = "AWS::CloudFormation::Stack", "AWS::AutoScaling::AutoScalingGroup"
INSTANCE, LAUNCH_TEMPLATE = "AWS::EC2::Instance", "AWS::EC2::LaunchTemplate"
CDK_CLUSTER = "Custom::AWSCDK-EKS-Cluster"
CLUSTERS = ("AWS::EKS::Cluster", CDK_CLUSTER)
BALANCERS = ("AWS::ElasticLoadBalancingV2::LoadBalancer", "AWS::ElasticLoadBalancing::LoadBalancer")

PREFIXES = {
    VPC: "vpc",
    SUBNET: "subnet",
    TABLE: "rtb",
    GATEWAY: "igw",
    NAT: "nat",
    GROUP: "sg",
    "AWS::EC2::VPNGateway": "vgw",
    "AWS::EC2::EIP": "eipalloc",
    "AWS::EC2::DHCPOptions": "dopt",
}
"""The types whose ids matter before they exist."""
