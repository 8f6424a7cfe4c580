import pytest
import torch

from fastta.evaluation.streams import stream_order

LABELS = torch.cat([torch.arange(1000) // 100, torch.full((50,), -1)])


@pytest.mark.parametrize("kind", ["shuffled", "sorted", "subset", "long-tailed", "first", "mixed"])
def test_an_order_follows_its_seed_and_repeats_no_row(kind):
    order = stream_order(kind, LABELS, 1)
    assert torch.equal(order, stream_order(kind, LABELS, 1))
    assert not torch.equal(order, stream_order(kind, LABELS, 2))
    assert len(order.unique()) == len(order)
    assert (LABELS[order] < 0).sum() == (50 if kind == "mixed" else 0)


def test_a_seed_names_the_same_order_in_every_release():
    assert stream_order("shuffled", torch.zeros(6), 0).tolist() == [5, 2, 1, 3, 0, 4]


def test_given_keeps_the_order_and_sorted_keeps_classes_together():
    assert stream_order("given", LABELS, 3).tolist() == list(range(1000))
    runs = LABELS[stream_order("sorted", LABELS, 0)].unique_consecutive(return_counts=True)[1]
    assert runs.tolist() == [100] * 10


@pytest.mark.parametrize(
    ("kind", "counts"),
    [
        ("subset", [100, 100]),
        ("subset:0.01", [100]),
        ("long-tailed", [100, 60, 36, 22, 13, 8, 5, 3, 2, 1]),
        ("long-tailed:1", [100] * 10),
    ],
)
def test_how_many_images_each_class_keeps(kind, counts):
    kept = LABELS[stream_order(kind, LABELS, 0)].unique(return_counts=True)[1]
    assert sorted(kept.tolist(), reverse=True) == counts


def test_rare_classes_are_spread_along_a_long_tailed_stream():
    places = []
    for seed in range(30):
        labels = LABELS[stream_order("long-tailed", LABELS, seed)]
        places += ((labels.bincount()[labels] <= 5).nonzero()[:, 0] / len(labels)).tolist()
    assert sum(places) / len(places) == pytest.approx(0.5, abs=0.06)


def test_first_is_the_start_of_the_shuffle():
    shuffled = stream_order("shuffled", LABELS, 4)
    assert torch.equal(stream_order("first", LABELS, 4), shuffled[:300])
    assert torch.equal(stream_order("first:5000", LABELS, 4), shuffled)


@pytest.mark.parametrize(
    "kind", ["random", "sorted:2", "subset:0", "subset:20", "first:1.5", "long-tailed:x", "first:"]
)
def test_a_bad_stream_is_named(kind):
    with pytest.raises(ValueError, match=kind):
        stream_order(kind, LABELS, 0)
