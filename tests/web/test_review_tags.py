"""The routes of a review of tags. tests/browser has the page itself."""

import pytest
from PIL import ImageOps

import fastta
from fastta.cli import main
from fastta.demo import MODEL
from tests.web.reviewing import NAMES, PICTURES, TRUTH, PageClient, Reviewing

TAGS = ("star", "ring")


class Client(PageClient):
    def answer(self, tag, said, *, audit=False, seen=None):
        answers = [{"photo": i, "seen": seen, "present": present} for i, present in said.items()]
        return self.change("answers", tag=tag, answers=answers, audit=audit)

    def sheet(self, tag, audit=False):
        tiles = self.get("/api/sheet", params={"tag": tag, "audit": audit}).json()
        return {tile["id"]: TRUTH[tile["name"]] == TAGS[tag] for tile in tiles}

    def group(self, tag, kind):
        return self.get("/api/photos", params={"tag": tag, "kind": kind}).json()

    def tagged(self, tag):
        self.state()
        return {tile["id"] for tile in self.group(tag, "with")}


@pytest.fixture
def reviewing(originals, tmp_path):
    reviewing = Reviewing.of_toy_photos(tmp_path, originals, ["--tags", *TAGS])
    (reviewing.photos / "broken.png").write_text("no picture")
    reviewing.start()
    yield reviewing
    reviewing.stop()


def test_the_page_counts_what_changed_and_agrees_with_the_file(client, reviewing, originals):
    untouched, changed = client.tagged(0), 0
    for _ in range(2):
        before, said = client.tagged(1), client.sheet(1)
        client.answer(1, said)
        after, effect = client.tagged(1), client.state()["effect"]
        gained, lost = after - before - said.keys(), before - after - said.keys()
        assert (effect["tag"], effect["gained"], effect["lost"]) == (1, len(gained), len(lost))
        changed += len(gained | lost)
    assert changed
    assert client.tagged(0) == untouched

    options = {"model": MODEL, "aux_model": None, "store": originals / "store"}
    tagged = fastta.tag(reviewing.photos, TAGS, labels=reviewing.labels, **options)
    assert after == {index for index, prediction in enumerate(tagged) if "ring" in prediction.tags}
    state = client.state()
    assert state["tags"][1] == {"name": "ring", "count": len(after), "answers": 24}
    assert state["unreadable"] == len(client.get("/api/unreadable").json()) == 1
    without = [t["probability"] for t in client.group(1, "without") if t["by"] == "model"]
    assert without == sorted(without, reverse=True)
    assert len(client.group(1, "without")) == len(NAMES) - len(after)


def test_an_answer_shows_before_the_tags_have_followed_it(client, reviewing):
    photo = client.group(0, "without")[0]["id"]
    with reviewing.refit_held_back():
        assert not client.answer(0, {photo: True})["state"]["settled"]
        assert photo not in [tile["id"] for tile in client.group(0, "without")]
        assert client.group(0, "with")[-1]["id"] == photo


def test_neither_an_outdated_grid_nor_undo_overrules_a_later_answer(client, reviewing):
    first = client.answer(0, {0: True, 1: True})
    assert "Left 1 photo alone" in client.answer(0, {0: False, 2: False})["message"]
    client.answer(0, {1: False}, seen=True)
    assert client.change("undo", change=first["change"])["message"] == "Undone for 1 of 2 photos."
    assert reviewing.tag_answers("star") == {NAMES[1]: "no", NAMES[2]: "no"}


def test_a_skip_is_for_one_tag_until_it_is_undone(client, reviewing):
    sheets = [client.sheet(0), client.sheet(1)]
    outcome = client.answer(0, dict.fromkeys(sheets[0] | sheets[1]))
    assert not client.sheet(0).keys() & sheets[0].keys()
    assert client.sheet(1) == sheets[1]
    client.change("undo", change=outcome["change"])
    assert (client.sheet(0), reviewing.tag_answers("star")) == (sheets[0], {})


def test_checked_photos_teach_nothing_and_stay_in_the_check(client, reviewing):
    before, sample = client.tagged(0), client.sheet(0, audit=True)
    told, untold, *_ = sample
    client.answer(
        0, {photo: not said for photo, said in sample.items()} | {untold: None}, audit=True
    )
    assert client.tagged(0) - sample.keys() == before - sample.keys()
    assert not sample.keys() & (client.sheet(0) | client.sheet(0, audit=True)).keys()
    client.answer(0, {told: sample[told]}, seen=not sample[told])
    client.answer(0, {untold: True})
    assert set(reviewing.tag_answers("star", "labelled_by").values()) == {"audit"}
    assert client.get("/api/quality?tag=0").json()["checked"] == len(sample)


def test_an_edited_photo_comes_first_with_its_earlier_answer(client, reviewing):
    client.answer(0, {7: True})
    reviewing.stop()
    ImageOps.mirror(PICTURES[7]).save(reviewing.photos / NAMES[7])
    reviewing.start()
    with Client(reviewing) as again:
        first = again.get("/api/sheet?tag=0").json()[0]
        assert (first["id"], first["by"], first["edited"]) == (7, "model", {"present": True})
        assert again.answer(0, {7: False})["photos"][0]["edited"] is None
    assert reviewing.tag_answers("star") == {NAMES[7]: "no"}


def test_a_saved_classifier_starts_a_review_of_its_tags(client, reviewing):
    client.answer(1, client.sheet(1))
    taught, saved = client.tagged(1), reviewing.folder / "tags.safetensors"
    saved.write_bytes(client.get("/api/export/classifier").raise_for_status().content)
    reviewing.stop()
    reviewing.arguments[1:3] = ["--from", str(saved)]
    reviewing.start()
    with Client(reviewing) as again:
        assert [tag["name"] for tag in again.state()["tags"]] == list(TAGS)
        assert again.tagged(1) == taught


def test_an_unknown_tag_or_photo_is_refused(client, reviewing):
    for tag, photo in [(-1, 0), (len(TAGS), 0), (0, len(NAMES) + 1)]:
        body = {"tag": tag, "answers": [{"photo": photo, "seen": None, "present": True}]}
        assert client.post("/api/answers", json=body).status_code == 404
        assert client.get(f"/api/photos/{photo}?tag={tag}").status_code == 404
    assert not reviewing.labels.exists()


@pytest.mark.parametrize("flag", [("--classes", "a,b"), ("--min-similarity", "0.1")])
def test_flags_for_classes_are_refused(tmp_path, capsys, flag):
    assert main(["review", str(tmp_path), "--tags", "star", *flag]) == 1
    assert f"{flag[0]} does not apply to a review of tags" in capsys.readouterr().err
