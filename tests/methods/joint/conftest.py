import pytest
import torch

from tests.synthetic import clip_like


@pytest.fixture(scope="session")
def sample():
    """Text, features, aux and labels of 300 images in 6 classes, which aux tells apart well."""
    text, features, labels = clip_like(6, 48, 300)
    generator = torch.Generator().manual_seed(1)
    looks = torch.randn(6, 24, generator=generator)
    return text, features, looks[labels] + torch.randn(300, 24, generator=generator), labels
