"""The pipeline's use of stored features."""

import pytest
import torch

from fastta.demo import MODEL
from fastta.models.encoder import Encoder
from fastta.models.pipeline import Pipeline
from fastta.models.views import ViewOptions


@pytest.fixture
def encoder(monkeypatch):
    """It counts the views that it encodes."""
    encoder = Encoder(MODEL, device="cpu")
    encode, encoder.count = encoder.encode_images, 0

    def counting(images):
        encoder.count += len(images)
        return encode(images)

    monkeypatch.setattr(encoder, "encode_images", counting)
    return encoder


def features(encoder, views, images, folder):
    encoder.store = folder
    return torch.cat([batch.views for batch in Pipeline(encoder, views, batch_size=4).run(images)])


def test_only_new_images_are_encoded(encoder, pictures, tmp_path):
    first = features(encoder, ViewOptions(), pictures[:6:2] + pictures[:1], tmp_path)
    mixed = features(encoder, ViewOptions(), pictures[:6] + pictures[1:2], tmp_path)
    assert encoder.count == 6
    assert torch.equal(mixed[[0, 2, 4, 0]], first)
    assert torch.equal(mixed[6], mixed[1])
    fresh = features(encoder, ViewOptions(), pictures[:6], tmp_path / "other")
    torch.testing.assert_close(mixed[:6], fresh)


def test_random_views_are_reused_only_for_the_same_seed_and_position(encoder, pictures, tmp_path):
    first = features(encoder, ViewOptions(views=3), pictures[:2], tmp_path)
    assert torch.equal(features(encoder, ViewOptions(views=3), pictures[:2], tmp_path), first)
    assert encoder.count == 6
    features(encoder, ViewOptions(views=3), pictures[1::-1], tmp_path)
    features(encoder, ViewOptions(views=3, seed=1), pictures[:2], tmp_path)
    assert encoder.count == 18


def test_features_of_photos_that_were_decoded_larger_still_serve(
    encoder, pictures, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("fastta.models.pipeline.DECODE_MARGIN", 4)
        first = features(encoder, ViewOptions(), pictures[:2], tmp_path)
    assert torch.equal(features(encoder, ViewOptions(), pictures[:2], tmp_path), first)
    assert encoder.count == 2
