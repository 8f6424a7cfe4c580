"""`fastta classify --state`: stopping, faults, and going on."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fastta
from fastta.demo import CLASSES
from fastta.io.rows import FileOutput
from fastta.jobs.stream import state_file as state
from fastta.methods.adapter import Adapter
from tests.cli.classify.conftest import PHOTOS, TOY, draw_folders, rows_of
from tests.jobs.stream.conftest import assert_same_state, toy

RUN = ["photos", "--state", "state", "-o", "out.csv"]
RTA = ["--method", "rta", "--views", "2", "--set", "episodic=false"]


@pytest.fixture(autouse=True)
def saves_after_every_batch(monkeypatch):
    monkeypatch.setattr(state.StateFile, "due", lambda _: True)


def fail_after(patch, owner, name, calls, fault):
    """Make that call of a function do its work and then fail."""
    original, count = getattr(owner, name), itertools.count(1)

    def failing(*arguments, **keywords):
        result = original(*arguments, **keywords)
        if next(count) == calls:
            fault()
        return result

    patch.setattr(owner, name, failing)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def written():
    return rows_of(Path("out.csv").read_text())


def steps():
    return fastta.load("state").cache.stats()["steps"]


def assert_resumes_as_if_never_stopped(classify, *flags, done):
    partial = written()
    assert f"Resuming: {done} of 22 images are done" in classify(*RUN, *flags).err
    unbroken = classify("photos", "--state", "unbroken", "--no-store", *flags)
    assert Path("out.csv").read_text() == unbroken.out
    assert all(row in unbroken.rows for row in partial)
    assert_same_state(fastta.load("state"), fastta.load("unbroken"))


@pytest.mark.parametrize("flags", [[], ["--keep-order"], ["--method", "gaussian"], RTA])
def test_ctrl_c_within_a_batch_leaves_the_batches_before_it(classify, monkeypatch, flags):
    with monkeypatch.context() as patch:
        fail_after(patch, Adapter, "step", 3, ctrl_c)
        assert classify(*RUN, *flags).status == 130
    finished = [row["path"] for row in written()]
    assert (len(finished), finished, steps()) == (8, sorted(finished), 8)
    assert_resumes_as_if_never_stopped(classify, *flags, done=8)


def test_sigterm_between_batches_saves_all_that_is_done(classify, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state.StateFile, "due", lambda _: False)
        fail_after(patch, FileOutput, "add", 3, lambda: signal.raise_signal(signal.SIGTERM))
        assert classify(*RUN).status == 130
    assert_resumes_as_if_never_stopped(classify, done=12)


def test_ctrl_c_prints_the_finished_rows_that_were_waiting_their_turn(classify, monkeypatch):
    fail_after(monkeypatch, Adapter, "step", 3, ctrl_c)
    rows = classify("photos").rows
    assert len(rows) == 8
    assert rows == [row for row in classify("photos").rows if row in rows]


def test_a_kill_leaves_the_last_state_and_every_finished_row(classify):
    script = """
import os, sys
from fastta.cli import main
from fastta.jobs.stream import state_file as state
saves = iter(range(3))
fsync, state.StateFile.due = os.fsync, lambda _: True
save = state.StateFile.save
def dying(self, **options):
    if next(saves, None) is None:
        os.fsync = lambda _: os._exit(9)
    save(self, **options)
