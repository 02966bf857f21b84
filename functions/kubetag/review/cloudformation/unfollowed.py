"""Lists what a stack changes by means that the overlay does not follow."""

import json
import re
from collections.abc import Iterator

from kubetag.review import unfollowed
from kubetag.review.cloudformation import resource_types as r
from kubetag.review.cloudformation.stack import Resource, Stack
from kubetag.review.draft import Draft
from kubetag.review.terms import Address, Doubt

_HARMLESS_MACROS = ("AWS::LanguageExtensions", "AWS::Serverless", "AWS::SecretsManager")
_TAG_CALL = re.compile("(create|delete)[-_]?tags", re.IGNORECASE)
_HOLDERS = (
    "::MODULE",
    "AWS::Serverless::Application",
    "AWS::CloudFormation::StackSet",
    "AWS::ServiceCatalog::CloudFormationProvisionedProduct",
)
_LAUNCHERS = (r.SCALING_GROUP, "AWS::EC2::LaunchTemplate")


def list_changes(stack: Stack, draft: Draft) -> None:
    draft.doubts += _macros(stack)
    earlier = stack.previous.resources.values() if stack.previous else ()
    for each in (*stack.resources.values(), *(old for old in earlier if old.name not in stack.resources)):
        # Compared by value, because a parameter can change what the same text means.
        if (reason := _hidden_effect(each)) and not (each.old and each.old.properties == each.properties):
            draft.doubt(Doubt(each.address, reason))
    for each in stack.resources.values():
        if each.type in _LAUNCHERS or (each.type in (r.INSTANCE, *r.BALANCERS) and each.deployed_id is None):
            unfollowed.list_changes(draft, each.address, each.old and _tagging(each.old), _tagging(each))


def _macros(stack: Stack) -> Iterator[Doubt]:
    named = stack.template.body.get("Transform") or []
    for name in map(str, named if isinstance(named, list) else [named]):
        if not name.startswith(_HARMLESS_MACROS):
            yield Doubt(Address("Transform", stack.label), f"the macro {name} may change any resource")
    for name in stack.unexpanded:
        yield Doubt(Address(name, stack.label), "its resources are unknown until deployment")


def _hidden_effect(resource: Resource) -> str | None:
    if resource.type.endswith(_HOLDERS):
        return unfollowed.HOLDS_OTHERS
    if resource.type.startswith("AWS::EC2::VPCBlockPublicAccess"):
        return unfollowed.BLOCKS_ACCESS
    is_custom = resource.type.startswith(("Custom::", "AWS::CloudFormation::CustomResource"))
    if is_custom and _TAG_CALL.search(json.dumps(resource.body)):
        return "it is a custom resource that may write tags"
    return None


def _tagging(resource: Resource) -> list[object]:
    data = resource["LaunchTemplateData"]
    parts = [data.get("TagSpecifications"), data.get("MetadataOptions")] if isinstance(data, dict) else [data]
    return [resource["Tags"], *parts]
