"""Lays one thumbnail over another, where either may have lost a little of its edges.

A placement is (shift x, shift y, stretch x, stretch y): the point p of the first image, from −1 to
1, lies at `shift + (1 + stretch) · p` in the second.
"""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

STEPS = 3
LARGEST_MOVE = 0.3  # of a shift or a stretch. Cutting a tenth off every side stretches by 0.25


def refined(first: Tensor, second: Tensor, placements: Tensor) -> Tensor:
    """Better placements (pairs, 4) for grey images (pairs, 1, side, side), by Lucas and Kanade."""
    centres = _centres(first.shape[-1])
    along_y, along_x = torch.gradient(first, spacing=2 / len(centres), dim=(2, 3))
    slopes = [along_x, along_y, along_x * centres, along_y * centres[:, None]]
    jacobian = torch.cat(slopes, 1).flatten(2)
    for _ in range(STEPS):
        laid, overlap = laid_over(second, placements)
        seen = jacobian * overlap.flatten(2)
        curvature = seen @ seen.mT + torch.eye(4)  # a blank image stays where it is
        step = torch.linalg.solve(curvature, seen @ (first - laid).flatten(2).mT)[..., 0]
        placements = (placements + step).clamp(-LARGEST_MOVE, LARGEST_MOVE)
    return placements


def laid_over(second: Tensor, placements: Tensor, mode: str = "bilinear") -> tuple[Tensor, Tensor]:
    """The second images in the frames of the first, and 1 where they reach, 0 elsewhere."""
    side = second.shape[-1]
    shift, stretch = placements[:, :2, None], placements[:, 2:, None]
    x, y = (shift + (1 + stretch) * _centres(side)).unbind(1)
    x, y = x[:, None, :], y[:, :, None]
    grid = torch.stack(torch.broadcast_tensors(x, y), -1)
    laid = grid_sample(second, grid, mode, padding_mode="border", align_corners=False)
    # Shrinking treats an image's outermost pixels differently, so neither image's count.
    edge = 1 - 2 / side
    overlap = (x.abs() < edge) & (y.abs() < edge)
    overlap[:, [0, -1]] = overlap[:, :, [0, -1]] = False
    return laid, overlap[:, None].float()


def shrunk(images: Tensor, side: int) -> Tensor:
    return interpolate(images, side, mode="bilinear", antialias=True)


def _centres(side: int) -> Tensor:
    return (2 * torch.arange(side) + 1) / side - 1
