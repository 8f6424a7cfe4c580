"""Text files and tables as people and spreadsheets save them."""

import pytest

from fastta.io.spreadsheet import read_text, rows_in, separator_of

TABLE = [["path", "label"], ["a, b.jpg", "café"], ["c.jpg", "dog"]]


def rows(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    return list(rows_in(read_text(tmp_path / "a.csv")))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('path,label\n"a, b.jpg",café\nc.jpg,dog', [1, 2, 3]),
        ("\ufeffpath;label\r\na, b.jpg;café\r\n;\r\n \r\nc.jpg;dog\r\n", [1, 2, 5]),
        ("path\tlabel\ra, b.jpg\tcafé\rc.jpg\tdog\r", [1, 2, 3]),
        ("sep=|\npath|label\na, b.jpg|café\nc.jpg|dog", [2, 3, 4]),
        ('```csv\n"sep=,"\n# Mine,\npath, label\n"a, b.jpg", "café"\nc.jpg, dog\n```', [4, 5, 6]),
    ],
)
def test_every_way_to_save_a_table_gives_the_same_rows_with_their_lines(tmp_path, text, lines):
    assert rows(tmp_path, text) == list(zip(lines, TABLE, strict=True))


def test_a_row_is_numbered_by_its_first_line_and_a_path_may_look_like_a_comment(tmp_path):
    assert rows(tmp_path, 'a,"b\nc"\n# 1.jpg,d') == [(1, ["a", "b\nc"]), (3, ["# 1.jpg", "d"])]


def test_a_separator_within_quotes_does_not_count():
    assert separator_of('cat,"dog; a pet"') == ","
    assert separator_of('12" pizza;a,b\n9" pie;c') == ";"


def test_a_header_outweighs_the_separators_within_names():
    text = "Mine\npath;label\na,b.jpg;cat;\nc,d.jpg;dog;;\n"
    assert separator_of(text) == ","
    assert separator_of(text, lambda row: row.cells == ["path", "label"]) == ";"


def test_an_open_quote_is_refused_and_does_not_swallow_the_rest(tmp_path):
    with pytest.raises(ValueError, match=r"line 2 .*quotes"):
        rows(tmp_path, 'a,b\nc,"d\ne,f\n')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_every_form_of_unicode_is_read(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("café\r\n猫".encode(encoding))
    assert read_text(tmp_path / "a.txt") == "café\n猫"


@pytest.mark.parametrize("content", ["cat\ncafé".encode("cp1252"), b"cat\ndog\0\0"])
def test_a_code_page_or_a_binary_file_is_refused_with_the_line(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.txt is not UTF-8.* line 2.*Notepad.*CSV UTF-8"):
        read_text(tmp_path / "a.txt")


def test_a_file_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a" * (2**20 + 1))
    assert len(read_text(tmp_path / "a.txt", limit=2**20 + 1)) == 2**20 + 1
    with pytest.raises(ValueError, match="past the limit of 1 MiB"):
        read_text(tmp_path / "a.txt", limit=2**20)
