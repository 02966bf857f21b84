"""Sends to the queues and the topic, and says who is subscribed."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from kubetag.aws.clients import Aws
from kubetag.errors import KubetagError
from kubetag.state.record import Json

MAX_DELAY = 900


class Subscription(NamedTuple):
    protocol: str
    endpoint: str
    pending: bool


def send(aws: Aws, queue: str, message: Json, delay: float = 0) -> None:
    seconds = min(MAX_DELAY, max(0, math.ceil(delay)))
    aws.client("sqs").send_message(QueueUrl=queue, MessageBody=json.dumps(message), DelaySeconds=seconds)


def send_all(aws: Aws, queue: str, messages: Sequence[Json]) -> None:
    """A batch call succeeds even when some of its messages were refused, so those are sent once more."""
    for start in range(0, len(messages), 10):
        entries = [
            {"Id": str(n), "MessageBody": json.dumps(each)} for n, each in enumerate(messages[start : start + 10])
        ]
        for failure in aws.client("sqs").send_message_batch(QueueUrl=queue, Entries=entries).get("Failed", ()):
            if failure["SenderFault"]:
                raise KubetagError(f"the queue refused a message: {failure['Code']}")
            send(aws, queue, messages[start + int(failure["Id"])])


def read_subscriptions(aws: Aws, topic: str) -> list[Subscription]:
    return [
        Subscription(each["Protocol"], each["Endpoint"], each["SubscriptionArn"] == "PendingConfirmation")
        for each in aws.items("sns", "list_subscriptions_by_topic", "Subscriptions", TopicArn=topic)
        if each["SubscriptionArn"] != "Deleted"
    ]


def publish(aws: Aws, topic: str, alert: Json) -> None:
    """Email gets the text; every other protocol gets the JSON."""
    forms = {"default": json.dumps(alert), "email": alert["text"]}
    aws.client("sns").publish(
        TopicArn=topic, Subject=alert["subject"], Message=json.dumps(forms), MessageStructure="json"
    )


def publish_json(aws: Aws, topic: str, message: Json) -> None:
    aws.client("sns").publish(TopicArn=topic, Message=json.dumps(message))


def defer(aws: Aws, queue: str, receipt: str, seconds: int) -> None:
    """Hides a received message for this long. SQS allows 12 hours, counted from when it was received."""
    timeout = min(seconds, 11 * 3600)
    aws.client("sqs").change_message_visibility(QueueUrl=queue, ReceiptHandle=receipt, VisibilityTimeout=timeout)
