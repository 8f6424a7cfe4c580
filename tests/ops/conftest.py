import pytest
import torch

from fastta.core import native


@pytest.fixture(params=["native-cpu", "torch-cpu", "native-cuda", "torch-cuda"])
def device(request, monkeypatch):
    """Each device on each back end. The operations choose their back end themselves."""
    backend, device = request.param.split("-")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    if backend == "torch":
        monkeypatch.setattr(native, "choose_backend", lambda *_: "torch")
    elif native.choose_backend("auto", torch.device(device)) != "native":
        pytest.skip(f"needs the {device} kernels")
    return torch.device(device)
