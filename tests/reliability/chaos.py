"""Plays one story through the real handlers under a seeded schedule of faults. docs/reliability.md has the method."""

import gc
from collections import Counter
from contextlib import contextmanager, suppress
from random import Random
from urllib.parse import parse_qsl

import pytest
from botocore.exceptions import ClientError

from kubetag import clock
from kubetag.alerts.ledger import PATIENCE
from kubetag.aws.state import LEASE_SECONDS
from kubetag.policy.load import parse_policy
from kubetag.sandbox.cloud import sandbox
from kubetag.sandbox.stack import deployed
from kubetag.service import runtime
from kubetag.service.telemetry import logger
from tests.reliability import neighbour
from tests.reliability.story import POLICY, Story
from tests.service.rig import HOUR, QUIET, hurry
from tests.service.wire import WRITES, Crash, Wire

ATTEMPTS = 6
_CHANGING = (*WRITES, "Publish", "PutItem", "SendMessage", "SendMessageBatch")
_TRUE_MEANWHILE = ("read-incomplete", "discovery-fails")
"""Two failed sweeps in a row are real news, and so is a discovery that fails until a delayed fix is made."""
_THROTTLED = {"ec2": ("RequestLimitExceeded", 503), "eks": ("TooManyRequestsException", 429)}


class Faults:
    """Decides the fate of each attempt at a call, and notes what took effect."""

    def __init__(self, random, table, tally, neighbour):
        self._random, self._table, self._tally, self._neighbour = random, table, tally, neighbour
        self.active = True
        self.writes, self.unjournalled = set(), set()
        self.fates = []
        """For each alert that SNS took: None once the table says so, else what got in the way."""
        self._errors = Counter()
        self._unrecorded = False

    def __call__(self, call):
        self._unrecorded &= "#body" in call.body
        if refusal := self._neighbour.refusal(call):
            return refusal
        fault = self._choose(call) if self.active else None
        if fault:
            self._tally[fault] += 1
        response = None if fault in ("throttle", "error before", "crash before") else self._send(call, fault)
        if fault in ("crash before", "crash after"):
            self._errors.clear()
            if self._unrecorded:
                self.fates[-1], self._unrecorded = "crash", False
            raise Crash
        if fault == "throttle":
            return call.error(*_THROTTLED.get(call.service, ("ThrottlingException", 400)))
        return call.error("InternalError", 500) if fault else response

    def _choose(self, call):
        random = self._random
        if not self._errors[call.name]:
            # Calls that change something are few, and are where the promises could break.
            if random.random() > (0.3 if call.name in _CHANGING else 0.1 if call.name == "UpdateItem" else 0.025):
                return None
            self._tally[f"at {call.name}"] += 1
            if random.random() < 0.3:
                return random.choice(["crash before", "crash after"])
            self._errors[call.name] = random.choice([1, 2, 3, ATTEMPTS, ATTEMPTS, 2 * ATTEMPTS])
            self._tally["outlasting"] += self._errors[call.name] >= ATTEMPTS
        self._errors[call.name] -= 1
        return random.choices(["throttle", "error before", "error after"], [5, 4, 1])[0]

    def _send(self, call, fault):
        if call.name in WRITES:
            self.writes |= _tags_written(call)
            self.unjournalled |= _tags_written(call) - self.journalled()
        elif call.name == "Publish":
            self.fates.append("SNS" if fault == "error after" else "table")
            self._unrecorded = fault != "error after"
        elif self._unrecorded:
            self.fates[-1], self._unrecorded = None, False
        return call.send()

    def journalled(self):
        changes = (change for entry in self._table.entries() if entry.outcome != "failed" for change in entry.changes)
        return {(change.resource.rpartition("/")[2], change.key, change.new) for change in changes}


def _tags_written(call):
    query = dict(parse_qsl(call.body))
    resources = [value for name, value in query.items() if name.startswith(("ResourceId", "LoadBalancerNames"))]
    tags = [(key, query[name.removesuffix("Key") + "Value"]) for name, key in query.items() if name.endswith(".Key")]
    return {(resource, *tag) for resource in resources for tag in tags}


def _news(alert):
    """One item for each tag that was written, and for each other finding, apart from the neighbour's."""
    for finding in alert["findings"]:
        if finding["vpc"] == neighbour.VPC or finding["rule"] == "state-unreadable":
            continue
        if finding["status"] == "fixed":
            yield from (("fixed", each["resource"], each["key"]) for each in finding["changes"])
        elif finding["rule"] not in _TRUE_MEANWHILE:
            yield finding["status"], finding["id"]


