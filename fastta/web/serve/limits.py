"""Bounds on the request bodies that a server holds, which keep its memory flat under any load."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS_OF_SILENCE = 30  # within a body, after which its sender gives up its place
LARGEST_BODIES_AT_ONCE = 8


class Limits:
    """Wraps an ASGI app, and answers 413 or 429 before it reads a body that it has no room for."""

    def __init__(self, app: ASGIApp, *, body_bytes: int, requests: int) -> None:
        self._app, self._body_bytes = app, body_bytes
        self._free_requests, self._free_bytes = requests, LARGEST_BODIES_AT_ONCE * body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self._app(scope, receive, send)
        too_large = f"The body is larger than the limit of {self._body_bytes:,} bytes."
        size = int(Headers(scope=scope).get("content-length", self._body_bytes))
        if size > self._body_bytes:
            return await JSONResponse({"detail": too_large}, 413)(scope, receive, send)
        if not self._free_requests or size > self._free_bytes:
            busy = {"detail": "Too many requests are waiting: try again soon."}
            return await JSONResponse(busy, 429, {"Retry-After": "1"})(scope, receive, send)

        received = 0

        async def bounded_receive() -> Message:
            nonlocal received
            try:
                message = await asyncio.wait_for(receive(), SECONDS_OF_SILENCE)
            except asyncio.TimeoutError:
                raise HTTPException(408, "The rest of the body did not come.") from None
            received += len(message.get("body", b""))
            if received > size:
                raise HTTPException(413, too_large)
            return message

        self._free_requests, self._free_bytes = self._free_requests - 1, self._free_bytes - size
        try:
            return await self._app(scope, bounded_receive, send)
        finally:
            self._free_requests, self._free_bytes = self._free_requests + 1, self._free_bytes + size
