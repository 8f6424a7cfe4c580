"""What GaussianCache computes."""

import pytest
import torch
from torch.nn.functional import pad

from fastta import GaussianCache
from fastta.core.tensors import unit
from fastta.evaluation.metrics import accuracy, calibration_error
from fastta.evaluation.streams import stream_order
from fastta.io.features import read_features
from fastta.methods.gaussian.settings import GaussianOptions, GaussianSettings
from tests.methods.gaussian.cases import (
    REFITS,
    assert_close,
    changing_stream,
    in_batches,
    stream,
)
from tests.methods.gaussian.oracle import oracle


@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"alpha": 5, "balance": 0.3, "follow": 0.5}])
@pytest.mark.parametrize("shape", [(7, 24), (2, 5), (37, 67)])
def test_every_step_follows_the_formulas(make, shape, options):
    text, features, _ = changing_stream(400, *shape)
    logits = in_batches(make(text, **options), features, 400)
    assert_close(logits, oracle(text, features, **options))


def test_rows_that_leave_the_window_keep_their_last_labels(make, monkeypatch):
    monkeypatch.setattr(GaussianCache, "_SETTINGS", GaussianSettings(window=48))
    text, features, _ = changing_stream(400)
    logits = in_batches(make(text), features, 400)
    assert_close(logits, oracle(text, features, window=48))
    assert (logits.cpu() - oracle(text, features)).abs().max() > 0.1


def test_batch_size_changes_no_result(make):
    text, features, _ = changing_stream(300)
    features[[0, 31, 32, 150]] = 0
    single = make(text)
    expected = torch.stack([single.step(row) for row in features.to(single.device)])
    for size in (3, 32, 45, 300):
        cache = make(text)
        assert_close(in_batches(cache, features, size), expected)
        assert cache.stats() == single.stats()
        assert torch.equal(cache.positions(), single.positions())


def test_refits_thin_out_to_one_in_4096_steps():
    options, stops = GaussianOptions(), [0]
    while stops[-1] < 50_000:
        interval = options.interval_of(stops[-1])
        assert interval.start == stops[-1]
        assert options.interval_of(interval.stop - 1) == interval
        stops.append(interval.stop)
    assert stops[: len(REFITS)] == REFITS
    assert stops[-3:] == [45_056, 49_152, 53_248]
    assert sum(0 < stop <= 50_000 for stop in stops) == 40


@pytest.mark.parametrize(("count", "in_window"), [(8192, 1024), (16_384, 0), (20_480, 0)])
def test_a_stream_longer_than_the_pending_rows_is_counted_once(monkeypatch, count, in_window):
    monkeypatch.setattr(GaussianCache, "_SETTINGS", GaussianSettings(stray_gap=100))
    text, features, _ = stream(count, 3, 24)
    cache = GaussianCache(text)
    cache.step(features)
    state = cache.state_dict()
    assert state["sums.seen"] == count
    torch.testing.assert_close(state["sums.features"], features.double().sum(0), rtol=1e-5, atol=0)
    assert state["pending"].any(1).sum() == in_window
    labelled = state["sums.by_class"].sum(0) + state["pending"].sum(0)
    torch.testing.assert_close(labelled, state["sums.features"], rtol=1e-5, atol=1e-3)


def test_classes_that_stay_common_are_not_corrected(make):
    text, features, labels = stream(800)
    for present, corrected in ((7, True), (2, False)):
        cache = make(text)
        in_batches(cache, features[labels < present][:200], 200)
        assert bool(cache.state_dict()["head.bias"].abs().max() > 0.15) == corrected


def gain(text, features, labels, **options):
    logits = GaussianCache(text, **options).step(features)
    return accuracy(logits, labels) - accuracy(features @ text.T, labels)


def test_one_class_is_not_split_among_several_names():
    """A class whose name is nearly a toss-up can still lose: see the limits in the docs."""
    text, features, labels = stream(3000)
    right = (features @ text.T).argmax(1) == labels
    known = [c for c in range(7) if 0.7 < right[labels == c].float().mean() < 0.99]
    assert len(known) >= 3
    assert all(gain(text, features[labels == c], labels[labels == c]) > 0 for c in known)


def test_the_prior_lets_go_of_a_class_that_stops_coming(make):
    text, features, labels = stream(2000)
    cache, plain = make(text), make(text, follow=0)
    rows = torch.cat([features[labels == 0][:256], features[:256]])
    prior = in_batches(cache, rows, 512) - in_batches(plain, rows, 512)
    lead = prior[:, 0] - prior[:, 1:].mean(1)
    assert lead[128:256].min() > 2
    assert lead[320:].abs().mean() < 0.5


