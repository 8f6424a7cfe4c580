"""The labels file: a user's answers, as a CSV table that a spreadsheet can edit too.

A `sheet` has `entries`, which a `table` matches to the `photos`. `reading` makes labels of tables,
and `writing` changes them. On the `disk` each file has a `history`. `opening` puts it all together.
"""

from fastta.io.labels.class_changes import NO_CLASS_CELL
from fastta.io.labels.opening import WITHOUT_OWN, open_labels, read_labels
from fastta.io.labels.photos import Photos
from fastta.io.labels.reading import CANT_TELL, Answer, Labels
from fastta.io.labels.table import read_sheet
from fastta.io.labels.writing import LabelsFile, question_table

__all__ = [
    "CANT_TELL",
    "NO_CLASS_CELL",
    "WITHOUT_OWN",
    "Answer",
    "Labels",
    "LabelsFile",
    "Photos",
    "open_labels",
    "question_table",
    "read_labels",
    "read_sheet",
]
