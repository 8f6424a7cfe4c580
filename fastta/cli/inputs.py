"""Which images a command reads, and the check that its output destroys none of its inputs."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fastta.cli.overwriting import Source, check_replaceable
from fastta.core.locks import sole_writer
from fastta.sources.images import EXTENSIONS, find_images
from fastta.sources.path_list import STANDARD_INPUT, listed_paths


@contextmanager
def checked_inputs(
    args: argparse.Namespace,
) -> Iterator[tuple[list[Path] | Iterator[Path], Counter[str]]]:
    """The images and the kinds of file passed over, while our outputs are locked."""
    for name in ("list", "examples", "calibrate", "sort_into"):
        if getattr(args, name, None) == "":  # as from a shell variable that is not set
            raise ValueError(f"--{name.replace('_', '-')} was given an empty name")
    if args.copy and not args.sort_into:
        raise ValueError("--copy needs --sort-into DIR")
    passed_over: Counter[str] = Counter()
    images = gather_images(args, passed_over)
    check_destinations(args, images if isinstance(images, list) else [])
    with ExitStack() as locks:
        for path in (getattr(args, "state", None), args.output):
            if path not in (None, "-", "/dev/stdout"):
                locks.enter_context(sole_writer(path))
        yield images, passed_over


def images_in(path: str, flag: str) -> list[Path]:
    images = list(find_images([path])) if os.path.isdir(path) else []
    if not images:
        raise ValueError(f"{flag} needs a folder of images, and {path} is not one")
    return images


def gather_images(
    args: argparse.Namespace, passed_over: Counter[str]
) -> list[Path] | Iterator[Path]:
    """A list of images, or an iterator if their paths come from a feed that may never end."""
    named = [path for path in args.paths if path != STANDARD_INPUT]
    lists = [STANDARD_INPUT] * (len(named) < len(args.paths)) + [args.list] * bool(args.list)
    if not named and not lists:
        raise ValueError("name images or folders, or give --list FILE, or - for standard input")
    for path in named:
        # A missing image gets a row. Anything else is a typo, or the rest of a list with a space.
        if not os.path.lexists(path) and Path(path).suffix.lower() not in EXTENSIONS:
            hint = ": put quotes around a class list that has spaces" if "," in path else ""
            raise ValueError(f"{path} does not exist{hint}")

    def listed() -> Iterator[str]:
        yield from named
        for name in lists:
            yield from listed_paths(name)

    images = _outside(args.sort_into, listed(), passed_over)
    if any(name == STANDARD_INPUT or Path(name).is_fifo() for name in lists):
        return images
    found = list(images)
    if not found:
        raise ValueError(f"there are no images in {', '.join(named + lists)}")
    if not any(map(os.path.lexists, found)):
        others = f", nor do the other {len(found) - 1:,} paths" if len(found) > 1 else ""
        raise ValueError(f"{found[0]} does not exist{others}")
    return found


def _outside(
    sorted_folder: str | None, paths: Iterable[str], passed_over: Counter[str]
) -> Iterator[Path]:
    """The images under `paths`, without an earlier run's sorted copies that lie among them."""
    for path in paths:
        copies = None
        if sorted_folder and os.path.isdir(path):
            folder, target = Path(path).resolve(), Path(sorted_folder).resolve()
            if folder in target.parents:
                copies = Path(path) / target.relative_to(folder)
        yield from (
            image for image in find_images([path], passed_over) if copies not in image.parents
        )


def check_file_name(flag: str, name: str) -> None:
    if os.path.isdir(name) or not name:
        raise ValueError(f"{flag} needs a file, and {name!r} is a folder")
    if not Path(name).parent.is_dir():
        raise ValueError(f"{flag} {name}: the folder {Path(name).parent} does not exist")
    if Path(name).suffix.lower() in EXTENSIONS:
        raise ValueError(f"{flag} {name} is named like an image: choose another name")


def check_destinations(args: argparse.Namespace, images: Iterable[Path]) -> None:
    """Refuse, before any work, an output or a state file that can't or must not be written."""
    if args.sort_into and os.path.exists(args.sort_into) and not os.path.isdir(args.sort_into):
        raise ValueError(f"--sort-into needs a folder, and {args.sort_into} is a file")
    state = getattr(args, "state", None)
    for flag, name in (("--output", args.output), ("--state", state)):
        if name is not None:
            check_file_name(flag, name)
    if args.output is None:
        return
    if state and Path(state).resolve() == Path(args.output).resolve():
        raise ValueError("--output and --state name the same file")
    if state and Path(f"{state}.rows").resolve() == Path(args.output).resolve():
        raise ValueError(f"--state keeps its own rows in {args.output}: choose another --output")
    inputs: list[Source] = [*args.paths, *filter(None, [args.list, state]), *images]
    if STANDARD_INPUT in (*args.paths, args.list):
        inputs.append(sys.stdin.fileno())
    check_replaceable(args.output, args, inputs)
