"""One browser and one set of features for all tests, and for each a review without answers."""

import pytest

from tests.browser.driving import chromium, look
from tests.web.reviewing import PATIENCE, Reviewing, draw_photos


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    return draw_photos(tmp_path_factory.mktemp("originals"))


@pytest.fixture
def reviewing(originals, tmp_path, monkeypatch):
    monkeypatch.setattr("fastta.web.review.session.WATCH_SECONDS", 0.2)
    reviewing = Reviewing.of_toy_photos(tmp_path, originals)
    yield reviewing
    reviewing.stop()


@pytest.fixture
def window(browser, reviewing):
    """A script's error, or a request to another host, fails the test."""
    context, faults = browser.new_context(viewport={"width": 1100, "height": 720}), []
    context.set_default_timeout(1000 * PATIENCE)
    context.on("weberror", lambda error: faults.append(error.error))
    local = ("http://127.0.0.1:", "blob:http://127.0.0.1:", "file:")
    context.on("request", lambda r: r.url.startswith(local) or faults.append(r.url))
    yield context
    context.close()
    assert not faults


@pytest.fixture
def open_tab(window, reviewing):
    def open_tab():
        if not reviewing.review:
            reviewing.start()
            reviewing.review.listing()  # which waits for the first labels, however long they take
        page = window.new_page()
        page.goto(reviewing.address)
        look(page)
        return page

    return open_tab


@pytest.fixture
def page(open_tab):
    return open_tab()
