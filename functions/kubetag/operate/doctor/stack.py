"""Checks of the deployed stack: does an event reach a function, and does an alert reach a person."""

import shlex
from collections.abc import Iterator
from functools import partial

from kubetag import clock
from kubetag.alerts.alert import compose_test
from kubetag.aws import wiring
from kubetag.aws.clients import Aws
from kubetag.aws.deployment import Deployment
from kubetag.aws.messaging import publish, read_subscriptions
from kubetag.operate.doctor.result import REDEPLOY, Check, gap, ok, run
from kubetag.operate.status import synced_clusters
from kubetag.policy.model import Policy
from kubetag.wording import count, listing, span

LONGEST_WAIT = 1800
"""Twice the longest delay that kubetag gives a message."""
MOST_WAITING = 1000
"""Decides only when the age of the oldest message is not known."""


def check_stack(deployment: Deployment, policy: Policy) -> list[Check]:
    aws, manifest = deployment.aws, deployment.manifest
    events, work = wiring.queue_name(manifest.event_queue), wiring.queue_name(manifest.work_queue)
    queues, checks = [events, work], []
    for rule in manifest.rules:
        checks += run("rule", rule.name, check_rule(aws, rule.name, rule.bus, f":{events}"))
    for function in manifest.functions:
        checks += run("function", function, check_function(aws, function, queues))
    for queue in queues:
        # A large organisation's jobs rightly wait for much of the time between sweeps.
        limit = max(LONGEST_WAIT, manifest.sweep_every if queue == work else 0)
        checks += run("queue", queue, _backlog(aws, queue, limit))
    for queue in map(wiring.queue_name, manifest.dead_letter_queues):
        checks += run("dead-letters", queue, _dead_letters(aws, queue))
    topic = manifest.topic
    checks += run("subscriptions", topic.rpartition(":")[2], _subscriptions(aws, topic, policy, queues[2:]))
    checks += run("pace", manifest.table, _pace(deployment))
    checks += run("pause", manifest.table, _pause(deployment))
    checks += run("sync", manifest.table, _synced(deployment))
    return checks + run("state", manifest.table, _state(deployment))


def send_test_alert(deployment: Deployment, caller: str) -> Iterator[Check]:
    aws, manifest = deployment.aws, deployment.manifest
    alert = compose_test(aws.account, aws.region, caller, manifest.mode, clock.now())
    publish(aws, manifest.topic, alert)
    yield ok(f'The topic took "{alert["subject"]}". Look for it in each inbox and channel.')


def check_rule(aws: Aws, name: str, bus: str, target: str) -> Iterator[Check]:
    """`target` is a part of the ARN that the rule should send to, unless it is the schedule."""
    rule = wiring.read_rule(aws, name, bus)
    aimed = any((":function:" if rule.scheduled else target) in arn for arn in rule.targets)
    if not rule.enabled:
        yield gap("It is disabled.", _command(aws, "events", "enable-rule", "--name", name, "--event-bus-name", bus))
    if not aimed:
        yield gap("kubetag is not among its targets.", REDEPLOY)
    if rule.enabled and aimed:
        yield ok("It is enabled, and has its target.")


def check_forwarding(aws: Aws, deployment: Deployment) -> Iterator[Check]:
    hub = deployment.aws
    return check_rule(aws, *wiring.FORWARDING_RULE, f":{hub.region}:{hub.account}:event-bus/")


def check_function(aws: Aws, function: str, queues: list[str]) -> Iterator[Check]:
    """Adds the function's queue to `queues`, as the manifest does not list those of the Slack functions."""
    mappings = wiring.read_mappings(aws, function)
    if not mappings:
        yield gap("It has no event source mapping, so nothing reads its queue.", REDEPLOY)
    for mapping in mappings:
        queues += [] if mapping.queue in queues else [mapping.queue]
        if mapping.state in ("Enabled", "Enabling", "Creating", "Updating"):
            yield ok("It reads its queue.")
        else:
            enable = _command(aws, "lambda", "update-event-source-mapping", "--uuid", mapping.id, "--enabled")
            yield gap(f"Its event source mapping is {mapping.state.lower()}, so nothing reads its queue.", enable)


