"""What `name=PATH` means, where PATH is any of the folders around a data set's images."""

from pathlib import Path

from fastta.evaluation.benchmarks import Benchmark
from fastta.evaluation.layouts import (
    CLASSNAMES,
    ImageSet,
    read_classnames,
    read_folder,
    read_id_folders,
    read_numbered_folders,
)
from fastta.io.classes import ClassList
from fastta.io.classes.ids import WORDNET_ID
from fastta.io.images import class_folders
from fastta.methods.prompts import resolve_classes


def whole_set_in(benchmark: Benchmark, path: Path) -> Path | None:
    """The folder that holds all of the data set's files: `path`, or the usual one within it."""
    for folder in (path / benchmark.folder, path):
        if all((folder / entry).exists() for entry in benchmark.entries):
            return folder
    return None


def read_class_folders(benchmark: Benchmark, path: Path, classes: ClassList | None) -> ImageSet:
    """The folders of classes at or under `path`, with names for ImageNet's ids."""
    images = _images_under(benchmark, path)
    folders = [folder.name for folder in class_folders(images)]
    is_numbered = benchmark.reader is read_numbered_folders and any(map(str.isdecimal, folders))
    has_ids = is_numbered or any(map(WORDNET_ID.fullmatch, folders))
    is_named = classes and any(index is not None for index in classes.indices_of_folders(folders))
    if CLASSNAMES not in benchmark.entries or not has_ids or is_named:
        return read_folder(images, classes)
    names = _imagenet_names(images)
    found = read_id_folders(images, dict(enumerate(names.values())) if is_numbered else names)
    return found if classes is None else found.relabelled(classes)


def _images_under(benchmark: Benchmark, path: Path) -> Path:
    """`path`, unless the rest of the usual way to the folders of classes leads on from it."""
    way = Path(benchmark.folder, next(iter(benchmark.entries))).parts
    for start in range(len(way)):
        images = path.joinpath(*way[start:])
        if images.is_dir() and len(class_folders(images)) > 1:
            return images
    return path


def _imagenet_names(images: Path) -> dict[str, str]:
    """By WordNet id, in ImageNet's order: from CoOp's file nearby, or else the built-in names."""
    for folder in (images, *images.absolute().parents[:2]):
        if (folder / CLASSNAMES).is_file():
            return read_classnames(folder / CLASSNAMES)
    from timm.data import ImageNetInfo  # slow to import

    return dict(zip(ImageNetInfo().label_names(), resolve_classes("imagenet").names, strict=True))
