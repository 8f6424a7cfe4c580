"""From a labelled folder to a taught classifier, and whether it may replace an earlier one."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from torch import Tensor

from fastta.core.labels import UNLABELLED
from fastta.core.tensors import product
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
    table = collection._point_table()
    targets, labels = table.probabilities, table.labels
    for image, label in audited.items():
        if (point := int(collection._points.of_image[image])) >= 0 and labels[point] == UNLABELLED:
            labels[point], targets[point] = label, 0
            targets[point, label] = 1  # no class, being −1, is the last column
    has_strays = bool((targets.argmax(1) == targets.shape[1] - 1).any())
    if not has_strays and not isinstance(collection._threshold, float):
        targets = targets[:, :-1] / targets[:, :-1].sum(1, keepdim=True)
    lesson, points = distil(
        table.spaces, targets, labels, collection._text, collection._logit_scale
    )

    rows = (lesson.memory.labels != UNLABELLED).nonzero()[:, 0]
    images = table.first_images[points[rows]].tolist()
    remembered = _nearest_keys(earlier, lesson.memory.spaces[0][rows])
    found = [
        keys[image] if image >= 0 else key for image, key in zip(images, remembered, strict=True)
    ]
    answered = {key: row for key, row in zip(found, rows.tolist(), strict=True) if key}
    return lesson, answered


def unless_answers_are_kept(keys: Iterable[str]) -> LossCheck:
    """The loss check for `--save`. `keys` name the photos that the run has answers for."""
    kept = {key[:HASH_DIGITS] for key in keys}

    def loss(path: Path) -> str | None:
        if other := unless_it_holds(TAUGHT)(path):
            return other
        answered = (description_of(path) or {})["settings"]["answered"]
        if lost := sum(key[:HASH_DIGITS] not in kept for key in answered):
            return f"holds {counted(lost, 'answer')} that this run lacks (--from would keep them)"
        return None

    return loss


def _nearest_keys(earlier: Taught | None, features: Tensor) -> Sequence[str | None]:
    """For each feature, the key of the answered photo that `earlier` remembers by it."""
    if earlier is None or not earlier.answered:
        return [None] * len(features)
    keys, rows = list(earlier.answered), list(earlier.answered.values())
    known = earlier.lesson.memory.spaces[0][rows].to(features)
    return [keys[nearest] for nearest in product(features, known).argmax(1).tolist()]
