"""Lists what a stack changes by means that the overlay does not follow."""

import json
import re
from collections.abc import Iterable, Iterator

from kubetag.review import unfollowed
from kubetag.review.cloudformation import resource_types as r
from kubetag.review.cloudformation.intrinsics import EXPAND
from kubetag.review.cloudformation.routes import LINKS
from kubetag.review.cloudformation.stack import Resource, Stack
from kubetag.review.cloudformation.values import ids_in, missing_from
from kubetag.review.draft import Draft
from kubetag.review.terms import ANY, Address, Doubt, Ids

_HARMLESS_MACROS = ("AWS::LanguageExtensions", "AWS::Serverless", "AWS::SecretsManager")
_WRITES = re.compile(r"(create|delete|replace|associate)[-_]?(tags|route)(?!53|r)|kubernetes\.io/role/", re.IGNORECASE)
_HOLDERS = {
    "AWS::CloudFormation::StackSet": unfollowed.STACK_SETS,
    "AWS::ServiceCatalog::CloudFormationProvisionedProduct": unfollowed.PRODUCTS,
}
_APPLICATION, _MODULE = "AWS::Serverless::Application", "::MODULE"
_UNREAD = "Check against the account, with the right to read it, or give TemplateURL as a local path."


def list_changes(stack: Stack, draft: Draft) -> None:
    earlier = stack.previous.resources.values() if stack.previous else ()
    gone = [old for old in earlier if old.name not in stack.resources and not old.is_retained("DeletionPolicy")]
    for doubt in _macros(stack):
        # A loop that makes routes may be given any subnet or table, and may or may not make again the links that go.
        given = unfollowed.given_to(frozenset(() if stack.makes_vpc else [ANY]), stack.entries.get(doubt.address.name))
        links = (old[LINKS[old.type][0]] for old in gone if old.type in LINKS and stack.unexpanded)
        touches = given.union(stack.deployed.ids.values(), ids_in(list(links)))
        draft.doubts.append(doubt._replace(touches=frozenset() if stack.is_unchanged else touches))
    if stack.unexpanded:
        _may_add_to(draft, (each.id for each in stack.resources.values() if each.type in (r.SUBNET, r.TABLE)))
    for each in (*stack.resources.values(), *gone):
        _list_hidden_effect(each, draft)
    for each in stack.resources.values():
        is_new = each.type in (r.INSTANCE, *r.BALANCERS) and each.deployed_id is None
        if (is_new or each.type in (r.SCALING_GROUP, r.LAUNCH_TEMPLATE)) and each.address.key not in draft.causes:
            unfollowed.list_changes(draft, each.address, each.old and _tagging(each.old), _tagging(each))


def _macros(stack: Stack) -> Iterator[Doubt]:
    named = stack.template.body.get("Transform") or []
    for name in map(str, named if isinstance(named, list) else [named]):
        if not name.startswith(_HARMLESS_MACROS):
            yield Doubt(Address("Transform", stack.label), f"the macro {name} may change any resource", EXPAND)
    for name in stack.unexpanded:
        loop = stack.entries[name] if name.startswith("Fn::ForEach::") else None
        missing = loop and missing_from(stack.evaluator.value(loop[1]))
        doubt = stack.place.draft.tool.unknown(Address(name, stack.label), "its resources are", missing)
        yield doubt if missing else doubt._replace(remedy=EXPAND)


def _list_hidden_effect(resource: Resource, draft: Draft) -> None:
    kind, address = resource.type, resource.address
    if kind == r.NESTED and not resource.child.is_read:
        doubt = Doubt(address, "its nested template could not be read", _UNREAD)
    elif kind in (*_HOLDERS, _APPLICATION) or kind.endswith(_MODULE):
        doubt = unfollowed.holds_others(address)
    elif kind.startswith("AWS::EC2::VPCBlockPublicAccess"):
        doubt = Doubt(address, unfollowed.BLOCKS_ACCESS)
    elif resource.is_custom and _WRITES.search(json.dumps(resource.body)):
        remedy = "Declare them in the template instead, or try its tags with `kubetag explain --set`."
        doubt = Doubt(address, "it is a custom resource that may write tags or routes", remedy)
    else:
        return
    # Compared by value, because a parameter can change what the same text means.
    is_changed = not (resource.is_certain and resource.old and resource.old.properties == resource.properties)
    affected = _affected(resource, draft) if is_changed else frozenset()
    if is_changed or kind == r.NESTED:
        draft.doubts.append(doubt._replace(touches=affected))
    _may_add_to(draft, affected)


def _affected(resource: Resource, draft: Draft) -> Ids:
    versions = (each.properties for each in (resource, resource.old) if each)
    ids = ids_in([{**each, "ServiceToken": None} if isinstance(each, dict) else each for each in versions])
    if resource.is_custom:
        # An unknown parameter beside the ids that it names is taken for a key or a value.
        return ids - {ANY} or ids
    return _held(resource, draft) | unfollowed.given_to(ids, None)


def _held(resource: Resource, draft: Draft) -> Ids:
    stack = resource.stack
    if resource.type.endswith(_MODULE):
        return frozenset(key for name, key in stack.deployed.ids.items() if name.startswith(resource.name))
    if resource.type in _HOLDERS:
        return unfollowed.held_by(draft, _HOLDERS[resource.type]) if resource.deployed_id else frozenset()
    is_stack = resource.type in (r.NESTED, _APPLICATION)
    deployed = stack.place.deployments.nested(stack.deployed, resource.name) if is_stack else None
    return unfollowed.held_by(draft, re.escape(deployed.name)).union(deployed.ids.values()) if deployed else frozenset()


def _may_add_to(draft: Draft, resources: Iterable[object]) -> None:
    """What is not read may hold the routes or the other subnets of these resources' VPCs."""
    draft.unknowns.incomplete.update(draft.vpc_of(str(each)) or "" for each in resources)


def _tagging(resource: Resource) -> list[object]:
    data = resource["LaunchTemplateData"]
    parts = [data.get("TagSpecifications"), data.get("MetadataOptions")] if isinstance(data, dict) else [data]
    return [resource["Tags"], *parts]
