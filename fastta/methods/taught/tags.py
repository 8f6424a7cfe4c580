"""What a tagged folder taught: a head that gives a new image the log-odds it would have there."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.devices import neutral_torch_modes
from fastta.core.labels import UNLABELLED
from fastta.methods.tags.cutoffs import cutoffs_for
from fastta.methods.tags.settings import TagSettings
from fastta.methods.tags.teaching import probabilities_from
from fastta.methods.taught.head import Projection, Regression, embed, regress
from fastta.methods.taught.learned import Learned, aux_only, projections_of
from fastta.methods.taught.memory import Memory, memory_size
from fastta.methods.taught.settings import SETTINGS

_TAGS = TagSettings()


@dataclass(frozen=True)
class TagHead(Regression):
    """The tags' scores, and a kernel regression for all that the folder added to them."""

    directions: Tensor  # (T, d): give the scores, in log-odds
    offsets: Tensor  # (T,)

    def probabilities(self, spaces: Sequence[Tensor]) -> Tensor:
        """(B, T). With regions, the first space is (B, views, d), the whole image first."""
        views = spaces[0] if spaces[0].ndim == 3 else spaces[0][:, None]
        learned = self.learned([views[:, 0], *spaces[1:]])
        return probabilities_from(learned + _scores(views, self.directions) + self.offsets)


class TagLesson(Learned[TagHead]):
    """Its `aux_agreement` is the F1 of one head's tags against the other's."""

    _Head = TagHead


def distil_tags(
    views: Tensor, aux: Tensor | None, log_odds: Tensor, answers: Tensor, directions: Tensor
) -> TagLesson:
    """From N images in a random order, their log-odds and answers (N, T), and `Words.tags`."""
    with neutral_torch_modes(views.device):
        sure = SETTINGS.answer_log_odds
        margins = log_odds.clamp(*SETTINGS.log_odds_range)
        margins = torch.where(answers == 1, margins.clamp(min=sure), margins)
        margins = torch.where(answers == 0, margins.clamp(max=-sure), margins)

        labels = answers.amax(1).long()  # UNLABELLED for an image with no answer at all
        remembered = memory_size(labels, answers.shape[1])
        rows = _by_worth(margins, labels)[: SETTINGS.fitted_a_remembered * remembered]
        spaces = [space[rows].half().float() for space in (views[:, 0], aux) if space is not None]
        memory = Memory([space[:remembered].clone() for space in spaces], labels[rows[:remembered]])
        examples = remembered, margins[rows], labels[rows] != UNLABELLED

        projections = projections_of(spaces)
        scores = torch.cat([_scores(views[some].float(), directions) for some in rows.split(1024)])
        head, given = _fit_head(projections, spaces, *examples, scores, directions)
        aux_head = agreement = None
        if of_aux := aux_only(projections):
            no_text = (
                torch.zeros_like(scores),
                scores.new_zeros(len(directions), spaces[1].shape[1]),
            )
            aux_head, by_aux = _fit_head(of_aux, spaces[1:], *examples, *no_text)
            both = int(given.sum() + by_aux.sum())
            agreement = 1 - int((given != by_aux).sum()) / max(both, 1)
        return TagLesson(memory, head, aux_head, memory.familiar_bar(), agreement)


def _by_worth(margins: Tensor, labels: Tensor) -> Tensor:
    """All the rows: the answered ones, then each tag's few best, so that rare tags stay."""
    is_best = torch.zeros_like(labels, dtype=torch.bool)
    is_best[margins.topk(min(SETTINGS.remembered_a_class, len(labels)), 0).indices] = True
    return (2 * (labels == UNLABELLED) + ~is_best).argsort(stable=True)


def _fit_head(
    projections: list[Projection],
    spaces: Sequence[Tensor],
    remembered: int,
    margins: Tensor,
    is_answered: Tensor,
    scores: Tensor,
    directions: Tensor,
) -> tuple[TagHead, Tensor]:
    """The head, and the tags that it would give each image had that been left out."""
    embedding = embed(projections, spaces)
    anchors = embedding[:remembered].clone()
    noise = torch.where(is_answered, SETTINGS.answer_noise, SETTINGS.noise)
    both = torch.cat([margins, scores], 1)
    both -= both.mean(0)
    weights, left_out = regress(embedding, anchors, both, noise)

    # A tag's score counts as far as it explains what the regression alone misses.
    missed, unexplained = (both - left_out).chunk(2, 1)
    slopes = ((missed * unexplained).sum(0) / (unexplained.square().sum(0) + 1e-3)).clamp(min=0)
    weights, left_out = (x.chunk(2, 1)[0] - slopes * x.chunk(2, 1)[1] for x in (weights, left_out))
    estimates = left_out + slopes * scores
    # A regression flattens what it fits, so each cutoff is placed anew, to tag as many images.
    cutoffs = cutoffs_for(estimates, margins)
    head = TagHead(projections, anchors, weights, slopes[:, None] * directions, -cutoffs)
    return head, estimates > cutoffs


def _scores(views: Tensor, directions: Tensor) -> Tensor:
    by_view = views @ directions.T
    best = by_view[:, min(views.shape[1] - 1, 1) :].amax(1)
    return (1 - _TAGS.region_share) * by_view[:, 0] + _TAGS.region_share * best
