"""GaussianCache's kernels against the reference, small enough for emulated CUDA."""

import pytest
import torch

from fastta import GaussianCache
from tests.methods.gaussian.cases import assert_close, aux_of, in_batches, stream
from tests.synthetic import assert_same_state


def wake_the_trend(*caches):
    """So short a stream would not do that by itself."""
    awake = {"head.follow": 1.0, "trend.foresight": 9.0, "trend.weights": [0.3, 0.6]}
    awake |= {"head.in_play": 0.3, "head.novelty": [0.9] + [0.1] * (len(caches[0].text) - 1)}
    for cache in caches:
        cache.load_state_dict(cache.state_dict() | {k: torch.tensor(v) for k, v in awake.items()})


@pytest.mark.parametrize("size", [3, 40], ids=["steps", "blocks"])
@pytest.mark.parametrize(("shape", "aux_dim"), [((2, 8), None), ((5, 19), 3)])
def test_the_kernels_agree_with_the_reference(device, shape, aux_dim, size):
    text, features, labels = stream(44, *shape)
    aux = aux_dim and aux_of(labels, aux_dim).half()
    features[5], features[9] = 0, features[8]
    threshold = float((features[10:] @ text.T).amax(1).sort().values[3:5].mean())
    options = {"capacity": 2, "min_similarity": threshold, "duplicate_similarity": 0.99}
    options["aux_dim"] = aux_dim
    ours = GaussianCache(text.to(device), backend="native", **options)
    reference = GaussianCache(text, backend="torch", **options)
    wake_the_trend(ours, reference)

    assert_close(in_batches(ours, features, size, aux), reference.step(features, aux=aux))
    few = aux_dim and aux[:3]
    read = ours.step(features[:3].to(device), aux=aux_dim and few.to(device), update=False)
    assert_close(read, reference.step(features[:3], aux=few, update=False))
    assert ours.stats() == reference.stats()
    assert all(ours.stats()[name] for name in ("invalid", "rejected", "duplicates", "replacements"))
    assert_same_state(ours, reference, relative=1e-4)


@pytest.mark.parametrize("size", [3, 9], ids=["steps", "blocks"])
def test_a_scene_is_learned_once_wherever_its_frames_fall(device, size):
    """In blocks, one scene spans a whole block, and another an unusable row."""
    text, scenes, _ = stream(8, 70, 19)
    features = scenes.repeat_interleave(torch.tensor([1, 3, 1, 15, 1, 4, 1, 1]), 0)
    features[22] = 0
    ours = GaussianCache(text.to(device), backend="native")
    reference = GaussianCache(text, backend="torch")
    wake_the_trend(ours, reference)

    assert_close(in_batches(ours, features, size), reference.step(features))
    learned = ours.state_dict()["pending"].any(1).nonzero()[:, 0]
    assert learned.tolist() == [0, 1, 4, 5, 20, 21, 25, 26]
    assert_same_state(ours, reference, relative=1e-4)
