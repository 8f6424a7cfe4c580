"""What labels add to the fit without them. docs/joint.md has the formulas.

"No class" is one more class here, the last column of every table.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from fastta.core.tensors import product
from fastta.methods.joint.graph import Links, row_blocks
from fastta.methods.joint.labels import LabelledPoints
from fastta.methods.joint.likeness import LaterImages
from fastta.methods.joint.mathematics import Evidence, Sway, add_evidence, beliefs_of, class_sizes
from fastta.methods.joint.names import Names
from fastta.methods.joint.prior import Cues, Prior

# Somebody waits after each answer, so a large collection gets only the rounds that fit in this.
# They go on from the fit without labels, so fewer of them only spread a label less far.
MOST_LOGITS_SWAYED = 2**24


class Teaching:
    """`logits` is (N, C + 1). A labelled image's row is what the other labels say of it."""

    def __init__(self, names: Names, labels: LabelledPoints) -> None:
        self._settings = settings = names.settings
        self._labels, cues = labels, names.cues
        labelled = cues.rows(labels.points)
        self._prior = Prior(names.fit, cues, labels, settings)
        self.trust, self.ridge = self._prior.trust, self._prior.ridge

        expected = self._prior.expect(labelled)
        surprises = self._prior.lessons - expected.even - expected.named
        self._weights, self._intercepts = self.ridge.fit(surprises)
        alone = self._logits_alone(cues)
        alone[labels.points] = self._combined(labelled, self.ridge.left_out(surprises))

        self._member_weights = torch.ones_like(cues.similarity)
        self._member_weights[labels.points] = settings.label_members
        logits = self._run_rounds(names, alone)
        self.logits = logits.add_(self._bias).mul_(self._sharpness)

    def extend(self, cues: Cues, later: LaterImages) -> Tensor:
        """The logits of images that took no part."""
        alone, links = self._logits_alone(cues), self._one_vote_each(later.links)
        logits = add_evidence(alone, later.embedding, links, self._evidence, took_part=False)
        return logits.add_(self._bias).mul_(self._sharpness)

    def _logits_alone(self, cues: Cues) -> Tensor:
        """Each image's logits from the names and the labels, before the other images sway it."""
        logits = cues.logits.new_empty(len(cues.logits), len(self._weights))
        for rows in row_blocks(logits):
            corrections = product(cues.profiles[rows], self._weights).add_(self._intercepts)
            logits[rows] = self._combined(cues.rows(rows), corrections)
        return logits

    def _combined(self, cues: Cues, corrections: Tensor) -> Tensor:
        # What the fit without labels found is left out, since the rounds bring it back.
        expected = self._prior.expect(cues)
        shares = corrections.add_(expected.even)
        return expected.text_logits.add_(shares, alpha=self._regression_weight)

    def _run_rounds(self, names: Names, alone: Tensor) -> Tensor:
        """Go on with the rounds of the fit without labels, now with the labels."""
        settings, labels, eligible = self._settings, self._labels, names.is_eligible
        embedding, links = names.likeness.embedding, self._one_vote_each(names.likeness.links)
        weight = names.fit.sway.weight * settings.distrusted_sway ** (1 - self.trust)
        sway = Sway(weight, names.fit.sway.need**self.trust)  # bad names can be sure of themselves
        rounds = max(min(settings.taught_rounds, MOST_LOGITS_SWAYED // alone.numel()), 1)
        logits, softness = alone, settings.softness
        self._bias = alone.new_zeros(alone.shape[1])
        for number in range(rounds):
            beliefs = beliefs_of(logits, softness * self._bias, softness, eligible)
            del logits  # one large table fewer at the peak
            if number == 0:
                self._restore_fitted(beliefs, names)
            beliefs[labels.points] = settings.label_members * self._prior.lessons
            self._evidence = Evidence.of(beliefs, embedding, sway, settings)
            logits = add_evidence(alone, embedding, links, self._evidence, took_part=True)
            sizes = class_sizes(logits, softness * self._bias, softness, eligible)[0][:-1]
            self._hold_back((sizes + 1) / (self._prior.sizes + 1))
        return logits

    def _restore_fitted(self, beliefs: Tensor, names: Names) -> None:
        """Put back the beliefs of the fit without labels, except where labels speak against them.

        These few rounds could not find again all that the fit found, so starting from the text
        would let a correct label spoil the answers that it has nothing to do with.
        """
        for rows in row_blocks(beliefs):
            answers = names.answers[rows]
            correction = (names.likeness.profiles[rows] * self._weights[answers]).sum(1)
            overruled = -(correction + self._intercepts[answers]) / self._settings.full_overruling
            share = self.trust * names.is_kept[rows] * (1 - overruled.clamp(0, 1))
            fitted = names.fit.evidence.beliefs[rows] * (1 - beliefs[rows, -1:])
            beliefs[rows, :-1].lerp_(fitted, share[:, None])

    def _hold_back(self, growth: Tensor) -> None:
        """A trusted name also knows how large its class is, so a label cannot make that swell."""
        settings = self._settings
        bias = settings.size_memory * self._bias[:-1] - settings.size_pull * growth.log()
        self._bias = pad(bias * self._prior.class_trust, (0, 1))

    def _one_vote_each(self, links: Links) -> Links:
        """A labelled image counts as several in its class's mean, but votes once."""
        return replace(links, weights=links.weights / self._member_weights[links.columns])

    @property
    def _regression_weight(self) -> float:
        """It grows with the labels, and is less where the names are trusted."""
        settings, per_class = self._settings, len(self._labels) / len(self._weights)
        growth = settings.regression_growth ** (per_class / (per_class + settings.many_labels))
        return settings.regression_weight * growth * settings.trusted_regression**self.trust

    @property
    def _sharpness(self) -> float:
        """Scales the logits so that their confidence is as often right as it says."""
        settings, classes = self._settings, len(self._weights) - 1
        by_trust = settings.sharpness * settings.trusted_sharpness**self.trust
        return by_trust * classes**settings.sharpness_power
