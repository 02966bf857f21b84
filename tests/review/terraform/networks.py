"""Plans that make a network, written out by hand so that each reference can be hidden."""

from kubetag.tags import ELB, INTERNAL_ELB
from tests.review.cloudformation.shop import empty_account

EMPTY = empty_account().snapshot


class Plan(dict):
    def __init__(self):
        super().__init__(resource_changes=[], configuration={"root_module": {}})

    def module(self, path):
        module = self["configuration"]["root_module"]
        for name in path:
            module = self.call(module, name).setdefault("module", {})
        return module

    @staticmethod
    def call(module, name):
        return module.setdefault("module_calls", {}).setdefault(name, {})

    def add(self, address, after=None, actions="create", before=None, unknown=None, within="", **references):
        """Each keyword is an attribute that is unknown, with what its expression refers to. `within` is a module."""
        block, marks = address.partition("[")[0], dict.fromkeys(references, True) | (unknown or {})
        change = {"actions": actions.split(), "before": before, "after": after or {}, "after_unknown": marks}
        mode, full = (
            "data" if block.startswith("data.") else "managed",
            f"module.{within}.{address}" if within else address,
        )
        self["resource_changes"].append({"address": full, "mode": mode, "type": block.split(".")[-2], "change": change})
        blocks = self.module([within.partition("[")[0]] if within else []).setdefault("resources", [])
        if all(each["address"] != block for each in blocks):
            expressions = {name: {"references": each.split()} for name, each in references.items()}
            blocks.append({"address": block, "expressions": {name: {} for name in after or ()} | expressions})
        return self

    def cluster(self, name="shop", subnets="aws_subnet.private", within=""):
        return self.add("aws_eks_cluster.main", {"name": name}, within=within, vpc_config=subnets)


def network(public=({ELB: "1"},) * 3, private=({INTERNAL_ELB: "1"},) * 3, hide=(), plan=None, within=""):
    """A subnet for each set of tags. `hide` may hold `tables`, `zones` and `vpc`."""
    plan, vpc = Plan() if plan is None else plan, "local.vpc_id" if "vpc" in hide else "aws_vpc.main"
    plan.add("aws_vpc.main", within=within).add("aws_internet_gateway.main", within=within, vpc_id=vpc)
    exits = {"public": {"gateway_id": "aws_internet_gateway.main"}, "private": {"nat_gateway_id": "local.nat"}}
    for tier, subnets in (("public", public), ("private", private)):
        table = f"local.{tier}_tables" if "tables" in hide else f"aws_route_table.{tier}"
        plan.add(f"aws_route_table.{tier}", within=within, vpc_id=vpc)
        way_out = {"destination_cidr_block": "0.0.0.0/0"}
        plan.add(f"aws_route.{tier}", way_out, within=within, route_table_id=table, **exits[tier])
        for n, tags in enumerate(subnets):
            after = {"cidr_block": "10.0.0.0/24"} | ({} if tags is None else {"tags": tags})
            after |= {} if "zones" in hide else {"availability_zone": f"us-east-1{'abc'[n]}"}
            plan.add(f"aws_subnet.{tier}[{n}]", after, unknown={"tags": tags is None}, within=within, vpc_id=vpc)
            link = f"aws_route_table_association.{tier}[{n}]"
            plan.add(link, within=within, subnet_id=f"aws_subnet.{tier} count.index", route_table_id=table)
    return plan
