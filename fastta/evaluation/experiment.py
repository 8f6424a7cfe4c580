"""`fastta.evaluate`: every method on every stream of every data set."""

import functools
import os
import platform
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone
from importlib.metadata import version
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from fastta import __version__
from fastta.core.devices import choose_device
from fastta.core.options import check_integer
from fastta.evaluation.contenders import Contender, Methods, choose_contenders
from fastta.evaluation.datasets import Data, Source, find_sources, mixed_with
from fastta.evaluation.examples import Examples, find_examples
from fastta.evaluation.feeds import Feed, FileFeed, ImageFeed
from fastta.evaluation.layouts import ImageSet
from fastta.evaluation.look_ahead import look_ahead_of
from fastta.evaluation.outcomes import Outcome, Trial
from fastta.evaluation.published import published_figure
from fastta.evaluation.results import Results
from fastta.evaluation.runner import run_stream
from fastta.evaluation.streams import parse_stream, stream_order
from fastta.io.classes import ClassSource, TemplateSource
from fastta.jobs import defaults
from fastta.jobs.setup import Setup
from fastta.methods.adapter import Adapter
from fastta.methods.factory import MethodSpec, preset_of
from fastta.models.encoder import ModelSource
from fastta.state.records import StrPath

Lineup = list[tuple[Contender, MethodSpec]]

MOST_SEEDS = 10_000


def evaluate(
    data: Data,
    methods: Methods = "zero-shot,tda,rose,gaussian",
    *,
    seeds: int = 3,
    streams: str | Iterable[str] | None = None,
    options: Mapping[str, Any] | None = None,
    mix_in: Data | None = None,
    examples: Data | None = None,
    root: StrPath | None = None,
    severity: int = 5,
    classes: ClassSource | None = None,
    templates: TemplateSource | None = None,
    model: ModelSource = defaults.PAPERS_MODEL,
    pretrained: str | None = None,
    aux_model: ModelSource | None = None,
    device: str | torch.device | None = None,
    precision: str = "faithful",
    batch_size: int | None = None,
    workers: int | None = None,
    store: StrPath | bool = True,
) -> Results:
    """Measure `methods` on labelled data, as `fastta eval` does (docs/evaluation.md).

    Args:
        data: a folder with a folder a class, a feature file, a mapping with `image`, `label` and
            `text` arrays, the name of a data set or suite under `root`, or a list of these.
        methods: names, "module:Class", or callables that make a cache from the text features.
            A mapping gives the callables names.
        seeds: how many orders of each stream to run.
        streams: "shuffled" (the default), "given", "sorted", "subset:0.2", "one-class+repeats"
            and others.
        options: for the methods that have them. A list of values is swept.
        mix_in: data whose images join the stream "mixed" as images of no class.
        examples: labelled data that each method is taught first, if it can be.
        severity: of the corrupted data sets, from 1 to 5.
        classes: another class list for images, matched with their own names.
        store: where features are kept for next time; True for the default folder, False for none.

    The other arguments are those of `fastta.Classifier`, and apply to images.
    """
    check_integer("seeds", seeds, 1, MOST_SEEDS)
    kinds = _stream_kinds(streams, mix_in is not None)
    contenders = choose_contenders(methods, options or {})
    device = choose_device(device)
    sources = find_sources(data, root, severity, classes)
    strangers = [] if mix_in is None else find_sources(mix_in, root, severity, None)
    sources = [mixed_with(source, strangers) for source in sources]

    setup = functools.cache(
        lambda: Setup(model, pretrained, aux_model, device, precision, batch_size, workers, store)
    )

    def feed_of(source: Source) -> Feed:
        if isinstance(source.content, ImageSet):
            return ImageFeed(source.content, source.name, setup(), source.templates(templates))
        return FileFeed(source.content, source.place, device)

    # Every mistake that can be seen now is reported now, ahead of the slow work.
    lineups = [_lineup(source, contenders) for source in sources]
    for source in sources:
        source.check_labels(mixed="mixed" in kinds)
        if not isinstance(source.content, ImageSet) and (classes or templates) is not None:
            raise ValueError(
                f"{source.place} has its classes' features already: for other classes or "
                "templates evaluate the images, whose features are reused"
            )

    taught = [
        None if examples is None else find_examples(examples, s, root, severity) for s in sources
    ]

    outcomes = []
    for source, lineup, known in zip(sources, lineups, taught, strict=True):
        shown = Examples(feed_of(known), [spec for _, spec in lineup]) if known else None
        outcomes.append(_outcome(source, feed_of(source), shown, lineup, kinds, seeds))

    places = [stranger.place for stranger in strangers]
    arguments = {"seeds": seeds, "streams": kinds, "severity": severity, "mix_in": places}
    if taught[0] is not None:
        arguments["examples"] = taught[0].place
    return Results(outcomes, {**_environment(device), **arguments})


