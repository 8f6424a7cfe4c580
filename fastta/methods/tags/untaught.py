"""The log-odds of every tag with no answers. docs/tag-method.md describes the steps."""

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.joint.graph import Neighbours
from fastta.methods.joint.regression import Ridge
from fastta.methods.tags.cutoffs import Readings, Standing, find_cutoffs
from fastta.methods.tags.images import Images
from fastta.methods.tags.words import Matches, Words

_LEAST_DEVIATION = 0.1  # logits. Images that all score alike have no best ones.


class Untaught:
    """An image's evidence ranks it, and `log_odds` (N, T) says how far that is from the cutoff."""

    def __init__(self, words: Words, images: Images, sameness: float) -> None:
        self.words, self._settings = words, words.settings
        self.matches = matches = words.match(images.views)
        # The best of nine regions beats the whole image even by chance.
        self._level = matches.whole.median(0).values - matches.scores.median(0).values
        self._usual_kin = matches.kin.mean(0)
        self._scores = scores = matches.scores + self._level
        self._deviation = scores.std(0, correction=0).clamp(min=_LEAST_DEVIATION)
        standard = (scores - scores.median(0).values) / self._deviation

        like_examples = self._fit_examples(images, standard)
        by_profile = self._fit_regression(images, standard)
        self._once_smoothed = self._smoothed(scores, scores, images.near)
        smoothed = self._smoothed(self._once_smoothed, self._once_smoothed, images.near)
        evidence = self._evidence(matches, smoothed, like_examples, by_profile)

        alone = scores - self._settings.floor_kin_weight * (matches.kin + self._level)
        self.readings = Readings(evidence, smoothed, alone)
        variety = words.variety(images.views[:, 0])
        self.standing = Standing.of(self.readings, matches, variety, sameness)
        self._cutoffs = find_cutoffs(self.readings, self.standing.table())
        self.log_odds = self._log_odds(evidence)

    def extend(self, later: Images) -> tuple[Tensor, Matches]:
        """The log-odds and the matches of images that took no part."""
        matches = self.words.match(later.views)
        smoothed = self._smoothed(matches.scores + self._level, self._scores, later.near)
        smoothed = self._smoothed(smoothed, self._once_smoothed, later.near)
        like_examples = _of_best_views(later, matches, self._example) / self._example_length
        by_profile = product(later.profiles, self._weights)
        evidence = self._evidence(matches, smoothed, like_examples, by_profile)
        return self._log_odds(evidence), matches

    def _log_odds(self, evidence: Tensor) -> Tensor:
        settings, spans = self._settings, self.standing.top_evidence - self.standing.median
        sureness = (spans / settings.usual_span).clamp(0.2, 2) ** settings.span_power
        return settings.evidence_weight * sureness * (evidence - self._cutoffs)

    def _evidence(
        self, matches: Matches, smoothed: Tensor, like_examples: Tensor, by_profile: Tensor
    ) -> Tensor:
        settings = self._settings
        scores = (matches.scores + self._level).lerp(smoothed, settings.smoothed_share)
        likeness = settings.example_weight * like_examples + settings.regression_weight * by_profile
        kin = matches.kin - self._usual_kin
        return scores + self._deviation * likeness - settings.kin_weight * kin

    def _fit_examples(self, images: Images, standard: Tensor) -> Tensor:
        """(N, T): how like each image's best view is to those of the tag's other best images."""
        shares = (self._settings.example_sharpness * standard).softmax(0)
        self._example = shares.new_zeros(shares.shape[1], images.view_embedding.shape[2])
        for view, embedding in enumerate(images.view_embedding.unbind(1)):
            self._example += product((shares * (self.matches.views == view)).T, embedding.T)
        self._example_length = self._example.norm(dim=1).clamp(min=1e-3)
        to_others = _of_best_views(images, self.matches, self._example) - shares
        return (to_others / (1.001 - shares) / self._example_length).clamp(-1, 1)

    def _fit_regression(self, images: Images, standard: Tensor) -> Tensor:
        """(N, T): how much more often than usual other images of this profile seem tagged."""
        likely = torch.sigmoid(2 * (standard - self._settings.likely_deviations))
        likely -= likely.mean(0)
        ridge = Ridge(images.profiles, self._settings.regression_ridge, 0)
        self._weights, _ = ridge.fit(likely)
        return ridge.left_out(likely)

    def _smoothed(self, own: Tensor, of_folder: Tensor, near: Neighbours) -> Tensor:
        count = self._settings.neighbours
        if not near.indices.shape[1]:
            return own
        nearest = Neighbours(near.indices[:, :count], near.cosines[:, :count])
        weights = self._settings.neighbour_weight * nearest.cosines**3
        return (own + nearest.links(weights) @ of_folder) / (1 + weights.sum(1, keepdim=True))


def _of_best_views(images: Images, matches: Matches, rows: Tensor) -> Tensor:
    """(N, T): the product of each tag's row with the embedding of the view that fits it best."""
    result = torch.zeros_like(matches.scores)
    for view, embedding in enumerate(images.view_embedding.unbind(1)):
        result = torch.where(matches.views == view, product(embedding, rows), result)
    return result
