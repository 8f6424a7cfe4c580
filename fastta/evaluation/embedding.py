"""Feature files from images, with the encoding shared among the processes of torchrun."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as distributed

from fastta.evaluation.datasets import Source
from fastta.evaluation.extraction import Extraction, Workshop
from fastta.evaluation.layouts import ImageSet
from fastta.methods.registry import ViewOptions
from fastta.sources.features import NO_CLASS, Features

# The processes meet only at the end of a data set, and one may have found its share in the store.
PATIENCE = timedelta(days=2)


@dataclass(frozen=True)
class Team:
    """This process's place among those that share the work."""

    rank: int = 0
    size: int = 1

    def gather(self, own: Any) -> list[Any]:
        """What every process offers, in order of rank, for the first. The others get nothing."""
        if self.size == 1:
            return [own]
        offers = [None] * self.size if self.rank == 0 else None
        distributed.gather_object(own, offers, dst=0)
        return offers or []


@contextmanager
def joined_team() -> Iterator[Team]:
    """The processes that torchrun started, or this one alone."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Team()
        return
    # Features travel as CPU tensors, so gloo serves whatever device encodes them.
    distributed.init_process_group("gloo", timeout=PATIENCE)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def own_device(asked: str | None) -> str | None:
    """Under torchrun each process of a host takes its own GPU, unless one is named."""
    if asked in (None, "cuda") and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        index = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
        torch.cuda.set_device(index)  # or pinning memory would open a context on GPU 0 too
        return f"cuda:{index}"
    return asked


def choose_views(source: Source, count: int | None, augmix: bool | None) -> ViewOptions:
    """The source's own views, with what the user changed, or an error if it can't be embedded."""
    if not isinstance(source.content, ImageSet):
        raise ValueError(f"{source.place} holds features already, not images")
    own = source.views
    views = ViewOptions(count or own.views, own.augmix if augmix is None else augmix)
    if views.views == 1:
        return ViewOptions()
    if not source.content.classes.names:
        raise ValueError("views are pooled by confidence, which needs classes: give --classes")
    return views


def embed(
    source: Source, workshop: Workshop, templates: Sequence[str], views: ViewOptions, team: Team
) -> Features | None:
    """The features of a source's readable images, for the first process, and None for others."""
    images = source.content
    assert isinstance(images, ImageSet)
    job = [workshop.origin["encoder"], workshop.origin["precision"], asdict(views), templates]
    _check_agreement(team, [*job, images.classes.names, images.labels, _file_names(images)])

    extraction = Extraction(workshop, images, templates, source.name)
    columns = {"image": ViewOptions(), "pooled": views} if views.views > 1 else {"image": views}
    rows = list(range(team.rank, len(images.paths), team.size))
    found = {name: extraction.extract(rows, each, [None])[0] for name, each in columns.items()}
    rows = [row for row in rows if row not in extraction.errors]
    own = {
        name: torch.stack([results[row]["feature"] for row in rows]) if rows else torch.empty(0)
        for name, results in found.items()
    }
    shards = team.gather((rows, own, extraction.errors))
    if team.rank:
        return None

    rows_in_order, places = torch.tensor([r for rows, _, _ in shards for r in rows]).sort()
    errors = dict(sorted(item for _, _, errors in shards for item in errors.items()))
    if not len(places):
        raise ValueError(f"none of the images in {source.place} could be read: {errors[0]}")
    labels = torch.tensor(images.labels)[rows_in_order]
    has_classes = bool(images.classes.names)
    return Features(
        **{name: torch.cat([shard[name] for _, shard, _ in shards])[places] for name in columns},
        label=labels if (labels != NO_CLASS).any() else None,
        text=extraction.text(None).cpu() if has_classes else None,
        classes=list(images.classes.names) if has_classes else None,
        logit_scale=workshop.encoder.logit_scale,
        paths=[images.paths[row] for row in rows_in_order.tolist()],
        origin={
            **workshop.origin,
            "templates": list(templates),
            "views": asdict(views),
            "benchmark": source.benchmark,
            "official": source.official,
            "unreadable": {images.paths[row]: error for row, error in errors.items()},
        },
    )


def _file_names(images: ImageSet) -> list[str]:
    """Without their folders, which may be mounted elsewhere on each host."""
    return [os.path.basename(path) for path in images.paths]


def _check_agreement(team: Team, job: list[Any]) -> None:
    digests = team.gather(hashlib.sha256(json.dumps(job).encode()).hexdigest())
    if others := [str(rank) for rank, digest in enumerate(digests) if digest != digests[0]]:
        raise ValueError(
            f"process {', '.join(others)} has other images, weights or settings than process 0"
        )
