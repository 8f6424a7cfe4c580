"""Lists of paths as people and programs write them."""

import os
import sys
import unicodedata

import pytest

from fastta.io.path_list import listed_paths

PATHS = ["a/1.jpg", "a/b, c.jpg", "gone.jpg"]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").mkdir()
    for path in PATHS[:2]:
        (tmp_path / path).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "list.txt").write_bytes(text.encode(encoding))
        return list(listed_paths("list.txt"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        'a/1.jpg\r\n\r\n "a/b, c.jpg" \r\ngone.jpg',
        'sep=,\n# Mine\na/1.jpg,\n""\n,\n"a/b, c.jpg",\ngone.jpg\n',
        'a/1.jpg,cat,0.9\n"a/b, c.jpg";dog\ngone.jpg',
        "```text\n'a/1.jpg'\na/b, c.jpg\ngone.jpg\n```",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_way_to_save_a_list_gives_the_same_paths(read, text, encoding):
    assert read(text, encoding) == PATHS


def test_a_name_that_exists_is_taken_as_it_stands(read, tmp_path):
    (tmp_path / "# 1,").touch()
    assert read("# 1,") == ["# 1,"]


def test_backslashes_part_folders_on_any_system(read):
    assert os.path.samefile(*read("a\\1.jpg"), "a/1.jpg")


@pytest.mark.skipif(sys.platform == "darwin", reason="its file systems take either form")
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_accents_match_in_either_form_part_by_part(read, tmp_path, form):
    on_disk = os.path.join("\u00e9t\u00e9", "cafe\u0301.jpg")
    (tmp_path / on_disk).parent.mkdir()
    (tmp_path / on_disk).touch()
    for path in (on_disk, str(tmp_path / on_disk)):
        assert read(unicodedata.normalize(form, path)) == [path]


@pytest.mark.parametrize("line", ["é.jpg", "a\0.jpg", "x" * 100_000], ids=["cp1252", "nul", "long"])
def test_another_kind_of_file_is_refused_with_the_line(read, line):
    with pytest.raises(ValueError, match=r"list\.txt is not UTF-8 text.* line 2"):
        read(f"a/1.jpg\n{line}", "cp1252")
