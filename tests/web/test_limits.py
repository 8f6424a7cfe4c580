"""The room that `fastta serve` gives to uploads, with clients that send when they are told to."""

import asyncio

import pytest
from starlette.requests import Request
from starlette.responses import Response

from fastta.web.serve import limits
from fastta.web.serve.limits import LARGEST_BODIES_AT_ONCE, Limits

LARGEST = 1000


async def echo(scope, receive, send):
    await Response(await Request(scope, receive).body())(scope, receive, send)


class Client:
    def __init__(self, app, length=None):
        headers = [] if length is None else [(b"content-length", b"%d" % length)]
        self._outgoing, self._incoming = asyncio.Queue(), asyncio.Queue()
        scope = {"type": "http", "method": "POST", "headers": headers}
        self._task = asyncio.create_task(app(scope, self._outgoing.get, self._incoming.put))

    async def send(self, body, more=True):
        self._outgoing.put_nowait({"type": "http.request", "body": body, "more_body": more})
        for _ in range(20):  # turns of the loop, for the server to take it
            await asyncio.sleep(0)
        return self

    async def finish(self, body=b""):
        await self.send(body, more=False)
        return await self.answer()

    async def leave(self):
        self._outgoing.put_nowait({"type": "http.disconnect"})
        await self._task

    async def answer(self):
        await self._task
        start, rest = self._incoming.get_nowait(), self._incoming.get_nowait()
        return start["status"], rest["body"]


def run(scenario):
    asyncio.run(scenario(Limits(echo, body_bytes=LARGEST, requests=2)))


@pytest.mark.parametrize("length", [None, LARGEST])
def test_unfinished_uploads_take_no_place_and_only_the_room_of_their_bytes(length):
    async def scenario(app):
        slow = [await Client(app, length).send(b"%d " % number) for number in range(50)]
        assert await Client(app).finish(b"quick") == (200, b"quick")
        for number, client in enumerate(slow):
            assert await client.finish(b"done") == (200, b"%d done" % number)

    run(scenario)


async def filling(app):
    return [await Client(app).send(bytes(LARGEST)) for _ in range(LARGEST_BODIES_AT_ONCE)]


def test_a_slow_upload_gives_way_when_room_is_short(monkeypatch):
    async def scenario(app):
        slow = await filling(app)
        assert await Client(app).finish(b"quick") == (200, b"quick")
        assert sorted([(await client.finish())[0] for client in slow]) == [200] * 7 + [429]

    monkeypatch.setattr(limits, "SECONDS_UNTIL_SLOW", 0)
    run(scenario)


def test_room_is_bounded_and_comes_back_from_a_client_that_leaves(monkeypatch):
    async def scenario(app):
        first, *others = await filling(app)
        assert (await Client(app).finish(b"more"))[0] == 429
        await first.leave()
        assert (await Client(app).finish(bytes(LARGEST)))[0] == 200
        assert {(await client.finish())[0] for client in others} == {200}

    monkeypatch.setattr(limits, "SECONDS_UNTIL_SLOW", 3600)
    run(scenario)


def test_a_silent_client_is_given_up(monkeypatch):
    async def scenario(app):
        assert (await Client(app).answer())[0] == 408

    monkeypatch.setattr(limits, "SECONDS_OF_SILENCE", 0.01)
    run(scenario)
