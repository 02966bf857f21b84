"""Lists what a plan changes by means that the overlay does not follow."""

import re

from kubetag.review import unfollowed
from kubetag.review.draft import Draft
from kubetag.review.terms import Doubt
from kubetag.review.terraform.planfile import PlanFile

_HIDDEN_EFFECTS = {
    r"aws_(cloudformation_stack|cloudcontrolapi_resource|servicecatalog_provisioned_product)": unfollowed.HOLDS_OTHERS,
    r"aws(cc_ec2)?_vpc_block_public_access": unfollowed.BLOCKS_ACCESS,
    r"awscc_(ec2_(vpc$|vpc_gateway|subnet|route|(internet|nat)_gateway|security_group$)|eks_cluster)": (
        "kubetag does not read the awscc provider's resources"
    ),
}
_GROUP_TAG = "aws_autoscaling_group_tag"
_LAUNCHERS = ("aws_autoscaling_group", _GROUP_TAG, "aws_launch_template", "aws_ec2_instance_metadata_defaults")
_FOLLOWED_ONCE_MADE = ("aws_instance", "aws_lb", "aws_alb", "aws_elb")
_TAGGING = ("tag", "tag_specifications", "metadata_options", "instance_metadata_tags")


def list_changes(plan: PlanFile, draft: Draft) -> None:
    for each in (each for each in plan.resources if each.changes):
        for kinds, reason in _HIDDEN_EFFECTS.items():
            if re.match(kinds, each.type):
                draft.doubt(Doubt(each.place, reason))
        if each.type in _FOLLOWED_ONCE_MADE and not each.before:
            unfollowed.list_changes(draft, each.place, None, [each.after.get("tags"), each.after.get("tags_all")])
        elif each.type in _LAUNCHERS and (each.after or each.type == _GROUP_TAG):
            before, after = ({name: side.get(name) for name in _TAGGING} for side in (each.before, each.after))
            unfollowed.list_changes(draft, each.place, before, after)
            if any(each.is_unknown(name) for name in ("tag", "tag_specifications")):
                draft.unknown(each.place, "its tags are")
