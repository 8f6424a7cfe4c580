"""Where a named model lies, what its config says, and whether it has changed.

The libraries take seconds to import, so this asks them as little as it can.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

DEFAULT_WEIGHTS = "openai"
RANDOM_WEIGHTS = "random"
LOCAL, HUB = "local-dir:", "hf-hub:"
OPEN_CLIP_CONFIG, CONFIG = "open_clip_config.json", "config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


class Fingerprint(NamedTuple):
    """Values that change whenever the model's files do, and that take no time to find."""

    model: str
    pretrained: str
    files: dict[str, list[int]]  # none before a download, or for a tag of open_clip


@dataclass(frozen=True)
class Location:
    """A model as the user named it, with paths that hold from any working directory."""

    model: str
    pretrained: str

    @classmethod
    def of(cls, model: str, pretrained: str) -> "Location":
        folder = os.path.expanduser(model.removeprefix(LOCAL))
        if any(os.path.isfile(f"{folder}/{name}") for name in (OPEN_CLIP_CONFIG, CONFIG)):
            model = LOCAL + os.path.abspath(folder)
        if os.path.isfile(checkpoint := os.path.expanduser(pretrained)):
            pretrained = os.path.abspath(checkpoint)
        return cls(model, pretrained)

    @property
    def name(self) -> str:
        """The folder, or the name on the hub."""
        return self.model.removeprefix(LOCAL).removeprefix(HUB)

    @property
    def has_own_weights(self) -> bool:
        return self.model.startswith((LOCAL, HUB)) or self._is_hub_name()

    def config(self) -> dict[str, Any] | None:
        """Its config.json, which is downloaded if need be. open_clip's models have none."""
        config = None
        if self.model.startswith(LOCAL):
            if not Path(self.name, OPEN_CLIP_CONFIG).exists() and Path(self.name, CONFIG).exists():
                config = Path(self.name, CONFIG)
        elif self._is_hub_name():
            config = _cached(self.name, CONFIG) or _download_config(self.name)
        if config is None:
            return None
        if self.pretrained != DEFAULT_WEIGHTS:
            raise self.needless_weights()
        try:
            return dict(json.loads(config.read_bytes()))
        except (ValueError, TypeError) as error:
            raise ValueError(f"could not load {self.name}: {CONFIG} is damaged: {error}") from None

    def fingerprint(self) -> Fingerprint:
        files = [Path(self.pretrained)]
        if self.model.startswith(LOCAL):
            files += sorted(Path(self.name).glob("*"))
        elif _HUB_NAME.fullmatch(self.name):
            config = _cached(self.name, CONFIG) or _cached(self.name, OPEN_CLIP_CONFIG)
            files += sorted(config.parent.iterdir()) if config else []
        statuses = {str(file): file.stat() for file in files if file.is_file()}
        changes = {name: [s.st_size, s.st_mtime_ns, s.st_ctime_ns] for name, s in statuses.items()}
        return Fingerprint(self.model, self.pretrained, changes)

    def needless_weights(self) -> ValueError:
        return ValueError(
            f"{self.model} has weights of its own: leave out pretrained={self.pretrained!r}"
        )

    def _is_hub_name(self) -> bool:
        if not _HUB_NAME.fullmatch(self.model) or os.path.isdir(self.model):
            return False
        if _cached(self.model, CONFIG):
            return True
        return built_in_name(self.model) is None  # as OpenAI's "ViT-B/16" is


def built_in_name(model: str) -> str | None:
    """The name under which open_clip lists this model, if it does."""
    import open_clip

    # OpenAI writes ViT-L/14@336px for open_clip's ViT-L-14-336.
    spelled = model.lower().replace("/", "-").replace("@", "-").removesuffix("px")
    return next((name for name in open_clip.list_models() if name.lower() == spelled), None)


def could_not_download(name: str) -> OSError:
    return OSError(
        f"could not download {name}: check the name and the network, or copy the model's files "
        f"into a folder and use --model {LOCAL}FOLDER"
    )


@contextmanager
def explained(location: Location) -> Iterator[None]:
    """Tell a download that failed from a model that can't be used."""
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    try:
        yield
    except Exception as error:  # the libraries, the hub and the weights' readers share no base
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, HfHubHTTPError | LocalEntryNotFoundError | ConnectionError):
                raise could_not_download(location.name) from error
            cause = cause.__cause__
        reason = " ".join(str(error).split())[:300]
        raise ValueError(f"could not load {location.name}: {reason}") from error


def _cached(name: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, file)
    return Path(found) if isinstance(found, str) else None


def _download_config(name: str) -> Path | None:
    """None if the hub has the model but no such file, as with open_clip's."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, CONFIG))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.RepositoryNotFoundError:
        raise ValueError(
            f"there is no model {name!r}: it is no folder, and the Hugging Face hub has none of "
            "that name that is open to you"
        ) from None
    except Exception as error:  # the hub's errors and its HTTP client's share no base
        raise could_not_download(name) from error
