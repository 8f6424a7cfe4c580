"""`fastta demo`, its pictures and its model."""

import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
import torch
from PIL import Image

import fastta
from fastta.cli import main
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.demo.cameras import shaken
from fastta.demo.report import pictures_to_show, print_table, save_pictures
from fastta.demo.trial import Trial
from fastta.models.encoder import Encoder


def pixels(pictures):
    return [picture.tobytes() for picture in pictures]


def table_row(output, name):
    return re.search(rf"^ +{name} +(.*)$", output, re.MULTILINE)[1].split()


def test_pictures_depend_on_the_seed_alone_and_cover_the_classes_evenly():
    pictures, labels = draw_pictures(24, seed=3)
    assert Counter(labels) == dict.fromkeys(range(len(CLASSES)), 2)
    assert labels != sorted(labels)
    assert pixels(pictures) == pixels(draw_pictures(24, seed=3)[0])
    assert pixels(pictures) != pixels(draw_pictures(24, seed=4)[0])


def test_the_model_is_at_most_4_mb():
    folder = Path(MODEL.removeprefix("local-dir:"))
    assert 0 < sum(path.stat().st_size for path in folder.iterdir()) <= 4e6


def test_the_model_knows_the_shapes_with_cosines_like_clips_and_the_shift_hurts_it():
    encoder = Encoder(MODEL, device="cpu")
    text = encoder.encode_classes(CLASSES)
    accuracies = []
    for shifted in (False, True):
        pictures, labels = draw_pictures(120, seed=1, shifted=shifted)
        cosines = encoder.encode_images([*map(encoder.prepare, pictures)]) @ text.T
        assert 0.1 < cosines.min() < cosines.max() < 0.35
        accuracies.append((cosines.argmax(1) == torch.tensor(labels)).float().mean())
    assert accuracies[0] > 0.95
    assert 0.6 < accuracies[1] < 0.9


def test_the_demo_reports_what_the_commands_predict_and_leads_on(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    count = 96
    assert main(["demo", "--pictures", str(count), "--output", "my demo.png"]) == 0
    output = capsys.readouterr().out

    drawings, labels = draw_pictures(count, seed=0)
    pictures = [shaken(drawing, None) for drawing in drawings]

    def accuracy(predictions):
        right = sum(p.index == label for p, label in zip(predictions, labels, strict=True))
        return f"{100 * right / count:.1f}"

    expected = [
        accuracy(fastta.Classifier(CLASSES, model=MODEL, method=method).classify(pictures))
        for method in ("zero-shot", "rose", "gaussian")
    ]
    labelled = fastta.label(pictures, CLASSES, model=MODEL, aux_model=None, store=False)
    expected.append(accuracy(labelled))
    labelled.teach({index: CLASSES[labels[index]] for index in labelled.suggest(10)})
    assert table_row(output, "shaken") == [*expected, accuracy(labelled)]
    with Image.open("my demo.png") as sheet:
        assert sheet.width > 500

    # `label` takes the arguments of `review`, and needs no server.
    arguments = shlex.split(re.search("fastta review (.*)", output)[1])
    assert main(["label", *arguments, "--no-store"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 1 + count


def test_harm_is_shown_as_plainly_as_help(capsys):
    labels = [0, 1, 2, 3]
    trials = {
        "first": Trial([], labels, {"zero-shot": [0, 1, 2, 0], "joint": [0, 0, 0, 3]}),
        "second": Trial([], labels, {"zero-shot": labels, "joint": labels}),
    }
    print_table(trials)
    output = capsys.readouterr().out
    assert table_row(output, "first") == ["75.0", "50.0"]
    assert table_row(output, "mean") == ["87.5", "75.0"]
    assert table_row(output, "gain") == ["-12.5"]
    assert pictures_to_show(trials["first"]) == [1, 2]


def test_another_run_replaces_no_picture(tmp_path):
    first, second = (draw_pictures(3, seed=seed)[0] for seed in (0, 1))
    for pictures in (first, second, first):
        save_pictures(pictures, tmp_path)
    assert sorted(pixels(map(Image.open, tmp_path.iterdir()))) == sorted(pixels(first + second))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing/sheet.png", "there is no folder"),
        ("sheet.txt", "end in .png"),
        ("taken.png", "it is a file"),
    ],
)
def test_an_impossible_output_is_refused_before_any_work(tmp_path, capsys, name, cause):
    (tmp_path / "taken-pictures").touch()
    assert main(["demo", "--output", str(tmp_path / name)]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
