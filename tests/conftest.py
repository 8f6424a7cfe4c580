"""Settings and fixtures that tests of every layer use."""

import importlib.util
import os
import signal
import sys
import uuid
from pathlib import Path

import pytest
import torch

from fastta.core import native

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Another build of the kernels to test. It is loaded before any other conftest can ask for them.
if build := os.environ.get("FASTTA_TEST_EXTENSION"):
    spec = importlib.util.spec_from_file_location("fastta._C", build)
    sys.modules["fastta._C"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["fastta._C"])
    assert os.path.samefile(native.extension().__file__, build)


def pytest_configure(config):
    if "PYTEST_XDIST_WORKER" in os.environ:  # the other cores have workers of their own
        os.environ["OMP_NUM_THREADS"] = "1"
        torch.set_num_threads(1)
    # A shell's background jobs ignore Ctrl-C, and so would the commands that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    if item.get_closest_marker("native") and native.extension() is None:
        pytest.skip("needs the compiled kernels")


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path_factory, monkeypatch):
    """What fastta notes about labels files reaches neither the real folder nor another test."""
    folder = tmp_path_factory.getbasetemp() / "data" / uuid.uuid4().hex
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))


@pytest.fixture(scope="session")
def shared():
    """The folder of real features, photos and a small model, which lies beside the checkout."""
    if not (SHARED / "streams").is_dir():
        pytest.skip("needs the real data in ../shared, which is not part of the repository")
    return SHARED
