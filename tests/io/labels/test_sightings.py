"""A file without hashes that is only ever read, as by `label`, while its photos change."""

import os
import shutil
import time
from pathlib import Path

import pytest

from fastta.io.labels import Answer, LabelsFile, read_labels
from tests.io.labels.conftest import CLASSES, by_content, photos_in

FILE = Path("labels.csv")
TYPED = "0.jpg,cat\n1.jpg,cat\n2.jpg,dog\n"
EXPECTED = {"A": "cat", "B": "cat", "C": "dog"}


def number(contents, folder="pics"):
    Path(folder).mkdir(exist_ok=True)
    for place, content in enumerate(contents):
        Path(folder, f"{place}.jpg").write_text(content)


def save(text, *, after_the_photos=True):
    FILE.write_text(text)
    os.utime(FILE, (time.time() + (60 if after_the_photos else -60),) * 2)


def read(folder="pics"):
    return read_labels([FILE], photos_in(folder), CLASSES)


@pytest.fixture(autouse=True)
def _first_run():
    number("ABCD")
    save(TYPED, after_the_photos=False)
    assert by_content(read()) == EXPECTED


def test_its_labels_follow_a_renumbering_and_it_is_left_as_it_is():
    for order in ("DCAB", "BADC"):
        number(order)
        assert by_content(read()) == EXPECTED
    assert FILE.read_text() == TYPED
    assert by_content(LabelsFile(FILE, photos_in("pics"), CLASSES).labels) == EXPECTED


def test_a_row_that_is_typed_afterwards_is_about_the_photo_there_now():
    number("CABD")
    save(f"{TYPED}3.jpg,red_fox\n")
    assert by_content(read()) == EXPECTED | {"D": "red_fox"}


@pytest.mark.parametrize("is_later", [False, True])
def test_a_changed_label_is_about_the_photo_that_was_there_when_it_was_saved(is_later):
    number("ABDC")
    save(TYPED.replace("dog", "red_fox"), after_the_photos=is_later)
    assert by_content(read()) == {"A": "cat", "B": "cat", "D" if is_later else "C": "red_fox"}


@pytest.mark.parametrize("was_reviewed", [False, True])
def test_a_file_that_was_renumbered_with_its_photos_is_read_as_it_is(was_reviewed):
    if was_reviewed:
        LabelsFile(FILE, photos_in("pics"), CLASSES)
    number("CABD")
    save("0.jpg,dog\n1.jpg,cat\n2.jpg,cat\n")
    assert by_content(read()) == EXPECTED


def test_other_content_is_offered_for_confirming():
    number("XBCD")
    with pytest.warns(UserWarning, match="content has changed: 0.jpg"):
        assert read().to_confirm == {0: Answer("cat")}


def test_it_starts_afresh_if_it_was_saved_for_photos_that_are_all_new():
    number("abcd")
    save(TYPED)
    assert by_content(read()) == {"a": "cat", "b": "cat", "c": "dog"}


def test_it_serves_another_folder_with_the_same_names_and_the_first_after_a_move():
    number("abcd", "small")
    assert by_content(read("small")) == {"a": "cat", "b": "cat", "c": "dog"}
    assert by_content(read()) == EXPECTED
    shutil.move("pics", "moved")
    number("DCBA", "moved")
    assert by_content(read("moved")) == EXPECTED
