"""The tables of docs/papers.md, from what benchmarks/rose_paper.py wrote."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev

from scripts.doc_tables import ROOT, Table, read_csv, read_results, signed

VIT, RESNET = "ViT-B-16", "RN50"
MODELS = {VIT: "ViT-B/16", RESNET: "RN50"}
SETS = {
    "caltech101": "Caltech-101",
    "flowers102": "Flowers",
    "eurosat": "EuroSAT",
    "cars": "Cars",
    "dtd": "DTD",
    "pets": "Pets",
}
METHODS = ("zero-shot", "tda", "rose-paper", "rose")


@dataclass(frozen=True)
class Run:
    """One method on one data set with one model."""

    orders: list[float]  # top-1
    margin: float  # of the difference from the experiment's first method
    replacements: str
    whole: bool
    images: int

    @property
    def top1(self) -> float:
        return fmean(self.orders)


def runs_of(experiment: str, model: str) -> dict[str, dict[str, Run]]:
    """By data set, in the order of SETS, and then by method."""
    runs: dict[str, dict[str, Run]] = defaultdict(dict)
    for row in read_results(f"rose-{experiment}"):
        if row["model"] == model:
            orders = [float(value) for name, value in row.items() if name.startswith("top1_")]
            facts = (row["replacements"], row["whole"] == "True", int(row["images"]))
            runs[row["data"]][row["method"]] = Run(orders, float(row["margin"]), *facts)
    return {data: runs[data] for data in SETS if data in runs}


def published(model: str, method: str, data: str) -> float:
    rows = read_csv(ROOT / "fastta" / "evaluation" / "published.csv")
    (row,) = (row for row in rows if (row["model"], row["method"]) == (model, method))
    return float(row[data])


def name_of(data: str, runs: dict[str, Run]) -> str:
    return SETS[data] + ("" if runs["rose-paper"].whole else " (part)")


def accuracy(model: str) -> Table:
    def cell(data: str, method: str, run: Run) -> str:
        text = f"{run.top1:.2f}"
        if method != "zero-shot":
            text += f" ± {stdev(run.orders):.2f}"
        if run.whole and method != "rose":
            text += f" ({published(model, method, data):.2f})"
        return text

    sets = runs_of("table", model)
    rows = [
        [
            name_of(data, runs),
            f"{runs['rose'].images:,}",
            *(cell(data, m, runs[m]) for m in METHODS),
        ]
        for data, runs in sets.items()
    ]
    means = [fmean(runs[method].top1 for runs in sets.values()) for method in METHODS]
    head = ["data set", "photos", *(f"`{method}`" for method in METHODS)]
    return [head, *rows, ["mean", "", *(f"{mean:.2f}" for mean in means)]]


def vit_accuracy() -> Table:
    return accuracy(VIT)


def resnet_accuracy() -> Table:
    return accuracy(RESNET)


def best_of_sweep(runs: dict[str, Run]) -> float:
    """The best single run over the values of α and the orders."""
    return max(max(run.orders) for method, run in runs.items() if method.startswith("alpha="))


def differences(model: str, base: str, published_base: str) -> Table:
    """How far `rose-paper` is above `base`, for the paper and for us."""
    figures = {
        name_of(data, runs): [
            published(model, "rose-paper", data) - published(model, published_base, data),
            runs["rose-paper"].top1 - runs[base].top1,
            best_of_sweep(runs) - runs[base].top1,
        ]
        for data, runs in runs_of("table", model).items()
    }
    figures["mean"] = [fmean(column) for column in zip(*figures.values(), strict=True)]
    head = ["data set", "the paper", "ours, mean", "ours, best of 20 runs"]
    return [head, *([name, *map(signed, row)] for name, row in figures.items())]


def vit_gains() -> Table:
    return differences(VIT, "zero-shot", "rose-paper alpha=0")


def resnet_gains() -> Table:
    return differences(RESNET, "tda", "tda")


def gap() -> Table:
    def shares(data: str, runs: dict[str, Run]) -> list[float]:
        whole_gap = published(VIT, "rose-paper", data) - runs["rose-paper"].top1
        zero_shot = published(VIT, "rose-paper alpha=0", data) - runs["zero-shot"].top1
        picking = best_of_sweep(runs) - runs["rose-paper"].top1
        return [whole_gap, zero_shot, picking, whole_gap - zero_shot - picking]

    rows = [
        [SETS[data], *(f"{share:.2f}" for share in shares(data, runs))]
        for data, runs in runs_of("table", VIT).items()
        if runs["rose-paper"].whole
    ]
    return [["data set", "gap", "zero-shot", "picking the best run", "the rest"], *rows]


def mean_change(experiment: str, model: str, method: str, base: str = "rose-paper") -> str:
    """The mean over the data sets, whose independent errors add in squares."""
    sets = runs_of(experiment, model).values()
    change = fmean(runs[method].top1 - runs[base].top1 for runs in sets)
    margin = math.hypot(*(runs[method].margin for runs in sets)) / len(sets)
    return f"{signed(change)} ± {margin:.2f}"


def mean_gains() -> Table:
    rows = [
        [f"`{method}`", *(mean_change("table", model, method, "zero-shot") for model in MODELS)]
        for method in METHODS[1:]
    ]
    return [["method", *MODELS.values()], *rows]


READINGS = {
    "sigma=0.05": "σ = 0.05 on features of unit length",
    "sigma=0.1": "σ = 0.1 on features of unit length",
    "update_first=false": "answer first, then update the cache",
    "beta=1": "β = 1 on every set",
    "beta=10": "β = 10 on every set",
    "weakest=entropy": "replace the entry of highest entropy",
    "weakest=instability": "replace the least stable entry",
    "clip_term=probabilities": "CLIP's term is probabilities",
    "clip_term=probabilities cache_term=softmax": "both terms are probabilities",
    "cache_term=share": "the votes are scaled to sum to 1",
    "cache_term=mean": "a class's votes are averaged, not summed",
    "graph=scaled": "the graph is scaled to at most 1 before its softmax",
    "graph=columns": "the graph's softmax runs over columns",
}


def readings() -> Table:
    rows = [[words, mean_change("readings", VIT, method)] for method, words in READINGS.items()]
    return [["reading", "change to `rose-paper`"], *rows]


# The last figure is the change to the paper's mean over ten sets, from its Tables 3, 5 and 12.
ABLATIONS = {
    "n_noise=0": ("no stability test", 67.89 - 69.20),
    "completion=none": ("no class graph", 68.24 - 69.20),
    "eta=0": ("no refinement", 68.78 - 69.20),
    "refinement=gradient": ("refine by the true gradient", 69.49 - 69.20),
    "eviction=similarity": ("replace the nearest entry", 68.13 - 69.02),
    "eviction=random": ("replace a random entry", 67.11 - 69.02),
    "eviction=fifo": ("replace the oldest entry", 64.68 - 69.02),
    "eviction=lru": ("replace the least recently used entry", 63.21 - 69.02),
    "completion=text": ("fastta's text completion in place of the graph", None),
}


def ablations() -> Table:
    rows = [
        [
            words,
            f"`{option}`",
            mean_change("ablations", VIT, option),
            signed(theirs) if theirs else "",
        ]
        for option, (words, theirs) in ABLATIONS.items()
    ]
    return [["change", "option", "ours", "the paper"], *rows]


# From the paper's Table 14: TDA's count, and ROSE's.
REPLACEMENTS = {"caltech101": (443, 246), "flowers102": (513, 285)}


def replacements() -> Table:
    main, other = runs_of("table", VIT), runs_of("readings", VIT)

    def cells(data: str) -> list[str]:
        tda, rose = REPLACEMENTS[data]
        runs = [main[data]["tda"], main[data]["rose-paper"], other[data]["sigma=0.1"]]
        counts = zip(runs, (tda, rose, rose), strict=True)
        return [f"{float(run.replacements):.0f} ({theirs})" for run, theirs in counts]

    head = ["data set", "`tda`", "`rose-paper`", "`rose-paper` with σ = 0.1"]
    return [head, *([SETS[data], *cells(data)] for data in REPLACEMENTS)]
