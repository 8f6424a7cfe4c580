"""`fastta serve`."""

import errno
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from fastta.cli import build_parser, main
from fastta.cli.classify import stream_choices
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.jobs.stream.preparation import prepare
from fastta.jobs.stream.state_file import StateFile
from fastta.web.serve import worker as worker_module
from fastta.web.serve.app import make_app
from fastta.web.serve.limits import Limits
from fastta.web.serve.worker import Worker
from fastta.web.server import listen, serving
from tests.jobs.stream.conftest import toy
from tests.jobs.stream.test_inputs import as_bytes

IMAGES = [as_bytes(picture) for picture in draw_pictures(8, shifted=True)[0]]
TIMEOUT = 60


@contextmanager
def served(classifier, save=None, requests=16):
    with ExitStack() as stack:
        worker, listener = stack.enter_context(Worker(classifier, save)), listen(0)
        app = Limits(make_app(worker), body_bytes=100_000, requests=requests)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        stack.enter_context(serving(app, listener))
        yield stack.enter_context(connect(address)), worker


def connect(address, **options):
    return httpx.Client(base_url=address, timeout=TIMEOUT, trust_env=False, **options)


def test_one_image_or_many_and_a_bad_one_fails_alone():
    expected = list(toy("gaussian").classify(IMAGES[:3]))
    with served(toy("gaussian")) as (client, _):
        (first,) = client.post("/classify", content=IMAGES[0]).json()["predictions"]
        files = [
            ("images", (f"{n}.png", image))
            for n, image in enumerate([b"photos/cat.jpg", *IMAGES[1:3]])
        ]
        bad, *others = client.post("/classify?top_k=99", files=files).json()["predictions"]
        assert client.get("/stats").json()["steps"] == 3
        assert 'fastta_images_total{outcome="error"} 1.0' in client.get("/metrics").text
        assert "/teach" in client.get("/openapi.json").json()["paths"]
        assert "swagger" in client.get("/", follow_redirects=True).text
    assert (bad["name"], bad["label"], bad["error"][:12]) == ("0.png", None, "not an image")
    for result, prediction in zip([first, *others], expected, strict=True):
        assert result["label"] == result["top"][0]["label"] == prediction.label
        assert result["confidence"] == pytest.approx(prediction.confidence, abs=1e-3)
    assert (len(first["top"]), len(others[0]["top"])) == (3, len(CLASSES))


def test_waiting_requests_share_a_batch_and_too_many_are_turned_away():
    expected = [p.similarity for p in toy("zero-shot").classify(IMAGES)]
    with served(toy("zero-shot"), requests=7) as (client, worker), ThreadPoolExecutor(8) as pool:
        sizes, go_on = [], threading.Event()
        worker.on_batch = sizes.append
        worker.change(lambda: go_on.wait(TIMEOUT))
        replies = [pool.submit(client.post, "/classify", content=image) for image in IMAGES]
        while worker._tasks.qsize() < 7 or not any(reply.done() for reply in replies):
            go_on.wait(0.01)
        assert client.get("/health").status_code == 200
        go_on.set()
        replies = [reply.result() for reply in replies]
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [429]
    assert sizes == [7]
    for reply, similarity in zip(replies, expected, strict=True):
        if reply.is_success:
            assert reply.json()["predictions"][0]["similarity"] == pytest.approx(
                similarity, abs=1e-5
            )


def test_a_wrong_request_is_named_and_changes_nothing():
    with served(toy()) as (client, _):
        replies = [
            client.post("/classify", content=bytes(100_001)),
            client.post("/classify", content=iter([bytes(60_000)] * 2)),
            client.post("/classify", json={"url": "photo.jpg"}),
            client.post("/classify"),
            client.post("/classify", files={"images": IMAGES[0]}, data={"path": "photo.jpg"}),
            client.post("/teach?label=unicorn", content=IMAGES[0]),
            client.post("/teach?label=star", content=b"no image"),
            client.put("/classes", json={"classes": "classes.txt"}),
            client.put("/classes", json={"classes": ["only one"]}),
            client.put("/classes", content=IMAGES[0]),
            client.put("/classes", content="{", headers={"Content-Type": "application/json"}),
            client.put("/classes"),
        ]
        assert client.get("/classes").json()["classes"] == list(CLASSES)
        assert client.get("/stats").json()["steps"] == 0
    assert [reply.status_code for reply in replies] == [413, 413, 415, 400, 400, *[422] * 7]
    assert "unicorn" in replies[5].json()["detail"]
    assert all("Send JSON such as" in reply.json()["detail"] for reply in replies[-3:])


def test_an_example_that_cannot_be_read_is_pointed_out():
    files = [("images", image) for image in (IMAGES[0], b"no image", IMAGES[1])]
    with served(toy()) as (client, _):
        reply = client.post("/teach?label=star", files=files)
    assert reply.json()["detail"].startswith("image 2 of 3 can't be read")


