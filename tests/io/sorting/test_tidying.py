"""Sorting again, after labels, originals and copies have changed."""

import json
import os
import random
import shutil

import pytest

from fastta.io.images import NO_CLASS_FOLDER, find_images
from fastta.io.ledger import SORTED_LEDGER
from fastta.io.sorting import Sorter
from tests.io.sorting.photos import contents, photo, sort
from tests.io.test_images import link as symlink

BOTH_WAYS = pytest.mark.parametrize("link", [False, True])


@pytest.fixture
def root(tmp_path):
    return tmp_path / "sorted"


@pytest.fixture
def pair(tmp_path):
    return photo(tmp_path / "in", b"A", "a.jpg"), photo(tmp_path / "in", b"B", "b.jpg")


@BOTH_WAYS
def test_a_changed_label_moves_the_copy(tmp_path, root, pair, link):
    (a, b), namesake = pair, photo(tmp_path / "more", b"2")
    sort(root, {a: "cat", namesake: "cat", b: None}, link=link)
    assert "Took 2 files out" in sort(root, {a: "cat", namesake: "dog", b: "fox"}, link=link)
    assert contents(root) == {"cat/a.jpg": b"A", "dog/a.jpg": b"2", "fox/b.jpg": b"B"}
    assert not (root / NO_CLASS_FOLDER).exists()


@BOTH_WAYS
def test_copies_follow_originals_that_were_renumbered(root, pair, link):
    a, b = pair
    sort(root, {a: "cat", b: "cat"}, link=link)
    c = b.rename(b.with_name("c.jpg"))
    a.rename(b)
    assert "Moved" not in sort(root, {b: "cat", c: "cat"}, link=link)
    assert contents(root) == {"cat/b.jpg": b"A", "cat/c.jpg": b"B"}
    assert not (root / "__set aside").exists()


def test_the_last_copy_of_an_edited_or_deleted_original_is_set_aside(tmp_path, root, pair):
    (a, b), c = pair, photo(tmp_path / "in/day", b"C", "c.jpg")
    sort(root, {a: "cat", b: "cat", c: "dog"})
    b.write_bytes(b"new B")
    shutil.rmtree(c.parent)
    assert "Moved 2 files" in sort(root, {a: "cat", b: "cat"})
    aside = {"__set aside/cat/b.jpg": b"B", "__set aside/dog/c.jpg": b"C"}
    assert contents(root) == {"cat/a.jpg": b"A", "cat/b.jpg": b"new B"} | aside

    assert sort(root, {a: "cat", b: "cat"}) == f"Sorted 2 images into {root}."
    sort(root, {a: "cat", b: "cat", photo(c.parent, b"C", "c.jpg"): "dog"})
    assert "__set aside/dog/c.jpg" not in contents(root)


def test_the_copies_of_a_batch_that_was_cleared_away_stay_for_good(tmp_path, root, pair):
    sort(root, dict.fromkeys(pair, "cat"))
    shutil.rmtree(tmp_path / "in")
    later = photo(tmp_path / "in", b"C", "c.jpg")
    assert "Kept 2 files" in sort(root, {later: "cat"})
    sort(root, {later: "dog"})
    assert contents(root) == {"cat/a.jpg": b"A", "cat/b.jpg": b"B", "dog/c.jpg": b"C"}


def test_they_stay_when_the_camera_gives_their_names_to_new_photos(tmp_path, root, pair):
    sort(root, dict.fromkeys(pair, "cat"))
    later = [photo(tmp_path / "in", name.encode(), f"{name}.jpg") for name in "abc"]
    assert "Kept 2 files" in sort(root, dict.fromkeys(later, "cat"))
    sort(root, dict.fromkeys(later, "dog"))
    sorted_later = {f"dog/{name}.jpg": name.encode() for name in "abc"}
    assert contents(root) == {"cat/a.jpg": b"A", "cat/b.jpg": b"B"} | sorted_later


def test_photos_that_were_all_edited_replace_their_copies(root, pair):
    sort(root, dict.fromkeys(pair, "cat"))
    for original in pair:
        original.write_text(f"new {original.stem}")
    assert "Moved 2 files" in sort(root, dict.fromkeys(pair, "cat"))
    assert contents(root / "cat") == {"a.jpg": b"new a", "b.jpg": b"new b"}


@pytest.mark.parametrize("into", ["in", "."])
def test_photos_sorted_into_their_own_folder_are_read_once(tmp_path, pair, into):
    root = tmp_path / into
    for label in ("cat", "dog"):
        sort(root, dict.fromkeys(find_images([root], sort_into=str(root)), label))
        assert tuple(find_images([root])) == tuple(find_images([tmp_path])) == pair
    assert not (root / "cat").exists()
    pair[0].unlink()
    assert set(find_images([root])) == {pair[1], root / "dog/a.jpg"}


def test_an_edited_copy_is_kept_and_stands_for_its_photo(root, pair):
    a, b = pair
    sort(root, {a: "cat", b: "cat"})
    (root / "cat/a.jpg").write_bytes(b"mine")
    for label in ("cat", "dog"):
        assert f"(such as {root / 'cat/a.jpg'}) that you have edited" in sort(root, {a: label})
        assert len(contents(root)) == 2 + (label == "dog")
    a.unlink()
    assert "that you have edited" in sort(root, {b: "cat"})
    assert contents(root)["cat/a.jpg"] == b"mine"


