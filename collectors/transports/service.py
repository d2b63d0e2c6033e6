"""The `url` transport for services that answer JSON over HTTP."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from http.client import responses
from typing import TYPE_CHECKING, Any, TypeVar

import httpx
import msgspec

from collectors.records import Chunk, SourceError

if TYPE_CHECKING:
    from collectors.formats import ServiceFormat

STREAM = "service"

# It would log each of a pass's thousands of requests.
logging.getLogger("httpx").setLevel(logging.WARNING)

_TIMEOUT = httpx.Timeout(120, connect=10)

T = TypeVar("T")


class NotFound(SourceError):
    pass


class Service:
    """What `ServiceFormat.ask` reads through. Anything but the expected reply raises SourceError."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def get(self, route: str, reply: type[T], **parameters: str | int) -> T:
        return self._call("GET", route, reply, params=parameters)

    def post(self, route: str, reply: type[T], body: Mapping[str, Any]) -> T:
        return self._call("POST", route, reply, json=body)

    def _call(self, method: str, route: str, reply: type[T], **arguments: Any) -> T:
        try:
            answer = self._client.request(method, route, **arguments)
        except httpx.TimeoutException:
            raise SourceError(f"{route} did not answer in time") from None
        except httpx.ConnectError as error:
            raise SourceError(f"cannot connect: {error}") from None
        except httpx.HTTPError as error:
            raise SourceError(f"{route} gave no whole answer: {error}") from None
        _check(answer, route)
        try:
            return msgspec.json.decode(answer.content, type=reply)
        except msgspec.ValidationError as error:
            raise SourceError(f"{route} gave an unknown reply: {error}") from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise SourceError(f"{route} did not answer with JSON; is this a login page, or another service?") from None


def _check(answer: httpx.Response, route: str) -> None:
    status = answer.status_code
    answered = f"{route} answered {status} {responses.get(status, '')}".rstrip()
    if status in (401, 403):
        advice = "check the token and its rights" if "Authorization" in answer.request.headers else "set token"
        raise SourceError(f"the login was refused: {answered}; {advice}")
    if 300 <= status < 400:
        raise SourceError(f"{answered}; redirects are not followed, so set url to the service's own address")
    if status == 404:
        raise NotFound(answered)
    if not answer.is_success:
        raise SourceError(answered)


class ServiceTransport:
    """Each pass reads all that the service holds, so there is no cursor."""

    def __init__(self, url: str, format: ServiceFormat[Any]) -> None:
        self._url, self._format = url, format

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        url = _parse(self._url)
        login = (url.username, url.password) if url.userinfo else None
        base = url.copy_with(userinfo=b"", path=url.path.rstrip("/").removesuffix(self._format.api) + self._format.api)
        headers = {"User-Agent": "linemon", "Accept": "application/json"}
        if token := self._format.options.token:
            headers["Authorization"] = f"Bearer {token}"
        done = 0
        try:
            with httpx.Client(base_url=base, auth=login, headers=headers, timeout=_TIMEOUT) as client:
                for records in self._format.ask(Service(client)):
                    done += len(records)
                    yield Chunk(stream=STREAM, records=records, caught_up=False, done=done)
        except SourceError as error:
            raise SourceError(f"{base}: {error}") from None
        yield Chunk(stream=STREAM, done=done, total=done)


def _parse(text: str) -> httpx.URL:
    # The text is not shown, as there is no telling which part of it is a password.
    advice = "write it like https://host:8080"
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        raise SourceError(f"the url is not valid; {advice}") from None
    if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment:
        raise SourceError(f"the url is not a service's plain HTTP address; {advice}")
    return url
