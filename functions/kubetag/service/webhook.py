"""Posts to a Slack incoming webhook.

The URL is the credential, so no error made here holds it or the text of a library's error. http.client follows no
redirect and logs nothing, which is why it is used.
"""

import ipaddress
import json
import re
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlsplit, urlunsplit

from kubetag.errors import BadInput, KubetagError
from kubetag.state.record import Json

TIMEOUT = 8
_UNSTATED_WAIT = 30


class Response(NamedTuple):
    status: int
    reason: str
    """Slack's error code, if that is what the body was."""
    retry_after: int


@dataclass(frozen=True)
class Webhook:
    secure: bool
    host: str = field(repr=False)
    port: int | None
    path: str = field(repr=False)

    @classmethod
    def from_secret(cls, secret: str) -> "Webhook":
        """The URL, bare or in quotes, or a JSON object with one key as the Secrets Manager console makes."""
        url = _unwrapped(secret)
        with suppress(ValueError):
            parts = urlsplit(url)
            host, secure = parts.hostname or "", parts.scheme == "https"
            local = parts.scheme == "http" and (host == "localhost" or ipaddress.ip_address(host).is_loopback)
            if (secure or local) and host and "@" not in parts.netloc and re.fullmatch(r"[!-~]+", url):
                return cls(secure, host, parts.port, urlunsplit(("", "", parts.path or "/", parts.query, "")))
        raise BadInput("the Slack secret must hold one https URL, by itself or as the only value of a JSON object")

    def post(self, message: Json) -> Response:
        connect = HTTPSConnection if self.secure else HTTPConnection
        headers = {"Content-Type": "application/json; charset=utf-8", "User-Agent": "kubetag"}
        try:
            with closing(connect(self.host, self.port, timeout=TIMEOUT)) as connection:
                connection.request("POST", self.path, json.dumps(message, ensure_ascii=False).encode(), headers)
                response = connection.getresponse()
                body = response.read(200).decode(errors="replace").strip()
        except (OSError, HTTPException, ValueError) as error:
            failure = type(error).__name__
        else:
            reason = body if re.fullmatch(r"[a-z_]{1,60}", body) and body not in self.path else ""
            wait = re.fullmatch(r"([0-9]{1,9})(\.[0-9]*)?", response.getheader("Retry-After", "").strip())
            return Response(response.status, reason, int(wait[1]) + bool(wait[2]) if wait else _UNSTATED_WAIT)
        raise KubetagError(f"Slack could not be reached ({failure})")


def _unwrapped(secret: str) -> str:
    secret = secret.removeprefix("\ufeff").strip()
    try:
        value = json.loads(secret, strict=False)
    except (ValueError, RecursionError):
        return secret.strip("'")
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    return value.strip() if isinstance(value, str) else ""
