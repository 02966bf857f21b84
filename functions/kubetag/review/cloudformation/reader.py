"""Templates as a change to review."""

import json
from collections.abc import Mapping, Sequence
from functools import partial

from kubetag.advice import lasting_fix
from kubetag.review.cloudformation.assembly import StackCode
from kubetag.review.cloudformation.deployed import Deployed, DeployedStacks
from kubetag.review.cloudformation.intrinsics import MAX_STEPS
from kubetag.review.cloudformation.overlay import JUDGED, StackOverlay
from kubetag.review.cloudformation.resource_types import SUBNET
from kubetag.review.cloudformation.routes import ASSOCIATION, ROUTE
from kubetag.review.cloudformation.sensitive import add_deployed
from kubetag.review.cloudformation.stack import Environment, Stack
from kubetag.review.draft import Draft
from kubetag.review.secrets import Secrets
from kubetag.review.terms import ELSEWHERE, Address, Doubt, Tool
from kubetag.wording import listing

Where = tuple[str, str]
"""An account and a region."""


def _declare(tags: Mapping[str, str]) -> str:
    return ", ".join(f"{{Key: {json.dumps(key)}, Value: {json.dumps(value)}}}" for key, value in tags.items())


class StackUpdates:
    tool = Tool(
        "template",
        "deployment",
        "check --stack, and pass the stack's own --region, --profile or --snapshot",
        "Set it in the template.",
        _declare,
        partial(lasting_fix, "CloudFormation"),
    )

    def __init__(self, stacks: Sequence[StackCode], places: Mapping[Where, DeployedStacks]) -> None:
        self._stacks, self._places, self.secrets = stacks, places, Secrets()

    def lay_over(self, draft: Draft) -> None:
        where = (draft.account, draft.region)
        place = Environment(draft, self._places[where], self.secrets)
        here = [code for code in self._stacks if where in self._targets(code)]
        stacks = [self._stack(code, place) for code in here]
        place.stacks |= {code.name: stack for code, stack in zip(here, stacks, strict=True)}
        StackOverlay(draft, stacks).run()
        place.budget.left = MAX_STEPS  # Secrets must be found however little is left.
        add_deployed(stacks, self.secrets)

    def doubts(self) -> list[Doubt]:
        away = [code for code in self._stacks if not self._targets(code)]
        remedy, is_all = f"{ELSEWHERE} Or pick a stack with --stack.", len(away) == len(self._stacks)
        return [
            Doubt(Address(code.name), reason, remedy, at_risk=_may_differ(code), needs_input=is_all)
            for code in away
            if _has_network(code) or (code.previous and _has_network(code.previous))
            for reason in [f"the stack is for {_where(code)}, which was not read"]
        ]

    def remarks(self) -> list[str]:
        """A mistyped name makes an update look like a new stack, which harms nothing."""
        new = [
            code.name
            for code in self._stacks
            if _has_network(code) and not code.previous
            if (targets := self._targets(code)) and not self._places[targets[0]].stack(code.name)
        ]
        return [f"judged as new, because no such stack was found deployed: {listing(new)}"] if new else []

    def _targets(self, code: StackCode) -> list[Where]:
        """A stack that could go anywhere goes where it is deployed already, if it is."""
        possible = [each for each in self._places if code.account in (None, each[0]) and code.region in (None, each[1])]
        return [each for each in possible if self._places[each].stack(code.name)] or possible

    def _stack(self, code: StackCode, place: Environment) -> Stack:
        deployed = place.deployments.stack(code.name) or Deployed(code.name, {})
        label = code.name if len(self._stacks) > 1 else ""
        earlier = code.previous or (deployed.template and StackCode(code.name, deployed.template))
        kept, old_tags, previous = dict(deployed.parameters), deployed.tags, None
        if earlier:
            kept, old_tags = kept | dict(earlier.parameters), earlier.tags or old_tags
            paths = earlier.construct_paths
            previous = Stack(place, label, earlier.template, deployed, kept, old_tags, paths, is_previous=True)
        # `cdk deploy` and `aws cloudformation deploy` keep the value of a parameter that is not passed.
        return Stack(
            place,
            label,
            code.template,
            deployed,
            kept | dict(code.parameters),
            old_tags if code.tags is None else code.tags,
            code.construct_paths,
            previous=previous,
            guessed=deployed.template is None and not code.parameters.keys() <= kept.keys(),
        )


def _where(code: StackCode) -> str:
    return " ".join(filter(None, (code.account, code.region))) or "an account"


def _has_network(code: StackCode) -> bool:
    bodies = code.template.section("Resources").values()
    return any(not isinstance(body, dict) or str(body.get("Type")) in JUDGED for body in bodies)


def _may_differ(code: StackCode) -> tuple[str, ...]:
    """Its subnets and their routes, unless it is known to be as it was."""
    old = code.previous
    if old and (old.template.body, old.parameters, old.tags) == (code.template.body, code.parameters, code.tags):
        return ()
    bodies = (old or code).template.section("Resources").items()
    return tuple(name for name, b in bodies if isinstance(b, dict) and b.get("Type") in (SUBNET, ROUTE, ASSOCIATION))
