import math

import pytest
import torch

from fastta.evaluation import metrics
from fastta.evaluation.meter import PeakMemory
from fastta.evaluation.trace import Trace


def test_top_k_breaks_ties_as_argmax_does_and_counts_nan_as_wrong():
    logits = torch.tensor([[1.0, 1, 0], [1, 1, 0], [3, 2, 1], [math.nan] * 3])
    labels = torch.tensor([0, 1, 2, 0])
    assert [metrics.accuracy(logits, labels, k) for k in (1, 2, 3, 5)] == [25, 50, 75, 75]


def test_calibration_error_weighs_each_bin_by_its_size():
    confidence = torch.tensor([1.0, 0.96, 0.94, 0.5])
    correct = torch.tensor([True, True, False, True])
    assert metrics.calibration_error(confidence, correct) == pytest.approx(100 * (0.9 + 0.5) / 4)


def test_auroc_is_the_share_of_pairs_in_order():
    generator = torch.Generator().manual_seed(0)
    scores = torch.randint(8, (200,), generator=generator).float()
    positive = torch.rand(200, generator=generator) < scores / 8
    pairs = (scores[positive, None] - scores[~positive]).sign()
    assert metrics.auroc(scores, positive) == pytest.approx((pairs.mean().item() + 1) / 2)
    assert math.isnan(metrics.auroc(scores, torch.ones(200, dtype=torch.bool)))


def test_the_measures_of_a_stream_worked_by_hand():
    trace = Trace(
        rows=torch.tensor([40, 30, 20, 10, 0]),
        labels=torch.tensor([0, 1, -1, 1, 0]),
        ranks=torch.tensor([0, 0, 0, 5, 4]),
        zero_shot_ranks=torch.tensor([0, 1, 0, 1, 1]),
        predicted=torch.tensor([0, 1, 0, 0, 1]),
        confidence=torch.tensor([1, 0.5, 0.9, 0.75, 0.25]),
        similarity=torch.tensor([0.3, 0.3, 0.2, 0.3, 0.1]),
        uncertainty=torch.tensor([0.1, 0.2, 0.0, 0.3, 0.4]),
        held=torch.tensor([[0, 3, -1], [2, -1, 1]]),
        replacements=1,
        seconds=0.01,
        peak_bytes=3 << 20,
    )
    assert trace.measures() == pytest.approx(
        {
            "images": 4,
            "top1": 50,
            "top5": 75,
            "zero_shot": 25,
            "gain": 25,
            "gain_margin": 196 * math.sqrt(0.25 * 0.75 / 4),
            "ece": 37.5,
            "auroc": 0.75,
            "uncertainty_auroc": 1,
            "no_class_auroc": 0.75,
            "purity": 50,
            "no_class_entries": 25,
            "replacement_rate": 20,
            "seconds": 0.01,
            "microseconds_an_image": 2000,
            "peak_memory_mib": 3,
        }
    )
    assert trace.entries()[0].tolist() == [40, 10, 20, 30]
    assert trace.curves()[:, [0, 49, 99]].tolist() == [[100, 100, 50], [100, 50, 25]]
    assert trace.by_class(3).tolist() == [[2, 2, 0], [1, 1, 0], [1, 0, 0]]


def test_peak_memory_sees_what_the_work_holds():
    cpu = torch.device("cpu")
    with PeakMemory(cpu) as idle:
        pass
    with PeakMemory(cpu) as busy:
        held = torch.ones(128 << 20, dtype=torch.uint8)
    assert busy.bytes - idle.bytes > 0.9 * held.nbytes
