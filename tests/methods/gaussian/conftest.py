import pytest

from fastta import GaussianCache


@pytest.fixture(
    params=[
        pytest.param("native-cpu", marks=pytest.mark.native),
        "torch-cpu",
        pytest.param("native-cuda", marks=[pytest.mark.native, pytest.mark.cuda]),
    ]
)
def make(request):
    """GaussianCache on each back end."""
    backend, device = request.param.split("-")
    return lambda text, **options: GaussianCache(text.to(device), backend=backend, **options)
