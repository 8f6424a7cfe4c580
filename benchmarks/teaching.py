"""What labels teach a Collection, beside a logistic probe and cleanlab.

    python benchmarks/teaching.py REPORT SETS... [--methods fastta probe] [--images 1000]

    random      labels on random images, scored on the others (--plot FILE draws the curves)
    others      the points that random labels add on the other images, over no labels
    suggested   labels on the suggested images, in rounds of ten, counted as right
    names       100 random labels, when the class names mislead or mean nothing
    unlisted    half of the classes are not listed, so their images have no class
    wrong       every image has a label, and 8% of the labels are wrong
    clean       the share that min_similarity="auto" rejects where there are no strays

SETS are feature files, or folders of them. Figures are percentages, as means over the draws.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from joint import read_sets
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from speed.report import print_table
from torch import Tensor
from torch.nn.functional import normalize

from fastta import Collection
from fastta.core.labels import NO_CLASS
from fastta.evaluation.metrics import calibration_error
from fastta.io.features import Features

IMAGES = 1000  # in a draw
LABEL_COUNTS = (10, 30, 100, 300)
WRONG_SHARE = 0.08

Figures = dict[str, float]
Results = dict[str, dict[str, Figures]]  # by method and set


@dataclass(frozen=True)
class Folder:
    """The features of some images, with their true labels."""

    image: Tensor
    aux: Tensor | None
    label: Tensor
    text: Tensor
    logit_scale: float

    @classmethod
    def of(cls, data: Features) -> "Folder":
        aux = None if data.aux is None else normalize(data.aux.float())
        image, text = normalize(data.image.float()), normalize(data.text.float())
        return cls(image, aux, data.label.long(), text, data.logit_scale)

    def part(self, rows: Tensor | slice) -> "Folder":
        aux = None if self.aux is None else self.aux[rows]
        return replace(self, image=self.image[rows], aux=aux, label=self.label[rows])

    def draw(self, seed: int, images: int = IMAGES) -> "Folder":
        """So many images in a random order, or nine tenths of a set that has no more."""
        count = len(self.label)
        return self.part(shuffled(count, seed)[: images if count > images else count * 9 // 10])

    def collection(self) -> Collection:
        return Collection(self.image, self.text, aux=self.aux, logit_scale=self.logit_scale)

    def joined(self) -> np.ndarray:
        return (self.image if self.aux is None else torch.cat([self.image, self.aux], 1)).numpy()


def shuffled(count: int, seed: int) -> Tensor:
    return torch.from_numpy(np.random.RandomState(seed).permutation(count))


def percent(flags: Tensor) -> float:
    return 100 * flags.float().mean().item()


def scores(name: str, predicted: Tensor, truth: Tensor) -> Figures:
    by_class = fmean(percent(predicted[truth == label] == label) for label in truth.unique())
    return {name: percent(predicted == truth), f"{name}, by class": by_class}


def answers(collection: Collection) -> Tensor:
    return collection.logits.argmax(1).masked_fill(collection.rejected, NO_CLASS)


def miscalibration(collection: Collection, truth: Tensor) -> float:
    """On the images that have no label."""
    is_open = torch.ones_like(truth, dtype=torch.bool)
    is_open[list(collection.taught)] = False
    confidence, predicted = collection.logits[is_open].softmax(1).max(1)
    return calibration_error(confidence, predicted == truth[is_open])


def trouble(collection: Collection) -> float:
    return 100.0 * (collection.name_trouble is not None)


def answer_suggestions(collection: Collection, labels: Tensor, rounds: int) -> None:
    for _ in range(rounds):
        asked = collection.suggest(10)
        collection.teach(asked, labels[asked])


def changed(labels: Tensor, classes: int, seed: int) -> Tensor:
    """Another class for each label, at random."""
    steps = np.random.RandomState(seed).randint(1, classes, len(labels))
    return (labels + torch.from_numpy(steps)) % classes


def probe() -> LogisticRegression:
    return LogisticRegression(C=100, max_iter=1000)


def probe_answers(folder: Folder, count: int) -> Tensor:
    """For the images after the first `count`, which it is fitted on."""
    features, labels = folder.joined(), folder.label[:count]
    if len(labels.unique()) == 1:
        return labels[:1].expand(len(features) - count)
    return torch.from_numpy(probe().fit(features[:count], labels).predict(features[count:]))


def random_by_fastta(folder: Folder, seed: int) -> Figures:
    collection, figures = folder.collection(), {}
    for count in LABEL_COUNTS:
        collection.teach(range(count), folder.label[:count])
        figures |= scores(str(count), answers(collection)[count:], folder.label[count:])
        figures[f"{count}, ECE"] = miscalibration(collection, folder.label)
    return figures


def random_by_probe(folder: Folder, seed: int) -> Figures:
    figures = {}
    for count in LABEL_COUNTS:
        figures |= scores(str(count), probe_answers(folder, count), folder.label[count:])
    return figures


def others_by_fastta(folder: Folder, seed: int) -> Figures:
    collection, counts = folder.collection(), (1, 10, 30, 100)

    def on_the_others() -> float:
        return percent((answers(collection) == folder.label)[max(counts) :])

    figures = {"no labels": on_the_others()}
    for count in counts:
        collection.teach(range(count), folder.label[:count])
        figures[f"{count} add"] = on_the_others() - figures["no labels"]
    return figures


def suggested_by_fastta(folder: Folder, seed: int) -> Figures:
    collection, truth, figures = folder.collection(), folder.label, {}
    for count in (0, 30, 100):
        answer_suggestions(collection, truth, (count - len(collection.taught)) // 10)
        figures |= scores(str(count), answers(collection), truth)
        figures[f"{count}, ECE"] = miscalibration(collection, truth)
        figures[f"{count}, warned"] = trouble(collection)

    collection.forget(collection.taught)
    mistakes = changed(truth, len(folder.text), seed)
    for place in (1, 4, 7):  # one answer in each round is a mistake
        asked = collection.suggest(10)
        collection.teach(asked, truth[asked])
        collection.teach(asked[place], mistakes[asked[place]])
    return figures | {"3 of 30 wrong": percent(answers(collection) == truth)}


def bad_names(text: Tensor, seed: int) -> dict[str, Tensor]:
    """Text features that all mislead, that all mean nothing, and of which one means nothing."""
    order = shuffled(len(text), seed)
    noise = normalize(torch.randn(text.shape, generator=torch.Generator().manual_seed(seed)))
    return {
        "shuffled": text.index_copy(0, order, text[order.roll(1)]),
        "random": noise,
        "one random": text.index_copy(0, order[:1], noise[:1]),
    }


def names_by_fastta(folder: Folder, seed: int) -> Figures:
    collection, figures = folder.collection(), {}
    collection.teach(range(100), folder.label[:100])
    for name, text in bad_names(folder.text, seed).items():
        collection.set_classes(text, list(range(len(text))))
        figures |= scores(name, answers(collection)[100:], folder.label[100:])
        figures[f"{name}, warned"] = trouble(collection)
    return figures


def names_by_probe(folder: Folder, seed: int) -> Figures:
    return scores("any", probe_answers(folder, 100), folder.label[100:])


def half_listed(folder: Folder, seed: int) -> Folder:
    listed = shuffled(len(folder.text), seed)[: (len(folder.text) + 1) // 2]
    renumbered = torch.full((len(folder.text),), NO_CLASS)
    renumbered[listed] = torch.arange(len(listed))
    return replace(folder, text=folder.text[listed], label=renumbered[folder.label])


def unlisted_by_fastta(folder: Folder, seed: int) -> Figures:
    folder = half_listed(folder, seed)
    collection = folder.collection()
    collection.min_similarity = "auto"
    figures = scores("0", answers(collection), folder.label)
    answer_suggestions(collection, folder.label, 3)
    return figures | scores("30", answers(collection), folder.label)


def with_mistakes(folder: Folder, seed: int) -> tuple[Tensor, Tensor]:
    """Labels of which the first few are wrong, and which those are."""
    is_wrong = torch.arange(len(folder.label)) < WRONG_SHARE * len(folder.label)
    return changed(folder.label, len(folder.text), seed).where(is_wrong, folder.label), is_wrong


def mistakes_found(likeliest: list[int], flagged: list[int], is_wrong: Tensor) -> Figures:
    count, hits = int(is_wrong.sum()), int(is_wrong[flagged].sum())
    return {
        "found in the likeliest 8%": 100 * int(is_wrong[likeliest[:count]].sum()) / count,
        "found in all flagged": 100 * hits / count,
        "flagged rightly": 100 * hits / max(len(flagged), 1),
    }


def wrong_by_fastta(folder: Folder, seed: int) -> Figures:
    labels, is_wrong = with_mistakes(folder, seed)
    collection = folder.collection()
    collection.teach(range(len(labels)), labels)
    return mistakes_found(collection.disputed, collection.disputed, is_wrong)


def wrong_by_cleanlab(folder: Folder, seed: int) -> Figures:
    """With the probe's probabilities from five folds, as its manual advises."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores
    from sklearn.model_selection import cross_val_predict

    labels, is_wrong = with_mistakes(folder, seed)
    given = labels.unique(return_inverse=True)[1].numpy()
    probabilities = cross_val_predict(probe(), folder.joined(), given, method="predict_proba")
    likeliest = get_label_quality_scores(given, probabilities).argsort()
    flagged = find_label_issues(given, probabilities, n_jobs=1).nonzero()[0]
    return mistakes_found(likeliest.tolist(), flagged.tolist(), is_wrong)


