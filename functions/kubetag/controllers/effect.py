"""What differs in discovery between two states of a VPC."""

from collections.abc import Iterable
from typing import NamedTuple

from kubetag.controllers.discovery import Placements
from kubetag.controllers.placement import Placement, Question
from kubetag.estate.model import Scheme
from kubetag.wording import listing


class Difference(NamedTuple):
    before: Placement
    after: Placement

    @property
    def question(self) -> Question:
        return self.before.question

    @property
    def kind(self) -> str:
        """`breaks`, `mends`, `moves`, or `still-fails` when only the error differs."""
        if self.after.error:
            return "still-fails" if self.before.error else "breaks"
        return "mends" if self.before.error else "moves"


def between(before: Placements, after: Placements) -> list[Difference]:
    pairs = ((old, after[question]) for question, old in before.items())
    return [Difference(old, new) for old, new in pairs if old is not new and old.answer != new.answer]


def exposed_clusters(found: Iterable[Difference]) -> list[str]:
    """Those whose pending internet-facing load balancers would be created."""
    fixed = (each.question for each in found if each.kind == "mends")
    return sorted({question.cluster for question in fixed if question.scheme is Scheme.INTERNET_FACING})


def exposure(found: Iterable[Difference]) -> str | None:
    """The warning that is due when a pending internet-facing load balancer would be created."""
    names = exposed_clusters(found)
    if not names:
        return None
    return (
        f"An internet-facing load balancer that is pending in {listing(names)} may then be created, and be reachable "
        "from the internet."
    )
