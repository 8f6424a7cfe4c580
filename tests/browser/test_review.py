"""The review page, as a person uses it. The tests share a labels file, and none needs it empty."""

import re

from playwright.sync_api import expect

from fastta.cli import main
from tests.browser.conftest import MARKUP, PHOTOS


def asked(page, view="ask"):
    return page.locator(f"#{view} figcaption")


def answer(page, *keys, view="ask"):
    """Press keys until the next photo comes, and return the name of the one that went."""
    name = asked(page, view).inner_text()
    for key in keys:
        page.keyboard.press(key)
    expect(asked(page, view)).not_to_have_text(name)
    return name


def choice(page, key, view="ask"):
    return page.locator(f"#{view} .choice span").nth(key - 1).inner_text()


def test_an_answer_is_on_disk_when_the_next_photo_shows(page, command):
    second = choice(page, 2)
    name = answer(page, "2")
    assert command.answers()[name] == (second, "user")
    expect(page.locator("#effect")).to_contain_text(re.compile(f"“{second}” changed .* other"))
    name = answer(page, *"HEA", "Enter")
    assert command.answers()[name] == ("heart", "user")
    name = answer(page, "0")
    assert command.answers()[name] == ("(no class)", "user")
    assert MARKUP in name
    assert page.locator("#ask figure img").evaluate("i => i.decode().then(() => i.naturalWidth)")


def test_undo_goes_back_through_answers_and_skips(page, command):
    before = command.answers()
    first, skipped = answer(page, "1"), answer(page, "ArrowRight")
    assert command.answers().keys() - before.keys() == {first}
    for key, name in [("ArrowLeft", skipped), ("Control+z", first)]:
        page.keyboard.press(key)
        expect(asked(page)).to_have_text(name)
    assert command.answers() == before
    expect(page.locator("#effect")).not_to_have_class(re.compile("waiting"))
    assert answer(page, "1") == first


def test_two_tabs_share_answers_and_each_undoes_its_own(open_tab, command):
    one, other = open_tab(), open_tab()
    name = asked(one).inner_text()
    expect(asked(other)).to_have_text(name)
    answer(one, "1")
    expect(asked(other)).not_to_have_text(name)
    kept = answer(other, "1")
    one.keyboard.press("Control+z")
    expect(asked(one)).to_have_text(name)
    assert kept in command.answers()
    assert name not in command.answers()
    expect(other.locator("#saved")).to_contain_text(f"{len(command.answers())} answer")


def test_browsing_by_keyboard_labels_many_and_changes_classes(page, command):
    page.keyboard.press("]")
    expect(page.locator(".tile").nth(3)).to_be_visible()
    for key in ["Space", "Shift+ArrowRight", "Shift+ArrowRight"]:
        page.keyboard.press(key)
    names = [
        tile.get_attribute("title") for tile in page.locator(".tile[aria-selected=true]").all()
    ]
    page.keyboard.type(f"a {MARKUP}")
    page.keyboard.press("Enter")  # alone, it must not make a class
    expect(page.locator("#labeller .new")).not_to_have_class(re.compile("active"))
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#selection")).to_be_hidden()
    assert [command.answers()[name][0] for name in names] == [f"a {MARKUP}"] * 3

    page.get_by_role("tab", name=MARKUP).click()
    page.get_by_role("button", name="Rename").press("Enter")
    page.keyboard.type("Star\n")
    expect(page.locator("#namer")).to_contain_text("already")
    page.locator("#namer input").fill("=blob")
    page.keyboard.press("Enter")
    expect(page.locator(".shelf h2")).to_have_text("=blob")
    expect(page.locator(".tile.yours")).to_have_count(3)
    assert command.answers()[names[0]][0] == "'=blob"

    page.locator("#grid").press("Enter")
    expect(page.locator("#viewer .strip img")).to_have_count(8)
    name = asked(page, "viewer").inner_text()
    page.keyboard.press("0")
    expect(page.locator("#toast")).to_contain_text("No class")
    assert command.answers()[name][0] == "(no class)"


def test_the_grid_holds_only_what_is_in_sight_and_fits_a_narrow_window(page):
    page.set_viewport_size({"width": 340, "height": 600})
    for view in ["Check", "Export", "Ask me", "Browse"]:
        page.get_by_role("link", name=view).click()
        expect(page.get_by_role("link", name=view)).to_have_attribute("aria-current", "page")
        assert page.locator("main").evaluate("main => main.scrollWidth") <= 340
    page.locator(".tile").first.dblclick()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".shelf .quiet")).to_contain_text("121 photos")
    page.locator("#grid").press("End")
    expect(page.locator(".tile[data-place='120']")).to_be_in_viewport()
    assert page.locator(".tile").count() < 30


def test_the_audits_interval_narrows(page, command):
    page.get_by_role("link", name="Check").click()
    expect(asked(page, "check")).to_be_visible()
    widths, checked = [], 0
    for count in (2, 14):
        for _ in range(count):
            name = answer(page, "1", view="check")
            assert command.answers()[name][1] == "audit"
        checked += count
        expect(page.locator("#accuracy")).to_contain_text(f"{checked} photos checked")
        low, high = re.search(r"(\d+)% to (\d+)%", page.inner_text("#accuracy")).groups()
        widths.append(int(high) - int(low))
    assert widths[1] < widths[0]


def test_the_export_is_what_the_command_gives(page, command):
    root = command.folder / "photos-sorted"
    for _ in range(2):
        page.get_by_role("link", name="Ask me").click()
        name = answer(page, "3")
        page.get_by_role("link", name="Export").click()
        with page.expect_response("**/api/sort"):
            page.get_by_role("button", name="Sort into folders").click()
        expect(page.locator("#sorted")).to_contain_text(f"Sorted {PHOTOS}")
        assert len(list(root.glob("*/*.png"))) == PHOTOS
        assert (root / command.answers()[name][0].lstrip("'") / name).exists()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert main(["label", *command.shared, "-o", str(command.folder / "out.csv")]) == 0
    assert download.value.path().read_text() == (command.folder / "out.csv").read_text()


def test_a_killed_server_loses_no_answer_and_the_page_takes_no_more(open_tab, command, capsys):
    page = open_tab()
    assert main(["review", *command.shared, "--no-browser"]) == 1
    assert "another fastta command is writing" in capsys.readouterr().err
    last = answer(page, "1")
    command.kill()
    saved, name = command.answers(), asked(page).inner_text()
    assert last in saved
    page.keyboard.press("1")
    expect(page.locator("#toast")).to_contain_text("Not saved")
    expect(page.locator("#problem")).to_contain_text("fastta has stopped")
    expect(asked(page)).to_have_text(name)

    command.start()
    expect(open_tab().locator("#saved")).to_contain_text(f"{len(saved)} answer")
    assert command.answers() == saved