def clean_by_fastta(folder: Folder, seed: int) -> Figures:
    figures = {}
    for name, count in (("20", 20), ("64", 64), ("300", 300), ("all", None)):
        collection = folder.part(slice(count)).collection()
        collection.min_similarity = "auto"
        figures[f"of {name}"] = percent(collection.rejected)
    return figures


REPORTS: dict[str, dict[str, Callable[[Folder, int], Figures]]] = {
    "random": {"fastta": random_by_fastta, "probe": random_by_probe},
    "others": {"fastta": others_by_fastta},
    "suggested": {"fastta": suggested_by_fastta},
    "names": {"fastta": names_by_fastta, "probe": names_by_probe},
    "unlisted": {"fastta": unlisted_by_fastta},
    "wrong": {"fastta": wrong_by_fastta, "cleanlab": wrong_by_cleanlab},
    "clean": {"fastta": clean_by_fastta},
}


def read_folders(paths: list[Path]) -> dict[str, Folder]:
    return {
        f"{(path if path.is_dir() else path.parent).name}/{name}": Folder.of(data)
        for path in paths
        for name, data in read_sets(path).items()
    }


def means(rows: list[Figures]) -> Figures:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def show(report: str, results: Results) -> None:
    """A table for each method, with the mean of the sets from each folder."""
    for method, by_set in results.items():
        rows = dict(by_set)
        for folder in dict.fromkeys(Path(name).parent for name in rows):
            members = [row for name, row in rows.items() if Path(name).parent == folder]
            rows[f"mean of {folder}"] = means(members)
        print_table(f"{report}: {method}", [{"set": name} | row for name, row in rows.items()])


