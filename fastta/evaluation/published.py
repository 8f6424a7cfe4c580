"""Figures from the papers, to show beside ours. The table itself is published.csv."""

import csv
import functools
from importlib.resources import files


def published_figure(model: str, benchmark: str, method: str) -> tuple[float, str] | None:
    """Top-1 and its source for OpenAI's weights of `model`, where a paper gives it."""
    spelled = model.lower().replace("/", "-").removesuffix("-quickgelu")
    for row in _table():
        if (row["model"].lower(), row["method"]) == (spelled, method) and row.get(benchmark):
            return float(row[benchmark]), row["source"]
    return None


@functools.cache
def _table() -> list[dict[str, str]]:
    text = files("fastta.evaluation").joinpath("published.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))
