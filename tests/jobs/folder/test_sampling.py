import numpy as np
import pytest

from fastta.jobs.folder.sampling import audit_order, audited_accuracy

NAMES = [f"{number}.jpg" for number in range(400)]


def test_the_order_follows_names_and_seed_and_outlasts_new_images():
    order = audit_order(NAMES)
    assert sorted(order) == list(range(400)) != order
    assert audit_order(NAMES, seed=1) != order
    assert [399 - index for index in audit_order(NAMES[::-1])] == order
    assert audit_order(NAMES[:100]) == [index for index in order if index < 100]


@pytest.mark.parametrize("size", [30, 100])
def test_the_interval_covers_the_delivered_accuracy(size):
    truth = (np.arange(400) % 5 == 0).astype(int)  # the model says 0 throughout
    taught, covered = set(range(20)), 0
    for seed in range(100):
        asked = [index for index in audit_order(NAMES, seed) if index not in taught][:size]
        result = audited_accuracy([0] * 400, taught, {index: truth[index] for index in asked})
        delivered = 1 - np.delete(truth, [*taught, *asked]).sum() / 400
        covered += result.low <= delivered <= result.high
        assert result.low <= result.estimate <= result.high < result.low + 2 / size**0.5
    assert covered >= 93


def test_teaching_the_mistakes_that_it_found_does_not_flatter():
    answers = {0: 1, 1: None, 2: 0, 3: 0}
    before = audited_accuracy([0] * 50, {}, answers)
    assert (before.checked, before.wrong, before.estimate) == (4, 2, 1 - 23 / 50)
    assert audited_accuracy([1, -1] + [0] * 48, {0: 1, 1: -1}, answers) == before


def test_with_no_answers_nothing_is_claimed_and_with_all_everything_is_right():
    nothing = audited_accuracy([0] * 10, [0, 1], {})
    assert (nothing.estimate, nothing.low, nothing.high) == (None, pytest.approx(0.2), 1)
    assert audited_accuracy([0, 0], [0], {1: 1}).low == 1


def test_images_that_could_not_be_told_only_widen_the_interval():
    predicted, answers = [0] * 1000, dict.fromkeys(range(40), 0) | {0: 1}
    found = audited_accuracy(predicted, [], answers, unsure=range(40, 50))
    right, wrong = (
        audited_accuracy(predicted, [], answers | dict.fromkeys(range(40, 50), label))
        for label in (0, 1)
    )
    assert (found.checked, found.wrong, found.unsure) == (40, 1, 10)
    assert found.estimate == audited_accuracy(predicted, [], answers).estimate
    assert (found.low, found.high) == pytest.approx((wrong.low - 10 / 1000, right.high))
