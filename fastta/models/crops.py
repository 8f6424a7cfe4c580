"""Random resized crops with a flip, resampled as Pillow's bilinear filter does."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fastta.core.devices import send

_AREA = (0.08, 1.0)
_ASPECT = (3 / 4, 4 / 3)
_ATTEMPTS = 10


def draw_boxes(rng: np.random.Generator, count: int, height: int, width: int) -> Tensor:
    """(count, 5) rows of top, left, height, width and flip, distributed as torchvision's are."""
    area = height * width * rng.uniform(*_AREA, (count, _ATTEMPTS))
    aspect = np.exp(rng.uniform(np.log(_ASPECT[0]), np.log(_ASPECT[1]), (count, _ATTEMPTS)))
    attempts = np.sqrt(np.stack([area / aspect, area * aspect], -1)).round().astype(np.int64)
    whole = np.array([height, width])
    fits = ((attempts > 0) & (attempts <= whole)).all(-1)
    sides = attempts[np.arange(count), fits.argmax(1)]
    corners = rng.integers(0, np.maximum(whole - sides, 0) + 1)

    # Where no attempt fits: the largest central box of an allowed shape.
    central = np.minimum(whole, [round(width / _ASPECT[0]), round(height * _ASPECT[1])])
    failed = ~fits.any(-1)
    sides[failed], corners[failed] = central, (whole - central) // 2
    return torch.from_numpy(np.column_stack([corners, sides, rng.integers(0, 2, count)]))


def resized_crops(source: Tensor, boxes: Tensor, size: tuple[int, int]) -> Tensor:
    """(len(boxes), *size, 3) bytes from a (height, width, 3) image, on its device."""
    return (crop_each if source.is_cpu else crop_together)(source, boxes, size)


def crop_each(source: Tensor, boxes: Tensor, size: tuple[int, int]) -> Tensor:
    """For the CPU, where calls are cheap and torch resizes bytes with vector instructions."""
    crops = []
    for top, left, height, width, flip in boxes.tolist():
        part = source[None, top : top + height, left : left + width].permute(0, 3, 1, 2)
        crop = F.interpolate(part, size, mode="bilinear", antialias=True)[0].permute(1, 2, 0)
        crops.append(crop.flip(1) if flip else crop)
    return torch.stack(crops)


def crop_together(source: Tensor, boxes: Tensor, size: tuple[int, int]) -> Tensor:
    """For a GPU, where launches are dear: resampling is linear, so two products make all crops."""
    height, width, _ = source.shape
    # fp16 holds bytes exactly, and its rounding stays far below one level.
    dtype = torch.float16 if source.is_cuda else torch.float32
    top, left, box_height, box_width, flip = send(boxes.float(), source.device).T[..., None]
    rows, columns = (torch.arange(side, device=source.device) + 0.5 for side in size)
    columns = torch.where(flip > 0, size[1] - columns, columns)
    down = _filters(rows, top, box_height, height).to(dtype)
    across = _filters(columns, left, box_width, width).to(dtype)

    lines = down.flatten(0, 1) @ source.transpose(1, 2).flatten(1).to(dtype)
    crops = lines.view(len(boxes), -1, width) @ across.mT
    crops = crops.round_().clamp_(max=255).view(len(boxes), size[0], 3, size[1]).transpose(2, 3)
    return crops.to(torch.uint8, memory_format=torch.contiguous_format)


def _filters(outputs: Tensor, start: Tensor, length: Tensor, side: int) -> Tensor:
    """(boxes, outputs, side): each output pixel's weights along one axis of the image."""
    scale = length / outputs.shape[-1]
    reach = scale.clamp(min=1)  # shrinking widens the filter
    inputs = torch.arange(side, device=start.device) + 0.5 - start
    inputs = inputs.masked_fill((inputs < 0) | (inputs > length), torch.inf)
    distances = (inputs / reach)[:, None, :] - (outputs * scale / reach)[:, :, None]
    weights = (1 - distances.abs_()).relu_()
    return weights.div_(weights.sum(-1, keepdim=True))
