"""A collection's answers, given its names and its labels."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from fastta.methods.joint import questions
from fastta.methods.joint.graph import BLOCK
from fastta.methods.joint.labels import LabelledPoints
from fastta.methods.joint.names import Names
from fastta.methods.joint.teaching import Teaching
from fastta.methods.joint.trouble import NameTrouble, find_trouble

MOST_HEDGED = 0.99  # so that even an image of no class ranks the classes
RULED_OUT = -100.0  # the logit of the classes that a label rules out


@dataclass
class Answers:
    """Each result has a row for each point, and is computed when first read.

    A table of C + 1 columns has "no class" last.
    """

    names: Names
    labels: LabelledPoints

    def model_view(self, points: Tensor) -> Tensor:
        """(len(points), C): logits that leave out each point's own label."""
        if self._teaching is None:
            return self._class_logits(self.names.fit.logits[points])
        return self._class_logits(self._teaching.logits[points])

    def logits(self, points: Tensor) -> Tensor:
        """As `model_view`, except that a point that was given a class has it."""
        logits = self.model_view(points)
        if len(self.labels):
            rows = torch.searchsorted(self.labels.points, points).clamp(max=len(self.labels) - 1)
            shares = self.labels.by_class[rows]
            has_class = (self.labels.points[rows] == points) & shares.any(1)
            logits[has_class] = shares[has_class].log().clamp(min=RULED_OUT)
        return logits

    def predict(self, spaces: list[Tensor]) -> Tensor:
        """(B, C): the logits of later images, from their unit features."""
        names = self.names
        if not len(names.features) or not len(spaces[0]):
            return names.zero_shot_of(spaces[0])
        later = names.likeness.place(spaces)
        cues = names.cues_of(spaces[0], later)
        if self._teaching is None:
            return self._class_logits(cues.logits)
        return self._class_logits(self._teaching.extend(cues, later))

    def probabilities(self) -> Tensor:
        """(N, C + 1). A rejected point has 1 for no class, and a labelled one has its labels."""
        probabilities = self.chances()
        probabilities[self.rejected] = 0
        probabilities[self.rejected, -1] = 1
        probabilities[self.labels.points] = self.labels.shares
        return probabilities

    @cached_property
    def rejected(self) -> Tensor:
        if self._teaching is None:
            return ~self.names.is_kept
        rejected = (self._best == len(self.names.text)) | ~self.names.is_eligible
        rejected[self.labels.points] = ~self.labels.by_class.any(1)
        return rejected

    @cached_property
    def suspicion(self) -> Tensor:
        """A score that is higher where the answer is more likely to be wrong."""
        opinion, weight = self.names.second_opinion, self.names.settings.opinion_weight
        answers = self._best.clamp(max=opinion.shape[1] - 1)
        disagreement = 1 - opinion.gather(1, answers[:, None])[:, 0]
        return 1 - self._best_two[0][:, 0] + weight * self._trust * disagreement

    def suggest(self, is_open: Tensor, count: int) -> list[int]:
        names, (best, second) = self.names, self._best_two[0].T
        is_open = (is_open & names.is_eligible).index_fill(0, self.labels.points, False)
        # A list that lacks classes calls for covering the folder, as one with bad names does.
        unlisted = float(self.labels.shares[:, -1].sum()) / max(len(self.labels), 1)
        trust = self._trust * max(1 - names.settings.unlisted_distrust * unlisted, 0)
        given = names.likeness.profiles, self.labels.points, 1 - best + second, trust
        return questions.choose(*given, is_open, count, names.settings)

    def disputes(self, points: Tensor, labels: Tensor) -> Tensor:
        """The places in `labels` of those that look wrong, likeliest first. −1 is no class."""
        if self._teaching is None:
            return points[:0]
        settings, places = self.names.settings, torch.arange(len(points), device=points.device)
        view, rivals = self._teaching.logits[points].log_softmax(1), self._best[points]
        own = view[places, labels]
        is_unlikely = view[places, rivals] - own > math.log(settings.dispute_odds)
        # The names alone dispute nothing: users label what the names get wrong.
        by_labels = self._teaching.ridge.left_out(self.labels.shares)
        rows = torch.searchsorted(self.labels.points, points)
        is_outvoted = by_labels[rows, rivals] - by_labels[rows, labels] > settings.dispute_lead
        order = own.argsort(stable=True)
        return order[(is_unlikely & is_outvoted)[order]]

    @cached_property
    def trouble(self) -> NameTrouble | None:
        answers = self._best if len(self.labels) else self.names.answers
        return find_trouble(self.names, self.labels, answers, self._trust)

    @cached_property
    def _teaching(self) -> Teaching | None:
        return Teaching(self.names, self.labels) if len(self.labels) else None

    @property
    def _trust(self) -> float:
        if self._teaching is None:
            return 0.0 if self.names.is_guessing else 1.0
        return self._teaching.trust

    @cached_property
    def _best_two(self) -> tuple[Tensor, Tensor]:
        """The two highest of each point's C + 1 probabilities, and their columns."""
        starts = range(0, max(len(self.names.features), 1), BLOCK)
        found = [self.chances(slice(start, start + BLOCK)).topk(2) for start in starts]
        return torch.cat([top.values for top in found]), torch.cat([top.indices for top in found])

    @property
    def _best(self) -> Tensor:
        return self._best_two[1][:, 0]

    def chances(self, rows: slice = slice(None)) -> Tensor:
        """(N, C + 1): probabilities that leave out each point's own label."""
        if self._teaching is not None:
            return self._teaching.logits[rows].softmax(1)
        no_class = self.names.settings.stray_chance * self.names.is_stray[rows, None]
        chances = pad(self.names.fit.logits[rows].softmax(1).mul_(1 - no_class), (0, 1))
        chances[:, -1:] = no_class
        return chances

    def _class_logits(self, logits: Tensor) -> Tensor:
        """(B, C), from the fit without labels or from the teaching's C + 1 columns.

        The chance of no class, and that of a guess, is doubt that all the classes share.
        """
        if self._teaching is None:
            return _hedged(logits, logits.new_tensor(self._guesses)) if self._guesses else logits
        no_class = logits.softmax(1)[:, -1:]
        share = 1 - (1 - no_class) * (1 - self._guesses)
        return _hedged(logits[:, :-1], share.clamp(max=MOST_HEDGED))

    @cached_property
    def _guesses(self) -> float:
        """The share of the answers that neither the names nor the labels support."""
        settings = self.names.settings
        distrust = 1.0 if self.names.is_guessing else 1 - self._trust
        if not len(self.labels):
            return distrust * settings.guess_share
        # Good and Turing's estimate of the share of the images whose class has no label yet.
        unseen = int((self.labels.shares.sum(0) == 1).sum()) / len(self.labels)
        return distrust * min(settings.unseen_weight * unseen, settings.guess_share)


def _hedged(logits: Tensor, share: Tensor) -> Tensor:
    """Spread this share of the probability evenly over the classes."""
    even = (share / logits.shape[1]).clamp(min=torch.finfo(share.dtype).tiny)
    return logits.softmax(1).mul_(1 - share).add_(even).log_()
