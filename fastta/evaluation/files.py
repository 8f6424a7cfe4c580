"""The files that an evaluation writes: their names, and whether an earlier one may be replaced."""

import csv
import os
from pathlib import Path

SUFFIXES = (".json", ".csv", ".md", ".tex", ".html")
FEATURES_SUFFIX = ".safetensors"
PREDICTION_COLUMNS = [
    *("data", "stream", "method", "seed", "position", "row"),
    *("path", "label", "predicted", "confidence"),
]


def check_suffix(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{path} must end in one of {', '.join(SUFFIXES)}")
    return suffix


def feature_paths(output: Path, names: list[str]) -> list[Path]:
    """A file for each of the named data sets. `output` is that file, or their folder."""
    if output.suffix.lower() == FEATURES_SUFFIX:
        if len(names) > 1:
            raise ValueError(f"{len(names)} data sets need a folder, not the one file {output}")
        return [output]
    if output.suffix.lower() in (".npz", ".npy", ".pt") and not output.is_dir():
        raise ValueError(f"feature files are written as {FEATURES_SUFFIX}, not as {output.suffix}")
    return [output / f"{name.replace('/', '-')}{FEATURES_SUFFIX}" for name in names]


def unless_predictions(path: Path) -> str | None:
    """The loss check for `--predictions`."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = csv.reader(file)
        try:
            if next(rows) != PREDICTION_COLUMNS:
                return "holds other than fastta's predictions"
            is_plain = all(len(row) == len(PREDICTION_COLUMNS) and row[3].isdigit() for row in rows)
        except csv.Error:
            return "was not written by fastta"
    return None if is_plain else f"has been changed on line {rows.line_num}"
