"""The labels file: a user's answers, as a CSV table that a spreadsheet can edit too."""

from fastta.sources.labels.photos import Photos
from fastta.sources.labels.reading import (
    NO_CLASS_CELL,
    Answer,
    Labels,
    count_typed_labels,
    read_labels,
    read_sheet,
)
from fastta.sources.labels.writing import LabelsFile, question_table

__all__ = [
    "NO_CLASS_CELL",
    "Answer",
    "Labels",
    "LabelsFile",
    "Photos",
    "count_typed_labels",
    "question_table",
    "read_labels",
    "read_sheet",
]
