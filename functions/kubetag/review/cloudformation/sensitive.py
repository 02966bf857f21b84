"""Finds the secrets that a stack has already put in the account. CloudFormation hides those, but EC2 shows them."""

from collections.abc import Sequence
from contextlib import suppress

from kubetag.errors import BadInput
from kubetag.review.cloudformation import resource_types as r
from kubetag.review.cloudformation.stack import Resource, Stack
from kubetag.review.cloudformation.values import is_secret
from kubetag.review.secrets import Secrets
from kubetag.wording import short_id

_NAMES = ("Name", "LoadBalancerName", "AutoScalingGroupName")
_SHOWN = (*r.PREFIXES, *r.BALANCERS, *r.CLUSTERS, r.INSTANCE, r.SCALING_GROUP)


def add_deployed(roots: Sequence[Stack], secrets: Secrets) -> None:
    """Whatever is live in a place that either template fills with a secret is taken for one."""
    for root in filter(None, (version for each in roots for version in (each, each.previous))):
        # The verdict did not need what cannot be worked out here.
        with suppress(BadInput):
            for resource in (each for stack in root.family() for each in stack.resources.values()):
                with suppress(BadInput):
                    _add(resource, secrets)


def _add(resource: Resource, secrets: Secrets) -> None:
    if resource.type not in _SHOWN or resource.name not in resource.stack.deployed.ids:
        return
    deployed = str(resource.deployed_id)
    if is_secret(resource.cluster_setting("Name") if resource.type in r.CLUSTERS else [resource[n] for n in _NAMES]):
        secrets.add(short_id(deployed))
    for key, value in resource.tags.items():
        if is_secret([key, value]):
            secrets.add_tag(deployed, key if isinstance(key, str) and not is_secret(key) else None)
