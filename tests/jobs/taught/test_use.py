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
from fastta.jobs.stream.preparation import prepare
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
    assert share_right(run(f"label new {FROM}").rows, truth) > 0.9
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
