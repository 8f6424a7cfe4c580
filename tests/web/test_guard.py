"""The guard and the server, over a real socket."""

import httpx
import pytest
from starlette.responses import PlainTextResponse

from fastta.web.guard import AccessGuard, loopback_hosts
from fastta.web.server import listen, serving


@pytest.fixture(scope="module")
def client():
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        hosts = loopback_hosts(port)
        app = AccessGuard(
            PlainTextResponse("inside"), token="right", hosts=hosts, public=("/static/",)
        )
        address = f"http://{host}:{port}"
        with serving(app, listener), httpx.Client(base_url=address, trust_env=False) as client:
            yield client


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/?token=right", {}, 200),
        ("/", {"Authorization": "Bearer right"}, 200),
        ("/?token=right", {"Host": "localhost:PORT", "Origin": "http://localhost:PORT"}, 200),
        ("/static/page.js", {}, 200),
        ("/", {}, 401),
        ("/?token=", {}, 401),
        ("/?token=wrông", {}, 401),
        ("/", {"Cookie": "token=right"}, 401),
        ("/?token=right", {"Host": "photos.example:PORT"}, 403),
        ("/static/page.js", {"Host": "photos.example:PORT"}, 403),
        ("/?token=right", {"Origin": "http://photos.example"}, 403),
        ("/?token=right", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/?token=right", {"Origin": "null"}, 403),
    ],
)
def test_a_request_needs_the_token_and_the_servers_own_host_and_origin(
    client, path, headers, status
):
    port = str(client.base_url.port)
    response = client.post(path, headers={k: v.replace("PORT", port) for k, v in headers.items()})
    assert (response.status_code, response.text == "inside") == (status, status == 200)
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_a_port_in_use_is_named(client):
    with pytest.raises(OSError, match=f"port {client.base_url.port}: Address already in use"):
        listen(client.base_url.port)
