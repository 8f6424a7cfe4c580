"""What a list of class names says about a collection's images. No label changes it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from torch import Tensor
from torch.nn.functional import normalize

from fastta.core.tensors import EqualClasses, product
from fastta.methods.joint import mathematics, questions, strays
from fastta.methods.joint.likeness import LaterImages, Likeness
from fastta.methods.joint.prior import SAMPLE, Cues
from fastta.methods.joint.settings import JointSettings

Threshold = float | Literal["auto"] | None


@dataclass
class Names:
    """Each result has a row for each point, and is computed when first read."""

    features: Tensor
    text: Tensor
    logit_scale: float
    threshold: Threshold
    likeness: Likeness
    settings: JointSettings

    def zero_shot_of(self, features: Tensor) -> Tensor:
        cosines = EqualClasses.find(self.text).tie(product(features, self.text))
        return cosines.mul_(self.logit_scale)

    @cached_property
    def zero_shot(self) -> Tensor:
        return self.zero_shot_of(self.features)

    @cached_property
    def similarity(self) -> Tensor:
        return self.zero_shot.amax(1) / self.logit_scale

    @cached_property
    def min_similarity(self) -> float | None:
        """The threshold as a cosine."""
        if self.threshold != "auto":
            return self.threshold
        if not len(self.features):
            return None
        return strays.automatic_threshold(self._similarity_around, self.logit_scale, self.settings)

    @cached_property
    def is_eligible(self) -> Tensor:
        """False for what a threshold that the user set rejects, which only its own label undoes."""
        return self.similarity >= (self.threshold if type(self.threshold) is float else -math.inf)

    @cached_property
    def is_stray(self) -> Tensor:
        """What "auto" rejects, unless the labels around it say otherwise."""
        return self._similarity_around < self._stray_threshold

    @cached_property
    def is_kept(self) -> Tensor:
        return self.is_eligible & ~self.is_stray

    @cached_property
    def fit(self) -> mathematics.JointFit:
        embedding = self.likeness.embedding
        if self._is_one_guess(self.zero_shot.argmax(1)):  # the rounds would only spread that guess
            return mathematics.unchanged(self.zero_shot, embedding, self.is_kept, self.settings)
        given = self.zero_shot, self.text, embedding, self.likeness.links
        return mathematics.fit(*given, self.is_kept, self.settings)

    @cached_property
    def answers(self) -> Tensor:
        return self.fit.logits.argmax(1)

    @cached_property
    def second_opinion(self) -> Tensor:
        near = self.likeness.near
        return questions.second_opinion(self.zero_shot, near, self.is_kept, self.settings)

    @cached_property
    def is_guessing(self) -> bool:
        """Whether the images hardly show what sets the names that they get apart from the rest."""
        settings = self.settings
        if len(self._judged) < settings.least_judged:
            return False
        if self._is_lopsided(self.answers):
            return self._is_one_guess(self.answers)
        # A faint difference is still real if alike images agree on it.
        is_faint = self._alignment(self.answers) < settings.least_alignment
        return is_faint and self._changed > settings.faint_changed

    @property
    def fits_poorly(self) -> bool:
        """Whether the names are guesses, or often differ among images that are alike."""
        return self.is_guessing or self._changed > self.settings.most_changed

    @property
    def cues(self) -> Cues:
        similarity = self.logit_scale * self._similarity_around
        profiles = self.likeness.profiles
        return Cues(self.zero_shot, self.fit.logits, similarity, self.is_stray, profiles)

    def cues_of(self, features: Tensor, later: LaterImages) -> Cues:
        zero_shot = self.zero_shot_of(features)
        logits = self.fit.extend(zero_shot, later.embedding, later.links)
        own = zero_shot.amax(1) / self.logit_scale
        around = strays.around_later(own, self._similarity_around, later.near)
        is_stray = around < self._stray_threshold
        return Cues(zero_shot, logits, self.logit_scale * around, is_stray, later.profiles)

    @cached_property
    def _judged(self) -> Tensor:
        """The points by which the names are judged."""
        return self.is_kept.nonzero()[:SAMPLE, 0]

    def _is_one_guess(self, answers: Tensor) -> bool:
        """One class may really fill a folder, but then the images show it clearly."""
        if len(self._judged) < self.settings.least_judged or not self._is_lopsided(answers):
            return False
        least = self.settings.lopsided_alignment * (1 - 1 / len(self.text))
        return self._alignment(answers) < least

    def _is_lopsided(self, answers: Tensor) -> bool:
        largest = int(answers[self._judged].bincount().max())
        return largest > self.settings.lopsided_share * len(self._judged)

    def _alignment(self, answers: Tensor) -> float:
        """The images' mean cosine to what sets their class's name apart from the other names."""
        differences = normalize(self.text - self.text.mean(0))[answers[self._judged]]
        return float((self.features[self._judged] * differences).sum(1).mean())

    @cached_property
    def _changed(self) -> float:
        """The share of the text's answers that the other images have changed."""
        return float((self.answers != self.zero_shot.argmax(1))[self.is_kept].float().mean())

    @cached_property
    def _similarity_around(self) -> Tensor:
        return strays.around(self.similarity, self.likeness.near, self.settings)

    @property
    def _stray_threshold(self) -> float:
        found = self.min_similarity if self.threshold == "auto" else None
        return -math.inf if found is None else found
