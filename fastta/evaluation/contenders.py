"""The methods of one evaluation: ours, the baselines and the user's, once for each swept value."""

import inspect
import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from importlib import import_module
from typing import Any

from torch import Tensor

from fastta.caches import RtaCache
from fastta.caches.base import Cache
from fastta.methods.baselines import Dota, OnZeta
from fastta.methods.registry import METHOD_NAMES, Method, ViewOptions, choose_method, option_names

Maker = Callable[..., Any]
Methods = str | Maker | Iterable[str | Maker] | Mapping[str, str | Maker]

BASELINES: dict[str, Maker] = {"dota": Dota, "onzeta": OnZeta}
# RTA without views and tuning, which is all of it that can run on a feature file.
CACHE_ONLY = {"rta-cache": "rta", "rta-cache-paper": "rta-paper"}
NAMES = (*METHOD_NAMES, *CACHE_ONLY, *BASELINES)
_VIEW_OPTIONS = {option.name for option in fields(ViewOptions)}


@dataclass(frozen=True)
class Contender:
    """A method with the options that the user set. `maker` makes a cache that is not ours."""

    name: str
    options: Mapping[str, Any]
    maker: Maker | None = None

    @property
    def label(self) -> str:
        return " ".join([self.name, *(f"{k}={_typed(v)}" for k, v in self.options.items())])

    def option_names(self) -> set[str]:
        if self.maker is not None:
            return _VIEW_OPTIONS | _parameters(self.maker) - {"length"}
        if self.name in CACHE_ONLY:
            return _VIEW_OPTIONS | {option.name for option in fields(RtaCache._Options)}
        return set(option_names(self.name))

    def without_tuning(self) -> "Contender":
        """What is left of this method where there are features but no images."""
        if self.maker is None and self.name == "tpt":
            raise ValueError("tpt tunes prompts on views, so it needs images, not a feature file")
        names = {whole: part for part, whole in CACHE_ONLY.items()}
        if self.maker is not None or self.name not in names:
            return self
        part = replace(self, name=names[self.name])
        if unusable := set(self.options) - part.option_names():
            raise ValueError(
                f"{self.name}'s option {min(unusable)!r} is for prompt tuning, which needs "
                "images, not a feature file"
            )
        return part

    def configure(self, values: Mapping[str, Mapping[str, Any]], views: ViewOptions) -> Method:
        """The method on a data set with these published `values`, and `views` for caches."""
        name = CACHE_ONLY.get(self.name, self.name)
        options = {**values.get(name, {}), **self.options}
        if self.maker is not None:
            own = {key: options[key] for key in _parameters(self.maker) if key in options}
            method = Method(name, views, None, own, None)
        else:
            method = choose_method(name, options)
            if self.name == "zero-shot" or (method.tuning and self.name not in CACHE_ONLY):
                return method
        given = {key: value for key, value in options.items() if key in _VIEW_OPTIONS}
        return replace(method, views=replace(views, **given), tuning=None, warning=None)

    def make_cache(self, method: Method, text: Tensor, logit_scale: float, length: int) -> Any:
        """A new cache for a stream of `length` images, or None for a method that keeps none."""
        if self.maker is None:
            return method.make_cache(text, logit_scale)
        offered = {"logit_scale": logit_scale, "length": length}
        wanted = {name: offered[name] for name in offered.keys() & _parameters(self.maker)}
        cache = self.maker(text.clone(), **{**wanted, **method.cache_options})
        if not callable(getattr(cache, "step", None)):
            raise TypeError(f"{self.name} must make an object with a method step(features)")
        return cache


def describe_options(method: Method, cache: Any) -> dict[str, Any]:
    """Every option of a method as it ran, with the defaults of those that are ours."""
    options = {**asdict(method.views), **(vars(method.tuning) if method.tuning else {})}
    if isinstance(cache, Cache):
        return {**options, **cache.options, "backend": cache.backend}
    return {**options, **method.cache_options}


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
        raise ValueError(f"no method was given: choose from {', '.join(NAMES)}")
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two methods are called {name!r}")
    return contenders


def _contender(name: str | None, method: str | Maker) -> Contender:
    if callable(method):
        named = getattr(method, "func", method)  # a functools.partial has no name of its own
        name = name or getattr(named, "__qualname__", type(named).__name__).rpartition(">.")[2]
        if name in NAMES:
            raise ValueError(f"{name!r} is the name of a built-in method: choose another")
        return Contender(name, {}, method)
    if not isinstance(method, str):
        raise TypeError(f"a method is a name or a class, not {type(method).__name__}")
    if ":" in method:
        return _contender(name or method, _imported(method))
    if method not in NAMES:
        raise ValueError(f"there is no method {method!r}: use {', '.join(NAMES)} or module:Class")
    if name not in (None, method):
        raise ValueError(f"the built-in method {method!r} keeps its name, so it can't be {name!r}")
    return Contender(method, {}, BASELINES.get(method))


def _imported(spec: str) -> Maker:
    module, _, attributes = spec.partition(":")
    try:
        found: Any = import_module(module.removesuffix(".py"))
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"cannot import the method {spec}: {error}") from None
    if not callable(found):
        raise TypeError(f"{spec} must be a class, or a function of the text features")
    return found


def _parameters(maker: Maker) -> set[str]:
    """The keywords that `maker` takes after the text features."""
    later = list(inspect.signature(maker).parameters.values())[1:]
    return {p.name for p in later if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _values_of(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | os.PathLike) or not isinstance(values, Iterable):
        return [values]
    listed = values.tolist() if hasattr(values, "tolist") else values
    if not (distinct := list({_typed(value): value for value in listed}.values())):
        raise ValueError(f"the option {name!r} has an empty list of values")
    return distinct


def _typed(value: Any) -> str:
    """A value as `--set` takes it."""
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
