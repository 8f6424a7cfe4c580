"""What a method is. Each declares a `Contract`, and the rest of fastta reads nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from enum import Flag, auto
from typing import Any, Protocol, runtime_checkable

from torch import Tensor

from fastta.core.options import Options

Maker = Callable[..., Any]

REQUIRED: Any = object()  # in place of a keyword's default


@runtime_checkable
class Method(Protocol):
    """Adapts to a stream of features. It is made as `maker(text_features, **options)`.

    Only `step` is needed. docs/research.md has all that a method of your own may add, such as
    `teach`, `set_classes` and `state_dict`. `fastta.check_method` tests a method.
    """

    def step(self, features: Tensor) -> Tensor:
        """Logits (B, C) for unit features (B, d), as B steps in order."""


class Can(Flag):
    """What a method offers beyond `step(features)`."""

    NOTHING = 0
    ONLY_READ = auto()  # step(update=False)
    USE_AUX = auto()  # step(aux=)
    USE_TUNED_COSINES = auto()  # step(cosines=)
    TEACH = auto()  # teach(features, labels)
    TEACH_WITH_AUX = auto()  # teach(aux=)
    SET_CLASSES = auto()  # set_classes(text, previous)
    RESET = auto()  # reset()
    SAVE = auto()  # state_dict() and load_state_dict()
    COUNT = auto()  # stats()
    SHOW_ENTRIES = auto()  # positions()
    GIVE_UNCERTAINTY = auto()  # uncertainty(cosines)
    REJECT = auto()  # keeps `min_similarity`, and so is shown strays and unusable features too


@dataclass(frozen=True)
class Contract:
    make: Maker
    # With their defaults. fastta fills in logit_scale, backend, aux_dim and the stream's length.
    keywords: Mapping[str, Any]
    can: Can | None  # None for a user's own method, of which `own.abilities_of` finds it out
    check: Callable[..., object] | None = None  # refuses bad options before a model is loaded
    sees_whole_set: bool = False  # it must get all the images in one step


def declare(
    make: Maker, options: type[Options], can: Can, *, sees_whole_set: bool = False, **more: Any
) -> Contract:
    """The contract of a built-in method. `more` are the maker's keywords that are no options."""
    keywords = {option.name: option.default for option in fields(options)}
    return Contract(make, keywords | more, can, options, sees_whole_set)
