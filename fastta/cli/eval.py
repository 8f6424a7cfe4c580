"""`fastta eval`: labelled data in, tables and a report out."""

import argparse
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fastta.cli.arguments import (
    add_model_arguments,
    add_overwrite_argument,
    add_set_argument,
    at_least,
    chosen_models,
    find_methods_here,
)
from fastta.cli.console import Status
from fastta.cli.data import add_data_arguments
from fastta.io.outputs import LossCheck, Output, claim_output
from fastta.io.outputs.seals import unless_sealed
from fastta.jobs import defaults
from fastta.methods.registry import PRESETS

PASSED_ON = ("seeds", "streams", "mix_in", "examples", "root", "severity", "classes", "templates")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser, "a folder with a folder a class, a feature file, or a data set")
    group = parser.add_argument_group("methods and streams")
    group.add_argument(
        "--methods",
        default="zero-shot,tda,rose,gaussian",
        metavar="A,B",
        help=f"of {', '.join(PRESETS)} and module:Class (default: %(default)s)",
    )
    add_set_argument(group, "an option of the methods that have it; NAME=A,B,C sweeps it")
    group.add_argument("--views", type=at_least(1), metavar="N", help="the same as --set views=N")
    group.add_argument(
        "--seeds", type=at_least(1), default=3, metavar="N", help="orders to run (default: 3)"
    )
    group.add_argument(
        "--streams",
        metavar="A,B",
        help="of shuffled (the default), given, sorted, subset:0.2, classes:10, "
        "long-tailed:100, first:300, one-class, dominant:0.9, pair:99, one-then-all:3000, switch, "
        "bursts:10 and mixed; add +repeats to draw with repeats",
    )
    group.add_argument(
        "--mix-in", metavar="DATA", help="images of no class, for the stream called mixed"
    )
    group.add_argument(
        "--examples", metavar="DATA", help="labelled examples, which the methods are taught first"
    )
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="write the results to a .json, .csv, .md or .tex file; may be repeated",
    )
    group.add_argument("--report", metavar="FILE", help="write the report to an .html file")
    group.add_argument(
        "--predictions", metavar="FILE", help="write each image's prediction to a .csv file"
    )
    group.add_argument(
        "--compare",
        nargs=2,
        action="append",
        default=[],
        metavar=("A", "B"),
        help="A's top-1 minus B's, with a paired 95%% interval; may be repeated",
    )
    add_overwrite_argument(group)
    add_model_arguments(parser, defaults.PAPERS_MODEL, precision="faithful")


def run(args: argparse.Namespace) -> int:
    from fastta.evaluation.files import check_suffix, unless_predictions

    if args.report and check_suffix(args.report) != ".html":
        raise ValueError(f"the report is a web page, so {args.report} must end in .html")
    if args.predictions and Path(args.predictions).suffix.lower() != ".csv":
        raise ValueError(f"the predictions are a table, so {args.predictions} must end in .csv")
    outputs = list(dict.fromkeys([*args.output, *filter(None, [args.report])]))
    if args.predictions in outputs:
        raise ValueError("--output and --predictions name the same file")
    methods = [name.strip() for name in args.methods.split(",")]
    for name in (name for pair in args.compare for name in pair):
        if name.partition(" ")[0] not in (
            *methods,
            *(PRESETS[m].untuned for m in methods if m in PRESETS),
        ):
            raise ValueError(f"--compare names {name!r}, which is not among --methods")
    for path in outputs:
        check_suffix(path)
    with ExitStack() as claims:

        def claim(path: str, loss: LossCheck) -> Output:
            return claims.enter_context(claim_output(path, loss, overwrite=args.overwrite))

        tables = [claim(path, unless_sealed) for path in outputs]
        predictions = claim(args.predictions, unless_predictions) if args.predictions else None
        return _evaluate(args, tables, predictions)


def _evaluate(args: argparse.Namespace, tables: list[Output], predictions: Output | None) -> int:
    from fastta.evaluation import evaluate

    find_methods_here(args.methods)
    results = evaluate(
        [*args.data, *args.suites],
        args.methods,
        options=_sweep(args),
        **chosen_models(args),
        **{name: getattr(args, name) for name in PASSED_ON},
    )
    results.settings["command"] = shlex.join(["fastta", *args.argv])
    with ExitStack() as endings:  # each is done, last first, even if another fails
        endings.callback(print, results)
        for output in tables:
            endings.callback(results._write, output)
        if predictions:
            endings.callback(results._write_predictions, predictions)
        for first, second in args.compare:
            results.compare(first, second)
    unreadable = any(data.get("unreadable") for data in results.settings["data"].values())
    return Status.SOME_IMAGES_FAILED if unreadable else Status.OK


def _sweep(args: argparse.Namespace) -> dict[str, list[Any]]:
    sweep: dict[str, list[Any]] = {"views": [args.views]} if args.views else {}
    for name, values in args.settings:
        sweep.setdefault(name, []).extend(values)
    return sweep
