"""What the page gives to take further: a classifier, a training set, and the near-copies."""

from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

import fastta
from tests.browser.driving import answer, press, visit
from tests.web.reviewing import NAMES


def test_the_export_saves_a_classifier_and_a_training_set(open_tab, reviewing):
    with Image.open(reviewing.photos / NAMES[0]) as image:
        image.resize((image.width - 6, image.height - 6)).save(
            reviewing.photos / "copy.jpg", quality=95
        )
    page = open_tab()
    name = answer(page, *"+blob", "Enter")
    visit(page, "Browse")
    page.get_by_role("tab", name="Near-copies").click()
    expect(page.locator("#grid .tile")).to_have_count(2)
    expect(page.locator("#grid .tile").last).to_contain_text(f"copy of {NAMES[0]}")

    visit(page, "Export")
    with page.expect_download() as download:
        press(page, "Save classifier")
    (prediction,) = fastta.load(download.value.path()).classify(reviewing.photos / name)
    assert prediction.label == "blob"

    status = page.locator(".card:has(#make-split) [role=status]")
    page.fill("#split", "80/30")
    press(page, "Make the training set")
    expect(status).to_contain_text("The training set was not made.")
    page.fill("#split", "70/30")
    press(page, "Make the training set")
    expect(status).to_contain_text("Sorted ")
    folders = Path(f"{reviewing.photos}-sorted-split").glob("[!._]*")
    assert sorted(folder.name for folder in folders) == ["train", "val"]
