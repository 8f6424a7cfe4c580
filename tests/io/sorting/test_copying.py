"""Sorting images into folders."""

import errno
import os
import shutil
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from fastta.io.images import NO_CLASS_FOLDER, class_folders, find_images
from fastta.io.outputs import copies
from fastta.io.sorting import Sorter, folder_names
from fastta.jobs.destination import Destination
from tests.io.sorting.photos import contents, photo, sort
from tests.io.test_images import link

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = [
    *("..", ".", "../up", "/root", "a/b", "a_b", "a\\b", "A:b", "C:\\x", ".hidden", "what?"),
    *("CON", "nul.txt", "com1", "etc.", "é" * 300, "é" * 301, NO_CLASS_FOLDER),
]


@pytest.fixture
def no_clones(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(copies, "reflink", refuse)


def test_no_class_name_leads_outside_or_shares_a_folder(tmp_path):
    source, root = photo(tmp_path / "in", b"1"), tmp_path / "deep" / "sorted"
    sorter = Sorter(root, AWKWARD)
    placed = [sorter.place(source, name) for name in [*AWKWARD, None]]
    assert {path.resolve().parent.parent for path in placed} == {root.resolve()}
    assert len({path.parent.name.casefold() for path in placed}) == len(AWKWARD) + 1


def test_folder_names_suit_windows_and_plain_ones_are_kept():
    folders = folder_names(AWKWARD)
    assert [folders[name] for name in ("a_b", "CON", "nul.txt", "com1", "etc.", "..")] == [
        *("a_b", "_CON", "_nul.txt", "_com1", "etc_", "__"),
    ]
    assert all(PureWindowsPath(name).parts == (name,) for name in folders.values())
    assert folders == folder_names(AWKWARD[::-1])


@pytest.mark.parametrize("linked", [False, True])
def test_nothing_is_overwritten_and_a_second_run_adds_nothing(tmp_path, linked):
    sources = [photo(tmp_path / str(number), bytes([number])) for number in range(3)]
    sorter = Sorter(tmp_path / "sorted", ["cat", "dog"], link=linked)
    mine = photo(tmp_path / "sorted/cat", b"mine")
    placed = [sorter.place(source, "cat") for source in sources]
    assert [sorter.place(source, "cat") for source in sources] == placed
    assert set(mine.parent.iterdir()) == {mine, *placed}
    assert mine.read_bytes() == b"mine"
    for number, (source, target) in enumerate(zip(sources, placed, strict=True)):
        assert source.read_bytes() == target.read_bytes() == bytes([number])
        assert source.samefile(target) == linked


def test_it_copies_where_a_link_cannot_be_made(tmp_path, monkeypatch):
    def across_drives(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", across_drives)
    source = photo(tmp_path / "in", b"1")
    target = Sorter(tmp_path / "sorted", ["cat"], link=True).place(source, "cat")
    assert (target.name, target.read_bytes()) == ("a.jpg", b"1")
    assert target.stat().st_mtime == source.stat().st_mtime


def test_links_in_the_destination_are_not_written_through(tmp_path):
    source = photo(tmp_path / "in", b"1")
    sorter = Sorter(tmp_path / "sorted", ["cat", "dog"])
    (tmp_path / "outside").mkdir()
    (tmp_path / "sorted/dog").mkdir()
    link(tmp_path / "sorted/cat", tmp_path / "outside")
    link(tmp_path / "sorted/dog/a.jpg", tmp_path / "outside/a.jpg")
    with pytest.raises(ValueError, match="leads outside"):
        sorter.place(source, "cat")
    assert sorter.place(source, "dog").name != "a.jpg"
    assert not any((tmp_path / "outside").iterdir())


def test_editing_a_sorted_photo_leaves_the_original(tmp_path):
    original = photo(tmp_path / "in", b"1")
    for flags in ({}, {"copy": True}):
        sort(tmp_path / "sorted", {original: "cat"}, **flags)
        (tmp_path / "sorted/cat/a.jpg").write_bytes(b"edited")
        assert original.read_bytes() == b"1"


def test_two_equal_photos_count_as_the_one_file_that_they_become(tmp_path):
    twins = [photo(tmp_path / folder, b"1") for folder in "12"]
    said = sort(tmp_path / "sorted", dict.fromkeys(twins, "cat"))
    assert said.startswith("Sorted 1 image into")
    assert "1 more had the same name and content" in said


def test_a_full_disk_names_the_copy_and_leaves_no_part_of_it(tmp_path, monkeypatch, no_clones):
    def full(_, draft):
        draft.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("shutil.copyfile", full)
    with pytest.raises(OSError, match="No space") as raised:
        sort(tmp_path / "sorted", {photo(tmp_path / "in", b"1"): "cat"})
    assert raised.value.filename == str(tmp_path / "sorted/cat/a.jpg")
    assert not any((tmp_path / "sorted/cat").iterdir())


def test_too_little_room_shows_before_anything_is_copied(tmp_path, monkeypatch, no_clones):
    photos = [photo(tmp_path / "in", bytes([n]) * 10**6, f"{n}.jpg") for n in range(3)]
    root, labels = tmp_path / "sorted", dict.fromkeys(photos, "cat")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=10**9, free=2.5e6))
    with pytest.raises(OSError, match=r"need 3\.0 MB, and 2\.5 MB are free.*--link"):
        sort(root, labels)
    assert not any(root.iterdir())

    sort(tmp_path / "linked", labels, link=True)
    sort(root, dict.fromkeys(photos[:2], "dog"))
    sort(root, labels)  # only one is new
    assert len(contents(root)) == len(contents(tmp_path / "linked")) == 3


def test_a_drive_that_clones_needs_no_room(tmp_path, monkeypatch):
    clones = []
    monkeypatch.setattr(copies, "reflink", lambda *paths: clones.append(shutil.copy(*paths)))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=10**9, free=0))
    sort(tmp_path / "sorted", {photo(tmp_path / "in", b"1"): "cat"})
    assert contents(tmp_path / "sorted") == {"cat/a.jpg": b"1"}
    assert len(clones) == 2  # a trial, and the photo


def test_a_sorted_folder_is_read_only_when_it_is_named(tmp_path):
    original, root = photo(tmp_path / "cat", b"1"), tmp_path / "sorted"
    sort(root, {original: "cat"})
    original.write_bytes(b"2")
    sort(root, {original: "cat"})
    with pytest.warns(UserWarning, match="sorted is passed over.* name it"):
        assert list(find_images([tmp_path])) == [original]
    assert list(find_images([tmp_path], sort_into=str(root))) == [original]
    assert list(find_images([root])) == list(find_images([root / "cat"])) == [root / "cat/a.jpg"]
    assert (class_folders(tmp_path), class_folders(root)) == ([tmp_path / "cat"], [root / "cat"])


@pytest.mark.parametrize("flag", ["copy", "link", "leave_out_unsure"])
def test_a_flag_of_sorting_needs_a_folder(flag):
    with pytest.raises(ValueError, match="needs --sort-into"):
        Destination(**{flag: True})
