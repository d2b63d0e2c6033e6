"""The `url` transport for services that answer JSON over HTTP."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec
import requests

from collectors.model.records import Chunk, SourceError
from collectors.model.times import SECOND
from collectors.model.urls import is_http_url
from collectors.transports.http_errors import describe_status, why_unreachable

if TYPE_CHECKING:
    from collectors.model.format import ServiceFormat

STREAM = "service"

# These are the seconds allowed to connect, and to wait for an answer.
_TIMEOUT = (10, 120)

T = TypeVar("T")


class NotFound(SourceError):
    pass


class HttpClient:
    """What `ServiceFormat.ask` reads through. Anything but the expected reply raises SourceError."""

    def __init__(self, session: requests.Session, base: str) -> None:
        self._session, self._base = session, base

    def get(self, route: str, reply: type[T], **parameters: str | int) -> T:
        return self._call("GET", route, reply, params=parameters)

    def post(self, route: str, reply: type[T], body: Mapping[str, Any]) -> T:
        return self._call("POST", route, reply, json=body)

    def _call(self, method: str, route: str, reply: type[T], **arguments: Any) -> T:
        try:
            url = self._base + route
            answer = self._session.request(method, url, timeout=_TIMEOUT, allow_redirects=False, **arguments)
        except requests.RequestException as error:
            raise SourceError(f"{route}: {why_unreachable(error, _TIMEOUT[1] * SECOND)}") from None
        _check(answer, route)
        try:
            return msgspec.json.decode(answer.content, type=reply)
        except msgspec.ValidationError as error:
            raise SourceError(f"{route} gave an unknown reply: {error}") from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise SourceError(f"{route} did not answer with JSON; is this a login page, or another service?") from None


def _check(answer: requests.Response, route: str) -> None:
    status = answer.status_code
    answered = f"{route} {describe_status(status)}"
    if status in (401, 403):
        advice = "check the token and its rights" if "Authorization" in answer.request.headers else "set token"
        raise SourceError(f"the login was refused: {answered}; {advice}")
    if 300 <= status < 400:
        raise SourceError(f"{answered}; redirects are not followed, so set url to the service's own address")
    if status == 404:
        raise NotFound(answered)
    if not 200 <= status < 300:
        raise SourceError(answered)


class ServiceTransport:
    """Each pass reads all that the service holds, so there is no cursor."""

    def __init__(self, url: str, format: ServiceFormat[Any]) -> None:
        self._url, self._format = url, format

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        url = _parse(self._url)
        path = url.path.rstrip("/").removesuffix(self._format.api) + self._format.api
        base = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}"
        done = 0
        try:
            with requests.Session() as session:
                session.headers.update({"User-Agent": "linemon", "Accept": "application/json"})
                session.auth = partial(_log_in, _authorization(url, self._format.options.token))
                for records in self._format.ask(HttpClient(session, base)):
                    done += len(records)
                    yield Chunk(stream=STREAM, records=records, caught_up=False, done=done)
        except SourceError as error:
            raise SourceError(f"{base}: {error}") from None
        yield Chunk(stream=STREAM, done=done, total=done)


def _authorization(url: SplitResult, token: str) -> str:
    if url.username is None:
        return f"Bearer {token}" if token else ""
    return "Basic " + b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()


def _log_in(authorization: str, request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Adds the configured login. As a session's `auth`, it keeps a login in ~/.netrc from taking that one's place."""
    if authorization:
        request.headers["Authorization"] = authorization
    return request


def _parse(text: str) -> SplitResult:
    if not is_http_url(text) or (url := urlsplit(text)).query or url.fragment or "@" in url.path:
        # The text is not shown, as there is no telling which part of it is a password.
        raise SourceError("the url is not a service's plain HTTP address; write it like https://host:8080")
    return url
