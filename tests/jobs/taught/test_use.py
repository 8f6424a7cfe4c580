"""Saving what a folder taught, and using it on other photos."""

import pickle
import shutil
from pathlib import Path

import httpx
import pytest
import torch
from PIL import Image

import fastta
from fastta.cli import build_parser
from fastta.cli.classify import stream_choices
from fastta.demo import MODEL
from fastta.io.classes import ClassList
from fastta.io.labels.class_changes import NO_CLASS_CELL, ClassChanges
from fastta.jobs.stream.preparation import prepare
from fastta.jobs.taught.file import _heirs
from fastta.state.records import read_record
from fastta.web.serve.app import make_app
from fastta.web.serve.worker import Worker
from fastta.web.server import listen, serving
from tests.jobs.taught.conftest import NAMES, TOY, draw, share_right, write_labels

FROM = "--from mine.safetensors"


def answers_in(path):
    return len(read_record(path).settings["answered"])


def test_new_photos_get_what_was_taught_and_the_file_stays(run, truth):
    before = Path("mine.safetensors").read_bytes()
    outcome = run(f"classify new {FROM}")
    assert share_right(outcome.rows, truth) > 0.9
    assert "unlike" not in outcome.err
    assert Path("mine.safetensors").read_bytes() == before
    assert b".png" not in before
    assert b"photos" not in before


def test_the_command_the_server_and_python_give_the_same_rows_for_each_image_alone(run):
    rows = run(f"classify new {FROM}").rows
    choices = stream_choices(build_parser().parse_args(["serve", *FROM.split()]), is_feed=True)
    served, _ = prepare(choices, print, serving=True)
    loaded = pickle.loads(pickle.dumps(fastta.load("mine.safetensors")))
    with Worker(served, None) as worker, listen(0) as socket, serving(make_app(worker), socket):
        address = f"http://127.0.0.1:{socket.getsockname()[1]}"
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            for row in reversed(rows):
                content = Path(row["path"]).read_bytes()
                (by_server,) = client.post("/classify", content=content).json()["predictions"]
                (in_python,) = loaded.classify(row["path"])
                assert (row["label"] or None) == by_server["label"] == in_python.label
                confidence = pytest.approx(float(row["confidence"]), abs=1e-4)
                assert (by_server["confidence"], in_python.confidence) == (confidence, confidence)
            refused = client.post(f"/teach?label={NAMES[0]}", content=content)
            assert (refused.status_code, "--from" in refused.text) == (409, True)
            assert client.put("/classes", json={"classes": ["a", "b"]}).status_code == 409
            assert client.get("/stats").json()["steps"] == len(rows)


def test_an_answer_is_final_even_where_the_folder_disagrees(run, truth):
    odd, stray = [path for path, label in truth.items() if label == NAMES[0]][:2]
    write_labels("odd.csv", {odd: NAMES[1], stray: None})
    assert run(f"label new {FROM} --labels odd.csv --save next").status == 0
    assert [p.label for p in fastta.load("next").classify([odd, stray])] == [NAMES[1], None]


def test_the_summary_says_when_photos_are_unlike_those_it_was_taught_on(run):
    draw("others", 36, seed=3, shapes=range(4, 12))
    for command in ("classify", "label"):
        assert "unlike those that it was taught on" in run(f"{command} others {FROM}").err


def test_another_folder_starts_from_it_and_learns_more(run, truth):
    outcome = run(f"label new {FROM}")
    assert share_right(outcome.rows, truth) > 0.9
    assert "taught as no class" in outcome.err
    more = draw("more", 96, seed=4, shapes=[4])
    write_labels("more.csv", dict.fromkeys(list(more)[:3], "kite"))
    classes = ",".join(["kite", *NAMES[:3]])
    command = f"label more {FROM} --labels more.csv --save mine.safetensors --classes"
    assert run(command, classes).status == 0
    assert answers_in("mine.safetensors") == 24 + 3
    assert share_right(run(f"classify new {FROM}").rows, truth) > 0.9
    assert {row["label"] for row in run(f"classify more {FROM}").rows} == {"kite"}


def test_the_same_folder_again_counts_each_answer_once(truth):
    labelled = fastta.label("photos", start_from="mine.safetensors", labels="mine.csv")
    labelled.audit.record({labelled.audit.sample(1)[0]: NAMES[0]})
    labelled.save("again")
    first, second = read_record("mine.safetensors"), read_record("again")
    assert first.tensors["memory.labels"].shape == second.tensors["memory.labels"].shape
    assert answers_in("again") == 24 + 1


def test_saved_answers_follow_classes_that_are_renamed_or_merged_and_do_so_once(run, truth):
    changes = f",kite,renamed from {NAMES[0]}\n,{NAMES[1]},merged into {NAMES[2]}\n"
    Path("changes.csv").write_text(f"path,label,class_change\n{changes}")
    now = {NAMES[0]: "kite", NAMES[1]: NAMES[2]}
    truth = {path: now.get(label, label) for path, label in truth.items()}
    for _ in range(2):
        outcome = run(f"label new {FROM} --labels changes.csv --save mine.safetensors")
        assert share_right(outcome.rows, truth) > 0.9
        assert answers_in("mine.safetensors") == 24
    assert share_right(run(f"classify new {FROM}").rows, truth) > 0.9


