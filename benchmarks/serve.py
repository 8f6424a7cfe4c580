"""`fastta serve` under load, beside `fastta classify` on the same images.

    python benchmarks/serve.py rate PHOTOS --model MODEL   # images a second, in interleaved rounds
    python benchmarks/serve.py soak --requests 100000      # the toy model: crossed answers, memory

Both sides run `gaussian`, and neither is timed while it loads its model.
"""

import argparse
import io
import itertools
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil
from speed.report import print_table

import fastta
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.io.images import find_images

CLIENTS = 16


@contextmanager
def server(model: str) -> Iterator[tuple[int, psutil.Process]]:
    flags = ["--classes", ",".join(CLASSES), "--model", model, "--port", "0"]
    command = [sys.executable, "-m", "fastta", "serve", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"^Serving .*:(\d+),", line) for line in process.stderr)
            yield int(next(filter(None, found))[1]), psutil.Process(process.pid)
        finally:
            process.terminate()


def post_all(port: int, images: Sequence[bytes]) -> list[dict[str, Any]]:
    """Each image in a request of its own, from clients that each wait for their last answer."""
    answers: list[dict[str, Any]] = [{}] * len(images)
    numbers = itertools.count()

    def client(_: int) -> None:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            while (number := next(numbers)) < len(images):
                connection.request("POST", "/classify", images[number])
                (answers[number],) = json.load(connection.getresponse())["predictions"]

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    return answers


def rate(photos: Path, model: str, count: int, rounds: int) -> None:
    paths = list(find_images([photos]))[:count]
    images = [path.read_bytes() for path in paths]
    classifier = fastta.Classifier(CLASSES, model=model, method="gaussian")
    with server(model) as (port, _):
        runs = {
            "classify": lambda size: list(classifier.classify(paths[:size])),
            "serve": lambda size: post_all(port, images[:size]),
        }
        seconds = dict.fromkeys(runs, 0.0)
        for run in runs.values():
            run(2)
        for name in [*runs] * rounds:
            start = time.perf_counter()
            runs[name](len(paths))
            seconds[name] += time.perf_counter() - start
    rows = [
        {"": name, "images a second": rounds * len(paths) / s, "share": seconds["classify"] / s}
        for name, s in seconds.items()
    ]
    print_table(f"{len(paths)} photos, {rounds} rounds, {CLIENTS} clients", rows)


def soak(requests: int) -> None:
    pictures = draw_pictures(100, shifted=True)[0]
    # An image's similarity does not depend on what was learned, so it tells whose answer this is.
    expected = [p.similarity for p in fastta.Classifier(CLASSES, model=MODEL).classify(pictures)]
    images = []
    for picture in pictures:
        picture.save(file := io.BytesIO(), "bmp")
        images.append(file.getvalue())
    rows, repeats = [], max(1, requests // 1000)
    with server(MODEL) as (port, process):
        for tenth in range(1, 11):
            answers = post_all(port, images * repeats)
            pairs = zip(answers, expected * repeats, strict=True)
            wrong = sum(abs(answer["similarity"] - own) > 1e-5 for answer, own in pairs)
            memory = process.memory_info().rss >> 20
            rows.append({"requests": tenth * len(answers), "crossed": wrong, "MiB": memory})
    print_table(f"The toy model, {CLIENTS} clients", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    command = commands.add_parser("rate")
    command.add_argument("photos", type=Path)
    command.add_argument("--model", default="google/siglip-base-patch16-224")
    command.add_argument("--count", type=int, default=256)
    command.add_argument("--rounds", type=int, default=3)
    commands.add_parser("soak").add_argument("--requests", type=int, default=100_000)
    args = parser.parse_args()
    if args.command == "rate":
        rate(args.photos, args.model, args.count, args.rounds)
    else:
        soak(args.requests)


if __name__ == "__main__":
    main()
