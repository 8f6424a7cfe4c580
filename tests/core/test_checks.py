"""Arrays become tensors in every form that NumPy allows."""

import numpy as np
import pytest

from fastta.core.checks import check_floats

ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)
FORMS = {
    "reversed": ROWS[::-1, ::-1],
    "one row, reversed": ROWS[:1][::-1],
    "one number, reversed": ROWS[0, :1][::-1],
    "transposed": ROWS.T,
    "read-only": np.frombuffer(ROWS.tobytes(), np.float32),
    "big-endian": ROWS.astype(">f8"),
    "long double": ROWS.astype(np.longdouble),
    "empty": ROWS[:0],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_an_array_keeps_its_values(form):
    np.testing.assert_array_equal(check_floats("features", FORMS[form]).numpy(), FORMS[form])


def test_a_plain_array_is_not_copied():
    assert np.shares_memory(check_floats("features", ROWS).numpy(), ROWS)
