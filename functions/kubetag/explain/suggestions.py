"""The part of the rules' findings that bears on one failing discovery."""

from collections.abc import Iterator, Sequence

from kubetag import tags as t
from kubetag.controllers.blockers import Block, subnet_blocks
from kubetag.controllers.discovery import discover, model_of
from kubetag.controllers.grouping import by_key
from kubetag.controllers.placement import MIN_FREE_ADDRESSES, Failure, Question
from kubetag.estate.model import ORDINARY_ZONE, Reach, Scheme, Subnet
from kubetag.estate.routing import ROLE_OF
from kubetag.findings import Change, edits, retagged
from kubetag.plan import make_plan
from kubetag.rules import cluster_tag_missing, role_missing, role_value, tag_required
from kubetag.rules.base import Context
from kubetag.rules.book import run_rules
from kubetag.rules.inference import Gap, gaps, hidden_gaps, ruled_out
from kubetag.rules.roles import is_declared, role_change
from kubetag.wording import listing, sentences

_RULES = role_missing.RULE, role_value.RULE, cluster_tag_missing.RULE, tag_required.RULE
_BLOCKED = {
    Block.FULL_SUBNET: f"with fewer than {MIN_FREE_ADDRESSES} free IPs",
    Block.NO_IPV4: "without an IPv4 block",
    Block.NO_IPV6: "without an IPv6 block",
    Block.EDGE_ZONE: "outside the ordinary zones",
    Block.UNREACHABLE: "which connections from the internet cannot reach",
    Block.BLACKHOLE: "whose default route is a blackhole",
}


