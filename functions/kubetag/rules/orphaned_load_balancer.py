"""**Finds** a load balancer of a cluster of which there is no sign. Info while a controller's `--cluster-name` is
unknown.

**Breaks:** it is still billed, may still be reachable, and blocks deleting the VPC.

**Fix:** check that it serves no traffic, then delete it. If the name is only a controller's `--cluster-name`, run
`kubetag sync`.
"""

from collections.abc import Iterator

from kubetag.estate.model import BALANCERS, NETWORK, TRACES, Owner
from kubetag.estate.typos import miscased
from kubetag.findings import Finding, Severity
from kubetag.rules.base import Context, Rule
from kubetag.wording import count

NAME = "orphaned-load-balancer"
_UNSURE = "Keep it for now: a controller here has a --cluster-name that could not be read. Give that under `flags`."


def check(context: Context) -> Iterator[Finding]:
    for name, balancers in context.balancers.items():
        if not name or context.is_traced(name) or name in context.leaving or miscased(name, context.names):
            continue
        unsure = context.may_be_an_alias() and any(each.owner is Owner.LBC for each in balancers)
        fix = (
            f"Check that it serves no traffic, then delete it. If {name} is only a controller's --cluster-name, "
            "`kubetag sync` records that. If it runs elsewhere, declare it in the policy."
        )
        yield Finding(
            NAME,
            name,
            tuple(balancer.id for balancer in balancers),
            f"There is no sign of the cluster {name}, but it still has {count(len(balancers), 'load balancer')}: "
            f"{context.named(each.id for each in balancers)}.",
            "A load balancer left behind is still billed, may still be reachable, and blocks deleting the VPC.",
            _UNSURE if unsure else fix,
            Severity.INFO if unsure else Severity.WARNING,
            cluster=name,
        )


RULE = Rule(NAME, check, NETWORK | TRACES | BALANCERS, regional=True)
