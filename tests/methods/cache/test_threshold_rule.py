"""Setting a threshold from a sample of similarities."""

import math

import pytest
import torch

from fastta.methods.threshold import threshold_from


@pytest.mark.parametrize(("count", "student"), [(2, 6.3138), (5, 2.1318), (20, 1.7291)])
def test_a_handful_gives_the_prediction_bound_of_the_tables(count, student):
    values = torch.linspace(0.28, 0.30, count)
    bound = values.mean() - student * math.sqrt(1 + 1 / count) * values.std()
    assert threshold_from(values, 0.95) == pytest.approx(float(bound), abs=3e-5)


def test_twenty_images_keep_about_the_share_asked_for():
    samples = torch.randn(100, 20, generator=torch.Generator().manual_seed(0)) / 50
    thresholds = torch.tensor([threshold_from(sample, 0.95) for sample in samples])
    assert torch.special.ndtr(-50 * thresholds).mean() == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize("keep", [0.01, 0.5, 0.95, 0.999])
@pytest.mark.parametrize("count", [2, 20, 1000])
def test_at_least_that_share_of_the_sample_passes(count, keep):
    skewed = 0.3 - torch.rand(count, generator=torch.Generator().manual_seed(0)) ** 8 / 5
    passed = int((skewed >= threshold_from(skewed, keep)).sum())
    assert passed >= keep * count
    if count == 1000 and 0.5 <= keep <= 0.95:
        assert passed <= keep * count + 1


def test_equal_similarities_pass():
    assert 0.2499 < threshold_from(torch.full((5,), 0.25), 0.95) < 0.25


@pytest.mark.parametrize("keep", [0, 1, 95, math.nan])
def test_a_share_out_of_range_is_refused(keep):
    with pytest.raises(ValueError, match="keep must be"):
        threshold_from(torch.rand(20), keep)


def test_one_image_is_too_few():
    with pytest.raises(ValueError, match="at least 2 usable images"):
        threshold_from(torch.tensor([0.3, math.nan]), 0.95)
