"""Ask me and Check: an answer goes to the photo that was on screen, and to no other."""

import re
import threading

from playwright.sync_api import expect

from fastta.web.review import app
from fastta.web.review.previews import preview
from tests.browser.driving import answer, caption, choice, look, visit
from tests.web.reviewing import MARKUP, PATIENCE, TRUTH

# Presses 1 in the very moment in which the next photo enters the page.
PRESS_TOO_SOON = """() => new MutationObserver((_, observer) => {
  observer.disconnect();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
}).observe(document.querySelector("#ask figure"), { childList: true })"""


def test_an_answer_is_on_disk_when_the_next_photo_shows(page, reviewing):
    second = choice(page, 2)
    name = answer(page, "2")
    assert reviewing.answers() == {name: second}
    expect(page.locator("#effect")).to_contain_text(re.compile(f"“{second}” changed .* other"))
    name = answer(page, *"HEA", "Enter")
    assert reviewing.answers()[name] == "heart"
    name = answer(page, "0")
    assert reviewing.answers()[name] == "(no class)"
    assert MARKUP in name


def test_a_double_click_or_a_held_key_answers_one_photo(page, reviewing):
    """Each repeat comes once the next photo would take an answer, which is the hardest case."""
    row, names = page.locator("#ask .choice").first, []
    acts = [
        lambda count: (page.mouse.down(click_count=count), page.mouse.up(click_count=count)),
        lambda _: page.keyboard.down("1"),
        lambda count: (count > 1 or row.focus(), page.keyboard.down("Enter")),
    ]
    row.hover()
    for act in acts:
        names.append(look(page))
        act(1)
        expect(caption(page)).not_to_have_text(names[-1])
        look(page)
        act(2)
    page.keyboard.up("1")
    last = answer(page, "0")
    assert list(reviewing.answers()) == [*names, last]
    assert reviewing.answers()[last] == "(no class)"


def test_a_photo_takes_no_answer_before_it_was_in_sight(window, reviewing, monkeypatch):
    arrives = threading.Event()
    monkeypatch.setattr(app, "preview", lambda *photo: arrives.wait(PATIENCE) and preview(*photo))
    reviewing.start()
    page = window.new_page()
    page.goto(reviewing.address, wait_until="commit")
    expect(caption(page)).to_be_visible()
    page.keyboard.press("1")
    arrives.set()
    first = look(page)
    page.evaluate(PRESS_TOO_SOON)
    assert answer(page, "0") == first
    second = answer(page, "0")
    assert reviewing.answers() == {first: "(no class)", second: "(no class)"}


def test_a_new_class_lands_on_the_photo_that_it_was_typed_for(page, reviewing):
    answer(page, "ArrowRight")
    name = look(page)
    with reviewing.refit_held_back():  # so that the model is slow to read the name
        page.keyboard.type("+blob\n")
        page.keyboard.press("Escape")
        page.keyboard.press("ArrowRight")
    expect(caption(page)).not_to_have_text(name)
    assert reviewing.answers() == {name: "blob"}
    page.keyboard.press("Control+z")
    expect(caption(page)).to_have_text(name)
    assert "blob" not in reviewing.labels.read_text()


def test_typing_makes_a_class_only_on_purpose(page, reviewing):
    expect(page.locator("#ask .choice").last).to_have_text("+New class")
    for words in ("No class", "none"):
        name = answer(page, "+", *words, "Enter")
        assert reviewing.answers()[name] == "(no class)"
    look(page)
    page.keyboard.type("blob\n")
    expect(page.locator("#ask .new.active")).to_have_text("↵Add the class “blob”")
    assert "added" not in reviewing.labels.read_text()
    name = answer(page, "Enter")
    assert reviewing.answers()[name] == "blob"

    name, before = look(page), reviewing.labels.read_text()
    page.keyboard.press("+")
    page.locator("#ask input").fill("very " * 100)
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("too long for the model")
    assert reviewing.labels.read_text() == before
    assert answer(page, "Escape", "1") == name


def test_undo_goes_back_through_answers_and_skips_across_reloads(page, open_tab, reviewing):
    first, skipped = answer(page, "1"), answer(page, "ArrowRight")
    assert list(reviewing.answers()) == [first]
    for key, name in [("ArrowLeft", skipped), ("Control+z", first)]:
        page.keyboard.press(key)
        expect(caption(page)).to_have_text(name)
        page.reload()
        assert look(page) == name
    assert reviewing.answers() == {}
    assert reviewing.review.state()["skipped"] == []
    expect(page.locator("#undo")).to_be_disabled()


def test_two_tabs_share_answers_and_each_undoes_its_own(open_tab, reviewing):
    one, other = open_tab(), open_tab()
    name = answer(one, "1")
    expect(caption(other)).not_to_have_text(name)
    kept = answer(other, "1")
    one.keyboard.press("Control+z")
    expect(caption(one)).to_have_text(name)
    assert list(reviewing.answers()) == [kept]
    expect(other.locator("#saved")).to_have_text("1 answer saved")


def test_check_gives_an_interval_and_counts_cant_tell_as_no_answer(page, reviewing):
    visit(page, "Check")
    card = page.locator("#accuracy")

    def check_and_measure(count):
        for _ in range(count):
            name = answer(page, *TRUTH[look(page, "check")], "Enter", view="check")
            assert reviewing.rows()[name]["labelled_by"] == "audit"
        checked = sum(label in TRUTH.values() for label in reviewing.answers().values())
        expect(card).to_contain_text(re.compile(rf"\b{checked} photos? checked"))
        low, high = re.match(r"(\d+)% to (\d+)% of the labels", card.inner_text()).groups()
        return int(high) - int(low), int(re.search(r"(\d+) more photos", card.inner_text())[1])

    width, _ = check_and_measure(1)
    assert width > 90
    assert "around" not in card.inner_text()
    unsure = answer(page, "ArrowRight", view="check")
    expect(card).to_contain_text(re.compile("1 photo checked, . wrong, and 1 that you couldn't"))
    assert reviewing.answers()[unsure] != "(no class)"
    page.keyboard.press("ArrowLeft")
    expect(caption(page, "check")).to_have_text(unsure)
    narrower, more = check_and_measure(7)
    assert narrower < 75
    assert 8 < more < len(TRUTH) - 8
