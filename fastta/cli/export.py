"""`fastta export`: a taught classifier as an ONNX file that runs without torch."""

import argparse
import random
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastta.cli.arguments import add_overwrite_argument
from fastta.cli.console import Status, say
from fastta.core.words import counted, needs_extra
from fastta.io.outputs import claim_output
from fastta.io.outputs.seals import unless_sealed

CHECKED_PHOTOS = 100  # at most
DRAWING_SIZES = [(640, 480), (333, 500), (97, 97), (1200, 500)] * 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="from fastta label --save or tag --save")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="MODEL.onnx")
    add_overwrite_argument(parser)
    parser.add_argument(
        "--small", action="store_true", help="use only the aux model, in int8, for a small device"
    )
    parser.add_argument(
        "--check",
        metavar="DIR",
        help=f"check it on up to {CHECKED_PHOTOS} of these photos (default: on drawings)",
    )
    for flag in ("--model", "--aux-model", "--pretrained"):
        parser.add_argument(
            flag, metavar="MODEL", help="where the same model is now, if it has moved"
        )


def run(args: argparse.Namespace) -> int:
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise ImportError(needs_extra("exporting", "export"))
    with claim_output(
        args.output, unless_sealed, overwrite=args.overwrite, inputs=[args.file]
    ) as output:
        from fastta.jobs.taught.export import export
        from fastta.jobs.taught.restoring import TaughtFile
        from fastta.jobs.taught.tagger import TaughtTagger

        photos = _photos_to_check(args.check)
        moved = {name: getattr(args, name) for name in ("model", "aux_model", "pretrained")}
        classifier = TaughtFile(args.file).open(device="cpu", **moved)
        say("Exporting, which can take a few minutes ...")
        content, found = export(classifier, photos, small=args.small)
        output.write(content)
    has_tags, count = isinstance(classifier, TaughtTagger), len(classifier.classes)
    columns = counted(count, "tag") if has_tags else counted(count, "class", "classes")
    say(f"Wrote {args.output}: {len(content) / 1e6:.1f} MB, {columns}.")
    shown = "photos" if args.check else "drawings (--check DIR uses your photos)"
    say(f"On {found.images} {shown}, its features have a cosine of {found.cosine:.4f} to fastta's.")
    if args.check or not args.small:  # without the text model, a drawing's label is a guess
        answer = "tags" if has_tags else "label"
        say(f"It gives fastta's {answer} for {found.same_labels} of {found.images}.")
    if args.small:
        share = f"{classifier._taught.lesson.aux_agreement:.1%}"
        same = f"the label of both models for {share} of the photos"
        same = f"{share} of the tags of both models" if has_tags else same
        say(f"On the folder that taught it, the aux model alone gives {same}.")
    return Status.OK


def _photos_to_check(folder: str | None) -> list[Any]:
    from fastta.demo import draw_pictures
    from fastta.io.gathering import images_in

    if folder is None:
        drawings, _ = draw_pictures(len(DRAWING_SIZES))
        return [drawing.resize(size) for drawing, size in zip(drawings, DRAWING_SIZES, strict=True)]
    photos = images_in(folder, "--check")
    return random.Random(0).sample(photos, min(len(photos), CHECKED_PHOTOS))
