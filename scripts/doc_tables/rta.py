"""The tables of docs/rta.md, from rows that benchmarks/papers.py wrote."""

import math
import statistics
from typing import NamedTuple

from scripts.doc_tables import Table, read_results, signed

Run = dict[str, str]

# A method's name in the paper, and its top-1 on Pets in Table 2 of RTA's supplement.
_PAPER = {
    "zero-shot": ("zero-shot", 86.92),
    "tpt": ("TPT", 87.79),
    "rta-paper fusion=avg": ("RTA-AVG", 88.25),
    "rta-paper": ("RTA-DS", 89.83),
    "rta-paper fusion=avg mix=1": ("RTA-AVG without its cache", None),
    "rta-paper mix=1": ("RTA-DS without its cache", None),
    "zero-shot views=64": ("the surest views, pooled", None),
    "mta": ("MTA", None),
    "rta": ("fastta's default", None),
}
_MODELS = {"ViT-B-16": "CLIP", "google/siglip-base-patch16-224": "SigLIP"}
_DEFAULT_AND_PARTS = ("rta", "rta lr=0", "rta lr=0 pool=true")


class Sample(NamedTuple):
    model: str
    photos: str
    use: str  # "choose" for the photos on which the default was chosen, or else "check"
    size: int


def pets() -> Table:
    runs = next(runs for sample, runs in _samples().items() if sample.photos == "pets")
    plain, published_plain = runs["zero-shot"], _PAPER["zero-shot"][1] or 0
    head = ["Method", "In fastta", "Views", "Top-1 %", "Gain", "Paper's top-1 %", "Paper's gain"]
    rows = [head]
    for method, (name, published) in _PAPER.items():
        run = runs[method]
        ours = [run["views"], _top_1(run), "" if run is plain else _gain(run, plain)]
        theirs = ["", ""]
        if published:
            theirs = [f"{published}", "" if run is plain else signed(published - published_plain)]
        rows.append(
            [name, f"`{method.replace('views=64', 'views=' + run['views'])}`", *ours, *theirs]
        )
    return rows


def default() -> Table:
    parts = [f"`{method}`" for method in _DEFAULT_AND_PARTS]
    rows = [["Model", "Set", "Used to", "Photos", "Zero-shot %", *parts]]
    for (model, photos, use, count), runs in _samples().items():
        plain = runs["zero-shot"]
        gains = [_gain(runs[name], plain) if name in runs else "" for name in _DEFAULT_AND_PARTS]
        rows.append([_MODELS.get(model, model), photos, use, str(count), _top_1(plain), *gains])
    return rows


def siglip() -> Table:
    plain, *others = read_results("rta-siglip-h200")
    rows = [
        ["Method", "clothing", "eurosat", "Mean gain", "Calibration error %"],
        ["zero-shot (top-1 %)", plain["clothing"], plain["eurosat"], "", plain["ece"]],
    ]
    for run in others:
        gains = [
            f"{signed(float(run[column]), 1)} ± {run[f'{column}_margin']}"
            for column in ("clothing", "eurosat", "mean")
        ]
        rows.append([f"`{run['method']}`", *gains, run["ece"]])
    return rows


def _samples() -> dict[Sample, dict[str, Run]]:
    """The runs on the same photos, by method."""
    samples: dict[Sample, dict[str, Run]] = {}
    for run in read_results("rta"):
        sample = Sample(run["model"], run["photos"], run["use"], len(run["right"]))
        samples.setdefault(sample, {})[run["method"]] = run
    return samples


def _top_1(run: Run) -> str:
    return f"{100 * run['right'].count('1') / len(run['right']):.1f}"


def _gain(run: Run, plain: Run) -> str:
    """Points gained on the same photos, with the 95% margin."""
    pairs = zip(run["right"], plain["right"], strict=True)
    changes = [100 * (int(ours) - int(theirs)) for ours, theirs in pairs]
    margin = 1.96 * statistics.stdev(changes) / math.sqrt(len(changes))
    return f"{signed(statistics.mean(changes), 1)} ± {margin:.1f}"
