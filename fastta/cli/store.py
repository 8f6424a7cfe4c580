"""`fastta store`: the features that are kept for next time."""

import argparse
import math
from pathlib import Path

from fastta.cli.console import Status
from fastta.io import store_folder
from fastta.io.store_folder import GIGABYTE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--store", metavar="DIR", help="(default: $FASTTA_STORE, or your cache folder)"
    )
    parser.add_argument("--clear", action="store_true", help="delete all the kept features")
    parser.add_argument(
        "--limit",
        type=gigabytes,
        metavar="GB",
        help="from now on keep this many gigabytes at most, dropping the longest unused",
    )


def gigabytes(text: str) -> int:
    value = float(text.upper().removesuffix("GB"))
    if not 0 <= value < math.inf:
        raise ValueError(text)
    return round(value * GIGABYTE)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    folder = Path(args.store or store_folder.default_folder()).expanduser()
    if args.limit is not None:
        store_folder.set_size_limit(folder, args.limit)
    limit = store_folder.size_limit(folder)
    if args.clear or args.limit is not None:
        store_folder.trim(folder, 0 if args.clear else limit)
    size = tqdm.format_sizeof(sum(store_folder.stored_files(folder).values()), "B")
    print(f"{folder} holds {size} of features, of at most {limit / GIGABYTE:g} GB.")
    return Status.OK
