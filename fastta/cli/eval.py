"""`fastta eval`: labelled data in, tables and a report out."""

import argparse
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from fastta.cli.arguments import (
    add_model_arguments,
    add_set_argument,
    add_store_arguments,
    at_least,
    store_folder,
)
from fastta.cli.console import Status
from fastta.cli.labelled import add_data_arguments, check_writable
from fastta.cli.overwriting import check_replaceable
from fastta.methods.registry import METHOD_NAMES

PASSED_ON = (
    *("seeds", "streams", "mix_in", "root", "severity", "classes", "templates"),
    *("model", "pretrained", "device", "precision", "batch_size", "workers"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser, "a folder with a folder a class, a feature file, or a data set")
    group = parser.add_argument_group("methods and streams")
    group.add_argument(
        "--methods",
        default="zero-shot,tda,rose,gaussian",
        metavar="A,B",
        help=f"of {', '.join(METHOD_NAMES)}, rta-cache, rta-cache-paper, dota, onzeta and "
        "module:Class (default: %(default)s)",
    )
    add_set_argument(group, "an option of the methods that have it; NAME=A,B,C sweeps it")
    group.add_argument("--views", type=at_least(1), metavar="N", help="the same as --set views=N")
    group.add_argument(
        "--seeds", type=at_least(1), default=3, metavar="N", help="orders to run (default: 3)"
    )
    group.add_argument(
        "--streams",
        metavar="A,B",
        help="of shuffled (the default), given, sorted, subset:0.2, long-tailed:100, first:300 "
        "and mixed",
    )
    group.add_argument(
        "--mix-in", metavar="DATA", help="images of no class, for the stream called mixed"
    )
    group = parser.add_argument_group("output")
    group.add_argument(
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="write the results to a .json, .csv or .md file; may be repeated",
    )
    group.add_argument("--report", metavar="FILE", help="write the report to an .html file")
    add_model_arguments(parser)
    add_store_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from fastta.evaluation import evaluate
    from fastta.evaluation.results import check_suffix

    if args.report and check_suffix(args.report) != ".html":
        raise ValueError(f"the report is a web page, so {args.report} must end in .html")
    outputs = [*args.output, *filter(None, [args.report])]
    for path in outputs:
        check_suffix(path)
        check_writable(Path(path))
        check_replaceable(path, args)
    if ":" in args.methods:
        sys.path.append(os.getcwd())  # as `python -m fastta` would have it

    results = evaluate(
        [*args.data, *args.suites],
        args.methods,
        options=_sweep(args),
        store=store_folder(args) or False,
        **{name: getattr(args, name) for name in PASSED_ON},
    )
    results.settings["command"] = shlex.join(["fastta", *args.argv])
    try:
        for path in outputs:
            results.save(path)
    finally:
        print(results)
    unreadable = any(data.get("unreadable") for data in results.settings["data"].values())
    return Status.SOME_IMAGES_FAILED if unreadable else Status.OK


def _sweep(args: argparse.Namespace) -> dict[str, list[Any]]:
    sweep: dict[str, list[Any]] = {"views": [args.views]} if args.views else {}
    for name, values in args.settings:
        sweep.setdefault(name, []).extend(values)
    return sweep
