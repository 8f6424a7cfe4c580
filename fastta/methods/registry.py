"""What each method's name stands for: a cache, views, and prompt tuning.

The command's help lists these names, so torch is imported only inside functions.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastta.core.options import check_flag, check_integer

if TYPE_CHECKING:
    from torch import Tensor

    from fastta.encoders import TuningOptions

CacheMaker = Callable[["Tensor"], Any]


@dataclass(frozen=True)
class ViewOptions:
    """The arguments of `fastta.encoders.Views`."""

    views: int = 1
    augmix: bool = False
    seed: int = 0

    def checked(self) -> ViewOptions:
        from fastta.encoders import MOST_VIEWS

        views = check_integer("views", self.views, 1, MOST_VIEWS)
        seed = check_integer("seed", self.seed, 0, 2**64 - 1)
        return ViewOptions(views, check_flag("augmix", self.augmix), seed)


@dataclass(frozen=True)
class Preset:
    cache: str | None = None  # a class of fastta.caches
    paper: bool = False
    views: ViewOptions = field(default_factory=ViewOptions)
    tuning: Mapping[str, Any] | None = None  # what differs from the defaults of TuningOptions
    warning: str | None = None


PRESETS = {
    "rose": Preset("RoseCache"),
    "rose-paper": Preset("RoseCache", paper=True),
    "rta": Preset("RtaCache", views=ViewOptions(64), tuning={}),
    "rta-paper": Preset(
        "RtaCache",
        paper=True,
        views=ViewOptions(64, augmix=True),
        tuning={"keep": 0.9, "fusion": "dst", "evidence": "cosine", "pool": False},
        warning="rta-paper follows the paper's text, and its cache is far below zero-shot on "
        "real CLIP features: for accuracy, use rta",
    ),
    "tda": Preset("TdaCache"),
    "gaussian": Preset("GaussianCache"),
    "tpt": Preset(views=ViewOptions(64), tuning={"loss": "entropy", "pool": False}),
    "zero-shot": Preset(),
}
METHOD_NAMES = tuple(PRESETS)
CUSTOM = "custom"  # the name of a method given as a callable


@dataclass(frozen=True)
class Method:
    """A method with its options shared out among its parts."""

    name: str
    views: ViewOptions
    tuning: TuningOptions | None
    cache_options: Mapping[str, Any]
    warning: str | None

    def make_cache(self, text: Tensor, logit_scale: float, backend: str = "auto") -> Any:
        """A new cache, or None for a method that keeps none."""
        preset = _preset(self.name)
        if preset.cache is None:
            return None
        make = _cache_class(preset.cache).paper if preset.paper else _cache_class(preset.cache)
        return make(text, backend=backend, **{"logit_scale": logit_scale, **self.cache_options})


def choose_method(name: str, options: Mapping[str, Any] | None = None) -> Method:
    """The method called `name`. An option that several of its parts have goes to each."""
    preset, given = _preset(name), dict(options or {})
    known = option_names(name)
    for option in given:
        if option not in known:
            raise TypeError(f"{name} has no option {option!r}; it has {', '.join(known)}")

    def given_for(part: Any) -> dict[str, Any]:
        return {option: given[option] for option in _field_names(part) if option in given}

    views = replace(preset.views, **given_for(ViewOptions)).checked()
    tuning, cache_options = None, {}
    if preset.cache:
        checked = _cache_class(preset.cache)._Options
        cache_options = given_for(checked)
        checked(**cache_options)  # so that a bad value is reported before a model is loaded
    if preset.tuning is not None:
        from fastta.encoders import TuningOptions

        tuning = TuningOptions(**{**preset.tuning, **given_for(TuningOptions)})
        if tuning.lr == 0 and not tuning.pool:  # only the plain view would be read
            views = ViewOptions()
    return Method(name, views, tuning, cache_options, preset.warning)


def option_names(name: str) -> list[str]:
    """The options that the method called `name` accepts, sorted."""
    preset = _preset(name)
    names = _field_names(ViewOptions)
    if preset.cache:
        names |= _field_names(_cache_class(preset.cache)._Options)
    if preset.tuning is not None:
        from fastta.encoders import TuningOptions

        names |= _field_names(TuningOptions)
        if preset.tuning.get("loss") == "entropy":
            names -= {"loss", "fusion", "evidence", "strength", "logit_scale"}
    return sorted(names)


def _preset(name: str) -> Preset:
    if name == CUSTOM:
        return Preset()
    if name not in PRESETS:
        raise ValueError(f"there is no method {name!r}; there are {', '.join(METHOD_NAMES)}")
    return PRESETS[name]


def _cache_class(name: str) -> Any:
    return getattr(import_module("fastta.caches"), name)


def _field_names(options: Any) -> set[str]:
    return {option.name for option in fields(options)}
