"""Arguments that several subcommands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

WORDS = {"true": True, "false": False, "null": None}
FREE_TEXT = ("prompt", "context")  # options in whose value a comma parts nothing


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds args.model, .pretrained, .device, .precision, .templates, .batch_size and .workers."""
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model",
        default="ViT-B-16",
        help="an open_clip model, hf-hub:NAME or local-dir:FOLDER (default: ViT-B-16)",
    )
    group.add_argument(
        "--pretrained", help="an open_clip tag or a checkpoint file (default: openai)"
    )
    group.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the best there is)")
    group.add_argument(
        "--precision",
        default="auto",
        choices=["auto", "fp32", "fp16", "bf16"],
        help="of the image encoder (default: fp16 on CUDA, otherwise fp32)",
    )
    group.add_argument(
        "--template",
        action="append",
        dest="templates",
        metavar="TEXT",
        help="a prompt with {} for the class name, a file of them, imagenet-7 or imagenet-80; "
        "repeat it for an ensemble (default: 'a photo of a {}.')",
    )
    group.add_argument(
        "--batch-size", type=at_least(1), metavar="N", help="images to encode at once"
    )
    group.add_argument(
        "--workers", type=at_least(1), metavar="N", help="threads that decode images"
    )


def add_store_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds args.store and args.no_store, for `store_folder`."""
    group = parser.add_argument_group("stored features").add_mutually_exclusive_group()
    group.add_argument(
        "--store",
        metavar="DIR",
        help="where features are kept for next time (default: $FASTTA_STORE, or your cache folder)",
    )
    group.add_argument("--no-store", action="store_true", help="neither keep nor reuse features")


def store_folder(args: argparse.Namespace) -> Path | None:
    from fastta.sources.store import default_folder

    return None if args.no_store else Path(args.store or default_folder())


def add_set_argument(parser: "argparse._ActionsContainer", help: str) -> None:
    """Adds args.settings: a list of (name, values), where `--set alpha=1,3` has two values."""
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=parse_setting,
        dest="settings",
        metavar="NAME=VALUE",
        help=help,
    )


def parse_setting(text: str) -> tuple[str, list[Any]]:
    name, _, values = (part.strip() for part in text.partition("="))
    if not name or not values:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, such as alpha=2, not {text!r}")
    if name in FREE_TEXT:
        return name, [values]
    return name.replace("-", "_"), [parse_value(value.strip()) for value in values.split(",")]


def parse_value(text: str) -> Any:
    """A number, true, false or null where the text spells one, and otherwise the text."""
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return WORDS.get(text.lower(), text)


def at_least(lowest: int) -> Callable[[str], int]:
    """An argument type: a whole number that is not below `lowest`."""

    def whole_number(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"expected a whole number from {lowest}, not {text!r}")
        return int(text)

    return whole_number
