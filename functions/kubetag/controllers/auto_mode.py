"""EKS Auto Mode is closed source. It is modelled as the current load balancer controller without its fallback."""

from kubetag.controllers import lbc
from kubetag.controllers.placement import Question


class AutoMode(lbc.LoadBalancerController):
    name = "auto-mode"
    title = f"EKS Auto Mode, modelled on the AWS Load Balancer Controller {lbc.CURRENT}"
    current = None
    fallback_since = None
    takes_flags = False
    takes_group_annotation = False
    stack_domain = "eks.amazonaws.com"
    closed_source = True

    def group_error(self, question: Question, tagged: int) -> None:
        """Nothing is published on how it chooses a node's security group."""


MODEL = AutoMode()
