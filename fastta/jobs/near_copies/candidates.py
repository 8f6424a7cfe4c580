"""The few pairs of images that are worth comparing."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fastta.jobs.near_copies.alignment import laid_over, shrunk
from fastta.methods.joint.search import find_neighbours

SKETCH_SIDE = 8  # so coarse that a small crop changes little
# Placements: the whole image, its middle, and a crop towards each corner. Among images that are
# laid out alike, such as scans, a cropped copy is nearer to many others than to its whole original.
CROPS = [(0.0, 0.0, 0.0, 0.0), (0.0, 0.0, -0.16, -0.16)]
CROPS += [(x, y, -0.06, -0.06) for x in (-0.03, 0.03) for y in (-0.03, 0.03)]
NEAREST = 4  # for each crop. One of them is usually the image itself
SHORTLIST = 48  # the search of a large set is too rough to find the nearest if asked for few
FAR = 500.0  # in levels of brightness, as the sketches are


def look_alikes(colours: Tensor) -> list[tuple[int, int]]:
    """Each row of `colours` (N, 3, side, side) with the other rows whose colours are nearest."""
    colours = colours.float() - colours.float().mean()
    sketches, pairs = _sketches(colours), []
    for crop in torch.tensor(CROPS):
        cropped, _ = laid_over(colours, crop.expand(len(colours), -1))
        nearest = find_neighbours(sketches, SHORTLIST, _sketches(cropped)).indices[:, :NEAREST]
        pairs += [(row, other) for row, near in enumerate(nearest.tolist()) for other in near]
    return [(row, other) for row, other in pairs if other != row]


def _sketches(colours: Tensor) -> Tensor:
    """The search is by angle. Seen from afar, along further axes, angles follow distances."""
    # With four of them, the width suits the search's index.
    return normalize(pad(shrunk(colours, SKETCH_SIDE).flatten(1), (0, 4), value=FAR))
