"""Makes the Classifier of `classify` or `serve`, or resumes and amends a saved one."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastta.core.words import counted, some_of
from fastta.io.classes import ClassList, class_key
from fastta.io.gathering import images_in
from fastta.io.images import image_key
from fastta.jobs import defaults
from fastta.jobs.stream.classifier import Classifier
from fastta.jobs.stream.example_folders import find_examples, teach_examples, warn_of_a_lone_class
from fastta.jobs.stream.state_file import Progress, digest
from fastta.jobs.taught.classifier import TaughtClassifier
from fastta.jobs.taught.restoring import TaughtFile
from fastta.jobs.taught.tagger import TaughtTagger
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
    start_from: TaughtFile | None  # which is only read
    examples: str | None
    calibrate: str | None
    min_similarity: float | None  # -1 turns it off


def prepare(
    choices: StreamChoices, tell: Tell, *, length: int | None = None, serving: bool = False
) -> tuple[Classifier | TaughtClassifier | TaughtTagger, Progress]:
    """`length` is the number of images, if that is known."""
    if choices.start_from is not None:
        return _taught(choices.start_from, choices), Progress()
    examples, typical = choices.examples, choices.calibrate
    if examples:
        images_in(examples, "--examples")
    typical_images = images_in(typical, "--calibrate") if typical else []
    classes = None if choices.classes is None else resolve_classes(choices.classes)
    given = digest([classes and [classes.names, classes.descriptions], choices.templates])

    is_resumed = choices.state is not None and os.path.exists(choices.state)
    if choices.state and is_resumed:
        classifier = _resume(choices.state, choices)
        progress = Progress.read(classifier, Path(choices.state))
        if not serving:
            _change_classes(classifier, progress, classes, choices, tell)
        elif progress.given != given:  # starting again must not undo what clients did
            merged = classes and _with_clients_changes(classes, classifier, progress.listed)
            _change_classes(classifier, progress, merged, choices, tell)
    else:
        classifier = _create(classes, choices, length)
        progress = Progress(listed=list(classifier.classes))
    if classes is not None or choices.templates is not None:
        progress.given = given
    if classes is not None:
        progress.listed = list(classes.names)

    if examples:
        found = find_examples(Path(examples), classifier, classes)
        if not found and not (serving and is_resumed):  # clients may have removed their classes
            raise ValueError(
                f"--examples needs a folder named for each class, such as "
                f"{Path(examples, classifier.classes[0])}, and {examples} has none with images"
            )
        if news := teach_examples(found, classifier, progress):
            tell(news)
        warn_of_a_lone_class(classifier)
    if typical_images:
        _calibrate(classifier, progress, typical_images, tell)
    elif (threshold := choices.min_similarity) is not None:
        classifier.min_similarity = None if threshold == -1 else threshold
        progress.calibration = ""
    return classifier, progress


def _taught(file: TaughtFile, choices: StreamChoices) -> TaughtClassifier | TaughtTagger:
    learning: dict[str, Any] = {"--classes": choices.classes, "--template": choices.templates}
    learning |= {"--method": choices.method, "--set or --views": choices.options}
    learning |= {"--state": choices.state, "--examples": choices.examples}
    learning |= {"--calibrate": choices.calibrate}
    if flag := next((flag for flag, given in learning.items() if given), None):
        raise ValueError(
            f"--from uses a classifier as it was saved, so it takes no {flag}: to teach it more, "
            "use --from with `fastta label`, `tag` or `review`"
        )
    running = {name: value for name, value in choices.running.items() if name != "backend"}
    classifier = file.open(**running)
    if (threshold := choices.min_similarity) is not None:
        if isinstance(classifier, TaughtTagger):
            raise ValueError(f"{file.path} holds tags, each with its cutoff: drop --min-similarity")
        classifier.min_similarity = None if threshold == -1 else threshold
    return classifier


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
    choices: StreamChoices,
    tell: Tell,
) -> None:
    old, old_templates = _prompts_of(classifier)
    new = classes or old
    templates = old_templates if choices.templates is None else resolve_templates(choices.templates)
    if (new, templates) == (old, old_templates):
        return
    if choices.calibrate or choices.min_similarity is not None:  # it is about to be set anew
        classifier.min_similarity = None
    absent = {each.key for each in classifier._memory.set_aside.classes}
    threshold = classifier.min_similarity
    classifier.set_classes(new, templates=templates)
    keys = set(map(class_key, new.names))
    progress.taught = {key: taught for key, taught in progress.taught.items() if key in keys}
    progress.calibration = ""

    joined = [name for name, at in zip(new.names, new.indices_in(old), strict=True) if at is None]
    left = [name for name, at in zip(old.names, old.indices_in(new), strict=True) if at is None]
    changes = {
        "added": [name for name in joined if class_key(name) not in absent],
        "brought back": [name for name in joined if class_key(name) in absent],
        "set aside": left,
    }
    said = [f"kept {counted(len(new.names) - len(joined), 'class', 'classes')}"]
    said += [f"{change} {some_of(names)}" for change, names in changes.items() if names]
    tell(f"The classes or their prompts have changed: {'; '.join(said)}.")
    if classifier.min_similarity not in (threshold, None):
        tell(f"Calibrated --min-similarity {classifier.min_similarity:.6g} for these classes.")


def _with_clients_changes(
    given: ClassList, classifier: Classifier, listed: list[str] | None
) -> ClassList:
    """`given`, with the classes that clients have added to `listed`, and without those removed."""
    current, _ = _prompts_of(classifier)
    before = set(map(class_key, listed or ()))  # if it is not known, any class may be a client's
    removed = before - current.indices_by_key().keys()
    known = before | given.indices_by_key().keys()

    def entries(classes: ClassList, but: set[str]) -> list[tuple[str, tuple[str, ...]]]:
        pairs = zip(classes.names, classes.descriptions, strict=True)
        return [pair for pair in pairs if class_key(pair[0]) not in but]

    added = entries(current, but=known)
    merged = entries(given, but=removed) + added
    if len(merged) < 2:
        merged = entries(given, but=set()) + added
    return ClassList(*zip(*merged, strict=True))


def _calibrate(classifier: Classifier, progress: Progress, images: list[Path], tell: Tell) -> None:
    """Set the threshold, unless it was set from the same images for the same prompts."""
    classes, templates = _prompts_of(classifier)
    source = digest([classes.prompts(templates), *map(image_key, images)])
    if progress.calibration != source:
        threshold = classifier.calibrate(images)
        progress.calibration = source
        tell(f"Set --min-similarity {threshold:.6g} from {counted(len(images), 'image')}.")
