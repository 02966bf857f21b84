"""What the rules about subnet roles share."""

import re
from collections.abc import Iterable, Sequence

from kubetag import tags as t
from kubetag.controllers.blockers import is_unreachable
from kubetag.controllers.discovery import Discovery
from kubetag.estate.model import Exit, Scheme, Subnet
from kubetag.estate.routing import ROLE_OF
from kubetag.findings import Change, applied
from kubetag.policy.model import Policy
from kubetag.rules.base import SUBNET, Context, Grant

_OTHER_PURPOSES = frozenset({"db", "database", "rds", "elasticache", "redshift", "intra", "tgw", "firewall"})
ONLY_SUGGESTED = "With `infer_roles: false`, kubetag writes it only once the policy declares it under `subnets`."


def role_grants(policy: Policy) -> list[Grant]:
    declared = {key for entry in policy.subnets for key in entry.roles}
    keys = (key for key in t.ROLE_KEYS if policy.infer_roles or key in declared)
    return [Grant((SUBNET,), key, "1", unless=t.UNMANAGED) for key in keys]


def role_change(context: Context, subnet: Subnet, key: str, rule: str) -> Change:
    intent = context.policy.intent(subnet.id, context.vpc.id, subnet.tags)
    return Change(subnet.id, key, subnet.tags.get(key), "1", rule, inferred=not (intent and key in intent.roles))


def writable(context: Context, changes: Iterable[Change]) -> tuple[Change, ...]:
    return tuple(change for change in changes if context.policy.infer_roles or not change.inferred)


def changes_discovery(context: Context, scheme: Scheme, changes: Sequence[Change]) -> bool:
    """Whether a controller that some cluster is known or very likely to run would then answer differently."""
    after = Discovery(applied(context.vpc, changes).subnets)
    for question in context.questions(scheme):
        old, new = context.placement(question), after.place(question)
        # Only recent releases fall back on routes, so a controller of unknown version may need the role.
        if old.answer != new.answer or (old.by_routes and not new.by_routes and not question.controller.version):
            return True
    return False


def is_wrongly_inferred(context: Context, subnet: Subnet, scheme: Scheme) -> bool:
    """Whether kubetag inferred and wrote this role, and the routes now speak against it."""
    key = ROLE_OF[scheme]
    if not context.memory.guessed(subnet.id, key, subnet.tags.get(key)):
        return False
    if subnet.table is None or is_declared(context, subnet, key):
        return False
    if scheme is Scheme.INTERNET_FACING:
        return is_unreachable(subnet)
    # A subnet that loses its way out is still private and in use, unless its zone has one that suits better.
    if subnet.table.exit is Exit.NONE and context.plain.get(subnet.id) is not scheme:
        rivals = (each for each in context.vpc.subnets if each.zone == subnet.zone and not is_named_otherwise(each))
        return any(context.plain.get(each.id) is scheme for each in rivals)
    return subnet.table.exit is Exit.INTERNET


def is_declared(context: Context, subnet: Subnet, key: str) -> bool:
    """Under `subnets` or `require`, or by the subnet's owner."""
    required = context.policy.requirements(subnet.id, context.vpc.id, subnet.tags)
    return key in (context.declared_roles(subnet) or ()) or any(key in entry.tags for entry in required)


def is_named_otherwise(subnet: Subnet) -> bool:
    return bool(_words(subnet.tags.get("Name", "")) & _OTHER_PURPOSES)


def _words(name: str) -> set[str]:
    """Runs of letters, and their camel-case parts: `shop-db1`, `DatabaseSubnet2` and `ElastiCache` all count."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    pairs = map(str.__add__, parts, parts[1:])
    return {word.lower() for word in (*re.findall(r"[A-Za-z]+", name), *parts, *(p for p in pairs if len(p) > 7))}
