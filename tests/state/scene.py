"""One VPC's record and a clock, driven without AWS."""

from kubetag.findings import Change, Finding
from kubetag.hints import Actor, Aspect, ExpectedState, Hint
from kubetag.state import writes
from kubetag.state.memory import recall, with_waits
from kubetag.state.observe import note_events, observe
from kubetag.state.quiet import remember_network
from kubetag.state.record import Record
from kubetag.tags import ELB
from tests.builders import ACCOUNT, NOW, REGION, policy_of, tagged

DAY, QUIET = 86400, 330
SUBNET = "subnet-pub-a"
SLOT = f"{SUBNET} {ELB}"
ROLE = Change(SUBNET, ELB, None, "1", "role-missing", inferred=True)
CI = Actor("ci", "Terraform")


def tag(value, key=ELB, resource=SUBNET, **more):
    return ExpectedState(resource, Aspect.TAG, value, key, **more)


def finding(subject="a", **more):
    return Finding("role-missing", subject, (SUBNET,), "problem", "impact", "fix")._replace(**more)


class Scene:
    def __init__(self, policy="mode: enforce", net=None):
        self.net, self.record, self.now = net or tagged().eks("blue"), Record(), NOW
        self._text, self.policy = policy, policy_of(policy)

    def read(self, after=0):
        self.now += after
        return observe(self.record, self.net.vpc(self._text), self.policy, self.now, self.now)

    def receive(self, name, *effects, age=0, resources=(SUBNET,), **more):
        hint = Hint(name, ACCOUNT, REGION, resources, actor=CI, time=self.now - age, effects=effects, **more)
        note_events(self.record, [hint], self.policy, self.now)

    def intend(self, *changes):
        writes.intend(self.record, [finding(changes=changes, refusal="why")], changes, "run", self.now)

    def write(self, *changes):
        self.intend(*changes)
        self.net.write(changes)
        writes.confirm(self.record, changes, self.now)
        remember_network(self.record, self.net.vpc(self._text))

    @property
    def memory(self):
        return with_waits(recall(self.record, self.policy, self.now), self.record, self.policy, self.now)
