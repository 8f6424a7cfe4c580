"""No command replaces what a user made, unless told to, and each replaces its own plain output."""

import csv
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fastta.cli import main
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.jobs.setup import Setup

TOY = ["--model", MODEL, "--aux-model", "none", "--device", "cpu"]
PHOTOS = ["photos", "--classes", ",".join(CLASSES), *TOY]
LABEL, CLASSIFY = ["label", *PHOTOS], ["classify", *PHOTOS]
EVAL = ["eval", "features.npz", "--methods", "zero-shot", "--seeds", "1"]
LABELS = f"path,label\nphotos/0.png,{CLASSES[3]}\n"
WRITERS = {
    "classify": [*CLASSIFY, "-o", "out.csv"],
    "classify jsonl": [*CLASSIFY, "-o", "out.jsonl"],
    "label": [*LABEL, "-o", "out.csv"],
    "label without top": [*LABEL, "--top-k", "0", "-o", "out.csv"],
    "label jsonl": [*LABEL, "-o", "out.jsonl"],
    "eval csv": [*EVAL, "-o", "out.csv"],
    "eval json": [*EVAL, "-o", "out.json"],
    "eval md": [*EVAL, "-o", "out.md"],
    "eval predictions": [*EVAL, "--predictions", "out.csv"],
    "eval report": [*EVAL, "--report", "out.html"],
    "embed": ["embed", "photos", *TOY, "-o", "out.safetensors"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path_factory.getbasetemp() / "overwriting"))
    Path("photos").mkdir()
    for number, picture in enumerate(draw_pictures(4)[0]):
        picture.save(f"photos/{number}.png")
    np.savez("features.npz", image=np.eye(4), text=np.eye(4), label=np.arange(4))


@pytest.fixture
def refuses(capsys, monkeypatch):
    def check(command, why):
        output = Path(command[-1])
        before = output.read_bytes()
        with monkeypatch.context() as patch:  # so that any work would fail in another way
            patch.delattr(Setup, "pipeline")
            patch.delattr("fastta.evaluation.experiment.run_stream")
            assert main(command) == 1
        message = capsys.readouterr().err.splitlines()[-1]
        assert f"{output} " in message
        assert why in message
        assert output.read_bytes() == before

        assert main([*command, "--overwrite"]) == 0
        assert output.read_bytes() != before

    return check


def edit_csv(name, change):
    with open(name, newline="") as file:
        rows = list(csv.DictReader(file))
    change(rows[1])
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[1])
        writer.writeheader()
        writer.writerows(rows)


def edit_jsonl(name, change):
    rows = list(map(json.loads, Path(name).read_text().splitlines()))
    change(rows[1])
    Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def another_class(row):
    return next(name for name in CLASSES if name != row["label"])


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_a_command_replaces_its_own_output_but_not_a_labels_file(command, refuses):
    assert main(command) == main(command) == 0
    Path(command[-1]).write_text(LABELS)
    refuses(command, "--overwrite")


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "embed"])
def test_a_remark_below_an_output_is_kept(name, refuses):
    command = WRITERS[name]
    assert main(command) == 0
    with open(command[-1], "a") as file:
        file.write("Ask about the second one.\n")
    refuses(command, "--overwrite")


def test_a_report_does_not_replace_a_web_page(refuses):
    Path("out.html").write_text("<!doctype html><title>fastta</title>My notes")
    refuses(WRITERS["eval report"], "was not written by fastta")


def test_results_do_not_replace_a_workbook_or_a_class_file(refuses):
    with zipfile.ZipFile("mine.xlsx", "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>" * 100)
    Path("classes.txt").write_text("cat\ndog\n")
    Path("classes.json").write_text('{"cat": [], "dog": []}')
    for name in ("mine.xlsx", "classes.txt", "classes.json"):
        refuses([*LABEL, "-o", name], "does not hold rows as fastta writes them")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_results_with_the_only_copy_of_a_label_are_kept(name, refuses):
    Path("mine.csv").write_text(LABELS)
    taught = [*LABEL, "--labels", "mine.csv", "-o", name]
    assert main(taught) == main(taught) == 0
    Path("mine.csv").write_text(LABELS.replace(CLASSES[3], CLASSES[4]))
    assert main(taught) == 0  # the user has changed their mind
    Path("mine.csv").unlink()
    refuses([*LABEL, "-o", name], "holds 1 label of yours")
    Path("mine.csv").write_text(LABELS)
    assert main(taught) == 0
    refuses([*CLASSIFY, "-o", name], "holds 1 label of yours")


@pytest.mark.parametrize(("name", "edit"), [("out.csv", edit_csv), ("out.jsonl", edit_jsonl)])
@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda row: row.update(correction=CLASSES[0]), "holds 1 label of yours"),
        (lambda row: row.update(correction="(no class)"), "holds 1 label of yours"),
        (lambda row: row.update(label=another_class(row)), "holds 1 label of yours"),
        (lambda row: row.update(notes="blurred"), "has a column of your own, 'notes'"),
        (lambda row: row.update(check="done"), "has been typed into"),
        (lambda row: row.update(error="wrong side up"), "has been typed into"),
        (lambda row: row.update(uncertainty="a lot"), "has been typed into"),
    ],
)
def test_what_was_typed_into_results_is_kept(name, edit, change, why, refuses):
    assert main([*LABEL, "-o", name]) == 0
    edit(name, change)
    refuses([*LABEL, "-o", name], why)


def test_a_correction_may_go_once_the_run_has_it_from_elsewhere(refuses):
    assert main([*LABEL, "-o", "out.csv"]) == 0
    edit_csv("out.csv", lambda row: row.update(correction=CLASSES[0]))
    Path("same.csv").write_text(f"path,label\nphotos/1.png,{CLASSES[0]}\n")
    Path("other.csv").write_text(f"path,label\nphotos/1.png,{CLASSES[1]}\n")
    assert main([*LABEL, "--labels", "other.csv", "-o", "out.csv"]) == 1
    assert main([*LABEL, "--labels", "same.csv", "-o", "out.csv"]) == 0


@pytest.mark.parametrize("text", ["cat,\ndog,\n", "name,label\ncat,\n", "Hello,\n\nthanks,\n"])
def test_questions_are_added_to_nothing_but_a_labels_file(text, capsys):
    Path("mine.csv").write_text(text)
    assert main([*LABEL, "--suggest", "1", "-o", "mine.csv"]) == 1
    assert "is not a labels file" in capsys.readouterr().err
    assert Path("mine.csv").read_text() == text


def test_the_demo_does_not_replace_a_picture(capsys):
    before = Path("photos/0.png").read_bytes()
    assert main(["demo", "--output", "photos/0.png"]) == 1
    assert "was not written by fastta" in capsys.readouterr().err
    assert Path("photos/0.png").read_bytes() == before
