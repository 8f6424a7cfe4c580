"""What a saved Classifier needs in order to load the same model and cut the same batches again."""

import os
from dataclasses import dataclass, replace
from typing import Any

import torch

from fastta.encoders import Encoder, load_encoder
from fastta.encoders.open_clip.models import DEFAULT_WEIGHTS


@dataclass(frozen=True)
class Setup:
    model: str
    pretrained: str
    precision: str
    batch_size: int | None

    def load_encoder(self, device: torch.device | str | None) -> Encoder:
        return load_encoder(self.model, self.pretrained, device, self.precision)

    def anchored(self) -> "Setup":
        """With paths that still hold when the working directory changes."""
        model, pretrained = self.model, self.pretrained
        if model.startswith("local-dir:") or os.path.isfile(f"{model}/open_clip_config.json"):
            folder = os.path.expanduser(model.removeprefix("local-dir:"))
            model = f"local-dir:{os.path.abspath(folder)}"
        if os.path.isfile(pretrained):
            pretrained = os.path.abspath(pretrained)
        return replace(self, model=model, pretrained=pretrained)

    def amended(self, **changes: Any) -> "Setup":
        """With new values for some fields, where None keeps the old one."""
        given: dict[str, Any] = {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in changes.items()
            if value is not None
        }
        setup = replace(self, **given)
        if "model" in given and setup.anchored().model.startswith(("local-dir:", "hf-hub:")):
            # Such a model has weights of its own, so the old tag does not apply.
            return replace(setup, pretrained=given.get("pretrained", DEFAULT_WEIGHTS))
        return setup
