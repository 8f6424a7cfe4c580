"""One tower of a model, so that the other can be left unread or let go."""

import copy
from typing import Any


def without(network: Any, *names: str) -> Any:
    """The same model, sharing its weights, less the children that have those names."""
    rest = copy.copy(network)
    rest._modules = {name: child for name, child in network._modules.items() if name not in names}
    return rest
