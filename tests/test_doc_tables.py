"""The docs' marked tables say what the data in results/ gives."""

import sys
from types import SimpleNamespace

import pytest

from scripts.doc_tables import pages_with_tables, signed, with_fresh_tables

PAGE = """Before.

<!-- table: made_up.gains -->
| stale |
<!-- end of table -->

After.
"""


@pytest.fixture
def made_up(monkeypatch):
    rows = [["method", "gain"], ["a|b", signed(-1.234)], ["c", signed(-0.001)]]
    module = SimpleNamespace(gains=lambda: rows)
    monkeypatch.setitem(sys.modules, "scripts.doc_tables.made_up", module)


@pytest.mark.parametrize("page", pages_with_tables(), ids=lambda page: page.name)
def test_a_pages_tables_equal_what_the_data_gives(page):
    text = page.read_text(encoding="utf-8")
    assert text == with_fresh_tables(text), "run `python -m scripts.doc_tables`"


@pytest.mark.usefixtures("made_up")
def test_a_stale_table_is_replaced_and_the_prose_stays():
    table = "\n| method | gain |\n|---|--:|\n| a\\|b | −1.23 |\n| c | 0.00 |\n\n"
    assert with_fresh_tables(PAGE) == PAGE.replace("| stale |\n", table)


@pytest.mark.usefixtures("made_up")
def test_prose_is_not_lost_to_a_missing_end_mark():
    with pytest.raises(ValueError, match="only a table may stand between"):
        with_fresh_tables(PAGE.replace("<!-- end of table -->", "") + PAGE)
