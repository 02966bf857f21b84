"""A VPC with trouble in its data, which sweeps come to before the story's VPCs."""

from random import Random

from kubetag import plan, planner, reconcile
from kubetag.aws import items
from kubetag.sandbox.calls import TERRAFORM
from kubetag.sandbox.cloud import ACCOUNT, REGION
from kubetag.sandbox.network import Network
from kubetag.tags import ELB
from tests.service.rig import damage

VPC, SUBNET = "vpc-00000001", "subnet-00000001"
TROUBLES = (
    "a corrupt record",
    "a newer record",
    "a corrupt region record",
    "a corrupt hold",
    "a record in parts",
    "denied writes",
    "writes that fail with an unknown code",
    "a plan over its budget",
    "data that breaks the planner",
)
_REFUSALS = {"denied writes": "UnauthorizedOperation", "writes that fail with an unknown code": "NotOnTuesdays"}
_PART_BYTES = 3000
"""More than the story's records take, and less than this one's."""


class Neighbour:
    def __init__(self, stack):
        self._stack, self._net, self._trouble = stack, Network("neighbour", stack.aws, {"vpc": VPC}), None
        long_keys = {Random(n).randbytes(60).hex(): "" for n in range(45)}
        self._net.subnet("edge-a", "a", "public", {"Tier": "edge", ELB: "1", **long_keys}, SUBNET)

    def begin(self, trouble, patch):
        """Returns the event of a change that kubetag would fix."""
        self._trouble, stack, region = trouble, self._stack, f"{ACCOUNT}#{REGION}"
        if trouble is None:
            self._net.tag(SUBNET, {ELB: "1"})
            return None
        if trouble in ("a corrupt record", "a newer record"):
            damage(stack, "state", f"{region}#{VPC}", "junk" if "corrupt" in trouble else "a later version")
        elif trouble == "a corrupt region record":
            damage(stack, "state", f"{region}#-")
        elif trouble == "a corrupt hold":
            damage(stack, "hold", f"{region}#{SUBNET} {ELB}")
        elif trouble == "a record in parts":
            patch.setattr(items, "PART_BYTES", _PART_BYTES)
        patch.setattr(reconcile, "make_plan", self._plan)
        self._net.untag(SUBNET, ELB)
        return TERRAFORM.delete_tags(SUBNET, ELB)

    def refusal(self, call):
        if self._trouble in _REFUSALS and call.name == "CreateTags" and SUBNET in call.body:
            return call.error(_REFUSALS[self._trouble])
        return None

    def _plan(self, vpc, *rest):
        trouble = self._trouble if vpc.id == VPC else None
        if trouble == "data that breaks the planner":
            raise ZeroDivisionError
        budget, planner.BUDGET = planner.BUDGET, -1 if trouble == "a plan over its budget" else planner.BUDGET
        try:
            return plan.make_plan(vpc, *rest)
        finally:
            planner.BUDGET = budget
