"""`fastta classify`: images in, a row of predictions for each."""

import argparse

from fastta.cli.arguments import (
    add_model_arguments,
    add_set_argument,
    add_store_arguments,
    at_least,
)
from fastta.methods.registry import METHOD_NAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH... --classes LIST [options]"
    parser.epilog = "Exit status: 0 done, 1 failed, 2 bad usage, 3 some images could not be read."
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="images, folders, or - for paths on standard input"
    )
    parser.add_argument("--list", metavar="FILE", help="a text file with a path on each line")
    parser.add_argument(
        "--classes",
        metavar="LIST",
        help="cat,dog,fox; a text or JSON file; a folder with a folder for each class; or imagenet",
    )
    _add_method_arguments(parser.add_argument_group("adaptation"))
    _add_output_arguments(parser.add_argument_group("output"))
    add_model_arguments(parser)
    add_store_arguments(parser)
    parser.set_defaults(model=None, precision=None)  # left out, they come from --state


def _add_method_arguments(group: "argparse._ArgumentGroup") -> None:
    group.add_argument("--method", choices=METHOD_NAMES, help="(default: rose)")
    add_set_argument(group, "an option of the method, such as alpha=2; can be repeated")
    group.add_argument(
        "--views",
        type=at_least(1),
        metavar="N",
        help="crops of each image to encode (default: 64 for rta and tpt, otherwise 1)",
    )
    group.add_argument(
        "--backend",
        default="auto",
        choices=["auto", "native", "torch"],
        help="what runs the cache: fused kernels or plain PyTorch (default: %(default)s)",
    )
    group.add_argument(
        "--seed", type=at_least(0), default=0, metavar="N", help="of the shuffle (default: 0)"
    )
    group.add_argument(
        "--keep-order", action="store_true", help="adapt in the order given, not in a shuffle"
    )
    group.add_argument("--state", metavar="FILE", help="resume from this file, and save to it")
    group.add_argument("--examples", metavar="DIR", help="labelled examples, a folder a class")
    threshold = group.add_mutually_exclusive_group()
    threshold.add_argument(
        "--min-similarity",
        type=float,
        metavar="X",
        help="an image less similar than this to every class gets no label; -1 turns it off",
    )
    threshold.add_argument(
        "--calibrate",
        metavar="DIR",
        help="set --min-similarity from about 20 images that do belong to the classes",
    )


def _add_output_arguments(group: "argparse._ArgumentGroup") -> None:
    group.add_argument("-o", "--output", metavar="FILE", help="(default: standard output)")
    group.add_argument(
        "--format", choices=["csv", "jsonl"], help="(default: jsonl for FILE.jsonl, otherwise csv)"
    )
    group.add_argument(
        "--top-k",
        type=at_least(0),
        default=3,
        metavar="K",
        help="how many of the likeliest classes to list (default: %(default)s)",
    )
    group.add_argument(
        "--histogram", action="store_true", help="show the similarities, to choose a threshold by"
    )
    group.add_argument(
        "--sort-into", metavar="DIR", help="link each image into a folder named for its class"
    )
    group.add_argument("--copy", action="store_true", help="with --sort-into: copy, not link")


def run(args: argparse.Namespace) -> int:
    from fastta.cli.classify.inputs import check_destinations, gather_images

    for name in ("list", "examples", "calibrate", "sort_into"):
        if getattr(args, name) == "":  # as from a shell variable that is not set
            raise ValueError(f"--{name.replace('_', '-')} was given an empty name")
    if args.copy and not args.sort_into:
        raise ValueError("--copy needs --sort-into DIR")
    images = gather_images(args)
    check_destinations(args, images if isinstance(images, list) else [])

    from fastta.cli.classify.job import Job  # brings torch, so mistakes above are reported at once

    return Job(args, images).run()
