"""Makes the Classifier that the flags of `classify` describe, or resumes and amends a saved one."""

import argparse
import os
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastta.classifier import Classifier
from fastta.cli.classify.state import Progress, digest
from fastta.cli.classify.summary import counted
from fastta.cli.console import say
from fastta.core.storage import Record, read_record
from fastta.methods.prompts import resolve_classes, resolve_templates
from fastta.methods.registry import choose_method
from fastta.sources.classes import class_key
from fastta.sources.images import class_folders, find_images
from fastta.sources.store import image_key

NAMES_SHOWN = 5


def prepare(args: argparse.Namespace) -> tuple[Classifier, Progress]:
    options = _given_options(args)
    threshold = args.min_similarity
    if "min_similarity" in options:
        if threshold is not None or args.calibrate:
            raise ValueError("give only one of --min-similarity, --calibrate and --set for it")
        threshold = options.pop("min_similarity")
        threshold = -1 if threshold is None else threshold
    examples = _images_in(args.examples, "--examples") if args.examples else []
    typical = _images_in(args.calibrate, "--calibrate") if args.calibrate else []

    if args.state and os.path.exists(args.state):
        record = read_record(args.state)
        try:
            classifier = _resume(record, args, options)
        except ValueError as error:
            raise ValueError(f"cannot resume from {args.state}: {error}") from None
        progress = Progress.read(record)
        _change_classes(classifier, progress, args)
    else:
        classifier, progress = _create(args, options), Progress()

    if examples:
        _teach(classifier, progress, Path(args.examples))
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


def _images_in(path: str, flag: str) -> list[Path]:
    images = list(find_images([path])) if os.path.isdir(path) else []
    if not images:
        raise ValueError(f"{flag} needs a folder of images, and {path} is not one")
    return images


def _create(args: argparse.Namespace, options: dict[str, Any]) -> Classifier:
    if args.classes is None and args.examples is None:
        raise ValueError("give the classes, as in --classes cat,dog,fox")
    choose_method(args.method or "rose", options)  # refuses names that are not a method's options
    flags = ("model", "pretrained", "method", "templates", "device", "precision", "backend")
    given = {name: getattr(args, name) for name in (*flags, "batch_size", "workers")}
    return Classifier(
        args.examples if args.classes is None else args.classes,
        **{name: value for name, value in given.items() if value is not None},
        **options,
    )


def _resume(record: Record, args: argparse.Namespace, options: dict[str, Any]) -> Classifier:
    """Flags that are left out keep their saved values."""
    if record.kind == "classifier":
        method, saved = record.settings["method"], record.settings["options"]
        if args.method not in (None, method):
            raise ValueError(f"it was made with --method {method}, not {args.method}")
        for name, value in options.items():
            if choose_method(method, saved | {name: value}) != choose_method(method, saved):
                raise ValueError(f"it was made with {name}={saved[name]}, not {value}")
    changes = {n: getattr(args, n) for n in ("model", "pretrained", "precision", "batch_size")}
    return Classifier._restore(record, args.device, args.backend, args.workers, **changes)


def _change_classes(classifier: Classifier, progress: Progress, args: argparse.Namespace) -> None:
    prompts = classifier._adapter.prompts
    old = prompts.classes
    new = old if args.classes is None else resolve_classes(args.classes)
    templates = prompts.templates if args.templates is None else resolve_templates(args.templates)
    if (new, templates) == (old, prompts.templates):
        return
    classifier._adapter.set_classes(new, templates)
    keys = set(map(class_key, new.names))
    progress.taught = {key: taught for key, taught in progress.taught.items() if key in keys}

    added = [name for name, at in zip(new.names, new.indices_in(old), strict=True) if at is None]
    dropped = [name for name, at in zip(old.names, old.indices_in(new), strict=True) if at is None]
    kept = f"kept {counted(len(new.names) - len(added), 'class', 'classes')}"
    if classifier.cache is not None:
        entries = sum(classifier.cache.stats()["entries"])
        kept += f" with {counted(entries, 'cache entry', 'cache entries')}"
    changes = f"{kept}; added {_some(added)}; dropped {_some(dropped)}"
    say(f"The classes or their prompts have changed: {changes}.")


def _teach(classifier: Classifier, progress: Progress, root: Path) -> None:
    """Teach the examples that the state has not been taught yet."""
    known = set(map(class_key, classifier.classes))
    folders = class_folders(root)
    strangers = [folder.name for folder in folders if class_key(folder.name) not in known]
    found = {
        (class_key(folder.name), image_key(image)): image
        for folder in folders
        if class_key(folder.name) in known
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
    classes = counted(len({label for label, _ in new}), "class", "classes")
    say(f"Taught {counted(len(new), 'example')} of {classes}.")


def _warn_of_a_lone_class(classifier: Classifier) -> None:
    """The cache is asked, because it also knows what was taught from Python."""
    taught = classifier.cache.state_dict()["examples.counts"].nonzero().flatten().tolist()
    if len(taught) == 1:
        warnings.warn(
            f"examples of {classifier.classes[taught[0]]} alone change no result, since they only "
            "choose among the taught classes: add a folder for a class that it is mixed up with",
            stacklevel=1,
        )


def _calibrate(classifier: Classifier, progress: Progress, images: list[Path]) -> None:
    """Set the threshold, unless it was set from the same images for the same prompts."""
    prompts = classifier._adapter.prompts
    source = digest([prompts.classes.prompts(prompts.templates), *map(image_key, images)])
    if progress.calibration != source:
        threshold = classifier.calibrate(images)
        progress.calibration = source
        say(f"Set --min-similarity {threshold:.6g} from {counted(len(images), 'image')}.")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more or "none"