def test_what_the_user_put_there_and_another_runs_copies_stay(root, pair):
    a, b = pair
    (root / "fox").mkdir(parents=True)
    sort(root, {a: "fox", b: "cat"})
    shutil.copy(a, photo(root / "best", b"own", "own.jpg").parent)
    assert "no record of making them" in sort(root, {a: "dog"})
    assert set(contents(root)) == {"best/a.jpg", "best/own.jpg", "cat/b.jpg", "dog/a.jpg"}
    assert (root / "fox").is_dir()


def test_an_input_and_both_places_of_two_equal_photos_stay(tmp_path, root):
    twins = [photo(tmp_path / folder, b"1") for folder in "12"]
    for _ in range(2):
        assert "Took" not in sort(root, dict(zip(twins, ["cat", "dog"], strict=True)))
    assert "Took" not in sort(root, {root / "cat/a.jpg": "fox", root / "dog/a.jpg": "fox"})
    assert set(contents(root)) == {"cat/a.jpg", "dog/a.jpg", "fox/a.jpg"}


@BOTH_WAYS
def test_a_copy_is_not_taken_for_a_spare_of_itself(root, pair, link):
    """A link stands in for a drive on which `Cat` and `cat` are one folder."""
    sort(root, dict.fromkeys(pair, "cat"), link=link)
    symlink(root / "kitten", root / "cat")
    assert "Took" not in sort(root, dict.fromkeys(pair, "kitten"), link=link)
    assert contents(root / "cat") == {"a.jpg": b"A", "b.jpg": b"B"}


def test_a_feed_that_reuses_a_path_keeps_every_picture(tmp_path, root):
    for frames in ([b"1", b"2"], [b"3"]):
        sorter = Sorter(root, ["cat"])
        for frame in frames:
            sorter.place(photo(tmp_path / "in", frame), "cat")
        assert sorter.finish() == []
    assert sorted(contents(root / "cat").values()) == [b"1", b"2", b"3"]


def test_the_links_and_the_ledger_of_fastta_0_2_are_taken_over(tmp_path, root, pair):
    (a, b), gone = pair, photo(tmp_path / "in", b"C", "c.jpg")
    (root / "cat").mkdir(parents=True)
    for original in (a, b, gone):
        os.link(original, root / "cat" / original.name)
    made = ["cat", "cat/a.jpg", "cat/b.jpg", "cat/c.jpg"]
    (root / SORTED_LEDGER).write_text("".join(f"{json.dumps(name)}\n" for name in made))
    gone.unlink()
    sort(root, {a: "cat", b: "dog"})
    assert contents(root) == {"cat/a.jpg": b"A", "cat/c.jpg": b"C", "dog/b.jpg": b"B"}
    assert not a.samefile(root / "cat/a.jpg")
    a.write_bytes(b"new A")
    sort(root, {a: "cat", b: "dog"})
    assert contents(root / "__set aside") == {"cat/a.jpg": b"A"}


def test_a_damaged_ledger_costs_only_its_damaged_lines(tmp_path, root, pair):
    a, b = pair
    (tmp_path / "empty").mkdir()
    sort(root, {a: "cat"})
    with (root / SORTED_LEDGER).open("ab") as ledger:
        ledger.write(b'"../empty"\n"../in/a.jpg"\n7\n\xff\n["cat/b.j')
    sort(root, {a: "cat", b: "cat"})
    sort(root, {a: "dog", b: "dog"})
    assert set(contents(root)) == {"dog/a.jpg", "dog/b.jpg"}
    assert a.exists()
    assert (tmp_path / "empty").exists()


@pytest.mark.parametrize("seed", range(6))
def test_no_sequence_of_changes_loses_a_picture_or_leaves_one_unsorted(tmp_path, root, seed):
    rng, inbox = random.Random(seed), tmp_path / "in"
    for number in range(5):
        photo(inbox, rng.randbytes(4), f"{number}.jpg")
    for _ in range(25):
        file, name = rng.choice(sorted(inbox.iterdir())), f"{rng.randrange(8)}.jpg"
        copies = sorted(root.glob("*/*.jpg"))
        change = rng.choice(["add", "rename", "delete", "edit copy", "delete copy"])
        if change == "add":
            photo(inbox, rng.choice([rng.randbytes(4), file.read_bytes()]), name)
        elif change == "rename" and not (inbox / name).exists():
            file.rename(inbox / name)
        elif change == "delete" and len(os.listdir(inbox)) > 1:
            file.unlink()
        elif change == "edit copy" and copies:
            rng.choice(copies).write_bytes(rng.randbytes(4))
        elif change == "delete copy" and copies:
            rng.choice(copies).unlink()
        originals, pictures = contents(inbox), set(contents(tmp_path).values())
        labels = {file: rng.choice(["cat", "dog"]) for file in sorted(inbox.iterdir())}
        said = sort(root, labels, link=rng.random() < 0.3)
        assert contents(inbox) == originals
        assert set(contents(tmp_path).values()) == pictures
        placed = {(path.split("/")[0], content) for path, content in contents(root).items()}
        wanted = {(label, file.read_bytes()) for file, label in labels.items()}
        assert wanted <= placed or "edited" in said
        assert not {content for _, content in placed - wanted} & set(originals.values())
