"""The edits of `explain --set` and `--unset`: how they are written, and what they do beyond discovery."""

import re
from collections import Counter
from collections.abc import Sequence

from kubetag import tags as t
from kubetag.errors import BadInput
from kubetag.estate.deletion import owning_clusters
from kubetag.estate.model import Subnet, Vpc
from kubetag.estate.typos import intended_key
from kubetag.findings import Change, applied
from kubetag.gate.readers import retagged_between
from kubetag.spelling import nearest
from kubetag.wording import listing

MAX_KEY, MAX_VALUE = 128, 256
_FORMS = {"--set": "SUBNET:KEY=VALUE", "--unset": "SUBNET:KEY"}


def read_edits(vpcs: Sequence[Vpc], sets: Sequence[str], unsets: Sequence[str]) -> list[tuple[Vpc, list[Change]]]:
    """The edited VPCs, each with its changes."""
    edited: dict[int, list[Change]] = {}
    for flag, text in dict.fromkeys([*(("--set", each) for each in sets), *(("--unset", each) for each in unsets)]):
        # An id holds no colon, and a key may.
        name, _, rest = text.partition(":")
        try:
            if not rest or not name.startswith("subnet-"):
                raise BadInput(f"write it as {_FORMS[flag]}, where SUBNET is a subnet's id")
            n, subnet = _subnet_named(name, vpcs)
            edited.setdefault(n, []).append((_set if flag == "--set" else _unset)(subnet, rest))
        except BadInput as error:
            raise BadInput(f"{flag} {text}: {error}") from None
    slots = Counter(change.slot for changes in edited.values() for change in changes)
    if twice := [slot for slot, times in slots.items() if times > 1]:
        raise BadInput(f"{twice[0]} is edited twice, in different ways")
    return [(vpcs[n], changes) for n, changes in sorted(edited.items())]


def _subnet_named(name: str, vpcs: Sequence[Vpc]) -> tuple[int, Subnet]:
    """With the index of its VPC."""
    found = [(n, subnet) for n, vpc in enumerate(vpcs) for subnet in vpc.subnets if subnet.id == name]
    if not found:
        near = nearest(name, (subnet.id for vpc in vpcs for subnet in vpc.subnets))
        raise BadInput(f"no subnet {name} was found" + (f"; did you mean {near}?" if near else ""))
    if len(found) > 1:
        accounts = listing(vpcs[n].read.account for n, _ in found)
        raise BadInput(f"the subnet was read in {accounts}, and tags are per account; read only one of them")
    return found[0]


def _set(subnet: Subnet, text: str) -> Change:
    r"""The key ends at the first `=`, unless that is written `\=` or the subnet already has a longer key that fits."""
    if known := [key for key in subnet.tags if text.startswith(key + "=")]:
        key = max(known, key=len)
        value = text[len(key) + 1 :]
    else:
        key, *values = re.split(r"(?<!\\)=", text, maxsplit=1)
        if not key or not values:
            raise BadInput(f"write it as {_FORMS['--set']}; KEY= gives the empty value")
        key, value = key.replace("\\=", "="), values[0]
    if len(key) > MAX_KEY or len(value) > MAX_VALUE:
        raise BadInput(f"AWS allows {MAX_KEY} characters in a key and {MAX_VALUE} in a value")
    if key.lower().startswith("aws:"):
        raise BadInput("only AWS can write keys that start with aws:")
    return Change(subnet.id, key, subnet.tags.get(key), value)


def _unset(subnet: Subnet, text: str) -> Change:
    pairs = {f"{key}={value}": key for key, value in subnet.tags.items()}
    key = next((each for each in (text, text.replace("\\=", "="), pairs.get(text)) if each in subnet.tags), None)
    if key is None:
        near = nearest(text, subnet.tags)
        raise BadInput("the subnet has no such tag" + (f"; did you mean {near}?" if near else ""))
    return Change(subnet.id, key, subnet.tags[key], None)


def side_effects(vpc: Vpc, changes: Sequence[Change]) -> list[str]:
    """What an edit does that discovery does not show."""
    names = [cluster.name for cluster in vpc.clusters]
    notes = [
        f"{change.key} looks like a mistake for {meant}."
        for change in changes
        if change.new is not None and (meant := intended_key(change.key, names, vpc.read.traces))
    ]
    for old, new in retagged_between(vpc, applied(vpc, changes)):
        if armed := sorted(owning_clusters(new) - owning_clusters(old)):
            notes.append(f"A teardown of {listing(armed)} could then delete {new.id}.")
        if t.counted(new.tags) > t.MAX_TAGS:
            notes.append(f"AWS would refuse: {new.id} would have more than {t.MAX_TAGS} tags.")
    return list(dict.fromkeys(notes))
