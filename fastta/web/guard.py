"""Keeps other users of the machine, and other sites in the browser, away from a local server."""

import secrets
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
}


def new_token() -> str:
    return secrets.token_hex(16)


def loopback_hosts(port: int) -> set[str]:
    """The Host headers of requests that were meant for this machine's `port`."""
    names = {"127.0.0.1", "localhost"}
    return {f"{name}:{port}" for name in names} | (names if port == 80 else set())


class AccessGuard:
    """Wraps an ASGI app, and refuses a request with a strange Host or Origin, or without the token.

    The token comes as `Authorization: Bearer TOKEN` or `?token=TOKEN`, and never as a cookie, which
    a browser would send to every port. Paths that start with one of `public` need none. None for
    `token` or `hosts` turns that check off. `advice` tells a client without the token what to do.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        token: str | None,
        hosts: Collection[str] | None,
        public: tuple[str, ...] = (),
        advice: str = "send the server's token as `Authorization: Bearer TOKEN`",
    ) -> None:
        self._app, self._token, self._hosts, self._public = app, token, hosts, public
        self._advice = advice

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> JSONResponse | None:
        host = request.headers.get("host", "").lower()
        if self._hosts is not None and host not in self._hosts:
            return JSONResponse({"detail": "This server answers only at its own address."}, 403)
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "This server does not answer other sites."}, 403)
        if self._token is None or request.scope["path"].startswith(self._public):
            return None
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = request.query_params.get("token", bearer)
        if secrets.compare_digest(given.encode(), self._token.encode()):
            return None
        detail = f"The token is missing or out of date: {self._advice}."
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
