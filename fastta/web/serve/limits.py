"""Bounds on the request bodies that a server holds, which keep its memory flat under any load."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import NoReturn

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS_OF_SILENCE = 30  # within a body, after which its sender is given up
SECONDS_UNTIL_SLOW = 1.0  # an upload that has taken longer gives way when room is short
LARGEST_BODIES_AT_ONCE = 8


@dataclass(eq=False)
class _Upload:
    started: float = field(default_factory=time.monotonic)
    body: bytearray = field(default_factory=bytearray)
    size: int = 0  # the room that it holds


class Limits:
    """Wraps an ASGI app, which gets a request only once its whole body has arrived.

    Until then a request takes no place among the `requests`, and no room but for its bytes so far.
    """

    def __init__(self, app: ASGIApp, *, body_bytes: int, requests: int) -> None:
        self._app, self._body_bytes = app, body_bytes
        self._free_requests, self._free_bytes = requests, LARGEST_BODIES_AT_ONCE * body_bytes
        self._arriving: list[_Upload] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            return await self._app(scope, receive, send)
        upload = _Upload()
        try:
            self._check(int(Headers(scope=scope).get("content-length", 0)))
            await self._read(upload, Request(scope, receive))
            await self._pass_on(upload, scope, receive, send)
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            await answer(scope, receive, send)
        finally:
            self._release(upload)

    def _check(self, size: int) -> None:
        if size > self._body_bytes:
            limit = f"{self._body_bytes:,} bytes"
            raise HTTPException(413, f"The body is larger than the limit of {limit}.")
        if not self._free_requests:
            _turn_away()

    async def _read(self, upload: _Upload, request: Request) -> None:
        self._arriving.append(upload)
        chunks = request.stream()
        try:
            while chunk := await asyncio.wait_for(anext(chunks), SECONDS_OF_SILENCE):
                self._check(upload.size + len(chunk))
                self._keep(upload, chunk)
        except asyncio.TimeoutError:
            raise HTTPException(408, "The rest of the body did not come.") from None
        except ClientDisconnect:
            raise HTTPException(400, "The body was cut off.") from None
        if upload not in self._arriving or not self._free_requests:
            _turn_away()
        self._arriving.remove(upload)

    def _keep(self, upload: _Upload, chunk: bytes) -> None:
        while len(chunk) > self._free_bytes and upload in self._arriving:
            slow_since = time.monotonic() - SECONDS_UNTIL_SLOW
            slow = [other for other in self._arriving if other.size and other.started <= slow_since]
            self._release(max(slow, key=lambda other: other.size, default=upload))
        if upload not in self._arriving:  # it had to give way
            _turn_away()
        upload.body += chunk
        upload.size += len(chunk)
        self._free_bytes -= len(chunk)

    async def _pass_on(self, upload: _Upload, scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": bytes(upload.body)}]
        upload.body.clear()

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        self._free_requests -= 1
        try:
            await self._app(scope, replay, send)
        finally:
            self._free_requests += 1

    def _release(self, upload: _Upload) -> None:
        if upload in self._arriving:
            self._arriving.remove(upload)
        self._free_bytes += upload.size
        upload.body, upload.size = bytearray(), 0


def _turn_away() -> NoReturn:
    raise HTTPException(429, "Too many requests are waiting: try again soon.", {"Retry-After": "1"})
