"""The report's charts. They hold no names: the page has the legend, where names stay text."""

import io
from collections.abc import Mapping, Sequence

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastta.evaluation.outcomes import Trial
from fastta.evaluation.trace import CURVE_POINTS

# Chosen so that the first seven differ for colour-blind readers too.
PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#5b3a9b", "#8c564b", "#9a9a00", "#c2185b", "#00838f", "#1a237e"),
)
GREY = "#6b7280"
STYLE = {
    "axes.edgecolor": "#d1d5db",
    "axes.grid": True,
    "axes.labelcolor": GREY,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#eef0f3",
    "lines.linewidth": 1.6,
    "svg.hashsalt": "fastta",
    "xtick.color": GREY,
    "ytick.color": GREY,
}
# The first images give an accuracy so noisy that it would set the scale.
FIRST_POINT = 4
SMALLEST_BIN = 0.005


def colours_of(methods: Sequence[str]) -> dict[str, str]:
    adaptive = [method for method in dict.fromkeys(methods) if method != "zero-shot"]
    colours = {method: PALETTE[index % len(PALETTE)] for index, method in enumerate(adaptive)}
    return {"zero-shot": GREY, **colours}


def draw_charts(trials: Sequence[Trial], colours: Mapping[str, str]) -> dict[str, bytes]:
    """Titles and SVG files."""
    charts = {}
    for title, draw in (
        ("Accuracy along the stream", _accuracy),
        ("Gain along the stream", _gain),
        ("Reliability", _reliability),
    ):
        with matplotlib.style.context(["default", STYLE]):
            figure = Figure(figsize=(3.9, 2.9), layout="constrained")
            axes = figure.add_subplot()
            for trial in trials:
                draw(axes, trial, colours[trial.method])
            file = io.BytesIO()
            figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})
        charts[title] = file.getvalue()
    return charts


def _accuracy(axes: Axes, trial: Trial, colour: str) -> None:
    _along_stream(axes, trial.curves[0].numpy(), colour, "top-1 so far, %")


def _gain(axes: Axes, trial: Trial, colour: str) -> None:
    ours, zero_shot = trial.curves.numpy()
    _along_stream(axes, ours - zero_shot, colour, "points over zero-shot so far")


def _along_stream(axes: Axes, values: np.ndarray, colour: str, label: str) -> None:
    seen = np.arange(1, CURVE_POINTS + 1) * 100 / CURVE_POINTS
    axes.plot(seen[FIRST_POINT:], values[FIRST_POINT:], color=colour)
    axes.set(xlim=(0, 100), xlabel="% of the stream", ylabel=label)


def _reliability(axes: Axes, trial: Trial, colour: str) -> None:
    count, believed, right = trial.calibration.numpy()
    shown = count >= SMALLEST_BIN * count.sum()
    if not axes.lines:
        axes.plot((0, 100), (0, 100), color="#c4c9d1", linewidth=1, linestyle="--")
    confidence, accuracy = 100 * np.stack([believed, right])[:, shown] / count[shown]
    axes.plot(confidence, accuracy, color=colour, marker="o", markersize=2.5, clip_on=False)
    axes.set(xlim=(0, 100), ylim=(0, 100), xlabel="confidence, %", ylabel="right, %")
