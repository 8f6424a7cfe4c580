"""Starting, exporting and failing: what the page says is true, and says why."""

import queue
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

from playwright.sync_api import expect

from fastta.cli import main
from fastta.demo import CLASSES
from tests.browser.driving import answer, caption, look, press, visit
from tests.web.reviewing import NAMES, PATIENCE, TRUTH


def test_the_browser_gets_a_private_file_in_place_of_the_token(window, reviewing, monkeypatch):
    home, opened = reviewing.folder / "home", queue.Queue()
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("webbrowser.open", opened.put)
    reviewing.start(browser=True)
    argument = opened.get(timeout=PATIENCE)
    monkeypatch.undo()
    assert reviewing.address.partition("token=")[2] not in argument
    file = Path(unquote(urlsplit(argument).path))
    assert not any(part.startswith(".") for part in file.relative_to(home).parts)
    assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700
    page = window.new_page()
    page.goto(argument)
    look(page)
    assert not file.parent.exists()


def test_a_failure_at_the_start_gives_its_reason(window, reviewing, monkeypatch):
    page_is_open = threading.Event()

    def fail(*_):
        page_is_open.wait(PATIENCE)
        raise FileNotFoundError(2, "No such file or directory", "weights.bin")

    monkeypatch.setattr("fastta.cli.review.run_in_parts", fail)
    reviewing.start()
    page = window.new_page()
    page.goto(reviewing.address)
    expect(page.locator("#loading")).to_contain_text("Getting the models ready")
    page_is_open.set()
    reviewing.wait_for_end()
    expect(page.locator("#failed [role=alert]")).to_have_text(
        "weights.bin: No such file or directory"
    )
    assert isinstance(reviewing.error, FileNotFoundError)


def test_the_header_says_saved_only_while_it_is_so(page, reviewing):
    name = answer(page, "0")
    expect(page.locator("#saved")).to_have_text("1 answer saved")
    reviewing.labels.parent.rename(reviewing.folder / "elsewhere")
    reviewing.labels.parent.touch()  # so that the file can't be written again
    expect(page.locator("#saved")).to_have_text("1 answer not saved")
    expect(page.locator("#problem")).to_contain_text("mine.csv")
    reviewing.labels.parent.unlink()
    reviewing.labels.parent.mkdir()
    expect(page.locator("#saved")).to_have_text("1 answer saved")
    expect(page.locator("#problem")).to_be_hidden()
    assert reviewing.answers() == {name: "(no class)"}


def test_names_that_fit_poorly_get_a_warning(open_tab, reviewing):
    next_class = dict(zip(CLASSES, [*CLASSES[1:], CLASSES[0]], strict=True))
    reviewing.write_labels({name: next_class[TRUTH[name]] for name in NAMES[:60]})
    page = open_tab()
    with reviewing.review.results() as labelled:
        warning = page.locator("footer div").filter(has_text=labelled.warning)
        assert labelled.warning
    warning.get_by_role("button", name="Dismiss").click()
    expect(warning).to_have_count(0)


def test_the_export_is_what_the_command_gives_and_counts_truly(open_tab, reviewing):
    (reviewing.photos / "copies").mkdir()
    for name in NAMES[:2]:
        shutil.copy(reviewing.photos / name, reviewing.photos / "copies")
    (reviewing.photos / "сломано.png").write_text("no picture")
    page, root = open_tab(), reviewing.folder / "photos-sorted"
    name = answer(page, *"+blob", "Enter")
    visit(page, "Export")
    page.get_by_text("1 file could not be read").click()
    expect(page.locator("#unreadable li")).to_contain_text("сломано.png: ")

    status = page.locator(".card:has(#sort) [role=status]")
    root.touch()
    press(page, "Sort into folders")
    expect(status).to_contain_text(f"The photos were not all sorted. {root}")
    assert "Errno" not in status.inner_text()
    root.unlink()
    press(page, "Sort into folders")
    expect(status).to_contain_text(f"Sorted {len(NAMES)} images")
    assert len(list(root.glob("*/*.png"))) == len(NAMES)
    assert (root / "blob" / Path(name).name).exists()

    with page.expect_download() as download:
        press(page, "Download CSV")
    table, written = download.value.path().read_bytes(), reviewing.folder / "out.csv"
    assert table.startswith("\N{BYTE ORDER MARK}path,".encode())  # or Excel garbles the name
    main(["label", *reviewing.arguments, "-o", str(written)])
    assert table.decode("utf-8-sig") == written.read_text("utf-8-sig")


def test_a_photo_that_was_replaced_is_not_shown_and_takes_no_answer(page, reviewing):
    name = look(page)
    shutil.copy(reviewing.photos / NAMES[NAMES.index(name) - 1], reviewing.photos / name)
    page.route("**/large?*", lambda route: route.continue_())  # which turns the cache off
    page.reload()
    expect(page.locator("#ask figure")).to_contain_text("can't be shown")
    assert answer(page, "1", "ArrowRight") == name
    assert reviewing.answers() == {}


def test_a_killed_server_loses_no_answer_and_the_page_takes_no_more(window, reviewing, capsys):
    words = [sys.executable, "-m", "fastta", "review", *reviewing.arguments, "--no-browser"]
    page = window.new_page()
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            page.goto(address)
            last = answer(page, "0")
            assert main(words[3:]) == 1
            assert "another fastta command is writing" in capsys.readouterr().err
        finally:
            process.kill()
    name = look(page)
    page.keyboard.press("1")
    expect(page.locator("#toast")).to_contain_text("Not saved")
    expect(page.locator("#problem")).to_contain_text("fastta has stopped")
    expect(caption(page)).to_have_text(name)

    reviewing.arguments += ["--port", str(urlsplit(address).port)]
    reviewing.start()
    expect(page.locator("#problem")).to_contain_text("open the address that `fastta review`")
    assert "--token" not in page.inner_text("#problem")
    page.goto(reviewing.address)
    expect(page.locator("#saved")).to_have_text("1 answer saved")
    assert reviewing.answers() == {last: "(no class)"}
