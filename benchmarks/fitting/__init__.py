"""What fit_settings.py needs to know of a method. Each has a module here, with three names:

DEFAULTS             its settings, a frozen dataclass
PARTS                for each part of the method, the changes to the settings that turn it off
trials(sets, seed)   yields one draw's `Trial`s, given the `Features` of each set by name
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Trial:
    """One run of a method, to be repeated under many settings."""

    data_set: str
    case: str  # what is asked of the method, such as a kind of stream or a number of labels
    run: Callable[[Any], tuple[Tensor, Tensor]]  # settings → logits (N, C), true labels (N,)
