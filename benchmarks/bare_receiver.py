"""The yardstick for ingest: on linemon's web server, it only commits each body to SQLite, in batches.

python -m benchmarks.bare_receiver FILE
"""

from __future__ import annotations

import asyncio
import socket
import sqlite3
import sys

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route


class BareReceiver:
    def __init__(self, file: str) -> None:
        self._db = sqlite3.connect(file, check_same_thread=False)
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE bodies (body BLOB)")
        self._waiting: list[tuple[bytes, asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def receive(self, request: Request) -> Response:
        body = await request.body()
        stored: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append((body, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        await stored
        return Response()

    async def _write_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            await asyncio.to_thread(self._commit, [(body,) for body, _ in batch])
            for _, stored in batch:
                stored.set_result(None)

    def _commit(self, bodies: list[tuple[bytes]]) -> None:
        with self._db:
            self._db.executemany("INSERT INTO bodies VALUES (?)", bodies)


def main() -> None:
    app = Starlette(routes=[Route("/api/v1/lineage", BareReceiver(sys.argv[1]).receive, methods=["POST"])])
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off")).run([listener])


if __name__ == "__main__":
    main()
