"""Two models on the same photos, by what each of fastta's jobs makes of them.

    python benchmarks/compare_models.py SETS... [--models FIRST SECOND] [--output FILE]

Each of SETS is a folder with a folder for each class. Figures are the percentage of photos that are
labelled rightly. A difference is the second model's figure minus the first's, with the half-width
of its paired 95% interval.
"""

import argparse
import csv
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import torch
from scipy.special import stdtrit
from speed.report import Row, print_table
from torch import Tensor

from fastta import Collection, GaussianCache
from fastta.evaluation.layouts import read_folder
from fastta.jobs import defaults
from fastta.jobs.setup import Setup
from fastta.models.encoder import DEFAULT_TEMPLATES

MODELS = ("google/siglip-base-patch16-224", "google/siglip2-base-patch16-224")
ROUNDS, QUESTIONS, ORDERS = 3, 10, 5

Marks = dict[str, Tensor]  # by job: 100 for each photo that is right, and 0 for one that is wrong


def marks_of(setup: Setup, folder: Path) -> Marks:
    images = read_folder(folder)
    encoded, truth = setup.encode_all(images.paths), torch.tensor(images.labels)
    if error := next(filter(None, encoded.errors), None):
        raise ValueError(f"a photo in {folder} can't be read: {error}")
    features, scale = encoded.features, setup.main.logit_scale
    text = setup.prompts(images.classes, DEFAULT_TEMPLATES).text.cpu()
    collection = Collection(
        features, text, aux=encoded.aux, logit_scale=scale, min_similarity="auto"
    )

    def labelled_rightly() -> Tensor:
        return (collection.logits.argmax(1) == truth) & ~collection.rejected

    right = {
        "zero-shot": (features @ text.T).argmax(1) == truth,
        "classify": streamed_rightly(features, text, scale, truth),
        "label": labelled_rightly(),
    }
    for _ in range(ROUNDS):
        asked = collection.suggest(QUESTIONS)
        collection.teach(asked, truth[asked])
    right[f"label, {ROUNDS * QUESTIONS} answers"] = labelled_rightly()
    return {job: 100 * flags.double() for job, flags in right.items()}


def streamed_rightly(features: Tensor, text: Tensor, scale: float, truth: Tensor) -> Tensor:
    """The share of the orders in which each photo is right."""
    right = torch.zeros(len(truth))
    for seed in range(ORDERS):
        order = torch.randperm(len(truth), generator=torch.Generator().manual_seed(seed))
        logits = GaussianCache(text, logit_scale=scale).step(features[order])
        right[order] += logits.argmax(1) == truth[order]
    return right / ORDERS


def margin(differences: Tensor) -> float:
    count = len(differences)
    return float(stdtrit(count - 1, 0.975) * differences.std()) / math.sqrt(count)


def compared(first: dict[str, Tensor], second: dict[str, Tensor]) -> list[Row]:
    """From the two models' marks in one job: a row for each set, and then their mean."""
    rows: list[Row] = []
    for name in first:
        changes = second[name] - first[name]
        figures = {"first": first[name], "second": second[name], "difference": changes}
        means = {column: float(marks.mean()) for column, marks in figures.items()}
        rows.append({"set": name, "photos": len(changes), **means, "over photos": margin(changes)})

    mean: Row = {"set": "mean", "photos": sum(row["photos"] for row in rows)}
    mean |= {column: fmean(row[column] for row in rows) for column in means}
    mean["over photos"] = math.hypot(*(row["over photos"] for row in rows)) / len(rows)
    if len(rows) > 1:  # a user's photos are yet another set
        mean["over sets"] = margin(torch.tensor([row["difference"] for row in rows]))
    return [*rows, mean]


def write_results(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[-1], lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow({k: round(v, 3) if isinstance(v, float) else v for k, v in row.items()})


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--models", nargs=2, default=MODELS, metavar=("FIRST", "SECOND"))
    parser.add_argument("--aux-model", default=defaults.AUX_MODEL)
    parser.add_argument("--store", default=True, help="a folder for the features")
    parser.add_argument("--output", type=Path, help="a CSV file for the figures")
    args = parser.parse_args(arguments)

    by_model = []
    for model in args.models:
        setup = Setup(model, aux_model=args.aux_model, store=args.store)
        print(f"{model}: {setup.route}")
        by_model.append({folder.name: marks_of(setup, folder) for folder in args.sets})
    results = []
    for job in by_model[0][args.sets[0].name]:
        first, second = ({name: marks[job] for name, marks in sets.items()} for sets in by_model)
        print_table(job, rows := compared(first, second))
        results += [{"job": job} | row for row in rows]
    if args.output:
        write_results(args.output, results)


if __name__ == "__main__":
    main()
