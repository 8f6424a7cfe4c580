"""What goes into `fastta classify`, and the rows that come out."""

import json
import os
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from fastta.demo import CLASSES
from fastta.io.images import find_images
from fastta.models.encoder import Encoder
from tests.cli.classify.conftest import PHOTOS, TOY, draw_folders, rows_of
from tests.jobs.stream.conftest import toy


def paths(rows):
    return [Path(row["path"]).as_posix() for row in rows]


@pytest.mark.parametrize(
    ("flags", "order"),
    [
        ([], np.random.RandomState(0).permutation(len(PHOTOS))),
        (["--seed", "5"], np.random.RandomState(5).permutation(len(PHOTOS))),
        (["--keep-order"], range(len(PHOTOS))),
    ],
)
def test_it_adapts_in_a_shuffle_and_writes_in_the_order_given(classify, flags, order):
    outcome = classify("photos", "--method", "rose", "--set", "alpha=9", *flags)
    assert (outcome.status, paths(outcome.rows)) == (0, PHOTOS)
    assert "Classified 22 images into 12 classes with rose (" in outcome.err
    assert "Encoder: " in outcome.err
    predictions = toy(alpha=9, batch_size=4).classify([PHOTOS[place] for place in order])
    for place, prediction in zip(order, predictions, strict=True):
        row = outcome.rows[place]
        assert (row["label"], row["top1"], row["error"]) == (prediction.label, prediction.label, "")
        best = prediction.probabilities.topk(3)
        assert [row[f"top{k}"] for k in (1, 2, 3)] == [CLASSES[i] for i in best.indices]
        numbers = [row[name] for name in ("confidence", "top3_probability", "similarity")]
        expected = [prediction.confidence, float(best.values[2]), prediction.similarity]
        assert list(map(float, numbers)) == pytest.approx(expected, rel=1e-5)


def test_a_file_holds_what_standard_output_would(classify):
    assert classify("photos", "-o", "out.csv").out == ""
    assert Path("out.csv").read_text() == classify("photos").out


def test_json_lines_carry_rtas_uncertainty(classify):
    classify(*PHOTOS[:3], "--method", "rta", "--views", "3", "--top-k", "99", "-o", "out.jsonl")
    rows = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert paths(rows) == PHOTOS[:3]
    for row in rows:
        assert 0 < row["uncertainty"] < 1
        assert row["top"][0] == {"label": row["label"], "probability": row["confidence"]}
        assert (len(row["top"]), row["error"]) == (len(CLASSES), None)


def test_an_unreadable_image_gets_a_row_and_shows_in_the_summary_and_status(classify):
    Path(PHOTOS[3]).write_bytes(Path(PHOTOS[3]).read_bytes()[:500])
    outcome = classify("photos", "missing.jpg")
    assert (outcome.status, paths(outcome.rows)) == (3, [*PHOTOS, "missing.jpg"])
    assert [place for place, row in enumerate(outcome.rows) if not row["label"]] == [3, 22]
    assert "cut off" in outcome.rows[3]["error"]
    assert None not in outcome.rows[3].values()
    assert "Classified 21 images into 12 classes" in outcome.err
    assert "2 images could not be read" in outcome.err


