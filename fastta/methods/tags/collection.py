"""`fastta.TagCollection`: the features of a whole set of images, each with any number of tags."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor

from fastta.core.checks import MAX_CLASSES, check_floats, check_previous, check_usable
from fastta.core.labels import UNLABELLED
from fastta.core.options import as_list, check_integer, check_number
from fastta.core.tensors import unit
from fastta.methods.joint.likeness import Likeness, Search
from fastta.methods.joint.points import DistinctImages, as_spaces, is_usable
from fastta.methods.joint.remembered import with_remembered
from fastta.methods.joint.search import find_neighbours
from fastta.methods.joint.settings import JointSettings
from fastta.methods.tags import questions
from fastta.methods.tags.answered import Answered
from fastta.methods.tags.images import Images, checked_regions, sameness_of, views_of
from fastta.methods.tags.settings import TagSettings
from fastta.methods.tags.teaching import Teaching, cues_of, probabilities_from
from fastta.methods.tags.untaught import Untaught
from fastta.methods.tags.words import Words


@dataclass(frozen=True)
class TagFit:
    """One tag's results, by point."""

    log_odds: Tensor
    points: Tensor  # those with an answer
    answers: Tensor  # their share of yes, since identical images may have been answered apart
    teaching: Teaching | None


class TagCollection:
    """Gives each of a whole set of images the tags that apply, with cutoffs found from the set.

    `features` (N, d), `text_features` (T, d), `regions` (N, R, d) and `background` (B, d) come from
    one model. `regions` are the features of parts of each image, and `background` those of other
    words to compare the tags with. `aux` (N, any width) comes from a second model, which only has
    to know which images are alike. They may be tensors or NumPy arrays. An image whose row is all
    zeros or holds NaN or inf gets NaN probabilities and affects no other.

    Results depend on the sets of images, tags and answers, never on their order. They are computed
    when first read after a change. Use a collection from one thread at a time.
    """

    _settings = TagSettings()

    def __init__(
        self,
        features: Any,
        text_features: Any,
        *,
        aux: Any = None,
        regions: Any = None,
        background: Any = None,
        logit_scale: float = 100.0,
        logit_bias: float | None = None,
        _remembered: Answered | None = None,
        _search: Search = find_neighbours,
    ) -> None:
        spaces = as_spaces(features, aux)
        regions = checked_regions(regions, spaces[0])
        self._device, self._search = spaces[0].device, _search
        self._logit_scale = check_number("logit_scale", logit_scale, 1e-3, 1e4)
        if logit_bias is not None:
            logit_bias = check_number("logit_bias", logit_bias, -1e4, 1e4)
        self._logit_bias = logit_bias

        self._remembered = _remembered  # answers from an earlier collection
        if _remembered is None:
            self._points = DistinctImages.find(spaces)
            self._views = views_of(spaces[0], regions, self._points.first_images())
        else:
            self._take_over(spaces, regions, _remembered)
        self._text = self._checked_words("text_features", text_features, fewest=1)
        self._background = self._text[:0]
        if background is not None:
            self._background = self._checked_words("background", background, fewest=0)
        self._taught: list[dict[int, bool]] = [{} for _ in self._text]
        self._fits: dict[int, TagFit] = {}
        self._changes = 0  # so far, for whoever keeps results

    def _take_over(self, spaces: list[Tensor], regions: Tensor, earlier: Answered) -> None:
        """The answered images of an earlier collection become points that no image need show."""
        views = earlier.views.to(self._device)
        self._points, points = with_remembered(spaces, views[:, 0], earlier.aux)
        self._remembered_points = self._points.of_image.new_tensor(points)
        first_images = self._points.first_images()
        is_here = first_images >= 0
        self._views = views.new_empty(len(self._points), *views.shape[1:])
        self._views[self._remembered_points] = views
        self._views[is_here] = views_of(spaces[0], regions, first_images[is_here])

    def __len__(self) -> int:
        return len(self._points.of_image)

    @property
    def probabilities(self) -> Tensor:
        """(N, T). A tag is present above 0.5. An answer, and nothing else, gives exactly 1 or 0."""
        return torch.stack([self.probabilities_of(tag) for tag in range(len(self._text))], 1)

    @property
    def present(self) -> Tensor:
        """(N, T) bool."""
        return self.probabilities > 0.5

    def probabilities_of(self, tag: int) -> Tensor:
        """(N,): one column of `probabilities`."""
        tag = self._checked_tag(tag)
        probabilities = self._points.to_images(self._probabilities_by_point(tag), math.nan)
        images, answers = self._as_pairs(self._taught[tag])
        probabilities[images] = answers.to(probabilities)
        return probabilities

    def taught(self, tag: int) -> Mapping[int, bool]:
        """The answers for one tag, by the image's index."""
        return MappingProxyType(dict(sorted(self._taught[self._checked_tag(tag)].items())))

    def teach(self, indices: Any, tag: int, answers: Any) -> None:
        """Say for each of these images whether it has the tag.

        An answer is final for its image, replaces an earlier one, and changes no other tag.
        """
        images, tag, given = (
            self._checked_indices(indices),
            self._checked_tag(tag),
            as_list(answers),
        )
        if len(given) != len(images):
            raise ValueError(
                f"answers must have one entry for each of {len(images)} indices, not {len(given)}"
            )
        if wrong := [answer for answer in given if answer not in (True, False)]:
            raise ValueError(f"an answer must be True or False, not {wrong[0]!r}")
        self._taught[tag].update(zip(images, map(bool, given), strict=True))
        self._outdate([tag])

    def forget(self, indices: Any, tag: int) -> None:
        """Take back these images' answers for the tag, as if they had never been given."""
        images, tag = self._checked_indices(indices), self._checked_tag(tag)
        for index in images:
            self._taught[tag].pop(index, None)
        self._outdate([tag])

    def suggest(self, n: int, tag: int, *, exclude: Iterable[int] = ()) -> list[int]:
        """Up to `n` images that are most worth an answer, best first, and none of `exclude`."""
        n, tag = check_integer("n", n, 0, 2**62), self._checked_tag(tag)
        closed = self._points.of_image[self._checked_indices(exclude)]
        if not len(self._points):
            return []
        fit, first_images = self._fit(tag), self._points.first_images()
        is_open = (first_images >= 0).index_fill(0, torch.cat([closed[closed >= 0], fit.points]), 0)
        given = fit.log_odds, self._images.profiles, fit.points, is_open
        return first_images[questions.choose(*given, n, self._settings)].tolist()

    def neighbours(self, index: int, count: int = 12) -> list[int]:
        """Up to `count` other images, the most like image `index` first."""
        (index,) = self._checked_indices([index])
        return self._points.most_alike(self._likeness.embedding, index, count)

    def set_tags(self, text_features: Any, previous: Sequence[int | None]) -> None:
        """Change the tags. `previous[i]` is the old index of new tag i, or None if it is new.

        Answers follow their tags, and those for a tag that is gone are forgotten.
        """
        text = self._checked_words("text_features", text_features, fewest=1)
        previous = check_previous(previous, len(text), len(self._text))
        self._taught = [{} if old is None else self._taught[old] for old in previous]
        self._remembered = self._remembered and self._remembered.for_tags(previous)
        self._text = text
        self._outdate(list(self._fits))
        vars(self).pop("_untaught", None)

    def predict(self, new_features: Any, *, aux: Any = None, regions: Any = None) -> Tensor:
        """The probabilities (B, T) of later images. The collection learns nothing from them."""
        spaces = self._points.checked_later(new_features, aux)
        regions = checked_regions(regions, spaces[0])
        if (wanted := self._views.shape[1] - 1) != regions.shape[1]:
            raise ValueError(f"each image must have {wanted} regions, not {regions.shape[1]}")
        if not len(self._points):
            raise ValueError("the collection has no usable image, so its tags have no cutoffs")
        usable = is_usable(spaces).nonzero()[:, 0]
        result = self._text.new_full((len(spaces[0]), len(self._text)), math.nan)
        if not len(usable):
            return result
        units = [unit(space[usable]).float() for space in spaces]
        later = Images.later(views_of(spaces[0], regions, usable), units, self._likeness)
        log_odds, matches = self._untaught.extend(later)
        every = torch.arange(len(later), device=self._device)
        for tag in range(len(self._text)):
            if teaching := self._fit(tag).teaching:
                cues = cues_of(later, log_odds[:, tag], matches.views[:, tag], every)
                log_odds[:, tag] = teaching.log_odds(cues)
        result[usable] = probabilities_from(log_odds)
        return result

    def _outdate(self, tags: Iterable[int]) -> None:
        self._changes += 1
        for tag in tags:
            self._fits.pop(tag, None)

    def _table(self) -> tuple[Tensor, Tensor]:
        """The log-odds (points, T), and the answers as in `Answered`."""
        fits = [self._fit(tag) for tag in range(len(self._text))]
        log_odds = torch.stack([fit.log_odds for fit in fits], 1)
        answers = torch.full_like(log_odds, UNLABELLED, dtype=torch.int8)
        for column, fit in zip(answers.T, fits, strict=True):
            column[fit.points] = (fit.answers > 0.5).to(column)
        return log_odds, answers

    def _probabilities_by_point(self, tag: int) -> Tensor:
        if not len(self._points):
            return self._text.new_empty(0)
        fit = self._fit(tag)
        return probabilities_from(fit.log_odds).index_put_((fit.points,), fit.answers)

    def _fit(self, tag: int) -> TagFit:
        if tag not in self._fits:
            log_odds, views = self._untaught.log_odds[:, tag], self._untaught.matches.views[:, tag]
            points, answers = self._answers_by_point(tag)
            teaching = None
            if len(points):
                every = torch.arange(len(log_odds), device=self._device)
                cues = cues_of(self._images, log_odds, views, every)
                view_width = self._images.view_embedding.shape[2]
                teaching = Teaching.of(cues[points], answers, view_width, self._settings)
                log_odds = teaching.log_odds(cues)
            self._fits[tag] = TagFit(log_odds, points, answers, teaching)
        return self._fits[tag]

    def _answers_by_point(self, tag: int) -> tuple[Tensor, Tensor]:
        images, answers = self._as_pairs(self._taught[tag])
        points = self._points.of_image[images]
        answers = answers[points >= 0].to(self._text)
        points = points[points >= 0]
        if self._remembered is not None:
            earlier = self._remembered.answers[:, tag].to(answers)
            stands = (earlier != UNLABELLED) & ~torch.isin(self._remembered_points, points)
            points = torch.cat([points, self._remembered_points[stands]])
            answers = torch.cat([answers, earlier[stands]])
        points, group, sizes = points.unique(return_inverse=True, return_counts=True)
        return points, answers.new_zeros(len(points)).index_add_(0, group, answers) / sizes

    def _checked_words(self, name: str, value: Any, fewest: int) -> Tensor:
        words, dim = check_floats(name, value).to(self._device), self._views.shape[2]
        if words.ndim != 2 or words.shape[1] != dim or not fewest <= len(words) <= MAX_CLASSES:
            raise ValueError(
                f"{name} must have shape ({fewest} to {MAX_CLASSES:,} rows, {dim}), "
                f"not {tuple(words.shape)}"
            )
        return check_usable(name, unit(words).float())

    def _checked_tag(self, tag: Any) -> int:
        return check_integer("tag", tag, 0, len(self._text) - 1)

    def _checked_indices(self, indices: Any) -> list[int]:
        return [check_integer("an index", index, 0, len(self) - 1) for index in as_list(indices)]

    def _as_pairs(self, answers: Mapping[int, bool]) -> Tensor:
        """(2, answers): the keys, and their answers as 1 or 0."""
        pairs = [list(answers), list(answers.values())]
        return torch.tensor(pairs, dtype=torch.int64, device=self._device)

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(self._points.spaces, JointSettings(), self._search)

    @cached_property
    def _images(self) -> Images:
        return Images.of_folder(self._views, self._likeness)

    @cached_property
    def _untaught(self) -> Untaught:
        model = self._logit_scale, self._logit_bias
        words = Words.of(self._text, self._background, *model, self._settings)
        return Untaught(words, self._images, sameness_of(self._likeness))
