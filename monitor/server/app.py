"""The routes."""

from __future__ import annotations

import hmac
import zlib
from collections.abc import Callable
from functools import partial

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from collectors.formats import Framing
from collectors.transports.framing import records_in
from monitor.config import Source
from monitor.errors import StoreError
from monitor.metrics import scrape
from monitor.server import spline
from monitor.server.receiver import Overloaded, Receiver
from monitor.station import Station
from monitor.store import inbox, rows, sources

# After decompression too.
MOST_BODY_BYTES = 64 * 2**20

_RETRY_SOON = {"Retry-After": "5"}


class Api:
    def __init__(self, station: Station, on_stored: Callable[[], None]) -> None:
        self._station = station
        self._receiver = Receiver(station.store, on_stored)
        self._pushed = {source.name: source for source in station.config.sources if source.is_pushed}
        with station.store.write() as db:
            self._source_ids = sources.register(db, station.config.sources, station.clock())

    def app(self) -> Starlette:
        routes = [
            Route("/api/v1/lineage", self._openlineage, methods=["POST"]),
            Route("/api/v1/lineage/batch", self._openlineage, methods=["POST"]),
            Route("/sources/{name}", self._named, methods=["POST"]),
            # For OpenLineage clients, which add their usual path to the URL that they are given.
            Route("/sources/{name}/api/v1/lineage", self._named, methods=["POST"]),
            *spline.routes(partial(self._receive_as, "spline")),
            Route("/metrics", self._metrics),
            Route("/healthz", self._health),
        ]
        handlers = dict.fromkeys((HTTPException, StoreError, Overloaded, ClientDisconnect), _refusal)
        return Starlette(routes=routes, exception_handlers=handlers)

    async def _openlineage(self, request: Request) -> Response:
        return await self._receive_as("openlineage", request, 204 if request.url.path.endswith("/batch") else 200)

    async def _receive_as(self, type_name: str, request: Request, success: int) -> Response:
        self._authorise(request)
        source = next((source for source in self._pushed.values() if source.type == type_name), None)
        if source is None:
            raise HTTPException(404, f'no source has type = "{type_name}" and http = true')
        return await self._receive(source, request, success)

    async def _named(self, request: Request) -> Response:
        self._authorise(request)
        name = request.path_params["name"]
        if name not in self._pushed:
            raise HTTPException(404, f'no source has name = "{name}" and http = true')
        return await self._receive(self._pushed[name], request, 200)

    async def _receive(self, source: Source, request: Request, success: int) -> Response:
        body = await _body_of(request)
        if not body.strip():
            raise HTTPException(400, "the body is empty")
        await self._receiver.store(inbox.Delivery(self._source_ids[source.name], self._station.clock(), body))
        if source.format.framing is Framing.JSON and (problem := _json_problem(body)):
            raise HTTPException(400, f"{problem}; the body is kept, see `linemon failures`")
        return Response(status_code=success)

    def _metrics(self, request: Request) -> Response:
        self._authorise(request)
        return Response(scrape(self._station), media_type=CONTENT_TYPE_LATEST)

    def _health(self, _: Request) -> Response:
        with self._station.store.write() as db:
            rows.set_mark(db, "probed_at", self._station.clock())
        return JSONResponse({"status": "ok"})

    def _authorise(self, request: Request) -> None:
        token = self._station.config.server.token
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if token and not (scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), token.encode())):
            raise HTTPException(401, "send the server's token as Authorization: Bearer", {"WWW-Authenticate": "Bearer"})


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    return JSONResponse({"error": str(error) or "too much is waiting to be stored"}, 503, _RETRY_SOON)


async def _body_of(request: Request) -> bytes:
    too_large = HTTPException(413, f"the body is larger than {MOST_BODY_BYTES // 2**20} MB")
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise HTTPException(415, f"Content-Encoding {encoding} is not supported; send gzip or none")
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MOST_BODY_BYTES:
            raise too_large
    if encoding == "identity" and not body.startswith(b"\x1f\x8b"):
        return bytes(body)
    plain, rest = bytearray(), bytes(body)
    while rest:
        member = zlib.decompressobj(zlib.MAX_WBITS | 16)
        try:
            plain += member.decompress(rest, MOST_BODY_BYTES + 1 - len(plain))
        except zlib.error as error:
            raise HTTPException(400, f"the body is not gzip: {error}") from None
        if len(plain) > MOST_BODY_BYTES:
            raise too_large
        if not member.eof:
            raise HTTPException(400, "the gzip body is cut off")
        rest = member.unused_data
    return bytes(plain)


def _json_problem(body: bytes) -> str:
    """Why the body holds no JSON at all. A bad record among good ones is left to the decoder."""

    def problem_in(data: bytes | str) -> str:
        try:
            msgspec.json.decode(data, type=msgspec.Raw)
        except (ValueError, RecursionError) as error:
            return str(error)
        return ""

    problem = problem_in(body)
    if problem and not all(problem_in(record.text) for record in records_in(body, Framing.JSON, "")):
        return ""
    return problem
