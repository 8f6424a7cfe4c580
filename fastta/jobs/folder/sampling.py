"""How accurate the delivered labels are, from a random sample that a person has checked.

An audit's answer is final for its own image and never spreads: it must not be passed to
`Collection.teach`. So the model cannot learn the sample by which it is judged.
"""

import bisect
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from fastta.core.labels import NO_CLASS

TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Accuracy:
    """The share of the delivered labels that are right, with its 95% interval."""

    estimate: float | None  # None while nothing is known
    low: float
    high: float
    checked: int  # the size of the sample
    wrong: int  # how many of those the model has wrong
    unsure: int = 0  # further images of the sample, whose class the person could not tell


def audit_order(names: Sequence[str], seed: int = 0) -> list[int]:
    """The indices of `names` in the random order in which to audit them.

    An image's place depends on its name and the seed alone, so the order outlasts new labels, new
    classes and new images. Ask about the first one that has neither a label nor an answer.
    """

    def ticket(index: int) -> bytes:
        return hashlib.sha256(f"{seed} {names[index]}".encode(errors="surrogatepass")).digest()

    return sorted(range(len(names)), key=ticket)


def audited_accuracy(
    predicted: Sequence[int],
    taught: Collection[int],
    answers: Mapping[int, int | None],
    unsure: Collection[int] = (),
) -> Accuracy:
    """The accuracy of the labels as delivered: the user's where there is one, else the model's.

    `predicted` is the model's class for every image, or -1 for no class, *without* the audit's
    answers. `taught` holds the indices of the ordinary labels, such as `Collection.taught`.
    `answers` maps each audited index to its class, or to -1 or None for no class.

    Labelled and audited images count as right, and the sample speaks for the rest. The interval is
    exact for sampling without replacement, so it closes as the sample nears the whole. An image
    that was audited and also taught counts as a mistake in the sample, since teaching the mistakes
    that an audit found would otherwise hide them.

    Nobody knows whether the sample's `unsure` images are right, so the interval allows for both.
    """
    from scipy.stats import hypergeom  # slow to import

    total, checked, taught = len(predicted), len(answers), set(taught)
    for index in (*taught, *answers):
        if not 0 <= index < total:
            raise ValueError(f"there is no image {index} among {total}")
    wrong = sum(
        index in taught or int(predicted[index]) != (NO_CLASS if answer is None else answer)
        for index, answer in answers.items()
    )
    untold = len(set(unsure) - taught - answers.keys())
    unknown = total - len(taught | set(answers))
    unseen, sampled = unknown - untold, checked + untold
    if not unknown:
        return Accuracy(1.0, 1.0, 1.0, checked, wrong)
    if not checked:
        return Accuracy(None, 1 - unknown / total, 1.0, 0, 0, untold)

    def chance_of_at_most(most: int, found: int, hidden: int) -> float:
        return float(hypergeom.cdf(most, unseen + sampled, found + hidden, sampled))

    # The fewest and the most mistakes among the unknown images that the sample leaves plausible.
    counts, worst = range(unseen + 1), wrong + untold
    fewest = bisect.bisect(
        counts, False, key=lambda n: chance_of_at_most(wrong - 1, wrong, n) < 1 - TAIL
    )
    too_many = bisect.bisect(
        counts, False, key=lambda n: chance_of_at_most(worst, worst, n) <= TAIL
    )
    most = too_many - 1 + untold
    expected = min(max(unknown * wrong / checked, fewest), most)
    estimate, low, high = (1 - mistakes / total for mistakes in (expected, most, fewest))
    return Accuracy(estimate, low, high, checked, wrong, untold)
