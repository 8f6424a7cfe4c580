"""Which side of a training set each image goes to."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

SPLITS = ("train", "val", "test")
SHARE = re.compile(r"[0-9]+(\.[0-9]+)?|\.[0-9]+")


def parse_split(text: str) -> dict[str, float]:
    """The share of each side, from "80/10/10" for train, val and test, or "80/20" for two."""
    parts = [part.strip().removesuffix("%").strip() for part in re.split("[/:,]", text)]
    if len(parts) not in (2, 3) or not all(map(SHARE.fullmatch, parts)):
        raise ValueError(f"--split needs two or three shares, as in 80/10/10, not {text!r}")
    shares = list(map(float, parts))
    total = round(sum(shares), 6)
    if total not in (1, 100):
        raise ValueError(f"the shares of --split {text} add up to {total:g}, and not to 100")
    if not all(shares):
        raise ValueError(f"--split {text} has a share of 0: for train and val alone, give two")
    return {split: share / total for split, share in zip(SPLITS, shares, strict=False)}


def assign_splits(
    classes: Sequence[str],
    keys: Sequence[str],
    groups: Sequence[Hashable],
    shares: Mapping[str, float],
    earlier: Mapping[str, str] | None = None,
) -> list[str | None]:
    """The side of each image, so that each class is divided by `shares` and no group is parted.

    `keys` are hashes of the images' content, and stand in for a shuffle. Images with the same key
    or the same value in `groups` stay together. An image stays on its side in `earlier`, which is
    by key, for as long as the shares and its group allow.

    A class that can't be on every side gets None. Data set readers number each side's folders on
    their own, so a missing folder would shift the labels, and an empty one is refused.
    """
    joined = _joined(keys, groups)
    division = _Division([Counter(classes[i] for i in group) for group in joined], shares)
    for number, group in enumerate(joined):
        before = Counter((earlier or {}).get(keys[image]) for image in group)
        side = max(shares, key=before.__getitem__)
        if before[side] and division.room(number, side) > 0:
            division.put(number, side)
    for number in range(len(joined)):
        if number not in division.sides:
            division.put(number, division.first_side_for(number))
    too_few = {name for name in sorted(set(classes)) if not division.spread(name)}
    sides = {image: division.sides[n] for n, group in enumerate(joined) for image in group}
    return [None if name in too_few else sides[image] for image, name in enumerate(classes)]


class _Division:
    """Groups on their way to the sides. Each is known by its number and its count of each class."""

    def __init__(self, groups: list[Counter[str]], shares: Mapping[str, float]) -> None:
        self._groups = groups
        self._train, *self._held_out = shares
        self.sides: dict[int, str] = {}
        self._counts: dict[str, Counter[str]] = {side: Counter() for side in shares}
        self._groups_with: defaultdict[str, list[int]] = defaultdict(list)
        sizes: Counter[str] = Counter()
        for number, group in enumerate(groups):
            sizes.update(group)
            for name in group:
                self._groups_with[name].append(number)
        self._quotas: dict[tuple[str, str], int] = {}
        for name, size in sizes.items():
            held_out = {side: max(1, round(size * shares[side])) for side in self._held_out}
            quotas = held_out | {self._train: max(1, size - sum(held_out.values()))}
            self._quotas |= {(name, side): quota for side, quota in quotas.items()}

    def room(self, number: int, side: str) -> int:
        """How many more images of the group's main class this side should get."""
        group = self._groups[number]
        name = max(sorted(group), key=group.__getitem__)
        return self._quotas[name, side] - self._counts[side][name]

    def first_side_for(self, number: int) -> str:
        """Test fills first and train last, so that new photos push few others over a border."""
        size = max(self._groups[number].values())
        fitting = (side for side in reversed(self._held_out) if 2 * self.room(number, side) > size)
        return next(fitting, self._train)

    def put(self, number: int, side: str) -> None:
        if number in self.sides:
            self._counts[self.sides[number]].subtract(self._groups[number])
        self.sides[number] = side
        self._counts[side].update(self._groups[number])

    def spread(self, name: str) -> bool:
        """Give each side that lacks the class the smallest group that another can spare."""
        for side, counts in self._counts.items():
            if not counts[name]:
                spare = list(filter(self._can_be_spared, self._groups_with[name]))
                if not spare:
                    return False
                self.put(min(spare, key=lambda number: self._groups[number].total()), side)
        return True

    def _can_be_spared(self, number: int) -> bool:
        counts = self._counts[self.sides[number]]
        return all(counts[name] > count for name, count in self._groups[number].items())


def _joined(keys: Sequence[str], groups: Sequence[Hashable]) -> list[set[int]]:
    """The sets of images that must stay together, in the order of their lowest keys."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and seldom needed

    images = DisjointSet(range(len(keys)))
    for values in (keys, groups):
        first: dict[Hashable, int] = {}
        for image, value in enumerate(values):
            images.merge(image, first.setdefault(value, image))
    return sorted(images.subsets(), key=lambda group: min(keys[image] for image in group))