def plot_curves(results: Results, sets: list[str], path: Path) -> None:
    columns = 4
    rows = -(-len(sets) // columns)
    figure = Figure(figsize=(2.6 * columns, 2.1 * rows + 0.5), layout="constrained")
    for place, name in enumerate(sets, 1):
        axes = figure.add_subplot(rows, columns, place, title=Path(name).name, xscale="log")
        for method, by_set in results.items():
            curve = [by_set[name][str(count)] for count in LABEL_COUNTS]
            axes.plot(LABEL_COUNTS, curve, "o-", markersize=3, label=method)
        axes.set_xticks(LABEL_COUNTS, map(str, LABEL_COUNTS))
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("labels on random images")
    figure.supylabel("accuracy on the other images, %")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", choices=REPORTS)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--methods", nargs="*", help="run only these")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--images", type=int, default=IMAGES, help="in a draw, at most")
    parser.add_argument("--plot", type=Path, help="for random: where to draw the curves")
    args = parser.parse_args()

    folders, methods = read_folders(args.sets), REPORTS[args.report]
    results: Results = {}
    for method in args.methods or methods:
        trial = methods[method]
        results[method] = {
            name: means([trial(folder.draw(seed, args.images), seed) for seed in range(args.draws)])
            for name, folder in folders.items()
        }
    show(args.report, results)
    if args.plot:
        plot_curves(results, list(folders), args.plot)


if __name__ == "__main__":
    main()
