"""Image and class features, against open_clip's own."""

from concurrent.futures import ThreadPoolExecutor

import open_clip
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from fastta.io.classes import read_classes
from fastta.io.images import find_images, read_image
from fastta.models import causal
from fastta.models.encoder import Encoder
from fastta.models.open_clip.models import imagenet_classes, imagenet_templates
from fastta.models.open_clip.towers import plain_view
from tests.models.conftest import VARIANTS, random_pixels

RESIZE_MODES = ["shortest", "longest", "squash"]
SIZES = [(1, 1), (20, 33), (64, 64), (151, 90), (10, 170)]


def noise_image(height, width):
    return Image.fromarray(random_pixels(height, width).numpy())


@pytest.mark.parametrize("variant", ["toy", *VARIANTS])
def test_image_features_are_open_clips(models, variant):
    model = models(variant)
    images = [noise_image(*size) for size in SIZES]
    expected = model.network.encode_image(torch.stack([*map(model.preprocess, images)]), True)
    features = model.encoder.encode_images([*map(model.encoder.prepare, images)])
    torch.testing.assert_close(features, expected)


@pytest.mark.parametrize("variant", ["toy", *VARIANTS])
def test_class_features_are_open_clips(monkeypatch, models, variant):
    monkeypatch.setattr(causal, "_TOKENS_AT_ONCE", 900)
    model = models(variant)
    # "!" inside a word is token 0, which is also the padding.
    names = [*imagenet_classes()[:30], "great white", "wow!? cat", "café"]
    templates = [*imagenet_templates(7), "{}", "a {} <end_of_text> unread"]
    expected = open_clip.build_zero_shot_classifier(
        model.network, model.tokenizer, names, templates
    )
    torch.testing.assert_close(model.encoder.encode_classes(names, templates), expected.T)


def test_real_photos_get_open_clips_zero_shot_logits(shared):
    name = f"local-dir:{shared / 'small-clip'}"
    encoder = Encoder(name, device="cpu")
    network, _, preprocess = open_clip.create_model_and_transforms(name)
    paths = list(find_images([shared / "caltech101"]))[::100]
    photos = [read_image(path) for path in paths]
    names = [path.parent.name.replace("_", " ") for path in paths]
    tokens = open_clip.get_tokenizer(name)([f"a photo of a {name}." for name in names])
    expected, _ = network.eval().get_logits(torch.stack([*map(preprocess, photos)]), tokens)

    features = encoder.encode_images([*map(encoder.prepare, photos)])
    logits = encoder.logit_scale * features @ encoder.encode_classes(names).T
    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)


def test_descriptions_stand_in_for_the_templates(model):
    classes = read_classes({"cat": ["it purrs", "a {} asleep"], "sea_lion": []})
    tokens = model.tokenizer(["it purrs", "a cat asleep", "a photo of a sea lion."])
    purrs, asleep, sea_lion = model.network.encode_text(tokens, True)
    expected = F.normalize(torch.stack([purrs + asleep, sea_lion]))
    torch.testing.assert_close(model.encoder.encode_classes(classes), expected)


@pytest.mark.parametrize("variant", ["like-openai", "bidirectional"])
def test_repeated_names_tie_exactly(models, variant):
    names = ["missile", *imagenet_classes()[:40], "missile"]
    features = models(variant).encoder.encode_classes(names, imagenet_templates(7))
    assert torch.equal(features[0], features[-1])


@pytest.mark.parametrize("variant", ["like-openai", "bidirectional"])
def test_a_prompt_one_token_too_long_is_refused(models, variant):
    encoder = models(variant).encoder
    assert encoder.encode_classes(["dog", "cat " * 75], ["{}"]).shape == (2, 24)
    with pytest.raises(ValueError, match=r"'cat cat .* is too long for the model: .*77"):
        encoder.encode_classes(["dog", "cat " * 76], ["{}"])


@pytest.mark.parametrize("mode", RESIZE_MODES)
@pytest.mark.parametrize("size", [32, (24, 40)])
def test_every_resize_mode_gives_open_clips_bytes(mode, size):
    transform = open_clip.image_transform(size, False, mean=0, std=1, resize_mode=mode)
    view = plain_view({"size": size, "resize_mode": mode})
    for image in (noise_image(*sides) for sides in SIZES):
        assert torch.equal(view(image).permute(2, 0, 1) / 255, transform(image))


@pytest.mark.parametrize("mode", RESIZE_MODES)
@pytest.mark.parametrize("sides", [(1, 1_000_000), (1_000_000, 1)])
def test_a_very_long_image_is_never_resized_whole(monkeypatch, mode, sides):
    resize = Image.Image.resize

    def checked_resize(image, size, *arguments, **options):
        assert max(*image.size, *size) < 40_000
        return resize(image, size, *arguments, **options)

    monkeypatch.setattr(Image.Image, "resize", checked_resize)
    pixels = plain_view({"size": 224, "resize_mode": mode})(Image.new("RGB", sides, (9, 99, 199)))
    assert pixels.shape == (224, 224, 3)
    assert pixels[111, 111].tolist() == [9, 99, 199]


def test_a_very_long_image_shows_its_centre(model):
    image = noise_image(32, 5000)
    assert torch.equal(model.encoder.prepare(image), random_pixels(32, 5000)[:, 2484:2516])


def test_the_callers_modes_change_nothing(model):
    pixels = random_pixels(2, 32, 32)
    with torch.inference_mode(), torch.autocast("cpu"):
        images = model.encoder.encode_images(pixels)
        classes = model.encoder.encode_classes(["cat", "dog"])
    assert torch.equal(images, model.encoder.encode_images(pixels))
    assert torch.equal(classes, model.encoder.encode_classes(["cat", "dog"]))


@pytest.mark.parametrize("variant", ["toy", "like-openai"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 5e-3), ("bf16", 4e-2)])
def test_half_precision_stays_close(models, variant, precision, tolerance):
    exact = models(variant).encoder
    half = Encoder(models(variant).name, precision=precision)
    pixels = random_pixels(2, *exact.size)
    for encode in (lambda e: e.encode_images(pixels), lambda e: e.encode_classes(["cat", "dog"])):
        features = encode(half)
        assert features.dtype == torch.float32
        assert 0 < (features.cpu() - encode(exact)).abs().max() < tolerance


@pytest.mark.cuda
@pytest.mark.parametrize("variant", ["toy", "like-openai"])
def test_replayed_batches_are_right_from_any_thread_and_stream(models, variant):
    on_cpu = models(variant).encoder
    on_gpu = Encoder(models(variant).name, device="cuda", precision="fp32")
    batches = [random_pixels(1 + seed % 3, *on_cpu.size, seed=seed) for seed in range(18)]

    def encode(batch):
        with torch.cuda.stream(torch.cuda.Stream()):
            return on_gpu.encode_images(list(batch)).cpu()

    captured = [encode(batch) for batch in batches[:6]]
    with ThreadPoolExecutor(3) as pool:
        replayed = list(pool.map(encode, batches[6:]))
    for batch, features in zip(batches, captured + replayed, strict=True):
        torch.testing.assert_close(features, on_cpu.encode_images(batch), atol=3e-3, rtol=0)
