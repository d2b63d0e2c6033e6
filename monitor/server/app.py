"""The HTTP routes: those that take records, `/metrics` and `/healthz`."""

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

from collectors.model.producer_api import ProducerApi
from collectors.registry import producer_apis
from monitor.config import Source
from monitor.model.errors import StoreError
from monitor.queries.context import AppContext
from monitor.server.bodies import Bodies, MemoryReservation
from monitor.server.guards import Guard
from monitor.server.metrics import scrape
from monitor.server.receiver import Overloaded, Receiver
from monitor.store import inbox, rows, schema, sources

# This limit holds for each source, before compression.
MOST_INBOX_BYTES = 2 * 2**30
_MEASURE_SECONDS = 2.0
# How long to wait for another transaction, and for a store that does not answer at all.
_LOCKED_SECONDS = 3.0
_SILENT_SECONDS = 15.0

_RETRY_SOON = {"Retry-After": "5"}


class Api:
    def __init__(self, context: AppContext, on_stored: Callable[[], None]) -> None:
        self._context = context
        self._store = context.store.impatient(_LOCKED_SECONDS)
        self._bodies = Bodies()
        self._receiver = Receiver(self._store, on_stored, _SILENT_SECONDS)
        self._pushed = {source.name: source for source in context.config.sources if source.is_pushed}
        with context.store.write() as db:
            self._source_ids = sources.register(db, context.config.sources, context.clock())
        self._probing: asyncio.Task[bool] | None = None
        self._measuring: asyncio.Task[None] | None = None
        self._measure_at = 0.0
        self._full_inboxes: set[int] = set()

    def app(self) -> Starlette:
        routes = [
            Route("/sources/{name}", partial(self._post, "", ProducerApi({}), 200), methods=["POST"]),
            Route("/metrics", self._metrics),
            Route("/healthz", self._health),
        ]
        for type_name, api in producer_apis().items():
            for path, success in api.posts.items():
                routes.append(Route(path, partial(self._post, type_name, api, success), methods=["POST"]))
            routes += (Route(path, partial(_answer_probe, headers)) for path, headers in api.probes.items())
        handlers = dict.fromkeys((HTTPException, StoreError, Overloaded, ClientDisconnect), _refusal)
        guard = Middleware(Guard, self._context.config.server.token)
        return Starlette(routes=routes, exception_handlers=handlers, middleware=[guard])

    async def _post(self, type_name: str, api: ProducerApi, success: int, request: Request) -> Response:
        """The body goes to the source that the path names, or else to the first of this type."""
        if problem := api.refusal(request.headers.get("content-type", "")):
            raise HTTPException(415, problem)
        name = request.path_params.get("name")
        key, wanted = ("name", name) if name else ("type", type_name)
        source = next((source for source in self._pushed.values() if getattr(source, key) == wanted), None)
        if source is None:
            raise HTTPException(404, f'no source has {key} = "{wanted}" and http = true')
        return await self._receive(source, request, success)

    async def _receive(self, source: Source, request: Request, success: int) -> Response:
        source_id = self._source_ids[source.name]
        if time.monotonic() >= self._measure_at and (self._measuring is None or self._measuring.done()):
            self._measuring = asyncio.create_task(asyncio.to_thread(self._measure_inboxes))
        if source_id in self._full_inboxes:
            raise Overloaded(f"too much of {source.name} is waiting to be read")
        with MemoryReservation(self._bodies) as claim:
            body = await self._bodies.read(request, source.format, claim)
            await self._receiver.store(inbox.Delivery(source_id, self._context.clock(), body.data, body.is_object))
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
        return Response(scrape(self._context), media_type=CONTENT_TYPE_LATEST)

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
                rows.set_mark(db, "probed_at", self._context.clock())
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


async def _answer_probe(headers: list[tuple[str, str]], _: Request) -> Response:
    response = Response()
    for name, value in headers:
        response.headers.append(name, value)
    return response
