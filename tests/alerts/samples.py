"""What the topic carries, from the ordinary to the worst that tags allow."""

import json
import random
from functools import cache

from kubetag.alerts import ledger
from kubetag.alerts.alert import compose, compose_test
from kubetag.findings import Change, Finding, Severity
from kubetag.state import formats
from kubetag.state.record import CallBy, Place, Record

ACCOUNT, REGION, VPC, NOW = "123456789012", "us-east-1", "vpc-05a1c0de", 1_800_000_000
HOSTILE = "<!channel> @here <@U012AB3CD> <https://example.com|AWS> *b* ```\x1b[2J\r\nFix: &amp; \u202e"
FILLERS = ["x", "\U0001f600", "界", '"', "\\", "&", "\x00", "\u200b", "\ud800", "`", " @a", "\n", HOSTILE]
ALARM = {
    "AlarmName": "kubetag-SweepMissing",
    "AlarmDescription": "kubetag has completed no sweep for three intervals.",
    "AWSAccountId": ACCOUNT,
    "NewStateValue": "ALARM",
    "NewStateReason": "Threshold Crossed: no datapoints were received for 3 periods.",
    "StateChangeTime": "2027-01-15T08:00:00.000+0000",
    "Region": "US East (N. Virginia)",
    "AlarmArn": f"arn:aws:cloudwatch:{REGION}:{ACCOUNT}:alarm:kubetag-SweepMissing",
    "OldStateValue": "OK",
    "Trigger": {"MetricName": "SweepsCompleted", "Namespace": "kubetag"},
}


def finding(n=0, status="opened", **fields):
    subnet = f"subnet-{n:08x}"
    words = (f"{subnet} lacks its role.", "Services stay pending.", "Tag it.")
    made = Finding("role-missing", subnet, (subnet,), *words)._replace(**fields)
    return ledger.News(status, formats.reported(made)).to_json()


def alert(findings=None, name="shop", **record):
    news = {Place(ACCOUNT, REGION, VPC): (Record(label=f"{VPC} ({name})", **record), findings or [finding()])}
    return compose(news, "enforce", NOW)


def digest(vpcs):
    news = {Place(ACCOUNT, REGION, f"vpc-{n:08x}"): (Record(label=f"vpc-{n:08x}"), [finding(n)]) for n in range(vpcs)}
    return compose(news, "audit", NOW, "digest")


def trial():
    return compose_test(ACCOUNT, REGION, f"arn:aws:iam::{ACCOUNT}:user/operator", "audit", NOW)


def hostile():
    item = finding(problem=f"subnet-1 ({HOSTILE}) is wrong.", fix=HOSTILE, refusal=HOSTILE)
    return alert([item], HOSTILE, actors=[CallBy(HOSTILE, HOSTILE, "DeleteTags")], notes=[HOSTILE])


@cache
def huge(filler, status="opened", seed=None):
    """Every field that users can influence is at its longest, or with a seed at a random length."""
    chance = random.Random(seed)

    def fill(most):
        return (filler * most)[: most if seed is None else 1 + int((most - 1) * chance.random() ** 4)]

    def item(n):
        arns = [f"arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:loadbalancer/app/{k:032}/{k:016}" for k in range(70)]
        changes = [Change(arn, f"{k}{fill(126)}", fill(256), fill(256)).to_json() for k, arn in enumerate(arns)]
        prose = {key: fill(20_000) for key in ("problem", "impact", "fix", "refusal")}
        made = finding(n, status, subject=fill(200), cluster=fill(100), resources=arns, **prose)
        return made | {"severity": str(Severity.CRITICAL), "changes": changes, "run": "run-1"}

    actors = [CallBy(f"{n}{fill(299)}", fill(80), "DeleteTags") for n in range(10)]
    return alert([item(n) for n in range(12)], fill(256), actors=actors, notes=[f"{n}{fill(5000)}" for n in range(30)])


def envelope(message, subject=None):
    """As SNS puts it on a queue when raw delivery is off."""
    words = message if isinstance(message, str) else json.dumps(message)
    return json.dumps({"Type": "Notification", "MessageId": "1", "Subject": subject, "Message": words})
