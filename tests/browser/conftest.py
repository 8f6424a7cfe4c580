"""`fastta review` in a process of its own, and Chromium."""

import csv
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from fastta.demo import CLASSES, MODEL, draw_pictures

PHOTOS = 150
MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=20_000)


class Command:
    """Runs the review in `folder`, again and again on the same labels file."""

    def __init__(self, folder):
        self.folder, self.labels, self._process = folder, folder / "answers.csv", None
        self.shared = [
            *(str(folder / "photos"), "--classes", ",".join(CLASSES), "--labels", str(self.labels)),
            *("--model", MODEL, "--aux-model", "none", "--store", str(folder / "store")),
        ]
        (folder / "photos").mkdir()
        for number, picture in enumerate(draw_pictures(PHOTOS, shifted=True)[0]):
            picture.save(folder / "photos" / f"{number:03} {MARKUP}.png")

    def start(self):
        if self._process is None:
            words = [sys.executable, "-m", "fastta", "review", *self.shared, "--no-browser"]
            self._process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
            self.address = self._process.stdout.readline().strip()

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def answers(self):
        """By the photo's name, its label and who gave it, as the file has them now."""
        if not self.labels.exists():
            return {}
        with self.labels.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["path"]]
        return {r["path"].removeprefix("photos/"): (r["label"], r["labelled_by"]) for r in rows}


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "these tests need chromium on PATH"
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    command = Command(tmp_path_factory.mktemp("review"))
    yield command
    command.kill()


@pytest.fixture
def open_tab(browser, command):
    """Opens the page. A script's error, or a request to another host, fails the test."""
    command.start()
    context, faults = browser.new_context(viewport={"width": 1100, "height": 720}), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))

    def open_tab():
        page = context.new_page()
        page.goto(command.address)
        expect(page.locator("#ask figcaption")).to_be_visible(timeout=120_000)
        return page

    yield open_tab
    context.close()
    assert not faults


@pytest.fixture
def page(open_tab):
    return open_tab()
