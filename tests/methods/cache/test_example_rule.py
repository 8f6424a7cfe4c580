"""The term that labelled examples add."""

import pytest
import torch
from torch.nn.functional import normalize

from fastta.methods.cache.examples import teach_bonus
from tests.methods.gaussian.cases import stream


def taught(classes):
    """Zero-shot logits, the bonus from examples of `classes`, and more of the same case."""
    text, features, labels = stream(400)
    chosen = torch.isin(labels[:40], torch.tensor(classes, dtype=torch.long))
    sums = torch.zeros_like(text).index_add(0, labels[:40][chosen], features[:40][chosen])
    counts = labels[:40][chosen].bincount(minlength=len(text)).float()
    logits = 100 * features[40:] @ text.T
    bonus = teach_bonus(logits, features[40:], sums, counts)
    return logits, bonus, features[40:] @ normalize(sums).T, labels[40:]


def test_with_every_class_taught_it_is_50_times_the_cosine_to_the_mean_example():
    logits, bonus, cosines, _ = taught(range(7))
    torch.testing.assert_close((logits + bonus).softmax(1), (logits + 50 * cosines).softmax(1))


@pytest.mark.parametrize("classes", [[], [2], [0, 5], [1, 2, 3, 6]])
def test_no_image_moves_to_or_from_the_taught_classes(classes):
    logits, bonus, _, labels = taught(classes)
    before, after = logits.argmax(1), (logits + bonus).argmax(1)
    members = torch.tensor(classes, dtype=torch.long)
    assert bonus.isfinite().all()
    assert torch.equal(torch.isin(before, members), torch.isin(after, members))
    if len(classes) > 2:
        assert (after == labels).sum() > (before == labels).sum()


def test_examples_that_cancel_out_give_no_nan():
    _, features, _ = stream(5)
    bonus = teach_bonus(torch.zeros(5, 3), features, torch.zeros(3, 24), torch.tensor([2, 2, 0]))
    assert not bonus.any()