state.StateFile.save = dying
main(sys.argv[1:])
"""
    source = Path(fastta.__file__).parents[1]
    command = [sys.executable, "-c", script, "classify", *TOY, *RUN]
    assert subprocess.run(command, env=os.environ | {"PYTHONPATH": str(source)}).returncode == 9
    assert (len(written()), steps()) == (12, 8)
    assert_resumes_as_if_never_stopped(classify, done=8)


def test_a_full_disk_leaves_the_last_state_and_the_finished_rows(classify, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        fail_after(patch, FileOutput, "add", 3, lambda: patch.setattr(os, "fsync", no_space))
        outcome = classify(*RUN, "--no-store")
    assert outcome.status == 1
    assert outcome.err.endswith(": No space left on device\n")
    assert (len(written()), steps()) == (12, 8)
    assert sorted(os.listdir()) == ["out.csv", "photos", "state"]
    assert_resumes_as_if_never_stopped(classify, done=8)


def test_a_write_that_is_cut_short_leaves_no_half_of_a_row(classify):
    resource = pytest.importorskip("resource")
    whole = classify("photos", "--no-store")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole.out) // 2, limits[1]))
    try:
        outcome = classify("photos", "--no-store", "-o", "out.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.err == "fastta: error: out.csv: File too large\n"
    assert len(written()) == 8
    assert all(row in whole.rows for row in written())


def test_a_finished_run_is_not_learned_twice_and_new_images_go_on_from_it(classify):
    first = classify(*PHOTOS[:8], "--state", "state", "--set", "alpha=9", "--keep-order")
    assert classify(*PHOTOS[:8], "--state", "state", "--keep-order", toy=[]).out == first.out
    assert steps() == 8
    later = classify(*PHOTOS[8:], "--state", "state", "--keep-order", toy=TOY[2:4])
    assert first.rows + later.rows == classify("photos", "--set", "alpha=9", "--keep-order").rows


def test_changed_images_start_the_pass_again_and_it_says_so(classify, monkeypatch, pictures):
    fail_after(monkeypatch, Adapter, "step", 2, ctrl_c)
    classify(*RUN)
    pictures[0].save(PHOTOS[1])
    assert "stopped after 4 of 22 images, but the images or flags differ" in classify(*RUN).err
    assert (len(written()), steps()) == (22, 26)


def test_an_edited_class_list_keeps_what_it_can_and_says_so(classify):
    classify(*RUN)
    entries = fastta.load("state").cache.stats()["entries"]
    names = ["unicorn", *reversed(CLASSES[1:])]
    outcome = classify(*RUN, "--classes", ",".join(names), "--min-similarity", "1")
    assert f"kept 11 classes; added unicorn; set aside {CLASSES[0]}." in outcome.err
    loaded = fastta.load("state")
    assert (list(loaded.classes), loaded.min_similarity) == (names, 1)
    assert loaded.cache.stats()["entries"] == [0, *reversed(entries[1:])]
    classify(*RUN, "--min-similarity", "-1")
    assert fastta.load("state").min_similarity is None


def test_examples_and_calibration_happen_once(classify, monkeypatch, tmp_path):
    def examples():
        return fastta.load("state").cache.state_dict()["examples.counts"].tolist()[:3]

    draw_folders(tmp_path / "examples", CLASSES[:2], each=2)
    flags = [*RTA, "--examples", "examples", "--calibrate", "examples"]
    with monkeypatch.context() as patch:
        fail_after(patch, Adapter, "step", 2, ctrl_c)
        assert "Taught 4 examples of 2 classes" in classify(*RUN, *flags).err
    assert_resumes_as_if_never_stopped(classify, *flags, done=4)
    assert examples() == [2, 2, 0]

    draw_folders(tmp_path / "examples", CLASSES[1:3], each=1, seed=1)
    (tmp_path / "examples/unicorn").mkdir()
    assert "no listed class: unicorn" in classify(*RUN, *flags).err
    assert examples() == [2, 3, 1]


def test_examples_of_one_class_change_nothing_and_every_run_says_so(classify, tmp_path):
    draw_folders(tmp_path / "examples", ["star"], each=2)
    (tmp_path / "examples/circle").mkdir()
    expected = [row["label"] for row in classify("photos", "--method", "rose").rows]
    for _ in range(2):
        outcome = classify("photos", "--method=rose", "--examples=examples", "--state=state")
        assert "examples of star alone change no result" in outcome.err
        assert [row["label"] for row in outcome.rows] == expected
    draw_folders(tmp_path / "more", ["circle"], each=1)
    assert "warning" not in classify("photos", "--examples", "more", "--state", "state").err


def counts():
    return fastta.load("state").cache.state_dict()["examples.counts"].tolist()


@pytest.mark.parametrize("method", ["gaussian", "rose"])
def test_an_example_that_moved_counts_for_its_new_class_alone(classify, tmp_path, method):
    draw_folders(tmp_path / "examples", CLASSES[:2], each=2)
    flags = [*RUN, "--examples", "examples", "--method", method]
    classify(*flags)
    first = next(Path("examples", CLASSES[0]).iterdir())
    moved = first.rename(f"examples/{CLASSES[1]}/moved.png")
    assert "Taught 1 example of 1 class" in classify(*flags).err
    assert counts()[:2] == [1, 3]

    first.write_bytes(moved.read_bytes())
    assert f"under more than one class: {first}" in classify(*flags).err
    assert counts()[:2] == [1, 3]
    moved.unlink()
    assert "warning" not in classify(*flags).err
    assert counts()[:2] == [2, 2]


def test_a_mistyped_class_loses_nothing_and_the_threshold_follows(classify, tmp_path):
    draw_folders(tmp_path / "examples", CLASSES[:2], each=3)
    classify(*RUN, "--examples", "examples", "--calibrate", "examples")
    before = fastta.load("state")

    outcome = classify(*RUN, "--classes", ",".join(["cricle", *CLASSES[1:]]))
    assert "Calibrated --min-similarity" in outcome.err
    assert fastta.load("state").min_similarity != before.min_similarity
    assert f"brought back {CLASSES[0]}; set aside cricle." in classify(*RUN).err
    assert counts()[:3] == [3, 3, 0]
    assert fastta.load("state").min_similarity == pytest.approx(before.min_similarity, abs=1e-5)


def test_an_image_that_has_become_readable_is_not_left_with_its_old_error(classify):
    def write(content):  # with the same size and time, as when only a permission changes
        Path(PHOTOS[0]).write_bytes(content)
        os.utime(PHOTOS[0], (0, 0))

    whole = Path(PHOTOS[0]).read_bytes()
    write(bytes(len(whole)))
    assert [classify(*RUN).status for _ in range(2)] == [3, 3]
    assert steps() == 21
    write(whole)
    assert classify(*RUN).status == 0
    assert rows_of(Path("out.csv").read_text())[0]["label"] in CLASSES


def test_null_turns_a_saved_threshold_off(classify):
    classify(*RUN, "--min-similarity", "0.2")
    classify(*RUN, "--set", "min_similarity=null")
    assert fastta.load("state").min_similarity is None


def test_rows_never_replace_the_state_of_another_run(classify):
    classify(*RUN)
    assert "state does not hold rows" in classify("photos", "-o", "state").err
    assert steps() == 22


def test_a_classifier_saved_from_python_is_a_state_file(classify):
    toy(lambda text: fastta.TdaCache(text)).save("state")
    assert classify(*RUN, toy=[]).status == 0
    assert steps() == 22


@pytest.mark.parametrize(
    ("flags", "spoil", "cause"),
    [
        (["--pretrained", "random"], bytes, "made with another model"),
        (["--method", "tda"], bytes, "made with --method gaussian, not tda"),
        (["--set", "alpha=3"], bytes, "made with alpha=2.0, not 3"),
        (["--views", "2"], bytes, "made with views=1, not 2"),
        ([], lambda content: content[:-9], "damaged"),
        ([], lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        ([], lambda content: b"my notes", "not a fastta file"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_left_as_it_is(classify, flags, spoil, cause):
    classify(*RUN)
    Path("state").write_bytes(spoil(Path("state").read_bytes()))
    before = [Path(name).read_bytes() for name in ("state", "out.csv")]
    outcome = classify(*RUN, *flags)
    assert outcome.status == 1
    assert cause in outcome.err
    assert [Path(name).read_bytes() for name in ("state", "out.csv")] == before
