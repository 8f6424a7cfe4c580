"""The libraries whose models can be used. To add one, add its folder and a line to the table.

A folder is named like the library's package, and has `load` and `adopt`, as in `protocols.Library`.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from typing import Any, NamedTuple, cast

from torch import nn

from fastta.models.location import Location
from fastta.models.protocols import Library


class Entry(NamedTuple):
    distribution: str  # its name for pip
    loads: Callable[[dict[str, Any] | None], bool]  # given a model's config.json, if it has one


# The first that loads a model gets it.
LIBRARIES = {
    "timm": Entry("timm", lambda config: "pretrained_cfg" in (config or {})),
    "transformers": Entry("transformers", lambda config: config is not None),
    "open_clip": Entry("open_clip_torch", lambda config: True),
}


def library_at(location: Location) -> Library:
    config = location.config()
    return _imported(next(name for name, entry in LIBRARIES.items() if entry.loads(config)))


def library_of(network: object) -> Library:
    """For a model that the caller has loaded."""
    for kind in type(network).__mro__ if isinstance(network, nn.Module) else ():
        if (package := kind.__module__.partition(".")[0]) in LIBRARIES:
            return _imported(package)
    raise TypeError(
        f"a model must be a name, a folder, or a model of {' or '.join(LIBRARIES)}, "
        f"not {type(network).__name__}"
    )


def library_versions() -> list[str]:
    """A new version may give other features."""
    return [version("torch"), *(version(entry.distribution) for entry in LIBRARIES.values())]


def _imported(name: str) -> Library:
    """Only now, since a library takes seconds to import."""
    return cast(Library, import_module(f"fastta.models.{name}"))
