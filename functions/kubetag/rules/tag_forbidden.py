"""**Finds** a resource with a key under `forbid` in the policy.

**Breaks:** whatever your team forbids it for.

**Fix:** remove the tag wherever it is defined. kubetag never does, and gives no command for a tag that marks ownership.
"""

from collections.abc import Iterator

from kubetag.estate.model import BALANCERS, TRACES, Resource
from kubetag.findings import Finding, edits
from kubetag.rules.base import Context, Rule
from kubetag.rules.protected import protection
from kubetag.wording import sentences

NAME = "tag-forbidden"


def check(context: Context) -> Iterator[Finding]:
    vpc = context.vpc
    holders: dict[tuple[str, str], list[Resource]] = {}
    resources: list[Resource] = [vpc, *vpc.subnets, *vpc.balancers] if context.policy.forbid else []
    for resource in resources:
        bans = [each for each in context.policy.forbid if each.match.holds(resource.id, vpc.id, resource.tags)]
        for key in resource.tags:
            if ban := next((each for each in bans if each.bans(key)), None):
                holders.setdefault((ban.match.kind, key), []).append(resource)
    for (kind, key), several in holders.items():
        yield from (_finding(context, kind, key, each) for each in context.apart(NAME, several))


def _finding(context: Context, kind: str, key: str, resources: list[Resource]) -> Finding:
    ids = tuple(each.id for each in resources)
    removals = edits(resources, {key: None}, NAME)
    guarded = {each.resource for each in removals if protection(each, context.resources[each.resource].tags)}
    careful = f"On {context.named(sorted(guarded))}, other programs go by it: find out what they would do without it."
    return Finding(
        NAME,
        f"{context.vpc.id} {kind} {key}",
        ids,
        f"The policy forbids {key}, which is on {context.named(ids)}.",
        "Whatever reads this key may act on the resource against your team's intent.",
        sentences("Remove the tag wherever it is defined.", careful if guarded else ""),
        by_hand=tuple(each for each in removals if each.resource not in guarded),
    )


RULE = Rule(NAME, check, uses=TRACES | BALANCERS)
