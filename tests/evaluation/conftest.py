"""Small labelled data: features made from noise, and drawn pictures for the toy model."""

import numpy as np
import pytest
import torch

from fastta.demo import CLASSES, draw_pictures
from fastta.models.encoder import Encoder


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def arrays():
    """120 features of 6 classes, about two thirds of which zero-shot gets right."""
    generator = torch.Generator().manual_seed(0)
    shared = 4 * torch.randn(32, generator=generator)
    text = torch.randn(6, 32, generator=generator)
    label = torch.arange(120) // 20
    image = shared + text[label] + 3 * torch.randn(120, 32, generator=generator)
    names = ["ant", "bee", "cat", "dog", "eel", "fox"]
    return {"image": image, "label": label, "text": shared + text, "classes": names}


@pytest.fixture
def archive(tmp_path, arrays):
    np.savez(tmp_path / "pets.npz", **arrays)
    return tmp_path / "pets.npz"


@pytest.fixture
def photos(tmp_path):
    """24 shifted pictures, in a folder for each of the toy model's 12 classes."""
    pictures, labels = draw_pictures(24, shifted=True)
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        path = tmp_path / "photos" / CLASSES[label] / f"{number:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)
    return tmp_path / "photos"


@pytest.fixture
def encoded(monkeypatch):
    """The size of every batch that goes through the image encoder."""
    sizes, encode = [], Encoder.encode_images

    def counting(self, images):
        sizes.append(len(images))
        return encode(self, images)

    monkeypatch.setattr(Encoder, "encode_images", counting)
    return sizes
