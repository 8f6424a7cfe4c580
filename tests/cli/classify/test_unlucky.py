"""Second commands, long jobs, quiet feeds and odd files."""

import os
import sys
import threading
import time
from pathlib import Path

import pytest

import fastta
from fastta.io.outputs.locks import sole_writer
from fastta.jobs.stream import state_file as state
from fastta.methods.adapter import Adapter
from tests.cli.classify.conftest import PHOTOS, draw_folders
from tests.cli.classify.test_state import (
    RUN,
    assert_resumes_as_if_never_stopped,
    ctrl_c,
    fail_after,
    steps,
)


@pytest.mark.parametrize("file", ["state", "out.csv"])
def test_a_second_command_on_one_file_stops(classify, file):
    with sole_writer(Path(file).absolute()):
        outcome = classify(*RUN)
    assert (outcome.status, Path("out.csv").exists()) == (1, False)
    assert f"another fastta command is writing {file}" in outcome.err
    Path(f".{file}.lock").touch()  # as a kill leaves it
    assert classify(*RUN).status == 0
    assert not list(Path().glob(".*"))


def test_an_idle_feed_saves(classify, monkeypatch):
    saved = []

    def feed():
        with open(writing, "w") as pipe:
            print(*PHOTOS[:3], sep="\n", file=pipe, flush=True)
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline and not (Path("state").exists() and steps() == 3):
                time.sleep(0.2)
            saved.append(steps())

    reading, writing = os.pipe()
    (feeder := threading.Thread(target=feed)).start()
    with open(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        classify("-", "--state", "state")
    feeder.join()
    assert saved == [3]


@pytest.fixture
def long_job(classify, monkeypatch):
    """One that was stopped within a batch, with 12 rows in its journal."""
    monkeypatch.setattr(state.StateFile, "due", lambda _: True)
    monkeypatch.setattr(state, "MOST_ROWS_REWRITTEN", 4)
    with monkeypatch.context() as patch:
        fail_after(patch, Adapter, "step", 4, ctrl_c)
        classify(*RUN)


@pytest.mark.usefixtures("long_job")
def test_a_long_job_writes_each_row_once_and_ends_in_one_file(classify):
    assert "rows" not in fastta.load("state").notes["command"]
    with open("state.rows", "a") as journal:
        journal.write('{"path": "cut o')
    assert_resumes_as_if_never_stopped(classify, done=12)
    assert not Path("state.rows").exists()
    assert len(fastta.load("state").notes["command"]["rows"]) == 22


@pytest.mark.usefixtures("long_job")
def test_without_its_journal_a_job_begins_again_with_what_it_learned(classify):
    Path("state.rows").unlink()
    assert "state.rows" in classify(*RUN).err
    assert steps() == 12 + 22


def test_a_finished_job_is_done_again_in_another_precision(classify):
    first = classify("photos", "--state", "state")
    assert classify("photos", "--state", "state", "--precision", "fp32").out == first.out
    assert "Resuming" not in classify("photos", "--state", "state", "--precision", "bf16").err
    assert steps() == 44


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes")
@pytest.mark.parametrize("flag", ["--examples", "--calibrate"])
def test_a_pipe_among_examples_is_named(classify, tmp_path, flag):
    draw_folders(tmp_path / "examples", ["star", "circle"], each=1)
    os.mkfifo("examples/star/x.jpg")
    outcome = classify("photos", flag, "examples")
    assert outcome.status == 1
    assert "x.jpg: a pipe" in outcome.err


def test_the_summary_tells_what_went_wrong_or_unread(classify):
    Path("photos/a.CR2").touch()
    messages = classify("photos", "--min-similarity", "0.9").err.splitlines()
    assert "rejects nearly everything" in messages[2]
    assert messages[3].startswith("Passed over 1 file")
    assert "fastta label" in messages[4]
    assert len(classify("photos", "--method", "rose").err.splitlines()) == 2


def test_sorting_again_tidies_the_earlier_copies(classify):
    classify("photos", "--sort-into", "sorted")
    again = classify("photos", "--sort-into", "sorted", "--min-similarity", "0.9")
    assert "Took 22 files out of the folders of their old labels" in again.err
    assert [folder.name for folder in Path("sorted").glob("[!.]*")] == ["_no class"]


def test_a_state_that_was_changed_from_python_replays_no_rows(classify):
    classify(*RUN)
    (classifier := fastta.load("state")).reset()
    classifier.save("state")
    assert "Resuming" not in classify(*RUN).err
    assert steps() == 22
    assert "choose another --output" in classify("photos", "--state", "job", "-o", "job.rows").err


def test_a_terminal_is_told_that_a_model_is_loading(classify, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "for its first use ...\n" in classify("photos", "--no-store").err
