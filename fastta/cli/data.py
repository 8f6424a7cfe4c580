"""What `fastta eval` and `fastta embed` share: the flags that name data."""

import argparse

SUITES = ("cross-dataset", "ood", "corruptions")


def add_data_arguments(parser: argparse.ArgumentParser, meaning: str) -> None:
    """Adds args.data, .suites, .root, .severity and .classes."""
    group = parser.add_argument_group("data")
    group.add_argument(
        "data",
        nargs="*",
        metavar="DATA",
        help=f"{meaning} such as dtd; dtd=PATH gives PATH that set's templates and values",
    )
    group.add_argument(
        "--suite",
        action="append",
        default=[],
        choices=SUITES,
        dest="suites",
        help="all the data sets of one of the papers' tables",
    )
    group.add_argument("--root", metavar="DIR", help="holds the data sets, as CoOp lays them out")
    group.add_argument(
        "--severity",
        type=int,
        default=5,
        choices=range(1, 6),
        help="of the corrupted data sets (default: 5)",
    )
    group.add_argument(
        "--classes",
        metavar="LIST",
        help="a comma list or a file, matched with the folders' names (default: those names)",
    )
