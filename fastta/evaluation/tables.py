"""Summary rows as tables of text, for the terminal, Markdown and the report."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import rich.box
import rich.console
import rich.table
import rich.text

from fastta.evaluation.outcomes import Figures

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


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    cells: list[list[str]]


def pair_table(rows: Sequence[Figures]) -> Table:
    cells = [
        [
            row["data"],
            row["stream"],
            *(f"{row[name]:+.2f}" for name in ("difference", "low", "high")),
        ]
        for row in rows
    ]
    title = f"{rows[0]['first']} minus {rows[0]['second']}: top-1, with a paired 95% interval"
    return Table(title, ["data", "stream", "points", "from", "to"], cells)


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
        tables.append(Table(", ".join(filter(None, ["top-1", family, stream])), headings, cells))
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
    drawn = [f"{table.title}\n{_drawn(table)}" for table in tables]
    return "\n\n".join([*drawn, key])


def as_markdown(tables: Sequence[Table]) -> str:
    def escaped(text: str) -> str:
        return "".join(f"\\{mark}" if mark in "\\`*<[|&" else mark for mark in text)

    parts = []
    for table in tables:
        rule = [":--", *["--:"] * (len(table.headings) - 1)]
        lines = [
            f"| {' | '.join(map(escaped, line))} |" for line in (table.headings, rule, *table.cells)
        ]
        parts += [escaped(table.title), "\n".join(lines)]
    key = "\n".join(f"- {name}: {text}" for name, text in key_of(tables).items())
    return "\n\n".join([*parts, key]) + "\n"


def _drawn(table: Table) -> str:
    drawing = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for index, heading in enumerate(table.headings):
        drawing.add_column(rich.text.Text(heading), justify="right" if index else "left")
    for line in table.cells:
        drawing.add_row(*map(rich.text.Text, line))
    text = io.StringIO()
    # As wide as it needs to be: rich would fit a narrow terminal by cutting digits off.
    console = rich.console.Console(file=text, width=10_000, color_system=None, force_jupyter=False)
    console.print(drawing)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _cell(row: Figures, name: str) -> str:
    if row[name] is None:
        return NOTHING
    text = format(row[name], COLUMNS[name][1])
    deviation = None if name == "gain" else row.get(f"{name}_std")
    return text if deviation is None else f"{text} ± {deviation:.2f}"
