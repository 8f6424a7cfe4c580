"""GaussianCache's kernels against the reference, small enough for emulated CUDA."""

import pytest

from fastta import GaussianCache
from tests.gaussian.cases import assert_close, in_batches, stream
from tests.synthetic import assert_same_state


@pytest.mark.parametrize("size", [3, 40], ids=["steps", "blocks"])
@pytest.mark.parametrize("shape", [(2, 8), (5, 19)])
def test_the_kernels_agree_with_the_reference(device, shape, size):
    text, features, _ = stream(44, *shape)
    features[5], features[9] = 0, features[8]
    threshold = float((features[10:] @ text.T).amax(1).sort().values[3:5].mean())
    options = {"capacity": 2, "min_similarity": threshold, "duplicate_similarity": 0.99}
    ours = GaussianCache(text.to(device), backend="native", **options)
    reference = GaussianCache(text, backend="torch", **options)

    assert_close(in_batches(ours, features, size), reference.step(features))
    read = ours.step(features[:3].to(device), update=False)
    assert_close(read, reference.step(features[:3], update=False))
    assert ours.stats() == reference.stats()
    assert all(ours.stats()[name] for name in ("invalid", "rejected", "duplicates", "replacements"))
    assert_same_state(ours, reference, relative=1e-4)