class Suggestions:
    def __init__(self, context: Context) -> None:
        self._context, self._gaps, self._hidden = context, gaps(context), hidden_gaps(context)
        wanted = {change.slot: change for each in reversed(run_rules(context, _RULES)) for change in each.by_hand}
        writes = any(each.changes for each in context.found)
        self._planned = make_plan(context.vpc, context.policy, context.now).changes if writes else []
        wanted |= {change.slot: change for change in self._planned}  # It also holds what later rounds ask for.
        self._wanted = [change for change in wanted.values() if change.on_subnet and change.new is not None]

    def for_discovery(self, subnets: Sequence[Subnet], question: Question, zones: set[str]) -> Iterator[list[Change]]:
        """Changes to try in turn: with the hidden subnets of `zones`, with those of every zone, and the plan alone."""
        hidden = [gap for gap in self._hidden if gap.scheme is question.scheme]
        with_nodes = [gap for gap in hidden if gap.zone in zones]
        yield self._changes(subnets, question, with_nodes)
        if hidden != with_nodes:
            yield self._changes(subnets, question, hidden)
        role, tags = ROLE_OF[question.scheme], {subnet.id: subnet.tags for subnet in retagged(subnets, self._planned)}
        holders = {each.id: each.tags for each in subnets if t.has_role(tags[each.id], role)}
        pending = (c for c in self._planned if c.resource in holders and holders[c.resource].get(c.key) == c.old)
        yield [change for change in pending if change.key == role or change.key.startswith(t.CLUSTER_PREFIX)]

    def _changes(self, subnets: Sequence[Subnet], question: Question, hidden: list[Gap]) -> list[Change]:
        """The roles, and the cluster's tag wherever the lack of it then keeps a subnet out."""
        context, role, key = self._context, ROLE_OF[question.scheme], t.cluster_key(question.name_in_tags)
        open_zones = [gap for gap in (*self._gaps, *hidden) if gap.scheme is question.scheme]
        chosen, tags = {gap.options[0].id for gap in open_zones if gap.decided}, {s.id: s.tags for s in subnets}
        pending = [change for change in self._wanted if tags[change.resource].get(change.key) == change.old]
        roles, needs_role = [each for each in pending if each.key == role], model_of(question.controller).needs_role
        placement = discover(retagged(subnets, roles), question)
        if placement.error is Failure.MIXED_LOCALES:
            edges = [s for s in placement.rivals if s.locale != ORDINARY_ZONE and not is_declared(context, s, role)]
            had = (context.subnets[each.id] for each in edges if t.has_role(tags[each.id], role))
            roles = [c for c in roles if all(c.resource != each.id for each in edges)] + [*edits(had, {role: None})]
        if needs_role and not placement.by_routes and len(chosen) == len(open_zones):
            best = (gap.options[0] for gap in hidden if role not in tags[gap.options[0].id])
            roles += [role_change(context, each, role, "") for each in best if not self._barred(each, role)]
        placement = discover(retagged(subnets, roles), question)
        kept_out = [
            subnet
            for subnet in cluster_tag_missing.kept_out(placement, placement.dropped)
            if (t.has_role(subnet.tags, role) or subnet.id in chosen) and not self._unusable(subnet, question)
        ]
        kept_out = [subnet for subnet in kept_out if subnet.locale == ORDINARY_ZONE] or kept_out
        # A subnet's first cluster tag hides it from the neighbours, unless they get theirs with it.
        first = {subnet.id for subnet in kept_out if not t.cluster_tags(subnet.tags)}
        theirs = [c for c in pending if c.resource in first and c.key.startswith(t.CLUSTER_PREFIX) and c.key != key]
        return [*(roles if needs_role or theirs else ()), *edits(kept_out, {key: t.SHARED}), *theirs]

    def _barred(self, subnet: Subnet, key: str) -> bool:
        rule = role_missing.NAME if key in t.ROLE_KEYS else cluster_tag_missing.NAME
        return bool(self._context.ban(subnet.id, key)) or self._context.exceptions.names(rule, subnet.id)

    def _unusable(self, subnet: Subnet, question: Question) -> str | None:
        """Why it would not serve even with the role, in words that follow its id."""
        key = t.cluster_key(question.name_in_tags)
        if t.hidden_from(subnet.tags, question.name_in_tags) and (subnet.unmanaged or self._barred(subnet, key)):
            return f"marked {t.UNMANAGED}" if subnet.unmanaged else f"where the policy rules out {key}"
        return next((_BLOCKED[code] for code in subnet_blocks(question, [subnet])), None)

    def obstacle(self, question: Question) -> str:
        """Why the findings hold no fix: a person must choose, or there are too few subnets."""
        context, scheme, role = self._context, question.scheme, ROLE_OF[question.scheme]
        own = [gap for gap in (*self._gaps, *self._hidden) if gap.scheme is scheme]
        declare = role_missing.how_to_declare(role)
        if asked := [g for g in own if not g.decided and not all(self._unusable(s, question) for s in g.options)]:
            questions = (role_missing.question(context, gap) for gap in asked)
            return sentences(*questions, f"Choose the subnet for {listing(g.zone for g in asked)}, and {declare}.")
        facing, meant = scheme is Scheme.INTERNET_FACING, {c.resource for c in self._wanted if c.key == role}
        meant |= {gap.options[0].id for gap in own if gap.decided and not self._barred(gap.options[0], role)}
        reasons = {}
        for each in context.vpc.subnets:
            if each.id in meant or t.has_role(each.tags, role):
                reasons[each.id] = self._unusable(each, question)
            elif each.reach is not Reach.NO_ROUTE if facing else not each.public:
                why = self._unusable(each, question) or ruled_out(context, each, scheme)
                reasons[each.id] = why or f"passed over by {role_missing.NAME}"
        zones = context.zones(each for each, why in reasons.items() if not why)
        tier = "public subnet" if facing else "private subnet"
        if len(zones) >= (2 if question.kind == "alb" else 1):
            text = "No change of tags was found that helps. Name the subnets in the Ingress or Service."
        else:
            lack = f"only {min(zones)} has a usable {tier}, and an ALB needs two zones" if zones else None
            text = f"No fix by tags: {lack or f'the VPC has no usable {tier}'}."
            text += f" Add one{' in another zone' if zones else ''}, or choose a subnet and {declare}."
        groups = by_key((each for each, why in reasons.items() if why), reasons.get)
        listed = "; ".join(f"{listing(group, 4)}, {why}" for why, group in groups.items())
        return sentences(text, f"Ruled out: {listed}." if listed else "")
