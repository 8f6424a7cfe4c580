"""From a labelled folder to a taught classifier, and whether it may replace an earlier one."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fastta.core.labels import UNLABELLED
from fastta.core.words import counted
from fastta.io.labels.photos import HASH_DIGITS
from fastta.io.outputs import LossCheck
from fastta.io.records import TAUGHT, description_of, unless_it_holds
from fastta.jobs.taught.file import Taught
from fastta.methods.joint.collection import Collection
from fastta.methods.taught.lesson import Lesson, distil


def lesson_of(
    collection: Collection,
    audited: Mapping[int, int],
    keys: Sequence[str | None],
    earlier: Taught | None,
) -> tuple[Lesson, dict[str, int]]:
    """The lesson, and `Taught.answered`. `keys` name the images' contents.

    An audit's answers count like any others here, since the audit does not judge the result.
    """
    table, point_of = collection._point_table(), collection._points.of_image.tolist()
    targets, labels = table.probabilities, table.labels
    taught = {point_of[image] for image in collection.taught}
    for image, label in audited.items():
        if (point := point_of[image]) >= 0 and point not in taught:
            labels[point], targets[point] = label, 0
            targets[point, label] = 1  # no class, being −1, is the last column
    has_strays = bool((targets.argmax(1) == targets.shape[1] - 1).any())
    if not has_strays and not isinstance(collection._threshold, float):
        targets = targets[:, :-1] / targets[:, :-1].sum(1, keepdim=True)
    lesson, points = distil(
        table.spaces, targets, labels, collection._text, collection._logit_scale
    )

    answered = {keys[image]: point_of[image] for image in sorted({*collection.taught, *audited})}
    if earlier:
        remembered = collection._remembered_points
        answered = {key: remembered[row] for key, row in earlier.answered.items()} | answered
    rows = (lesson.memory.labels != UNLABELLED).nonzero()[:, 0]
    row_of = dict(zip(points[rows].tolist(), rows.tolist(), strict=True))
    return lesson, {key: row_of[at] for key, at in answered.items() if key and at in row_of}


def unless_answers_are_kept(keys: Iterable[str]) -> LossCheck:
    """The loss check for `--save`. `keys` name the photos that the run has answers for."""
    kept = {key[:HASH_DIGITS] for key in keys}

    def loss(path: Path) -> str | None:
        if other := unless_it_holds(TAUGHT)(path):
            return other
        answered = (description_of(path) or {})["settings"]["answered"]
        if lost := sum(key[:HASH_DIGITS] not in kept for key in answered):
            return (
                f"holds {counted(lost, 'answer')} that this run lacks (to keep them, start --from "
                "it and leave out none of their classes)"
            )
        return None

    return loss
