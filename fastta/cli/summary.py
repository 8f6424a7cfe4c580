"""What a command says about its rows when it ends."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from fastta.core.words import counted, some_of
from fastta.io.rows import Row
from fastta.jobs.defaults import FEWEST_FOR_CUTOFFS

if TYPE_CHECKING:
    from fastta.io.labels import Labels, TagAnswers
    from fastta.jobs.folder.labelled import Labelled
    from fastta.jobs.tags.quality import Share
    from fastta.jobs.tags.tagged import Tagged

BIN_WIDTHS = (1, 2, 5, 10, 20, 50, 100)  # in thousandths
MOST_BINS = 24
LONGEST_BAR = 40
NEARLY_ALL = 0.9
TAGS_SHOWN = 12


class _Counts:
    """Counts only, so that it stays small on a feed."""

    def __init__(self, passed_over: Counter[str]) -> None:
        self._passed_over = passed_over  # files that are no images, by kind
        self.rows = self.failed = 0
        self._first_failure = ""

    def _readable(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Counts all of them on the way."""
        for row in rows:
            self.rows += 1
            if row["error"]:
                self.failed += 1
                self._first_failure = self._first_failure or f"{row['path']}: {row['error']}"
            else:
                yield row

    def _unread_lines(self) -> list[str]:
        lines = []
        if self._passed_over:
            kinds = ", ".join(f"{n:,} {kind}" for kind, n in self._passed_over.most_common(5))
            files = counted(self._passed_over.total(), "file")
            lines.append(f"Passed over {files} of other kinds, such as {kinds}.")
        if self.failed:
            lines.append(
                f"{counted(self.failed, 'image')} could not be read (see the error column), "
                f"such as {self._first_failure}"
            )
        return lines


class Summary(_Counts):
    """Of rows that give each image one class."""

    def __init__(self, passed_over: Counter[str], *, knows_no_class: bool = False) -> None:
        super().__init__(passed_over)
        self._knows_no_class = knows_no_class  # from a taught classifier
        self.rejected = self._given_no_class = 0
        self._thousandths: Counter[int] = Counter()

    def add(self, rows: Iterable[Row]) -> None:
        for row in self._readable(rows):
            is_users = row.get("labelled_by", "model") != "model"
            self.rejected += row["label"] is None and not is_users
            self._given_no_class += row["label"] is None and is_users
            self._thousandths[math.floor(row["similarity"] * 1000)] += 1

    def lines(self, verb: str, how: str, route: str, min_similarity: float | None) -> list[str]:
        read = self.rows - self.failed
        lines = [f"{verb} {counted(read, 'image')} {how}. Encoder: {route}."]
        causes = [] if min_similarity is None else [f"similarity below {min_similarity:.6g}"]
        if self._given_no_class:
            causes.append(f"you gave them ({self._given_no_class:,}) or images like them no class")
        elif self.rejected and (self._knows_no_class or not causes):
            causes.append("they are like images that were taught as no class")
        if count := self.rejected + self._given_no_class:
            lines.append(f"{count:,} got no label: {', or '.join(causes)}.")
        elif causes:
            lines.append(f"No image was rejected for a {causes[0]}.")
        if min_similarity is not None and read >= 5 and self.rejected >= NEARLY_ALL * read:
            highest = (max(self._thousandths) + 1) / 1000
            lines.append(
                "fastta: warning: the threshold rejects nearly everything. Similarities differ "
                f"by model, and reach {highest:g} here: see --histogram, or use fastta label "
                "with --min-similarity auto"
            )
        return lines + self._unread_lines()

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


