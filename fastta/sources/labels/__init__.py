"""The labels file: a user's answers, as a CSV table that a spreadsheet can edit too."""

from fastta.sources.labels.photos import Photos
from fastta.sources.labels.reading import NO_CLASS_CELL, Answer, Labels, read_labels
from fastta.sources.labels.writing import LabelsFile

__all__ = ["NO_CLASS_CELL", "Answer", "Labels", "LabelsFile", "Photos", "read_labels"]
