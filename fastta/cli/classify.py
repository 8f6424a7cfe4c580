"""`fastta classify`: images in, a row of predictions for each."""

import argparse
import os
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastta.cli.arguments import (
    add_from_argument,
    add_image_arguments,
    add_model_arguments,
    add_output_arguments,
    add_set_argument,
    add_threshold_arguments,
    at_least,
    chosen_models,
    find_methods_here,
)
from fastta.cli.console import Status, progress_bar, say
from fastta.jobs import defaults
from fastta.methods.registry import PRESETS

if TYPE_CHECKING:
    from fastta.io.outputs import LossCheck, Output
    from fastta.jobs.stream.preparation import StreamChoices
    from fastta.jobs.stream.run import StreamRun
    from fastta.jobs.taught.restoring import TaughtFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_image_arguments(parser)
    parser.add_argument(
        "--fps", type=rate, metavar="N", help="frames to take from a video each second (default: 1)"
    )
    group = add_method_arguments(parser)
    group.add_argument(
        "--seed", type=at_least(0), default=0, metavar="N", help="of the shuffle (default: 0)"
    )
    group.add_argument(
        "--keep-order", action="store_true", help="adapt in the order given, not in a shuffle"
    )
    add_output_arguments(parser)


def add_method_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    """Adds all that `stream_choices` reads but the classes."""
    add_from_argument(parser, "answer each image alone, with")
    group = parser.add_argument_group("adaptation")
    group.add_argument(
        "--method",
        type=_method_name,
        metavar="NAME",
        help=f"{', '.join(PRESETS)} or module:Class (default: {defaults.STREAM_METHOD})",
    )
    add_set_argument(group, "an option of the method, such as alpha=2; can be repeated")
    group.add_argument(
        "--views",
        type=at_least(1),
        metavar="N",
        help="views of each image to encode (default: 16 for rta, 64 for rta-paper, tpt, c-tpt "
        "and mta, otherwise 1)",
    )
    group.add_argument(
        "--backend",
        default="auto",
        choices=["auto", "native", "torch"],
        help="what runs the cache: fused kernels or plain PyTorch (default: %(default)s)",
    )
    group.add_argument("--state", metavar="FILE", help="resume from this file, and save to it")
    group.add_argument("--examples", metavar="DIR", help="labelled examples, a folder a class")
    add_threshold_arguments(group)
    add_model_arguments(parser)
    return group


def rate(text: str) -> float:
    if not 1e-6 <= float(text) <= 1e6:
        raise ValueError(text)
    return float(text)


def _method_name(text: str) -> str:
    if text not in PRESETS and ":" not in text:
        raise argparse.ArgumentTypeError(
            f"invalid choice: {text!r} (choose from {', '.join(PRESETS)})"
        )
    return text


def _saved(args: argparse.Namespace) -> "TaughtFile | None":
    if args.start_from is None:
        return None
    from fastta.jobs.taught.restoring import TaughtFile  # brings torch

    return TaughtFile(args.start_from)


def stream_choices(
    args: argparse.Namespace, *, is_feed: bool, saved: "TaughtFile | None" = None
) -> "StreamChoices":
    """`saved` is the file of --from, if it has been read already."""
    from fastta.jobs.stream.preparation import StreamChoices

    find_methods_here(args.method)
    options: dict[str, Any] = {} if args.views is None else {"views": args.views}
    for name, values in args.settings:
        if len(values) > 1:
            raise ValueError(f"--set {name} takes one value here: `fastta eval` compares several")
        options[name] = values[0]
    threshold = args.min_similarity
    if "min_similarity" in options:
        if threshold is not None or args.calibrate:
            raise ValueError("give only one of --min-similarity, --calibrate and --set for it")
        threshold = options.pop("min_similarity")
        threshold = -1 if threshold is None else threshold
    running = chosen_models(args) | {"backend": args.backend}
    if is_feed and not args.store:  # its images seldom come again, and would crowd out others
        running["store"] = False
    names = ("classes", "templates", "method", "state", "examples", "calibrate")
    named = {name: getattr(args, name) for name in names}
    named["start_from"] = saved or _saved(args)
    return StreamChoices(options=options, running=running, min_similarity=threshold, **named)


