"""Puts copies of images into a folder for each class. Originals are never changed or moved."""

from fastta.io.sorting.names import folder_names
from fastta.io.sorting.sorter import Sorter
from fastta.io.sorting.splits import SPLITS, assign_splits, parse_split

__all__ = ["SPLITS", "Sorter", "assign_splits", "folder_names", "parse_split"]
