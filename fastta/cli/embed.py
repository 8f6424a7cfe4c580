"""`fastta embed`: images in, a feature file for each data set out."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from fastta.cli.arguments import (
    add_model_arguments,
    add_store_arguments,
    at_least,
    chosen_store,
)
from fastta.cli.console import Status, say
from fastta.cli.data import add_data_arguments, check_writable
from fastta.cli.overwriting import check_replaceable
from fastta.core.locks import sole_writer

SUFFIX = ".safetensors"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(
        parser, "a folder of images, with or without a folder a class, or a data set"
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="PATH",
        help=f"a {SUFFIX} file, or a folder that gets one for each data set",
    )
    group = parser.add_argument_group("pooled views")
    group.add_argument(
        "--views",
        type=at_least(1),
        metavar="N",
        help="also write the mean of the most confident of N views (default: 1, and 64 for "
        "ImageNet-A, -R, -V2 and -Sketch)",
    )
    group.add_argument(
        "--augmix",
        action=argparse.BooleanOptionalAction,
        help="mix the views with AugMix (default: on those four data sets only)",
    )
    add_model_arguments(parser)
    add_store_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from fastta.encoders.models import Models
    from fastta.encoders.sharing import joined_team, own_device
    from fastta.evaluation.datasets import find_sources
    from fastta.evaluation.embedding import choose_views, embed
    from fastta.evaluation.feeds import warn_of_unreadable
    from fastta.sources.features import write_features

    sources = find_sources([*args.data, *args.suites], args.root, args.severity, args.classes)
    views = [choose_views(source, args.views, args.augmix) for source in sources]
    status = Status.OK
    with joined_team() as team, ExitStack() as locks:
        paths = _output_paths(args.output, [source.name for source in sources], team.rank == 0)
        for path in paths:
            check_replaceable(path, args, kind="features")
            if team.rank == 0:
                locks.enter_context(sole_writer(path))
        names = (args.model, args.pretrained, args.aux_model)
        running = (args.precision, args.batch_size, args.workers)
        models = Models(*names, own_device(args.device), *running, chosen_store(args))
        for source, each, path in zip(sources, views, paths, strict=True):
            features = embed(source, models, source.templates(args.templates), each, team)
            if features is not None:
                write_features(path, features)
                warn_of_unreadable(features.origin["unreadable"])
                say(f"{path}: the features of {len(features.image):,} images")
                status = Status.SOME_IMAGES_FAILED if features.origin["unreadable"] else status
    return status


def _output_paths(output: Path, names: list[str], writes: bool) -> list[Path]:
    if output.suffix.lower() == SUFFIX:
        if len(names) > 1:
            raise ValueError(f"{len(names)} data sets need a folder, not the one file {output}")
        paths = [output]
    elif output.suffix.lower() in (".npz", ".npy", ".pt") and not output.is_dir():
        raise ValueError(f"feature files are written as {SUFFIX}, not as {output.suffix}")
    else:
        paths = [output / f"{name.replace('/', '-')}{SUFFIX}" for name in names]
    if writes:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        check_writable(paths[0])
    return paths
