"""The web server, with bounds on how many connections it serves and on how long one may say nothing."""

import time
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from monitor.server import bodies

MOST_CONNECTIONS = 500
_GRACE_SECONDS = 5
_TICKS_A_SECOND = 10


class WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        settings = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            limit_concurrency=MOST_CONNECTIONS + 1,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(settings)
        # This maps each idle connection to its last request, and to the time since which it is idle.
        self._idle: dict[Any, tuple[object, float]] = {}

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_A_SECOND == 0:
            self._drop_stalled()
        return await super().on_tick(counter)

    def _drop_stalled(self) -> None:
        """uvicorn waits for ever for a request's headers, and for the rest of a body that was refused."""
        now, before, self._idle = time.monotonic(), self._idle, {}
        for connection in list(self.server_state.connections):
            request = getattr(connection, "cycle", None)
            if request is None or request.response_complete:
                last, since = before.get(connection, (request, now))
                self._idle[connection] = request, since if last is request else now
                if last is request and now - since > bodies.STALL_SECONDS:
                    connection.transport.abort()