def _stream_kinds(streams: str | Iterable[str] | None, mixing: bool) -> list[str]:
    if streams is None:
        return ["shuffled", "mixed"] if mixing else ["shuffled"]
    listed = streams.split(",") if isinstance(streams, str) else streams
    kinds = list(dict.fromkeys(kind.strip() for kind in listed))
    for kind in kinds or [""]:
        parse_stream(kind)
    if mixing and "mixed" not in kinds:
        raise ValueError('images that are mixed in appear only in the stream "mixed": add it')
    return kinds


def _lineup(source: Source, contenders: Sequence[Contender]) -> Lineup:
    """The contenders as they run on `source`."""
    if not isinstance(source.content, ImageSet):
        contenders = list({c.label: c for c in (c.without_tuning() for c in contenders)}.values())
    values = source.settings.values if source.settings else {}
    lineup = [(contender, contender.configure(values, source.views)) for contender in contenders]
    for message in filter(None, {preset_of(contender.name).warning for contender in contenders}):
        warnings.warn(message, stacklevel=3)
    return lineup


def _outcome(
    source: Source,
    feed: Feed,
    examples: Examples | None,
    lineup: Lineup,
    kinds: list[str],
    seeds: int,
) -> Outcome:
    feed.prepare(method for _, method in lineup)
    labels = feed.labels[feed.rows]
    if not (labels >= 0).any():
        raise ValueError(f"none of the labelled images in {source.place} could be read")
    description = {
        "place": source.place,
        "benchmark": source.benchmark,
        "images": len(labels),
        "classes": len(feed.classes),
        **feed.describe(),
    }
    comparable = (
        source.official and not examples and description.get("pretrained") in (None, "openai")
    )
    trials = []
    jobs = [(kind, contender, method) for kind in kinds for contender, method in lineup]
    for kind, contender, method in tqdm(jobs, source.name, unit="run", disable=None, leave=False):
        published = None
        if comparable and source.benchmark and kind == "shuffled":
            published = published_figure(description["model"], source.benchmark, contender.label)
        orders = [
            feed.rows[stream_order(kind, labels, seed)]
            for seed in range(1 if kind == "given" else seeds)
        ]
        names = {"stream": kind, "method": contender.label, "published": published}
        trials.append(_trial(feed, examples, method, orders, **names))
    return Outcome(source.name, description, feed.classes, feed.images, feed.paths, trials)


def _trial(
    feed: Feed, examples: Examples | None, spec: MethodSpec, orders: Sequence[Tensor], **names: Any
) -> Trial:
    def fresh() -> Adapter:
        adapter = inputs.adapter(spec)
        if examples is not None:
            examples.teach(adapter, inputs)
        return adapter

    traces = []
    for order in orders:
        inputs = feed.inputs(spec, order)
        adapter = fresh()
        traces.append(run_stream(adapter, inputs, order, feed.labels[order]))
        options = adapter.describe()
        del adapter  # or it would count in the next run's memory
    look_ahead = look_ahead_of(spec, fresh, inputs)
    return Trial.of(traces, len(feed.classes), options=options, look_ahead=look_ahead, **names)


def _environment(device: torch.device) -> dict[str, Any]:
    packages = ("torch", "open_clip_torch", "transformers", "numpy", "pillow")
    versions = {"fastta": __version__, "python": platform.python_version()}
    processor = f"{platform.machine()}, {torch.get_num_threads()} of {os.cpu_count()} CPU threads"
    accelerator = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return {
        "date": datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC"),
        "versions": versions | {package: version(package) for package in packages},
        "platform": platform.platform(),
        "hardware": processor if device.type == "cpu" else f"{accelerator}, {processor}",
    }
