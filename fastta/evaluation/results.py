"""The results of an evaluation, and the files that they can be saved as."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastta.core.storage import StrPath, write_atomically
from fastta.evaluation import tables
from fastta.evaluation.outcomes import Figures, Outcome, summary_rows
from fastta.sources.spreadsheet import as_text

FORMAT_VERSION = 1
SUFFIXES = (".json", ".csv", ".md", ".html")


class Results:
    """What `fastta.evaluate` returns. Printing it gives the tables.

    Attributes:
        rows: a dict for each data set, stream and method, with means over the orders.
        runs: a dict for each single order.
        settings: the versions, arguments and data that are needed to repeat the run.
    """

    def __init__(self, outcomes: Sequence[Outcome], settings: dict[str, Any]) -> None:
        self._outcomes = outcomes
        self.settings = {**settings, "data": {o.name: o.description for o in outcomes}}
        self.rows = summary_rows(outcomes)
        self.runs: list[Figures] = [
            {"data": o.name, "stream": trial.stream, "method": trial.method, "seed": seed, **run}
            for o in outcomes
            for trial in o.trials
            for seed, run in enumerate(trial.runs)
        ]

    def __str__(self) -> str:
        return tables.as_plain_text(tables.all_tables(self.rows))

    def save(self, path: StrPath) -> None:
        """Write JSON, CSV, Markdown tables or the HTML report, by the ending of `path`."""
        writers = dict(
            zip(SUFFIXES, (self._json, self._csv, self._markdown, self._html), strict=True)
        )
        text = writers[check_suffix(path)]()
        write_atomically(path, text.encode("utf-8", errors="backslashreplace"))

    def _json(self) -> str:
        content = {"settings": self.settings, "rows": self.rows, "runs": self.runs}
        return json.dumps({"format": FORMAT_VERSION, **content}, indent=2, default=str) + "\n"

    def _csv(self) -> str:
        shared = {name: value for name, value in self.settings.items() if name != "data"}
        rows = [
            {**row, "data_settings": self.settings["data"].get(row["data"]), "settings": shared}
            for row in self.rows
        ]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]))
        writer.writeheader()
        writer.writerows({name: _csv_cell(value) for name, value in row.items()} for row in rows)
        return text.getvalue()

    def _markdown(self) -> str:
        return tables.as_markdown(tables.all_tables(self.rows))

    def _html(self) -> str:
        from fastta.evaluation.report import render_report  # matplotlib is slow to import

        return render_report(self._outcomes, self.rows, self.settings)


def check_suffix(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{path} must end in one of {', '.join(SUFFIXES)}")
    return suffix


def _csv_cell(value: Any) -> Any:
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    return as_text(value) if isinstance(value, str) else value
