"""What `label` and `review` deliver: rows that say whose each label is, and sorted folders."""

from contextlib import ExitStack

from fastta.io.labels import NO_CLASS_CELL
from fastta.io.outputs import Output
from fastta.io.rows import LABEL_COLUMNS, Row, open_rows
from fastta.jobs.destination import Destination
from fastta.jobs.folder.labelled import Labelled
from fastta.jobs.prediction import row_of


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


def results_table(labelled: Labelled, destination: Destination) -> str:
    form = destination.row_format(labelled.classes, LABEL_COLUMNS)
    return form.header() + "".join(map(form.line, result_rows(labelled, form.top_k)))


def write_results(
    labelled: Labelled, rows: list[Row], destination: Destination, output: Output | None
) -> None:
    form = destination.row_format(labelled.classes, LABEL_COLUMNS)
    with ExitStack() as stack:
        open_rows(stack, output, form.header(), dict(enumerate(map(form.line, rows))))


def sort_results(labelled: Labelled, rows: list[Row], destination: Destination) -> str:
    """Fill `--sort-into`, tidy what an earlier run left there, and say what was done."""
    return destination.sort(labelled.classes, rows)
