"""What labelling and tagging a folder have in common, from the user's files to the result."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from typing import Any, Generic, TypeVar

from fastta.io.classes import ClassList, TemplateSource
from fastta.io.inputs import Images
from fastta.io.labels import WITHOUT_OWN, Labels, Photos, TagAnswers
from fastta.jobs.folder.reading import Part, Reading, listed
from fastta.jobs.setup import OnProgress, Setup, folder_setup
from fastta.jobs.taught.file import Taught
from fastta.jobs.taught.tags_file import TaughtTags
from fastta.jobs.team import ALONE, joined_team
from fastta.methods.prompts import resolve_templates
from fastta.state.records import StrPath

Result = TypeVar("Result")
Given = TypeVar("Given", Labels, TagAnswers)

_log = logging.getLogger(__name__)


class FolderJob(ABC, Generic[Result]):
    """What is to be done. It is read before any model, so that a mistake shows at once."""

    earlier: Taught | TaughtTags | None  # what other folders have taught

    def setup(self, **keywords: Any) -> Setup:
        """With the models that the keywords name, or else those of `earlier`, or the defaults."""
        return folder_setup(self.earlier.models if self.earlier else None, **keywords)

    def run(self, progress: OnProgress | None, *, distributed: bool, **keywords: Any) -> Result:
        """The `whole`, with the `setup` of these keywords."""
        with joined_team() if distributed else nullcontext(ALONE) as team:
            return self.whole(self.setup(**keywords, team=team), progress)

    def whole(self, setup: Setup, progress: OnProgress | None) -> Result:
        reading, result_of = self._plan(setup)
        return result_of(reading.whole(progress))

    def parts(self, setup: Setup, progress: OnProgress | None) -> Generator[Result, None, None]:
        """Results for ever more of the images, under the same indices, and last the `whole`."""
        reading, result_of = self._plan(setup)
        with closing(reading.parts(progress)) as parts:
            yield from map(result_of, parts)

    @abstractmethod
    def _plan(self, setup: Setup) -> tuple[Reading, Callable[[Part], Result]]:
        """How to read the images, and what to make of them."""


def as_paths(labels: StrPath | Sequence[StrPath]) -> list[StrPath]:
    return [labels] if isinstance(labels, str | os.PathLike) else list(labels)


def with_answers(
    images: Images,
    named: list[StrPath],
    read: Callable[[list[StrPath], Photos, ClassList, list[StrPath]], Given],
    names: ClassList,
    store: StrPath | bool,
    distributed: bool,
) -> tuple[Images, Given | None]:
    """The images as `listed` and, if they are paths, the answers in `named` and their own."""
    inputs = as_paths(images) if isinstance(images, str | os.PathLike) else []
    has_files = any(name != WITHOUT_OWN for name in named)
    images, photos = listed(images, store, always=distributed or has_files)
    if photos is None:
        if has_files:
            raise ValueError("a labels file needs images that are paths: use the result's teach")
        return images, None
    given = read(named, photos, names, inputs)
    for source in given.sources:
        _log.info(f"Using your answers in {source}")
    return images, given


def templates_for(
    templates: TemplateSource | None, earlier: Taught | TaughtTags | None
) -> tuple[str, ...]:
    return resolve_templates((templates or earlier.templates) if earlier else templates)
