"""Archives whose headers claim more than they hold."""

import io
import zipfile

import numpy as np
import pytest

from fastta.io import archive
from fastta.io.features import features_from, read_features

ARRAYS = {"image": np.eye(2), "text": np.eye(2), "label": [0, 1], "classes": ["cat", "dog"]}


@pytest.mark.parametrize("name", [*ARRAYS, "logit_scale"])
@pytest.mark.parametrize("dtype", ["<U0", "|S0", "|V0", "<f4"])
def test_a_header_that_claims_two_billion_items_is_refused(tmp_path, name, dtype):
    header = io.BytesIO()
    claim = {"descr": dtype, "fortran_order": False, "shape": (2 * 10**9,)}
    np.lib.format.write_array_header_1_0(header, claim)
    np.savez(tmp_path / "a.npz", **{key: value for key, value in ARRAYS.items() if key != name})
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as file:
        file.writestr(f"{name}.npy", header.getvalue())
    with pytest.raises(ValueError, match=rf"a\.npz: `{name}` claims 2,000,000,000 items"):
        read_features(tmp_path / "a.npz")


def test_an_array_that_unpacks_to_far_more_than_its_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "ALWAYS_UNPACKED_BYTES", 1000)
    np.savez_compressed(tmp_path / "a.npz", image=np.ones((1000, 1000), "f2"))
    with pytest.raises(ValueError, match=r"`image` unpacks to 2,000,\d+ bytes"):
        read_features(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"classes": np.zeros(1_000_001, "u1")}, "limit of 1,000,000 classes"),
        ({"classes": ["cat", "x" * 200_000]}, "limit of 1,000 letters"),
        ({"image": np.eye(2) * 1j}, "real numbers, not complex"),
    ],
)
def test_arrays_past_a_limit_or_of_another_kind_are_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        features_from({**ARRAYS, **change})
