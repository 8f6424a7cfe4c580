"""The review page's routes. tests/browser has the page itself."""

import io

import httpx
import pytest
from PIL import Image

import fastta
from fastta.demo import CLASSES, MODEL
from fastta.io.outputs import Output, nothing_lost
from tests.web.reviewing import NAMES, TRUTH, PageClient, Reviewing

UNREADABLE = len(NAMES)


class Client(PageClient):
    def answer(self, photo, label, **more):
        """As the page does, when it has just shown the photo."""
        tile = self.get(f"/api/photos/{photo}").json()
        seen = None if tile["by"] == "model" else {"label": tile["label"]}
        verdict = {"photo": photo, "seen": seen, "label": label, **more}
        return self.change("answers", answers=[verdict])

    def labels(self):
        groups = [{"kind": "class", "label": group["name"]} for group in self.state()["classes"]]
        found = (self.get("/api/photos", params=group) for group in [*groups, {"kind": "none"}])
        return {photo["id"]: photo["label"] for response in found for photo in response.json()}


@pytest.fixture
def reviewing(originals, tmp_path, monkeypatch):
    monkeypatch.setattr("fastta.web.review.session.WATCH_SECONDS", 0.02)
    reviewing = Reviewing.of_toy_photos(tmp_path, originals)
    (reviewing.photos / "broken.png").write_text("no picture")
    (tmp_path / "link").symlink_to(reviewing.photos)
    reviewing.arguments.insert(1, str(tmp_path / "link"))  # each photo is still one photo
    reviewing.start()
    yield reviewing
    reviewing.stop()


def test_the_page_counts_what_changed_and_agrees_with_the_file(client, reviewing, originals):
    total = 0
    for _ in range(4):
        before, photo = client.labels(), client.state()["questions"][0]
        client.answer(photo["id"], TRUTH[photo["name"]])
        changed = {i for i, name in client.labels().items() if name != before[i]} - {photo["id"]}
        assert client.state()["effect"]["changed"] == len(changed)
        total += len(changed)
    assert total
    client.change("classes", name="hoop", old="ring")
    assert client.answer(0, " blue  blob", add=True)["photos"][0]["label"] == "blue blob"
    client.change("classes/merge", name="gear", into="flower")
    client.change("classes/remove", name="diamond")
    client.answer(client.state()["audit"][0]["id"], None, audit=True)

    options = {"model": MODEL, "aux_model": None, "store": originals / "store"}
    labelled = fastta.label(
        reviewing.photos, CLASSES, labels=reviewing.labels, min_similarity="auto", **options
    )
    assert client.labels() == {i: p.label for i, p in enumerate(labelled) if not p.error}
    state = client.state()
    assert (state["total"], state["unreadable"], len(state["answered"])) == (len(NAMES) + 1, 1, 6)
    assert sum(c["count"] for c in state["classes"]) + state["counts"]["none"] == len(NAMES)


def test_sidecars_lose_a_class_that_was_renamed(client, reviewing):
    client.answer(0, "ring")
    client.change("export/sidecars")
    client.change("classes", name="hoop", old="ring")
    client.change("export/sidecars")
    sidecar = (reviewing.photos / f"{NAMES[0]}.xmp").read_text()
    assert (">hoop<" in sidecar, ">ring<" in sidecar) == (True, False)


def test_an_answer_shows_before_the_labels_have_followed_it(client, reviewing):
    photo = client.state()["questions"][0]["id"]
    with reviewing.refit_held_back():
        state = client.answer(photo, None)["state"]
        assert not state["settled"]
        assert photo not in [question["id"] for question in state["questions"]]
        assert client.get("/api/photos?kind=none").json()[-1]["id"] == photo


def test_an_answer_about_an_outdated_label_changes_nothing(client, reviewing):
    client.answer(0, "star")
    for seen in (None, {"label": "moon"}, {"label": None}):
        verdict = {"photo": 0, "seen": seen, "label": "blob", "add": True}
        outcome = client.change("answers", answers=[verdict])
        assert (outcome["change"], outcome["photos"][0]["label"]) == (None, "star")
    assert "blob" not in reviewing.labels.read_text()


def test_undo_takes_back_classes_but_no_later_work(client, reviewing):
    added, first = client.change("classes", name="blob"), client.answer(0, "star")
    second = client.answer(0, "blob")
    for change in (added, first):
        assert "can't be undone" in client.change("undo", change=change["change"])["message"]
    for change in (second, first, added):
        client.change("undo", change=change["change"])
    assert reviewing.labels.read_text().count("\n") == 1
    assert [group["name"] for group in client.state()["classes"]] == list(CLASSES)
    client.answer(0, "star")
    client.change("undo", change=first["change"])  # again, from a copy of the tab
    assert reviewing.answers() == {NAMES[0]: "star"}


def test_relabelling_does_not_take_a_photo_out_of_the_audit(client, reviewing):
    client.answer(5, "star", audit=True)
    client.answer(6, None, unsure=True)
    for photo in (5, 6):
        client.answer(photo, "moon")
        row = reviewing.rows()[NAMES[photo]]
        assert (row["label"], row["labelled_by"]) == ("moon", "audit")


def test_a_spreadsheets_save_is_followed_and_a_faulty_one_stops_answers(client, reviewing):
    def save(label):  # in one move, since this watcher is too quick to wait
        text = f"path,label\n{NAMES[1]},{label}\n"
        Output(reviewing.labels, nothing_lost).write(text.encode())

    client.answer(0, "star")
    save("cow")
    assert "line 2: 'cow'" in client.state(lambda state: state["problem"])["problem"]
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        client.answer(2, "star")
    assert reviewing.answers() == {NAMES[1]: "cow"}
    save("moon")
    state = client.state(lambda state: not state["problem"])
    assert (sorted(state["answered"]), len(state["notices"])) == ([0, 1], 1)


def test_photos_come_by_number_alone_and_need_the_token(client, reviewing):
    assert Image.open(io.BytesIO(client.get("/images/0/small").content)).format == "JPEG"
    for path, status in [(-1, 404), (UNREADABLE + 1, 404), ("000.png", 422)]:
        assert client.get(f"/images/{path}/large").status_code == status
    assert client.get(f"/images/{UNREADABLE}/large").json()["detail"]
    for path in ["/", "/images/0/small", "/api/state", "/api/export/table"]:
        assert client.get(path, headers={"Authorization": ""}).status_code == 401
    for answer, status in [({"photo": UNREADABLE + 1}, 404), ({"photo": 0, "label": "cow"}, 409)]:
        body = {"answers": [{"seen": None, **answer}]}
        assert client.post("/api/answers", json=body).status_code == status
    assert not reviewing.labels.exists()


@pytest.mark.parametrize("name", ["", "photo.jpg", "missing/mine.csv"])
def test_a_name_that_cannot_keep_answers_is_refused_at_the_start(originals, tmp_path, name):
    reviewing = Reviewing.of_toy_photos(tmp_path, originals)
    reviewing.arguments[-1] = name and str(tmp_path / name)
    with pytest.raises(ValueError, match="--labels"):
        reviewing.start()
