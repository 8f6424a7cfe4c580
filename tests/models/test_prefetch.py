"""Reading ahead in threads."""

import itertools
import threading
from contextlib import closing

import pytest

from fastta.models import prefetch
from fastta.models.prefetch import BACKLOG, Prefetcher

TIMEOUT = 30


def prefetcher(items, work=lambda item: item, live=False):
    return closing(Prefetcher(items, work, batch_size=3, workers=2, live=live))


def test_work_overlaps_and_comes_out_in_order():
    second_is_done = threading.Event()

    def work(item):
        if item == 0:
            assert second_is_done.wait(TIMEOUT)
        second_is_done.set()
        return item * 10

    with prefetcher(range(7), work) as batches:
        assert list(iter(batches.take, [])) == [[0, 10, 20], [30, 40, 50], [60]]


def test_a_pause_ends_a_batch_only_on_a_live_stream():
    def pausing(go_on):
        yield 0
        assert go_on.wait(TIMEOUT)
        yield from (1, 2)

    go_on = threading.Event()
    with prefetcher(pausing(go_on), live=True) as batches:
        assert batches.take() == [0]
        go_on.set()

    go_on = threading.Event()
    threading.Timer(0.1, go_on.set).start()
    with prefetcher(pausing(go_on)) as batches:
        assert batches.take() == [0, 1, 2]


def test_it_reads_only_two_batches_ahead():
    stream, overran = itertools.count(), threading.Event()
    with prefetcher(stream, lambda item: item < 9 or overran.set()) as batches:
        batches.take()
        assert not overran.wait(0.2)
    assert next(stream) <= 9


def test_a_stream_that_fails_gives_what_came_before_and_then_its_error():
    def failing():
        yield from range(4)
        raise KeyError("camera")

    with prefetcher(failing()) as batches:
        assert [batches.take(), batches.take()] == [[0, 1, 2], [3]]
        with pytest.raises(KeyError, match="camera"):
            batches.take()


def test_a_feed_is_read_ahead_only_while_it_has_a_backlog(monkeypatch):
    monkeypatch.setattr(prefetch, "PATIENCE", 1.0)
    with prefetcher(iter(range(BACKLOG + 6)), live=True) as batches:
        sizes = [len(batch) for batch in iter(batches.take, [])]
    assert sizes == [1] * (BACKLOG - 1) + [3, 3, 1]
