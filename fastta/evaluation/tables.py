"""Summary rows as tables of text, and those tables for the terminal and Markdown."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import rich.box
import rich.console
import rich.table
import rich.text

from fastta.evaluation.outcomes import Figures
from fastta.methods.look_ahead import LookAhead, most_doubtful

# A measure's heading and format. A column is left out where no row has a value for it.
COLUMNS = {
    "top1": ("top-1", ".2f"),
    "published_top1": ("published", ".2f"),
    "zero_shot": ("before", ".2f"),
    "gain": ("gain", "+.2f"),
    "top5": ("top-5", ".2f"),
    "ece": ("ECE", ".1f"),
    "auroc": ("AUROC", ".3f"),
    "uncertainty_auroc": ("by u", ".3f"),
    "purity": ("purity", ".1f"),
    "no_class_entries": ("no class", ".1f"),
    "replacement_rate": ("replaced", ".1f"),
    "microseconds_an_image": ("µs", ",.0f"),
    "peak_memory_mib": ("MiB", ",.0f"),
}
KEY = {
    "top-1": "accuracy in %, as mean ± deviation over the stream's orders",
    "published": "top-1 as the papers print it, not measured here",
    "before": "top-1 of the method's own views and prompts, with no adaptation",
    "gain": "points over the zero-shot of the same features and prompts",
    "ECE": "calibration error in %, 15 equal bins",
    "AUROC": "how well confidence tells right from wrong",
    "by u": "the same, by RTA's uncertainty",
    "purity": "% of the cache's final entries that are in their true class",
    "no class": "% of those entries that belong to no class",
    "replaced": "% of images that replaced an entry",
    "µs": "time an image, without the image encoder",
    "MiB": "peak memory of the whole process",
}
NOTHING = "–"
# What follows the name of a method that does not answer from the past alone, and why.
MARKS: dict[LookAhead, tuple[str, str]] = {
    "declared": ("†", "sees the whole set before it answers"),
    "found": ("‡", "looks ahead: its answer for an image changes when later images do"),
    "unknown": ("§", "could not be checked for looking ahead"),
}
_TEXT_WIDTH = 72  # of a column of text in the terminal


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    cells: list[list[str]]
    look_ahead: Mapping[str, LookAhead] = field(default_factory=dict)  # by method
    holds_figures: bool = True  # or else text

    def mark(self, method: str) -> str:
        return _mark(self.look_ahead.get(method, "none"))

    @property
    def marked_cells(self) -> list[list[str]]:
        if self.headings[0] != "method":
            return self.cells
        return [[method + self.mark(method), *others] for method, *others in self.cells]

    @property
    def notes(self) -> list[str]:
        """What the marks in this table mean."""
        findings = set(self.look_ahead.values())
        return [f"{mark} {text}." for name, (mark, text) in MARKS.items() if name in findings]


def pair_table(rows: Sequence[Figures], summary: Sequence[Figures]) -> Table:
    """A comparison of two methods. `summary` holds their own rows."""
    cells = [
        [
            row["data"],
            row["stream"],
            *(f"{row[name]:+.2f}" for name in ("difference", "low", "high")),
        ]
        for row in rows
    ]
    pair = rows[0]["first"], rows[0]["second"]
    look_ahead = _look_ahead([row for row in summary if row["method"] in pair])
    first, second = (method + _mark(look_ahead[method]) for method in pair)
    title = f"{first} minus {second}: top-1, with a paired 95% interval"
    return Table(title, ["data", "stream", "points", "from", "to"], cells, look_ahead)


def measure_table(rows: Sequence[Figures]) -> Table:
    """Every measure of the methods that ran on one stream of one data set."""
    names = [name for name in COLUMNS if any(row[name] is not None for row in rows)]
    if len({row["zero_shot"] for row in rows}) == 1:
        names.remove("zero_shot")
    first = rows[0]
    orders = f"{first['orders']} order{'s' * (first['orders'] > 1)}"
    return Table(
        f"{first['data']}, {first['stream']}: {first['images']:,.0f} images, {orders}",
        ["method", *(COLUMNS[name][0] for name in names)],
        [[row["method"], *(_cell(row, name) for name in names)] for row in rows],
        _look_ahead(rows),
    )


def overview_tables(rows: Sequence[Figures]) -> list[Table]:
    """The papers' layout, a method a row and a data set a column, for each kind of stream."""
    tables = []
    by_family: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    for row in rows:
        by_family[row["stream"], row["data"].rpartition("/")[0]].append(row)
    for (stream, family), group in by_family.items():
        data = list(dict.fromkeys(row["data"] for row in group))
        if len(data) < 2:
            continue
        lines: dict[str, dict[str, str]] = defaultdict(dict)
        for row in group:
            lines[row["method"]][row["data"]] = _cell(row, "top1")
            published = lines[f"{row['method']} (published)"]
            if row["published_top1"] is not None:
                published[row["data"]] = _cell(row, "published_top1")
        cells = [[m, *(line.get(d, NOTHING) for d in data)] for m, line in lines.items() if line]
        headings = ["method", *(name.rpartition("/")[2] for name in data)]
        title = ", ".join(filter(None, ["top-1", family, stream]))
        tables.append(Table(title, headings, cells, _look_ahead(group)))
    return tables


