"""From what the user names (folders, feature files, data sets, suites) to checked data."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from fastta.core.labels import NO_CLASS
from fastta.evaluation.benchmarks import BENCHMARKS, SUITES, Benchmark, find_benchmark
from fastta.evaluation.layouts import ImageSet, read_folder
from fastta.evaluation.named_folders import read_class_folders, whole_set_in
from fastta.evaluation.outcomes import MEAN
from fastta.io.classes import ClassList, ClassSource, TemplateSource
from fastta.io.features import FEATURE_SUFFIXES, Features, NotFeatures, features_from, read_features
from fastta.io.images import find_images
from fastta.methods.prompts import resolve_classes, resolve_templates
from fastta.models.views import ViewOptions
from fastta.state.records import StrPath

Item = StrPath | Mapping[str, Any]
Data = Item | Iterable[Item]


@dataclass(frozen=True)
class Source:
    """One data set: images, or features made earlier."""

    name: str
    place: str
    content: ImageSet | Features
    benchmark: str | None = None  # whose templates and values apply
    official: bool = False  # whether this is that benchmark's own test set, whole

    @property
    def settings(self) -> Benchmark | None:
        return None if self.benchmark is None else find_benchmark(self.benchmark)

    @property
    def views(self) -> ViewOptions:
        """What is pooled before a cache unless the user says otherwise."""
        if isinstance(self.content, Features):
            return ViewOptions(**self.content.origin.get("views", {}))
        count = self.settings.views if self.settings else 1
        return ViewOptions(views=count, augmix=count > 1)

    def templates(self, given: TemplateSource | None) -> tuple[str, ...]:
        return resolve_templates(self.settings.templates if self.settings and not given else given)

    def check_labels(self, *, mixed: bool) -> None:
        """Refuse data that can't be evaluated, and warn of images that no stream would use."""
        content = self.content
        if isinstance(content, ImageSet):
            labels = content.labels
            if not content.classes.names:
                raise ValueError(f"{self.place} must hold a folder for each of at least 2 classes")
        elif content.label is None or content.text is None:
            lacking = "label" if content.label is None else "text"
            raise ValueError(f"{self.place} has no `{lacking}`, which an evaluation needs")
        else:
            labels = content.label.tolist()
        strangers = labels.count(NO_CLASS)
        if strangers == len(labels):
            raise ValueError(f"no image in {self.place} belongs to one of the classes")
        if mixed and not strangers:
            raise ValueError(f"{self.place} has no images of no class to mix in: give --mix-in")
        if strangers and not mixed:
            message = f'{strangers} images of no class, which only the stream "mixed" uses'
            warnings.warn(f"{self.place} has {message}", stacklevel=3)


def find_sources(
    data: Data, root: StrPath | None, severity: int, classes: ClassSource | ClassList | None
) -> list[Source]:
    """Read every listing now, so that a missing file shows before hours of encoding."""
    items = [data] if isinstance(data, str | os.PathLike | Mapping) else list(data)
    listed = None if classes is None else resolve_classes(classes)
    sources = [source for item in items for source in _sources(item, root, severity, listed)]
    if not sources:
        raise ValueError("no data was given: name a folder, a feature file, a data set or a suite")
    taken = {MEAN}
    for index, source in enumerate(sources):
        names = (f"{source.name} ({n})" if n > 1 else source.name for n in range(1, len(taken) + 2))
        sources[index] = replace(source, name=next(name for name in names if name not in taken))
        taken.add(sources[index].name)
    return sources


def mixed_with(source: Source, strangers: Iterable[Source]) -> Source:
    """`source`, followed by the images of `strangers` as images of no class."""
    content = source.content
    for stranger in strangers:
        other = stranger.content
        if isinstance(content, ImageSet) and isinstance(other, ImageSet) and other.pixels is None:
            labels = content.labels + [NO_CLASS] * len(other.paths)
            content = replace(content, paths=content.paths + other.paths, labels=labels)
        elif isinstance(content, Features) and isinstance(other, Features):
            content = _joined(
                content, other, f"{stranger.place} can't be mixed into {source.place}"
            )
        else:
            raise ValueError(
                f"{stranger.place} can't be mixed into {source.place}: "
                "mix image files into images, and features into features"
            )
    return replace(source, content=content)


