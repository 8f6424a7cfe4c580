"""`--examples`: teaching a Classifier what is new in a folder of class folders."""

import warnings
from collections import Counter
from pathlib import Path

from fastta.core.words import counted, some_of
from fastta.io.classes import ClassList, class_key
from fastta.io.images import class_folders, find_images, image_key
from fastta.jobs.stream.classifier import Classifier
from fastta.jobs.stream.state_file import Progress
from fastta.methods.cache.base import Cache
from fastta.methods.gaussian.cache import GaussianCache

Found = dict[tuple[str, str], Path]  # by the keys of the class and of the image


def find_examples(root: Path, classifier: Classifier, given: ClassList | None) -> Found:
    """`given` may know a folder by an id, and a server may have classes that it lacks."""
    folders, current = class_folders(root), ClassList.of(classifier.classes)
    labels: dict[Path, str] = {}
    listed = current.indices_by_key()
    for classes in filter(None, (current, given)):
        indices = classes.indices_of_folders(folder.name for folder in folders)
        for folder, index in zip(folders, indices, strict=True):
            if index is not None and (label := class_key(classes.names[index])) in listed:
                labels[folder] = label
    if strangers := [folder.name for folder in folders if folder not in labels]:
        warnings.warn(
            f"passing over examples of no listed class: {some_of(strangers)}", stacklevel=1
        )
    return {
        (label, image_key(image)): image
        for folder, label in labels.items()
        for image in find_images([folder])
    }


def teach_examples(found: Found, classifier: Classifier, progress: Progress) -> str | None:
    """Teach those that are new or have moved, and say so. Others keep any label given since."""
    uses = Counter(key for _, key in found)
    if twice := [str(image) for (_, key), image in found.items() if uses[key] > 1]:
        warnings.warn(
            f"passing over examples that lie under more than one class: {some_of(twice)}",
            stacklevel=1,
        )
    taught = {(label, key) for label, keys in progress.taught.items() for key in keys}
    if progress.only_summed:  # those that still have their label can now be kept one by one
        labels = classifier._memory.labelled.items()
        taught -= {(class_key(classifier.classes[index]), key) for key, index in labels}
    new = {
        pair: image for pair, image in found.items() if uses[pair[1]] == 1 and pair not in taught
    }
    progress.only_summed = False
    if not new:
        return None

    classifier.teach(list(new.values()), [label for label, _ in new])
    keys = {key for _, key in new}
    for earlier in progress.taught.values():
        earlier[:] = [key for key in earlier if key not in keys]
    for label, key in new:
        progress.taught.setdefault(label, []).append(key)
    classes = counted(len({label for label, _ in new}), "class", "classes")
    return f"Taught {counted(len(new), 'example')} of {classes}."


def warn_of_a_lone_class(classifier: Classifier) -> None:
    """The cache is asked, because it also knows what was taught from Python."""
    cache = classifier.cache
    if not isinstance(cache, Cache) or isinstance(cache, GaussianCache):
        return
    taught = cache.state_dict()["examples.counts"].nonzero()[:, 0].tolist()
    if len(taught) == 1:
        warnings.warn(
            f"examples of {classifier.classes[taught[0]]} alone change no result of another "
            f"image, since {classifier.method} only lets them choose among the taught classes: "
            "add a folder for a class that it is mixed up with",
            stacklevel=1,
        )
