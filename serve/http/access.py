"""Who may reach the server: the address that it listens on, and the bearer token."""

import re
import secrets
import socket
from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.exceptions import HTTPException

from ...support.errors import PaletteAuditError, brief

TOKEN_VARIABLE = "PALETTE_AUDIT_TOKEN"

_bearer = HTTPBearer(auto_error=False, description=f"The value of the server's {TOKEN_VARIABLE}.")


def listen(host: str, port: int, beyond_loopback: bool) -> socket.socket:
    """The address is checked as resolved, so that no spelling of it slips past."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not beyond_loopback and not ip_address(address[0]).is_loopback:
            raise PaletteAuditError(
                f"Other machines could reach {host}, and there is no token. "
                f"Set {TOKEN_VARIABLE}, or give --allow-anonymous."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise PaletteAuditError(
            f"The server cannot listen on {host}:{port} ({brief(error)}). Give another --host or --port."
        ) from error
    # Headers and body are written apart, and the second would otherwise wait for the client's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def token_check(token: str) -> Callable[..., Awaitable[None]]:
    """A dependency of routes. It runs before any of the body is read."""
    if not re.fullmatch(r"[!-~]+", token):
        raise PaletteAuditError(f"{TOKEN_VARIABLE} cannot be sent in a header. Use ASCII without spaces.")

    async def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> None:
        if not given or not secrets.compare_digest(given.credentials.encode(), token.encode()):
            raise HTTPException(
                401,
                "The token is missing or wrong. Send the header Authorization: Bearer TOKEN.",
                {"WWW-Authenticate": "Bearer"},
            )

    return check
