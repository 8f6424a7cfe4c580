"""A spreadsheet that was left open saves its older copy, after fastta has ended."""

from pathlib import Path

import pytest

from fastta.io.labels import Answer, LabelsFile, read_labels
from tests.io.labels.conftest import CLASSES, by_content, photos_in

CAT, DOG, FOX = Answer("cat"), Answer("dog"), Answer("red_fox")
FILE = Path("labels.csv")


@pytest.fixture
def opened(photos):
    return lambda: LabelsFile(FILE, photos, CLASSES)


def without(text, word):
    return "".join(line for line in text.splitlines(keepends=True) if word not in line)


def test_erased_answers_come_back_and_real_edits_stay(opened, read):
    opened().answer({0: CAT, 1: CAT, 2: CAT})
    older = FILE.read_text()
    opened().answer({2: None, 3: DOG, 4: Answer(None, audit=True)})
    FILE.write_text(without(older, "a.jpg").replace("b.jpg,cat", "b.jpg,red_fox"))
    expected = {1: FOX, 3: DOG, 4: Answer(None, audit=True)}
    with pytest.warns(UserWarning, match="has put back 3 answers"):
        assert read().answers == expected
    file = opened()
    assert (file.labels.answers, len(file.notices)) == (expected, 1)
    assert (read().answers, opened().notices) == (expected, [])


def test_deleting_the_newest_answers_or_all_is_an_edit(opened, read):
    opened().answer({0: CAT})
    opened().answer({1: DOG})
    assert read(without(FILE.read_text(), "b.jpg")).answers == {0: CAT}
    assert read(without(FILE.read_text(), ".jpg")).answers == {}


def test_a_new_table_saved_over_the_file_loses_no_answer(opened):
    opened().answer({0: CAT, 1: CAT})
    FILE.write_text("path,label\nb.jpg,dog\n")
    assert opened().labels.answers == {0: CAT, 1: DOG}


def test_a_save_that_left_the_file_empty_loses_no_answer(opened):
    opened().answer({0: CAT})
    FILE.write_text("")
    assert opened().labels.answers == {0: CAT}


def test_deleting_the_file_starts_afresh(opened, read):
    opened().answer({0: CAT})
    FILE.unlink()
    opened().answer({1: DOG})
    assert read().answers == {1: DOG}


def test_a_file_from_elsewhere_that_is_moved_over_it_loses_no_answer(opened, photos):
    opened().answer({0: CAT})
    LabelsFile("other.csv", photos, CLASSES).answer({1: DOG})
    Path("other.csv").replace(FILE)
    assert opened().labels.answers == {0: CAT, 1: DOG}


def test_deleting_the_history_too_goes_back_to_an_older_copy(opened, read):
    opened().answer({0: CAT})
    older = FILE.read_text()
    opened().answer({1: DOG})
    Path(".labels.csv.history").unlink()
    assert read(older).answers == {0: CAT}


def test_a_second_save_does_not_repeat_the_edits_of_the_first(opened):
    opened().answer({0: CAT})
    edited = FILE.read_text().replace(",cat", ",dog")
    opened().answer({1: CAT})
    FILE.write_text(edited)
    opened().answer({0: FOX})
    FILE.write_text(edited)
    assert opened().labels.answers == {0: FOX, 1: CAT}


def test_a_copy_from_before_any_hash_keeps_its_photos_through_a_renumbering(opened):
    typed = "path,label\na.jpg,cat\nx/twin.jpg,cat\n"
    FILE.write_text(typed)
    opened().answer({4: DOG})
    Path("photos/a.jpg").rename("photos/z.jpg")
    Path("photos/b.jpg").rename("photos/a.jpg")
    FILE.write_text(without(typed, "twin"))
    with pytest.warns(UserWarning, match="has put back 1 answer"):
        labels = read_labels([FILE], photos_in("photos"), CLASSES)
    assert by_content(labels) == {"a.jpg": "cat", "y/twin.jpg": "dog"}


def test_changes_to_the_classes_and_questions_come_back(opened):
    file = opened()
    file.answer({0: Answer(file.add_class("cow")), 1: DOG})
    older = FILE.read_text()
    file.rename_class("cow", "calf")
    file.remove_class("dog")
    file.ask({}, [3])
    FILE.write_text(older + "y/twin.jpg,cow\n")
    labels = opened().labels
    assert labels.classes.names == ("cat", "red_fox", "=1+1", "calf")
    assert (labels.answers, labels.asked) == ({0: Answer("calf"), 4: Answer("calf")}, {3})
