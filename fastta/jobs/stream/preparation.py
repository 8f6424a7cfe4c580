"""Makes the Classifier of `classify` or `serve`, or resumes and amends a saved one."""

import os
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastta.core.words import counted, some_of
from fastta.io.classes import ClassList, class_key
from fastta.io.gathering import images_in
from fastta.io.images import class_folders, find_images
from fastta.io.store import image_key
from fastta.jobs import defaults
from fastta.jobs.stream.classifier import Classifier
from fastta.jobs.stream.state_file import Progress, digest
from fastta.methods.contract import Can
from fastta.methods.factory import choose_method, option_names
from fastta.methods.prompts import resolve_classes, resolve_templates
from fastta.methods.registry import PRESETS

Tell = Callable[[str], None]  # passes a message on to the user


@dataclass(frozen=True, kw_only=True)
class StreamChoices:
    """What the user asked for. Whatever is left out comes from `state`, or is the default."""

    classes: str | None
    templates: list[str] | None
    method: str | None
    options: dict[str, Any]
    running: dict[str, Any]  # the Classifier's keywords for its models, store and back end
    state: str | None
    examples: str | None
    calibrate: str | None
    min_similarity: float | None  # -1 turns it off


def prepare(
    choices: StreamChoices, tell: Tell, *, length: int | None = None, serving: bool = False
) -> tuple[Classifier, Progress]:
    """`length` is the number of images, if that is known."""
    examples, typical = choices.examples, choices.calibrate
    if examples:
        images_in(examples, "--examples")
    typical_images = images_in(typical, "--calibrate") if typical else []
    classes = None if choices.classes is None else resolve_classes(choices.classes)
    given = digest([classes and [classes.names, classes.descriptions], choices.templates])

    if choices.state and os.path.exists(choices.state):
        classifier = _resume(choices.state, choices)
        progress = Progress.read(classifier, Path(choices.state))
        # A server's clients change its classes, and starting it again must not undo that.
        if not serving or progress.given != given:
            _change_classes(classifier, progress, classes, choices.templates, tell)
    else:
        classifier, progress = _create(classes, choices, length), Progress()
    if classes is not None or choices.templates is not None:
        progress.given = given

    if examples:
        listed = classes or ClassList.of(classifier.classes)
        _teach(classifier, listed, progress, Path(examples), tell)
        _warn_of_a_lone_class(classifier)
    if typical_images:
        _calibrate(classifier, progress, typical_images, tell)
    elif (threshold := choices.min_similarity) is not None:
        classifier.min_similarity = None if threshold == -1 else threshold
        progress.calibration = ""
    return classifier, progress


def _create(classes: ClassList | None, choices: StreamChoices, length: int | None) -> Classifier:
    source: Any = classes or choices.examples
    if source is None:
        raise ValueError("give the classes, as in --classes cat,dog,fox")
    method, options = choices.method or defaults.STREAM_METHOD, choices.options
    choose_method(method, options)  # refuses names that are not a method's options
    if length and "length" in option_names(method):
        options = {"length": length, **options}
    return Classifier(
        source, method=method, templates=choices.templates, **choices.running, **options
    )


def _resume(state: str, choices: StreamChoices) -> Classifier:
    classifier = Classifier.load(state, method=choices.method, **choices.running)
    method, saved = classifier.method, classifier.settings["options"]
    for name, value in choices.options.items():
        if name not in saved:
            raise TypeError(f"{method} has no option {name!r}; it has {', '.join(saved)}")
        if _differs(method, saved, {name: value}):
            raise ValueError(f"{state} was made with {name}={saved[name]}, not {value}")
    return classifier


def _differs(method: str, saved: dict[str, Any], change: dict[str, Any]) -> bool:
    if method in PRESETS:  # for which some changes, such as unread views, come to nothing
        return choose_method(method, saved | change) != choose_method(method, saved)
    return saved | change != saved


