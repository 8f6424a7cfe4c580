"""`label --suggest` and `--audit`: rows of a labels file, with the label left for the user."""

import argparse
import os
import sys

from fastta.cli.summary import counted
from fastta.labelling import Labelled
from fastta.sources.labels import LabelsFile, question_table, read_sheet


def question_file(args: argparse.Namespace) -> str | None:
    """The file that gets the questions. It may hold answers already, so it is only added to."""
    name = args.output
    if name in (None, "-", "/dev/stdout") or (os.path.exists(name) and not os.path.isfile(name)):
        return None
    if os.path.exists(name) and read_sheet(name).holds_results:
        raise ValueError(f"--output {name} holds results: choose another file for the questions")
    return name


def ask(args: argparse.Namespace, labelled: Labelled) -> str:
    """Write the questions, and say what to do with them."""
    name, photos = question_file(args), labelled._photos
    file = LabelsFile(name, photos, labelled._classes) if name else None
    sample = labelled.audit.sample(args.audit or 0, exclude=labelled._asked)
    listed = file.labels.rows if file else ()  # a row that was left empty is a skip
    suggested = labelled.suggest(args.suggest or 0, exclude={*sample, *listed})
    guesses = {
        i: p.label or "" for i, p in zip(suggested, labelled._predictions(suggested), strict=True)
    }
    if file:
        file.ask(guesses, sample)
    else:
        sys.stdout.write(question_table(photos, guesses, sample))
    rows = counted(len(suggested) + len(sample), "row")
    where = f"Added {rows} to {name}" if file else f"Wrote {rows}"
    return f"{where}. Type each image's class under label, then use --labels {name or 'FILE'}."
