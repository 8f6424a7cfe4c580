"""What `classify` says about its rows when it ends."""

import math
from collections import Counter

from fastta.cli.classify.rows import Row

BIN_WIDTHS = (1, 2, 5, 10, 20, 50, 100)  # in thousandths
MOST_BINS = 24
LONGEST_BAR = 40


class Summary:
    """Counts only, so that it stays small on a feed."""

    def __init__(self) -> None:
        self.rows = self.failed = self.rejected = 0
        self._first_failure = ""
        self._thousandths: Counter[int] = Counter()

    def add(self, row: Row) -> None:
        self.rows += 1
        if row["error"]:
            self.failed += 1
            self._first_failure = self._first_failure or f"{row['path']}: {row['error']}"
        else:
            self.rejected += row["label"] is None
            self._thousandths[math.floor(row["similarity"] * 1000)] += 1

    def lines(self, how: str, min_similarity: float | None) -> list[str]:
        lines = [f"Classified {counted(self.rows - self.failed, 'image')} {how}."]
        if min_similarity is not None:
            lines.append(f"{self.rejected:,} got no label: similarity below {min_similarity:.6g}.")
        if self.failed:
            lines.append(
                f"{counted(self.failed, 'image')} could not be read (see the error column), "
                f"such as {self._first_failure}"
            )
        return lines

    def histogram(self) -> list[str]:
        """For each band of similarity: its images, and the share that lies below it."""
        if not self._thousandths:
            return []
        low, high = min(self._thousandths), max(self._thousandths)
        width = next(width for width in BIN_WIDTHS if high // width - low // width < MOST_BINS)
        bins: Counter[int] = Counter()
        for value, count in self._thousandths.items():
            bins[value // width] += count
        lines, below = ["similarity   below   images"], 0
        for index in range(min(bins), max(bins) + 1):
            bar = "#" * math.ceil(LONGEST_BAR * bins[index] / max(bins.values()))
            start, share = index * width / 1000, below / bins.total()
            lines.append(f"{start:10.3f} {share:7.1%} {bins[index]:8,} {bar}".rstrip())
            below += bins[index]
        return lines


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
