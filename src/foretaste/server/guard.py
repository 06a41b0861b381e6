"""Who may ask: the Host check on loopback, and the bearer token."""

import re
from dataclasses import dataclass
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from os import environ
from typing import Self

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from foretaste.errors import ForetasteError
from foretaste.server.routing import refusal

TOKEN_VARIABLE = "FORETASTE_TOKEN"
SHORTEST_TOKEN = 16

_HOST = re.compile(rb"(?:\[([0-9a-f:.]+)\]|([a-z0-9.]+))(?::[0-9]+)?")
_MAKE_TOKEN = "python -c 'import secrets; print(secrets.token_urlsafe())' prints a good one."


@dataclass(frozen=True)
class Access:
    on_loopback: bool
    token: bytes | None

    @classmethod
    def for_host(cls, host: str) -> Self:
        """The rules for listening on `host`, with the token from the environment."""
        token = environ.get(TOKEN_VARIABLE, "").strip()
        if not token and not is_loopback(host):
            raise ForetasteError(
                f"A model holds people's ratings, and other machines could reach {host!r}. Put a "
                f"secret in the environment variable {TOKEN_VARIABLE}; {_MAKE_TOKEN}"
            )
        if token and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token):
            raise ForetasteError(
                f"{TOKEN_VARIABLE} must be at least {SHORTEST_TOKEN} ASCII characters without "
                f"spaces; {_MAKE_TOKEN}"
            )
        return cls(is_loopback(host), token.encode() or None)

    def objection(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        # Another site can point its own name at 127.0.0.1, and then read the answers.
        if self.on_loopback and not _names_loopback(headers.get(b"host", b"")):
            return refusal(400, "The Host header must be localhost or a loopback address.")
        if self.token and scope["path"].startswith("/v1"):
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not compare_digest(token.strip(), self.token):
                detail = "Send the server's token, as the header Authorization: Bearer TOKEN."
                return refusal(401, detail, {"WWW-Authenticate": "Bearer"})
        return None


@dataclass
class Guard:
    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        objection = self.access.objection(scope) if scope["type"] == "http" else None
        await (objection or self.app)(scope, receive, send)


def is_loopback(host: str) -> bool:
    """Names are not looked up, since what they point at can change."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(16)
def _names_loopback(header: bytes) -> bool:
    match = _HOST.fullmatch(header.lower())
    return match is not None and is_loopback((match[1] or match[2]).decode())
