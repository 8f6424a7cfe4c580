"""Makes the Classifier that the flags of `classify` describe, or resumes and amends a saved one."""

import argparse
import os
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastta.classifier import Classifier
from fastta.cli.arguments import MODEL_ARGUMENTS, chosen_store
from fastta.cli.classify.state import Progress, digest
from fastta.cli.console import say
from fastta.cli.inputs import images_in
from fastta.cli.summary import counted
from fastta.methods.factory import choose_method, option_names
from fastta.methods.prompts import resolve_classes, resolve_templates
from fastta.methods.protocol import can
from fastta.methods.registry import PRESETS
from fastta.sources.classes import ClassList, class_key
from fastta.sources.images import class_folders, find_images
from fastta.sources.store import image_key

NAMES_SHOWN = 5


def prepare(args: argparse.Namespace, length: int | None) -> tuple[Classifier, Progress]:
    """`length` is the number of images, or None for a feed."""
    options = _given_options(args)
    threshold = args.min_similarity
    if "min_similarity" in options:
        if threshold is not None or args.calibrate:
            raise ValueError("give only one of --min-similarity, --calibrate and --set for it")
        threshold = options.pop("min_similarity")
        threshold = -1 if threshold is None else threshold
    examples = images_in(args.examples, "--examples") if args.examples else []
    typical = images_in(args.calibrate, "--calibrate") if args.calibrate else []

    if args.classes is not None:
        args.classes = resolve_classes(args.classes)
    if args.state and os.path.exists(args.state):
        classifier = _resume(args, options, length)
        progress = Progress.read(classifier, Path(args.state))
        # A server's clients change its classes, and starting it again must not undo that.
        if args.subcommand != "serve" or progress.given != _given_prompts(args):
            _change_classes(classifier, progress, args)
    else:
        classifier, progress = _create(args, options, length), Progress()
    if args.classes is not None or args.templates is not None:
        progress.given = _given_prompts(args)

    if examples:
        classes = args.classes or ClassList.of(classifier.classes)
        _teach(classifier, classes, progress, Path(args.examples))
        _warn_of_a_lone_class(classifier)
    if typical:
        _calibrate(classifier, progress, typical)
    elif threshold is not None:
        classifier.min_similarity = None if threshold == -1 else threshold
        progress.calibration = ""
    return classifier, progress


def _given_options(args: argparse.Namespace) -> dict[str, Any]:
    options = {} if args.views is None else {"views": args.views}
    for name, values in args.settings:
        if len(values) > 1:
            raise ValueError(f"--set {name} takes one value here: `fastta eval` compares several")
        options[name] = values[0]
    return options


def _create(args: argparse.Namespace, options: dict[str, Any], length: int | None) -> Classifier:
    if args.classes is None and args.examples is None:
        raise ValueError("give the classes, as in --classes cat,dog,fox")
    method = args.method or args.default_method
    choose_method(method, options)  # refuses names that are not a method's options
    if length and "length" in option_names(method):
        options = {"length": length, **options}
    return Classifier(
        args.examples if args.classes is None else args.classes,
        method=method,
        **_given_flags(args, length),
        **options,
    )


def _resume(args: argparse.Namespace, options: dict[str, Any], length: int | None) -> Classifier:
    """Flags that are left out keep their saved values."""
    flags = {
        name: value for name, value in _given_flags(args, length).items() if name != "templates"
    }
    classifier = Classifier.load(args.state, method=args.method, **flags)
    method, saved = classifier.method, classifier.settings["options"]
    for name, value in options.items():
        if name not in saved:
            raise TypeError(f"{method} has no option {name!r}; it has {', '.join(saved)}")
        if _differs(method, saved, {name: value}):
            raise ValueError(f"{args.state} was made with {name}={saved[name]}, not {value}")
    return classifier


def _differs(method: str, saved: dict[str, Any], change: dict[str, Any]) -> bool:
    if method in PRESETS:  # for which some changes, such as unread views, come to nothing
        return choose_method(method, saved | change) != choose_method(method, saved)
    return saved | change != saved


