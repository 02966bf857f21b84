"""Which clusters are behind each load balancer and target group, and where that was not read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from kubetag.estate.model import Region, Source
from kubetag.estate.shapes import TARGETS_READ_IN, Raw, classic_arn, items
from kubetag.teardown.attachments import Attachments


class Backends:
    def __init__(
        self, region: Region, snapshot: Raw, attached: Attachments, made_for: Mapping[str, frozenset[str]]
    ) -> None:
        self.users: dict[str, set[str]] = defaultdict(set)
        """By ARN, the clusters that are behind it, or whose load balancer forwards to it."""
        self.unread: dict[str, set[Source]] = defaultdict(set)
        """By ARN, the reads that could show more of them."""
        self._attached, self._missing = attached, region.read.unread
        self._made_for = made_for
        """The clusters of each load balancer."""
        for raw in items(snapshot, Source.CLASSIC):
            arn = classic_arn(raw["LoadBalancerName"], region.read.account, region.read.region)
            self._note(arn, attached.of(arn), self._missing & {Source.SCALING_GROUPS})
            self._note(arn, (), [Source.CLASSIC] if raw.get("Instances") is None else [])
            for each in raw.get("Instances") or ():
                self._instance(arn, each["InstanceId"])
        for raw in items(snapshot, Source.BALANCERS):
            self._note(raw["LoadBalancerArn"], (), self._missing & {Source.TARGET_GROUPS})
        self._target_groups(snapshot)

    def _note(self, arn: str, names: Iterable[str], unread: Iterable[Source] = ()) -> None:
        self.users[arn].update(names)
        self.unread[arn].update(unread)

    def _instance(self, arn: str, instance: str) -> None:
        self._note(arn, self._attached.of(instance), self._missing & {Source.INSTANCES})

    def _target_groups(self, snapshot: Raw) -> None:
        targets: dict[str, list[str]] = defaultdict(list)
        for raw in items(snapshot, Source.TARGETS):
            # One that is draining has been taken out, and gets no new connection.
            if (raw.get("TargetHealth") or {}).get("State") != "draining":
                targets[raw["TargetGroupArn"]].append(raw["Target"]["Id"])
        read_in = () if Source.TARGETS in self._missing else snapshot.get(TARGETS_READ_IN)
        # A group of Lambda functions is in no VPC. One whose target is an ALB needs that ALB's answer first.
        groups = [raw for raw in items(snapshot, Source.TARGET_GROUPS) if raw.get("TargetType") != "lambda"]
        forwarded = []
        for raw in sorted(groups, key=lambda raw: raw.get("TargetType") == "alb"):
            arn, vpc, balancers = raw["TargetGroupArn"], raw["VpcId"], raw.get("LoadBalancerArns") or ()
            self._note(arn, self._attached.of(arn), self._missing & {Source.SCALING_GROUPS})
            self._note(arn, (), [] if read_in is None or vpc in read_in else [Source.TARGETS])
            for target in targets[arn]:
                self._target(arn, vpc, target)
            for balancer in balancers:
                self._note(balancer, self.users[arn], self.unread[arn])
            forwarded += [(each, balancers) for each in (arn, *filter(self._made_for.__contains__, targets[arn]))]
        for arn, balancers in forwarded:
            self._note(arn, (name for each in balancers for name in self._made_for.get(each, ())))

    def _target(self, arn: str, vpc: str, target: str) -> None:
        if target in self._made_for:
            self._note(arn, self.users[target] | self._made_for[target], self.unread[target])
        elif target.startswith("i-"):
            self._instance(arn, target)
        elif not target.startswith("arn:"):
            names = self._attached.at(vpc, target)
            self._note(arn, names or (), [Source.INTERFACES] if names is None else self._missing & {Source.INSTANCES})