@pytest.mark.parametrize(
    ("steps", "heirs"),
    [
        ([("a", "x"), ("b", "a")], ["x", "a", "c"]),
        ([("a", "x"), (None, "a")], ["x", "b", "c"]),
        ([("a", None), ("b", "a")], [None, "a", "c"]),
        ([("a", "c"), ("b", "a")], ["c", "a", "c"]),
        ([("a", "b"), ("b", "x")], ["x", "x", "c"]),
        ([("a", NO_CLASS_CELL)], [NO_CLASS_CELL, "b", "c"]),
    ],
)
def test_a_name_that_passes_to_another_class_takes_no_saved_answers_along(steps, heirs):
    before, changes = ClassList.of(["a", "b", "c"]), ClassChanges()
    for old, new in steps:
        changes = changes.replacing(before, old, new) if old else changes.adding(new)
    after = changes.applied_to(before)
    assert [heir or None for heir in _heirs(before, after, changes)] == heirs
    assert _heirs(after, changes.applied_to(after), changes) == list(after.names)


def test_an_audit_that_the_file_has_learned_does_not_judge_it(truth):
    first = fastta.label("new", NAMES[:3], model=MODEL, aux_model=MODEL)
    sample = {index: truth[first.paths[index]] for index in first.audit.sample(20)}
    first.audit.record(sample)
    first.save("audited")
    again = fastta.label("new", start_from="audited")
    assert sample.keys().isdisjoint(again.audit.sample(99))
    changed = next(index for index, label in sample.items() if label == NAMES[0])
    again.audit.record(sample | {changed: NAMES[1]})
    assert (again.audit.accuracy.checked, again.audit.accuracy.estimate) == (0, None)
    again.save("audited")
    assert next(fastta.load("audited").classify(again.paths[changed])).label == NAMES[1]


def test_an_answer_is_saved_for_its_own_file_among_those_with_the_same_pixels(run, truth):
    with Image.open(next(iter(truth))) as image:
        image.save("new/same.bmp")
    write_labels("same.csv", {"new/same.bmp": NAMES[0]})
    for _ in range(2):
        assert run("label new --labels same.csv --save same", *TOY).status == 0


def test_a_model_that_has_moved_is_asked_for(run):
    shutil.copytree(MODEL.removeprefix("local-dir:"), "here")
    assert run("label new --classes a,b --model here --aux-model here --save moved").status == 0
    Path("here").rename("there")
    assert "where it is now with --model" in run("classify new --from moved").err
    assert "where it is now with --aux-model" in run("label new --from moved --model there").err
    assert fastta.load("moved", model="there", aux_model="there").classes == ("a", "b")


def test_a_threshold_is_saved(run):
    assert run("label photos --min-similarity 0.99 --save strict", *TOY).status == 0
    assert {p.label for p in fastta.load("strict").classify("new")} == {None}


def test_saving_never_loses_an_earlier_answer_or_another_file(run):
    before = Path("mine.safetensors").read_bytes()
    for command in ("label new", f"label new {FROM} --classes {NAMES[0]},kite"):
        flags = TOY if FROM not in command else []
        outcome = run(f"{command} --save mine.safetensors", *flags)
        assert (outcome.status, "that this run lacks" in outcome.err) == (1, True)
    assert "not written by fastta" in run("label new --save mine.csv", *TOY).err
    assert Path("mine.safetensors").read_bytes() == before
    assert run("label photos --labels mine.csv --save mine.safetensors", *TOY).status == 0


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("classify new --from collection", "it is a Collection"),
        ("label new --from state", "--state reads"),
        ("serve --port 0 --from cache", "names no model"),
        ("classify new --from mine.csv", "fastta label --save"),
        ("classify new --state mine.safetensors", "which --from"),
        (f"classify new {FROM} --state other", "--state"),
        (f"classify new {FROM} --classes a,b", "--classes"),
        (f"classify new {FROM} --aux-model none", "another aux model"),
    ],
)
def test_a_file_or_a_flag_of_the_wrong_kind_gets_advice(run, command, advice):
    fastta.Collection(torch.eye(3), torch.eye(3)).save("collection")
    fastta.RoseCache(torch.eye(3)).save("cache")
    fastta.Classifier("cat,dog", model=MODEL).save("state")
    outcome = run(command)
    assert outcome.status == 1
    assert advice in outcome.err


def test_near_copies_are_marked_and_stay_on_one_side_of_a_split(run, truth):
    originals = list(truth)[-12:]
    for number, path in enumerate(originals):
        with Image.open(path) as image:
            image.resize((image.width - 4, image.height - 4)).save(
                f"new/copy{number}.jpg", quality=90
            )
    shutil.copy(originals[0], "new/same.png")
    rows = run(f"label new {FROM} --sort-into set --split 50/50").rows
    assert list(rows[0])[-1] == "duplicate_of"
    marked = {row["path"]: row["duplicate_of"] for row in rows if row["duplicate_of"]}
    expected = {f"new/copy{number}.jpg": path for number, path in enumerate(originals)}
    assert marked == expected | {"new/same.png": originals[0]}
    sides = {f"new/{file.name}": file.parts[1] for file in Path("set").glob("*/*/*")}
    pairs = [(sides[a], sides[b]) for a, b in marked.items() if {a, b} <= sides.keys()]
    assert len(pairs) > 5
    assert all(first == second for first, second in pairs)
