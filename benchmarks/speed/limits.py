"""Decoding alone and the models alone. On a GPU they overlap, so the slower one limits a job."""

import argparse
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torch import Tensor

from fastta.io.images import opened_image
from fastta.jobs.setup import Setup
from speed.clock import Row, seconds

WARM_UP_BATCHES = 3  # the second is captured as a CUDA graph


def run(args: argparse.Namespace, paths: Sequence[Path]) -> Iterator[Row]:
    setup = Setup(**args.models)
    pipeline, device = setup.pipeline(), setup.main.device
    encoders = [encoder for encoder in (setup.main, setup.aux) if encoder]

    def decode(path: Path) -> list[Tensor]:
        with opened_image(path, min_side=pipeline._min_side) as image:
            return [encoder.prepare(image) for encoder in encoders]

    def decode_all() -> None:
        with ThreadPoolExecutor(pipeline.workers) as pool:
            for _ in pool.map(decode, paths):
                pass

    batch = [decode(path) for path in paths[: pipeline.batch_size]]
    batches = len(paths) // len(batch)

    def encode(count: int) -> None:
        for _ in range(count):
            for encoder, pixels in zip(encoders, zip(*batch, strict=True), strict=True):
                encoder.encode_images(list(pixels))

    encode(WARM_UP_BATCHES)
    rates = {
        f"decoding, on {pipeline.workers} threads": len(paths) / seconds(decode_all, device),
        "the models": batches * len(batch) / seconds(lambda: encode(batches), device),
    }
    for part, rate in rates.items():
        limits = "yes" if rate == min(rates.values()) else "no"
        yield {"alone": part, "images a second": rate, "is the slower": limits}
