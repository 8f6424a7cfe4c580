"""What `label` and `review` deliver: rows that say whose each label is, folders, and accuracy."""

import argparse
import math
import os
from dataclasses import replace
from pathlib import Path

from fastta.cli.rows import Format, Row, row_of
from fastta.cli.sorting import open_sorter, sort_rows
from fastta.cli.summary import counted
from fastta.labelling import Labelled
from fastta.sources.labels import NO_CLASS_CELL, count_typed_labels
from fastta.sources.spreadsheet import plain_text

COLUMNS = ("labelled_by", "check", "correction")


def results_format(args: argparse.Namespace, labelled: Labelled) -> Format:
    return replace(Format.of(args, labelled.classes), last_columns=COLUMNS)


def result_rows(labelled: Labelled, top_k: int) -> list[Row]:
    givers = dict.fromkeys(labelled.audit.answers, "audit")
    givers |= dict.fromkeys(labelled.collection.taught, "user")
    rows = [row_of(prediction, labelled.classes, top_k) for prediction in labelled]
    for index, (row, check) in enumerate(zip(rows, labelled.to_check.tolist(), strict=True)):
        row["labelled_by"] = None if row["error"] else givers.get(index, "model")
        row["check"] = "yes" if check else None
        # An empty label is never an answer when the rows are read back.
        is_no_class = index in givers and not row["error"] and row["label"] is None
        row["correction"] = NO_CLASS_CELL if is_no_class else None
    return rows


def check_nothing_typed_in(output: str | None) -> None:
    """Results must not replace the labels or corrections that a person has typed."""
    if output and os.path.isfile(output):
        text = plain_text(Path(output).read_text("utf-8", "replace"))
        if count := count_typed_labels(text):
            raise ValueError(
                f"--output {output} holds {counted(count, 'label')} of yours: read them with "
                "--labels and write to another file, or delete it"
            )


def sort_results(args: argparse.Namespace, labelled: Labelled, rows: list[Row]) -> str:
    """Fill `--sort-into`, tidy what an earlier run left there, and say what was done."""
    sorter = open_sorter(args, labelled.classes)
    assert sorter is not None
    placed = sort_rows(sorter, rows)
    said = [f"Sorted {counted(placed, 'image')} into {args.sort_into}."]
    if removed := sorter.tidy():
        said.append(f"Took {removed:,} out of the folders of their old labels.")
    if stale := sorter.stale():
        said.append(
            f"Left {counted(len(stale), 'file')} of sorted images in other folders, because "
            f"fastta has no record of making them, such as {stale[0]}."
        )
    return " ".join(said)


def label_lines(labelled: Labelled) -> list[str]:
    """What the user's labels amount to, for the end of a run."""
    audit, lines = labelled.audit, []
    if given := len({*labelled.collection.taught, *audit.answers}):
        lines.append(f"{given:,} of the labels {'is' if given == 1 else 'are'} yours.")
    if audit.answers and (found := audit.accuracy).estimate is not None:
        low, high = math.floor(100 * found.low), math.ceil(100 * found.high)
        lines.append(
            f"About {found.estimate:.0%} of all the labels are right (95% interval: {low}% to "
            f"{high}%), by an audit that found {found.wrong:,} of {found.checked:,} wrong."
        )
    if waiting := len(labelled._asked - audit.answers.keys()):
        lines.append(
            f"The audit lacks answers for {counted(waiting, 'image')}. Leaving out the hard ones "
            "would flatter it."
        )
    return lines
