"""Crops and AugMix against Pillow and torchvision, and the views as a whole."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image, ImageFilter, ImageOps
from torchvision.transforms import RandomResizedCrop

from fastta.methods.tuning.entropy import pool_views
from fastta.models import augmix
from fastta.models.crops import crop_each, crop_together, draw_boxes
from fastta.models.encoder import Encoder
from fastta.models.views import Views
from tests.models.conftest import random_pixels

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
BILINEAR = Image.Resampling.BILINEAR


def photo(height, width, seed=0):
    """Blurred noise: it has detail everywhere, and leaves room to stretch its contrast."""
    noise = Image.fromarray(random_pixels(height, width, seed=seed).numpy())
    return noise.filter(ImageFilter.GaussianBlur(0.5))


def pixels_of(*images):
    return torch.from_numpy(np.stack(images))


def pillow_operation(name, image, level):
    def affine(*matrix):
        return image.transform(image.size, Image.Transform.AFFINE, matrix, BILINEAR)

    return {
        "autocontrast": lambda: ImageOps.autocontrast(image),
        "equalize": lambda: ImageOps.equalize(image),
        "posterize": lambda: ImageOps.posterize(image, 4),
        "solarize": lambda: ImageOps.solarize(image, 256 - int(25.6 * abs(level))),
        "rotate": lambda: image.rotate(int(3 * level), BILINEAR),
        "shear_x": lambda: affine(1, 0.03 * level, 0, 0, 1, 0),
        "shear_y": lambda: affine(1, 0, 0, 0.03 * level, 1, 0),
        "translate_x": lambda: affine(1, 0, int(level * image.width / 30), 0, 1, 0),
        "translate_y": lambda: affine(1, 0, 0, 0, 1, int(level * image.height / 30)),
    }[name]()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", augmix.OPERATIONS)
def test_each_operation_is_pillows(name, device):
    levels = [0.13, -0.41, 0.77, -0.97, 0.99, 0.52]
    images = [photo(96, 128, seed) for seed in range(3)]
    images += [Image.fromarray(random_pixels(96, 128).numpy()), Image.new("RGB", (128, 96), "teal")]
    images.append(images[0].point(lambda value: 60 + value // 64 * 37))
    expected = pixels_of(*map(pillow_operation, [name] * len(images), images, levels))
    altered = pixels_of(*images).to(device)
    augmix.alter(altered, np.full(len(images), augmix.OPERATIONS.index(name)), np.array(levels))

    difference = (altered.cpu().float() - expected).abs()
    assert not torch.equal(expected, pixels_of(*images))
    rounds = name in ("autocontrast", "rotate", "shear_x", "shear_y")
    assert difference.max() <= (1 if rounds else 0)
    assert difference.mean() < 0.05


def test_a_mixed_batch_equals_its_operations_one_by_one():
    operations = np.array([8, -1, 3, 0, 5, 1, 4, 3, 2, 7, 6])
    levels = np.linspace(-1, 0.9, len(operations))
    original = pixels_of(*(photo(64, 64, seed) for seed in range(len(operations))))
    together, alone = original.clone(), original.clone()
    augmix.alter(together, operations, levels)
    for i in range(len(operations)):
        augmix.alter(alone[i : i + 1], operations[i : i + 1], levels[i : i + 1])
    assert torch.equal(together, alone)
    assert torch.equal(together[1], original[1])


def test_the_mixture_has_tpts_distribution(monkeypatch):
    drawn = []

    def mark(chains, operations, levels):
        """Black crops, and chain k white in channel k: the mixture then shows the shares."""
        drawn.append((operations, levels))
        chains.view(3, -1, 3).copy_(255 * torch.eye(3)[:, None])

    monkeypatch.setattr(augmix, "alter", mark)
    crops = torch.zeros(4000, 1, 1, 3, dtype=torch.uint8)
    shares = augmix.augmix(crops, np.random.default_rng(0)).view(-1, 3).numpy() / 255
    operations, levels = (np.stack(part) for part in zip(*drawn, strict=True))
    quartiles = np.array([0.25, 0.5, 0.75])

    assert np.quantile(shares.sum(1), quartiles) == pytest.approx(quartiles, abs=0.03)
    visible = shares[shares.sum(1) > 0.2]
    first_chain = visible[:, 0] / visible.sum(1)
    assert np.quantile(first_chain, quartiles) == pytest.approx(
        1 - (1 - quartiles) ** 0.5, abs=0.03
    )
    assert (operations >= 0).mean(1) == pytest.approx([1, 2 / 3, 1 / 3], abs=0.02)
    assert np.bincount(operations[0]) / 12_000 == pytest.approx([1 / 9] * 9, abs=0.02)
    assert np.quantile(levels, [0, 0.25, 0.75, 1]) == pytest.approx([-1, -0.55, 0.55, 1], abs=0.02)


@pytest.mark.parametrize(
    ("crop", "device"),
    [
        (crop_each, "cpu"),
        (crop_together, "cpu"),
        pytest.param(crop_together, "cuda", marks=pytest.mark.cuda),
    ],
)
@pytest.mark.parametrize("sides", [(1, 1), (2, 30), (25, 18), (150, 201)])
def test_crops_are_pillows(crop, device, sides):
    image = Image.fromarray(random_pixels(*sides).numpy())
    boxes = draw_boxes(np.random.default_rng(0), 20, *sides)
    expected = []
    for top, left, height, width, flip in boxes.tolist():
        part = image.crop((left, top, left + width, top + height)).resize((40, 32), BILINEAR)
        expected.append(ImageOps.mirror(part) if flip else part)
    crops = crop(pixels_of(image)[0].to(device), boxes, (32, 40))
    difference = crops.cpu().float() - pixels_of(*expected)
    assert difference.abs().max() <= 1
    assert difference.mean().abs() < 0.15


@pytest.mark.parametrize("sides", [(300, 400), (500, 100), (40, 800)])
def test_boxes_have_torchvisions_distribution(sides):
    torch.manual_seed(0)
    image = torch.empty(1, *sides)
    draws = [RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(1000)]
    expected = torch.tensor(draws).double()
    boxes = draw_boxes(np.random.default_rng(0), 20_000, *sides).double()

    for column, wanted in zip(boxes.T, expected.T, strict=False):
        values = wanted.unique()[:, None]
        gap = (column <= values).double().mean(1) - (wanted <= values).double().mean(1)
        assert gap.abs().max() < 0.06  # Kolmogorov-Smirnov's bound at the 0.2% level
    assert boxes[:, 4].mean() == pytest.approx(0.5, abs=0.02)
    assert (boxes[:, :2] + boxes[:, 2:4] <= torch.tensor(sides)).all()


@pytest.mark.parametrize("mixed", [False, True])
def test_views_depend_on_seed_and_position_alone(model, mixed):
    def make(seed, position, earlier=()):
        views = Views(model.encoder, views=8, augmix=mixed, seed=seed)
        image = views.prepare(photo(50, 70))
        return [views.make(image, place) for place in (*earlier, position)][-1]

    first = make(1, 2)
    assert torch.equal(first[0], model.encoder.prepare(photo(50, 70)))
    assert torch.equal(make(1, 2, earlier=[0, 1]), first)
    for other in (make(2, 1), make(1, 3), make(0, 2)):
        assert (other != first).flatten(1).any(1).tolist() == [False] + [True] * 7


@pytest.mark.parametrize("count", [1, 5, 70])
def test_images_encoded_together_keep_their_own_views(model, count):
    views = Views(model.encoder, views=count, augmix=True)
    sides = [(1, 1), (3, 50_000), (600, 800), *[(40, 30)] * 5]
    images = [views.prepare(photo(*pair, seed)) for seed, pair in enumerate(sides)]
    positions = range(10, 18)
    alone = [model.encoder.encode_images(pixels) for pixels in map(views.make, images, positions)]
    torch.testing.assert_close(views.encode(images, positions), torch.stack(alone))


def test_large_and_long_images_are_cropped_from_a_small_copy(model):
    views = Views(model.encoder)
    assert views.prepare(Image.new("RGB", (4000, 1000))).source.shape == (64, 256, 3)
    assert views.prepare(Image.new("RGB", (2, 100_000))).source.shape == (34, 2, 3)


@pytest.mark.cuda
@pytest.mark.parametrize("mixed", [False, True])
def test_the_gpu_makes_the_cpus_views(model, mixed):
    made = []
    for encoder in (model.encoder, Encoder(model.name, device="cuda")):
        views = Views(encoder, augmix=mixed)
        made.append(views.make(views.prepare(photo(90, 120)), 3).cpu().float())
    assert (made[0] - made[1]).abs().mean() < 1


@pytest.mark.parametrize("option", [{"views": 0}, {"views": 10**6}, {"seed": -1}])
def test_options_are_checked(model, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be between"):
        Views(model.encoder, **option)


def test_pooling_takes_the_most_confident_tenth_even_where_fp32_sees_certainty():
    torch.manual_seed(0)
    lean = 0.3 + 0.02 * torch.randperm(50).view(2, 25)
    features = F.normalize(torch.stack([lean, torch.zeros(2, 25), torch.ones(2, 25)], -1), dim=-1)
    best = lean.topk(2).indices
    expected = F.normalize(torch.stack([features[i, best[i]].mean(0) for i in range(2)]))
    torch.testing.assert_close(pool_views(features, torch.eye(2, 3), 100), expected)
