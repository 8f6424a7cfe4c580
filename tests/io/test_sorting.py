"""Sorting images into folders."""

import errno
import os
from pathlib import PureWindowsPath

import pytest

from fastta.io.images import NO_CLASS_FOLDER
from fastta.io.sorting import Sorter, folder_names
from tests.io.test_images import link

AWKWARD = [
    *("..", ".", "../up", "/root", "a/b", "a_b", "a\\b", "A:b", "C:\\x", ".hidden", "what?"),
    *("CON", "nul.txt", "com1", "etc.", "é" * 300, "é" * 301, NO_CLASS_FOLDER),
]


def photo(folder, content, name="a.jpg"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    return folder / name


def test_no_class_name_leads_outside_or_shares_a_folder(tmp_path):
    source, root = photo(tmp_path / "in", b"1"), tmp_path / "deep" / "sorted"
    sorter = Sorter(root, AWKWARD, copy=False)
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


@pytest.mark.parametrize("copy", [False, True])
def test_nothing_is_overwritten_and_a_second_run_adds_nothing(tmp_path, copy):
    sources = [photo(tmp_path / str(number), bytes([number])) for number in range(3)]
    sorter = Sorter(tmp_path / "sorted", ["cat", "dog"], copy=copy)
    mine = photo(tmp_path / "sorted/cat", b"mine")
    placed = [sorter.place(source, "cat") for source in sources]
    assert [sorter.place(source, "cat") for source in sources] == placed
    assert set(mine.parent.iterdir()) == {mine, *placed}
    assert mine.read_bytes() == b"mine"
    for number, (source, target) in enumerate(zip(sources, placed, strict=True)):
        assert source.read_bytes() == target.read_bytes() == bytes([number])
        assert source.samefile(target) != copy


def test_it_copies_where_a_link_cannot_be_made(tmp_path, monkeypatch):
    def across_drives(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", across_drives)
    source = photo(tmp_path / "in", b"1")
    target = Sorter(tmp_path / "sorted", ["cat"], copy=False).place(source, "cat")
    assert (target.name, target.read_bytes()) == ("a.jpg", b"1")
    assert target.stat().st_mtime == source.stat().st_mtime


def test_links_in_the_destination_are_not_written_through(tmp_path):
    source = photo(tmp_path / "in", b"1")
    sorter = Sorter(tmp_path / "sorted", ["cat", "dog"], copy=True)
    (tmp_path / "outside").mkdir()
    (tmp_path / "sorted/dog").mkdir()
    link(tmp_path / "sorted/cat", tmp_path / "outside")
    link(tmp_path / "sorted/dog/a.jpg", tmp_path / "outside/a.jpg")
    with pytest.raises(ValueError, match="leads outside"):
        sorter.place(source, "cat")
    assert sorter.place(source, "dog").name != "a.jpg"
    assert not any((tmp_path / "outside").iterdir())


def sort(root, labels, copy=False):
    sorter = Sorter(root, ["cat", "dog", "fox"], copy=copy)
    for image, label in labels.items():
        sorter.place(image, label)
    return sorter


def listing(root):
    return sorted(path.relative_to(root).as_posix() for path in root.glob("[!.]*/*"))


@pytest.mark.parametrize("copy", [False, True])
def test_sorting_again_tidies_the_links_of_changed_labels(tmp_path, copy):
    first, namesake = photo(tmp_path / "1", b"1"), photo(tmp_path / "2", b"2")
    other, root = photo(tmp_path / "1", b"3", "b.jpg"), tmp_path / "sorted"
    sort(root, {first: "cat", namesake: "cat", other: None}, copy)
    again = sort(root, {first: "cat", namesake: "dog", other: "fox"}, copy)
    assert len(again.stale()) == 2
    assert (again.tidy(), again.stale()) == (2, [])
    assert listing(root) == ["cat/a.jpg", "dog/a.jpg", "fox/b.jpg"]
    assert (root / "dog/a.jpg").read_bytes() == namesake.read_bytes() == b"2"
    assert not (root / NO_CLASS_FOLDER).exists()


def test_tidying_touches_nothing_else(tmp_path):
    root = tmp_path / "sorted"
    names = ["deleted", "edited", "left out", "moved", "stale"]
    images = {name: photo(tmp_path / "in", name.encode(), f"{name}.jpg") for name in names}
    root.mkdir()
    (root / "fox").mkdir()
    sort(root, dict.fromkeys(images.values(), "cat") | {images["stale"]: "fox"}, copy=True)
    images.pop("deleted").unlink()
    del images["left out"]
    (root / "cat/edited.jpg").write_bytes(b"EDITED")
    (root / "best").mkdir()
    (root / "cat/moved.jpg").rename(root / "best/moved.jpg")

    again = sort(root, dict.fromkeys(images.values(), "dog"), copy=True)
    assert (again.tidy(), again.stale()) == (1, [root / "best/moved.jpg"])
    assert listing(root) == [
        *("best/moved.jpg", "cat/deleted.jpg", "cat/edited.jpg", "cat/left out.jpg"),
        *("dog/edited.jpg", "dog/moved.jpg", "dog/stale.jpg"),
    ]
    assert (root / "fox").is_dir()  # the user made it


def test_tidying_keeps_an_input_and_both_places_of_two_equal_photos(tmp_path):
    root = tmp_path / "sorted"
    twins = [photo(tmp_path / folder, b"1") for folder in "12"]
    for _ in range(2):
        assert sort(root, dict(zip(twins, ["cat", "dog"], strict=True))).tidy() == 0
    assert sort(root, {root / "cat/a.jpg": "fox", root / "dog/a.jpg": "fox"}).tidy() == 0
    assert listing(root) == ["cat/a.jpg", "dog/a.jpg", "fox/a.jpg"]


def test_a_full_disk_names_the_copy_and_leaves_no_part_of_it(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("shutil.copyfileobj", full)
    with pytest.raises(OSError, match="No space") as raised:
        sort(tmp_path / "sorted", {photo(tmp_path / "in", b"1"): "cat"}, copy=True)
    assert raised.value.filename == str(tmp_path / "sorted/cat/a.jpg")
    assert not any((tmp_path / "sorted/cat").iterdir())
