"""What an export needs of a model: its plain tower, and its resizing as numbers."""

import pytest
import torch
from PIL import Image
from timm.data import create_transform
from transformers import AutoImageProcessor

from fastta.core.tensors import unit
from fastta.models.open_clip.towers import plain_view
from fastta.models.pixels import PlainView
from fastta.models.resizing import Resizing
from fastta.models.transformers.images import fixed_size_view
from tests.models.conftest import random_pixels

BICUBIC, BILINEAR = Image.Resampling.BICUBIC, Image.Resampling.BILINEAR


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("shortest", Resizing(32, (32, 32), BICUBIC, rounds_crop=True)),
        ("squash", Resizing((32, 32), None, BICUBIC, rounds_crop=True)),
        ("longest", None),  # which pads
    ],
)
def test_open_clip(mode, expected):
    assert plain_view({"size": 32, "resize_mode": mode}).resizing == expected


def test_timm():
    steps = create_transform(32, crop_pct=0.8, interpolation="bilinear").transforms[:-2]
    view = PlainView(steps, "shortest", Resizing.of_torchvision(steps))
    assert view.resizing == Resizing(40, (32, 32), BILINEAR, rounds_crop=True)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("CLIP", Resizing(224, (224, 224), BICUBIC, rounds_crop=False)),
        ("Siglip", Resizing((224, 224), None, BICUBIC, rounds_crop=False)),
        ("Bit", Resizing(224, (224, 224), BICUBIC, rounds_crop=False)),
        ("ConvNext", None),  # which has a rule of its own
    ],
)
def test_transformers(tmp_path, kind, expected):
    settings = f'{{"image_processor_type": "{kind}ImageProcessor"}}'
    (tmp_path / "preprocessor_config.json").write_text(settings)
    processor = AutoImageProcessor.from_pretrained(tmp_path, backend="pil")
    assert fixed_size_view(processor).resizing == expected


def test_the_plain_tower_gives_the_encoders_features(model):
    tower, pixels = model.encoder.plain_tower(), random_pixels(2, 32, 32)
    features = unit(tower.network(tower.normalize(pixels).permute(0, 3, 1, 2)))
    torch.testing.assert_close(features, model.encoder.encode_images(pixels), atol=1e-4, rtol=0)
