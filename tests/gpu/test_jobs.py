"""Whole jobs on a GPU, in its default precision, beside the same on the CPU."""

import pytest
import torch
from torch.testing import assert_close

import fastta
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.models.encoder import Encoder
from tests.models import test_transformers as small

pytestmark = pytest.mark.cuda
PICTURES, LABELS = draw_pictures(200, seed=1, shifted=True)


def probabilities(predictions):
    return torch.stack([prediction.probabilities for prediction in predictions]).cpu()


def agreement(first, second):
    return (probabilities(first).argmax(1) == probabilities(second).argmax(1)).float().mean()


@pytest.mark.parametrize("method", ["zero-shot", "rose", "gaussian", "rta", "tpt"])
def test_classify(method):
    def run(device):
        views = {"views": 8} if method in ("rta", "tpt") else {}
        options = {"model": MODEL, "method": method, "batch_size": 13, **views}
        return list(fastta.Classifier(CLASSES, device=device, **options).classify(PICTURES[:100]))

    assert agreement(run("cuda"), run("cpu")) >= 0.95


def test_label_with_an_aux_model(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path))
    options = {"model": MODEL, "aux_model": small.parts("dinov2")}
    first, again, on_cpu = (
        fastta.label(PICTURES, CLASSES, device=device, **options)
        for device in ("cuda", "cuda", "cpu")
    )
    assert agreement(first, on_cpu) >= 0.95
    assert_close(probabilities(again), probabilities(first), rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", ["clip", "siglip", "siglip2"])
def test_a_model_of_transformers(kind):
    parts = small.parts(kind)
    results = []
    for encoder in (Encoder(parts, device="cuda"), Encoder(parts, device="cpu")):
        pixels = [encoder.prepare(image) for image in small.IMAGES[:3]]
        features = [encoder.encode_images(pixels) for _ in range(3)]
        results.append(torch.cat([*features, encoder.encode_classes(small.CLASSES)]).cpu())
    assert torch.cosine_similarity(*results).min() > 0.9999


def test_many_prompts_fill_up_their_rows():
    names = [f"{one} {other} {digit}" for one in CLASSES for other in CLASSES for digit in "12"]
    on_gpu, on_cpu = (Encoder(MODEL, device=d).encode_classes(names).cpu() for d in ("cuda", "cpu"))
    assert torch.cosine_similarity(on_gpu, on_cpu).min() > 0.9999
