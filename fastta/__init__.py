"""Test-time adaptation for CLIP.

The names in `__all__` are the public interface. Every other module and name is private.
"""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Inside a checkout this folder hides the installed package, which holds the compiled kernels.
__path__ = extend_path(__path__, __name__)

if TYPE_CHECKING:
    from fastta import ops, reference
    from fastta.caches import GaussianCache, RoseCache, RtaCache, TdaCache
    from fastta.classifier import Classifier, Prediction
    from fastta.collection import Collection
    from fastta.evaluation import evaluate
    from fastta.labelling import label
    from fastta.loading import load
    from fastta.methods.contract import check_method
    from fastta.methods.protocol import Method

__all__ = [
    "Classifier",
    "Collection",
    "GaussianCache",
    "Method",
    "Prediction",
    "RoseCache",
    "RtaCache",
    "TdaCache",
    "check_method",
    "evaluate",
    "label",
    "load",
    "ops",
    "reference",
]

# Names are imported on first use, so that `fastta --help` does not wait for torch.
_HOMES = {
    "Classifier": "classifier",
    "Collection": "collection",
    "GaussianCache": "caches",
    "Method": "methods.protocol",
    "Prediction": "classifier",
    "RoseCache": "caches",
    "RtaCache": "caches",
    "TdaCache": "caches",
    "check_method": "methods.contract",
    "evaluate": "evaluation",
    "label": "labelling",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fastta' has no attribute {name!r}")
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"fastta.{_HOMES[name]}"), name)
        return globals()[name]
    return import_module(f"fastta.{name}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
