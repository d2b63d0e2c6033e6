"""The routes."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy import func, select
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from monitor.config import Source
from monitor.model.errors import StoreError
from monitor.server import spline
from monitor.server.bodies import Bodies, Claim
from monitor.server.guards import Guard
from monitor.server.metrics import scrape
from monitor.server.receiver import Overloaded, Receiver
from monitor.service.backend import Station
from monitor.store import inbox, rows, schema, sources

# For each source, before compression.
MOST_INBOX_BYTES = 2 * 2**30
_MEASURE_SECONDS = 2.0
# How long to wait for another transaction, and for a store that does not answer at all.
_LOCKED_SECONDS = 3.0
_SILENT_SECONDS = 15.0

_RETRY_SOON = {"Retry-After": "5"}


class Api:
    def __init__(self, station: Station, on_stored: Callable[[], None]) -> None:
        self._station = station
        self._store = station.store.impatient(_LOCKED_SECONDS)
        self._bodies = Bodies()
        self._receiver = Receiver(self._store, on_stored, _SILENT_SECONDS)
        self._pushed = {source.name: source for source in station.config.sources if source.is_pushed}
        with station.store.write() as db:
            self._source_ids = sources.register(db, station.config.sources, station.clock())
        self._probing: asyncio.Task[bool] | None = None
        self._measuring: asyncio.Task[None] | None = None
        self._measure_at = 0.0
        self._full_inboxes: set[int] = set()

    def app(self) -> Starlette:
        routes = [
            Route("/api/v1/lineage", self._openlineage, methods=["POST"]),
            Route("/api/v1/lineage/batch", self._openlineage_batch, methods=["POST"]),
            Route("/sources/{name}", self._named, methods=["POST"]),
            # For OpenLineage clients, which add their usual path to the URL that they are given.
            Route("/sources/{name}/api/v1/lineage", self._named, methods=["POST"]),
            *spline.routes(partial(self._receive_as, "spline")),
            Route("/metrics", self._metrics),
            Route("/healthz", self._health),
        ]
        handlers = dict.fromkeys((HTTPException, StoreError, Overloaded, ClientDisconnect), _refusal)
        guard = Middleware(Guard, self._station.config.server.token)
        return Starlette(routes=routes, exception_handlers=handlers, middleware=[guard])

    async def _openlineage(self, request: Request) -> Response:
        return await self._receive_as("openlineage", request, 200)

    async def _openlineage_batch(self, request: Request) -> Response:
        return await self._receive_as("openlineage", request, 204)

    async def _receive_as(self, type_name: str, request: Request, success: int) -> Response:
        source = next((source for source in self._pushed.values() if source.type == type_name), None)
        if source is None:
            raise HTTPException(404, f'no source has type = "{type_name}" and http = true')
        return await self._receive(source, request, success)

    async def _named(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._pushed:
            raise HTTPException(404, f'no source has name = "{name}" and http = true')
        return await self._receive(self._pushed[name], request, 200)

    async def _receive(self, source: Source, request: Request, success: int) -> Response:
        source_id = self._source_ids[source.name]
        if time.monotonic() >= self._measure_at and (self._measuring is None or self._measuring.done()):
            self._measuring = asyncio.create_task(asyncio.to_thread(self._measure_inboxes))
        if source_id in self._full_inboxes:
            raise Overloaded(f"too much of {source.name} is waiting to be read")
        with Claim(self._bodies) as claim:
            body = await self._bodies.read(request, source.format, claim)
            await self._receiver.store(inbox.Delivery(source_id, self._station.clock(), body.data, body.is_object))
        if body.problem:
            raise HTTPException(400, f"{body.problem}; the body is kept, see `linemon failures`")
        return Response(status_code=success)

    def _measure_inboxes(self) -> None:
        began, table = time.monotonic(), schema.inbox
        with suppress(StoreError), self._store.read() as db:
            query = (
                select(table.c.source_id).group_by(table.c.source_id).having(func.sum(table.c.size) > MOST_INBOX_BYTES)
            )
            self._full_inboxes = set(db.scalars(query))
        self._measure_at = began + max(_MEASURE_SECONDS, 20 * (time.monotonic() - began))

    def _metrics(self, _: Request) -> Response:
        return Response(scrape(self._station), media_type=CONTENT_TYPE_LATEST)

    async def _health(self, _: Request) -> Response:
        """Anyone may ask, so all who ask at once share one write, and none is told where the store is."""
        if self._probing is None or self._probing.done():
            self._probing = asyncio.create_task(asyncio.to_thread(self._is_writable))
        done, _waiting = await asyncio.wait([self._probing], timeout=_SILENT_SECONDS)
        if not (done and done.pop().result()):
            raise StoreError("the store cannot be written")
        return JSONResponse({"status": "ok"})

    def _is_writable(self) -> bool:
        try:
            with self._store.write() as db:
                rows.set_mark(db, "probed_at", self._station.clock())
        except StoreError:
            return False
        return True


async def _refusal(_: Request, error: Exception) -> Response:
    # Its frames hold the body, and refer back to the error.
    error.__traceback__ = None
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    return JSONResponse({"error": str(error) or "too much is waiting to be stored"}, 503, _RETRY_SOON)