class TagSummary(_Counts):
    """Of rows of tags."""

    def __init__(
        self, passed_over: Counter[str], tags: Sequence[str], *, finds_cutoffs: bool = False
    ) -> None:
        super().__init__(passed_over)
        self._tags, self._tagged, self._finds_cutoffs = tags, 0, finds_cutoffs
        self._counts: Counter[str] = Counter()

    def add(self, rows: Iterable[Row]) -> None:
        for row in self._readable(rows):
            self._tagged += bool(row["tags"])
            self._counts.update(row["tags"])

    def lines(self, how: str, route: str) -> list[str]:
        read = counted(self.rows - self.failed, "image")
        lines = [f"Tagged {self._tagged:,} of {read} {how}. Encoder: {route}."]
        found = [f"{tag} ({count:,})" for tag, count in self._counts.most_common(TAGS_SHOWN)]
        if len(self._counts) > TAGS_SHOWN:
            found.append(f"and {len(self._counts) - TAGS_SHOWN:,} more")
        if found:
            lines.append(f"Found: {', '.join(found)}.")
        if missing := [tag for tag in self._tags if tag not in self._counts]:
            lines.append(f"On no image: {some_of(missing)}.")
        if self.rows - self.failed < FEWEST_FOR_CUTOFFS and self._finds_cutoffs:
            lines.append(
                "So few images say little about the cutoffs, and tags may be missing. Tag them "
                "with the rest of their folder, or use `tag --save` and then `classify --from`."
            )
        return lines + self._unread_lines()


def source_lines(given: "Labels | TagAnswers", named: Sequence[str]) -> list[str]:
    """Which answers were found without being named, and which of the named files gave none."""
    from fastta.io.labels import WITHOUT_OWN

    used = {os.path.realpath(source): source for source in given.sources}
    files = {os.path.realpath(name): name for name in named if name != WITHOUT_OWN}
    lines = [
        f"Used your answers in {source}. Give --labels {WITHOUT_OWN} to do without them."
        for real, source in used.items()
        if real not in files
    ]
    if empty := [name for real, name in files.items() if real not in used]:
        lines.append(f"There are no labels of yours in {', '.join(empty)}.")
    return lines


def label_lines(labelled: "Labelled") -> list[str]:
    """What the user's labels amount to, for the end of a run."""
    audit, lines = labelled.audit, []
    if given := len({*labelled.collection.taught, *audit.answers}):
        lines.append(f"{given:,} of the labels {'is' if given == 1 else 'are'} yours.")
    if disputed := labelled.disputed:
        lines.append(
            f"{len(disputed):,} of yours {'looks' if len(disputed) == 1 else 'look'} wrong, such "
            f"as that of {labelled.paths[disputed[0]]}. Each stays, with yes under check and the "
            "model's class under top1."
        )
    if audit.answers and (found := audit.accuracy).estimate is not None:
        low, high = math.floor(100 * found.low), math.ceil(100 * found.high)
        # A sample without a mistake does not show that there is none.
        estimate = f" The best estimate is {found.estimate:.0%}." if found.wrong else ""
        lines.append(
            f"Between {low}% and {high}% of all the labels are right (a 95% interval), by an audit "
            f"that found {found.wrong:,} of {found.checked:,} wrong.{estimate}"
        )
    if unsure := len(labelled._given.unsure):
        lines.append(f"You could not tell the class of {counted(unsure, 'image')} in the audit.")
    if waiting := len(labelled._given.asked - labelled._given.unsure - audit.answers.keys()):
        lines.append(
            f"The audit lacks answers for {counted(waiting, 'image')}. Leaving out the hard ones "
            "would flatter it."
        )
    if copies := sum(original is not None for original in labelled.duplicate_of):
        lines.append(f"Found {counted(copies, 'near-copy', 'near-copies')}: see duplicate_of.")
    if warning := labelled.warning:
        lines.append(f"fastta: warning: {warning}")
    return lines


def tag_lines(tagged: "Tagged") -> list[str]:
    """As `label_lines`, for tags."""
    lines = []
    if given := [count for tag in tagged.tags if (count := len(tagged.answers(tag)))]:
        lines.append(f"You gave {counted(sum(given), 'answer')} for {counted(len(given), 'tag')}.")
    for tag in filter(tagged.audit.answers, tagged.tags):
        found = tagged.audit.quality(tag)
        if found.checked:
            lines.append(
                f"{tag}: precision {_interval(found.precision)}, recall {_interval(found.recall)} "
                f"(95% intervals, from {counted(found.checked, 'random image')})."
            )
        else:
            lines.append(f"{tag}: your answers have changed it since its check, so check it again.")
    return lines


def _interval(share: "Share") -> str:
    return f"{math.floor(100 * share.low)}% to {math.ceil(100 * share.high)}%"
