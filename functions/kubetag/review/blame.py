"""Ties the findings of one VPC to the addresses that cause them."""

from kubetag.estate.model import Vpc
from kubetag.review.compare import STRIPPED, RestsOn, Worse
from kubetag.review.draft import Draft
from kubetag.review.terms import Address
from kubetag.wording import short_id


class Blame:
    def __init__(self, before: Vpc, after: Vpc, draft: Draft) -> None:
        self._causes: dict[str, dict[Address, bool]] = {}
        self._routing: dict[str, dict[Address, bool]] = {}
        self._zones: dict[str, str] = {}
        self._arriving = draft.arriving
        for vpc in (before, after):
            for key in [*(each.id for each in (*vpc.resources(), *vpc.nodes)), *(g.name for g in vpc.scaling_groups)]:
                causes = draft.causes.get(key) or draft.causes.get(short_id(key)) or {}
                self._causes.setdefault(draft.aliases.get(key, key), {}).update(causes)
            for subnet in vpc.subnets:
                name, table = draft.aliases.get(subnet.id, subnet.id), subnet.table.id if subnet.table else ""
                self._zones[name] = subnet.zone
                self._routing.setdefault(name, {}).update(draft.rerouted.get(table, {}))
        self.everything = [causes for causes in self._causes.values() if causes]

    def addresses(self, worse: Worse) -> tuple[Address, ...]:
        """Those that change the resources named; or else their zones' subnets; or else anything in the VPC."""
        finding = worse.finding
        own = [self._causes.get(resource, {}) for resource in finding.resources]
        if finding.rule == STRIPPED:
            return tuple(dict.fromkeys(address for causes in own for address in list(causes)[:1]))
        if worse.basis is not RestsOn.RESOURCES:
            own += [self._routing.get(resource, {}) for resource in finding.resources]
        if worse.basis is RestsOn.ANY_ZONE and finding.cluster in self._arriving:
            own.insert(0, {self._arriving[str(finding.cluster)]: True})
        zones = {self._zones[resource] for resource in finding.resources if resource in self._zones}
        near = [self._causes[subnet] for subnet, zone in self._zones.items() if zone in zones]
        for only_read, circle in ((True, own), (True, near), (True, self.everything), (False, own)):
            if found := [address for causes in circle for address, read in causes.items() if read or not only_read]:
                return tuple(dict.fromkeys(found))
        return tuple(dict.fromkeys(address for causes in self.everything for address in causes))
