"""Readers for the ways in which labelled images lie on disk."""

import errno
import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fastta.core.labels import NO_CLASS
from fastta.io.classes import ClassList, class_key, read_classes
from fastta.io.classes.ids import as_id, id_order
from fastta.io.images import NO_CLASS_FOLDER, class_folders, find_images
from fastta.io.spreadsheet import read_text

CLASSNAMES = "classnames.txt"
SEVERITIES = range(1, 6)
SPLITS = {"train", "val", "valid", "validation", "test"}


@dataclass(frozen=True)
class ImageSet:
    """Images with their labels. With `pixels`, the first paths only name that array's rows."""

    classes: ClassList
    paths: list[str]
    labels: list[int]
    pixels: np.ndarray | None = None

    def image(self, row: int) -> Path | Image.Image:
        if self.pixels is None or row >= len(self.pixels):
            return Path(self.paths[row])
        return Image.fromarray(np.array(self.pixels[row]))

    def relabelled(self, classes: ClassList) -> "ImageSet":
        """The same images under another class list. Those of a class it lacks have no class."""
        indices = [NO_CLASS if i is None else i for i in self.classes.indices_in(classes)]
        labels = [label if label == NO_CLASS else indices[label] for label in self.labels]
        return ImageSet(classes, self.paths, labels, self.pixels)


def read_folder(root: Path, classes: ClassList | None = None) -> ImageSet:
    """A folder a class. Loose images, and folders that `classes` does not name, have no class."""
    paths = list(find_images([root]))
    if not paths:
        raise ValueError(f"{root} holds no images")
    folders = [path.relative_to(root).parts[:-1] for path in paths]
    names = list(dict.fromkeys(p[0] for p in folders if p and p[0] != NO_CLASS_FOLDER))
    if classes is None:
        if len(names) > 1 and SPLITS.issuperset(map(class_key, names)):
            advice = f"if they are splits, name one, such as {root / names[0]}"
            warnings.warn(f"{' and '.join(names)} are read as classes: {advice}", stacklevel=2)
        elif len(names) > 1 and min(len(parts) for parts in folders if parts) > 1:
            advice = "if those are the classes, name that folder"
            warnings.warn(f"{root / names[0]} holds only further folders: {advice}", stacklevel=2)
        classes = read_classes(names) if len(names) > 1 else ClassList.of(())
    indices = zip(names, classes.indices_of_folders(names), strict=True)
    label_of = {name: index for name, index in indices if index is not None}
    labels = [label_of.get(parts[0], NO_CLASS) if parts else NO_CLASS for parts in folders]
    unlisted = [name for name in names if name not in label_of]
    filled = {classes.names[index] for index in label_of.values()}
    empty = [name for name in classes.names if name not in filled]
    if unlisted and empty:  # either alone is usual, and both at once suggest a typo
        advice = f"and the class {empty[0]!r} has no folder: check their spelling"
        warnings.warn(f"{root / unlisted[0]} is of no listed class, {advice}", stacklevel=2)
    return ImageSet(classes, [str(path) for path in paths], labels)


def read_split(images: Path, split: Path) -> ImageSet:
    """The test rows of one of CoOp's split files: [path, label, class name]."""
    try:
        splits = json.loads(read_text(split))
        names = {int(label): str(name) for rows in splits.values() for _, label, name in rows}
        rows = [(images / path, int(label)) for path, label, _ in splits["test"]]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(
            f'{split} must map "test" to rows of [path, label, class name]: {error!r}'
        ) from None
    if sorted(names) != list(range(len(names))):
        raise ValueError(f"the labels in {split} must run from 0 with none left out")
    return _listed([names[label] for label in range(len(names))], rows)


def read_aircraft(images: Path, variants: Path, test: Path) -> ImageSet:
    """FGVC-Aircraft: a list of variants, and lines of "<image id> <variant>"."""
    names = _lines(variants)
    rows = []
    for image, variant in _pairs(test):
        if variant not in names:
            raise ValueError(f"{test} names the variant {variant!r}, which {variants} lacks")
        rows.append((images / f"{image}.jpg", names.index(variant)))
    return _listed(names, rows)


def read_wordnet_folders(images: Path, classnames: Path) -> ImageSet:
    """Folders named by WordNet id. The classes are those present: 200 for ImageNet-A and -R."""
    return read_id_folders(images, read_classnames(classnames))


def read_numbered_folders(images: Path, classnames: Path) -> ImageSet:
    """ImageNet-V2: folder 10 is the eleventh class, although it sorts before folder 2."""
    return read_id_folders(images, dict(enumerate(read_classnames(classnames).values())))


def read_classnames(path: Path) -> dict[str, str]:
    """CoOp's lines of "<WordNet id> <name>"."""
    return dict(_pairs(path))


def read_id_folders(root: Path, names: Mapping[str, str] | Mapping[int, str]) -> ImageSet:
    """The folders that are named for one of these ids, in the order of the ids."""
    by_id = {str(id_): name for id_, name in names.items()}
    folders = {
        path: id_ for path in class_folders(root) if (id_ := as_id(path.name) or path.name) in by_id
    }
    if not folders:
        raise FileNotFoundError(errno.ENOENT, "no class folders", str(root))
    ordered = sorted(folders, key=lambda path: id_order(folders[path]))
    rows: list[tuple[Path, int]] = []
    for label, folder in enumerate(ordered):
        found = list(find_images([folder]))
        if not found:
            raise FileNotFoundError(errno.ENOENT, "no images", str(folder))
        rows += [(path, label) for path in found]
    return _listed([by_id[folders[folder]] for folder in ordered], rows)


def read_corruption(array: Path, labels: Path, names: Sequence[str], severity: int) -> ImageSet:
    """CIFAR-C: the five severities lie one after another in one array."""
    pixels, classes = _array(array), _array(labels)
    if pixels.dtype != np.uint8 or pixels.ndim != 4 or len(pixels) % len(SEVERITIES):
        raise ValueError(f"{array} must hold the bytes of 5 × N images, not {pixels.shape}")
    if classes.shape != pixels.shape[:1] or not 0 <= classes.min() <= classes.max() < len(names):
        raise ValueError(f"{labels} must hold {len(pixels)} labels from 0 to {len(names) - 1}")
    count = len(pixels) // len(SEVERITIES)
    start, stop = (severity - 1) * count, severity * count
    paths = [f"{array}[{row}]" for row in range(start, stop)]
    return ImageSet(ClassList.of(names), paths, classes[start:stop].tolist(), pixels[start:stop])


def _listed(names: Sequence[str], rows: Sequence[tuple[Path, int]]) -> ImageSet:
    for path, _ in rows:
        path.stat()  # a benchmark with images missing would give a figure that compares with none
    paths = [str(path) for path, _ in rows]
    return ImageSet(ClassList.of(names), paths, [label for _, label in rows])


def _lines(path: Path) -> list[str]:
    return [" ".join(line.split()) for line in read_text(path).splitlines() if line.strip()]


def _pairs(path: Path) -> list[tuple[str, str]]:
    pairs = [line.partition(" ")[::2] for line in _lines(path)]
    for key, name in pairs:
        if not name:
            raise ValueError(f'{path} must have lines of "<id> <name>", but one is {key!r}')
    return pairs


def _array(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is damaged, or is not a NumPy array: {error}") from None