def _prompts_of(classifier: Classifier) -> tuple[ClassList, tuple[str, ...]]:
    settings = classifier.settings
    return ClassList(settings["classes"], settings["descriptions"]), settings["templates"]


def _change_classes(
    classifier: Classifier,
    progress: Progress,
    classes: ClassList | None,
    given_templates: list[str] | None,
    tell: Tell,
) -> None:
    old, old_templates = _prompts_of(classifier)
    new = classes or old
    templates = old_templates if given_templates is None else resolve_templates(given_templates)
    if (new, templates) == (old, old_templates):
        return
    classifier.set_classes(new, templates=templates)
    keys = set(map(class_key, new.names))
    progress.taught = {key: taught for key, taught in progress.taught.items() if key in keys}

    added = [name for name, at in zip(new.names, new.indices_in(old), strict=True) if at is None]
    dropped = [name for name, at in zip(old.names, old.indices_in(new), strict=True) if at is None]
    kept = f"kept {counted(len(new.names) - len(added), 'class', 'classes')}"
    if "entries" in (stats := classifier._adapter.stats()):
        entries = sum(stats["entries"])
        kept += f" with {counted(entries, 'cache entry', 'cache entries')}"
    changes = f"{kept}; added {some_of(added)}; dropped {some_of(dropped)}"
    tell(f"The classes or their prompts have changed: {changes}.")


def _teach(
    classifier: Classifier, classes: ClassList, progress: Progress, root: Path, tell: Tell
) -> None:
    """Teach the examples that the state has not been taught yet."""
    folders = class_folders(root)
    indices = dict(zip(folders, classes.indices_of_folders(f.name for f in folders), strict=True))
    strangers = [folder.name for folder, index in indices.items() if index is None]
    found = {
        (class_key(classes.names[index]), image_key(image)): image
        for folder, index in indices.items()
        if index is not None
        for image in find_images([folder])
    }
    if not found:
        raise ValueError(
            f"--examples needs a folder named for each class, such as "
            f"{root / classifier.classes[0]}, and {root} has none with images"
        )
    if strangers:
        warnings.warn(
            f"passing over examples of no listed class: {some_of(strangers)}", stacklevel=1
        )

    taught = {(label, key) for label, keys in progress.taught.items() for key in keys}
    uses = Counter(key for _, key in taught | found.keys())
    if twice := [str(image) for (_, key), image in found.items() if uses[key] > 1]:
        warnings.warn(
            f"examples that count for more than one class: {some_of(twice)}. Keep each in one "
            "folder, and after moving one begin a new --state, which never forgets an example",
            stacklevel=1,
        )
    new = {example: image for example, image in found.items() if example not in taught}
    if not new:
        return
    classifier.teach(list(new.values()), [label for label, _ in new])
    for label, key in new:
        progress.taught.setdefault(label, []).append(key)
    labels = counted(len({label for label, _ in new}), "class", "classes")
    tell(f"Taught {counted(len(new), 'example')} of {labels}.")


def _warn_of_a_lone_class(classifier: Classifier) -> None:
    """The cache is asked, because it also knows what was taught from Python."""
    state = classifier.cache.state_dict() if Can.SAVE in classifier._adapter.can else {}
    taught = state["examples.counts"].nonzero()[:, 0].tolist() if "examples.counts" in state else []
    if len(taught) == 1:
        warnings.warn(
            f"examples of {classifier.classes[taught[0]]} alone change no result of another "
            "image, since they only choose among the taught classes: add a folder for a class "
            "that it is mixed up with",
            stacklevel=1,
        )


def _calibrate(classifier: Classifier, progress: Progress, images: list[Path], tell: Tell) -> None:
    """Set the threshold, unless it was set from the same images for the same prompts."""
    classes, templates = _prompts_of(classifier)
    source = digest([classes.prompts(templates), *map(image_key, images)])
    if progress.calibration != source:
        threshold = classifier.calibrate(images)
        progress.calibration = source
        tell(f"Set --min-similarity {threshold:.6g} from {counted(len(images), 'image')}.")
