"""A cache inside a long-running program: threads, forks and inference mode."""

import copy
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close

from fastta import RoseCache, RtaCache
from tests.synthetic import assert_same_state, clip_like


def test_threads_take_turns(make, features):
    cache = make()
    parts = [features[0], features[1:4], features[4:20]] * 8
    with ThreadPoolExecutor(4) as pool:
        assert all(logits.isfinite().all() for logits in pool.map(cache.step, parts))
    positions = cache.positions()
    held = positions[positions >= 0]
    assert cache.stats()["steps"] == 160
    assert len(held.unique()) == len(held)

    expected = [cache.step(part, update=False) for part in parts]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(lambda part: cache.step(part, update=False), parts)), expected)


@pytest.mark.native
def test_other_threads_run_during_a_long_call():
    text, features, _ = clip_like(200, 128, 20_000)
    cache, out = RtaCache(text), torch.zeros(len(features), 200)
    ends = out[:, 0].numpy()
    saw_it_half_done = False
    worker = threading.Thread(target=cache.step, args=(features,), kwargs={"out": out})
    worker.start()
    while worker.is_alive():
        saw_it_half_done |= bool(ends[0] != 0 and ends[-1] == 0)
    assert saw_it_half_done


class InterruptAt(TorchFunctionMode):
    """Presses Ctrl-C just before the n-th call into torch."""

    def __init__(self, calls):
        super().__init__()
        self.calls_left = calls

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.calls_left -= 1
        if self.calls_left == 0:
            signal.raise_signal(signal.SIGINT)
        return function(*args, **(kwargs or {}))


def test_ctrl_c_stops_between_steps(make, features):
    """The features straddle GaussianCache's first refit."""
    start, counter = make(capacity=30), InterruptAt(0)
    start.step(features[:24])
    trial = copy.deepcopy(start)
    with counter:
        trial.step(features[24:36])
    calls = -counter.calls_left

    for call in range(1, calls, max(1, calls // 25)):
        cache, expected = copy.deepcopy(start), copy.deepcopy(start)
        with pytest.raises(KeyboardInterrupt), InterruptAt(call):
            cache.step(features[24:36])
        expected.step(features[24 : cache.stats()["steps"]])
        assert_same_state(copy.deepcopy(cache), expected, relative=1e-3)


@pytest.mark.parametrize("made_inside", [True, False])
def test_inference_mode(make, features, made_inside):
    expected = make()
    with torch.inference_mode(made_inside):
        cache = make()
        cache.set_classes(cache.text, range(7))
    for inside, part in zip((True, False, True), features.split(30), strict=True):
        with torch.inference_mode(inside):
            cache.load_state_dict(cache.state_dict())
            assert_close(cache.step(part.clone()), expected.step(part), rtol=0, atol=2e-4)
    cache.reset()


@pytest.mark.skipif(not hasattr(os, "fork") or sys.platform == "darwin", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_goes_on_from_the_same_state(backend):
    text, features, _ = clip_like(300, 256, 40)  # large enough for several threads
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        cache = RoseCache(text, backend=backend)
        cache.step(features[:19])
        cache.step(features[19])

        def go_on():
            return torch.cat([cache.step(features[20:22]), cache.step(features[22:])]).tolist()

        context = multiprocessing.get_context("fork")
        results = context.Queue()
        child = context.Process(target=lambda: results.put(go_on()), daemon=True)
        child.start()
        assert_close(results.get(timeout=120), go_on(), rtol=0, atol=2e-4)
        child.join()
    finally:
        torch.set_num_threads(threads)
