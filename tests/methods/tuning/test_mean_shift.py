"""MTA's mode."""

import pytest
import torch
import torch.nn.functional as F

from fastta.methods.tuning.mean_shift import find_mode


def views_and_text(count):
    generator = torch.Generator().manual_seed(0)
    common = torch.randn(3, 1, 24, generator=generator)
    views = F.normalize(common + 0.7 * torch.randn(3, count, 24, generator=generator), dim=-1)
    return views, F.normalize(torch.randn(5, 24, generator=generator))


def plain_mode(views, logits):
    """One image, with the densities and inlierness scores themselves."""
    distances = torch.cdist(views, views).square().sort().values
    variances = distances[:, 1 : 1 + int(0.3 * (len(views) - 1))].mean(1) / 2
    affinity = logits.softmax(1) @ logits.softmax(1).T

    def density(point):
        return torch.exp(-(views - point).square().sum(1) / (2 * variances))

    mode, inlierness = views[0], views.new_ones(len(views)) / len(views)
    for _ in range(5):
        for _ in range(5):
            inlierness = ((density(mode) + 4 * affinity @ inlierness) / 0.2).softmax(0)
        for _ in range(5):
            mode = F.normalize((inlierness * density(mode)) @ views, dim=0)
    return mode


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_a_batch_gives_each_images_mode(device):
    views, text = views_and_text(32)
    logits = 10 * views @ text.T
    expected = torch.stack([*map(plain_mode, views.double(), logits.double())]).float()
    actual = find_mode(views.to(device), logits.to(device)).cpu()
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_outliers_hardly_move_the_mode():
    (views, others, _), text = views_and_text(48)
    mixed = torch.cat([views, others[:16]])
    clean, spoiled = (find_mode(some, 10 * some @ text.T) for some in (views, mixed))
    assert (spoiled - clean).norm() < (F.normalize(mixed.mean(0), dim=0) - clean).norm() / 3


@pytest.mark.parametrize("count", [1, 2, 64])
def test_equal_views_are_their_own_mode(count):
    views, text = views_and_text(1)
    equal = views.expand(-1, count, -1)
    torch.testing.assert_close(find_mode(equal, 100 * equal @ text.T), views[:, 0])


def test_an_unreadable_image_spoils_no_other():
    views, text = views_and_text(8)
    views[1] = torch.nan
    assert find_mode(views, views @ text.T).isnan().any(1).tolist() == [False, True, False]
