"""A deployment with a wire tap, and the small VPCs that these tests use."""

import re
import zlib
from functools import cache
from types import SimpleNamespace

import boto3
import botocore.endpoint
import botocore.session
from botocore.retries.standard import RetryQuotaChecker
from moto.core.models import botocore_stubber

from kubetag.aws import tagging
from kubetag.sandbox.network import Network
from tests.keys import ELB, INTERNAL_ELB, OWNED, SERVICE_NAME, cluster_key

MINUTE, HOUR, DAY = 60, 3600, 86400
QUIET = 330
"""How long an inferred write waits by default."""
DECLARED = "{mode: enforce, subnets: [{match: {tags: {Name: public-*}}, roles: [elb]}]}"
"""Under this policy a new public subnet's role does not wait."""
BLUE = cluster_key("blue")
DAMAGE = {
    "junk": ("1", b"junk"),
    "not JSON": ("1", zlib.compress(b"{")),
    "another shape": ("1", zlib.compress(b'{"open": {"a": 7}}')),
    "a missing part": ("2", b'["0a#0"]'),
    "a later version": ("3", b"x"),
}
_one_loader = cache(botocore.session.create_loader)


def hurry(monkeypatch):
    """No back-off or pacing sleeps, AWS's service models parsed once, and moto spared the reads it has answered."""
    for module in (botocore.endpoint, tagging):
        monkeypatch.setattr(module, "time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(RetryQuotaChecker, "acquire_retry_quota", lambda checker, context: True)
    monkeypatch.setattr(botocore.session, "create_loader", _one_loader)
    monkeypatch.setattr(boto3.Session, "_setup_loader", lambda session: None)
    monkeypatch.setattr(botocore_stubber, "process_request", _remembering(botocore_stubber.process_request))


def _remembering(answer):
    """Describe calls and empty queues get the same answer until any other call is made to that service."""
    known = {}

    def remembered(request):
        key, service = re.search(r"Credential=(\w+)/\d+/[\w-]+/(\w+)", str(request.headers["Authorization"])).groups()
        answers = known.setdefault(service.replace("sns", "sqs"), {})
        question = (key, request.url, request.body)
        if question in answers:
            return answers[question]
        polling = "ReceiveMessage" in str(request.headers.get("X-Amz-Target"))
        describing = str(request.body).startswith("Action=Describe")
        found = answer(request)
        if describing or (polling and "MessageId" not in str(found[2])):
            answers[question] = found
        else:
            answers.clear()
        return found

    return remembered


def healthy(aws, cluster="blue", tags=None, ids=None):
    """An EKS cluster with a public and a private subnet in zones a and b, and nothing to find."""
    net = Network(f"{cluster}-vpc", aws, ids)
    for route, role in (("public", ELB), ("private", INTERNAL_ELB)):
        for zone in "ab":
            net.subnet(f"{route}-{zone}", zone, route, {role: "1", **(tags or {})})
    net.eks(cluster)
    return net


def messy(aws, name):
    """No cluster, and one `role-route-mismatch`."""
    net = Network(name, aws)
    subnet = net.subnet("wrong", "a", None, {ELB: "1"})
    net.ec2.associate_route_table(RouteTableId=net.tables["private"], SubnetId=subnet)
    return net


def service_balancer(net, name, tags=None):
    """A classic load balancer as the cloud controller manager of cluster blue makes it."""
    subnets = [net.subnets["public-a"], net.subnets["public-b"]]
    return net.balancer(name, "classic", subnets, {BLUE: OWNED, SERVICE_NAME: f"shop/{name}", **(tags or {})})


def damage(stack, pk, sk, kind="junk"):
    """Returns a function that says whether the item still has these bytes."""
    key, (version, body) = {"pk": {"S": pk}, "sk": {"S": sk}}, DAMAGE[kind]
    table = stack.aws.client("dynamodb")
    table.put_item(TableName="kubetag", Item=key | {"version": {"N": version}, "body": {"B": body}})
    return lambda: table.get_item(TableName="kubetag", Key=key)["Item"]["body"]["B"] == body


def told(stack):
    """Each new alert, as the sorted `status rule` of its findings."""
    return [said(alert) for alert in stack.alerts()]


def said(alert):
    return sorted(f"{each['status']} {each['rule']}" for each in alert["findings"])


def settled_sweep(stack):
    """A sweep, and the wait that its inferred writes need."""
    stack.sweep()
    stack.run(QUIET)


def sweeps(stack, times, every=HOUR):
    for _ in range(times):
        stack.run(every)
        stack.sweep()


def open_rules(stack):
    return sorted(finding.rule for record in stack.table.records().values() for finding, _ in record.open_findings())
