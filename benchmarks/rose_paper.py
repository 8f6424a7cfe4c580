"""Runs one of the experiments on ROSE's paper, and writes its figures as a CSV file.

    python benchmarks/rose_paper.py EXPERIMENT FEATURES... --output results/rose-EXPERIMENT.csv

FEATURES are files from `fastta embed`, or folders of them. docs/reproducing.md says how to make
them. Each row holds one method's top-1 in each order, on one data set with one model.
"""

import argparse
import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from rose_readings import Reading

import fastta
from fastta import RoseCache
from fastta.evaluation.datasets import Source, find_sources

Options = dict[str, Any]
Methods = dict[str, Any]  # the others are compared with the first

ABLATIONS: list[Options] = [
    {"n_noise": 0},
    {"completion": "none"},
    {"completion": "text"},
    {"eta": 0},
    {"refinement": "gradient"},
    *({"eviction": policy} for policy in ("similarity", "random", "fifo", "lru")),
]
ALPHAS = (1, 3, 5, 10)  # those of the paper's Table 9
READINGS_BY_OPTION: list[Options] = [
    {"sigma": 0.05},
    {"sigma": 0.1},
    {"update_first": False},
    {"beta": 1},
    {"beta": 10},
]
OTHER_READINGS: list[Options] = [
    {"weakest": "entropy"},
    {"weakest": "instability"},
    {"clip_term": "probabilities"},
    {"clip_term": "probabilities", "cache_term": "softmax"},
    {"cache_term": "share"},
    {"cache_term": "mean"},
    {"graph": "scaled"},
    {"graph": "columns"},
]


def variants(maker: Callable[..., Any], values: Options, changes: list[Options]) -> Methods:
    def label(change: Options) -> str:
        return " ".join(f"{name}={value}".lower() for name, value in change.items())

    return {label(change): partial(maker, **values | change) for change in changes}


def table(values: Options) -> Methods:
    alphas = variants(RoseCache.paper, values, [{"alpha": alpha} for alpha in ALPHAS])
    return {name: name for name in ("zero-shot", "tda", "rose-paper", "rose")} | alphas


def ablations(values: Options) -> Methods:
    return {"rose-paper": "rose-paper"} | variants(RoseCache.paper, values, ABLATIONS)


def readings(values: Options) -> Methods:
    return {
        "rose-paper": "rose-paper",
        **variants(RoseCache.paper, values, READINGS_BY_OPTION),
        **variants(Reading, values, OTHER_READINGS),
    }


EXPERIMENTS = {experiment.__name__: experiment for experiment in (table, ablations, readings)}


def rows_of(source: Source, experiment: str, seeds: int) -> Iterator[dict[str, Any]]:
    """`margin` is half the paired 95% interval of the difference from the first method."""
    values = source.settings.values.get("rose-paper", {}) if source.settings else {}
    methods = EXPERIMENTS[experiment](values)
    results = fastta.evaluate(source.place, methods, seeds=seeds)
    (data,) = results.settings["data"].values()
    for row in results.rows:
        (paired,) = results.compare(row["method"], next(iter(methods)))
        runs = [run for run in results.runs if run["method"] == row["method"]]
        rate = row["replacement_rate"]
        yield {
            "model": data["model"],
            "data": source.benchmark or source.name,
            "whole": source.official,
            "images": data["images"],
            "classes": data["classes"],
            "method": row["method"],
            **{f"top1_{run['seed']}": round(run["top1"], 3) for run in runs},
            "margin": round(paired["high"] - paired["difference"], 3),
            "replacements": None if rate is None else round(rate * data["images"] / 100, 1),
        }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("features", nargs="+")
    parser.add_argument("--seeds", type=int, default=5, help="orders of each set")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args(arguments)

    sources = find_sources(args.features, root=None, severity=5, classes=None)
    rows = [row for source in sources for row in rows_of(source, args.experiment, args.seeds)]
    with args.output.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
