"""The demo's table and picture. The first trial is the one before adaptation."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from rich import box
from rich.console import Console
from rich.table import Column, Table

from fastta.demo import CLASSES
from fastta.demo.trial import Attempt

COLUMNS, MOST_SHOWN = 8, 16


def print_table(labels: Sequence[int], unshifted: Attempt, trials: Mapping[str, Attempt]) -> None:
    count = len(labels)
    console = Console(highlight=False)
    console.print(
        f"\nWithout adaptation the model labels {len(unshifted.right(labels)) / count:.1%} "
        f"of {count} clean drawings rightly.\nThe same drawings, blurred and noisy:"
    )
    figures = ("accuracy", "fixed", "broken", "ms a picture")
    columns = (Column(name, justify="right") for name in figures)
    table = Table("method", *columns, "runs on", box=box.SIMPLE_HEAD)
    first = next(iter(trials.values()))
    before = first.right(labels)
    for name, trial in trials.items():
        after = trial.right(labels)
        changes = ["" if trial is first else str(len(x)) for x in (after - before, before - after)]
        time = f"{1e3 * trial.seconds / count:.1f}"
        table.add_row(name, f"{len(after) / count:.1%}", *changes, time, trial.runs_on)
    console.print(table)


def places_to_show(trials: Mapping[str, Attempt]) -> list[int]:
    """The first pictures on which the methods differ, whichever is right. If none, the first."""
    by_picture = list(zip(*(trial.guesses for trial in trials.values()), strict=True))
    disputed = [place for place, guesses in enumerate(by_picture) if len(set(guesses)) > 1]
    return (disputed or list(range(len(by_picture))))[:MOST_SHOWN]


def save_sheet(
    pictures: Sequence[Image.Image],
    labels: Sequence[int],
    trials: Mapping[str, Attempt],
    path: Path,
) -> None:
    places = places_to_show(trials)
    rows = math.ceil(len(places) / COLUMNS)
    figure = Figure(figsize=(1.55 * COLUMNS, 2.45 * rows + 0.4), layout="constrained")
    figure.suptitle("fastta's toy model on blurred drawings: where adaptation changed its answer")
    for cell, place in enumerate(places):
        axes = figure.add_subplot(rows, COLUMNS, cell + 1)
        axes.imshow(pictures[place])
        axes.set_title(CLASSES[labels[place]])
        axes.set_axis_off()
        for line, (name, trial) in enumerate(trials.items(), 1):
            guess, height = trial.guesses[place], -0.14 * line
            mark, colour = ("✓", "darkgreen") if guess == labels[place] else ("✗", "firebrick")
            answer = f"{'none' if guess is None else CLASSES[guess]} {mark}"
            axes.text(0, height, name, color="dimgrey", size=9, transform=axes.transAxes)
            axes.text(1, height, answer, color=colour, size=9, transform=axes.transAxes, ha="right")
    figure.savefig(path, dpi=100, bbox_inches="tight", pad_inches=0.15)
