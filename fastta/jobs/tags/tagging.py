"""`fastta.tag`: each of a set's images gets the tags that apply, by cutoffs found from the set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import torch
from torch import Tensor

from fastta.io.classes import ClassList, ClassSource, TemplateSource, read_tags
from fastta.io.inputs import Images
from fastta.io.labels import Photos, TagAnswers, read_tag_answers
from fastta.jobs import defaults
from fastta.jobs.folder.job import FolderJob, as_paths, templates_for, with_answers
from fastta.jobs.folder.reading import Part, Reading
from fastta.jobs.folder.stored_search import stored_search
from fastta.jobs.setup import OnProgress, Setup, without_defaults
from fastta.jobs.tags.tagged import Tagged
from fastta.jobs.taught.tags_file import TaughtTags, load_taught_tags
from fastta.methods.prompts import Prompts
from fastta.methods.tags.background import BACKGROUND_WORDS
from fastta.methods.tags.collection import TagCollection
from fastta.models.encoded import selected
from fastta.models.encoder import DEFAULT_TEMPLATES, ModelSource
from fastta.state.records import StrPath


def tag(
    images: Images,
    tags: ClassSource | None = None,
    *,
    labels: StrPath | Sequence[StrPath] = (),
    start_from: StrPath | None = None,
    model: ModelSource | None = None,
    pretrained: StrPath | None = None,
    aux_model: ModelSource | None = defaults.AUX_MODEL,
    templates: TemplateSource | None = None,
    device: torch.device | str | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
    workers: int | None = None,
    store: StrPath | bool = True,
    progress: OnProgress | None = None,
    distributed: bool = False,
) -> Tagged:
    """Give each image of a folder, or of any other set, those of `tags` that apply to it.

    `labels` is a table of your own answers, or several. Those that `fastta review --tags` keeps
    for the images count too, unless `labels` is or holds "none".

    `start_from` is a file from `save`. It gives the tags, the models and all answers so far.
    The other arguments are those of `fastta.label`.
    """
    named, earlier = as_paths(labels), load_taught_tags(start_from)
    tag_list = tags_for(tags, earlier)
    images, given = with_answers(images, named, read_tag_answers, tag_list, store, distributed)
    folder = TagFolder.read(images, tag_list, templates, given, earlier)
    models = without_defaults(
        model=model,
        pretrained=pretrained,
        aux_model=aux_model,
        device=device,
        precision=precision,
        batch_size=batch_size,
        workers=workers,
        store=store,
    )
    return folder.run(progress, distributed=distributed, **models)


def tags_for(tags: ClassSource | None, earlier: TaughtTags | None) -> ClassList:
    if tags is not None:
        return read_tags(tags)
    if earlier is None:
        raise ValueError("give the tags, such as dog,beach,sunset")
    return earlier.tags


@dataclass(frozen=True)
class TagFolder(FolderJob[Tagged]):
    images: Images
    tags: ClassList
    templates: tuple[str, ...]
    given: TagAnswers | None  # the user's own
    earlier: TaughtTags | None

    @classmethod
    def read(
        cls,
        images: Images,
        tags: ClassList,
        templates: TemplateSource | None,
        given: TagAnswers | None = None,
        earlier: TaughtTags | None = None,
    ) -> "TagFolder":
        return cls(images, tags, templates_for(templates, earlier), given, earlier)

    def answered(self) -> list[tuple[str, str]]:
        """The photo's hash and the tag's name, of each answer here or in `earlier`."""
        given = self.given or TagAnswers(Photos([]), self.tags)
        here = [
            (given.photos.hash(photo), name)
            for name, answers in zip(self.tags.names, given.answers, strict=True)
            for photo, answer in answers.items()
            if answer.present is not None
        ]
        return here + (self.earlier.answered_among(self.tags) if self.earlier else [])

    def _plan(self, setup: Setup) -> tuple[Reading, Callable[[Part], Tagged]]:
        setup.team.check_agreement([self.tags.names])
        prompts = setup.prompts(self.tags, self.templates)
        # Never in the user's templates, so that the store serves them to every later run.
        background = setup.prompts(ClassList.of(BACKGROUND_WORDS), DEFAULT_TEMPLATES).text
        photos, answers = (self.given.photos, self.given.answers) if self.given else (None, [])
        reading = Reading(setup, self.images, photos, regions=True, answered=chain(*answers))
        return reading, partial(self._tagged, setup, prompts, background)

    def _tagged(self, setup: Setup, prompts: Prompts, background: Tensor, part: Part) -> Tagged:
        encoded = selected(part.encoded, range(len(part.encoded)), setup.main.device)
        earlier = self.earlier and self.earlier.as_seen_in(encoded)
        collection = TagCollection(
            encoded.features,
            prompts.text,
            aux=encoded.aux,
            regions=encoded.regions,
            background=background,
            logit_scale=setup.main.logit_scale,
            logit_bias=setup.main.logit_bias,
            _search=partial(stored_search, setup.store),
            _remembered=earlier.remembered_among(self.tags) if earlier else None,
        )
        given = self.given or TagAnswers(part.photos, self.tags)
        return Tagged(collection, part, prompts, setup, given, self.earlier)