class Chaos:
    def __init__(self, stack):
        self._stack, self._wire, self._story = stack, Wire(), Story(stack)
        self.tally = Counter()
        self._story.begin()
        for step in self._story.steps():
            stack.hear(step())
        stack.run(900)
        self.clean_tags = self._story.tags()
        self.clean_news = [item for alert in stack.alerts() for item in _news(alert)]

    def broken_promises(self, seed):
        """Every third schedule has a neighbour in trouble, which lasts when the faults in calls have ended."""
        self._story.begin()
        with pytest.MonkeyPatch.context() as patch:
            trouble = None if seed % 3 else neighbour.TROUBLES[seed // 3 % len(neighbour.TROUBLES)]
            if event := self._story.neighbour.begin(trouble, patch):
                self._stack.put(event)
                self.tally[trouble] += 1
            return self._broken_promises(Random(seed))

    def _broken_promises(self, random):
        stack, self._began = self._stack, self._stack.now
        runtime.home().cluster_vpcs.clear()
        self._wire.calls.clear()
        self._wire.intercept["*"] = faults = Faults(random, stack.table, self.tally, self._story.neighbour)
        self._play(random)
        faults.active = False
        if random.random() < 0.5:
            stack.waiting.clear()  # The sweep gets no help from messages that are still to be delivered.
        stack.run(LEASE_SECONDS + 1)
        stack.sweep()
        stack.run(QUIET)
        broken = [] if self._story.tags() == self.clean_tags else ["the tags differ from a clean run's"]
        stack.run(HOUR)  # An alert waits for the VPC to be quiet, and an event may yet be redelivered.
        if faults.unjournalled or faults.writes - faults.journalled():
            broken.append("a write is missing from the journal")
        self.tally.update(schedules=1, calls=len(self._wire.calls), writes=len(faults.writes))
        return broken + self._judge_alerts(faults.fates)

    def _play(self, random):
        stack, late = self._stack, []
        steps = self._story.steps(random)
        steps.insert(random.randrange(len(steps) + 1), None)
        for step in steps:
            if step is None:
                with suppress(Crash, ClientError):  # The scheduled function has no queue to bring it back.
                    stack.sweep()
                continue
            fate = random.choice(["event on time", "event on time", "event dropped", "event late", "event duplicated"])
            self.tally[fate] += 1
            event = step()
            stack.put(*[event] * (fate in ("event on time", "event duplicated")))
            late += [event] * (fate in ("event late", "event duplicated"))
            random.shuffle(late)
            if late and random.random() < 0.4:
                stack.put(late.pop())
            if random.random() < 0.5:
                self._run(random.choice([0, 20, 400, 800]))
        stack.put(*late)
        self._run(0)

    def _run(self, seconds):
        end = self._stack.now + seconds
        while True:
            with suppress(Crash):
                return self._stack.run(max(0, end - self._stack.now))

    def _overdue(self, alert):
        """Lost events can keep a fix waiting for so long that it is rightly reported."""
        late = alert["time"] >= clock.stamp(self._began + PATIENCE)
        return {
            ("opened", each["id"]) for each in alert["findings"] if late and "alerts.settle" in str(each["refusal"])
        }

    def _judge_alerts(self, fates):
        broken, last = [], {}
        for alert, fate in zip(self._stack.alerts(), fates, strict=True):
            news = set(_news(alert)) - self._overdue(alert)
            causes = {last[item] for item in news if item in last}
            self.tally.update(["alerts", *(f"repeat after {cause}" for cause in causes)])
            if None in causes:
                broken.append("an alert was repeated without cause")
            last |= dict.fromkeys(news, fate)
        if set(self.clean_news) - last.keys():
            broken.append("an alert was lost")
        if extra := last.keys() - set(self.clean_news):
            broken.append(f"a false alarm: {sorted(extra)}")
        return broken


@contextmanager
def chaos():
    with pytest.MonkeyPatch.context() as monkeypatch:
        hurry(monkeypatch)
        monkeypatch.setattr(logger._logger, "disabled", True)  # Thousands of tracebacks would bury a failure.
        with sandbox(), deployed(parse_policy(POLICY)) as stack:
            harness = Chaos(stack)
            gc.freeze()  # Collections would keep walking moto and the service models.
            try:
                yield harness
            finally:
                gc.unfreeze()


def check(seeds):
    """Every schedule keeps every promise, and between them they met every kind of fault."""
    with chaos() as harness:
        broken = {seed: promises for seed in seeds if (promises := harness.broken_promises(seed))}
    print(dict(sorted(harness.tally.items())))
    assert broken == {}, broken
    kinds = {"throttle", "error before", "error after", "outlasting", "crash before", "crash after"}
    kinds |= {"event dropped", "event late", "event duplicated", "at CreateTags", "at AddTags", "at Publish"}
    kinds |= set(neighbour.TROUBLES)
    assert kinds <= set(+harness.tally)
