"""AugMix at TPT's strength, on batches of (height, width, 3) bytes, with Pillow's arithmetic."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fastta.core.devices import send

OPERATIONS = (
    "autocontrast",
    "equalize",
    "posterize",
    "solarize",
    "rotate",
    "shear_x",
    "shear_y",
    "translate_x",
    "translate_y",
)
_FIRST_WARP = OPERATIONS.index("rotate")
_CHAINS = 3
_LONGEST_CHAIN = 3
_CPU_IMAGES_AT_ONCE = 4  # few enough to stay in the cache


def augmix(crops: Tensor, rng: np.random.Generator) -> Tensor:
    """Mix each crop with three randomly altered copies of itself."""
    count = len(crops)
    own_share = rng.beta(1, 1, (count, 1))
    chain_shares = (1 - own_share) * rng.dirichlet(np.ones(_CHAINS), count)
    lengths = rng.integers(1, _LONGEST_CHAIN + 1, count * _CHAINS)
    chains = crops.repeat(_CHAINS, 1, 1, 1)
    for step in range(_LONGEST_CHAIN):
        operations = rng.integers(0, len(OPERATIONS), len(chains))
        levels = rng.uniform(0.1, 1, len(chains)) * rng.choice([-1, 1], len(chains))
        alter(chains, np.where(step < lengths, operations, -1), levels)

    shares = send(torch.from_numpy(np.hstack([own_share, chain_shares])).float(), crops.device)
    first, *others = shares.T[..., None, None, None]
    mixed = crops * first
    for chain, share in zip(chains.split(count), others, strict=True):
        mixed.addcmul_(chain, share)
    return mixed.round_().byte()


def alter(images: Tensor, operations: np.ndarray, levels: np.ndarray) -> None:
    """Apply to each image, in place, the operation of that index in OPERATIONS, or none for -1.

    A level lies between -1 and 1. Its sign is the direction, where an operation has one.
    """
    at_once = _CPU_IMAGES_AT_ONCE if images.is_cpu else len(images)
    # The five warps differ only in their matrices, so they go together.
    groups = np.minimum(operations, _FIRST_WARP)
    for group in np.unique(groups[groups >= 0]):
        members = np.flatnonzero(groups == group)
        for some in np.split(members, range(at_once, len(members), at_once)):
            index = send(torch.from_numpy(some), images.device)
            altered = _altered(images.index_select(0, index), operations[some], levels[some])
            images.index_copy_(0, index, altered)


def _altered(images: Tensor, operations: np.ndarray, levels: np.ndarray) -> Tensor:
    """For operations that are all the same, or all warps."""
    match OPERATIONS[operations[0]]:
        case "autocontrast":
            return _autocontrast(images)
        case "equalize":
            return _equalize(images)
        case "posterize":
            return images & 0xF0
        case "solarize":
            return _solarize(images, 256 - np.floor(25.6 * np.abs(levels)))
        case _:
            return _warp(images, _warps(operations, levels, *images.shape[1:3]))


def _autocontrast(images: Tensor) -> Tensor:
    planes = _planes(images)
    low, high = (extreme.float() for extreme in planes.aminmax(dim=-1, keepdim=True))
    levels = torch.arange(256, device=images.device)
    stretched = ((levels - low) * 255 / (high - low).clamp(min=1)).clamp(0, 255)
    return _look_up(torch.where(high > low, stretched, levels), planes.long(), images.shape)


def _equalize(images: Tensor) -> Tensor:
    planes = _planes(images).long()
    counts = torch.zeros(*planes.shape[:2], 256, dtype=torch.int32, device=images.device)
    counts.scatter_add_(-1, planes, counts.new_ones(()).expand_as(planes))
    below = counts.cumsum(-1) - counts
    step = below.gather(-1, planes.amax(-1, keepdim=True)) // 255
    spread = ((below + step // 2) // step.clamp(min=1)).clamp(max=255)
    levels = torch.arange(256, device=images.device)
    return _look_up(torch.where(step > 0, spread, levels), planes, images.shape)


def _planes(images: Tensor) -> Tensor:
    """(images, 3, pixels)."""
    return images.flatten(1, 2).mT.contiguous()


def _look_up(tables: Tensor, planes: Tensor, shape: torch.Size) -> Tensor:
    return tables.byte().gather(-1, planes).mT.reshape(shape)


def _solarize(images: Tensor, thresholds: np.ndarray) -> Tensor:
    highest_kept = send(torch.from_numpy(thresholds - 1).byte(), images.device)
    return torch.where(images > highest_kept[:, None, None, None], ~images, images)


def _warps(operations: np.ndarray, levels: np.ndarray, height: int, width: int) -> np.ndarray:
    """(n, 2, 3): each map from a pixel's (x, y, 1) to the place that it is taken from."""
    rotate, shear_x, shear_y, translate_x, translate_y = (
        np.where(operations == index, levels, 0) for index in range(_FIRST_WARP, len(OPERATIONS))
    )
    angle = np.radians(np.trunc(3 * rotate))
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = width / 2, height / 2  # rotation is about the centre, shear about the corner
    maps = [
        [cos, 0.03 * shear_x - sin, x - cos * x + sin * y + np.trunc(translate_x * width / 30)],
        [0.03 * shear_y + sin, cos, y - sin * x - cos * y + np.trunc(translate_y * height / 30)],
    ]
    return np.moveaxis(np.array(maps), -1, 0)


def _warp(images: Tensor, maps: np.ndarray) -> Tensor:
    """Bilinear sampling, black where the place lies outside the image."""
    height, width = images.shape[1:3]
    # grid_sample's coordinates run from -1 to 1 across the image.
    maps = maps * (2 / np.array([[width], [height]])) - [0, 0, 1]
    by_x, by_y, origin = send(torch.from_numpy(maps).float(), images.device).permute(2, 0, 1)
    xs, ys = (torch.arange(side, device=images.device)[:, None] + 0.5 for side in (width, height))
    grid = (xs * by_x[:, None] + origin[:, None])[:, None] + (ys * by_y[:, None])[:, :, None]
    inside = grid.abs() < 1
    # Held to the outer pixels' centres here, because MPS lacks grid_sample's border mode.
    grid[..., 0].clamp_(1 / width - 1, 1 - 1 / width)
    grid[..., 1].clamp_(1 / height - 1, 1 - 1 / height)
    sampled = F.grid_sample(images.permute(0, 3, 1, 2).float(), grid, align_corners=False)
    # Pillow rounds down. The margin keeps a whole value that came out a hair low.
    sampled = sampled.add_(0.03).byte() * (inside[:, None, ..., 0] & inside[:, None, ..., 1])
    return sampled.permute(0, 2, 3, 1)
