"""Finds the clusters that a command is about."""

from collections.abc import Sequence

from kubetag.errors import BadInput
from kubetag.spelling import nearest
from kubetag.wording import listing

DECLARE = "A cluster that nothing in AWS reveals can be declared in the policy: `clusters: [{name: NAME, vpc: VPC}]`."


def unknown_cluster(name: str, known: Sequence[str], places: Sequence[str]) -> BadInput:
    names = sorted(set(known))
    # People paste what kubectl calls the context: an ARN.
    near = nearest(name.rpartition("/")[2], names)
    hint = f"Did you mean {near!r}? " if near else f"Found: {listing(names)}. " if names else ""
    return BadInput(f"no cluster {name!r} was found in {listing(places) or 'what could be read'}. {hint}{DECLARE}")
