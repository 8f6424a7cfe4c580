"""Makes the docs' tables from the measurements in results/.

A page marks a table with `<!-- table: MODULE.FUNCTION -->` above it and `<!-- end of table -->`
below it. FUNCTION, in this package's MODULE, returns the table's rows with the head first.
"""

import csv
import importlib
import re
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_START, _END = "<!-- table: ", "<!-- end of table -->"
_MARKED = re.compile(rf"^{_START}(\w+)\.(\w+) -->\n(?:\|.*\n|\n)*{_END}$", re.M)
_FIGURE = re.compile(r"[*(]*[+−-]?\d|$")

Table = Sequence[Sequence[str]]


def read_results(name: str) -> list[dict[str, str]]:
    """The rows of results/NAME.csv."""
    return read_csv(ROOT / "results" / f"{name}.csv")


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def signed(points: float, digits: int = 2) -> str:
    """A difference with its sign, unless it rounds to zero."""
    if round(points, digits) == 0:
        return f"{0:.{digits}f}"
    return f"{points:+.{digits}f}".replace("-", "−")


def pages_with_tables() -> list[Path]:
    pages = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    return [page for page in pages if f"\n{_START}" in page.read_text(encoding="utf-8")]


def with_fresh_tables(text: str) -> str:
    """A page's text, with each marked table made anew."""
    fresh, count = _MARKED.subn(_marked_table, text)
    if count != len(re.findall(f"^{_START}", text, re.M)):
        raise ValueError(
            f"only a table may stand between `{_START}MODULE.FUNCTION -->` and `{_END}`"
        )
    return fresh


def as_markdown(table: Table) -> str:
    """Columns of figures are aligned to the right."""
    head, *body = table
    columns = zip(*table, strict=True)
    rule = ["--:" if all(map(_FIGURE.match, cells)) else "---" for _, *cells in columns]
    return "\n".join([_line(head), f"|{'|'.join(rule)}|", *map(_line, body)])


def _line(cells: Sequence[str]) -> str:
    escaped = (cell.replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def _marked_table(match: re.Match[str]) -> str:
    module, function = match.groups()
    table = getattr(importlib.import_module(f"{__name__}.{module}"), function)()
    return f"{_START}{module}.{function} -->\n\n{as_markdown(table)}\n\n{_END}"
