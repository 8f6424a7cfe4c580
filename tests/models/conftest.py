"""Small models on disk, each loaded both by fastta and by open_clip itself."""

import json
import math
from functools import cache
from types import SimpleNamespace

import open_clip
import pytest
import torch
from safetensors.torch import save_file

from fastta.demo import MODEL
from fastta.models.encoder import Encoder

VISION = {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 2}
TEXT = {"width": 16, "heads": 2, "layers": 2}
VARIANTS = {
    "like-openai": {"quick_gelu": True},
    "custom-text": {"custom_text": True, "text_cfg": TEXT | {"proj_bias": True, "qk_norm": True}},
    "bidirectional": {
        "custom_text": True,
        "text_cfg": TEXT | {"no_causal_mask": True, "pool_type": "last"},
        "vision_cfg": VISION | {"pool_type": "avg"},
    },
}


def write_model(folder, variant):
    config = {"embed_dim": 24, "vision_cfg": VISION, "text_cfg": TEXT} | VARIANTS[variant]
    config["init_logit_scale"] = math.log(30)
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}), "utf-8")
    torch.manual_seed(0)
    weights = open_clip.create_model(f"local-dir:{folder}").state_dict()
    for name, tensor in weights.items():
        if name.endswith("bias"):  # they start at zero, where a lost one would not show
            tensor.normal_(std=0.05)
    save_file(weights, folder / "open_clip_model.safetensors")
    return f"local-dir:{folder}"


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A function from "toy", or a name in VARIANTS, to the model."""

    @cache
    def load(variant):
        name = MODEL if variant == "toy" else write_model(tmp_path_factory.mktemp(variant), variant)
        network, _, preprocess = open_clip.create_model_and_transforms(name)
        return SimpleNamespace(
            name=name,
            encoder=Encoder(name, device="cpu"),
            network=network.eval().requires_grad_(False),
            preprocess=preprocess,
            tokenizer=open_clip.get_tokenizer(name),
        )

    return load


@pytest.fixture(scope="session")
def model(models):
    return models("like-openai")


def random_pixels(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(256, (*shape, 3), dtype=torch.uint8, generator=generator)
