"""A folder of class folders, as labels."""

from pathlib import Path

import pytest

from fastta.io.classes import ClassList
from fastta.io.labels import Answer, open_labels, read_labels
from tests.io.labels.conftest import CLASSES, by_content, photos_in


def fill(files):
    for name, content in files.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_text(content)


def test_the_photos_themselves_each_have_their_folders_class():
    fill({"Cat/1.jpg": "a", "red fox/deep/1.jpg": "a", "_no class/2.jpg": "b", "loose.jpg": "a"})
    Path("set/notes").mkdir()
    labels = read_labels(["set"], photos_in("set"), CLASSES)
    assert labels.answers == {0: Answer("cat"), 1: Answer(None), 3: Answer("red_fox")}


def test_copies_count_under_any_name_and_in_folders_as_sorting_names_them(photos):
    fill({"cat/7.jpg": "a.jpg", "a_b/8.jpg": "b.jpg", "cat/9.jpg": "another photo"})
    labels = read_labels(["set"], photos, ClassList.of(["cat", "a/b"]))
    assert by_content(labels) == {"a.jpg": "cat", "b.jpg": "a/b"}


def test_copies_in_two_classes_give_no_label_unless_one_has_the_photos_name(photos):
    fill({"cat/1.jpg": "a.jpg", "dog/1.jpg": "a.jpg", "cat/2.jpg": "b.jpg", "dog/b.jpg": "b.jpg"})
    with pytest.warns(UserWarning, match="copies in several class folders: a.jpg"):
        assert by_content(read_labels(["set"], photos, CLASSES)) == {"b.jpg": "dog"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"cow/1.jpg": "a.jpg"}, "not one of the classes: cow"),
        ({"cat/1.jpg": "?"}, "none of these"),
    ],
)
def test_a_folder_about_something_else_is_refused(photos, files, message):
    fill(files)
    with pytest.raises(ValueError, match=message):
        read_labels(["set"], photos, CLASSES)


def test_answers_overrule_the_folders_and_classes_can_change():
    fill({"cat/1.jpg": "a", "cat/2.jpg": "b"})
    with open_labels("set", ["set"], photos_in("set"), CLASSES) as file:
        file.answer({0: Answer("dog")})
        file.rename_class("cat", "kitten")
    labels = read_labels(["set"], photos_in("set"), CLASSES, ["set"])
    assert by_content(labels) == by_content(file.labels) == {"a": "dog", "b": "kitten"}
