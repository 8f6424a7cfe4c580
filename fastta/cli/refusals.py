"""Refuses a bad input file at once, and not after the seconds that importing torch takes."""

import argparse
import os
import warnings
from contextlib import suppress
from zipfile import BadZipFile

from fastta.io.archive import Archive
from fastta.io.classes import read_classes


def refuse_bad_files(args: argparse.Namespace) -> None:
    """Only plain files are looked at, since the command reads them again, and warns then."""
    if os.path.isfile(getattr(args, "classes", None) or ""):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            read_classes(args.classes)
    for item in getattr(args, "data", ()):
        path = item if os.path.exists(item) else item.partition("=")[2]
        if path.lower().endswith(".npz") and os.path.isfile(path):
            try:
                with open(path, "rb") as file, suppress(BadZipFile):
                    Archive(file)
            except ValueError as error:
                raise ValueError(f"cannot read features from {path}: {error}") from None
