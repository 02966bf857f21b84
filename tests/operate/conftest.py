import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError


@pytest.fixture
def answers(monkeypatch):
    """By operation: an error code, an exception or a response to give in moto's place."""
    given, real = {}, BaseClient._make_api_call

    def call(client, operation, query):
        answer = given.get(operation)
        if isinstance(answer, str):
            raise ClientError({"Error": {"Code": answer, "Message": "no"}}, operation)
        if isinstance(answer, Exception):
            raise answer
        return real(client, operation, query) if answer is None else answer

    monkeypatch.setattr(BaseClient, "_make_api_call", call)
    return given
