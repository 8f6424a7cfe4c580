"""GaussianCache's kernels against the reference, small enough for emulated CUDA."""

import pytest
import torch

from fastta import GaussianCache, native
from tests.gaussian.cases import assert_close, in_batches, stream

pytestmark = pytest.mark.skipif(native.extension() is None, reason="needs the kernels")


@pytest.mark.parametrize("size", [3, 40], ids=["steps", "blocks"])
@pytest.mark.parametrize("shape", [(2, 8), (5, 19)])
def test_the_kernels_agree_with_the_reference(shape, size):
    text, features, _ = stream(44, *shape)
    features[5], features[9] = 0, features[8]
    threshold = float((features[10:] @ text.T).amax(1).sort().values[3:5].mean())
    options = {"capacity": 2, "min_similarity": threshold, "duplicate_similarity": 0.99}
    ours, reference = (GaussianCache(text, backend=b, **options) for b in ("native", "torch"))

    assert_close(in_batches(ours, features, size), reference.step(features))
    assert_close(ours.step(features[:3], update=False), reference.step(features[:3], update=False))
    assert ours.stats() == reference.stats()
    assert all(ours.stats()[name] for name in ("invalid", "rejected", "duplicates", "replacements"))
    torch.testing.assert_close(ours.state_dict(), reference.state_dict(), rtol=1e-4, atol=1e-4)
