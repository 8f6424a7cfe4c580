"""Cases small enough for the emulated GPU and the sanitizers. Accuracy is in tests/ops."""

import pytest
import torch
from torch.testing import assert_close

from fastta import ops
from fastta.methods.rta import evidence as reference
from tests.ops.evidence_cases import assert_accurate, cosines_of, loss_and_gradient


@pytest.mark.parametrize(
    ("shape", "evidence", "fusion", "keep"),
    [
        ((1, 1, 2), "odds", "dst", 0.1),
        ((1, 5, 70), "odds", "avg", 0.5),
        ((3, 3, 67), "odds", "dst", 0.7),  # two blocks share the middle image
        ((3, 3, 5), "cosine", "avg", 0.4),
        ((2, 2, 33), "logit", "dst", 1),
    ],
)
def test_the_kernels_agree_with_the_reference(device, shape, evidence, fusion, keep):
    cosines, options = cosines_of(*shape), {"evidence": evidence, "fusion": fusion, "keep": keep}
    results = loss_and_gradient(cosines.to(device), **options)
    exact = loss_and_gradient(cosines.double(), reference.ree_loss, **options)
    for image in range(shape[0]):
        assert_accurate([part[image] for part in results], [part[image] for part in exact])

    close = {"rtol": 1e-4, "atol": 1e-30, "check_dtype": False, "check_device": False}
    assert_close(
        ops.opinions(cosines.to(device), evidence=evidence),
        reference.opinions(cosines.double(), evidence=evidence),
        **close,
    )
    given = reference.evidence_of(cosines, evidence, 10, 100)
    assert_close(
        ops.fuse_opinions(given.to(device), fusion=fusion),
        reference.fuse_opinions(given.double(), fusion=fusion),
        **close,
    )


@pytest.mark.parametrize("fusion", reference.FUSIONS)
def test_views_full_of_nan_stay_within_bounds(device, fusion):
    cosines = cosines_of(2, 3, 9).to(device)
    cosines[0] = torch.nan
    assert ops.ree_loss(cosines, fusion=fusion, keep=0.7).isnan().tolist() == [True, False]
