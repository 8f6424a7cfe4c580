"""A folder finds its own answers."""

import os
import shutil
from pathlib import Path

import pytest

from fastta.io.classes import ClassList
from fastta.io.labels import Answer, Photos, open_labels, read_labels
from tests.io.labels.conftest import CLASSES, by_content, photos_in

CAT, DOG = Answer("cat"), Answer("dog")
OLD, NEW = "2023/pics", "2024/pics"


@pytest.fixture(autouse=True)
def _years():
    for folder in (OLD, NEW):
        Path(folder, "sub").mkdir(parents=True)
        for name in ("1.jpg", "2.jpg", "sub/3.jpg"):
            Path(folder, name).write_text(f"{folder[:4]}-{Path(name).stem}")


@pytest.fixture
def read_only(monkeypatch):
    """The folders that can't be written. Permissions would not stop root."""
    folders, access = set(), os.access
    monkeypatch.setattr("os.access", lambda p, mode: str(p) not in folders and access(p, mode))
    return lambda folder: folders.add(os.path.abspath(folder))


def review(*folders, answers=None, classes=CLASSES, named=None):
    with open_labels(named, folders, photos_in(*folders), classes) as file:
        file.answer(answers or {})
        return file


def found(*folders, classes=CLASSES, named=()):
    return by_content(read_labels(named, photos_in(*folders), classes, folders))


def test_from_anywhere_and_after_a_move():
    assert review(OLD, answers={0: CAT}).path == Path(OLD, "fastta-labels.csv").absolute()
    assert found(NEW) == {}
    Path(OLD).rename("2024/archive")
    os.chdir(NEW)
    assert found("../archive") == by_content(review("../archive").labels) == {"2023-1": "cat"}
    assert found("../archive", named=["none"]) == {}


def test_looking_writes_nothing():
    before = set(Path().rglob("*"))
    assert found(OLD) == by_content(review(OLD).labels) == {}
    assert set(Path().rglob("*")) == before


def test_each_of_several_folders_keeps_its_own():
    review(OLD, NEW, answers={0: CAT, 3: DOG})
    Path(NEW).rename("elsewhere")
    assert (found(OLD), found("elsewhere")) == ({"2023-1": "cat"}, {"2024-1": "dog"})


def test_folders_inside_and_around_share_their_answers():
    review(OLD, answers={2: CAT})
    assert found(f"{OLD}/sub") == found("2023") == {"2023-3": "cat"}
    review(f"{OLD}/sub", answers={0: DOG})
    assert found(OLD) == {"2023-3": "dog"}
    review("2023", answers={2: None})
    assert found(OLD) == {}


def test_photos_named_one_by_one_use_their_common_folder():
    files = [f"{OLD}/1.jpg", f"{OLD}/sub/3.jpg"]
    with open_labels(None, files, Photos(files), CLASSES) as file:
        file.answer({1: CAT})
    assert found(OLD) == {"2023-3": "cat"}


def test_two_commands_can_not_answer_at_once():
    with open_labels(None, [OLD], photos_in(OLD), CLASSES):
        with pytest.raises(ValueError, match="another fastta command"):
            review(OLD)
        review(NEW)


def test_a_named_file_overrules_the_folders_own():
    review(OLD, answers={0: CAT, 1: CAT})
    Path("mine.csv").write_text("2.jpg,dog")
    with pytest.warns(UserWarning, match=r"overrule your answers from review for 2\.jpg"):
        assert found(OLD, named=["mine.csv"]) == {"2023-1": "cat", "2023-2": "dog"}


def test_a_class_that_the_list_lacks_stops_no_run_and_loses_no_answer():
    review(OLD, answers={0: CAT, 1: DOG})
    with pytest.warns(UserWarning, match="labels of other classes: line 3: 'dog'"):
        review(OLD, answers={2: CAT}, classes=ClassList.of(["cat", "dgo"]))
    assert found(OLD) == {"2023-1": "cat", "2023-2": "dog", "2023-3": "cat"}


