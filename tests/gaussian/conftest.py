import pytest
import torch

from fastta import GaussianCache, native


@pytest.fixture(params=["native-cpu", "torch-cpu", "native-cuda"])
def make(request):
    """GaussianCache on each back end."""
    backend, device = request.param.split("-")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    if backend == "native" and native.choose_backend("auto", torch.device(device)) != "native":
        pytest.skip(f"needs the {device} kernels")
    return lambda text, **options: GaussianCache(text.to(device), backend=backend, **options)
