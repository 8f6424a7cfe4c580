"""The results of an evaluation, and the files that they can be saved as."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fastta.evaluation import tables
from fastta.evaluation.files import PREDICTION_COLUMNS, check_suffix
from fastta.evaluation.option_table import option_table
from fastta.evaluation.outcomes import Figures, Outcome, summary_rows
from fastta.io.outputs import Output, nothing_lost
from fastta.io.outputs.seals import BLANK_SEAL, sealed
from fastta.io.rows import csv_line
from fastta.io.spreadsheet import path_as_text
from fastta.state.records import StrPath

FORMAT_VERSION = 1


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
            | {"look_ahead": trial.look_ahead}
            for o in outcomes
            for trial in o.trials
            for seed, run in enumerate(trial.runs)
        ]

    def __str__(self) -> str:
        return tables.as_plain_text(self._tables())

    def save(self, path: StrPath) -> None:
        """Write JSON, CSV, Markdown or LaTeX tables, or the HTML report, by the path's ending."""
        self._write(Output(path, nothing_lost))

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
        self._write_predictions(Output(path, nothing_lost))

    def _write(self, output: Output) -> None:
        texts = {
            ".json": self._json,
            ".csv": self._csv,
            ".md": self._markdown,
            ".tex": self._latex,
            ".html": self._html,
        }
        output.write(sealed(_encoded(texts[check_suffix(output.path)]())))

    def _write_predictions(self, output: Output) -> None:
        output.write(_encoded(_csv_text(self._predictions())))

    def _tables(self) -> list[tables.Table]:
        pairs = [tables.pair_table(rows, self.rows) for rows in self._comparisons.values()]
        return [*tables.all_tables(self.rows), *pairs, option_table(self.rows)]

    def _predictions(self) -> Iterator[Figures]:
        for outcome, trial in ((o, trial) for o in self._outcomes for trial in o.trials):
            names = [*outcome.classes, None]  # the index of no class is -1
            run = (outcome.name, trial.stream, trial.method)
            for seed, answers in enumerate(trial.answers):
                listed = zip(*(column.tolist() for column in answers), strict=True)
                for position, (row, label, predicted, confidence) in enumerate(listed):
                    path = outcome.paths and path_as_text(outcome.paths[row])
                    said = (names[label], names[predicted], round(confidence, 6))
                    cells = (*run, seed, position, row, path, *said)
                    yield dict(zip(PREDICTION_COLUMNS, cells, strict=True))

    def _json(self) -> str:
        content: dict[str, Any] = {"settings": self.settings, "rows": self.rows, "runs": self.runs}
        content["comparisons"] = [row for rows in self._comparisons.values() for row in rows]
        content["seal"] = BLANK_SEAL
        return json.dumps({"format": FORMAT_VERSION, **content}, indent=2, default=str) + "\n"

    def _csv(self) -> str:
        shared = {name: value for name, value in self.settings.items() if name != "data"}
        shared["seal"] = BLANK_SEAL
        rows = [
            {**row, "data_settings": self.settings["data"].get(row["data"]), "settings": shared}
            for row in self.rows
        ]
        return _csv_text(rows)

    def _markdown(self) -> str:
        return f"{tables.as_markdown(self._tables())}\n<!-- {BLANK_SEAL} -->\n"

    def _latex(self) -> str:
        from fastta.evaluation.latex import as_latex  # pylatexenc builds large tables on import

        return f"{as_latex(self._tables())}\n% {BLANK_SEAL}\n"

    def _html(self) -> str:
        from fastta.evaluation.report import render_report  # matplotlib is slow to import

        return f"{render_report(self._outcomes, self.rows, self.settings)}\n<!-- {BLANK_SEAL} -->\n"


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", errors="backslashreplace")


def _csv_text(rows: Iterable[Figures]) -> str:
    lines: list[str] = []
    for row in rows:
        if not lines:
            lines.append(csv_line(row))
        lines.append(csv_line(map(_csv_cell, row.values())))
    return "".join(lines)


def _csv_cell(value: Any) -> Any:
    return json.dumps(value, default=str) if isinstance(value, dict) else value
