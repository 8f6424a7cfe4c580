"""A stream of photos of which every second one is blurred and noisy."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor

from fastta.evaluation.streams import stream_order
from fastta.io.images import class_folders, find_images, read_image

BLUR_PIXELS = 1
NOISE = 0.03


def read_stream(root: Path) -> tuple[list[str], list[Image.Image], Tensor]:
    """Class names, and the photos and their labels in a shuffled order, the odd ones shifted."""
    folders = class_folders(root)
    files = [(path, i) for i, folder in enumerate(folders) for path in find_images([folder])]
    labels = torch.tensor([label for _, label in files])
    order = stream_order("shuffled", labels, seed=0)
    photos = [read_image(files[row][0]) for row in order.tolist()]
    rng = np.random.RandomState(0)
    photos[1::2] = [shifted(photo, rng) for photo in photos[1::2]]
    return [folder.name for folder in folders], photos, labels[order]


def shifted(photo: Image.Image, rng: np.random.RandomState) -> Image.Image:
    blurred = np.asarray(photo.filter(ImageFilter.GaussianBlur(BLUR_PIXELS)))
    noisy = blurred + rng.normal(0, 255 * NOISE, blurred.shape)
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