def test_names_and_paths_that_look_like_formulas_stay_text(classify):
    Path(PHOTOS[0]).rename("=1+1.png")
    classes = ["--classes", "=a,+b,-c,@d", "--top-k", "4"]
    (row,) = classify("=1+1.png", *classes).rows
    assert row["path"] == "./=1+1.png"
    assert {row[f"top{k}"] for k in range(1, 5)} == {"'=a", "'+b", "'-c", "'@d"}
    as_json = json.loads(classify("=1+1.png", *classes, "--format", "jsonl").out)
    assert (as_json["path"], "'" + as_json["label"]) == ("=1+1.png", row["label"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_odd_file_names_come_back_as_they_are(classify):
    names = ['a, "b".png', "line\rbreak.png", "été.png", os.fsdecode(b"latin-\xe9.png")]
    for photo, name in zip(PHOTOS, names, strict=False):
        Path(photo).rename(name)
    assert classify(*names, "-o", "out.csv", "--state", "state", "--sort-into", "by").status == 0
    assert paths(rows_of(Path("out.csv").read_bytes().decode(errors="surrogateescape"))) == names


def test_a_list_file_as_people_save_it(classify):
    lines = f'\ufeff{PHOTOS[5]}\r\n\r\n"{PHOTOS[1]}"\r\n {PHOTOS[2]} \r\nphotos/.DS_Store\r\n'
    Path("list.txt").write_bytes(lines.encode())
    assert classify("--list", "list.txt").out == classify(PHOTOS[5], PHOTOS[1], PHOTOS[2]).out
    Path(PHOTOS[0]).rename("été.png")
    Path("list.txt").write_text(f"{PHOTOS[1]}\nété.png", encoding="cp1252")
    assert "save it as UTF-8" in classify("--list", "list.txt").err


def test_a_feed_gets_each_row_before_its_next_path_and_appends_on_resuming(classify, monkeypatch):
    def feed(writing, names, rows_before):
        with open(writing, "w") as pipe:
            for count, name in enumerate(names, rows_before + 1):
                print(name, file=pipe, flush=True)
                deadline = time.monotonic() + 30
                while len(rows_of(Path("out.csv").read_text())) < count:
                    if time.monotonic() > deadline:
                        return
                    time.sleep(0.01)

    Path("out.csv").touch()
    for start in (0, 3):
        reading, writing = os.pipe()
        feeder = threading.Thread(target=feed, args=(writing, PHOTOS[start : start + 3], start))
        feeder.start()
        with open(reading) as pipe:
            monkeypatch.setattr(sys, "stdin", pipe)
            assert classify("-", "-o", "out.csv", "--state", "state").status == 0
        feeder.join()
    assert not Path("store").exists()
    expected = classify(*PHOTOS[:6], "--keep-order", "--batch-size", "1")
    assert Path("out.csv").read_text() == expected.out


def test_another_method_or_class_list_reuses_the_features(classify, monkeypatch):
    expected = classify("photos", "--method", "tda", "--classes", "star,circle", "--no-store")
    assert not Path("store").exists()
    classify("photos")
    monkeypatch.delattr(Encoder, "encode_images")
    assert classify("photos", "--method", "tda", "--classes", "star,circle").out == expected.out


def test_calibration_a_histogram_and_sorting(classify, tmp_path):
    draw_folders(tmp_path / "typical", CLASSES[:3], each=7)
    draw_folders(tmp_path / "mixed", CLASSES[:6], each=2, seed=1)
    originals = {path: path.read_bytes() for path in find_images(["mixed"])}
    flags = ["mixed", "--classes", "typical", "--calibrate", "typical", "--histogram"]
    outcome = classify(*flags, "--sort-into", "mixed/sorted")

    threshold = toy(classes="typical").calibrate("typical")
    assert f"Set --min-similarity {threshold:.6g} from 21 images" in outcome.err
    rejected = [float(row["similarity"]) < threshold for row in outcome.rows]
    assert [not row["label"] for row in outcome.rows] == rejected
    assert 0 < sum(rejected) < 12
    assert f"{sum(rejected)} got no label" in outcome.err
    bands = [line.split() for line in outcome.err.splitlines() if "%" in line]
    for start, share, *_ in bands:
        below = [float(row["similarity"]) < float(start) for row in outcome.rows]
        assert share == f"{np.mean(below):.1%}"
    assert sum(int(band[2]) for band in bands) == 12

    assert classify(*flags, "--sort-into", "mixed/sorted").out == outcome.out
    assert {path: path.read_bytes() for path in Path("mixed").rglob("*.png")} == originals | {
        Path("mixed/sorted", row["label"] or "_no class", Path(row["path"]).name): content
        for row, content in zip(outcome.rows, originals.values(), strict=True)
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name images or folders"),
        (["fotos"], "fotos does not exist"),
        (["photos", "fotos"], "fotos does not exist"),
        (["--classes", "cat,sea", "lion,fox", "photos"], "put quotes around a class list"),
        (["photos", "--sort-into", ""], "--sort-into was given an empty name"),
        (["photos", "--calibrate", "photos", "--set", "min_similarity=0.2"], "only one of"),
        (["empty"], "no images in empty"),
        (["--list", "missing.txt"], "missing.txt: No such file"),
        (["photos", "--classes", "cat,Cat"], "listed twice"),
        (["photos", "--set", "alpha=1,2"], "takes one value"),
        (["photos", "--set", "device=cpu"], "no option 'device'"),
        (["photos", "--set", "alpha=high"], "alpha must be a number"),
        (["photos", "--min-similarity", "nan"], "min_similarity must be between"),
        (["photos", "--examples", "photos"], "a folder named for each class"),
        (["photos", "--calibrate", "empty"], "needs a folder of images"),
        (["photos", "--state", "nowhere/state"], "nowhere does not exist"),
        (["photos", "--state", "out.csv"], "name the same file"),
        (["photos", "--sort-into", "out.csv"], "out.csv is a file"),
        (
            ["photos", "--set", "eviction=fifo", "--method", "rose", "--backend", "native"],
            "not available",
        ),
        (["photos", "--copy"], "needs --sort-into"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_last_output(classify, arguments, cause):
    Path("empty").mkdir()
    last_time = "path,label,confidence,similarity,uncertainty,error\na.jpg,cat,0.9,0.2,,\n"
    Path("out.csv").write_text(last_time)
    outcome = classify(*arguments, "-o", "out.csv")
    (line,) = outcome.err.splitlines()
    assert (outcome.status, line[:15]) == (1, "fastta: error: ")
    assert cause in line
    assert Path("out.csv").read_text() == last_time


@pytest.mark.parametrize(
    "output", ["list.txt", "./classes.txt", "templates.txt", "frame", PHOTOS[0]]
)
def test_the_output_never_replaces_an_input(classify, output):
    Path(PHOTOS[1]).rename("frame")
    Path("list.txt").write_text("frame")
    Path("classes.txt").write_text("cat\ndog")
    Path("templates.txt").write_text("a {}")
    before = Path(output).read_bytes()
    inputs = ["--list", "list.txt", "--classes", "classes.txt", "--template", "templates.txt"]
    outcome = classify(*inputs, "-o", output)
    assert (outcome.status, Path(output).read_bytes()) == (1, before)
    assert output.removeprefix("./") in outcome.err


def test_rta_paper_warns_in_one_line(classify):
    outcome = classify(PHOTOS[0], "--method", "rta-paper", "--views", "2")
    assert outcome.err.startswith("fastta: warning: rta-paper")


def test_zero_shot_on_real_photos_agrees_with_open_clip(classify, shared):
    import open_clip
    from PIL import Image

    name, root = f"local-dir:{shared / 'small-clip'}", shared / "caltech101"
    photos = list(find_images([root]))[::25]
    flags = ["--model", name, "--classes", str(root), "--method", "zero-shot"]
    rows = classify(*map(str, photos), *flags, toy=TOY[2:4]).rows

    classes = sorted(folder.name for folder in root.iterdir() if folder.is_dir())
    prompts = [f"a photo of a {folder.replace('_', ' ')}." for folder in classes]
    model, _, preprocess = open_clip.create_model_and_transforms(name)
    with torch.no_grad():
        pixels = torch.stack([preprocess(Image.open(photo)) for photo in photos])
        logits, _ = model.eval().get_logits(pixels, open_clip.get_tokenizer(name)(prompts))
    best = logits.softmax(-1).max(-1)
    assert [row["label"] for row in rows] == [classes[index] for index in best.indices]
    assert [float(row["confidence"]) for row in rows] == pytest.approx(best.values, abs=1e-4)


def test_the_default_is_gaussian_and_an_option_of_rose_asks_for_rose(classify):
    assert "classes with gaussian (" in classify("photos").err
    outcome = classify("photos", "--set", "beta=3")
    assert outcome.status == 1
    assert 'add method="rose" or --method rose' in outcome.err


def test_a_threshold_that_rejects_nothing_is_still_named(classify):
    said = classify(*PHOTOS, "--min-similarity", "-0.9").err
    assert "No image was rejected for a similarity below -0.9." in said