def all_tables(rows: Sequence[Figures]) -> list[Table]:
    groups: dict[tuple[str, str], list[Figures]] = defaultdict(list)
    for row in rows:
        groups[row["data"], row["stream"]].append(row)
    return [*map(measure_table, groups.values()), *overview_tables(rows)]


def key_of(tables: Sequence[Table]) -> dict[str, str]:
    """What the headings of these tables mean."""
    return {name: text for name, text in KEY.items() if any(name in t.headings for t in tables)}


def as_plain_text(tables: Sequence[Table]) -> str:
    key = "\n".join(f"{name}: {text}" for name, text in key_of(tables).items())
    drawn = ["\n".join([table.title, _drawn(table), *table.notes]) for table in tables]
    return "\n\n".join([*drawn, key])


def as_markdown(tables: Sequence[Table]) -> str:
    def escaped(text: str) -> str:
        return "".join(f"\\{mark}" if mark in "\\`*<[|&" else mark for mark in text)

    parts = []
    for table in tables:
        rule = [":--", *["--:" if table.holds_figures else ":--"] * (len(table.headings) - 1)]
        lines = [table.headings, rule, *table.marked_cells]
        drawn = "\n".join(f"| {' | '.join(map(escaped, line))} |" for line in lines)
        parts += [escaped(table.title), drawn, *table.notes]
    key = "\n".join(f"- {name}: {text}" for name, text in key_of(tables).items())
    return "\n\n".join([*parts, key]) + "\n"


def _drawn(table: Table) -> str:
    drawing = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for index, heading in enumerate(table.headings):
        if table.holds_figures:
            drawing.add_column(rich.text.Text(heading), justify="right" if index else "left")
        else:
            drawing.add_column(rich.text.Text(heading), max_width=_TEXT_WIDTH, overflow="fold")
    for line in table.marked_cells:
        drawing.add_row(*map(rich.text.Text, line))
    text = io.StringIO()
    # As wide as it needs to be: rich would fit a narrow terminal by cutting digits off.
    console = rich.console.Console(file=text, width=10_000, color_system=None, force_jupyter=False)
    console.print(drawing)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _look_ahead(rows: Sequence[Figures]) -> dict[str, LookAhead]:
    return {
        method: most_doubtful(row["look_ahead"] for row in rows if row["method"] == method)
        for method in {row["method"] for row in rows}
    }


def _mark(finding: LookAhead) -> str:
    return f" {MARKS[finding][0]}" if finding in MARKS else ""


def _cell(row: Figures, name: str) -> str:
    if row[name] is None:
        return NOTHING
    text = format(row[name], COLUMNS[name][1])
    deviation = None if name == "gain" else row.get(f"{name}_std")
    return text if deviation is None else f"{text} ± {deviation:.2f}"
