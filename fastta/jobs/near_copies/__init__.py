"""Finds the images that are copies of others, even if resized, recompressed or a little cropped."""

from fastta.jobs.near_copies.groups import find_originals
from fastta.jobs.near_copies.thumbnails import Thumbnails

__all__ = ["Thumbnails", "find_originals"]