def _joined(ours: Features, other: Features, refusal: str) -> Features:
    if not ours.has_model_of(other):
        raise ValueError(f"{refusal}: their features come from different models")
    if ours.pooled is not None:
        raise ValueError(f"{refusal}: views are pooled by the class list, so use the images")
    no_class = torch.full((len(other.image),), NO_CLASS)
    label = None if ours.label is None else torch.cat([ours.label, no_class])
    aux = None
    if ours.aux is not None:
        if other.aux is None or other.aux.shape[1] != ours.aux.shape[1]:
            raise ValueError(f"{refusal}: it lacks the same aux features")
        aux = torch.cat([ours.aux, other.aux])
    return replace(
        ours, image=torch.cat([ours.image, other.image]), aux=aux, label=label, paths=None
    )


def _sources(
    item: Item, root: StrPath | None, severity: int, classes: ClassList | None
) -> Iterator[Source]:
    if isinstance(item, Mapping):
        yield Source("features", "memory", features_from(item))
    elif not isinstance(item, str | os.PathLike):
        raise TypeError(f"data is a path, a name or a mapping of arrays, not {type(item).__name__}")
    elif isinstance(item, str) and root is not None and (item in SUITES or item in BENCHMARKS):
        for name in SUITES.get(item, [item]):
            benchmark = find_benchmark(name, severity)
            yield _benchmark(name, benchmark, Path(root).expanduser() / benchmark.folder, classes)
    elif os.path.exists(item):
        yield from _at(Path(item), classes)
    else:
        name, equals, path = os.fspath(item).partition("=")
        if not equals:
            raise _not_found(name)
        if name not in BENCHMARKS:
            raise ValueError(f"{item} does not exist, and {name!r} is not a data set's name")
        if not os.path.exists(path := os.path.expanduser(path)):
            raise _not_found(path)
        benchmark = find_benchmark(name, severity)
        if folder := whole_set_in(benchmark, Path(path)):
            yield replace(_benchmark(name, benchmark, folder, classes), name=_name_of(Path(path)))
            return
        for source in _at(Path(path), classes, partial(read_class_folders, benchmark)):
            official = source.official and source.benchmark == name
            yield replace(source, benchmark=name, official=official)


def _not_found(name: str) -> Exception:
    if name in SUITES or name in BENCHMARKS:
        return ValueError(f"{name} needs --root, the folder that holds the data sets")
    known = [*SUITES, *SUITES["cross-dataset"], *SUITES["ood"]]
    hint = "" if os.path.splitext(name)[1] else f", and is none of {', '.join(known)}"
    return FileNotFoundError(f"{name} does not exist{hint}")


def _benchmark(name: str, benchmark: Benchmark, folder: Path, classes: ClassList | None) -> Source:
    images = benchmark.read(folder)
    whole = classes is None and len(images.classes.names) == benchmark.class_count
    images = images if classes is None else images.relabelled(classes)
    return Source(name, str(folder), images, name, whole)


def _at(
    path: Path,
    classes: ClassList | None,
    read_images: Callable[[Path, ClassList | None], ImageSet] = read_folder,
) -> Iterator[Source]:
    if not path.is_dir():
        yield _feature_file(path)
        return
    files = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in FEATURE_SUFFIXES and not file.name.startswith(".")
    ]
    if not files or any(find_images([path])):
        yield Source(_name_of(path), str(path), read_images(path, classes))
        return
    for file in files:
        try:
            yield _feature_file(file)
        except NotFeatures as error:
            warnings.warn(f"passing over a file: {error}", stacklevel=2)


def _name_of(folder: Path) -> str:
    return Path(os.path.abspath(folder)).name


def _feature_file(path: Path) -> Source:
    features = read_features(path)
    benchmark, official = features.origin.get("benchmark"), bool(features.origin.get("official"))
    name = benchmark if benchmark and official else path.stem
    return Source(name, str(path), features, benchmark, official)
