"""An open_clip model as a source of unit features."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from fastta.core.devices import choose_device, neutral_torch_modes, send, send_stacked
from fastta.core.graphs import replayed
from fastta.core.options import check_choice
from fastta.core.tensors import unit
from fastta.encoders.open_clip import models
from fastta.encoders.open_clip.shortcuts import fuse_quick_gelu, skip_unread_tokens
from fastta.encoders.open_clip.text import text_tower
from fastta.encoders.pixels import PlainView
from fastta.sources.classes import ClassList

DEFAULT_TEMPLATES = ("a photo of a {}.",)
_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def load_encoder(
    model: str | os.PathLike[str] = "ViT-B-16",
    pretrained: str | os.PathLike[str] | None = models.DEFAULT_WEIGHTS,
    device: str | torch.device | None = None,
    precision: str = "auto",
) -> "Encoder":
    """Load any open_clip model. `pretrained` is a tag, a checkpoint's path, or "random"."""
    check_choice("precision", precision, ("auto", *_DTYPES))
    device = choose_device(device)
    if precision == "auto":
        precision = "fp16" if device.type == "cuda" else "fp32"
    with neutral_torch_modes(device):
        weights = os.fspath(pretrained or models.DEFAULT_WEIGHTS)
        return Encoder(*models.load_model(os.fspath(model), weights), device, precision)


class Encoder:
    """Takes over a model, and gives fp32 unit features on its device in any precision."""

    def __init__(self, network: Any, tokenizer: Any, device: torch.device, precision: str) -> None:
        from open_clip.model import ModifiedResNet, VisionTransformer, convert_weights_to_lp

        self.device = device
        self.precision = precision
        self.identity = models.model_identity(network)
        self.logit_scale = float(network.logit_scale.exp())
        self.size = models.image_size(network)

        fuse_quick_gelu(network)
        skip_unread_tokens(network.visual)
        if precision != "fp32":
            convert_weights_to_lp(network, _DTYPES[precision])
        network.to(device)
        self.text_tower = text_tower(network, tokenizer)

        settings = network.visual.preprocess_cfg
        self._plain_view = PlainView(settings)
        mean, std = (torch.tensor(settings[key], device=device) for key in ("mean", "std"))
        encode = partial(_encode_pixels, network, 1 / (255 * std), -mean / std, _DTYPES[precision])
        # Other towers come from timm, and some of those wait for the device, which a graph can't.
        capturable = type(network.visual) in (VisionTransformer, ModifiedResNet)
        self._encode_pixels = replayed(encode, device) if capturable else encode

    def encode_classes(
        self, classes: ClassList | Sequence[str], templates: Sequence[str] = DEFAULT_TEMPLATES
    ) -> Tensor:
        """(C, d): for each class, the unit mean of its prompts' unit features."""
        listed = classes if isinstance(classes, ClassList) else ClassList.of(classes)
        prompts = listed.prompts(templates)
        # A repeated prompt is encoded once, so that repeated classes tie exactly.
        distinct = dict.fromkeys(prompt for group in prompts for prompt in group)
        rows = {prompt: row for row, prompt in enumerate(distinct)}
        with neutral_torch_modes(self.device):
            features = self.text_tower.encode(list(distinct))
            means = [features[[rows[prompt] for prompt in group]].mean(0) for group in prompts]
            return unit(torch.stack(means))

    def prepare(self, image: Image.Image) -> Tensor:
        """The (height, width, 3) bytes that the model sees. Safe to call from any thread."""
        return self._plain_view(image)

    def encode_images(self, images: Tensor | Sequence[Tensor]) -> Tensor:
        """(B, d) features of prepared images, queued without waiting for the device."""
        with neutral_torch_modes(self.device):
            if isinstance(images, Tensor):
                pixels = send(images, self.device)
            else:
                pixels = send_stacked(images, self.device)
            return self._encode_pixels(pixels)[0]


def _encode_pixels(
    network: Any, scale: Tensor, shift: Tensor, dtype: torch.dtype, pixels: Tensor
) -> tuple[Tensor]:
    normalized = torch.addcmul(shift, pixels.float(), scale).to(dtype)
    return (unit(network.encode_image(normalized.permute(0, 3, 1, 2))),)
