"""From a method's name or class, and its options, to the method."""

import reprlib
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from importlib import import_module
from typing import Any

from torch import Tensor

from fastta.methods.contract import REQUIRED, Contract, Maker, Method
from fastta.methods.own import contract_of
from fastta.methods.registry import PRESETS, Preset
from fastta.methods.tuning.step import TuningOptions
from fastta.models.views import ViewOptions

CUSTOM = "custom"  # the name of a method given as a callable
VIEW_OPTIONS = {option.name for option in fields(ViewOptions)}
_FILLED_IN = {"backend", "aux_dim", "logit_scale", "length"}
_PLAIN_TYPES = (bool, int, float, str, type(None))


@dataclass(frozen=True)
class MethodSpec:
    """A chosen method, with its options shared out among its views, its tuning and its maker."""

    name: str
    contract: Contract | None  # None where the prompts alone predict
    views: ViewOptions
    tuning: TuningOptions | None
    options: Mapping[str, Any]  # the maker's

    @property
    def sees_whole_set(self) -> bool:
        return self.contract is not None and self.contract.sees_whole_set

    def make(self, text: Tensor, logit_scale: float, **offers: Any) -> Method | None:
        """A new method, with the scale and those `offers` that its contract asks for."""
        if self.contract is None:
            return None
        maker, keywords = self.contract.make, self.contract.keywords
        given = self._arguments(logit_scale, offers)
        for name, default in keywords.items():
            if default is REQUIRED and name not in given:
                raise TypeError(f"{self.name} needs the option {name!r}")
        method = maker(text.clone(), **given)
        if "logit_scale" not in keywords and options_of(method).get("logit_scale") == 100:
            _warn_of_default_scale(logit_scale)
        return method

    def describe(self, method: Method | None) -> dict[str, Any]:
        """Every option as it ran, so that a record of it does not depend on the defaults."""
        keywords = self.contract.keywords if self.contract else {}
        defaults = {
            name: default
            for name, default in keywords.items()
            if name not in _FILLED_IN and type(default) in _PLAIN_TYPES
        }
        tuning = asdict(self.tuning) if self.tuning else {}
        return {**tuning, **defaults, **self.options, **options_of(method), **asdict(self.views)}

    def describe_run(
        self, method: Method | None, logit_scale: float, **offers: Any
    ) -> dict[str, Any]:
        """As `describe`, with what was filled in for this run and the defaults of other types."""
        keywords = self.contract.keywords if self.contract else {}
        defaults = {
            name: default if type(default) in _PLAIN_TYPES else reprlib.repr(default)
            for name, default in keywords.items()
        }
        options = defaults | self._arguments(logit_scale, offers) | self.describe(method)
        if self.contract is None and options.get("logit_scale") is None:
            options["logit_scale"] = logit_scale
        if backend := getattr(method, "backend", None):
            options["backend"] = backend
        return options

    def _arguments(self, logit_scale: float, offers: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords that the maker is called with."""
        if self.contract is None:
            return {}
        bound = getattr(self.contract.make, "keywords", {})  # by a partial
        wanted = self.contract.keywords.keys() - bound
        offers = {"logit_scale": logit_scale, **offers}
        given = {k: v for k, v in offers.items() if k in wanted and v not in (None, "auto")}
        return given | dict(self.options)


def choose_method(method: str | Maker, options: Mapping[str, Any] | None = None) -> MethodSpec:
    """An option that several of the method's parts have goes to each."""
    (name, preset, contract), given = _found(method), dict(options or {})
    for option in given.keys() - option_names(method):
        raise _unknown_option(option, name, option_names(method))

    def given_for(names: Any) -> dict[str, Any]:
        return {option: value for option, value in given.items() if option in names}

    views = ViewOptions(**{**preset.views, **given_for(VIEW_OPTIONS)})
    own = given_for(contract.keywords) if contract else {}
    if contract and contract.check:
        contract.check(**{option: value for option, value in own.items() if option != "backend"})
    tuning = None
    if preset.tuning is not None:
        tuning = TuningOptions(**{**preset.tuning, **given_for(preset.adjustable)})
        if tuning.lr == 0 and not tuning.pool:  # only the plain view would be read
            views = ViewOptions()
    return MethodSpec(name, contract, views, tuning, own)


def option_names(method: str | Maker) -> set[str]:
    name, preset, contract = _found(method)
    # A user's own method may mean anything by "backend".
    ours = {"aux_dim", "backend"} if name in PRESETS else {"aux_dim"}
    return VIEW_OPTIONS | set(contract.keywords if contract else ()) - ours | set(preset.adjustable)


def options_of(method: object) -> Mapping[str, Any]:
    """The options that a method reports."""
    options = getattr(method, "options", None)
    return options if isinstance(options, Mapping) else {}


def preset_of(name: str) -> Preset:
    return PRESETS.get(name, Preset(None))


def _found(method: str | Maker) -> tuple[str, Preset, Contract | None]:
    if callable(method):
        return CUSTOM, Preset(None), contract_of(method)
    if not isinstance(method, str):
        raise TypeError(f"a method is a name or a class, not {type(method).__name__}")
    if ":" in method:
        if not callable(maker := _imported(method)):
            raise TypeError(f"{method} must be a class, or a function of the text features")
        return method, Preset(None), contract_of(maker)
    if method not in PRESETS:
        raise ValueError(
            f"there is no method {method!r}: use {', '.join(PRESETS)} or module:Class, "
            f"not {method!r}"
        )
    preset = PRESETS[method]
    contract = _imported(f"fastta.methods.{preset.contract}") if preset.contract else None
    return method, preset, contract


def _imported(path: str) -> Any:
    module, _, attributes = path.partition(":")
    try:
        found: Any = import_module(module.removesuffix(".py"))
        for attribute in attributes.split("."):
            found = getattr(found, attribute)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(f"cannot import the method {path}: {error}") from None
    return found


def _unknown_option(option: str, name: str, known: set[str]) -> TypeError:
    message = f"{name} has no option {option!r}; it has {', '.join(sorted(known))}"
    if owner := next((other for other in PRESETS if option in option_names(other)), None):
        message += f'. For {owner}\'s option, add method="{owner}" or --method {owner}'
    return TypeError(message)


def _warn_of_default_scale(logit_scale: float) -> None:
    if abs(logit_scale - 100) > 1:
        warnings.warn(
            f"this method runs at a logit scale of 100, and the model's is {logit_scale:.4g}: "
            "let its maker take the keyword logit_scale, and pass that on",
            stacklevel=3,
        )
