"""Fixtures that tests of every layer use."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real features, photos and a small model, which lies beside the checkout."""
    if not (SHARED / "streams").is_dir():
        pytest.skip("needs the real data in ../shared, which is not part of the repository")
    return SHARED
