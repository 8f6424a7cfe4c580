"""The logic around CUDA's streams, graphs and TF32, with stand-ins for them."""

import contextlib
import itertools
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fastta.core import cuda_graphs as graphs
from fastta.core import tensors
from fastta.core.devices import bucket_length
from fastta.demo import MODEL, draw_pictures
from fastta.models.encoder import Encoder
from fastta.models.pipeline import Pipeline
from fastta.models.views import ViewOptions

CUDA, ONE = torch.device("cuda", 0), torch.ones(1)


@pytest.fixture
def card(monkeypatch):
    """Hands out 32 streams in rotation. The next `card.breaks` captures of a function fail."""
    streams = itertools.cycle([Mock(device=torch.device("cpu")) for _ in range(32)])
    card = SimpleNamespace(breaks=0, replays=0)

    class Graph:
        def capture_begin(self, pool=None, **_):
            self.is_broken = pool is not None and card.breaks > 0
            card.breaks -= self.is_broken

        def capture_end(self):
            if self.is_broken:
                raise RuntimeError("operation failed due to a previous error during capture")

        def replay(self):
            assert not self.is_broken
            card.replays += 1

    stand_ins = {"Stream": lambda *_, **__: next(streams), "CUDAGraph": Graph}
    stand_ins |= {"stream": contextlib.nullcontext, "device": contextlib.nullcontext}
    for name, stand_in in (
        stand_ins | {"current_stream": Mock(), "graph_pool_handle": Mock()}
    ).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch._C, "_cuda_endAllocateToPool", Mock(), raising=False)
    monkeypatch.setattr(torch.Tensor, "record_stream", Mock())
    monkeypatch.setattr(graphs, "_taken_streams", set())
    return card


def double(tensor):
    return (2 * tensor,)


def test_no_two_replayers_share_a_stream(card):
    kept = graphs.replayed(double, CUDA)
    assert all(graphs.replayed(double, CUDA)._stream is not kept._stream for _ in range(100))
    *others, last = (graphs.replayed(double, CUDA) for _ in range(32))
    assert len({replayer._stream for replayer in (kept, *others)}) == 32
    assert last is double


@pytest.mark.parametrize(("breaks", "replays"), [(0, 5), (1, 4), (99, 0)])
def test_a_broken_capture_is_tried_once_more(card, breaks, replays):
    card.breaks, replay = breaks, graphs.replayed(double, CUDA)
    assert [replay(ONE)[0].item() for _ in range(6)] == [2] * 6
    assert (card.replays, card.breaks) == (replays, max(0, breaks - 2))


def test_batches_come_in_few_lengths():
    lengths = {count: bucket_length(count) for count in range(1, 257)}
    assert all(count <= length < min(2 * count, count + 32) for count, length in lengths.items())
    assert len(set(lengths.values())) == 13 <= graphs._MOST_GRAPHS


class Tf32(TorchDispatchMode):
    def __torch_dispatch__(self, function, _, args=(), kwargs=None):
        if function is torch.ops.aten.mm.default:
            args = [(x.view(torch.int32) >> 13 << 13).view(torch.float32) for x in args]
        return function(*args, **kwargs or {})


def test_three_rounded_products_make_an_exact_one():
    rows = tensors.unit(1 + torch.randn(64, 768, generator=torch.Generator().manual_seed(0)))
    exact = rows.double() @ rows.double().T
    with Tf32():
        ours, plain = tensors._in_parts(rows, rows), rows @ rows.T
    assert (ours - exact).abs().max() < 2e-6 < 1e-4 < (plain - exact).abs().max()


@pytest.mark.parametrize(
    ("numbers", "order"),
    [((0, 1, 2, 3, 4, 5, 6), [4, 3, "wait"]), ((0, 1, 2, 3, 4, 3, 5), [4, "wait", 2])],
)
def test_the_next_batch_does_not_wait_unless_it_has_a_copy(
    card, numbers, order, tmp_path, monkeypatch
):
    encoder, pictures, happened = (
        Encoder(MODEL, device="cpu", store=tmp_path),
        draw_pictures(7)[0],
        [],
    )
    pipeline, encode = Pipeline(encoder, ViewOptions(), batch_size=4), encoder.encode_images
    pipeline._stream = Mock()
    pipeline._stream.record_event().synchronize = lambda: happened.append("wait")
    monkeypatch.setattr(encoder, "encode_images", lambda x: happened.append(len(x)) or encode(x))
    # As if the images had all arrived before the first batch was taken.
    monkeypatch.setattr("fastta.models.prefetch.Prefetcher.ready", lambda self: self._ended)
    assert len(pipeline.run_all([pictures[number] for number in numbers])) == 7
    assert happened[:3] == order


def test_a_run_that_failed_is_no_warm_up(card):
    replay = graphs.replayed(Mock(side_effect=[KeyboardInterrupt, (ONE,)]), CUDA)
    with pytest.raises(KeyboardInterrupt):
        replay(ONE)
    replay(ONE)
    assert card.replays == 0
