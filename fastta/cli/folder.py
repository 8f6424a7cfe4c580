"""What `label`, `tag` and `review` share: their photos, and running a job on them."""

import argparse
import os
from collections.abc import Generator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from fastta.cli.arguments import chosen_models
from fastta.cli.console import counting_bar

if TYPE_CHECKING:
    from fastta.io.labels import Photos
    from fastta.jobs.folder.job import FolderJob, Result
    from fastta.jobs.setup import OnProgress


def photos_of(args: argparse.Namespace, images: list[Path]) -> "Photos":
    """They open no file that the store knows."""
    from fastta.io.labels import Photos
    from fastta.io.store import chosen_folder
    from fastta.io.store_keys import FileKeys

    return Photos(images, FileKeys(chosen_folder(chosen_models(args)["store"])))


def only_encodes() -> bool:
    """Under torchrun, the first process does all the rest."""
    return os.environ.get("RANK", "0") != "0"


def run_job(args: argparse.Namespace, job: "FolderJob[Result]") -> "Result":
    with nullcontext() if only_encodes() else counting_bar() as advance:
        return job.run(advance, distributed=True, **chosen_models(args))


def run_in_parts(
    args: argparse.Namespace, job: "FolderJob[Result]", progress: "OnProgress | None"
) -> Generator["Result", None, None]:
    yield from job.parts(job.setup(**chosen_models(args)), progress)