def _given_flags(args: argparse.Namespace, length: int | None) -> dict[str, Any]:
    flags = {name: getattr(args, name) for name in (*MODEL_ARGUMENTS, "backend")}
    # A feed's images seldom come again, and would crowd out those that do.
    flags["store"] = chosen_store(args) if args.store or length else False
    return {name: value for name, value in flags.items() if value is not None}


def _given_prompts(args: argparse.Namespace) -> str:
    classes = args.classes and [args.classes.names, args.classes.descriptions]
    return digest([classes, args.templates])


def _prompts_of(classifier: Classifier) -> tuple[ClassList, tuple[str, ...]]:
    settings = classifier.settings
    return ClassList(settings["classes"], settings["descriptions"]), settings["templates"]


def _change_classes(classifier: Classifier, progress: Progress, args: argparse.Namespace) -> None:
    old, old_templates = _prompts_of(classifier)
    new = old if args.classes is None else args.classes
    templates = old_templates if args.templates is None else resolve_templates(args.templates)
    if (new, templates) == (old, old_templates):
        return
    classifier.set_classes(new, templates=templates)
    keys = set(map(class_key, new.names))
    progress.taught = {key: taught for key, taught in progress.taught.items() if key in keys}

    added = [name for name, at in zip(new.names, new.indices_in(old), strict=True) if at is None]
    dropped = [name for name, at in zip(old.names, old.indices_in(new), strict=True) if at is None]
    kept = f"kept {counted(len(new.names) - len(added), 'class', 'classes')}"
    if can(classifier.cache, "stats") and "entries" in (stats := classifier.cache.stats()):
        entries = sum(stats["entries"])
        kept += f" with {counted(entries, 'cache entry', 'cache entries')}"
    changes = f"{kept}; added {_some(added)}; dropped {_some(dropped)}"
    say(f"The classes or their prompts have changed: {changes}.")


def _teach(classifier: Classifier, classes: ClassList, progress: Progress, root: Path) -> None:
    """Teach the examples that the state has not been taught yet."""
    folders = class_folders(root)
    places = dict(zip(folders, classes.indices_of_folders(f.name for f in folders), strict=True))
    strangers = [folder.name for folder, index in places.items() if index is None]
    found = {
        (class_key(classes.names[index]), image_key(image)): image
        for folder, index in places.items()
        if index is not None
        for image in find_images([folder])
    }
    if not found:
        raise ValueError(
            f"--examples needs a folder named for each class, such as "
            f"{root / classifier.classes[0]}, and {root} has none with images"
        )
    if strangers:
        warnings.warn(f"passing over examples of no listed class: {_some(strangers)}", stacklevel=1)

    taught = {(label, key) for label, keys in progress.taught.items() for key in keys}
    uses = Counter(key for _, key in taught | found.keys())
    if twice := [str(image) for (_, key), image in found.items() if uses[key] > 1]:
        warnings.warn(
            f"examples that count for more than one class: {_some(twice)}. Keep each in one "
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
    say(f"Taught {counted(len(new), 'example')} of {labels}.")


def _warn_of_a_lone_class(classifier: Classifier) -> None:
    """The cache is asked, because it also knows what was taught from Python."""
    state = classifier.cache.state_dict() if can(classifier.cache, "state_dict") else {}
    taught = state["examples.counts"].nonzero()[:, 0].tolist() if "examples.counts" in state else []
    if len(taught) == 1:
        warnings.warn(
            f"examples of {classifier.classes[taught[0]]} alone change no result of another "
            "image, since they only choose among the taught classes: add a folder for a class "
            "that it is mixed up with",
            stacklevel=1,
        )


def _calibrate(classifier: Classifier, progress: Progress, images: list[Path]) -> None:
    """Set the threshold, unless it was set from the same images for the same prompts."""
    classes, templates = _prompts_of(classifier)
    source = digest([classes.prompts(templates), *map(image_key, images)])
    if progress.calibration != source:
        threshold = classifier.calibrate(images)
        progress.calibration = source
        say(f"Set --min-similarity {threshold:.6g} from {counted(len(images), 'image')}.")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more or "none"
