"""Reads what CloudFormation has deployed, for judging a template. It makes no change set."""

import re
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import unquote

from kubetag.aws.clients import AWS_ERRORS, Aws, error_of
from kubetag.errors import KubetagError
from kubetag.estate.shapes import tags_of
from kubetag.files import decode, within
from kubetag.review.cloudformation.deployed import Deployed
from kubetag.review.cloudformation.template import MAX_BYTES, Template, parse_template, template_of

# A stack in these states has no resources, and the next deployment makes it anew.
_EMPTY = ("REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "DELETE_COMPLETE")
_HIDDEN = "****"
_S3_URL = re.compile(r"https://(?:([^/]+)\.)?s3[.\w-]*\.amazonaws\.com(?:\.cn)?/([^?]+)")


class LiveStacks:
    """A stack that cannot be read is an error. An output, parameter or template that cannot be read is unknown."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self.stack = cache(self._stack)
        self._outputs = cache(self._read_outputs)
        self.stored_value = cache(self._stored_value)
        self.template_at = cache(self._template_at)

    def _stack(self, name: str) -> Deployed | None:
        try:
            return self._read(name)
        except AWS_ERRORS as error:
            where = f"{self._aws.account} {self._aws.region}"
            raise KubetagError(f"the stack {name} in {where} could not be read: {error_of(error)}") from None

    def nested(self, parent: Deployed, logical_id: str) -> Deployed | None:
        return self.stack(parent.ids[logical_id]) if logical_id in parent.ids else None

    def export(self, name: str) -> str | None:
        return self._exports.get(name)

    def output(self, stack: str, name: str) -> str | None:
        return self._outputs(stack).get(name)

    def _read_outputs(self, stack: str) -> dict[str, str]:
        with suppress(*AWS_ERRORS):
            raw = self._aws.client("cloudformation").describe_stacks(StackName=stack)["Stacks"][0]
            return {each["OutputKey"]: each["OutputValue"] for each in raw.get("Outputs", ()) if "OutputValue" in each}
        return {}

    def _stored_value(self, name: str) -> str | None:
        with suppress(*AWS_ERRORS):
            return str(self._aws.client("ssm").get_parameter(Name=name)["Parameter"]["Value"])
        return None

    def _template_at(self, url: str) -> Template | None:
        """Only from S3, as for CloudFormation itself."""
        if match := _S3_URL.fullmatch(url):
            bucket, _, key = unquote("/".join(filter(None, match.groups()))).partition("/")
            with suppress(*AWS_ERRORS):
                data = self._aws.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read(MAX_BYTES + 1)
                return parse_template(decode(within(MAX_BYTES, data, Path(key)), Path(key)), url)
        return None

    @cached_property
    def _exports(self) -> dict[str, str]:
        try:
            return {raw["Name"]: raw["Value"] for raw in self._aws.items("cloudformation", "list_exports", "Exports")}
        except AWS_ERRORS:
            return {}

    def _read(self, name: str) -> Deployed | None:
        client = self._aws.client("cloudformation")
        try:
            raw = client.describe_stacks(StackName=name)["Stacks"][0]
        except AWS_ERRORS as error:
            # CloudFormation has no code of its own for a stack that does not exist.
            if error_of(error).code == "ValidationError":
                return None
            raise
        if raw["StackStatus"] in _EMPTY:
            return None
        arn, origin = raw["StackId"], f"the deployed template of {raw['StackName']}"
        body = client.get_template(StackName=arn, TemplateStage="Original")["TemplateBody"]
        members = self._aws.items("cloudformation", "list_stack_resources", "StackResourceSummaries", StackName=arn)
        parameters = {each["ParameterKey"]: each for each in raw.get("Parameters", ())}
        return Deployed(
            name=raw["StackName"],
            ids={
                each["LogicalResourceId"]: each["PhysicalResourceId"]
                for each in members
                if each.get("PhysicalResourceId") and each["ResourceStatus"] != "DELETE_COMPLETE"
            },
            # boto3 has parsed it already if it is JSON.
            template=parse_template(body, origin) if isinstance(body, str) else template_of(body, origin),
            parameters={
                key: None if each.get("ParameterValue") == _HIDDEN else each.get("ParameterValue", "")
                for key, each in parameters.items()
            },
            resolved={key: each["ResolvedValue"] for key, each in parameters.items() if "ResolvedValue" in each},
            tags=tags_of(raw),
        )
