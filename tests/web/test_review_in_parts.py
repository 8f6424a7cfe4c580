"""A review whose photos are still being read. tests/browser has the page itself."""

import threading
from unittest import mock

import pytest

from fastta.cli import main
from fastta.models import pipeline
from fastta.web.review.classes.review import ClassReview
from tests.web.reviewing import NAMES, PATIENCE, Reviewing

PART = 50
EXPORTS_TO_DISK = ("folders", "training-set", "sidecars")


@pytest.fixture
def reviewing(originals, tmp_path, monkeypatch):
    reviewing = Reviewing.of_toy_photos(tmp_path, originals)
    reviewing.read_in_parts(monkeypatch, PART)
    reviewing.start()
    yield reviewing
    reviewing.stop()


def answer(client, photo, label):
    return client.change("answers", answers=[{"photo": photo, "seen": None, "label": label}])


def test_a_part_is_never_passed_off_as_the_whole(client, reviewing):
    state = client.state()
    assert (state["unread"], state["unreadable"], state["audit"]) == (len(NAMES) - PART, 0, [])
    assert client.get("/api/unreadable").json() == []
    split = {"split": "80/20", "leave_out_unsure": False}
    replies = [client.get(f"/api/{path}") for path in ("export/table", "export/classifier")]
    replies += [client.post(f"/api/export/{path}", json=split) for path in EXPORTS_TO_DISK]
    for reply in [*replies, client.get("/api/accuracy")]:
        assert reply.status_code == 409
        assert reply.json()["detail"] == "fastta has 100 photos left to read."
    assert not list(reviewing.folder.glob("photos-*"))
    assert not list(reviewing.photos.glob("*.xmp"))


def test_an_answer_that_comes_while_a_part_is_fitted_is_in_that_part(client, reviewing):
    photo = client.state()["questions"][0]["id"]
    fit, is_fitting, answered = ClassReview._fit, threading.Event(), threading.Event()

    def slow_first_fit(review, results, given, earlier):
        if earlier is None:
            is_fitting.set()
            answered.wait(PATIENCE)
        return fit(review, results, given, earlier)

    with mock.patch.object(ClassReview, "_fit", slow_first_fit):
        reviewing.read_on()
        assert is_fitting.wait(PATIENCE)
        answer(client, photo, None)
        assert client.state()["unread"] == len(NAMES) - PART  # it has settled on the old part
        answered.set()
        client.state(lambda state: state["unread"] == len(NAMES) - 2 * PART)
    with reviewing.review.results() as labelled:
        assert labelled.collection.taught == {photo: -1}


def test_reading_waits_for_the_labels_to_follow_an_answer(client, reviewing):
    photo = client.state()["questions"][0]["id"]
    reader = threading.Thread(target=reviewing.review.progress, args=(PART, len(NAMES)))
    with reviewing.refit_held_back():
        version = answer(client, photo, None)["state"]["version"]
        reader.start()
        client.get(f"/api/state?after={version}")  # which the reader's progress ends
        reader.join(0.05)
        assert reader.is_alive()
    reader.join(PATIENCE)
    assert not reader.is_alive()


def test_ctrl_c_keeps_what_was_read(client, reviewing, capsys):
    client.state()
    reviewing.read_on(KeyboardInterrupt())
    reviewing.wait_for_end()
    assert reviewing.error is None
    assert "the next run goes on" in capsys.readouterr().err
    with mock.patch.object(pipeline, "opened_image", wraps=pipeline.opened_image) as decoded:
        main(["label", *reviewing.arguments[:-6], *reviewing.arguments[-4:]])
    assert decoded.call_count == len(NAMES) - PART


def test_a_fit_that_fails_ends_the_review_with_its_reason(client, reviewing):
    photo = client.state()["questions"][0]["id"]
    with mock.patch.object(ClassReview, "_fit", side_effect=MemoryError("no room for the fit")):
        state = answer(client, photo, "star")["state"]
        reviewing.read_on()
        while not state["failure"]:
            state = client.get(f"/api/state?after={state['version']}").json()
    assert state["failure"] == "no room for the fit"
    reviewing.wait_for_end()
    assert isinstance(reviewing.error, MemoryError)
    assert reviewing.answers() == {NAMES[photo]: "star"}
