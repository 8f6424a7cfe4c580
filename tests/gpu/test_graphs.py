"""Replaying functions as CUDA graphs, among other replayers and other threads."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from fastta.core.cuda_graphs import replayed
from fastta.evaluation.meter import PeakMemory, clock

pytestmark = pytest.mark.cuda


class Square:
    """A product that needs cuBLAS's workspace. It notes its stream whenever it really runs."""

    def __init__(self):
        self.streams = []

    def __call__(self, rows):
        self.streams.append(torch.cuda.current_stream())
        return (rows @ rows.T,)


@pytest.fixture
def rows():
    return torch.randn(16, 65536, generator=torch.Generator().manual_seed(0)).cuda()


def test_dropping_many_replayers_leaves_the_others_right(rows):
    kept, kept_square = replayed(square := Square(), rows.device), square
    expected = [kept(rows)[0] for _ in range(3)][-1]
    for _ in range(70):
        other = replayed(square := Square(), rows.device)
        other(rows), other(rows), other(rows)
        assert len(square.streams) == 2
        assert square.streams[0] != kept_square.streams[0]
    del other
    gc.collect()
    torch.cuda.empty_cache()
    assert torch.equal(kept(rows)[0], expected)
    assert len(kept_square.streams) == 2


def test_replayers_beyond_the_streams_run_eagerly(rows):
    replayers = [replayed(Square(), rows.device) for _ in range(40)]
    for replay in replayers * 3:
        assert_close(replay(rows)[0], rows @ rows.T)
    assert isinstance(replayers[-1], Square)


@pytest.mark.parametrize(("breaks", "runs"), [(1, 4), (99, 8)])
def test_a_capture_that_another_thread_breaks_falls_back(rows, breaks, runs):
    square, refusals = Square(), []

    def disturbed(rows):
        if torch.cuda.is_current_stream_capturing() and len(refusals) < breaks:
            with ThreadPoolExecutor(1) as other:
                refusals.append(other.submit(torch.cuda.synchronize).exception())
        return square(rows)

    replay = replayed(disturbed, rows.device)
    for factor in range(6):
        assert_close(replay(factor * rows)[0], (factor * rows) @ (factor * rows).T)
        assert torch.rand(3, device="cuda").isfinite().all()
    assert refusals
    assert len(square.streams) == runs
    torch.cuda.empty_cache()


def test_peak_memory_counts_what_a_graph_holds():
    one = torch.ones(1, device="cuda")
    replay = replayed(lambda one: (one.repeat(2**28).sum(),), one.device)
    replay(one), replay(one)
    with PeakMemory(one.device) as peak:
        replay(one)
    assert peak.bytes > torch.cuda.memory_allocated() + 0.99 * 2**30


def test_the_clock_does_not_wait_for_other_streams():
    clock(torch.device("cuda"))
    with torch.cuda.stream(side := torch.cuda.Stream()):
        torch.cuda._sleep(2_000_000_000)
    clock(torch.device("cuda"))
    assert not side.query()
    side.synchronize()