def test_the_prior_lowers_absent_classes_and_favours_none_of_the_present():
    text, features, labels = stream(3000, 40)
    rows = features[labels < 6][:400]
    prior = GaussianCache(text, alpha=0, balance=0).step(rows) - 100 * rows @ text.T
    counts = (rows @ text.T).argmax(1).bincount(minlength=40)
    (most, *_, fourth), absent = counts.topk(4).indices, counts == 0
    assert counts[most] > 1.2 * counts[fourth]
    assert (prior[200:, most] - prior[200:, fourth]).median().abs() < 1e-3
    assert (prior[200:, [fourth]] - prior[200:, absent]).min() > 2


def test_classes_that_no_image_resembles_change_little():
    text, features, labels = stream(1000)
    padded = torch.cat([text, -features[:50]])
    plain = gain(text, features, labels)
    assert plain > 3
    assert gain(padded, features, labels) == pytest.approx(plain, abs=1)


def test_the_head_is_doubted_while_unseen_classes_come(make):
    text, features = (unit(pad(rows, (0, 1), value=0.7)) for rows in stream(320)[:2])
    text = torch.block_diag(text, text)  # two domains with nothing in common
    features = torch.block_diag(features[:256], features[256:])
    moved = in_batches(make(text, follow=0), features, 320).cpu() - 100 * features @ text.T
    assert moved[224:256].abs().amax(1).min() > 1
    assert moved[300:].abs().max() < 1e-3


def test_identical_text_rows_tie(make):
    text, features, _ = changing_stream(200, 19)
    text[17] = text[2]
    for size in (1, 200):
        logits = in_batches(make(text), features, size)
        assert torch.equal(logits[:, 17], logits[:, 2])


def test_a_still_camera_does_not_swamp_the_next_scene(make):
    text, features, _ = stream(50)
    features = torch.cat([features[:1].expand(256, -1), features])
    logits = in_batches(make(text), features, 400)
    assert_close(logits, oracle(text, features))
    assert logits.abs().max() < 100


def test_autocast_changes_nothing(make):
    text, features, _ = stream(100)
    expected, cache = in_batches(make(text), features, 100), make(text)
    with torch.autocast(cache.device.type, torch.bfloat16):
        assert torch.equal(in_batches(cache, features, 100), expected)


def test_it_runs_without_float64(monkeypatch):
    text, features, _ = stream(400)
    monkeypatch.setattr("fastta.core.tensors.DEVICES_WITHOUT_FLOAT64", ("cpu",))
    cache, made = GaussianCache(text, backend="torch"), set()

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            made.add(getattr(result, "dtype", None))
            return result

    with Watch():
        logits = cache.step(features)
    assert torch.float32 in made
    assert torch.float64 not in made
    assert_close(logits, oracle(text, features))


@pytest.mark.parametrize(
    ("kind", "orders", "least_gain"),
    [("shuffled", 1, 4), ("sorted", 1, 4), ("subset", 5, 2), ("bursts:2", 1, 4)],
)
def test_it_beats_zero_shot_on_real_features(shared, kind, orders, least_gain):
    data, gain = read_features(shared / "streams" / "dtd.npz"), 0
    for seed in range(orders):
        rows = stream_order(kind, data.label, seed)
        features, labels = unit(data.image[rows]), data.label[rows]
        logits = GaussianCache(data.text).step(features)
        gain += accuracy(logits, labels) - accuracy(features @ unit(data.text).T, labels)
    assert gain / orders > least_gain
    if kind == "shuffled":  # zero-shot's is 5.75
        assert calibration_error(logits.softmax(1).amax(1), logits.argmax(1) == labels) < 6.75


def test_thousands_of_draws_of_one_breed_lose_nothing(shared):
    data = read_features(shared / "streams" / "pets25.npz")
    for seed in range(3):
        rows = stream_order("one-class+repeats", data.label, seed).repeat(3)
        assert gain(unit(data.text), unit(data.image[rows]), data.label[rows]) >= 0


def test_images_of_no_class_do_not_spoil_the_others(shared):
    data, cars = (read_features(shared / "streams" / f"{name}.npz") for name in ("dtd", "cars"))
    labels = torch.cat([data.label[:800], torch.full((800,), -1)])
    rows = stream_order("mixed", labels, 0)
    features, labels = unit(torch.cat([data.image[:800], cars.image[:800]]))[rows], labels[rows]
    logits, inside = GaussianCache(data.text).step(features), labels >= 0
    zero_shot = accuracy(features[inside] @ unit(data.text).T, labels[inside])
    assert accuracy(logits[inside], labels[inside]) > zero_shot + 3


def test_poor_names_that_follow_groups_are_not_taken_for_one_class(shared):
    data = read_features(shared / "practical" / "steel.npz")
    features, text = unit(data.image).float(), unit(data.text).float()
    assert gain(text, features, data.label, logit_scale=data.logit_scale) > 5
