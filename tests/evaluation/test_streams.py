import re

import pytest
import torch

from fastta.evaluation.streams import STREAMS, stream_order

LABELS = torch.cat([torch.arange(1000) // 100, torch.full((50,), -1)])


@pytest.mark.parametrize("kind", sorted(set(STREAMS) - {"given", "bursts"}))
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
        ("classes:3", [100] * 3),
        ("classes:50", [100] * 10),
        ("one-class", [100]),
        ("one-class+repeats", [1000]),
        ("pair", [100, 1]),
        ("pair:4", [100, 25]),
        ("pair+repeats", [990, 10]),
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


@pytest.mark.parametrize("kind", sorted(set(STREAMS) - {"given"}))
def test_any_stream_can_be_drawn_with_repeats(kind):
    order = stream_order(f"{kind}+repeats", LABELS, 1)
    assert torch.equal(order, stream_order(f"{kind}+repeats", LABELS, 1))
    assert len(order.unique()) < len(order)
    assert len(order) >= (300 if kind == "first" else 1000)
    assert len(stream_order(f"{kind}+repeats", torch.zeros(1), 0)) > 0


@pytest.mark.parametrize(("kind", "common", "rare"), [("", 100, 11), ("+repeats", 900, 100)])
def test_a_dominant_class_has_its_share(kind, common, rare):
    counts = LABELS[stream_order(f"dominant{kind}", LABELS, 0)].bincount()
    assert (counts.max(), counts.sum() - counts.max()) == (common, rare)


@pytest.mark.parametrize(("kind", "run", "later"), [(":40", 40, 960), ("+repeats", 3000, 1000)])
def test_one_class_comes_before_all(kind, run, later):
    first, rest = LABELS[stream_order(f"one-then-all{kind}", LABELS, 0)].split([run, later])
    assert (len(first.unique()), len(rest.unique())) == (1, 10)


def test_a_switch_goes_from_half_of_the_classes_to_the_others():
    first, second = (set(x.tolist()) for x in LABELS[stream_order("switch", LABELS, 0)].chunk(2))
    assert (len(first), len(second), first & second) == (5, 5, set())


def test_a_burst_repeats_each_image_in_a_row():
    expected = stream_order("shuffled", LABELS, 2).repeat_interleave(3)
    assert torch.equal(stream_order("bursts:3", LABELS, 2), expected)


BAD = """random sorted:2 subset:0 subset:20 first:1.5 long-tailed:x first: given+repeats
    sorted+twice dominant:90 pair:0.5 bursts:0 bursts:1e9 one-class:2 one-then-all:1e12"""


@pytest.mark.parametrize("kind", BAD.split())
def test_a_bad_stream_is_named(kind):
    with pytest.raises(ValueError, match=re.escape(kind)):
        stream_order(kind, LABELS, 0)
