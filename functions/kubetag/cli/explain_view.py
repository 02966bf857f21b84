"""Shows an explanation in the terminal."""

from collections.abc import Sequence

from kubetag.cli.terminal import Span, say
from kubetag.controllers.assumptions import ControllerOrigin, assumptions, caveats
from kubetag.controllers.grouping import by_key, grouped, kinds
from kubetag.controllers.placement import Placement
from kubetag.controllers.verdicts import LOST, WON, SubnetReason, judge
from kubetag.estate.distributions import DISTRIBUTIONS
from kubetag.estate.model import Cluster, Scheme, Vpc
from kubetag.estate.routing import ROLE_OF
from kubetag.explain.explanation import Explanation
from kubetag.explain.fix import DiscoveryFix
from kubetag.wording import count, listing

IN_FULL = 3
"""With more clusters than this, and none named, the verdicts on subnets are left out."""

_WORDS = {WON: ("won   ", "green"), LOST: ("lost  ", "yellow")}


def show_explanations(explanations: Sequence[Explanation], in_full: bool = True) -> None:
    # In a long list, names left behind in tags would crowd out the clusters that exist.
    untraced = [each.cluster.name for each in explanations if not in_full and each.cluster.kind == "tagged"]
    for explanation in (each for each in explanations if in_full or each.cluster.kind != "tagged"):
        vpc, cluster = explanation.vpc, explanation.cluster
        where = f" ({DISTRIBUTIONS[cluster.kind].title}) in {vpc.label}, {vpc.read.account} {vpc.read.region}"
        say((f"Cluster {cluster.name}", "bold"), where)
        _show_controllers(cluster)
        for scheme in Scheme:
            _show_scheme(explanation, scheme, in_full)
        say()
    if not in_full:
        names = listing(each.cluster.name for each in explanations if each.has_problem)
        trouble = f"a new load balancer fails or is blocked for {names}" if names else "none is in trouble"
        say((f"{count(len(explanations) - len(untraced), 'cluster')}; {trouble}.", "bold"))
        if untraced:
            say(f"Named only in tags, and not shown: {listing(untraced)}.")
        say("`kubetag explain CLUSTER` adds the verdict on every subnet.")
    clusters = [each.cluster for each in explanations]
    for caveat in (*assumptions(clusters), *caveats((each.vpc, each.cluster) for each in explanations)):
        say((caveat, "dim"))


def _show_controllers(cluster: Cluster) -> None:
    text = f"Controllers: {', '.join(str(ControllerOrigin.of(cluster, each)) for each in cluster.controllers)}."
    if cluster.possible:
        text += f" No sign of {listing(map(str, cluster.possible))}, which the gate protects all the same."
    say((text, "dim"), indent=1)


def _show_scheme(explanation: Explanation, scheme: Scheme, in_full: bool) -> None:
    placements, blockers = explanation.relevant[scheme], explanation.blockers
    if in_full:
        say()
    say((f"A new {scheme} load balancer", "bold"), indent=1)
    worst_first = sorted(placements, key=lambda each: (not each.error, not blockers[each.question]))
    for group in grouped(worst_first, lambda each: (each.answer, each.message, *blockers[each.question])):
        first, what = group[0], kinds(each.question for each in group)
        if first.error:
            say(("FAILS  ", "bold red"), f"{what}: ", (first.message, "red"), indent=3)
            continue
        head = ("BLOCKED ", "bold red") if blockers[first.question] else ("works  ", "green")
        say(head, f"{what}: {', '.join(first.subnets)}", indent=3)
        for blocker in blockers[first.question]:
            say((blocker.message, "red"), f" {blocker.fix}", indent=11)
        if missed := explanation.missed_zones(first):
            say((f"It sends no traffic to the nodes in {listing(missed)}.", "yellow"), indent=10)
    if in_full and explanation.vpc.subnets:
        say()
        _show_verdicts(explanation.vpc, placements)
    for line in dict.fromkeys(_by_routes(each) for each in placements if each.by_routes):
        say((line, "dim"), indent=3)
    if scheme in explanation.fixes:
        if in_full:
            say()
        _show_fix(explanation.fixes[scheme], explanation.vpc.read.region)


def _by_routes(placement: Placement) -> str:
    text = f"No subnet has {ROLE_OF[placement.question.scheme]}=1, so {placement.model.name} goes by route tables."
    release = placement.failing_before
    return f"{text} Its version is not known, and those before {release} fail." if release else text


def _show_verdicts(vpc: Vpc, placements: list[Placement]) -> None:
    """A line for each subnet, or several where the controllers disagree. ALBs and NLBs never do."""
    readers: dict[str, list[SubnetReason]] = {}
    for placement in placements:
        question = placement.question
        reader = f"{question.controller} dual-stack" if question.dualstack else str(question.controller)
        readers.setdefault(reader, judge(vpc.subnets, placement))
    label, zone = (max(map(len, texts)) for texts in zip(*((s.label, s.zone) for s in vpc.subnets), strict=True))
    for n, subnet in sorted(enumerate(vpc.subnets), key=lambda pair: pair[1].zone):
        said = {reader: judgements[n] for reader, judgements in readers.items()}
        said = {r: each for r, each in said.items() if " " not in r or each != said[r.partition(" ")[0]]}
        head = f"{subnet.zone:{zone}}  {subnet.label:{label}}  "
        for word, reasons in _worded(said).items():
            say(head, word, "; ".join(reasons), indent=3)
            head = " " * len(head)


def _worded(said: dict[str, SubnetReason]) -> dict[Span, list[str]]:
    groups = by_key(said, lambda reader: said[reader])
    lines: dict[Span, list[str]] = {}
    for judgement, group in groups.items():
        by = f"{', '.join(group)}: " if len(groups) > 1 else ""
        lines.setdefault(_WORDS.get(judgement.verdict, ("out   ", "dim")), []).append(by + judgement.reason)
    return lines


def _show_fix(fix: DiscoveryFix, region: str) -> None:
    if fix.calls:
        size = count(len(fix.changes), "tag") + (", in this order" if len(fix.calls) > 1 else "")
        which = f" for {kinds(fix.fixed)}" if fix.obstacles else ""
        say(("Fix", "bold green"), f"{which}: {size}. It passed the safety gate.", indent=3)
        # A later command may be safe only once an earlier one has succeeded.
        *earlier, last = fix.commands(region)
        for command in (*(f"{each} &&" for each in earlier), last):
            say(command, indent=5, verbatim=True)
        for note in fix.notes:
            say(("Note: ", "yellow"), note, indent=3)
    groups = by_key(fix.obstacles, lambda question: fix.obstacles[question])
    for why, group in groups.items():
        which = f"{kinds(group)}: " if fix.calls or len(groups) > 1 else ""
        say(which, (why, "yellow"), indent=3)
