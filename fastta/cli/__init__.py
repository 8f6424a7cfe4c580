"""The `fastta` command. Nothing here imports torch until a subcommand runs."""

import argparse
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from fastta import __version__
from fastta.cli.console import Status, say, saying_slow_steps
from fastta.core.words import describe

# Each is a module of this package with `add_arguments(parser)` and `run(args) -> int`.
SUBCOMMANDS = {
    "demo": "try the methods on a toy model, with no network or data",
    "label": "label a whole folder at once, each image with the help of the others",
    "tag": "find the photos that show something, or give each the tags that apply",
    "review": "correct and check a folder's labels or tags on a page in your browser",
    "classify": "label a stream of images, and adapt to them along the way",
    "serve": "classify and adapt behind HTTP",
    "export": "write a taught classifier as an ONNX file, which runs without torch",
    "eval": "measure methods on labelled images or features",
    "embed": "write the features of images to a file",
    "store": "show, limit or clear the features that are kept for next time",
    "doctor": "describe this installation, and check its kernels on each device",
}
# Their time goes to encoding. Others take many small steps, which spinning threads start sooner.
_LONG_JOBS = ("label", "tag", "review", "classify", "embed")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    args = build_parser().parse_args(argv)
    args.argv = list(sys.argv[1:] if argv is None else argv)
    if args.subcommand in _LONG_JOBS and "torch" not in sys.modules:  # OpenMP reads it only once
        # Spinning threads wait for each other's turn on a core, and two such jobs then crawl.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output is UTF-8 on every platform, and keeps the bytes of odd file names.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        with _termination_as_interrupt(), saying_slow_steps(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"fastta: warning: {message}")
            # Pillow warns about metadata and sizes of images that it goes on to read well.
            warnings.filterwarnings("ignore", module=r"PIL\.")
            import_module("fastta.cli.refusals").refuse_bad_files(args)  # --help needs no NumPy
            status = import_module(f"fastta.cli.{args.subcommand}").run(args)
            sys.stdout.flush()
            return status
    except KeyboardInterrupt:
        say("fastta: interrupted")
        return Status.INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output at exit, which would fail in the same way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Status.CLOSED_PIPE
    except (ValueError, TypeError, OSError, MemoryError, RuntimeError, ImportError) as error:
        if os.environ.get("FASTTA_TRACEBACK"):
            raise
        say(f"fastta: error: {describe(error)}")
        return Status.FAILED


def build_parser() -> argparse.ArgumentParser:
    # Abbreviated flags would stop working whenever a new flag shares their beginning.
    parser = argparse.ArgumentParser(
        prog="fastta", description="Test-time adaptation for CLIP.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"fastta {__version__}")
    subparsers = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    for name, summary in SUBCOMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            allow_abbrev=False,
        )
        import_module(f"fastta.cli.{name}").add_arguments(subparser)
    return parser


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """A service manager's SIGTERM then ends a run as Ctrl-C does, with its work saved."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
