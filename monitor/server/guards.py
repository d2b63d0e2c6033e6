"""Decides who may ask. A guard stands in front of all routes, so that a new one cannot be left open."""

import hmac
import ipaddress
import re
import socket

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

# Nobody can register a name under these, so no web page comes from one.
_PRIVATE_DOMAINS = (".localhost", ".localdomain", ".internal", ".svc", ".cluster.local")
_OWN_NAME = socket.gethostname().lower()


class Guard:
    """Admits the requests that have the token. If there is no token, it admits all but those of web pages."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        refusal = self._refuse_stranger(scope["path"], headers) if self._token else _refuse_web_page(headers)
        await (refusal or self._app)(scope, receive, send)

    def _refuse_stranger(self, path: str, headers: Headers) -> Response | None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_known = scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self._token)
        if is_known or path == "/healthz":
            return None
        problem = "send the server's token as Authorization: Bearer"
        return JSONResponse({"error": problem}, 401, {"WWW-Authenticate": "Bearer"})


def _refuse_web_page(headers: Headers) -> Response | None:
    """Listening on loopback is not enough, as any page in a browser on this machine can reach it."""
    # Sec-Fetch-Site is "none" for an address that a person typed.
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        cause = "a request from a web page (it has an Origin or Sec-Fetch-Site header)"
    # A page that points its own name at this machine (DNS rebinding) reads with neither header.
    elif not _is_private(host := headers.get("host", "")):
        cause = f"a request for the host {host}, which could be a web page's"
    else:
        return None
    return JSONResponse({"error": f"without a token under [server], linemon refuses {cause}"}, 403)


def _is_private(host: str) -> bool:
    name = re.sub(r":\d*$", "", host).lower()
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        # A name with no dot is a container's or a service's.
        return "." not in name or f".{name}".removesuffix(".").endswith(_PRIVATE_DOMAINS) or name == _OWN_NAME
    return True
