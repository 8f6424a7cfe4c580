"""One HTML page that needs no other file and runs no script."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
from PIL import ImageOps

from fastta.evaluation import tables
from fastta.evaluation.charts import colours_of, draw_charts
from fastta.evaluation.layouts import ImageSet
from fastta.evaluation.option_table import option_table
from fastta.evaluation.outcomes import Figures, Outcome, Trial
from fastta.io.images import read_image

THUMBNAIL_SIDE = 64
# Shared among the caches of a report, which keeps the page to a few megabytes.
MOST_ENTRIES = 3000


def render_report(outcomes: Sequence[Outcome], rows: Sequence[Figures], settings: Figures) -> str:
    colours = colours_of([row["method"] for row in rows])
    caches = sum(len(trial.entries[0]) > 0 for outcome in outcomes for trial in outcome.trials)
    sections = []
    for outcome in outcomes:
        for stream in dict.fromkeys(trial.stream for trial in outcome.trials):
            trials = [trial for trial in outcome.trials if trial.stream == stream]
            own_rows = [r for r in rows if (r["data"], r["stream"]) == (outcome.name, stream)]
            sections.append(
                _section(outcome, trials, own_rows, colours, MOST_ENTRIES // max(caches, 1))
            )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fastta.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        sections=sections,
        overviews=tables.overview_tables(rows),
        options=option_table(rows),
        key=tables.key_of([section["table"] for section in sections]),
        colours=colours,
        settings=settings,
        settings_text=json.dumps(settings, indent=2, ensure_ascii=False, default=str),
    )


def _section(
    outcome: Outcome,
    trials: Sequence[Trial],
    rows: Sequence[Figures],
    colours: Mapping[str, str],
    most_entries: int,
) -> dict[str, Any]:
    charts = draw_charts(trials, colours)
    gains = {trial.method: _class_gains(trial, outcome.classes) for trial in trials}
    return {
        "best": max(rows, key=lambda row: row["top1"]),
        "plain": [row["top1"] for row in rows if row["method"] == "zero-shot"],
        "classes": len(outcome.classes),
        "table": tables.measure_table(rows),
        "charts": {title: _data_uri("image/svg+xml", svg) for title, svg in charts.items()},
        "gains": {method: changed for method, changed in gains.items() if changed},
        "caches": [_cache(t, outcome, most_entries) for t in trials if len(t.entries[0])],
    }


def _class_gains(trial: Trial, classes: Sequence[str]) -> list[dict[str, Any]]:
    """The classes whose accuracy changed, from the largest gain to the largest loss."""
    changed = [
        {"name": name, "gain": 100 * (ours - before) / count, "before": 100 * before / count}
        for name, (count, ours, before) in zip(classes, trial.by_class.T.tolist(), strict=True)
        if ours != before
    ]
    return sorted(changed, key=lambda item: -item["gain"])


def _cache(trial: Trial, outcome: Outcome, most_entries: int) -> dict[str, Any]:
    """The entries by class, those with the most wrong entries first."""
    held: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for row, label, owner in zip(*(column.tolist() for column in trial.entries), strict=True):
        held[owner].append((row, label))
    wrong = {owner: sum(label != owner for _, label in items) for owner, items in held.items()}
    most_classes = max(1, most_entries // max(map(len, held.values())))
    shown = sorted(held, key=lambda owner: -wrong[owner])[:most_classes]
    return {
        "method": trial.method,
        "entries": len(trial.entries[0]),
        "wrong": sum(wrong.values()),
        "left_out": len(held) - len(shown),
        "classes": [
            (outcome.classes[owner], [_entry(outcome, *item, owner) for item in held[owner]])
            for owner in shown
        ],
    }


def _entry(outcome: Outcome, row: int, label: int, owner: int) -> dict[str, Any]:
    images = outcome.images
    return {
        "wrong": label != owner,
        "truth": outcome.classes[label] if label >= 0 else "no class",
        "name": images.paths[row] if images else f"row {row}",
        "picture": _thumbnail(images, row) if images else None,
    }


def _thumbnail(images: ImageSet, row: int) -> str | None:
    try:
        image = read_image(images.image(row), min_side=THUMBNAIL_SIDE)
    except (OSError, ValueError):  # gone since it was encoded: the entry still shows, by name
        return None
    file = io.BytesIO()
    ImageOps.fit(image, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)).save(file, "JPEG", optimize=True)
    return _data_uri("image/jpeg", file.getvalue())


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
