import pytest
import torch

import fastta
from fastta import Collection


def accuracy(logits, labels):
    return (logits.argmax(1) == labels).float().mean().item()


def test_it_beats_zero_shot_on_its_own_images_and_on_later_ones(sample):
    text, features, aux, labels = sample
    collection = Collection(features[:200], text, aux=aux[:200])
    zero_shot = features @ text.T
    assert accuracy(collection.logits, labels[:200]) > accuracy(zero_shot[:200], labels[:200]) + 0.1
    later = collection.predict(features[200:], aux=aux[200:])
    assert accuracy(later, labels[200:]) > accuracy(zero_shot[200:], labels[200:]) + 0.1


def test_neither_the_order_of_images_nor_of_labels_changes_a_bit(sample):
    text, features, aux, labels = sample
    order = torch.randperm(300, generator=torch.Generator().manual_seed(0))
    place = order.argsort()
    first = Collection(features, text, aux=aux, min_similarity="auto")
    first.teach([3, 4, 5], [labels[3], None, labels[5]])
    second = Collection(features[order].numpy(), text.numpy(), aux=aux[order].numpy())
    for index, label in [(5, 0), (9, 1), (4, -1), (5, labels[5]), (3, labels[3])]:
        second.teach(place[index], label)
        second.suggest(1)
    second.forget(place[9])
    second.min_similarity = "auto"
    for name in ("logits", "similarity", "rejected", "to_check"):
        assert torch.equal(getattr(first, name)[order], getattr(second, name))
    assert first.suggest(5) == order[second.suggest(5)].tolist()
    assert first.neighbours(7, 5) == order[second.neighbours(place[7], 5)].tolist()


@pytest.mark.parametrize("count", [0, 1, 2, 5])
@pytest.mark.parametrize("identical", [False, True])
def test_a_few_images_get_sound_results(sample, count, identical):
    text, features, _, _ = sample
    few = features[[0] * count if identical else list(range(count))]
    collection = Collection(few, text, min_similarity="auto")
    assert collection.logits.shape == (count, 6)
    assert collection.logits.isfinite().all()
    assert collection.predict(features[:3]).isfinite().all()
    assert len(collection.suggest(9)) == (min(count, 1) if identical else count)
    assert collection.to_check.shape == collection.rejected.shape == (count,)


def test_a_saved_collection_opens_whole(sample, tmp_path):
    text, features, aux, _ = sample
    collection = Collection(features, text, aux=aux, logit_scale=80, min_similarity="auto")
    collection.teach([1, 2], [4, None])
    collection.save(tmp_path / "saved")
    loaded = fastta.load(tmp_path / "saved")
    assert loaded.taught == {1: 4, 2: -1}
    assert loaded.min_similarity == collection.min_similarity
    assert torch.equal(loaded.logits, collection.logits)
