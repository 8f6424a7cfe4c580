"""Model names, weights, errors and identity."""

import logging
import shutil
from pathlib import Path

import open_clip
import pytest
import torch

from fastta.models.encoder import Encoder
from fastta.models.open_clip.models import imagenet_classes, imagenet_templates
from tests.models.conftest import random_pixels


@pytest.fixture
def offline(monkeypatch):
    def fail(*arguments, **options):
        logging.getLogger("huggingface_hub.utils").warning("retrying")
        raise ConnectionError("no route\nto the hub")

    monkeypatch.setattr(open_clip.pretrained, "hf_hub_download", fail)


@pytest.fixture
def folder(model, tmp_path):
    return Path(shutil.copytree(model.name.removeprefix("local-dir:"), tmp_path / "my model"))


@pytest.mark.parametrize(
    ("typed", "pretrained", "name", "quick_gelu"),
    [
        ("ViT-B/16", "openai", "ViT-B-16", True),
        ("ViT-B-16", None, "ViT-B-16", True),
        ("vit-b-16-quickgelu", "openai", "ViT-B-16-quickgelu", True),
        ("RN50", "openai", "RN50", True),
        ("ViT-L/14@336px", "openai", "ViT-L-14-336", True),
        ("ViT-B-16", "laion2b_s34b_b88k", "ViT-B-16", False),
    ],
)
def test_weights_get_the_activation_they_were_trained_with(
    monkeypatch, typed, pretrained, name, quick_gelu
):
    calls = []

    def stop(name, **options):
        calls.append((name, options))
        raise RuntimeError("stopped")

    monkeypatch.setattr(open_clip, "create_model", stop)
    with pytest.raises(ValueError, match="stopped"):
        Encoder(typed, pretrained)
    assert calls == [(name, {"pretrained": pretrained or "openai", "force_quick_gelu": quick_gelu})]


@pytest.mark.parametrize("name", ["ViT-B/16", "hf-hub:someone/model"])
def test_a_failed_download_is_one_line_that_points_to_a_local_folder(offline, caplog, name):
    with pytest.raises(OSError, match=r"^could not download [^\n]*local-dir:FOLDER$"):
        Encoder(name)
    assert not caplog.records


def test_a_hub_model_whose_weights_do_not_come_is_not_left_random(monkeypatch, folder):
    def only_the_config(repo_id, filename, **options):
        if filename != "open_clip_config.json":
            raise ConnectionError("cut off")
        return folder / filename

    monkeypatch.setattr(open_clip.pretrained, "hf_hub_download", only_the_config)
    with pytest.raises(OSError, match="could not download"):
        Encoder("hf-hub:someone/model")


def test_identity_follows_the_model_and_not_its_place_or_precision(monkeypatch, model, folder):
    monkeypatch.setattr(
        open_clip.pretrained, "hf_hub_download", lambda filename, **_: str(folder / filename)
    )
    assert Encoder(folder, precision="bf16").identity == model.encoder.identity
    assert Encoder("hf-hub:someone/model").identity == model.encoder.identity


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"quick_gelu": true', '"quick_gelu": false'),
        ('"heads": 2', '"heads": 4'),
        ('{"model_cfg"', '{"preprocess_cfg": {"resize_mode": "squash"}, "model_cfg"'),
    ],
)
def test_the_same_weights_used_differently_have_another_identity(model, folder, old, new):
    config = folder / "open_clip_config.json"
    config.write_text(config.read_text("utf-8").replace(old, new), "utf-8")
    assert Encoder(folder).identity != model.encoder.identity


def test_random_weights_come_only_on_request_and_leave_the_generator_alone(model, folder):
    (folder / "open_clip_model.safetensors").unlink()
    with pytest.raises(OSError, match="holds no weights"):
        Encoder(folder)
    before = torch.get_rng_state()
    first = Encoder(folder, "random")
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    assert Encoder(folder, "random").identity == first.identity != model.encoder.identity


def test_a_checkpoint_file_serves_as_weights(monkeypatch, model, folder):
    config = open_clip.get_model_config(model.name)
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny", config)
    encoder = Encoder("Tiny", folder / "open_clip_model.safetensors")
    assert encoder.identity == model.encoder.identity


def test_damaged_weights_are_refused(folder):
    weights = folder / "open_clip_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:1000])
    with pytest.raises(ValueError, match=r"could not load .*my model"):
        Encoder(folder)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"model": "ViT-B16"}, ValueError, "no model 'ViT-B16'.*ViT-B-16"),
        ({"model": "ViT-H-14"}, ValueError, "no weights called 'openai'.*laion2b"),
        ({"model": "local-dir:nowhere"}, OSError, "not found: nowhere"),
        ({"model": "local-dir:.", "pretrained": "laion2b"}, ValueError, "weights of its own"),
        ({"device": "gpu"}, ValueError, "device 'gpu'"),
        ({"device": "cuda:99"}, ValueError, "device 'cuda:99'"),
        ({"precision": "half"}, ValueError, "precision must be one of"),
    ],
)
def test_errors_name_the_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        Encoder(**arguments)


def test_batch_norm_is_in_evaluation_mode(models):
    encoder = models("toy").encoder
    pixels = random_pixels(4, *encoder.size)
    torch.testing.assert_close(encoder.encode_images(pixels)[:1], encoder.encode_images(pixels[:1]))


def test_imagenet_names_and_templates():
    assert imagenet_classes()[:2] == ["tench", "goldfish"]
    assert [len(imagenet_templates(count)) for count in (7, 80)] == [7, 80]
    assert imagenet_templates(7)[0] == "itap of a {}."
    with pytest.raises(ValueError, match="7 and 80"):
        imagenet_templates(8)
