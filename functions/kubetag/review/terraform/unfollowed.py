"""Lists what a plan changes by means that the overlay does not follow."""

import re

from kubetag.review import unfollowed
from kubetag.review.draft import Draft
from kubetag.review.terms import NETWORK_ID, Doubt, Ids
from kubetag.review.terraform.planfile import PlanFile, Planned

_STACKS = ("aws_cloudformation_stack", "awscc_cloudformation_stack")
_HOLDERS = (*_STACKS, "aws_cloudcontrolapi_resource", "aws_servicecatalog_provisioned_product")
_HIDDEN_EFFECTS = {
    r"aws(cc_ec2)?_vpc_block_public_access": unfollowed.BLOCKS_ACCESS,
    r"awscc_(ec2_subnet_cidr_block|eks_cluster|autoscaling_auto_scaling_group)": "kubetag does not read this type",
}
_GROUP_TAG = "aws_autoscaling_group_tag"
_LAUNCHERS = ("aws_autoscaling_group", _GROUP_TAG, "aws_launch_template", "aws_ec2_instance_metadata_defaults")
_FOLLOWED_ONCE_MADE = ("aws_instance", "aws_lb", "aws_alb", "aws_elb")
_TAGGING = ("tag", "tag_specifications", "metadata_options", "instance_metadata_tags")


def list_changes(plan: PlanFile, draft: Draft) -> None:
    for each in (each for each in plan.resources if each.changes):
        if each.type.startswith(_HOLDERS):
            values = str([each.before, each.after])
            given = unfollowed.given_to(frozenset(NETWORK_ID.findall(values)), values)
            draft.doubts.append(unfollowed.holds_others(each.place)._replace(touches=_held(each, draft) | given))
        draft.doubts += (Doubt(each.place, why) for kinds, why in _HIDDEN_EFFECTS.items() if re.match(kinds, each.type))
        if each.type in _FOLLOWED_ONCE_MADE and not each.before:
            unfollowed.list_changes(draft, each.place, None, [each.after.get("tags"), each.after.get("tags_all")])
        elif each.type in _LAUNCHERS and (each.after or each.type == _GROUP_TAG) and each.address not in draft.causes:
            before, after = ({name: side.get(name) for name in _TAGGING} for side in (each.before, each.after))
            unfollowed.list_changes(draft, each.place, before, after)
            if any(each.is_unknown(name) for name in ("tag", "tag_specifications")):
                draft.unknown(each.place, "its tags are")


def _held(holder: Planned, draft: Draft) -> Ids:
    before = holder.before
    if not before:
        return frozenset()
    if holder.type in _STACKS:
        return unfollowed.held_by(draft, re.escape(str(before.get("name") or before.get("stack_name"))))
    if holder.type == "aws_cloudcontrolapi_resource":
        return frozenset(NETWORK_ID.findall(str(before.get("id"))))
    return unfollowed.held_by(draft, unfollowed.STACK_SETS if "stack_set" in holder.type else unfollowed.PRODUCTS)
