"""Whether two images are the same picture, judged by their thumbnails.

Once a copy is laid over its original, only noise is left between them. A second shot of the same
scene differs in its detail.

The limits were chosen on the fit part of benchmarks/near_copies.py. Brightness runs from 0 to 255.
"""

import torch
from torch import Tensor

from fastta.jobs.near_copies.alignment import laid_over, refined, shrunk
from fastta.jobs.near_copies.thumbnails import GREY_SIDE, Thumbnail

PAIRS_AT_ONCE = 256
ROUGH_SIDES = (GREY_SIDE // 4, GREY_SIDE // 2)
PATCH, SURROUNDINGS = 3, 7  # detail is a patch's mean less that of its surroundings

# The share of their detail in which two images differ: near 0 for a copy, near 1 for strangers.
MOST_ROUGH_MISMATCH = 0.4  # noise included, so featureless images never match
MOST_MISMATCH = 0.03
# The most that any one patch may differ.
MOST_GREY_GAP, MOST_COLOUR_GAP = 10.0, 15.0
# What is allowed on top of those for blur and compression, in an image as small as its thumbnail.
# In a larger one, they average out as it shrinks.
DETAIL_NOISE, GREY_NOISE = 3.0, 16.0


def are_copies(thumbnails: Thumbnail, pairs: Tensor) -> Tensor:
    """(P,) bool, for pairs (P, 2) of rows of `thumbnails`."""
    verdicts = torch.zeros(len(pairs), dtype=torch.bool)
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        first, second = map(thumbnails.rows, pairs[start : start + PAIRS_AT_ONCE].T)
        placements, is_likely = _roughly_placed(first.grey.float(), second.grey.float())
        if len(likely := is_likely.nonzero()[:, 0]):
            first, second = first.rows(likely), second.rows(likely)
            verdicts[start + likely] = _agree(first, second, placements[likely])
    return verdicts


def _roughly_placed(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Placements found on smaller thumbnails, and the few pairs that are worth a closer look."""
    placements = torch.zeros(len(first), 4)
    for side in ROUGH_SIDES:
        small_first, small_second = shrunk(first, side), shrunk(second, side)
        placements = refined(small_first, small_second, placements)
    differing, detail = _detail(small_first, *laid_over(small_second, placements))
    return placements, differing < MOST_ROUGH_MISMATCH * detail


def _agree(first: Thumbnail, second: Thumbnail, placements: Tensor) -> Tensor:
    noise = GREY_SIDE / torch.minimum(first.size[:, 0], second.size[:, 0])
    grey, other_grey = first.grey.float(), second.grey.float()
    placements = refined(grey, other_grey, placements)

    laid, overlap = laid_over(other_grey, placements, "bicubic")
    differing, detail = _detail(grey, laid, overlap)
    grey_gap = _largest_gap(grey - laid, overlap)

    laid, overlap = laid_over(second.colour.float(), placements)
    difference = first.colour - laid
    colour_gap = _largest_gap(difference - difference.mean(1, keepdim=True), overlap)

    return (
        (differing < MOST_MISMATCH * detail + (DETAIL_NOISE * noise) ** 2)
        & (grey_gap < MOST_GREY_GAP + GREY_NOISE * noise**2)
        & (colour_gap < MOST_COLOUR_GAP)
    )


def _detail(first: Tensor, second: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
    """The mean square of the difference of two images' detail, and the sum of each one's own."""
    both = torch.cat([first, second], 1)
    both = both - both.amin((2, 3), keepdim=True)  # or rounding gives a blank image detail
    details = _local_means(both, overlap, PATCH) - _local_means(both, overlap, SURROUNDINGS)
    differing = details.diff(dim=1).square().sum((1, 2, 3))
    area = overlap.sum((1, 2, 3))
    return differing / area, details.square().sum((1, 2, 3)) / area


def _largest_gap(difference: Tensor, overlap: Tensor) -> Tensor:
    return _local_means(difference, overlap, PATCH).abs().amax((1, 2, 3))


def _local_means(images: Tensor, overlap: Tensor, width: int) -> Tensor:
    """The mean of the square around each pixel, within the overlap. Outside it, 0."""
    places = torch.arange(images.shape[-1])
    window = ((places[:, None] - places).abs() <= width // 2).float()
    sums, counts = window @ (images * overlap) @ window, window @ overlap @ window
    return overlap * sums / counts.clamp(min=1)
