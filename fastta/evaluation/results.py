"""The results of an evaluation, and the files that they can be saved as."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fastta.core.storage import StrPath, write_atomically
from fastta.evaluation import tables
from fastta.evaluation.outcomes import Figures, Outcome, summary_rows
from fastta.sources.spreadsheet import as_text, path_as_text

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
        self._comparisons: dict[tuple[str, str], list[Figures]] = {}
        self.settings = {**settings, "data": {o.name: o.description for o in outcomes}}
        self.rows = summary_rows(outcomes)
        self.runs: list[Figures] = [
            {"data": o.name, "stream": trial.stream, "method": trial.method, "seed": seed, **run}
            for o in outcomes
            for trial in o.trials
            for seed, run in enumerate(trial.runs)
        ]

    def __str__(self) -> str:
        return tables.as_plain_text(self._tables())

    def save(self, path: StrPath) -> None:
        """Write JSON, CSV, Markdown tables or the HTML report, by the ending of `path`."""
        writers = dict(
            zip(SUFFIXES, (self._json, self._csv, self._markdown, self._html), strict=True)
        )
        _write(path, writers[check_suffix(path)]())

    def compare(self, first: str, second: str) -> list[Figures]:
        """By how many points of top-1 `first` beats `second`, with a paired 95% interval.

        Each dict has a `data` set and a `stream`, and the `difference` between `low` and `high`.
        From then on the comparison is also in the tables and in JSON.
        """
        from fastta.evaluation.pairs import compare  # scipy is slow to import

        rows = list(compare(self._outcomes, first, second))
        self._comparisons[first, second] = rows
        return rows

    def save_predictions(self, path: StrPath) -> None:
        """Write a CSV file with what each method said of each image, in each order."""
        _write(path, _csv_text(self._predictions()))

    def _tables(self) -> list[tables.Table]:
        return [*tables.all_tables(self.rows), *map(tables.pair_table, self._comparisons.values())]

    def _predictions(self) -> Iterator[Figures]:
        for outcome, trial in ((o, trial) for o in self._outcomes for trial in o.trials):
            names = [*outcome.classes, None]  # the index of no class is -1
            run = {"data": outcome.name, "stream": trial.stream, "method": trial.method}
            for seed, answers in enumerate(trial.answers):
                listed = zip(*(column.tolist() for column in answers), strict=True)
                for position, (row, label, predicted, confidence) in enumerate(listed):
                    path = outcome.paths and path_as_text(outcome.paths[row])
                    place = {"seed": seed, "position": position, "row": row, "path": path}
                    said = {"predicted": names[predicted], "confidence": round(confidence, 6)}
                    yield {**run, **place, "label": names[label], **said}

    def _json(self) -> str:
        content = {"settings": self.settings, "rows": self.rows, "runs": self.runs}
        content["comparisons"] = [row for rows in self._comparisons.values() for row in rows]
        return json.dumps({"format": FORMAT_VERSION, **content}, indent=2, default=str) + "\n"

    def _csv(self) -> str:
        shared = {name: value for name, value in self.settings.items() if name != "data"}
        rows = [
            {**row, "data_settings": self.settings["data"].get(row["data"]), "settings": shared}
            for row in self.rows
        ]
        return _csv_text(rows)

    def _markdown(self) -> str:
        return tables.as_markdown(self._tables())

    def _html(self) -> str:
        from fastta.evaluation.report import render_report  # matplotlib is slow to import

        return render_report(self._outcomes, self.rows, self.settings)


def check_suffix(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{path} must end in one of {', '.join(SUFFIXES)}")
    return suffix


def _write(path: StrPath, text: str) -> None:
    write_atomically(path, text.encode("utf-8", errors="backslashreplace"))


def _csv_text(rows: Iterable[Figures]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for number, row in enumerate(rows):
        if number == 0:
            writer.writerow(row)
        writer.writerow(map(_csv_cell, row.values()))
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    return as_text(value) if isinstance(value, str) else value
