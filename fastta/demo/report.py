"""The demo's table, chart and folder of pictures. Trials are given by their cameras' names."""

import hashlib
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from rich import box
from rich.console import Console
from rich.table import Column, Table

from fastta.demo import CLASSES
from fastta.demo.trial import AFTER, BEFORE, Trial
from fastta.io.outputs import Output, nothing_lost
from fastta.io.outputs.seals import BLANK_SEAL, sealed

SHOWN = 2  # pictures of each camera


def mean_accuracies(trials: Mapping[str, Trial]) -> dict[str, float]:
    methods = next(iter(trials.values())).guesses
    return {name: fmean(trial.accuracy(name) for trial in trials.values()) for name in methods}


def print_table(trials: Mapping[str, Trial]) -> None:
    means = mean_accuracies(trials)
    columns = (Column(method, justify="right") for method in means)
    table = Table("% right", *columns, box=box.HORIZONTALS)
    for camera, trial in trials.items():
        table.add_row(camera, *(f"{trial.accuracy(method):.1f}" for method in means))
    table.add_section()
    table.add_row("mean", *(f"{mean:.1f}" for mean in means.values()), style="bold")
    gains = (f"{mean - means[BEFORE]:+.1f}" for method, mean in means.items() if method != BEFORE)
    table.add_row("gain", "", *gains, style="bold")
    Console(highlight=False).print(table)


def pictures_to_show(trial: Trial) -> list[int]:
    """The first pictures whose answers changed, for better or worse, and then the first others."""
    before, after = trial.guesses[BEFORE], trial.guesses[AFTER]
    return sorted(range(len(before)), key=lambda place: before[place] == after[place])[:SHOWN]


def save_sheet(trials: Mapping[str, Trial], output: Output) -> None:
    figure = Figure(figsize=(11, 8), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=[1, 2], hspace=0.06)
    chart, examples = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    chart.suptitle(f"fastta's toy model through {len(trials)} faulty cameras", weight="bold")
    _draw_means(chart.add_subplot(), mean_accuracies(trials))

    examples.suptitle(f"The first answers that {AFTER} changed, for better or worse", weight="bold")
    for column, (camera, trial) in enumerate(trials.items()):
        for row, place in enumerate(pictures_to_show(trial)):
            axes = examples.add_subplot(SHOWN, len(trials), row * len(trials) + column + 1)
            axes.set_title("" if row else camera, size=11)
            _draw_answers(axes, trial, place)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100, bbox_inches="tight", pad_inches=0.15)
    output.write(sealed(png.getvalue() + BLANK_SEAL.encode()))  # viewers stop before the seal


def save_pictures(pictures: Iterable[Image.Image], folder: Path) -> None:
    """Named by content, so that another run neither replaces a file nor outdates its label."""
    folder.mkdir(exist_ok=True)
    for picture in pictures:
        path = folder / f"{hashlib.sha256(picture.tobytes()).hexdigest()[:12]}.png"
        if not path.exists():
            picture.save(png := io.BytesIO(), "png")
            Output(path, nothing_lost).write(png.getvalue())


def _draw_means(axes: Axes, means: Mapping[str, float]) -> None:
    colours = ["darkgrey" if method == BEFORE else "steelblue" for method in means]
    bars = axes.barh(list(means), list(means.values()), color=colours)
    axes.bar_label(bars, fmt="%.1f", padding=4)
    axes.set(xlim=(0, 100), xlabel="% of the pictures labelled rightly")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)


def _draw_answers(axes: Axes, trial: Trial, place: int) -> None:
    axes.imshow(trial.pictures[place])
    axes.set_axis_off()
    for line, method in enumerate((BEFORE, AFTER), 1):
        guess, height = trial.guesses[method][place], -0.13 * line
        mark, colour = ("✓", "darkgreen") if guess == trial.labels[place] else ("✗", "firebrick")
        answer = f"{CLASSES[guess]} {mark}"
        axes.text(0, height, method, color="dimgrey", size=9, transform=axes.transAxes)
        axes.text(1, height, answer, color=colour, size=9, transform=axes.transAxes, ha="right")