def _backlog(aws: Aws, queue: str, limit: float) -> Iterator[Check]:
    waiting = wiring.count_waiting(aws, queue)
    age = wiring.oldest_age(aws, queue) if waiting else None
    message = f"{count(waiting, 'message')} waiting" + ("." if age is None else f", the oldest for {span(age)}.")
    if waiting > MOST_WAITING if age is None else age > limit:
        yield gap(
            message, "Look for throttles and errors in its function. If it is only busy, raise sweep.concurrency."
        )
    else:
        yield ok(message)


def _dead_letters(aws: Aws, queue: str) -> Iterator[Check]:
    if waiting := wiring.count_waiting(aws, queue):
        yield gap(
            f"kubetag gave up on {count(waiting, 'message')}.",
            'Find "record failed" in the function\'s log and fix the cause. Then redrive or purge this queue.',
        )
    else:
        yield ok("It is empty.")


def _subscriptions(aws: Aws, topic: str, policy: Policy, chat_queues: list[str]) -> Iterator[Check]:
    """Only email endpoints are shown, because the URL of a subscriber may be its credential."""
    found = read_subscriptions(aws, topic)
    subscribe = partial(_command, aws, "sns", "subscribe", "--topic-arn", topic, "--protocol")
    confirmed = [each for each in found if not each.pending]
    for each in found:
        if each.pending and each.protocol.startswith("email"):
            again = subscribe(each.protocol, "--notification-endpoint", each.endpoint)
            yield gap(f"{each.endpoint} has not confirmed.", f"Follow the link in AWS's email. To resend it: {again}")
        elif each.pending:
            yield gap(f"An {each.protocol} subscriber has not confirmed.", "Have it confirm, or subscribe it again.")
    endpoints = {each.endpoint.lower() for each in found}
    for address in dict.fromkeys(policy.alerts.email):
        if address.lower() not in endpoints:
            yield gap(
                f"{address} is in the policy, but is not subscribed.",
                f"Deploy, if it is new. If it unsubscribed or never confirmed: "
                f"{subscribe('email', '--notification-endpoint', address)}",
            )
    subscribed = {wiring.queue_name(each.endpoint) for each in confirmed if each.protocol == "sqs"}
    for queue in chat_queues:
        if queue not in subscribed:
            yield gap(f"{queue} is not subscribed, so its function gets no alert.", REDEPLOY)
    if confirmed:
        protocols = listing(sorted({each.protocol for each in confirmed}))
        yield ok(f"{count(len(confirmed), 'confirmed subscription')}: {protocols}.")
    elif not found:
        yield gap(
            "The topic has no subscription, so alerts reach nobody.",
            "Set alerts.email, alerts.slack_webhook_secret or alerts.amazon_q in the policy, and deploy.",
        )


def _pace(deployment: Deployment) -> Iterator[Check]:
    every = deployment.manifest.sweep_every
    if seconds := deployment.table.slow_sweep(every):
        yield gap(
            f"A sweep took {span(seconds)}, and one starts every {span(every)}.",
            "Raise sweep.concurrency in the policy, or lengthen sweep.every, and deploy.",
        )


def _pause(deployment: Deployment) -> Iterator[Check]:
    if state := deployment.table.pause_state():
        reason = f": {state['reason']}" if state["reason"] else "."
        yield gap(f"{state['by']} paused all writes at {state['since']}{reason}", "kubetag resume")
    else:
        yield ok("Writes are not paused.")


def _synced(deployment: Deployment) -> Iterator[Check]:
    for facts, age, outdated in synced_clusters(deployment):
        message = f"Cluster {facts.cluster} in {facts.vpc} was synced {span(age)} ago."
        message += f" Unknown: {listing(facts.unknown)}." if facts.unknown else ""
        if outdated:
            yield gap(f"{message} That is too old to permit a write.", "Run `kubetag sync` for it, on a schedule.")
        else:
            yield ok(message)


def _state(deployment: Deployment) -> Iterator[Check]:
    table = deployment.table
    items = len(table.records()) + len(table.holds()) + len(table.facts())
    for name, why in table.damaged.items():
        yield gap(
            f"The item {name} cannot be opened: {why}.",
            "If a later release wrote it, upgrade. Otherwise restore it from a backup of the table, or delete it.",
        )
    if not table.damaged:
        yield ok(f"{count(items, 'item')} can be opened.")


def _command(aws: Aws, *words: str) -> str:
    return shlex.join(["aws", *words, "--region", aws.region])
