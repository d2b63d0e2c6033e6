"""The producer API that the Spline agent calls."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from collectors.formats.spark.spline.messages import API_VERSIONS, version_problem

# Stores the body durably, and answers with the given status.
Receive = Callable[[Request, int], Awaitable[Response]]

# The agent adds its paths to any URL. Spline's own server has them under /producer.
_PREFIXES = ("", "/producer")
_VERSIONED_TYPE = re.compile(r"application/vnd\.absa\.spline\.producer\.v([\w.]+)\+json", re.IGNORECASE)


def routes(receive: Receive) -> list[Route]:
    async def post(request: Request) -> Response:
        versioned = _VERSIONED_TYPE.match(request.headers.get("content-type", ""))
        if versioned and (problem := version_problem(versioned[1])):
            return JSONResponse({"error": problem}, 415)
        return await receive(request, 201)

    return [
        route
        for prefix in _PREFIXES
        for route in (
            Route(f"{prefix}/status", _status),
            Route(f"{prefix}/execution-plans", post, methods=["POST"]),
            Route(f"{prefix}/execution-events", post, methods=["POST"]),
        )
    ]


async def _status(_: Request) -> Response:
    """The agent starts only if this succeeds, and takes the highest version that both sides know."""
    response = Response(headers={"ABSA-Spline-Accept-Request-Encoding": "gzip"})
    for version in API_VERSIONS:
        response.headers.append("ABSA-Spline-API-Version", version)
        response.headers.append("ABSA-Spline-API-LTS-Version", version)
    return response
