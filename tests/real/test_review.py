"""The review page in Chromium, with the real default models, which are downloaded."""

import csv

import numpy as np

from fastta.demo.pictures import COLOURS, draw_picture
from tests.browser.driving import chromium, look, press, visit
from tests.web.reviewing import PATIENCE, Reviewing

# The model can make nothing of these names, so all that it gets right, it was taught.
SHAPES = {"type A": "star", "type B": "ring", "type C": "heart", "type D": "arrow"}
PHOTOS, ANSWERS = 60, 30


def exported_labels(page):
    visit(page, "Export")
    with page.expect_download() as download:
        press(page, "Download CSV")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return {row["path"].rpartition("/")[2]: row["label"] for row in csv.DictReader(file)}


def test_thirty_answers_improve_the_other_photos(store, tmp_path):
    reviewing = Reviewing(tmp_path, ["--classes", ",".join(SHAPES), "--store", str(store)])
    reviewing.photos.mkdir()
    rng = np.random.default_rng(0)
    truth = {f"{n:02}.png": list(SHAPES)[n % len(SHAPES)] for n in range(PHOTOS)}
    for name, label in truth.items():
        draw_picture(SHAPES[label], rng.choice(list(COLOURS)), rng).save(reviewing.photos / name)

    reviewing.start()
    try:
        reviewing.review.listing()  # which waits for the first labels, however long they take
        with chromium() as browser:
            page = browser.new_page()
            page.set_default_timeout(1000 * PATIENCE)
            page.goto(reviewing.address)
            before = exported_labels(page)
            visit(page, "Ask me")
            for count in range(1, ANSWERS + 1):
                page.keyboard.type(f"{truth[look(page)]}\n")
                page.locator("#saved").get_by_text(f"{count} answer").wait_for()
            after = exported_labels(page)
    finally:
        reviewing.stop()

    answers = reviewing.answers()
    assert len(answers) == ANSWERS
    assert answers.items() <= truth.items()
    others = truth.keys() - answers.keys()
    was, now = (np.mean([got[name] == truth[name] for name in others]) for got in (before, after))
    print(f"of the other photos {was:.0%} were right, and now {now:.0%}")
    assert was <= 0.6
    assert now >= 0.9
