"""The methods of one evaluation: ours, the baselines and the user's, once for each swept value."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

from fastta.methods.contract import Maker
from fastta.methods.factory import MethodSpec, choose_method, option_names, preset_of
from fastta.methods.registry import PRESETS
from fastta.models.views import ViewOptions

Methods = str | Maker | Iterable[str | Maker] | Mapping[str, str | Maker]


@dataclass(frozen=True)
class Contender:
    """A method under the name that the results give it, with the options that the user set."""

    name: str
    method: str | Maker
    options: Mapping[str, Any]

    @property
    def label(self) -> str:
        return " ".join([self.name, *(f"{k}={as_typed(v)}" for k, v in self.options.items())])

    def option_names(self) -> set[str]:
        return option_names(self.method)

    def without_tuning(self) -> "Contender":
        """What is left of this method where there are features but no images."""
        preset = preset_of(self.name)
        if preset.tuning is None:
            return self
        if preset.untuned is None:
            raise ValueError(f"{self.name} works on views, so it needs images, not a feature file")
        if unusable := set(self.options) - option_names(preset.untuned):
            raise ValueError(
                f"{self.name}'s option {min(unusable)!r} is for prompt tuning, which needs "
                "images, not a feature file"
            )
        return Contender(preset.untuned, preset.untuned, self.options)

    def configure(self, values: Mapping[str, Mapping[str, Any]], views: ViewOptions) -> MethodSpec:
        """The method on a data set with these published `values`, and `views` for caches."""
        preset = preset_of(self.name)
        options = {**values.get(preset.values_of or self.name, {}), **self.options}
        if preset.tuning is None and not preset.views and self.name != "zero-shot":
            own = {name: value for name, value in asdict(views).items() if name not in options}
            spec = choose_method(self.method, options)
            return replace(spec, name=self.name, views=replace(spec.views, **own))
        return choose_method(self.method, options)


def choose_contenders(methods: Methods, sweep: Mapping[str, Any]) -> list[Contender]:
    """Each method, for every combination of the swept values of the options that it has."""
    plain = _named(methods)
    grid = {name: _values_of(name, values) for name, values in sweep.items()}
    known = set().union(*(contender.option_names() for contender in plain))
    for name in grid.keys() - known:
        raise TypeError(
            f"no method here has an option {name!r}; they have {', '.join(sorted(known))}"
        )
    contenders = []
    for contender in plain:
        names = [name for name in grid if name in contender.option_names()]
        for values in itertools.product(*(grid[name] for name in names)):
            contenders.append(replace(contender, options=dict(zip(names, values, strict=True))))
    return contenders


def _named(methods: Methods) -> list[Contender]:
    if isinstance(methods, str):
        methods = [name.strip() for name in methods.split(",") if name.strip()]
    elif callable(methods):
        methods = [methods]
    pairs = methods.items() if isinstance(methods, Mapping) else [(None, m) for m in methods]
    contenders = [_contender(name, method) for name, method in pairs]
    names = [contender.name for contender in contenders]
    if not names:
        raise ValueError(f"no method was given: choose from {', '.join(PRESETS)}")
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two methods are called {name!r}")
    return contenders


def _contender(name: str | None, method: str | Maker) -> Contender:
    choose_method(method)  # which refuses what is no method
    if isinstance(method, str) and method in PRESETS:
        if name not in (None, method):
            raise ValueError(f"the built-in method {method!r} keeps its name, not {name!r}")
        return Contender(method, method, {})
    if callable(method):
        named = getattr(method, "func", method)  # a functools.partial has no name of its own
        name = name or getattr(named, "__qualname__", type(named).__name__).rpartition(">.")[2]
    if name in PRESETS:
        raise ValueError(f"{name!r} is the name of a built-in method: choose another")
    return Contender(name or str(method), method, {})


def _values_of(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | os.PathLike) or not isinstance(values, Iterable):
        return [values]
    listed = values.tolist() if hasattr(values, "tolist") else values
    if not (distinct := list({as_typed(value): value for value in listed}.values())):
        raise ValueError(f"the option {name!r} has an empty list of values")
    return distinct


def as_typed(value: Any) -> str:
    """A value as `--set` takes it."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, Real) else str(value)