def test_other_classes_get_a_file_of_their_own():
    weather = ClassList.of(["sun", "rain"])
    review(OLD, answers={0: CAT, 1: Answer(None)})
    assert (
        review(OLD, answers={0: Answer("sun")}, classes=weather).path.name == "fastta-labels-2.csv"
    )
    with pytest.warns(UserWarning, match="about other classes"):
        assert found(OLD, classes=weather) == {"2023-1": "sun"}
    with pytest.warns(UserWarning, match="about other classes"):
        assert found(OLD) == {"2023-1": "cat", "2023-2": None}


def test_a_read_only_folder_is_found_at_another_mount_point_and_once_copied(read_only):
    for folder in (OLD, NEW, "card"):
        read_only(folder)
    assert Path("data").absolute() in review(OLD, answers={0: CAT}).path.parents
    assert found(NEW) == {}
    Path(OLD).rename("card")
    review("card", answers={1: DOG})
    Path("card").rename(OLD)
    assert found(OLD) == {"2023-1": "cat", "2023-2": "dog"}
    assert not list(Path(OLD).glob("*labels*"))
    shutil.copytree(OLD, "copied")
    review("copied")
    shutil.rmtree("data")
    assert found("copied") == {"2023-1": "cat", "2023-2": "dog"}


def test_a_folder_that_has_become_read_only_keeps_its_answers(read_only):
    before = review(OLD, answers={0: CAT, 1: CAT}).path.read_bytes()
    read_only(OLD)
    review(OLD, answers={1: None, 2: DOG})
    assert found(OLD) == {"2023-1": "cat", "2023-3": "dog"}
    assert Path(OLD, "fastta-labels.csv").read_bytes() == before


def test_answers_changed_while_it_was_read_only_hold_afterwards(read_only, monkeypatch):
    own = review(OLD, answers={0: CAT}).path
    read_only(OLD)
    review(OLD, answers={0: DOG})
    monkeypatch.setattr("os.access", lambda path, mode: True)
    review(OLD, answers={1: CAT})
    assert found(OLD) == {"2023-1": "dog", "2023-2": "cat"}
    assert "2.jpg" in own.read_text()


def test_a_file_of_release_0_2_that_two_folders_shared_is_parted():
    text = f"path,label,class_change\n{OLD}/1.jpg,cow,\n{NEW}/2.jpg,dog,\n,cow,added\n"
    Path("pics-labels.csv").write_text(text)
    assert (found(OLD), found(NEW)) == ({"2023-1": "cow"}, {"2024-2": "dog"})
    assert "have been copied" in review(OLD, answers={1: CAT}).notices[0]
    review(OLD, answers={0: None})
    assert (found(OLD), found(NEW)) == ({"2023-2": "cat"}, {"2024-2": "dog"})
    assert Path("pics-labels.csv").read_text() == text


@pytest.mark.parametrize(("place", "path"), [("2023", "pics/1.jpg"), (OLD, "./1.jpg")])
def test_one_beside_the_photos_is_found_from_anywhere_and_by_no_other_folder(place, path):
    Path(place, "pics-labels.csv").write_text(f"path,label\n{path},cat\n")
    assert found(OLD) == {"2023-1": "cat"}
    other = os.path.abspath(NEW)
    Path(OLD, "1.jpg").unlink()
    os.chdir(place)
    with pytest.warns(UserWarning, match="its paths do not lead here"):
        assert found(other) == {}


def test_a_run_on_some_photos_takes_over_the_answers_for_the_others_too():
    Path("photos-labels.csv").write_text(f"path,label\n{OLD}/1.jpg,cat\n{OLD}/2.jpg,dog\n")
    review(f"{OLD}/1.jpg")
    assert found(OLD) == {"2023-1": "cat", "2023-2": "dog"}


OF_RELEASE_0_2 = f"path,label,labelled_by\n{OLD}/1.jpg,cat,user\n{OLD}/sub/3.jpg,dog,user\n"