def run(args: argparse.Namespace) -> int:
    from fastta.cli.files import chosen_destination, chosen_images, named_inputs
    from fastta.io.outputs import nothing_lost
    from fastta.io.outputs.locks import sole_writer

    passed_over: Counter[str] = Counter()
    found, destination = chosen_images(args, passed_over), chosen_destination(args)
    with ExitStack() as claims:
        if args.state is not None:
            _check_state_name(args.state, destination.file)
            claims.enter_context(sole_writer(args.state))
        # A feed has no place to resume from, so its rows are added to those of the run before.
        append = not isinstance(found, list) and os.path.exists(args.state or "")
        saved = _saved(args)
        loss = nothing_lost if append else _rows_loss_check(args, saved)
        output = claims.enter_context(destination.claim(loss, named_inputs(args)))

        from fastta.jobs.stream.run import StreamRun, footage_of  # brings torch, so it comes last

        images = footage_of(found, args.fps) or found
        choices = stream_choices(args, is_feed=not isinstance(images, list), saved=saved)
        seed = None if args.keep_order or args.start_from else args.seed
        job = StreamRun(images, choices, destination, say, seed=seed)
        return _follow(args, job, output, append, passed_over)


def _rows_loss_check(args: argparse.Namespace, saved: "TaughtFile | None") -> "LossCheck":
    from fastta.io.earlier_rows import unless_plain_rows
    from fastta.io.earlier_tag_rows import unless_answers_are_saved

    if not (saved and saved.has_tags):
        return unless_plain_rows()
    if args.histogram:
        raise ValueError(f"{saved.path} holds tags, which have no --histogram")

    from fastta.jobs.taught.tags_file import TaughtTags

    return unless_answers_are_saved(TaughtTags.of(saved.record).answers_for)


def _check_state_name(state: str, output: str | None) -> None:
    from fastta.jobs.destination import check_file_name

    check_file_name("--state", state)
    if output and Path(state).resolve() == Path(output).resolve():
        raise ValueError("--output and --state name the same file")
    if output and Path(f"{state}.rows").resolve() == Path(output).resolve():
        raise ValueError(f"--state keeps its own rows in {output}: choose another --output")


def _follow(
    args: argparse.Namespace,
    job: "StreamRun",
    output: "Output | None",
    append: bool,
    passed_over: Counter[str],
) -> int:
    from fastta.cli.summary import Summary, TagSummary
    from fastta.jobs.stream.classifier import Classifier
    from fastta.jobs.taught.tagger import TaughtTagger

    started, classifier = time.monotonic(), job.classifier
    has_tags = isinstance(classifier, TaughtTagger)
    summary = TagSummary(passed_over, classifier.classes) if has_tags else Summary(passed_over)
    summary.add(job.finished_rows())
    with progress_bar(job.total, initial=summary.rows) as bar:

        def count(rows: list[dict[str, Any]]) -> None:
            summary.add(rows)
            bar.update(len(rows))

        job.run(output, count, append=append)

    method = args.start_from
    if isinstance(classifier, Classifier):
        backend = getattr(classifier.cache, "backend", None)
        where = f"{backend} back end, {classifier.device}" if backend else classifier.device
        method = f"{classifier.method} ({where})"
    how = f"with {method} in {time.monotonic() - started:.1f} s"
    if isinstance(summary, TagSummary):
        lines = summary.lines(how, classifier.route)
    else:
        lines = summary.histogram() if args.histogram else []
        how = f"into {len(classifier.classes):,} classes {how}"
        lines += summary.lines("Classified", how, classifier.route, classifier.min_similarity)
    if not isinstance(classifier, Classifier):
        lines += [f"fastta: warning: {classifier.warning}"] if classifier.warning else []
    elif job.total and args.method is None and args.state is None:
        lines.append("For a whole folder, fastta label is more accurate.")
    say("\n".join(lines))
    return Status.SOME_IMAGES_FAILED if summary.failed else Status.OK