def test_a_retried_example_counts_once_and_a_corrected_one_moves():
    with served(toy("gaussian")) as (client, worker):
        for label in (CLASSES[0], CLASSES[0], CLASSES[1], CLASSES[1]):
            assert client.post("/teach", params={"label": label}, content=IMAGES[0]).is_success
    assert worker.classifier.cache.state_dict()["examples.counts"].tolist()[:2] == [0, 1]


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ("--classes circle,star,ring", "", "circle,star,comet"),
        ("--classes circle,star,ring", "--classes circle,star,ring", "circle,star,comet"),
        ("--classes circle,star,ring", "--classes circle,ring,moon", "circle,moon,comet"),
        ("--classes circle,star,ring", "--classes circle,star --template {}", "circle,star,comet"),
        ("--classes circle,star,ring", "--examples examples", "circle,star,comet"),
        ("--examples examples", "--examples examples", "circle,star,comet"),
        ("--examples examples", "--classes examples --examples examples", "circle,star,comet"),
    ],
)
@pytest.mark.filterwarnings("ignore:passing over examples of no listed class. ring")
def test_the_clients_changes_outlast_restarts(tmp_path, monkeypatch, first, later, expected):
    def start(flags):
        common = ["serve", "--model", MODEL, "--device", "cpu", "--state", "state"]
        args = build_parser().parse_args([*common, *flags.split()])
        classifier, progress = prepare(stream_choices(args, is_feed=True), print, serving=True)
        state = StateFile(Path("state"), classifier, progress)
        state.save()
        return classifier, state.save

    monkeypatch.chdir(tmp_path)
    for name, image in zip(["circle", "ring", "star"], IMAGES, strict=False):
        Path("examples", name).mkdir(parents=True)
        Path("examples", name, "1.png").write_bytes(image)
    with served(*start(first)) as (client, _):
        client.put("/classes", json={"classes": ["circle", "star", "comet"]})
        client.post("/teach?label=comet", content=IMAGES[7])
    for _ in range(2):
        classifier, _ = start(later)
        assert classifier.classes == tuple(expected.split(","))
    assert next(classifier.classify(IMAGES[7])).label == "comet"


def test_the_state_is_saved_on_a_timer_and_a_failure_shows(monkeypatch):
    saved, is_full = threading.Event(), []

    def save():
        if is_full:
            raise OSError(errno.ENOSPC, "No space left on device")
        saved.set()

    monkeypatch.setattr(worker_module, "SECONDS_BETWEEN_SAVES", 0.5)
    with served(toy(), save) as (client, _):
        client.post("/classify", content=IMAGES[0])
        assert saved.wait(TIMEOUT)
        is_full.append(True)
        assert client.post("/teach?label=star", content=IMAGES[0]).status_code == 507
        assert client.get("/health").status_code == 503
        is_full.clear()
        as_curl_sends = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = client.put(
            "/classes", content='{"classes": ["star", "moon"]}', headers=as_curl_sends
        )
        assert reply.json() == {"classes": ["star", "moon"]}
        assert client.get("/health").is_success


@pytest.mark.parametrize(("ending", "steps"), [(signal.SIGTERM, 1), (signal.SIGKILL, 0)])
def test_what_was_taught_outlasts_the_server(tmp_path, ending, steps):
    flags = ["--classes", ",".join(CLASSES), "--model", MODEL, "--port", "0", "--token", "key"]
    command = [sys.executable, "-m", "fastta", "serve", *flags, "--state", str(tmp_path / "state")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"gaussian at (http\S+),", server.stderr.readline())[1]
            with connect(address, headers={"Authorization": "Bearer key"}) as client:
                assert client.get("/stats", headers={"Authorization": ""}).status_code == 401
                client.put("/classes", json={"classes": [*CLASSES, "comet"]})
                assert client.post("/teach?label=comet", content=IMAGES[0]).json()["saved"]
                assert client.post("/classify", content=IMAGES[1]).is_success
        finally:
            server.send_signal(ending)
    choices = stream_choices(build_parser().parse_args(command[3:]), is_feed=True)
    classifier, _ = prepare(choices, print, serving=True)  # as on a restart
    assert classifier.cache.stats()["steps"] >= steps
    assert [(p.label, p.confidence) for p in classifier.classify(IMAGES[0])] == [("comet", 1)]
    assert server.returncode == (0 if ending == signal.SIGTERM else -signal.SIGKILL)


def test_another_address_needs_a_token(monkeypatch, capsys):
    monkeypatch.delenv("FASTTA_TOKEN", raising=False)
    assert main(["serve", "--classes", "a,b", "--host", "0.0.0.0"]) == 1
    assert "give --token" in capsys.readouterr().err
