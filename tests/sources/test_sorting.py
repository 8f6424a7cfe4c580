"""Sorting images into folders."""

import errno
import os
from pathlib import PureWindowsPath

import pytest

from fastta.sources.images import NO_CLASS_FOLDER
from fastta.sources.sorting import Sorter, folder_names
from tests.sources.test_images import link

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