def test_a_file_of_release_0_2_serves_the_folders_inside_and_around():
    Path("pics-labels.csv").write_text(OF_RELEASE_0_2)
    Path("sub-labels.csv").write_text(f"{OLD}/2.jpg,cat")  # not one that fastta wrote
    assert found("2023") == {"2023-1": "cat", "2023-3": "dog"}
    Path("sub-labels.csv").unlink()
    review(f"{OLD}/sub", answers={0: None})
    assert found(OLD) == {"2023-1": "cat"}


def test_it_is_taken_over_once_even_if_the_first_review_could_not_see_it():
    Path("pics-labels.csv").write_text(OF_RELEASE_0_2)
    top, folder = Path.cwd(), os.path.abspath(OLD)
    os.chdir(NEW)
    review(folder, answers={0: DOG})
    os.chdir(top)
    assert by_content(review(OLD).labels) == {"2023-1": "dog", "2023-3": "dog"}
    review(OLD, answers={0: None, 2: None})
    shutil.rmtree("data")  # as on another machine
    Path(OLD, "2.jpg").replace(Path(OLD, "1.jpg"))
    assert found(OLD) == {}


def test_it_can_be_named_after_its_folder_has_moved():
    Path("pics-labels.csv").write_text("path,label\npics/sub/3.jpg,cat\n")
    with pytest.warns(UserWarning, match="give it as --labels"):
        assert found(OLD) == {}
    assert found(OLD, named=["pics-labels.csv"]) == {"2023-3": "cat"}


def test_naming_it_does_not_bring_back_what_was_changed_since():
    Path("pics-labels.csv").write_text(OF_RELEASE_0_2)
    os.utime("pics-labels.csv", (0, 0))
    review(OLD, answers={0: DOG, 2: None})
    assert found(OLD, named=["pics-labels.csv"]) == {"2023-1": "dog"}


def test_an_answer_follows_a_photo_out_of_its_folder_and_back():
    here, there = Path(OLD, "1.jpg"), Path(NEW, "0.jpg")
    review(OLD, answers={0: CAT})
    review(NEW, answers={0: DOG})
    here.rename(there)
    here.write_text("another photo under that name")
    assert found(NEW) == {"2023-1": "cat", "2024-1": "dog"}
    assert "have been copied" in review(NEW, answers={0: DOG}).notices[0]
    there.replace(here)
    assert found(OLD) == by_content(review(OLD).labels) == {"2023-1": "dog"}
    review(OLD, answers={0: CAT})
    assert found(OLD) == {"2023-1": "cat"}
    review(OLD, answers={0: None})
    assert found(OLD) == {}


def test_a_subfolder_takes_its_answers_and_their_class_along_for_good():
    with open_labels(None, [OLD], photos_in(OLD), CLASSES) as file:
        file.answer({0: CAT, 2: Answer(file.add_class("cow"))})
    Path(OLD, "sub").rename("alone")
    assert found("alone") == by_content(review("alone").labels) == {"2023-3": "cow"}
    shutil.rmtree(OLD)
    assert found("alone") == {"2023-3": "cow"}


def test_the_answers_of_a_subfolder_that_was_emptied_count_for_the_folder_around():
    review(f"{OLD}/sub", answers={0: CAT})
    Path(OLD, "sub/3.jpg").rename(Path(OLD, "3.jpg"))
    assert found(OLD) == {"2023-3": "cat"}


def test_a_copy_elsewhere_and_a_run_with_other_classes_get_no_answers():
    review(OLD, answers={0: CAT})
    shutil.copy(Path(OLD, "1.jpg"), Path(NEW, "0.jpg"))
    assert found(NEW) == {}
    Path(OLD, "1.jpg").unlink()
    assert found(NEW, classes=ClassList.of(["sun", "rain"])) == {}
    assert found(NEW) == {"2023-1": "cat"}


def test_a_data_folder_that_can_not_be_written_stops_no_run():
    Path("data").write_text("in the way")
    with pytest.warns(UserWarning, match="can't be written"):
        assert review(OLD, answers={0: CAT}).labels.answers == {0: CAT}
