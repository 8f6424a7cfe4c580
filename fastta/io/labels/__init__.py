"""The labels file: a user's answers, as a CSV table that a spreadsheet can edit too."""

from fastta.io.labels.photos import Photos
from fastta.io.labels.reading import (
    NO_CLASS_CELL,
    Answer,
    Labels,
    read_labels,
    read_sheet,
)
from fastta.io.labels.writing import LabelsFile, question_table

__all__ = [
    "NO_CLASS_CELL",
    "Answer",
    "Labels",
    "LabelsFile",
    "Photos",
    "question_table",
    "read_labels",
    "read_sheet",
]
