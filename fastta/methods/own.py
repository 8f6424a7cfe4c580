"""The contract of a user's own method, which is a plain class, as docs/research.md describes."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastta.methods.contract import REQUIRED, Can, Contract, Maker, declare

_BY_MEMBER = {
    "teach": Can.TEACH,
    "set_classes": Can.SET_CLASSES,
    "reset": Can.RESET,
    "stats": Can.COUNT,
    "positions": Can.SHOW_ENTRIES,
    "uncertainty": Can.GIVE_UNCERTAINTY,
}
_BY_KEYWORD_OF_STEP = {
    "update": Can.ONLY_READ,
    "**": Can.ONLY_READ,
    "aux": Can.USE_AUX,
    "cosines": Can.USE_TUNED_COSINES,
}


def contract_of(maker: Maker) -> Contract:
    function = getattr(maker, "func", maker)  # of a functools.partial
    owner = getattr(function, "__self__", function)  # of a class method
    constructor = getattr(function, "__func__", getattr(owner, "__init__", None))
    is_ours = getattr(constructor, "__module__", "").startswith("fastta.")
    if is_ours and hasattr(owner, "_Options"):  # a cache, which takes `**options`
        return replace(declare(maker, owner._Options, Can.NOTHING, backend="auto"), can=None)
    keywords = {name: value for name, value in _keywords_of(maker).items() if name != "**"}
    whole_set = bool(getattr(function, "sees_whole_set", False))
    return Contract(maker, keywords, None, sees_whole_set=whole_set)


def abilities_of(method: Any) -> Can:
    def has(member: str) -> bool:
        return callable(getattr(method, member, None))

    if not has("step"):
        raise TypeError(
            f"a method's maker must make an object with a method step(features), "
            f"and a {type(method).__name__} has no step method"
        )
    keywords = _keywords_of(method.step)
    offered = [ability for name, ability in _BY_KEYWORD_OF_STEP.items() if name in keywords]
    offered += [ability for name, ability in _BY_MEMBER.items() if has(name)]
    if has("teach") and "aux" in _keywords_of(method.teach):
        offered.append(Can.TEACH_WITH_AUX)
    if has("state_dict") and has("load_state_dict"):
        offered.append(Can.SAVE)
    if isinstance(getattr(type(method), "min_similarity", None), property):
        offered.append(Can.REJECT)
    return Can(sum({ability.value for ability in offered}))


def _keywords_of(function: Callable[..., Any]) -> dict[str, Any]:
    """What `function` takes by name after its first argument, with "**" for any other names."""
    later = list(inspect.signature(function).parameters.values())[1:]
    return {
        "**" if p.kind is p.VAR_KEYWORD else p.name: REQUIRED if p.default is p.empty else p.default
        for p in later
        if p.kind not in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL)
    }
