"""The review page's routes. tests/browser has the page itself."""

import io
import threading
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from PIL import Image

from fastta.demo import CLASSES
from fastta.io.classes import ClassList
from fastta.io.labels import LabelsFile, Photos
from fastta.io.outputs import Output, nothing_lost
from fastta.web.review.app import review_app
from fastta.web.review.session import Review
from fastta.web.server import listen, serving
from tests.jobs.folder.conftest import PATHS, TRUTH

FILE = Path("mine.csv")


class Client(httpx.Client):
    def change(self, path, **body):
        return self.post(f"/api/{path}", json=body).raise_for_status().json()

    def answer(self, photo, label, **more):
        return self.change("answers", answers=[{"photo": photo, "label": label, **more}])

    def state(self, until=lambda state: True):
        state = self.get("/api/state").json()
        for _ in range(20):
            if state["settled"] and until(state):
                return state
            state = self.get("/api/state", params={"after": state["version"]}).json()
        raise AssertionError(state)

    def labels(self):
        groups = [{"kind": "class", "label": group["name"]} for group in self.state()["classes"]]
        found = (self.get("/api/photos", params=group) for group in [*groups, {"kind": "none"}])
        return {photo["id"]: photo["label"] for response in found for photo in response.json()}


@pytest.fixture
def client(label, monkeypatch):
    monkeypatch.setattr("fastta.web.review.session.WATCH_SECONDS", 0.02)
    paths = [*PATHS, "photos/missing.png"]
    file = LabelsFile(FILE, Photos(paths), ClassList.of(CLASSES))
    review = Review(file, title="photos", folder="sorted")
    worker = threading.Thread(target=review.follow, args=(label(images=paths),))
    with listen(0) as listener:
        port = listener.getsockname()[1]
        app = review_app(review, token="t", port=port, table=bytes, sort=str)
        options = {"headers": {"Authorization": "Bearer t"}, "trust_env": False, "timeout": 60}
        client = Client(base_url=f"http://127.0.0.1:{port}", **options)
        with serving(app, listener), closing(review), client:
            worker.start()
            yield client
    worker.join()


def test_the_page_counts_what_changed_and_agrees_with_the_file(client, label):
    total = 0
    for _ in range(4):
        before, photo = client.labels(), client.state()["questions"][0]["id"]
        client.answer(photo, TRUTH[photo])
        changed = [i for i, name in client.labels().items() if i != photo and name != before[i]]
        assert client.state()["effect"]["changed"] == len(changed)
        total += len(changed)
    assert total
    client.change("classes", name="hoop", old="ring")
    client.answer(0, client.change("classes", name=" blue  blob")["name"])
    client.answer(client.state()["audit"][0]["id"], None, audit=True)
    assert client.labels() == {i: p.label for i, p in enumerate(label(labels=FILE))}
    assert client.state()["unreadable"] == 1


def test_undo_takes_back_classes_but_no_later_work(client):
    added, first = client.change("classes", name="blob"), client.answer(0, "star")
    second = client.answer(0, "blob")
    for change in (added, first):
        assert "can't be undone" in client.change("undo", change=change["change"])["message"]
    for change in (second, first, added):
        client.change("undo", change=change["change"])
    assert FILE.read_text().count("\n") == 1
    assert [group["name"] for group in client.state()["classes"]] == list(CLASSES)


def test_relabelling_does_not_take_a_photo_out_of_the_audit(client):
    client.answer(5, "star", audit=True)
    client.answer(5, "moon")
    assert "05.png,moon,audit" in FILE.read_text()


def test_a_spreadsheets_save_is_followed_and_a_faulty_one_stops_answers(client):
    client.answer(0, "star")
    Output(FILE, nothing_lost).write(
        b"path,label\n01.png,cow\n"
    )  # this watcher is too quick to wait
    assert "line 2: 'cow'" in client.state(lambda state: state["problem"])["problem"]
    refused = client.post("/api/answers", json={"answers": [{"photo": 2, "label": "star"}]})
    assert (refused.status_code, FILE.read_text()) == (409, "path,label\n01.png,cow\n")
    Output(FILE, nothing_lost).write(b"path,label\n01.png,moon\n")
    state = client.state(lambda state: not state["problem"])
    assert (sorted(state["answered"]), len(state["notices"])) == ([0, 1], 1)


def test_photos_come_by_number_alone_and_need_the_token(client):
    assert Image.open(io.BytesIO(client.get("/images/0/small").content)).format == "JPEG"
    for path, status in [("-1", 404), ("61", 404), ("00.png", 422), ("60", 500)]:
        assert client.get(f"/images/{path}/large").status_code == status
    for path in ["/", "/images/0/small", "/api/state", "/api/results.csv"]:
        assert client.get(path, headers={"Authorization": ""}).status_code == 401
    for answer, status in [({"photo": 61}, 404), ({"photo": 0, "label": "cow"}, 409)]:
        assert client.post("/api/answers", json={"answers": [answer]}).status_code == status
    assert not FILE.exists()
