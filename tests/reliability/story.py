"""What people do to two small VPCs while the faults strike. The tags should end the same in whatever order."""

from kubetag.sandbox.calls import CONSOLE, EKS, TERRAFORM
from kubetag.sandbox.network import Network
from kubetag.tags import ELB
from tests.reliability.neighbour import SUBNET, Neighbour
from tests.service.rig import BLUE, HOUR, service_balancer

POLICY = """
mode: enforce
clusters: [{name: blue, network: shared, labels: {team: shop}}]
subnets: [{match: {tags: {Tier: edge}}, roles: [elb]}]
"""
NEW = "subnet-0c000001"


class Story:
    def __init__(self, stack):
        self._stack, self._table = stack, stack.aws.client("dynamodb")
        ec2 = stack.aws.client("ec2")
        for default in ec2.describe_subnets()["Subnets"]:
            ec2.delete_subnet(SubnetId=default["SubnetId"])
        self.shop = shop = Network("shop", stack.aws, {"vpc": "vpc-0a000001"})
        self._stripped = shop.subnet("public-a", "a", "public")
        shop.subnet("public-b", "b", "public", {ELB: "1"})
        shop.eks("blue")
        shop.tag(shop.vpc, {BLUE: "yes"})
        self.lab = lab = Network("lab", stack.aws, {"vpc": "vpc-0b000001"})
        self._mistagged = lab.subnet("isolated", "a", None)
        ec2.associate_route_table(RouteTableId=lab.tables["private"], SubnetId=self._mistagged)
        self.neighbour = Neighbour(stack)
        self._association = self._balancer = None
        stack.sweep()
        stack.run(HOUR)
        self._start, self._state = stack.now, self._items()

    def begin(self):
        """Puts AWS, the table and the clock back to just after the first sweep."""
        shop, stack = self.shop, self._stack
        if self._association:
            shop.ec2.disassociate_route_table(AssociationId=self._association)
            shop.ec2.delete_subnet(SubnetId=NEW)
            shop.untag(NEW, ELB, BLUE)  # moto keeps the tags of what was deleted.
            shop.aws.client("elb").delete_load_balancer(LoadBalancerName="web")
            for group in shop.ec2.describe_security_groups()["SecurityGroups"]:
                if group["GroupName"] != "default":  # Each load balancer leaves one behind.
                    shop.ec2.delete_security_group(GroupId=group["GroupId"])
            shop.tag(self._stripped, {ELB: "1"})
            shop.tag(shop.vpc, {BLUE: "yes"})
            self.lab.untag(self._mistagged, ELB)
        kept = {(item["pk"]["S"], item["sk"]["S"]): item for item in self._state if item["pk"]["S"] != "journal"}
        stale = [item for item in self._items() if (item["pk"]["S"], item["sk"]["S"]) not in kept]
        requests = [{"DeleteRequest": {"Key": {"pk": item["pk"], "sk": item["sk"]}}} for item in stale]
        requests += [{"PutRequest": {"Item": item}} for item in kept.values()]
        for start in range(0, len(requests), 25):
            self._table.batch_write_item(RequestItems={"kubetag": requests[start : start + 25]})
        stack.now, stack.waiting = self._start, []
        stack.alerts()

    def steps(self, random=None):
        """Each makes its change and returns its event."""
        steps = [self._create, self._associate, self._strip, self._expose, self._mend, self._mistag]
        if random:
            random.shuffle(steps)
            first, second = sorted(map(steps.index, (self._create, self._associate)))
            steps[first], steps[second] = self._create, self._associate
        return steps

    def tags(self):
        tags = [each for each in self.shop.ec2.describe_tags()["Tags"] if each["ResourceId"] != SUBNET]
        return {(each["ResourceId"], each["Key"], each["Value"]) for each in tags}, self.shop.tags(self._balancer)

    def _items(self):
        return self._table.scan(TableName="kubetag")["Items"]

    def _create(self):
        return TERRAFORM.create_subnet(self.shop.vpc, self.shop.subnet("public-c", "c", None, id=NEW))

    def _associate(self):
        self._association = self.shop.associate(NEW, "public")
        return TERRAFORM.associate(self.shop.tables["public"], NEW)

    def _strip(self):
        self.shop.untag(self._stripped, ELB)
        return TERRAFORM.delete_tags(self._stripped, ELB)

    def _expose(self):
        self._balancer = service_balancer(self.shop, "web")
        return EKS.create_balancer(self.shop.vpc, self._balancer)

    def _mend(self):
        self.shop.tag(self.shop.vpc, {BLUE: "shared"})
        return CONSOLE.create_tags(self.shop.vpc, {BLUE: "shared"})

    def _mistag(self):
        self.lab.tag(self._mistagged, {ELB: "1"})
        return CONSOLE.create_tags(self._mistagged, {ELB: "1"})
