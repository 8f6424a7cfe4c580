"""`fastta label` with --labels, --suggest, --audit and --sort-into."""

import csv
import os
import sys
from collections import Counter
from pathlib import Path

import pytest

from fastta.cli.summary import label_lines
from tests.cli.classify.conftest import rows_of
from tests.jobs.folder.conftest import PATHS, TRUTH


def read(name):
    return rows_of(Path(name).read_text())


def save(name, rows):
    """As Excel does in much of Europe."""
    with open(name, "w", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_rounds_of_questions_collect_in_one_file(command):
    def fill_in():
        rows = read("mine.csv")
        filled = [{**row, "label": TRUTH[PATHS.index(row["path"])]} for row in rows]
        lines = [",".join(rows[0]), *(",".join(row.values()) for row in filled)]
        Path("mine.csv").write_text("\n".join(lines))

    printed = command("--suggest", "5").out
    assert command("--suggest", "5", "-o", "mine.csv").status == 0
    assert [line.rpartition(",")[0] for line in Path("mine.csv").read_text().splitlines()] == (
        printed.splitlines()
    )  # a file has one more column, for its version
    fill_in()
    command("--suggest", "5", "--audit", "20", "-o", "mine.csv")
    assert [bool(row["label"]) for row in read("mine.csv")] == [True] * 5 + [False] * 25
    assert "lacks answers for 20 images" in command("--labels", "mine.csv").err
    fill_in()

    outcome = command("--labels", "mine.csv")
    rows = outcome.rows
    assert Counter(row["labelled_by"] for row in rows) == {"user": 10, "audit": 20, "model": 30}
    for row, truth in zip(rows, TRUTH, strict=True):
        if row["labelled_by"] != "model":
            is_disputed = row["labelled_by"] == "user" and row["top1"] != truth
            assert (row["label"], row["check"]) == (truth, "yes" if is_disputed else "")
    assert any(row["check"] == "yes" for row in rows)
    assert "95% interval" in outcome.err
    assert "of 20 wrong" in outcome.err


def test_corrections_are_read_back_and_never_written_over(command):
    rows = command().rows
    rows[0]["correction"], rows[1]["correction"] = "Gear", "no class"
    save("first.csv", rows)
    typed = Path("first.csv").read_bytes()
    for flags in ([], ["--labels", "first.csv"], ["--suggest", "3"]):
        assert command(*flags, "-o", "first.csv").status == 1
    assert Path("first.csv").read_bytes() == typed

    for _ in range(2):
        assert command("--labels", "first.csv", "-o", "second.csv").status == 0
    assert [(row["label"], row["labelled_by"]) for row in read("second.csv")[:3]] == [
        *(("gear", "user"), ("", "user"), (read("second.csv")[2]["top1"], "model"))
    ]
    assert command("--labels", "second.csv").rows == read("second.csv")


def test_a_mistake_shows_before_any_model_is_loaded(command):
    Path("mine.csv").write_text("path,label\n00.png,star\n01.png,stra\n")
    outcome = command("--labels", "mine.csv", "--model", "local-dir:missing")
    assert (outcome.status, outcome.out) == (1, "")
    assert "mine.csv: line 3: 'stra' is not one of the classes" in outcome.err


def test_sorting_again_leaves_each_photo_once(command):
    command("--sort-into", "sorted")
    Path("mine.csv").write_text("path,label,class_change\n00.png,blob,\n,blob,added\n")
    outcome = command("--labels", "mine.csv", "--sort-into", "sorted")
    assert "out of the folders of their old labels" in outcome.err
    expected = {Path("sorted", row["label"], Path(row["path"]).name) for row in outcome.rows}
    assert set(Path("sorted").glob("*/*")) == expected
    assert Path("sorted/blob/00.png") in expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_results_are_read_back_when_a_name_is_not_utf8(command):
    photo, copy, broken = (Path(os.fsdecode(b"photos/%d-caf\xe9.png" % n)) for n in range(3))
    Path(PATHS[0]).rename(photo)
    copy.write_bytes(photo.read_bytes())
    broken.write_text("no picture")
    command("-o", "first.csv")
    with open("first.csv", encoding="utf-8-sig", errors="surrogateescape") as file:
        rows = list(csv.DictReader(file))
    next(row for row in rows if row["path"] == str(photo))["correction"] = "gear"
    save("first.csv", rows)

    def answers():
        command("--labels", "first.csv", "-o", "second.csv", "--overwrite")
        rows = rows_of(Path("second.csv").read_text("utf-8-sig", "surrogateescape"))
        return {row["path"]: row["label"] for row in rows if row["labelled_by"] == "user"}

    assert answers() == {str(photo): "gear"}
    copy.unlink()
    photo.rename(PATHS[0])
    assert answers() == {PATHS[0]: "gear"}


@pytest.mark.parametrize("cell", [{"path": "photos/café.png"}, {"correction": "café"}])
def test_results_in_an_older_code_page_are_refused(command, cell):
    Path(PATHS[0]).rename("photos/café.png")
    save("first.csv", [command().rows[0] | cell])
    Path("first.csv").write_text(Path("first.csv").read_text("utf-8-sig"), "cp1252")
    assert "first.csv is not UTF-8 text, on line 2" in command("--labels", "first.csv").err


@pytest.mark.parametrize("wrong", [0, 3])
def test_an_audit_without_a_mistake_claims_no_perfect_score(label, wrong):
    labelled = label(min_similarity=None)
    sample = labelled.audit.sample(20)
    labelled.audit.record({i: labelled[i].label for i in sample} | dict.fromkeys(sample[:wrong]))
    (line,) = (line for line in label_lines(labelled) if "audit" in line)
    assert line.startswith("Between ")
    assert f"found {wrong} of 20 wrong" in line
    assert ("best estimate" in line) == bool(wrong)
