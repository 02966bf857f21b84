"""Finds the clusters that a command is about."""

from collections.abc import Sequence
from difflib import get_close_matches

from kubetag.errors import BadInput
from kubetag.wording import listing

DECLARE = "A cluster that nothing in AWS reveals can be declared in the policy: `clusters: [{name: NAME, vpc: VPC}]`."


def nearest(word: str, known: Sequence[str]) -> str | None:
    by_lower = {each.lower(): each for each in known}
    close = get_close_matches(word.lower(), by_lower, 1) or [each for each in by_lower if word and word.lower() in each]
    return by_lower[close[0]] if close else None


def unknown_cluster(name: str, known: Sequence[str], places: Sequence[str]) -> BadInput:
    names = sorted(set(known))
    # People paste what kubectl calls the context: an ARN.
    near = nearest(name.rpartition("/")[2], names)
    hint = f"Did you mean {near!r}? " if near else f"Found: {listing(names)}. " if names else ""
    return BadInput(f"no cluster {name!r} was found in {listing(places) or 'what could be read'}. {hint}{DECLARE}")
